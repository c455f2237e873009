//! Writing the vector instructions of one iteration of a vector loop.
//!
//! A node becomes several vectors, which hold its elements one scalar iteration after another.

use rustc_hash::FxHashMap;
use samovar_ir::{Align, Block, Builder, Constant, Detail, Editor, Flags, InstData, Opcode, SecondaryMap, Type, Value};

use super::VectorLoop;
use super::cost::Width;
use super::plan::{Kind, Node, NodeId};
use crate::analysis::Linear;

/// Writes a plan at one width.
pub struct Writer<'a> {
    vector: &'a VectorLoop,
    width: Width,
    /// Where invariants go.
    preheader: Block,
    body: Block,
    /// How many scalar iterations came before this vector iteration.
    done: Value,
    streams: FxHashMap<usize, Value>,
    /// The vectors of each node.
    pub vectors: SecondaryMap<NodeId, Vec<Value>>,
    /// For each parameter that was added to the body, its first value and the vector of a node that is passed on.
    pub params: Vec<(Value, NodeId, usize)>,
}

impl<'a> Writer<'a> {
    /// Writes all of `vector` into `body`, whose first parameter counts the scalar iterations. The `lags` start so.
    pub fn write(
        func: &mut Editor,
        vector: &'a VectorLoop,
        width: Width,
        [preheader, body]: [Block; 2],
        lags: &[Value],
    ) -> Writer<'a> {
        let (done, streams, vectors) = (func.params(body)[0], FxHashMap::default(), SecondaryMap::new());
        let mut writer = Writer { vector, width, preheader, body, done, streams, vectors, params: Vec::new() };
        for (id, node) in &vector.plan {
            writer.vectors[id] = writer.node(func, node, lags);
        }
        (0..vector.stored.len()).for_each(|group| writer.store(func, group));
        writer
    }

    fn node(&mut self, func: &mut Editor, node: &Node, lags: &[Value]) -> Vec<Value> {
        let (ty, parts) = (Type::vector(node.lane, self.width.lanes as u32), 0..self.width.vectors(node));
        match &node.kind {
            Kind::Repeat(elements) => {
                let mut at = func.at_end(self.preheader);
                let scalars: Vec<Value> =
                    elements.iter().map(|&(value, lane)| scalar(&mut at, value, lane, node.lane)).collect();
                self.repeat(func, node, &scalars)
            }
            Kind::Ramp(starts, step) => self.ramp(func, node, starts, *step),
            Kind::Load(stream, offsets) => parts.map(|part| self.load(func, node, part, *stream, offsets)).collect(),
            Kind::Apply(opcode, detail, flags, args) => {
                let apply = |part: usize| {
                    let args: Vec<Value> = args.iter().map(|&arg| self.vectors[arg][part]).collect();
                    func.at_end(self.body)
                        .add(InstData::new(*opcode, ty, &args).with_detail(detail.clone()).with_flags(*flags))
                };
                parts.map(apply).collect()
            }
            Kind::Weave(sources) => {
                let source = |(iteration, element): (usize, usize)| {
                    self.element(sources[element].0, iteration, sources[element].1)
                };
                let weave = |part| {
                    gather(&mut func.at_end(self.body), &self.contents(node, part).map(source).collect::<Vec<_>>())
                };
                parts.map(weave).collect()
            }
            Kind::Accumulator(index) => {
                let (reduction, total) = &self.vector.reductions[*index];
                let identity = func.constant(Constant::splat(reduction.identity(node.lane), self.width.lanes as u32));
                self.params.extend(parts.clone().map(|part| (identity, *total, part)));
                parts.map(|_| func.add_param(self.body, ty)).collect()
            }
            Kind::Previous(index, next) => self.previous(func, node, *next, lags[*index]),
        }
    }

    /// The scalar iteration, and the element of the pack, in each lane of one of `node`'s vectors.
    fn contents(&self, node: &Node, part: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (lanes, width) = (self.width.lanes, node.width);
        (part * lanes..(part + 1) * lanes).map(move |index| (index / width, index % width))
    }

    /// The vector and lane that hold an element of `node` in a scalar iteration.
    pub fn element(&self, node: NodeId, iteration: usize, element: usize) -> (Value, usize) {
        let index = iteration * self.vector.plan[node].width + element;
        (self.vectors[node][index / self.width.lanes], index % self.width.lanes)
    }

    /// The vectors of `next` moved on by a lane, which in the first iteration is `first`.
    fn previous(&mut self, func: &mut Editor, node: &Node, next: NodeId, first: Value) -> Vec<Value> {
        let (mut at, lanes) = (func.at_end(self.preheader), self.width.lanes);
        let first = scalar(&mut at, first, 0, node.lane);
        let first = at.splat(first, lanes as u32);
        self.params.push((first, next, self.vectors[next].len() - 1));
        let mut earlier = func.add_param(self.body, func.ty(first));
        let shift = |&vector: &Value| {
            let entering = (std::mem::replace(&mut earlier, vector), lanes - 1);
            let moved: Vec<_> = [entering].into_iter().chain((0..lanes - 1).map(|lane| (vector, lane))).collect();
            gather(&mut func.at_end(self.body), &moved)
        };
        self.vectors[next].iter().map(shift).collect()
    }

    /// The vectors of `node` if every iteration has the same `scalars`.
    fn repeat(&self, func: &mut Editor, node: &Node, scalars: &[Value]) -> Vec<Value> {
        let mut made: FxHashMap<Vec<Value>, Value> = FxHashMap::default();
        let vector = |part| {
            let lanes = self.contents(node, part).map(|(_, element)| scalars[element]).collect();
            *made.entry(lanes).or_insert_with_key(|lanes| vector_of(&mut func.at_end(self.preheader), lanes))
        };
        (0..self.width.vectors(node)).map(vector).collect()
    }

    fn ramp(&self, func: &mut Editor, node: &Node, starts: &[Linear], step: i64) -> Vec<Value> {
        let variable = |start: &Linear| Linear { constant: 0, terms: start.terms.clone() };
        let scalars: Vec<Value> =
            starts.iter().map(|start| variable(start).build(&mut func.at_end(self.preheader), node.lane)).collect();
        let advance = Linear::from(0).plus_times(&Linear::of(func, self.done), step);
        let mut at = func.at_end(self.body);
        let advance = advance.build(&mut at, node.lane);
        let advance = at.splat(advance, self.width.lanes as u32);
        let variables = self.repeat(func, node, &scalars);
        let ramp = |(part, variable): (usize, Value)| {
            let mut at = func.at_end(self.preheader);
            let lane = |(iteration, element): (usize, usize)| {
                i128::from(starts[element].constant) + i128::from(step) * iteration as i128
            };
            let lanes: Vec<Value> = self.contents(node, part).map(|place| at.int(node.lane, lane(place))).collect();
            let constant = vector_of(&mut at, &lanes);
            let first = at.op(Opcode::Add, &[variable, constant]);
            func.at_end(self.body).op(Opcode::Add, &[advance, first])
        };
        variables.into_iter().enumerate().map(ramp).collect()
    }

    /// Loads one of `node`'s vectors, and reads nothing below its lowest element or above its highest.
    fn load(&mut self, func: &mut Editor, node: &Node, part: usize, stream: usize, offsets: &[i64]) -> Value {
        let (size, step) = (node.lane.store_size() as i64, self.vector.accesses.stream(stream).step);
        let wanted: Vec<i64> =
            self.contents(node, part).map(|(iteration, element)| offsets[element] + step * iteration as i64).collect();
        let mut rising = wanted.clone();
        rising.sort_unstable();
        let end = rising[rising.len() - 1] + size;
        let bytes = (end - rising[0]).min(size * self.width.lanes as i64);
        let mut loads: Vec<(i64, Value)> = Vec::new();
        for offset in rising {
            if loads.last().is_none_or(|&(start, _)| offset >= start + bytes) {
                let start = offset.min(end - bytes);
                let (address, ty) = (self.address(func, stream, start), Type::vector(node.lane, (bytes / size) as u32));
                loads.push((start, func.at_end(self.body).load(ty, address, Align::BYTE)));
            }
        }
        let source = |offset: i64| {
            let (start, load) = loads[loads.partition_point(|&(start, _)| start + bytes <= offset)];
            (load, ((offset - start) / size) as usize)
        };
        gather(&mut func.at_end(self.body), &wanted.into_iter().map(source).collect::<Vec<_>>())
    }

    fn store(&mut self, func: &mut Editor, index: usize) {
        let (group, node) = (&self.vector.accesses.stores[index], self.vector.stored[index]);
        let step = self.vector.accesses.stream(group.stream).step;
        let bytes = self.vector.plan[node].lane.store_size() as i64 * self.width.lanes as i64;
        for (mut value, part) in self.vectors[node].clone().into_iter().zip(0..) {
            let mut offset = group.offset + part * bytes;
            if step < 0 {
                offset = group.offset - step - (part + 1) * bytes;
                let reversed: Vec<_> = (0..self.width.lanes).rev().map(|lane| (value, lane)).collect();
                value = gather(&mut func.at_end(self.body), &reversed);
            }
            let address = self.address(func, group.stream, offset);
            func.at_end(self.body).store(address, value, Align::BYTE);
        }
    }

    fn address(&mut self, func: &mut Editor, stream: usize, offset: i64) -> Value {
        let base = *self.streams.entry(stream).or_insert_with(|| {
            let stream = self.vector.accesses.stream(stream);
            let start = stream.start.build(&mut func.at_end(self.preheader), Type::PTR);
            let mut at = func.at_end(self.body);
            match stream.step.signum() {
                0 => start,
                1 => at.offset(start, self.done, stream.step as u64, Flags::empty()),
                _ => {
                    let bytes = at.op_int(Opcode::Mul, self.done, stream.step.into());
                    at.offset(start, bytes, 1, Flags::empty())
                }
            }
        });
        func.at_end(self.body).offset_by(base, offset)
    }
}

/// A scalar `value`, or that `lane` of a vector, truncated to `ty` if need be.
pub fn scalar(at: &mut Builder, value: Value, lane: u32, ty: Type) -> Value {
    let is_vector = at.ty(value).lanes().is_some();
    let constant =
        at.as_constant(value).and_then(|it| if is_vector { it.member(lane.into()) } else { Some(it.clone()) });
    let element = match constant {
        Some(constant) => at.constant(constant.signed().map_or(constant, |number| Constant::int(ty, number))),
        None if is_vector => {
            let (own, index) = (at.ty(value).lane(), at.int(Type::I64, lane.into()));
            at.add(InstData::new(Opcode::ExtractLane, own, &[value, index]))
        }
        None => value,
    };
    at.cast(Opcode::Trunc, element, ty)
}

fn vector_of(at: &mut Builder, lanes: &[Value]) -> Value {
    let ty = Type::vector(at.ty(lanes[0]), lanes.len() as u32);
    if let Some(members) = lanes.iter().map(|&lane| at.as_constant(lane).cloned()).collect() {
        return at.constant(Constant::members(ty, members));
    }
    let mut vector = at.constant(Constant::Poison(ty));
    let firsts: Vec<usize> = lanes.iter().map(|lane| lanes.iter().take_while(|&other| other != lane).count()).collect();
    for index in (0..lanes.len()).filter(|&index| firsts[index] == index) {
        let position = at.int(Type::I64, index as i128);
        vector = at.op(Opcode::InsertLane, &[vector, lanes[index], position]);
    }
    gather(at, &firsts.into_iter().map(|first| (vector, first)).collect::<Vec<_>>())
}

/// A vector of these lanes of other vectors. If there are several, they have as many lanes as it.
pub fn gather(at: &mut Builder, lanes: &[(Value, usize)]) -> Value {
    let mut result = lanes[0].0;
    let (ty, length) = (at.ty(result), at.ty(result).member_count() as usize);
    if lanes.len() == length && lanes.iter().enumerate().all(|(index, &lane)| lane == (result, index)) {
        return result;
    }
    // Each shuffle takes in one more source.
    let mut mask: Vec<Option<u32>> =
        lanes.iter().map(|&(from, lane)| (from == result).then_some(lane as u32)).collect();
    loop {
        let missing = mask.iter().position(Option::is_none);
        let next = missing.map_or_else(|| at.constant(Constant::Poison(ty)), |index| lanes[index].0);
        for (slot, &(from, lane)) in mask.iter_mut().zip(lanes) {
            *slot = slot.or((from == next).then_some((length + lane) as u32));
        }
        let shuffle = InstData::new(Opcode::Shuffle, Type::vector(ty.lane(), lanes.len() as u32), &[result, next]);
        result = at.add(shuffle.with_detail(Detail::Mask(mask.as_slice().into())));
        if !mask.contains(&None) {
            return result;
        }
        mask.iter_mut().zip(0..).for_each(|(slot, index)| *slot = slot.map(|_| index));
    }
}
