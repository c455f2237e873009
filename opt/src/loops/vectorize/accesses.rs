//! A loop's loads and stores, and how many iterations may do all their loads before any of their stores.
//!
//! Accesses that keep a constant distance form a stream, within which that is decided here. Streams that the alias
//! analysis cannot keep apart are compared when the loop is entered.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use samovar_ir::{Builder, Constant, Editor, Function, Inst, IntCond, Opcode, Type, Value};

use crate::Context;
use crate::analysis::{Aliases, Induction, Linear, LoopShape, Recurrence, Span, View};
use crate::loops::visit::require;

/// A load or store, as an offset from its stream.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub stream: usize,
    pub offset: i64,
    size: i64,
    inst: Inst,
}

/// Stores that together leave no gap from one iteration to the next.
pub struct StoreGroup {
    pub stream: usize,
    /// The lowest offset.
    pub offset: i64,
    /// What is stored, in the direction of the stream.
    pub values: Vec<Value>,
}

/// Recurrences with no constant part, each with the least and greatest constant that was added to it.
type Extents<Key> = IndexMap<Key, (i64, i64), FxBuildHasher>;

/// The memory accesses of a loop.
pub struct Accesses {
    streams: Extents<Recurrence>,
    /// Each access by its result, in program order.
    pub members: IndexMap<Value, Member, FxBuildHasher>,
    pub stores: Vec<StoreGroup>,
    /// The most iterations that may run at once.
    pub window: u64,
    /// Whether the loop overwrites what it has read, so that no iteration may run twice.
    pub updates_in_place: bool,
    /// The pairs of streams that must turn out to stay apart.
    suspects: IndexSet<(usize, usize), FxBuildHasher>,
    /// The 32-bit indices that must turn out not to wrap.
    indices: Extents<(Recurrence, View)>,
}

impl Accesses {
    /// Describes the accesses of `lp`, if each address advances by a constant.
    pub fn of(func: &Editor, lp: &LoopShape, cx: &Context) -> Result<Accesses, &'static str> {
        let mut induction = Induction::assuming(func, lp);
        let mut accesses = Accesses {
            streams: Extents::default(),
            members: IndexMap::default(),
            stores: Vec::new(),
            window: u64::MAX,
            updates_in_place: false,
            suspects: IndexSet::default(),
            indices: Extents::default(),
        };
        for inst in lp.insts(func).filter(|&inst| matches!(func[inst].opcode, Opcode::Load | Opcode::Store)) {
            let address = induction.recurrence(func, func[inst].args[0]).filter(is_modest);
            let (stream, offset) = split(address.ok_or("an address does not advance by a constant")?);
            let ty = accessed_type(func, inst);
            require(!ty.is_aggregate() && ty.lane().bits() >= 8, "the loop accesses an aggregate or single bits")?;
            let size = ty.store_size() as i64;
            let stream = stretch(&mut accesses.streams, stream, offset, offset + size);
            accesses.members.insert(func.result(inst), Member { stream, offset, size, inst });
        }
        for (index, view) in induction.assumptions() {
            let (index, offset) = split(index.clone());
            stretch(&mut accesses.indices, (index, *view), offset, offset);
        }
        accesses.check_conditional(func, lp)?;
        accesses.group_stores(func)?;
        accesses.find_dependences(func, &Aliases::across_in(func, lp.loops.clone(), lp.id, cx));
        require(accesses.window > 1, "an iteration depends on memory that the one before it wrote")?;
        require(accesses.suspects.len() <= cx.limits.overlap_checks, "too many pairs of pointers may overlap")?;
        Ok(accesses)
    }

    /// The address of a stream at offset zero.
    pub fn stream(&self, index: usize) -> &Recurrence {
        self.streams.get_index(index).expect("the stream was numbered here").0
    }

    /// How many comparisons the checks on entry take.
    pub fn check_count(&self) -> usize {
        self.suspects.len() + self.indices.len()
    }

    /// Every access will run in every iteration, which is harmless only for a load of what is accessed anyway.
    fn check_conditional(&self, func: &Function, lp: &LoopShape) -> Result<(), &'static str> {
        let always_runs = |member: &&Member| lp.always_runs(func, func.block_of(member.inst));
        for member in self.members.values().filter(|member| !always_runs(member)) {
            let is_same = |other: &Member| {
                (other.stream, other.offset, other.size) == (member.stream, member.offset, member.size)
            };
            let is_covered = self.members.values().filter(always_runs).any(is_same);
            require(func[member.inst].opcode == Opcode::Load && is_covered, "a load or store is conditional")?;
        }
        Ok(())
    }

    fn group_stores(&mut self, func: &Function) -> Result<(), &'static str> {
        let mut stores: Vec<Member> = self.members.values().copied().filter(|it| is_store(func, it)).collect();
        stores.sort_by_key(|store| (store.stream, store.offset));
        let mut rest = &stores[..];
        while let Some(&Member { stream, offset, size, inst }) = rest.first() {
            let step = self.stream(stream).step;
            let follows = |(store, index): (&Member, i64)| {
                (store.stream, store.offset) == (stream, offset + index * size)
                    && accessed_type(func, store.inst) == accessed_type(func, inst)
            };
            let is_whole = step != 0 && step % size == 0 && (step > 0 || accessed_type(func, inst).lanes().is_none());
            let split = rest.split_at_checked((step.abs() / size) as usize);
            let split = split.filter(|(group, _)| is_whole && group.iter().zip(0..).all(follows));
            let (group, later) = split.ok_or("the stores do not fill consecutive memory")?;
            let mut values: Vec<Value> = group.iter().map(|store| func[store.inst].args[1]).collect();
            if step < 0 {
                values.reverse();
            }
            self.stores.push(StoreGroup { stream, offset, values });
            rest = later;
        }
        Ok(())
    }

    fn find_dependences(&mut self, func: &Editor, aliases: &Aliases) {
        let members: Vec<Member> = self.members.values().copied().collect();
        let places: Vec<_> = members.iter().filter_map(|member| aliases.place(func, member.inst)).collect();
        for (at, store) in members.iter().enumerate().filter(|(_, member)| is_store(func, member)) {
            for (other_at, other) in members.iter().enumerate().filter(|&(other_at, _)| other_at != at) {
                if other.stream == store.stream {
                    self.order_within_stream(store, other, other_at > at);
                } else if aliases.may_overlap(func, &places[at], &places[other_at]) {
                    self.suspects.insert((store.stream.min(other.stream), store.stream.max(other.stream)));
                }
            }
        }
    }

    /// Keeps `other` out of the window of any `store` that comes before it and touches the same bytes.
    fn order_within_stream(&mut self, store: &Member, other: &Member, follows_store: bool) {
        // They meet when `other` runs some iterations later, between these bounds.
        let step = self.stream(store.stream).step;
        let (low, high) = (store.offset - other.offset - other.size, store.offset + store.size - other.offset);
        let (low, high) = if step > 0 { (low, high) } else { (-high, -low) };
        let (first, last) = (low.div_euclid(step.abs()) + 1, (high - 1).div_euclid(step.abs()));
        let first_after_store = first.max(i64::from(!follows_store));
        if first_after_store <= last {
            self.window = self.window.min(first_after_store as u64);
        }
        self.updates_in_place |= first <= last && first < first_after_store;
    }

    /// Computes whether the first `trips` iterations may run `window` at a time.
    pub fn build_checks(&self, at: &mut Builder, trips: Value, window: u64) -> Value {
        let last = Linear::of(at, trips).plus(-1);
        let mut holds = self.build_index_check(at, trips, &last);
        for &(one, other) in &self.suspects {
            // Streams that keep their distance are apart throughout if they are in the first window.
            let keeps_distance = self.stream(one).step == self.stream(other).step;
            let last = if keeps_distance { Linear::from(window as i64 - 1) } else { last.clone() };
            let [one, other] = [one, other].map(|stream| self.stream(stream).span(self.streams[stream], &last));
            let is_apart = one.build_is_apart(at, &other);
            holds = at.op(Opcode::And, &[holds, is_apart]);
        }
        // An address may be poison if the loop is left before it is used.
        at.op(Opcode::Freeze, &[holds])
    }

    fn build_index_check(&self, at: &mut Builder, trips: Value, last: &Linear) -> Value {
        if self.indices.is_empty() {
            return at.constant(Constant::bool(true));
        }
        let mut all_bits = trips;
        for ((index, view), &extent) in &self.indices {
            let Span { start, end } = index.span(extent, last);
            for bound in [start, end] {
                let from_least = bound.plus(-*view.range(32).start() as i64).build(at, Type::I64);
                all_bits = at.op(Opcode::Or, &[all_bits, from_least]);
            }
        }
        let limit = at.int(Type::I64, 1 << 32);
        at.icmp(IntCond::Ult, all_bits, limit)
    }
}

/// Whether distances within the stream are far from overflowing.
fn is_modest(address: &Recurrence) -> bool {
    address.step.unsigned_abs() < 1 << 20 && address.start.constant.unsigned_abs() < 1 << 48
}

fn split(mut recurrence: Recurrence) -> (Recurrence, i64) {
    let offset = std::mem::take(&mut recurrence.start.constant);
    (recurrence, offset)
}

fn stretch<Key: std::hash::Hash + Eq>(extents: &mut Extents<Key>, key: Key, low: i64, high: i64) -> usize {
    let entry = extents.entry(key);
    let index = entry.index();
    let extent = entry.or_insert((low, high));
    *extent = (extent.0.min(low), extent.1.max(high));
    index
}

fn is_store(func: &Function, member: &Member) -> bool {
    func[member.inst].opcode == Opcode::Store
}

fn accessed_type(func: &Function, inst: Inst) -> Type {
    func[inst].args.get(1).map_or(func[inst].ty, |&stored| func.ty(stored))
}
