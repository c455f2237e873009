//! The module around the function that is being built. A symbol is declared on first use, to keep cases short.

use super::calls::Routine;
use crate::testing::{Dice, Features, externals};
use crate::{
    Align, Attrs, Constant, Data, Declaration, Definition, Editor, FnFlags, Function, Intern, Linkage, Memory, Module,
    Relocation, Signature, Symbol, SymbolFlags, SymbolKind, Tbaa, TbaaType, Type,
};

/// The number of elements in each global array.
pub const ARRAY_LEN: u64 = 48;

/// A global array, or a scalar as an array of one.
#[derive(Clone, Copy)]
pub struct Global {
    pub name: &'static str,
    pub element: Type,
    pub len: u64,
    linkage: Linkage,
    flags: SymbolFlags,
    pub is_writable: bool,
}

const fn variable(name: &'static str, element: Type, len: u64, linkage: Linkage) -> Global {
    Global { name, element, len, linkage, flags: SymbolFlags::empty(), is_writable: true }
}

pub const WORDS: Global = variable(externals::WORDS, Type::I32, ARRAY_LEN, Linkage::Strong);
pub const RECORD: Global = variable("record", Type::I32, 4, Linkage::Strong);
pub const TURN: Global = variable(externals::TURN, Type::I32, 1, Linkage::Strong);
pub const MESSAGE: Global = variable(externals::MESSAGE, Type::I32, 1, Linkage::Strong);
pub const TABLE: Global = Global {
    flags: SymbolFlags::CONSTANT,
    is_writable: false,
    ..variable("table", Type::I32, ARRAY_LEN, Linkage::Internal)
};
pub const GLOBALS: &[Global] = &[
    WORDS,
    WORDS,
    RECORD,
    TABLE,
    variable("others", Type::I32, ARRAY_LEN, Linkage::Strong),
    variable("hidden", Type::I32, ARRAY_LEN, Linkage::Internal),
    variable("bytes", Type::I8, ARRAY_LEN, Linkage::Strong),
    variable("longs", Type::I64, ARRAY_LEN, Linkage::Strong),
    variable(externals::FLOATS, Type::F32, ARRAY_LEN, Linkage::Strong),
    variable("flag", Type::I32, 1, Linkage::Strong),
    variable("counter", Type::I32, 1, Linkage::Internal),
    Global { is_writable: false, ..variable("setting", Type::I32, 1, Linkage::Internal) },
];

pub struct World {
    pub module: Module,
    pub features: Features,
    /// The functions that are finished.
    pub routines: Vec<Routine>,
    /// How many observable calls there are; each has its number as its first argument.
    pub tags: i128,
}

impl World {
    pub fn new(features: Features) -> World {
        World { module: Module::default(), features, routines: Vec::new(), tags: 0 }
    }

    pub fn import(&mut self, name: &str, kind: SymbolKind) -> Symbol {
        self.module.declare(Declaration::new(name, kind, Linkage::Import)).unwrap_or_else(|known| known)
    }

    pub fn global(&mut self, global: Global) -> Symbol {
        let size = global.element.size();
        self.variable(global.name, global.linkage, global.flags, size * global.len, || {
            let mut dice = Dice::new(global.name.bytes().map(u64::from).sum());
            let element = |_| match global.element {
                Type::F32 => (dice.below(64) as f32 / 4.0 - 3.0).to_bits().into(),
                _ if global.len == 1 => 3,
                ty => dice.integer(ty.bits() as u32),
            };
            let bytes =
                (0..global.len).map(element).flat_map(|bits: i128| bits.to_le_bytes().into_iter().take(size as usize));
            Data { runs: vec![(0, bytes.collect())], relocations: Vec::new() }
        })
    }

    /// An internal array of addresses.
    pub fn addresses(&mut self, name: &str, flags: SymbolFlags, targets: &[Symbol]) -> Symbol {
        let relocation =
            |(&target, index)| Relocation { offset: index * 8u64, size: 8, target, addend: 0, minus: None };
        let data = || Data { runs: Vec::new(), relocations: targets.iter().zip(0..).map(relocation).collect() };
        self.variable(name, Linkage::Internal, flags, targets.len() as u64 * 8, data)
    }

    /// An internal constant array of floats.
    pub fn floats(&mut self, name: &str, ty: Type, values: &[f64]) -> Symbol {
        let bytes = |&value: &f64| match ty {
            Type::F32 => (value as f32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        let data = || Data { runs: vec![(0, values.iter().flat_map(bytes).collect())], relocations: Vec::new() };
        self.variable(name, Linkage::Internal, SymbolFlags::CONSTANT, values.len() as u64 * ty.size(), data)
    }

    /// A function that gives its `i32` back, and may be called anywhere.
    pub fn identity(&mut self) -> (Symbol, Intern<Attrs>) {
        let flags = FnFlags::SPECULATABLE | FnFlags::NOUNWIND | FnFlags::WILLRETURN | FnFlags::NOSYNC;
        let attrs = Intern::new(Attrs { flags, memory: Memory::empty(), settings: Vec::new() });
        let symbol = self.module.lookup("identity").unwrap_or_else(|| {
            let mut func = Editor::new(Function::new(Intern::new(Signature::new(&[Type::I32], Type::I32))));
            let (entry, param) = (func.entry(), func.params(func.entry())[0]);
            func.at_end(entry).ret(Some(param));
            func.set_attrs(Attrs::clone(&attrs));
            let symbol =
                self.module.declare_unique(Declaration::new("identity", SymbolKind::Function, Linkage::Strong));
            self.module.define(symbol, Definition::Function(func.finish()));
            symbol
        });
        (symbol, attrs)
    }

    /// The type info of an exception.
    pub fn type_info(&mut self, name: &str) -> Symbol {
        self.variable(name, Linkage::Strong, SymbolFlags::CONSTANT, 16, Data::default)
    }

    fn variable(
        &mut self,
        name: &str,
        linkage: Linkage,
        flags: SymbolFlags,
        size: u64,
        data: impl FnOnce() -> Data,
    ) -> Symbol {
        self.module.lookup(name).unwrap_or_else(|| {
            let declaration = Declaration::new(name, SymbolKind::Variable, linkage);
            let symbol = self.module.declare_unique(Declaration { flags, size, align: Align::new(16), ..declaration });
            self.module.define(symbol, Definition::Variable(data()));
            symbol
        })
    }
}

/// The float of type `ty`, or the vector of them, that is nearest to `value`.
pub fn float_constant(ty: Type, value: f64) -> Constant {
    Constant::int(ty, if ty.lane() == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() })
}

/// The tag that C gives an access to an `element`; with `field`, to the member of `RECORD` at that offset.
pub fn tbaa(element: Type, field: Option<u64>) -> Intern<Tbaa> {
    let node = |name: &str, fields| Intern::new(TbaaType { name: Intern::from_ref(name), fields });
    let char = node("omnipotent char", vec![(0, node("Simple C/C++ TBAA", Vec::new()))]);
    let access = match element {
        Type::I32 => node("int", vec![(0, char)]),
        Type::I64 => node("long", vec![(0, char)]),
        Type::F32 => node("float", vec![(0, char)]),
        _ => char,
    };
    let base = field.map_or(access, |_| node("record", (0..RECORD.len).map(|index| (index * 4, access)).collect()));
    Intern::new(Tbaa { base, access, offset: field.unwrap_or(0) })
}
