//! The hash by which a stored profile finds its function. Changing it makes every stored profile stale.

use samovar_ir::{Block, Callee, Constant, Def, Detail, Function, InstData, Module, SecondaryMap, SymbolKind, Value};
use xxhash_rust::xxh64::Xxh64;

use super::labels::Labels;

/// A hash of what `func` computes, in layout order, that is the same in every process and on every machine.
///
/// It leaves out what changes when other code does: handles, counts, source locations, attributes and the names
/// of variables, which compilers number. Only the declarations of `module` are read.
pub fn structural_hash(func: &Function, module: &Module) -> u64 {
    let results = |block| func.params(block).iter().copied().chain(func.insts(block).map(|inst| func.result(inst)));
    let values = func.blocks().flat_map(results).zip(0..).collect();
    let blocks: SecondaryMap<Block, u64> = func.blocks().zip(0..).collect();
    let mut hasher = Hasher { state: Xxh64::new(0), func, module, values, labels: Labels::of(func) };
    for block in func.blocks() {
        func.params(block).iter().for_each(|&param| hasher.text(func.ty(param)));
        func.insts(block).for_each(|inst| hasher.inst(&func[inst]));
        for (index, &edge) in func.succs(block).iter().enumerate() {
            hasher.number("edge", blocks[func.target(edge)]);
            hasher.number("case", if index == 0 { 0 } else { hasher.labels.stored(func.case(edge)) });
            func.edge_args(edge).iter().for_each(|&arg| hasher.value(arg));
        }
    }
    hasher.state.digest()
}

struct Hasher<'a> {
    state: Xxh64,
    func: &'a Function,
    module: &'a Module,
    values: SecondaryMap<Value, u64>,
    labels: Labels,
}

impl Hasher<'_> {
    fn text(&mut self, text: impl ToString) {
        self.number(&text.to_string(), 0u8);
    }

    fn number(&mut self, tag: &str, number: impl Into<u128>) {
        self.state.update(tag.as_bytes());
        self.state.update(&number.into().to_le_bytes());
    }

    fn inst(&mut self, data: &InstData) {
        let detail = match &data.detail {
            &Detail::IntCond(cond) => cond as u64,
            Detail::FloatCond(cond) => cond.bits().into(),
            &Detail::Scale(scale) => scale,
            &Detail::Member(index) => index.into(),
            &Detail::Rmw(_, op) => op as u64,
            _ => 0,
        };
        self.number(data.opcode.name(), detail);
        self.text(data.ty);
        if let Some(Callee::Intrinsic(name)) = data.call().map(|call| call.callee) {
            self.text(name);
        }
        data.args.iter().for_each(|&arg| self.value(arg));
    }

    fn value(&mut self, value: Value) {
        match self.func.def(value) {
            Def::Inst(_) | Def::Param(..) => self.number("value", self.values[value]),
            Def::Slot(slot) => self.number("slot", self.func[slot].size),
            Def::Outcome => self.text("outcome"),
            Def::Constant(&Constant::Bits(ty, bits)) => self.number("bits", self.labels.stored_constant(ty, bits)),
            Def::Constant(&Constant::Address(symbol, offset)) => {
                let declaration = &self.module[symbol];
                let name = if declaration.kind == SymbolKind::Function { &declaration.name } else { "variable" };
                self.number(name, offset as u64);
            }
            Def::Constant(other) => self.text(other.ty()),
        }
    }
}
