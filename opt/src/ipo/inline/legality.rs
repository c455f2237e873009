//! Whether a body means the same inside its caller as it does when called.

use samovar_ir::analysis::TailPosition;
use samovar_ir::{Attrs, Callee, Effects, FnFlags, FrameUse, Function, Inst, Module, Opcode, Param, Type};

use super::template::Template;
use crate::ipo::site::is_called_as_defined;
use crate::promises::floats;

/// What every x86-64 processor has.
const BASELINE_FEATURES: &[&str] = &["+cmov", "+cx8", "+fxsr", "+mmx", "+sse", "+sse2", "+x87"];

const STACK_ALIGNMENT: u64 = 16;
const OTHER_FLOAT_MODE: &str = "its floating-point mode is not the caller's";

/// Why `func` can be inlined nowhere.
pub fn obstacle(func: &Function) -> Option<&'static str> {
    func.all_insts().find_map(|inst| match func[inst].call()?.callee {
        _ if func[inst].opcode == Opcode::CallBr => Some("it has an `asm goto`"),
        callee if callee.frame_use() >= Some(FrameUse::Layout) => Some("it looks at its own frame"),
        _ if is_fixed(func, inst) => Some("it makes a `musttail` call, or one that must not be copied"),
        _ => None,
    })
}

fn is_fixed(func: &Function, call: Inst) -> bool {
    func.effects(call).intersects(Effects::PINNED | Effects::UNIQUE)
}

/// Checks what the signature and attributes of `callee` decide.
pub fn check_call(caller: &Function, call: Inst, callee: &Function) -> Result<(), &'static str> {
    let info = caller[call].call().expect("the instruction is a call");
    let (ours, theirs) = (caller.attrs.flags, callee.attrs.flags);

    match () {
        _ if (info.attrs.flags | theirs).intersects(FnFlags::NOINLINE | FnFlags::NAKED) => {
            Err("it must not be inlined")
        }
        _ if is_fixed(caller, call) || theirs.contains(FnFlags::RETURNS_TWICE) => Err("the call must stay a call"),
        _ if callee.signature.variadic.is_some() => Err("it is variadic"),
        _ if !is_called_as_defined(&info.signature, &callee.signature) => Err("the call does not match its signature"),
        _ if (ours ^ theirs).contains(FnFlags::STRICTFP) => Err(OTHER_FLOAT_MODE),
        _ if (theirs - ours).contains(FnFlags::NULL_IS_VALID) => Err("it may access address zero"),
        _ if !has_features_of(&caller.attrs, &callee.attrs) => Err("it needs processor features that the caller lacks"),
        _ => Ok(()),
    }
}

/// Checks what the instructions of `template` decide.
pub fn check_site(caller: &Function, template: &Template, symbols: &Module) -> Result<(), &'static str> {
    let callee = &template.func;
    let has_other_personality = caller.personality.zip(callee.personality).is_some_and(|(ours, theirs)| ours != theirs);
    match template.obstacle {
        Some(obstacle) => Err(obstacle),
        None if template.computes_floats && !floats::may_join(caller, callee, symbols) => Err(OTHER_FLOAT_MODE),
        None if has_other_personality => Err("its exceptions have another personality"),
        None if !has_features_of(&callee.attrs, &caller.attrs) && passes_wide_vectors(callee) => {
            Err("its calls would pass vectors differently")
        }
        None if realigns_stack(callee) && caller.all_insts().any(|inst| TailPosition::of(caller, inst).is_some()) => {
            Err("its slots would keep the caller from making tail calls")
        }
        None => Ok(()),
    }
}

/// The code generator makes no jump of a call in a function that has to realign the stack.
fn realigns_stack(func: &Function) -> bool {
    func.slots().any(|slot| func[slot].align.bytes() > STACK_ALIGNMENT)
}

fn has_features_of(ours: &Attrs, theirs: &Attrs) -> bool {
    let setting = |attrs: &Attrs, key: &str| attrs.settings.iter().find(|(name, _)| **name == key).map(|pair| pair.1);
    let [our_cpu, their_cpu] = [ours, theirs].map(|attrs| setting(attrs, "target-cpu").filter(|cpu| **cpu != "x86-64"));
    let [ours, theirs] = [ours, theirs].map(|attrs| attrs.setting("target-features").unwrap_or(""));
    let is_met = |feature: &str| {
        feature.is_empty() || BASELINE_FEATURES.contains(&feature) || ours.split(',').any(|own| own == feature)
    };
    (their_cpu.is_none() || their_cpu == our_cpu) && (ours == theirs || theirs.split(',').all(is_met))
}

fn passes_wide_vectors(func: &Function) -> bool {
    let is_wide = |param: &Param| {
        matches!(param.ty, Type::Vector(..) | Type::Struct(_) | Type::Array(_)) && param.ty.bits() > 128
    };
    let mut calls = func.all_insts().filter_map(|inst| func[inst].call()).filter(|call| call.callee == Callee::Value);
    calls.any(|call| call.signature.params.iter().chain([&call.signature.result]).any(is_wide))
}
