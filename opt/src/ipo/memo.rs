//! What one function's trip through the pipeline finds out once and then keeps.

use std::cell::OnceCell;
use std::mem::take;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use samovar_ir::Symbol;

use super::inline::{Allowance, Templates};
use super::summary::Summaries;
use crate::promises::Conducts;

/// Answers that stay true from pass to pass.
#[derive(Default)]
pub(crate) struct Memo {
    /// Whether the function calls something like `setjmp`. No pass adds such a call.
    pub returns_twice: OnceCell<bool>,
    /// The functions that were inlined into it.
    pub inlined: IndexSet<Symbol, FxBuildHasher>,
    pub conducts: Conducts,
    /// How many bodies from other files have been inlined, into it or into its callees.
    pub(super) foreign_bodies: usize,
    /// Whether values or paths that the profile saw have been written into its code.
    pub is_specialized: bool,
    pub(super) allowance: Option<Allowance>,
    pub(super) templates: Templates,
    pub(super) summaries: Summaries,
}

impl Memo {
    /// A memo for working on a callee, which borrows what `caller` knows about other functions.
    pub(super) fn for_callee(caller: &mut Memo) -> Memo {
        Memo {
            templates: take(&mut caller.templates),
            summaries: take(&mut caller.summaries),
            conducts: take(&mut caller.conducts),
            foreign_bodies: caller.foreign_bodies,
            ..Memo::default()
        }
    }

    /// Ends that work, and gives the functions that were inlined.
    pub(super) fn give_back(self, caller: &mut Memo) -> Vec<Symbol> {
        (caller.templates, caller.summaries) = (self.templates, self.summaries);
        (caller.conducts, caller.foreign_bodies) = (self.conducts, self.foreign_bodies);
        self.inlined.into_iter().collect()
    }
}
