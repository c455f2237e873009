//! Support routines: the functions that a code generator calls of its own accord, such as `memcpy` and `__divti3`.
//!
//! Such a call binds by name, as an import does. So an internal symbol of that name takes another in object files.

use std::borrow::Cow;

use crate::{Declaration, Linkage, Module, Symbol};

const INTERNAL_SUFFIX: &str = ".static";
const FAMILIES: [&str; 7] = ["fix", "float", "atomic_", "sync_", "stack_chk_", "tls_get_addr", "gnu_"];

/// Whether a code generator may refer to `name` although the IR does not.
pub fn is_routine(name: &str) -> bool {
    if let Some(rest) = name.strip_prefix("__") {
        let is_arithmetic = rest.ends_with(['2', '3', '4']) && !rest.contains(['_', '.']);
        return is_arithmetic || FAMILIES.iter().any(|family| rest.starts_with(family)) && !rest.contains('.');
    }
    matches!(name, "memcpy" | "memmove" | "memset" | "memcmp" | "bcmp" | "bzero" | "abort" | "_Unwind_Resume")
        || ["", "f", "l", "f128"].iter().any(|suffix| name.strip_suffix(suffix).is_some_and(is_mathematical))
}

#[rustfmt::skip]
fn is_mathematical(name: &str) -> bool {
    matches!(name,
        "floor" | "ceil" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint" | "lround" | "llround" | "lrint"
        | "llrint" | "fmod" | "fma" | "fmin" | "fmax" | "fminimum" | "fmaximum" | "fminimum_num" | "fmaximum_num"
        | "copysign" | "sqrt" | "cbrt" | "sin" | "cos" | "tan" | "sincos" | "asin" | "acos" | "atan" | "atan2" | "sinh"
        | "cosh" | "tanh" | "pow" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "ldexp" | "frexp" | "modf"
    )
}

impl Declaration {
    /// The symbol's name in an object file: its own, unless that would capture the calls of a support routine.
    pub fn object_name(&self) -> Cow<'_, str> {
        if self.linkage == Linkage::Internal && is_routine(&self.name) {
            format!("{}{INTERNAL_SUFFIX}", self.name).into()
        } else {
            self.name.as_str().into()
        }
    }
}

impl Module {
    /// The symbol `name`, unless it is internal: what a call of that support routine binds to.
    pub fn routine(&self, name: &str) -> Option<Symbol> {
        self.lookup(name).filter(|&symbol| self[symbol].linkage != Linkage::Internal)
    }

    /// The symbol whose [object name](Declaration::object_name) is `name`.
    pub fn lookup_object_name(&self, name: &str) -> Option<Symbol> {
        let named = self.lookup(name).or_else(|| self.lookup(name.strip_suffix(INTERNAL_SUFFIX)?));
        named.filter(|&symbol| self[symbol].object_name() == name)
    }
}
