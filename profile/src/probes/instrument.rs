//! Adding the probes to a function, as plain loads, adds and stores.

use samovar_ir::{Align, Builder, Constant, Edge, Editor, Flags, FnFlags, Function, Opcode, Symbol, Type, Value};

use super::{Probes, RING, Site};

const WORD: u64 = 8;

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
            increment(&mut builder_at(func, link.site), table, word);
        }
        for (index, &(inst, value)) in self.watched.iter().enumerate() {
            record(&mut func.before(inst), table, self.ring_start(index), value);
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
