//! Calling the first tier's code generator, and putting its result in the form that is loaded and stored.

use samovar_ir::Editor;
use samovar_ir::instrumentation::Instrumentation;
use samovar_llvm::Cpu;
pub(crate) use samovar_x64::Compiler as FirstTier;
use samovar_x64::{self as x64, Features, MachineCode, RelocationTarget, Unsupported};

use super::Context;
use crate::image::{Machine, Object, Relocation, RelocationKind, Target, is_near};
use crate::link::{COUNTERS, Link, REGIONS};

pub(super) fn compile(
    cx: &Context,
    first_tier: &mut FirstTier,
    func: &Editor,
    instrumentation: &Instrumentation,
    wants_tags: bool,
) -> Result<MachineCode, Unsupported> {
    let features = if *cx.cpu == Cpu::default() { Features::of_host() } else { Features::from_llvm(cx.cpu.features()) };
    let tables = [COUNTERS, REGIONS].map(|name| cx.link.reserved(name));
    let is_near = |symbol| tables.contains(&symbol) || is_near(cx.link, symbol);
    first_tier.compile(func, instrumentation, &x64::Target { is_near: &is_near, features, wants_tags })
}

/// `code`, whose helpers have been compiled to that object.
pub(super) fn portable(link: &Link, code: MachineCode, helpers: Option<Object>) -> Machine {
    let [counters, regions] = [COUNTERS, REGIONS].map(|name| link.reserved(name));
    let convert = |x64::Relocation { offset, kind, target, addend }| {
        let kind = match kind {
            x64::RelocationKind::Call => RelocationKind::Call,
            x64::RelocationKind::Relative => RelocationKind::Relative,
            x64::RelocationKind::Absolute => RelocationKind::Absolute,
        };
        let target = match target {
            RelocationTarget::Table => Target::Table,
            RelocationTarget::Symbol(symbol) if symbol == counters => Target::Table,
            RelocationTarget::Symbol(symbol) if symbol == regions => Target::Regions,
            RelocationTarget::Symbol(symbol) => Target::Symbol(symbol.as_u32()),
            RelocationTarget::Routine(name) => Target::Routine(name.into()),
            RelocationTarget::Helper(index) => Target::Helper(index),
        };
        Relocation { offset, kind, target, addend }
    };
    let MachineCode { bytes, code_len, eh_frame, relocations, .. } = code;
    Machine { bytes, code_len, eh_frame, relocations: relocations.into_iter().map(convert).collect(), helpers }
}
