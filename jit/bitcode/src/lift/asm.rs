//! Checking inline assembly, and working out what may be done with it.

use samovar_ir::{Asm, AsmFlags, Attrs, FnFlags, Memory, Signature, Type};

use crate::Lifted;

/// The directives that mean the same however often they are assembled, besides those for call frames.
const REPEATABLE: &str = "byte short word value long int quad octa 2byte 4byte 8byte ascii asciz string fill skip \
    space zero nops align balign p2align rept irp irpc endr if ifc ifnc ifeq ifne else elseif endif code64 \
    intel_syntax att_syntax";

/// Checks that the constraints of `asm` name the operands and results of a call, as code generators trust them.
pub(super) fn check(asm: &Asm, signature: &Signature) -> Lifted<()> {
    let operands = asm.constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with(['~', '!']));
    let results = operands.clone().filter(|it| it.starts_with('=') && !it.starts_with("=*")).count();
    let has_results = match signature.result.ty {
        Type::Void => results == 0,
        Type::Struct(all) => results > 1 && results == all.fields.len(),
        _ => results == 1,
    };
    let is_right = has_results && operands.count() == results + signature.params.len() && signature.variadic.is_none();
    if is_right { Ok(()) } else { Err("the constraints of assembly do not match its operands".into()) }
}

/// Adds to a call's `attrs` what the text and constraints of `asm` imply.
pub(super) fn add_implied(asm: &Asm, attrs: &mut Attrs) {
    let flags = asm.flags;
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
