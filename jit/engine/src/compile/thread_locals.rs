//! Turning `threadlocal` into the arithmetic or the call that finds this thread's copy.

use std::sync::Arc;

use samovar_ir::{
    Attrs, CallInfo, Callee, Constant, Detail, Editor, FnFlags, Inst, InstData, Intern, Memory, Name, Opcode,
    Signature, Type,
};

use super::Context;
use crate::image::ThreadLocal;
use crate::link::TLS_GET_ADDR;
use crate::{Error, Result};

pub(super) fn lower_thread_locals(cx: &Context, func: &mut Editor) -> Result<()> {
    let accesses = func.unordered_insts().filter(|(_, data)| data.opcode == Opcode::ThreadLocal);
    for inst in accesses.map(|(inst, _)| inst).collect::<Vec<Inst>>() {
        let Some(&Constant::Address(variable, offset)) = func.as_constant(func[inst].args[0]) else {
            return Err(Error::Internal("a thread-local variable is not named by a constant".into()));
        };
        let mut at = func.before(inst);
        let (base, offset) = match (cx.thread_local)(variable, offset)? {
            ThreadLocal::Fixed(offset) => {
                let callee = Callee::Intrinsic(Name::from_ref("llvm.thread.pointer.p0"));
                let call = Detail::Call(Arc::new(CallInfo { callee, ..pure_call(&[]) }));
                (at.add(InstData::new(Opcode::Call, Type::PTR, &[]).with_detail(call)), offset)
            }
            ThreadLocal::Dynamic(variable, offset) => {
                let symbols = [cx.link.reserved(TLS_GET_ADDR), variable];
                let [find, index] = symbols.map(|symbol| at.constant(Constant::Address(symbol, 0)));
                (at.call(pure_call(&[Type::PTR]), find, &[index]), offset)
            }
        };
        // The result keeps its handle, as a poll may hand it over.
        let offset = at.int(Type::I64, offset.into());
        func.rewrite(inst, InstData::new(Opcode::Offset, Type::PTR, &[base, offset]).with_detail(Detail::Scale(1)));
    }
    Ok(())
}

fn pure_call(params: &[Type]) -> CallInfo {
    let attrs = Attrs { flags: FnFlags::NOUNWIND | FnFlags::WILLRETURN, memory: Memory::empty(), settings: Vec::new() };
    CallInfo { attrs: Intern::new(attrs), ..CallInfo::new(Intern::new(Signature::new(params, Type::PTR))) }
}
