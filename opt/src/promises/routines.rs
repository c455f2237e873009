//! Operations that the native build turns into calls of a support routine, where the program has its own.
//!
//! They become calls here too. Otherwise they would be folded or moved as if they were the library's, or done by an
//! instruction that the file's own target lacks.

use samovar_ir::{
    CallInfo, Callee, Constant, Detail, Editor, FnFlags, Function, Inst, InstData, Intern, Module, Opcode, Signature,
    SymbolKind, Type, is_routine,
};

use crate::ipo::library::supplied;

pub(super) fn call_supplied_routines(func: &mut Editor, symbols: &Module) {
    let routine = |inst| Some((inst, supplied(symbols, &routine_for(func, inst)?)?));
    let found = func.all_insts().filter_map(routine).filter(|&(_, it)| symbols[it].kind != SymbolKind::Variable);
    for (inst, routine) in found.collect::<Vec<_>>() {
        let (ty, mut args) = (func[inst].ty, func[inst].args.clone());
        let mut call = CallInfo::new(Intern::new(Signature::new(&vec![ty; args.len()], ty)));
        call.set_flags(FnFlags::NOUNWIND | FnFlags::NOBUILTIN, true);
        args.push(func.constant(Constant::Address(routine, 0)));
        func.rewrite(inst, InstData::new(Opcode::Call, ty, &args).with_detail(Detail::Call(call.into())));
    }
}

/// The routine that `inst` becomes on the function's own target, if all its operands have the type of its result.
fn routine_for(func: &Function, inst: Inst) -> Option<String> {
    let data = &func[inst];
    let suffix = match data.ty {
        Type::F32 => "f",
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
    let is_instruction = match name {
        "floor" | "ceil" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint" => has("+sse4.1"),
        "fma" => has("+fma"),
        _ => false,
    };
    (!is_instruction && data.args.iter().all(|&arg| func.ty(arg) == data.ty)).then(|| format!("{name}{suffix}"))
}
