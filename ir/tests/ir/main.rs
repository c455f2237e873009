//! The analyses, the editor and the checker, each against something simpler or against a known answer.

mod analyses;
mod duplication;
mod editor;
mod frames;
mod frontend;
mod generators;
mod planted;

use samovar_ir::Function;
use samovar_ir::testing::{Checker, Dice};

/// Runs `check` on each function of that many generated programs.
fn for_each_function(programs: u64, mut check: impl FnMut(&Function, &mut Dice, u64)) {
    let checker = Checker::new(programs);
    for seed in checker.seeds() {
        let mut dice = Dice::new(seed);
        checker.programs.case(seed).module.functions().for_each(|(_, func)| check(func, &mut dice, seed));
    }
}
