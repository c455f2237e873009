//! Lifting inline assembly, and working out what may be done with it.

use inkwell::llvm_sys::LLVMInlineAsmDialect;
use samovar_ir::{Asm, AsmFlags, Attrs, FnFlags, Memory};

use super::{Lifted, utf8};
use crate::sys::Val;

/// The directives that mean the same however often they are assembled, besides those for call frames.
const REPEATABLE: &str = "byte short word value long int quad octa 2byte 4byte 8byte ascii asciz string fill skip \
    space zero nops align balign p2align rept irp irpc endr if ifc ifnc ifeq ifne else elseif endif code64 \
    intel_syntax att_syntax";

/// Lifts `callee`, and adds to the call's `attrs` what its text and constraints imply.
pub(super) fn lift(callee: Val, attrs: &mut Attrs) -> Lifted<Asm> {
    let mut flags = AsmFlags::empty();
    flags.set(AsmFlags::SIDEEFFECT, callee.asm_has_effects());
    flags.set(AsmFlags::ALIGNSTACK, callee.asm_aligns_stack());
    flags.set(AsmFlags::INTEL, callee.asm_dialect() == LLVMInlineAsmDialect::LLVMInlineAsmDialectIntel);
    flags.set(AsmFlags::UNWIND, callee.asm_unwinds());
    let asm = Asm { text: utf8(callee.asm_text())?, constraints: utf8(callee.asm_constraints())?, flags };

    if !flags.contains(AsmFlags::UNWIND) {
        attrs.flags |= FnFlags::NOUNWIND;
    }
    if !is_repeatable(&asm.text) {
        attrs.flags |= FnFlags::NODUPLICATE;
    }
    let operands: Memory = asm.constraints.split(',').map(memory_of_operand).collect();
    attrs.memory |= operands;
    if !flags.contains(AsmFlags::SIDEEFFECT) {
        attrs.flags |= FnFlags::WILLRETURN;
        if operands.is_empty() && !asm.constraints.contains("~{memory}") && attrs.memory.is_all() {
            attrs.memory = Memory::empty();
        }
    }
    Ok(asm)
}

fn memory_of_operand(constraint: &str) -> Memory {
    match (constraint.contains('*'), constraint.starts_with('=')) {
        (false, _) => Memory::empty(),
        (true, false) => Memory::READS_ARGS,
        (true, true) => Memory::READS_ARGS | Memory::WRITES_ARGS,
    }
}

/// Whether two copies of `text` can stand in one program and each mean what one alone does.
fn is_repeatable(text: &str) -> bool {
    // A label with a unique number in it differs in each copy, as a numeric one does.
    let text = text.replace("${:uid}", "\0").replace("${:private}", "L");
    text.split(['\n', ';']).all(|statement| {
        let mut rest = statement.trim_start();
        loop {
            let is_in_word = |character: char| character.is_alphanumeric() || "_.$\0\"\\@".contains(character);
            let (word, after) = rest.split_at(rest.find(|character| !is_in_word(character)).unwrap_or(rest.len()));
            match after.trim_start().strip_prefix(':') {
                Some(after) if word.contains('\0') || word.bytes().all(|byte| byte.is_ascii_digit()) => {
                    rest = after.trim_start();
                }
                Some(_) => return false,
                None => return !after.trim_start().starts_with('=') && word.strip_prefix('.').is_none_or(repeats),
            }
        }
    })
}

fn repeats(directive: &str) -> bool {
    directive.starts_with("cfi_") || REPEATABLE.split_whitespace().any(|known| known == directive)
}
