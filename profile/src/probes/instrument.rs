//! Adding the probes to a function, as plain loads, adds and stores.

use samovar_ir::{
    Align, Builder, Constant, Edge, Editor, Flags, FnFlags, Function, IntCond, Opcode, Symbol, Type, Value,
};

use super::sampled::mark;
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
        if func.attrs.flags.contains(FnFlags::NAKED) {
            return;
        }
        for (word, link) in self.counted.iter().enumerate() {
            let build = &mut builder_at(func, link.site);
            if self.is_sampled() {
                let place = address(build, table, word);
                mark(build, place);
            } else {
                increment(build, table, word);
            }
        }
        for (index, &(inst, value)) in self.watched.iter().enumerate() {
            record(&mut func.before(inst), table, self.ring_start(index), value);
        }
        for (index, &(root, inst)) in self.roots.iter().enumerate() {
            tally(&mut func.before(inst), table, self.buckets_start(index), root);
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
            append(&mut build, table, start, step);
            let entered = func.int(Type::I64, ENTERED.into());
            for &edge in &dispatch.entries {
                append(&mut builder_at(func, Site::Edge(edge)), table, start, entered);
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

fn address(build: &mut Builder, table: Symbol, word: usize) -> Value {
    build.constant(Constant::Address(table, word as i64 * WORD as i64))
}

/// Adds one to a word of the table, and gives what it held before.
fn increment(build: &mut Builder, table: Symbol, word: usize) -> Value {
    build.count(Constant::Address(table, word as i64 * WORD as i64), 1)
}

/// `ring[count++ % RING] = value`, for a pointer or an integer, where the ring follows the count at `start`.
fn record(build: &mut Builder, table: Symbol, start: usize, value: Value) {
    let bits = match build.ty(value) {
        Type::Ptr(_) => build.cast(Opcode::PtrToInt, value, Type::I64),
        _ => build.resize(Opcode::ZExt, value, Type::I64),
    };
    let count = increment(build, table, start);
    let (ring, index) = (address(build, table, start + 1), build.op_int(Opcode::And, count, RING as i128 - 1));
    let place = build.offset(ring, index, WORD, Flags::empty());
    build.store(place, bits, Align::new(WORD));
}

/// `bucket = hash(value); bucket.count++; bucket.latest = value`, among the buckets at `start`.
fn tally(build: &mut Builder, table: Symbol, start: usize, value: Value) {
    let (bits, align) = (defined_bits(build, value), Align::new(WORD));
    let hash = build.op_int(Opcode::Mul, bits, HASH_FACTOR);
    let (buckets, index) =
        (address(build, table, start), build.op_int(Opcode::LShr, hash, (64 - BUCKETS.ilog2()).into()));
    let bucket = build.offset(buckets, index, 2 * WORD, Flags::empty());
    let before = build.load(Type::I64, bucket, align);
    let (after, latest) = (build.op_int(Opcode::Add, before, 1), build.offset_by(bucket, WORD as i64));
    build.store(bucket, after, align);
    build.store(latest, bits, align);
}

/// `window[min(count++ % WINDOW_PERIOD, WINDOW)] = bits`, where the window follows the count at `start`.
fn append(build: &mut Builder, table: Symbol, start: usize, bits: Value) {
    let count = increment(build, table, start);
    let (phase, end) =
        (build.op_int(Opcode::And, count, (WINDOW_PERIOD - 1).into()), build.int(Type::I64, WINDOW as i128));
    let is_within = build.icmp(IntCond::Ult, phase, end);
    let (window, index) = (address(build, table, start + 1), build.select(is_within, phase, end));
    let place = build.offset(window, index, WORD, Flags::empty());
    build.store(place, bits, Align::new(WORD));
}

/// A root may be poison where it is recorded, and must not make an address poison.
fn defined_bits(build: &mut Builder, value: Value) -> Value {
    let frozen = build.op(Opcode::Freeze, &[value]);
    build.resize(Opcode::ZExt, frozen, Type::I64)
}
