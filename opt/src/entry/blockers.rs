//! What ties code to the frame that it started in, and so rules out entering a loop that leads to it.

use samovar_ir::{Block, Callee, EntitySet, FnFlags, Function, Inst, Opcode, Tail, Value};

/// The intrinsics whose result or effect depends on which frame runs them.
const FRAME_INTRINSICS: [&str; 8] = [
    "llvm.returnaddress",
    "llvm.addressofreturnaddress",
    "llvm.frameaddress",
    "llvm.sponentry",
    "llvm.localescape",
    "llvm.eh.",
    "llvm.read_register",
    "llvm.write_register",
];

/// The blocks from which the rest of the function cannot run in another frame.
pub fn closed_blocks(func: &Function) -> EntitySet<Block> {
    let mut pending = Vec::new();
    for inst in func.all_insts() {
        if can_return_again(func, inst) {
            pending.extend(func.blocks());
            break;
        }
        pending.extend(needs_own_frame(func, inst).then(|| func.block_of(inst)));
    }
    let mut closed = EntitySet::new();
    while let Some(block) = pending.pop() {
        if closed.insert(block) {
            pending.extend(func.preds(block).iter().map(|&edge| func.source(edge)));
        }
    }
    closed
}

/// Whether callees may look at this function's frames and return addresses, which must then stay as they are.
pub fn is_walked(func: &Function) -> bool {
    func.attrs.flags.contains(FnFlags::NOINLINE) && func.attrs.setting("frame-pointer") == Some("all")
}

/// Whether `value` is a saved stack pointer, which means nothing in another frame.
pub fn is_stack_token(func: &Function, value: Value) -> bool {
    func.as_inst(value).is_some_and(|inst| func[inst].opcode == Opcode::StackSave)
}

/// A second return would land in the old frame, whose slots may have been copied since.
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
            Callee::Intrinsic(name) => FRAME_INTRINSICS.iter().any(|prefix| name.starts_with(prefix)),
            _ => call.tail == Tail::Must,
        },
        _ => false,
    }
}
