//! Floating-point settings, which hold for the operations of one function.
//!
//! A callee that computes with floats stays a call where its settings are not the caller's. Keeping only the settings
//! that both have would not do: a NaN from the relaxed side would still reach the strict one as poison.

use samovar_ir::{Attrs, Function, Module, Opcode};

use super::types::is_same_file;

/// The functions through which a program sets the rounding mode, or reads the exception flags.
const ENVIRONMENT: [&str; 7] =
    ["fesetround", "fesetenv", "fesetmode", "fetestexcept", "fegetexceptflag", "feholdexcept", "feenableexcept"];

/// Whether `func` does more with floats than pass them on.
pub fn computes_floats(func: &Function) -> bool {
    func.all_insts().map(|inst| &func[inst]).any(|data| {
        let is_move = matches!(data.opcode, Opcode::Load | Opcode::Store | Opcode::Return) || data.callee().is_some();
        !is_move && (data.ty.lane().is_float() || data.args.iter().any(|&arg| func.ty(arg).lane().is_float()))
    })
}

/// Whether the floating-point operations of `callee` mean the same as part of `caller`.
pub fn may_join(caller: &Function, callee: &Function, symbols: &Module) -> bool {
    settings(&caller.attrs).eq(settings(&callee.attrs)) && (is_same_file(caller, callee) || !uses_environment(symbols))
}

/// Whether the program changes or reads the floating-point environment. Natively, calls into other files stay in order
/// with that.
pub fn uses_environment(symbols: &Module) -> bool {
    ENVIRONMENT.iter().any(|name| symbols.lookup(name).is_some())
}

/// The floating-point settings that are not at their defaults.
fn settings(attrs: &Attrs) -> impl Iterator<Item = (&str, &str)> {
    attrs.settings.iter().map(|(key, value)| (key.as_str(), value.as_str())).filter(|(key, value)| {
        let is_other = matches!(*key, "less-precise-fpmad" | "reciprocal-estimates" | "use-soft-float");
        (key.contains("-fp-math") || is_other) && !matches!(*value, "false" | "ieee" | "ieee,ieee")
    })
}
