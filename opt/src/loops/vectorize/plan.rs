//! The vector operations that stand for a loop's body, whatever their width.
//!
//! A node stands for a pack: some elements of each iteration, laid out one iteration after another. Stores that fill
//! consecutive memory start as one pack, which stays whole for as long as its elements are computed alike. So the
//! channels of a pixel, or the copies in an unrolled body, need no shuffles. Integers get as few bits as they need.
//!
//! The recursion here is no deeper than the body is long, which `Limits::vector_body_size` bounds.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use samovar_ir::{Detail, Flags, Function, Opcode, Shape, Type, Value};

use super::accesses::Accesses;
use super::body::{Body, Operand, Operation};
use super::carried::Carried;
use crate::analysis::{Induction, Linear, LoopShape, as_unsigned};
use crate::loops::visit::require;

/// The most nodes in a plan.
const NODES: usize = 1000;
/// The most elements in a pack.
const ELEMENTS: usize = 64;
/// How many elements a load may pass over for each that it uses.
const STRIDE: u64 = 8;

/// A node of a plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(u32);
entity_impl!(NodeId);

/// Nodes, each after those that it uses.
pub type Plan = PrimaryMap<NodeId, Node>;

/// `width` elements of type `lane` for each iteration.
pub struct Node {
    pub kind: Kind,
    pub lane: Type,
    pub width: usize,
}

/// Where a node's elements come from.
pub enum Kind {
    /// Invariant values, or lanes of them, truncated if need be.
    Repeat(Vec<(Value, u32)>),
    /// Counters with these starts and this step.
    Ramp(Vec<Linear>, i64),
    /// Memory at these byte offsets from a stream.
    Load(usize, Vec<i64>),
    /// An operation on each element.
    Apply(Opcode, Detail, Flags, Vec<NodeId>),
    /// These elements of other nodes.
    Weave(Vec<(NodeId, usize)>),
    /// The parts of the reduction with this index.
    Accumulator(usize),
    /// The lag with this index: the node's element in the iteration before.
    Previous(usize, NodeId),
}

/// A scalar, or one lane of a vector.
type Element = (Operand, u32);
type Planned = Result<NodeId, &'static str>;

/// Makes a plan.
pub struct Planner<'a> {
    func: &'a Function,
    lp: &'a LoopShape,
    body: &'a Body,
    accesses: &'a Accesses,
    carried: &'a Carried,
    induction: Induction<'a>,
    plan: Plan,
    planned: FxHashMap<(Vec<Element>, Type), NodeId>,
    /// The lags whose values are being planned.
    open_lags: Vec<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(
        func: &'a Function,
        lp: &'a LoopShape,
        body: &'a Body,
        accesses: &'a Accesses,
        carried: &'a Carried,
        induction: Induction<'a>,
    ) -> Planner<'a> {
        let (plan, planned) = Default::default();
        Planner { func, lp, body, accesses, carried, induction, plan, planned, open_lags: Vec::new() }
    }

    pub fn finish(self) -> Plan {
        self.plan
    }

    /// Plans the pack of all the lanes of `values`, which have one type.
    pub fn values(&mut self, values: &[Value]) -> Planned {
        self.node(self.pack_of(values), self.func.ty(values[0]).lane())
    }

    fn pack_of(&self, values: &[Value]) -> Vec<Element> {
        values.iter().flat_map(|&value| self.elements(self.body.operand(value))).collect()
    }

    fn elements(&self, operand: Operand) -> impl Iterator<Item = Element> + use<> {
        (0..self.body.ty(self.func, operand).lanes().unwrap_or(1)).map(move |lane| (operand, lane))
    }

    /// Plans `pack` as `lane`s, which are its own type or a narrower integer.
    fn node(&mut self, mut pack: Vec<Element>, lane: Type) -> Planned {
        let is_supported = matches!(lane, Type::Int(1 | 8 | 16 | 32 | 64) | Type::F32 | Type::F64 | Type::PTR);
        require(is_supported, "the loop works on a type that vectors do not hold")?;
        require(self.plan.len() < NODES && pack.len() <= ELEMENTS, "the loop is too intricate to vectorise")?;
        pack.iter_mut().for_each(|element| *element = self.before_shuffles(*element));
        if let Some(&node) = self.planned.get(&(pack.clone(), lane)) {
            return Ok(node);
        }
        let node = if let Some(kind) = self.leaf(&pack, lane) {
            self.push(kind, lane, pack.len())
        } else if let Some(lag) = self.carried.lags.iter().position(|lag| pack == [(Operand::Value(lag.param), 0)]) {
            self.previous(lag, lane)?
        } else if let Some(operation) = self.common_operation(&pack) {
            self.operation(&pack, operation, lane)?
        } else {
            self.weave(&pack, lane)?
        };
        self.planned.insert((pack, lane), node);
        Ok(node)
    }

    fn push(&mut self, kind: Kind, lane: Type, width: usize) -> NodeId {
        self.plan.push(Node { kind, lane, width })
    }

    fn before_shuffles(&self, (mut operand, mut lane): Element) -> Element {
        while let Some(Operation { detail: Detail::Mask(mask), args, .. }) = self.body.operations.get(&operand)
            && let (Some(source), Some(lanes)) = (mask[lane as usize], self.body.ty(self.func, args[0]).lanes())
        {
            (operand, lane) = (args[(source / lanes) as usize], source % lanes);
        }
        (operand, lane)
    }

    fn leaf(&mut self, pack: &[Element], lane: Type) -> Option<Kind> {
        if let Some(index) =
            self.carried.reductions.iter().position(|reduction| self.pack_of(&reduction.params) == pack)
        {
            return Some(Kind::Accumulator(index));
        }
        let as_value =
            |&(operand, lane): &Element| if let Operand::Value(value) = operand { Some((value, lane)) } else { None };
        let values: Vec<(Value, u32)> = pack.iter().map(as_value).collect::<Option<_>>()?;
        if values.iter().all(|&(value, _)| self.lp.is_invariant(self.func, value)) {
            return Some(Kind::Repeat(values));
        }
        let counters =
            values.iter().map(|&(value, _)| self.induction.recurrence(self.func, value).filter(|_| lane.is_int()));
        let counters: Vec<_> = counters.collect::<Option<_>>()?;
        let step = counters[0].step;
        let is_ramp = counters.iter().all(|counter| counter.step == step);
        is_ramp.then(|| Kind::Ramp(counters.into_iter().map(|counter| counter.start).collect(), step))
    }

    fn previous(&mut self, lag: usize, lane: Type) -> Planned {
        require(!self.open_lags.contains(&lag), "values feed one another from one iteration to the next")?;
        self.open_lags.push(lag);
        let next = self.node(self.pack_of(&[self.carried.lags[lag].next]), lane)?;
        self.open_lags.pop();
        Ok(self.push(Kind::Previous(lag, next), lane, 1))
    }

    /// The operation of the first element, if all are computed alike.
    fn common_operation(&self, pack: &[Element]) -> Option<&'a Operation> {
        let first = self.body.operations.get(&pack[0].0)?;
        if first.opcode == Opcode::Load {
            return self.load_offsets(pack).map(|_| first);
        }
        let types = |operation: &'a Operation| operation.args.iter().map(|&arg| self.body.ty(self.func, arg));
        let is_alike = |other: &'a Operation| {
            (other.opcode, &other.detail) == (first.opcode, &first.detail) && types(other).eq(types(first))
        };
        pack.iter().all(|(operand, _)| self.body.operations.get(operand).is_some_and(is_alike)).then_some(first)
    }

    /// The stream that every element is loaded from and the offset of each, if they are close together.
    fn load_offsets(&self, pack: &[Element]) -> Option<(usize, Vec<i64>)> {
        let size = self.body.ty(self.func, pack[0].0).lane().store_size() as i64;
        let place = |&(operand, lane): &Element| {
            let Operand::Value(value) = operand else { return None };
            let member = self.accesses.members.get(&value)?;
            Some((member.stream, member.offset + i64::from(lane) * size))
        };
        let places: Vec<(usize, i64)> = pack.iter().map(place).collect::<Option<_>>()?;
        let (stream, first) = places[0];
        let (step, reach) = (self.accesses.stream(stream).step, STRIDE * size as u64 * pack.len() as u64);
        let is_near = |distance: i64| distance % size == 0 && distance.unsigned_abs() <= reach;
        let is_close =
            is_near(step) && places.iter().all(|&(other, offset)| other == stream && is_near(offset - first));
        is_close.then(|| (stream, places.into_iter().map(|(_, offset)| offset).collect()))
    }

    fn operation(&mut self, pack: &[Element], operation: &Operation, lane: Type) -> Planned {
        use Opcode::*;
        let (opcode, own) = (operation.opcode, operation.ty.lane());
        let keeps_shape = operation.args.iter().enumerate().all(|(index, &arg)| {
            self.body.ty(self.func, arg).lanes() == operation.ty.lanes() || opcode == Select && index == 0
        });
        require(opcode == Load || keeps_shape && is_lanewise(opcode), "an operation has no vector form")?;
        let source = self.body.ty(self.func, operation.args[0]).lane();
        let node = match opcode {
            Load if lane == own => {
                let (stream, offsets) = self.load_offsets(pack).expect("the loads are alike");
                self.push(Kind::Load(stream, offsets), own, pack.len())
            }
            Load => self.node(pack.to_vec(), own)?,
            Trunc | ZExt | SExt if lane.bits() <= source.bits() && lane != Type::BOOL => {
                self.node(self.operands(pack, 0), lane)?
            }
            ZExt | SExt => self.apply(pack, opcode, Detail::None, &[source], lane)?,
            Add | Sub | Mul | And | Or | Xor => self.apply(pack, opcode, Detail::None, &[lane, lane], lane)?,
            Shl if self.ceiling(pack, 1) < lane.bits() => {
                self.apply(pack, opcode, Detail::None, &[lane, lane], lane)?
            }
            Select => self.apply(pack, opcode, Detail::None, &[source, lane, lane], lane)?,
            _ => match self.narrowed(pack, operation, source) {
                Some((ICmp, detail, narrow)) => self.apply(pack, ICmp, detail, &[narrow, narrow], own)?,
                Some((opcode, detail, narrow)) => self.apply(pack, opcode, detail, &[narrow, narrow], narrow)?,
                None => {
                    let types: Vec<Type> =
                        operation.args.iter().map(|&arg| self.body.ty(self.func, arg).lane()).collect();
                    self.apply(pack, opcode, operation.detail.clone(), &types, own)?
                }
            },
        };
        if self.plan[node].lane == lane {
            return Ok(node);
        }
        let cast = if self.plan[node].lane.bits() > lane.bits() { Trunc } else { ZExt };
        Ok(self.push(Kind::Apply(cast, Detail::None, Flags::empty(), vec![node]), lane, pack.len()))
    }

    /// The unsigned operation, and the integer narrower than `source`, that give the same for operands this small.
    fn narrowed(&self, pack: &[Element], operation: &Operation, source: Type) -> Option<(Opcode, Detail, Type)> {
        use Opcode::*;
        let (opcode, least_bits) = match operation.opcode {
            ICmp => (ICmp, 8),
            UMin | SMin => (UMin, 8),
            UMax | SMax => (UMax, 8),
            LShr | AShr if self.ceiling(pack, 1) < 16 => (LShr, 16),
            UDiv | SDiv => (UDiv, 16),
            URem | SRem => (URem, 16),
            _ => return None,
        };
        let detail = match operation.detail {
            Detail::IntCond(cond) => Detail::IntCond(as_unsigned(cond)),
            ref other => other.clone(),
        };
        let ceiling = self.ceiling(pack, 0).max(self.ceiling(pack, 1));
        let bits = [8, 16, 32].into_iter().find(|&bits| bits >= least_bits && ceiling >> bits == 0)?;
        (bits < source.int_bits()?).then_some((opcode, detail, Type::Int(bits)))
    }

    fn ceiling(&self, pack: &[Element], index: usize) -> u64 {
        let operands = self.operands(pack, index).into_iter();
        operands.fold(0, |most, (operand, _)| most.max(self.body.ceiling(self.func, operand)))
    }

    /// The pack of each element's operand at `index`.
    fn operands(&self, pack: &[Element], index: usize) -> Vec<Element> {
        let operand = |(result, lane): &Element| {
            let operand = self.body.operations[result].args[index];
            (operand, if self.body.ty(self.func, operand).lanes().is_some() { *lane } else { 0 })
        };
        pack.iter().map(operand).collect()
    }

    fn apply(&mut self, pack: &[Element], opcode: Opcode, detail: Detail, operands: &[Type], lane: Type) -> Planned {
        let args = operands.iter().enumerate().map(|(index, &lane)| self.node(self.operands(pack, index), lane));
        let args = args.collect::<Result<_, _>>()?;
        // Regrouping and narrowing break the promises that give poison.
        let relaxations = Flags::FAST_MATH - Flags::POISON;
        let flags = pack.iter().fold(relaxations, |all, (result, _)| all & self.body.operations[result].flags);
        Ok(self.push(Kind::Apply(opcode, detail, flags, args), lane, pack.len()))
    }

    /// Plans each value of `pack` by itself, and takes the elements from them.
    fn weave(&mut self, pack: &[Element], lane: Type) -> Planned {
        let is_one_value = self.elements(pack[0].0).eq(pack.iter().copied());
        require(!is_one_value, "a load's stride is too large, or a value has no vector form")?;
        let sources = pack
            .iter()
            .map(|&(operand, index)| Ok((self.node(self.elements(operand).collect(), lane)?, index as usize)));
        let sources = sources.collect::<Result<_, &str>>()?;
        Ok(self.push(Kind::Weave(sources), lane, pack.len()))
    }
}

fn is_lanewise(opcode: Opcode) -> bool {
    match opcode.shape() {
        Shape::Overflow | Shape::Reduce | Shape::Terminator => false,
        Shape::Special => {
            matches!(opcode, Opcode::ICmp | Opcode::FCmp | Opcode::Select | Opcode::Freeze | Opcode::Offset)
        }
        _ => !matches!(opcode, Opcode::FRem | Opcode::SpaceCast),
    }
}
