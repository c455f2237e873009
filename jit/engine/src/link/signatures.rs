//! Checking the calls between modules that were built in memory or read from `.sir` text.
//!
//! Bitcode is left out: C may call a function through a loose prototype, and natively that links.

use rustc_hash::FxHashSet;
use samovar_ir::{Convention, Intern, Linkage, Module, Param, ParamFlags, Signature, Symbol, Type};

use super::{Link, Origin};
use crate::{Error, Result};

/// A callee, by the calling unit's own handle, and a signature that it is called with.
pub(super) type Call = (Symbol, Intern<Signature>);

/// The direct calls in `module` of what another input may define, without repeats.
pub(super) fn outward_calls(module: &Module) -> Vec<Call> {
    let calls = module.functions().flat_map(|(_, func)| {
        func.all_insts().filter_map(|inst| Some((func.direct_callee(inst)?, func[inst].call()?.signature)))
    });
    let mut seen = FxHashSet::default();
    calls.filter(|&call| module[call.0].linkage != Linkage::Internal && seen.insert(call)).collect()
}

impl Link {
    /// Checks the calls that `new` makes into the other units, and those that they make into it.
    pub(super) fn check_calls(&self, new: usize) -> Result<()> {
        for (caller, unit) in self.units.iter().enumerate() {
            for &(local, called) in unit.calls.iter() {
                let symbol = self.unaliased(unit.symbols[local]);
                let body = if let Origin::Replaceable(body) = self.origins[symbol] { body } else { symbol };
                let Origin::Unit(home, local) = self.origins[body] else { continue };
                let is_new = (caller == new) != (home == new);
                let Some(defined) = self.units[home].signature(local).filter(|_| is_new) else { continue };
                let mut fixed = Signature::clone(&called);
                fixed.params.truncate(called.variadic.map_or(usize::MAX, |count| count as usize));
                check_signature(&self.symbols[symbol].name, &fixed, &defined).map_err(|error| match error {
                    Error::TypeMismatch { name, expected, found } => Error::TypeMismatch {
                        name,
                        expected: format!("{expected}, as {} calls it", unit.name),
                        found: format!("{found} in {}", self.units[home].name),
                    },
                    other => other,
                })?;
            }
        }
        Ok(())
    }
}

/// Fails unless the function `name`, which is defined with `found`, can be called as `expected`.
pub(crate) fn check_signature(name: &str, expected: &Signature, found: &Signature) -> Result<()> {
    let passes = |(given, taken): (&Param, &Param)| {
        let (given, taken) = (given.abi(), taken.abi());
        // The callee need not rely on an extension that the caller makes.
        let unneeded = given.flags & EXTENSIONS & !taken.flags;
        Param { flags: given.flags - unneeded, ..given } == taken
    };
    // Of a result, the caller relies on the upper bits only for a `bool`.
    let plain = |result: Param| Param { flags: result.abi().flags - EXTENSIONS, ..result.abi() };
    let is_clean = |result: Param| result.ty != Type::BOOL || result.flags.contains(ParamFlags::ZEROEXT);
    let shape = |signature: &Signature| (signature.params.len(), signature.variadic, signature.convention);
    if shape(expected) == shape(found)
        && expected.params.iter().zip(&found.params).all(passes)
        && plain(expected.result) == plain(found.result)
        && (is_clean(found.result) || !is_clean(expected.result))
    {
        return Ok(());
    }
    Err(Error::TypeMismatch { name: name.into(), expected: describe(expected), found: describe(found) })
}

const EXTENSIONS: ParamFlags = ParamFlags::ZEROEXT.union(ParamFlags::SIGNEXT);

fn describe(signature: &Signature) -> String {
    let describe_param = |param: &Param| {
        let flags = param.abi().flags.iter_names().map(|(flag, _)| format!(" {flag}"));
        let pointee = param.pointee.map(|pointee| format!(" {pointee:?}"));
        format!("{}{}", param.ty, flags.chain(pointee).collect::<String>().to_lowercase())
    };
    let params: Vec<String> =
        signature.params.iter().map(describe_param).chain(signature.variadic.map(|_| "...".into())).collect();
    let convention = (signature.convention != Convention::C).then(|| format!(" cc {}", signature.convention.0));
    format!("({}) -> {}{}", params.join(", "), describe_param(&signature.result), convention.unwrap_or_default())
}
