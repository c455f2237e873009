//! Operations that the native build turns into calls of a support routine, where the program has its own.
//!
//! They become calls here too. Otherwise they would be folded or moved as if they were the library's, or done by an
//! instruction that the file's own target lacks.

use samovar_ir::{
    CallInfo, Callee, Constant, Detail, Editor, FloatKind, FnFlags, Function, Inst, InstData, Intern, Module, Opcode,
    Signature, SymbolKind, Type, is_routine,
};

use crate::analysis::constant_length;
use crate::ipo::library::supplied;

/// The longest copy and the longest fill, in bytes, that the code generator writes out for any x86-64 processor.
const INLINE_COPY: u64 = 128;
const INLINE_FILL: u64 = 256;

/// Makes a call of each operation whose routine `symbols` supplies. Every handle keeps its meaning.
pub fn call_supplied_routines(func: &mut Editor, symbols: &Module) {
    let routine = |inst| match transfer_routine(func, inst) {
        Some(name) => supplied(symbols, name),
        None => supplied(symbols, &arithmetic_routine(func, inst)?),
    };
    let found = func.unordered_insts().filter_map(|(inst, _)| Some((inst, routine(inst)?)));
    for (inst, routine) in found.filter(|&(_, it)| symbols[it].kind != SymbolKind::Variable).collect::<Vec<_>>() {
        let (mut ty, mut args) = (func[inst].ty, func[inst].args.clone());
        if func[inst].opcode == Opcode::MemSet {
            args[1] = func.before(inst).cast(Opcode::ZExt, args[1], Type::I32);
        }
        if ty == Type::Void {
            ty = Type::PTR;
        }
        let params: Vec<Type> = args.iter().map(|&arg| func.ty(arg)).collect();
        let mut call = CallInfo::new(Intern::new(Signature::new(&params, ty)));
        call.set_flags(FnFlags::NOUNWIND | FnFlags::NOBUILTIN, true);
        args.push(func.constant(Constant::Address(routine, 0)));
        func.rewrite(inst, InstData::new(Opcode::Call, ty, &args).with_detail(Detail::Call(call.into())));
    }
}

fn transfer_routine(func: &Function, inst: Inst) -> Option<&'static str> {
    let (name, longest_inline) = match func[inst].opcode {
        Opcode::MemCopy => ("memcpy", INLINE_COPY),
        Opcode::MemMove => ("memmove", INLINE_COPY),
        Opcode::MemSet => ("memset", INLINE_FILL),
        _ => return None,
    };
    let is_flat = func[inst].args.iter().all(|&arg| !func.ty(arg).is_ptr() || func.ty(arg) == Type::PTR);
    (is_flat && constant_length(func, inst).is_none_or(|bytes| bytes > longest_inline)).then_some(name)
}

/// The routine that `inst` becomes on the function's own target, if all its operands have the type of its result.
fn arithmetic_routine(func: &Function, inst: Inst) -> Option<String> {
    let data = &func[inst];
    let suffix = match data.ty {
        Type::F32 => "f",
        Type::Float(FloatKind::F80) => "l",
        Type::F64 | Type::Int(128) => "",
        _ => return None,
    };
    let name = match (data.opcode, data.call().map(|call| call.callee)) {
        (Opcode::Floor, _) => "floor",
        (Opcode::Ceil, _) => "ceil",
        (Opcode::FTrunc, _) => "trunc",
        (Opcode::FRem, _) => "fmod",
        (Opcode::Fma, _) => "fma",
        (opcode, _) if opcode.is_division() && func.as_constant(data.args[1]).is_some() => return None,
        (Opcode::SDiv, _) => "__divti3",
        (Opcode::UDiv, _) => "__udivti3",
        (Opcode::SRem, _) => "__modti3",
        (Opcode::URem, _) => "__umodti3",
        (Opcode::Call, Some(Callee::Intrinsic(name))) => name.as_ref().split('.').nth(1).filter(|it| is_routine(it))?,
        _ => return None,
    };
    let has = |feature| func.attrs.setting("target-features").is_some_and(|all| all.split(',').any(|it| it == feature));
    let is_instruction = suffix != "l"
        && match name {
            "floor" | "ceil" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint" => has("+sse4.1"),
            "fma" => has("+fma"),
            _ => false,
        };
    (!is_instruction && data.args.iter().all(|&arg| func.ty(arg) == data.ty)).then(|| format!("{name}{suffix}"))
}
