//! What the C and C++ libraries' best-known functions do. Unoptimised input does not say.

use samovar_ir::{
    Effects, FnFlags, Function, Inst, Linkage, Memory, Module, Opcode, ParamFlags, Signature, Symbol, SymbolFlags, Type,
};

use super::summary::Summary;
use crate::Context;

/// A function's part in managing the heap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Gives fresh memory, whose size is the product of its arguments.
    Allocates,
    /// Frees its first argument.
    Frees,
}

const READ: ParamFlags = ParamFlags::NOCAPTURE.union(ParamFlags::NOWRITE);
const READ_AND_RETURN: ParamFlags = ParamFlags::NOWRITE;
const WRITE: ParamFlags = ParamFlags::NOCAPTURE;
const ANY: ParamFlags = ParamFlags::empty();

const ARGUMENTS: Memory = Memory::READS_ARGS.union(Memory::WRITES_ARGS);
const HEAP: Memory = Memory::READS_HIDDEN.union(Memory::WRITES_HIDDEN);
/// `errno` is ordinary memory.
const ERRNO: Memory = Memory::WRITES_OTHER;

/// The function `name`, if the program or one of its own libraries supplies it in place of the system.
pub fn supplied(symbols: &Module, name: &str) -> Option<Symbol> {
    symbols.routine(name).filter(|&symbol| {
        let declaration = &symbols[symbol];
        let is_defined = declaration.linkage.has_definition() && declaration.linkage != Linkage::Available;
        is_defined || declaration.flags.contains(SymbolFlags::NOBUILTIN)
    })
}

/// Whether the program has its own allocator, which the libraries then call too.
pub fn has_own_heap(symbols: &Module) -> bool {
    ["malloc", "calloc", "realloc", "free"].iter().any(|name| supplied(symbols, name).is_some())
}

/// The name by which the system's libraries know what `call` calls, unless the program has its own meaning for it.
pub fn library_name<'a>(func: &Function, call: Inst, symbols: &'a Module) -> Option<&'a str> {
    let declaration = &symbols[func.direct_callee(call)?];
    let is_own = declaration.linkage.has_definition() || declaration.flags.contains(SymbolFlags::NOBUILTIN);
    (!is_own && !func[call].call()?.attrs.flags.contains(FnFlags::NOBUILTIN)).then_some(&declaration.name)
}

/// Whether `signature` is `prototype`: a letter for the result, and one for each parameter.
///
/// The letters are `v`oid, `p`ointer, `i`nt, `l`ong, `f`loat and `d`ouble.
fn has_prototype(signature: &Signature, prototype: &str) -> bool {
    let letters = [&signature.result].into_iter().chain(&signature.params).map(|param| match param.ty {
        _ if param.pointee.is_some() => '?',
        Type::Void => 'v',
        Type::PTR => 'p',
        Type::I32 => 'i',
        Type::I64 => 'l',
        Type::F32 => 'f',
        Type::F64 => 'd',
        _ => '?',
    });
    signature.variadic.is_none() && letters.eq(prototype.chars())
}

/// The part that `inst` has in managing the heap, if it is a plain call.
pub fn role(func: &Function, inst: Inst, cx: &Context) -> Option<Role> {
    let name = library_name(func, inst, cx.program.symbols()).filter(|_| func[inst].opcode == Opcode::Call)?;
    let (role, prototype) = match name {
        "malloc" | "_Znwm" | "_Znam" => (Role::Allocates, "pl"),
        "calloc" => (Role::Allocates, "pll"),
        "free" | "_ZdlPv" | "_ZdaPv" => (Role::Frees, "vp"),
        "_ZdlPvm" | "_ZdaPvm" => (Role::Frees, "vpl"),
        _ => return None,
    };
    let is_plain = !func.effects(inst).contains(Effects::PINNED) && !has_own_heap(cx.program.symbols());
    (is_plain && has_prototype(&func[inst].call()?.signature, prototype)).then_some(role)
}

/// Whether `call` is of a well-known function that neither throws nor lets a thread be cancelled.
pub fn never_throws(func: &Function, call: Inst, symbols: &Module) -> bool {
    let is_delete = |name: &str| name.starts_with("_ZdlPv") || name.starts_with("_ZdaPv");
    func.direct_callee(call).is_some_and(|callee| is_delete(&symbols[callee].name))
        || summary(func, call, symbols).is_some()
}

/// What `call` does, if it is of a well-known function.
pub(super) fn summary(func: &Function, call: Inst, symbols: &Module) -> Option<Summary> {
    let name = library_name(func, call, symbols)?;
    let (prototype, memory, params): (&str, Memory, &[ParamFlags]) = match name {
        "strlen" => ("lp", Memory::READS_ARGS, &[READ]),
        "strnlen" => ("lpl", Memory::READS_ARGS, &[READ]),
        "strcmp" => ("ipp", Memory::READS_ARGS, &[READ, READ]),
        "strncmp" | "memcmp" | "bcmp" => ("ippl", Memory::READS_ARGS, &[READ, READ]),
        "strspn" | "strcspn" => ("lpp", Memory::READS_ARGS, &[READ, READ]),
        "strchr" | "strrchr" => ("ppi", Memory::READS_ARGS, &[READ_AND_RETURN]),
        "memchr" | "memrchr" => ("ppil", Memory::READS_ARGS, &[READ_AND_RETURN]),
        "strstr" | "strpbrk" => ("ppp", Memory::READS_ARGS, &[READ_AND_RETURN, READ]),
        "strcasecmp" | "strcoll" => ("ipp", Memory::READS | ERRNO, &[READ, READ]),
        "strncasecmp" => ("ippl", Memory::READS | ERRNO, &[READ, READ]),
        "strcpy" | "strcat" | "stpcpy" => ("ppp", ARGUMENTS, &[ANY, READ]),
        "memcpy" | "memmove" | "strncpy" | "strncat" => ("pppl", ARGUMENTS, &[ANY, READ]),
        "memset" => ("ppil", Memory::WRITES_ARGS, &[]),
        "frexp" | "modf" => ("ddp", Memory::WRITES_ARGS, &[ANY, WRITE]),
        "abs" => ("ii", Memory::empty(), &[]),
        "labs" | "llabs" => ("ll", Memory::empty(), &[]),
        "malloc" => ("pl", HEAP | ERRNO, &[]),
        "calloc" => ("pll", HEAP | ERRNO, &[]),
        "realloc" => ("ppl", HEAP | ERRNO | ARGUMENTS, &[]),
        "free" => ("vp", HEAP | ARGUMENTS, &[WRITE]),
        _ => (mathematical_prototype(name)?, ERRNO, &[]),
    };
    if !has_prototype(&func[call].call()?.signature, prototype) || memory.contains(HEAP) && has_own_heap(symbols) {
        return None;
    }
    Some(Summary {
        flags: FnFlags::NOUNWIND | FnFlags::WILLRETURN | FnFlags::NOSYNC,
        memory,
        params: params.to_vec(),
        is_fresh: matches!(name, "malloc" | "calloc"),
        result: None,
    })
}

fn mathematical_prototype(name: &str) -> Option<&'static str> {
    let [double, float] = match name.strip_suffix('f').unwrap_or(name) {
        "sqrt" | "cbrt" | "exp" | "exp2" | "expm1" | "log" | "log2" | "log10" | "log1p" => ["dd", "ff"],
        "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" => ["dd", "ff"],
        "pow" | "atan2" | "fmod" | "hypot" => ["ddd", "fff"],
        "ldexp" => ["ddi", "ffi"],
        _ => return None,
    };
    Some(if name.ends_with('f') { float } else { double })
}
