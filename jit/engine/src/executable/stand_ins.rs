//! Code that stands in for the functions which are called before the engine is there to compile them.
//!
//! The loader allocates while it loads the engine, and a sanitizer starts before that and asks for its options.

use samovar_ir::{Constant, Definition, EntityRef, Opcode, Symbol, SymbolKind};

use super::boot::{ALLOCATOR, Boot};
use super::object::{Object, Place, Target, Usual};
use crate::link::Link;

/// What a sanitizer tells of each allocation. The loader's are none of the program's business.
const ALLOCATION_HOOKS: [&str; 2] = ["__sanitizer_malloc_hook", "__sanitizer_free_hook"];
const RETURN: [u8; 1] = [0xc3];
/// `lea rax, [rip + text]` and `ret`.
const RETURN_ADDRESS: [u8; 8] = [0x48, 0x8d, 0x05, 0, 0, 0, 0, 0xc3];

/// Makes the stubs of such functions lead to their stand-ins, and gives their symbols.
pub(super) fn add(object: &mut Object, link: &Link, usual: Usual, boot: Boot) -> Vec<Symbol> {
    let own = |name: &str| {
        link.routine(name).map(|it| link.unaliased(it)).filter(|&it| link.defines(it, SymbolKind::Function))
    };
    let mut stand_ins: Vec<(Symbol, Place)> = Vec::new();
    if ALLOCATOR.iter().all(|name| own(name).is_some()) {
        stand_ins.extend(ALLOCATOR.into_iter().filter_map(own).zip(boot.add_allocator(object, usual)));
    } else {
        // The rest of the allocator is a library's, and knows only that library's blocks.
        for (name, symbol) in ALLOCATOR.into_iter().filter_map(|name| Some((name, own(name)?))) {
            stand_ins.push((symbol, boot.add_forwarder(object, usual, name)));
        }
    }
    stand_ins
        .extend(ALLOCATION_HOOKS.into_iter().filter_map(own).map(|hook| (hook, object.append(usual.text, &RETURN, 1))));
    for symbol in link.symbols().symbols().filter(|&symbol| gives_sanitizer_settings(&link.symbols()[symbol].name)) {
        if let Some((text, offset)) = constant_result(link, symbol) {
            let code = object.append(usual.text, &RETURN_ADDRESS, 1);
            object.relocate(code.plus(3), object::elf::R_X86_64_PC32, Target::Name(text.index()), offset - 4);
            stand_ins.push((symbol, code));
        }
    }
    for &(symbol, stand_in) in &stand_ins {
        let stub = object.names[symbol.index()].place.expect("a function that is defined has a stub");
        object.displace(stub.plus(1), stand_in);
    }
    stand_ins.into_iter().map(|(symbol, _)| symbol).collect()
}

/// As `__asan_default_options` and `__tsan_default_suppressions` do.
fn gives_sanitizer_settings(name: &str) -> bool {
    name.starts_with("__") && (name.ends_with("san_default_options") || name.ends_with("san_default_suppressions"))
}

/// The address that the function `symbol` always returns.
fn constant_result(link: &Link, symbol: Symbol) -> Option<(Symbol, i64)> {
    let Definition::Function(func) = link.definition(symbol).ok()?? else { return None };
    let func = samovar_opt::canonicalize(func);
    let returns = func.all_insts().filter(|&inst| func[inst].opcode == Opcode::Return);
    let mut results = returns.map(|inst| match func.as_constant(*func[inst].args.first()?)? {
        &Constant::Address(text, offset) => Some((text, offset)),
        _ => None,
    });
    let first = results.next()?;
    first.filter(|_| link.defines(symbol, SymbolKind::Function) && results.all(|other| other == first))
}
