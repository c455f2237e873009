//! What ties code to the frame that it started in.

use samovar_ir::{Callee, FnFlags, Function, Inst, Opcode, Tail, Value};

/// Whether callees may look at this function's frames and return addresses, which must then stay as they are.
pub fn is_walked(func: &Function) -> bool {
    func.attrs.flags.contains(FnFlags::NOINLINE) && func.attrs.setting("frame-pointer") == Some("all")
}

/// Whether `value` is a saved stack pointer, which means nothing in another frame.
pub fn is_stack_token(func: &Function, value: Value) -> bool {
    func.as_inst(value).is_some_and(|inst| func[inst].opcode == Opcode::StackSave)
}

/// Whether `inst` may return a second time. It would land in its first frame, whose slots may have been copied since.
pub fn can_return_again(func: &Function, inst: Inst) -> bool {
    func[inst].call().is_some_and(|call| {
        let is_builtin_setjmp = matches!(call.callee, Callee::Intrinsic(name) if *name == "llvm.eh.sjlj.setjmp");
        is_builtin_setjmp || call.attrs.flags.contains(FnFlags::RETURNS_TWICE)
    })
}

/// Whether `inst` means something else in another frame.
pub fn needs_own_frame(func: &Function, inst: Inst) -> bool {
    let data = &func[inst];
    match (data.opcode, data.call()) {
        (Opcode::VaStart, _) => true,
        // A token that went through memory or a parameter cannot be traced to its frame.
        (Opcode::StackRestore, _) => !is_stack_token(func, data.args[0]),
        (_, Some(call)) => match call.callee {
            Callee::Intrinsic(_) => call.callee.frame_use().is_some(),
            _ => call.tail == Tail::Must,
        },
        _ => false,
    }
}

/// Whether `func` calls something like `setjmp`, so that control can come back along no edge.
pub fn calls_returns_twice(func: &Function) -> bool {
    func.unordered_insts()
        .filter_map(|(_, data)| data.call())
        .any(|call| call.attrs.flags.contains(FnFlags::RETURNS_TWICE))
}
