//! The promises on calls: which of them the linked program keeps, and which mean something in another function.

use samovar_ir::{
    Asm, Attrs, Block, CallInfo, Callee, Editor, FnFlags, Function, Inst, Intern, Memory, Module, Opcode, ParamFlags,
};

use super::conduct::{OTHER, is_broken};
use crate::Context;
use crate::ipo::library;

/// Makes each call whose callee breaks one of its promises a call about which nothing is known.
pub(super) fn drop_broken_promises(func: &mut Editor, cx: &mut Context) {
    for inst in func.all_insts().filter(|&inst| is_broken(func, inst, cx)).collect::<Vec<_>>() {
        func.update_call(inst, |call| {
            forget_effects(call);
            call.set_flags(FnFlags::NOBUILTIN, true);
            let about_memory = ParamFlags::NOCAPTURE | ParamFlags::NOREAD | ParamFlags::NOWRITE | ParamFlags::NOALIAS;
            call.update_params(|param| param.flags -= about_memory);
        });
    }
}

fn forget_effects(call: &mut CallInfo) {
    let promises =
        FnFlags::WILLRETURN | FnFlags::NOSYNC | FnFlags::NOFREE | FnFlags::NOCALLBACK | FnFlags::SPECULATABLE;
    let (flags, memory) = (call.attrs.flags - promises, Memory::all());
    call.attrs = Intern::new(Attrs { flags, memory, settings: call.attrs.settings.clone() });
}

/// Drops the promises that say only what the code in `func` need not care about, and not what happens.
pub(super) fn drop_local_promises(func: &mut Editor, symbols: &Module) {
    for inst in func.all_insts().filter(|&inst| func[inst].call().is_some()).collect::<Vec<_>>() {
        match func[inst].call().map(|call| (call.callee, call.attrs.memory)) {
            Some((Callee::Value, _)) if may_throw_unannounced(func, inst, symbols) => {
                func.update_call(inst, |call| call.set_flags(FnFlags::NOUNWIND, false));
            }
            Some((Callee::Asm(asm), memory)) if !memory.is_all() && has_hidden_inputs(func, inst, &asm, symbols) => {
                func.update_call(inst, forget_effects);
            }
            _ => {}
        }
    }
}

/// Whether `inst` is `nounwind` only because some file was compiled without exceptions, as C is.
fn may_throw_unannounced(func: &Function, inst: Inst, symbols: &Module) -> bool {
    // Throwing reads and writes memory.
    let could_throw =
        |call: &CallInfo| call.attrs.flags.contains(FnFlags::NOUNWIND) && call.attrs.memory.contains(OTHER);
    if !func[inst].call().is_some_and(could_throw) || library::never_throws(func, inst, symbols) {
        return false;
    }
    // A call has its callee's attributes too, and `llvm-link` may have brought that from such a file.
    let is_defined = func.direct_callee(inst).is_some_and(|callee| symbols[callee].linkage.has_definition());
    is_defined || func.attrs.flags.contains(FnFlags::NOUNWIND)
}

/// Whether `asm` seems to use more than its operands: it has none, names a symbol, or spells out an address.
fn has_hidden_inputs(func: &Function, inst: Inst, asm: &Asm, symbols: &Module) -> bool {
    let has_address = asm.text.lines().any(|line| line.contains(['(', '[']) && !line.trim_start().starts_with("lea"));
    func[inst].args.is_empty() && !asm.text.is_empty() || has_address || symbols.named_in(&asm.text).next().is_some()
}

/// Extends the promise of a `nounwind` call to the calls in `blocks`, which stand for its callee.
pub(crate) fn keep_nounwind(func: &mut Editor, blocks: &[Block]) {
    let may_throw = |&inst: &Inst| {
        let is_silent = |call: &CallInfo| call.callee == Callee::Value && !call.attrs.flags.contains(FnFlags::NOUNWIND);
        func[inst].opcode == Opcode::Call && func[inst].call().is_some_and(is_silent)
    };
    for inst in blocks.iter().flat_map(|&block| func.insts(block)).filter(may_throw).collect::<Vec<_>>() {
        func.update_call(inst, |call| call.set_flags(FnFlags::NOUNWIND, true));
    }
}
