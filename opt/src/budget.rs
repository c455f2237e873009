//! A bound on how much a pass may grow a function.

use samovar_ir::Function;

/// Even a tiny function may grow as if it had this many instructions.
const LEAST_SIZE: usize = 100;

/// A number of instructions that may still be added.
#[derive(Clone, Copy, Debug)]
pub struct Budget(usize);

impl Budget {
    /// A budget of that many instructions.
    pub fn new(instructions: usize) -> Budget {
        Budget(instructions)
    }

    /// A budget that lets `func` grow by the fraction `growth`.
    pub fn for_growth(func: &Function, growth: f64) -> Budget {
        Budget((func.size().max(LEAST_SIZE) as f64 * growth) as usize)
    }

    /// Takes `instructions` from the budget, if it has that many.
    pub fn spend(&mut self, instructions: usize) -> bool {
        self.0.checked_sub(instructions).map(|left| self.0 = left).is_some()
    }
}
