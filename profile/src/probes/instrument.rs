//! Adding the probes to a function: as a description for the code generator, or as plain loads, adds and stores.

use samovar_ir::instrumentation::{self, Counter, Instrumentation};
use samovar_ir::{
    Access, Align, Builder, Constant, Detail, Edge, Editor, Flags, FnFlags, Function, InstData, IntCond, Opcode,
    Symbol, Type, Value,
};

use super::{BUCKETS, Probes, RING, Site, WINDOW, WINDOW_PERIOD};
use crate::paths::{ENTERED, WORD_SHIFT};

const WORD: u64 = 8;
/// 2⁶⁴ over the golden ratio: its multiples spread small numbers evenly.
const HASH_FACTOR: i128 = 0x9E37_79B9_7F4A_7C15;

/// Whether a counter on `edge` needs a block of its own.
pub fn needs_split(func: &Function, edge: Edge) -> bool {
    func.succs(func.source(edge)).len() > 1 && func.preds(func.target(edge)).len() > 1
}

impl Probes {
    /// Makes `func`, a clone of the planned body, update the table at `table`. Every handle keeps its meaning.
    ///
    /// A naked function is left alone, as it has no frame to count in. Memory attributes are too, and do not cover
    /// the table: the result is for the code generator, not for the optimiser.
    pub fn instrument(&self, func: &mut Editor, table: Symbol) {
        self.count(func, table);
        self.record_values(func, table);
    }

    /// As [`instrument`](Self::instrument), for a table at `address` and a body that is to be optimised and inlined.
    ///
    /// The accesses are volatile, so every pass keeps them, and keeps them as often as they ran before.
    pub fn instrument_for_optimizer(&self, func: &mut Editor, address: u64) {
        self.add_counters(func, Table::At(address));
        self.add_value_probes(func, Table::At(address));
    }

    /// The half of [`instrument`](Self::instrument) that adds the counters.
    pub fn count(&self, func: &mut Editor, table: Symbol) {
        self.add_counters(func, Table::Named(table));
    }

    /// The other half, which records callees, integers and paths.
    pub fn record_values(&self, func: &mut Editor, table: Symbol) {
        self.add_value_probes(func, Table::Named(table));
    }

    /// What [`count`](Self::count) would add to `func`, for a code generator that emits it itself.
    pub fn describe_counters(&self, func: &Function) -> Instrumentation {
        let counter = |(link, word): (&super::Link, u32)| {
            let site = match link.site {
                Site::Entry => instrumentation::Site::Block(func.entry()),
                Site::Header(block) | Site::Exit(block) => instrumentation::Site::Block(block),
                Site::Edge(edge) => instrumentation::Site::Edge(edge),
            };
            Counter { site, word }
        };
        let counters = self.counted.iter().zip(0..).map(counter).collect();
        Instrumentation { counters, only_marks: self.is_sampled(), ..Instrumentation::default() }
    }

    fn add_counters(&self, func: &mut Editor, table: Table) {
        if func.attrs.flags.contains(FnFlags::NAKED) {
            return;
        }
        for (word, link) in self.counted.iter().enumerate() {
            let build = &mut builder_at(func, link.site);
            let place = table.word(build, word);
            if self.is_sampled() {
                let one = build.int(Type::I8, 1);
                table.store(build, place, one);
            } else {
                table.increment(build, place);
            }
        }
    }

    fn add_value_probes(&self, func: &mut Editor, table: Table) {
        if func.attrs.flags.contains(FnFlags::NAKED) {
            return;
        }
        for (index, &(inst, value)) in self.watched.iter().enumerate() {
            table.record(&mut func.before(inst), self.ring_start(index), value);
        }
        for (index, &(root, inst)) in self.roots.iter().enumerate() {
            table.tally(&mut func.before(inst), self.buckets_start(index), root);
        }
        for (index, dispatch) in self.dispatches.iter().enumerate() {
            let (start, operand) = (self.window_start(index), func[dispatch.switch].args[0]);
            let mut build = func.before(dispatch.switch);
            let mut step = build.resize(Opcode::ZExt, operand, Type::I64);
            if let Some(word) = dispatch.word {
                let word = defined_bits(&mut build, word);
                let high = build.op_int(Opcode::Shl, word, WORD_SHIFT.into());
                step = build.op(Opcode::Or, &[step, high]);
            }
            table.append(&mut build, start, step);
            let entered = func.int(Type::I64, ENTERED.into());
            for &edge in &dispatch.entries {
                table.append(&mut builder_at(func, Site::Edge(edge)), start, entered);
            }
        }
    }
}

fn builder_at(func: &mut Editor, site: Site) -> Builder<'_> {
    let block = match site {
        Site::Entry => func.entry(),
        Site::Header(block) | Site::Exit(block) => block,
        Site::Edge(edge) if needs_split(func, edge) => func.split_edge(edge),
        Site::Edge(edge) if func.succs(func.source(edge)) == [edge] => return func.at_end(func.source(edge)),
        Site::Edge(edge) => func.target(edge),
    };
    func.at_start(block)
}

/// How the code reaches its table.
#[derive(Clone, Copy)]
enum Table {
    Named(Symbol),
    /// By its address, with volatile accesses.
    At(u64),
}

impl Table {
    fn word(self, build: &mut Builder, word: usize) -> Value {
        build.constant(match self {
            Table::Named(table) => Constant::Address(table, word as i64 * WORD as i64),
            Table::At(address) => Constant::Bits(Type::PTR, (address + word as u64 * WORD).into()),
        })
    }

    fn access(self, build: &mut Builder, data: InstData) -> Value {
        let flags = if matches!(self, Table::At(_)) { Flags::VOLATILE } else { Flags::empty() };
        build.add(data.with_flags(flags).with_detail(Detail::Access(Access::aligned(Align::new(WORD)))))
    }

    fn store(self, build: &mut Builder, place: Value, value: Value) {
        self.access(build, InstData::new(Opcode::Store, Type::Void, &[place, value]));
    }

    /// Adds one to the word at `place`, and gives what it held before.
    fn increment(self, build: &mut Builder, place: Value) -> Value {
        let before = self.access(build, InstData::new(Opcode::Load, Type::I64, &[place]));
        let after = build.op_int(Opcode::Add, before, 1);
        self.store(build, place, after);
        before
    }

    /// `ring[count++ % RING] = value`, for a pointer or an integer, where the ring follows the count at `start`.
    fn record(self, build: &mut Builder, start: usize, value: Value) {
        let bits = match build.ty(value) {
            Type::Ptr(_) => build.cast(Opcode::PtrToInt, value, Type::I64),
            _ => build.resize(Opcode::ZExt, value, Type::I64),
        };
        let [count, ring] = [start, start + 1].map(|word| self.word(build, word));
        let count = self.increment(build, count);
        let index = build.op_int(Opcode::And, count, RING as i128 - 1);
        let place = build.offset(ring, index, WORD, Flags::empty());
        self.store(build, place, bits);
    }

    /// `bucket = hash(value); bucket.count++; bucket.latest = value`, among the buckets at `start`.
    fn tally(self, build: &mut Builder, start: usize, value: Value) {
        let bits = defined_bits(build, value);
        let hash = build.op_int(Opcode::Mul, bits, HASH_FACTOR);
        let (buckets, index) =
            (self.word(build, start), build.op_int(Opcode::LShr, hash, (64 - BUCKETS.ilog2()).into()));
        let bucket = build.offset(buckets, index, 2 * WORD, Flags::empty());
        self.increment(build, bucket);
        let latest = build.offset_by(bucket, WORD as i64);
        self.store(build, latest, bits);
    }

    /// `window[min(count++ % WINDOW_PERIOD, WINDOW)] = bits`, where the window follows the count at `start`.
    fn append(self, build: &mut Builder, start: usize, bits: Value) {
        let [count, window] = [start, start + 1].map(|word| self.word(build, word));
        let count = self.increment(build, count);
        let (phase, end) =
            (build.op_int(Opcode::And, count, (WINDOW_PERIOD - 1).into()), build.int(Type::I64, WINDOW as i128));
        let is_within = build.icmp(IntCond::Ult, phase, end);
        let index = build.select(is_within, phase, end);
        let place = build.offset(window, index, WORD, Flags::empty());
        self.store(build, place, bits);
    }
}

/// A root may be poison where it is recorded, and must not make an address poison.
fn defined_bits(build: &mut Builder, value: Value) -> Value {
    let frozen = build.op(Opcode::Freeze, &[value]);
    build.resize(Opcode::ZExt, frozen, Type::I64)
}
