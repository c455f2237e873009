//! What the C and C++ libraries' best-known functions do. Unoptimised input does not say.

use samovar_ir::{FnFlags, Function, Inst, Memory, Opcode, ParamFlags, Symbol};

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

/// The name by which the libraries know what `call` calls, unless the program has its own meaning for it.
fn library_name<'a>(func: &Function, call: Inst, symbol: Symbol, cx: &Context<'a>) -> Option<&'a str> {
    let declaration = &cx.program.symbols()[symbol];
    let is_builtin = !func[call].call()?.attrs.flags.contains(FnFlags::NOBUILTIN);
    (is_builtin && !declaration.linkage.has_definition()).then_some(&declaration.name)
}

/// The part that `inst` has in managing the heap, if it is a plain call.
pub fn role(func: &Function, inst: Inst, cx: &Context) -> Option<Role> {
    let symbol = func.direct_callee(inst).filter(|_| func[inst].opcode == Opcode::Call)?;
    match library_name(func, inst, symbol, cx).filter(|_| !func.effects(inst).contains(samovar_ir::Effects::PINNED))? {
        "malloc" | "calloc" | "_Znwm" | "_Znam" if func[inst].ty.is_ptr() => Some(Role::Allocates),
        "free" | "_ZdlPv" | "_ZdlPvm" | "_ZdaPv" | "_ZdaPvm" if func[inst].ty == samovar_ir::Type::Void => {
            Some(Role::Frees)
        }
        _ => None,
    }
}

/// What `call`, of `symbol`, does, if that is a well-known function.
pub(super) fn summary(func: &Function, call: Inst, symbol: Symbol, cx: &Context) -> Option<Summary> {
    let name = library_name(func, call, symbol, cx)?;
    let (memory, params): (Memory, &[ParamFlags]) = match name {
        "strlen" | "strnlen" => (Memory::READS_ARGS, &[READ]),
        "strcmp" | "strncmp" | "memcmp" | "bcmp" | "strspn" | "strcspn" => (Memory::READS_ARGS, &[READ, READ]),
        "strchr" | "strrchr" | "memchr" | "memrchr" => (Memory::READS_ARGS, &[READ_AND_RETURN]),
        "strstr" | "strpbrk" => (Memory::READS_ARGS, &[READ_AND_RETURN, READ]),
        "strcasecmp" | "strncasecmp" | "strcoll" => (Memory::READS | ERRNO, &[READ, READ]),
        "memcpy" | "memmove" | "strcpy" | "strncpy" | "strcat" | "strncat" | "stpcpy" => (ARGUMENTS, &[ANY, READ]),
        "memset" => (Memory::WRITES_ARGS, &[]),
        "frexp" | "modf" => (Memory::WRITES_ARGS, &[ANY, WRITE]),
        "abs" | "labs" | "llabs" => (Memory::empty(), &[]),
        "malloc" | "calloc" => (HEAP | ERRNO, &[]),
        "realloc" => (HEAP | ERRNO | ARGUMENTS, &[]),
        "free" => (HEAP | ARGUMENTS, &[WRITE]),
        _ if is_mathematical(name) => (ERRNO, &[]),
        _ => return None,
    };
    Some(Summary {
        flags: FnFlags::NOUNWIND | FnFlags::WILLRETURN | FnFlags::NOSYNC,
        memory,
        params: params.to_vec(),
        is_fresh: matches!(name, "malloc" | "calloc"),
        result: None,
    })
}

fn is_mathematical(name: &str) -> bool {
    const NAMES: &[&str] = &[
        "sqrt", "cbrt", "pow", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin",
        "acos", "atan", "atan2", "sinh", "cosh", "tanh", "fmod", "hypot", "ldexp",
    ];
    NAMES.contains(&name.strip_suffix('f').unwrap_or(name))
}
