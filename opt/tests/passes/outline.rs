//! A function with outlined regions behaves as it did whole.

use samovar_ir::testing::{Checker, Dice, Transform};
use samovar_ir::{Count, Data, Definition, Editor, Module, Relocation};
use samovar_opt::{Limits, outline_unseen};

use crate::loop_entry::{add_function, add_words, forget_memory_promises, prepare};

/// More than a generated function has.
const MOST_REGIONS: usize = 256;

struct OutlineAll;

impl Transform for OutlineAll {
    fn prepare(&self, module: &mut Module, dice: Dice) -> Result<(), String> {
        prepare(module, dice)
    }

    fn apply(&self, module: &mut Module, mut dice: Dice) -> Result<bool, String> {
        let mut has_regions = false;
        for symbol in module.symbols() {
            let Some(body) = module.function(symbol).cloned() else { continue };
            let (mut func, table) = (Editor::new(forget_memory_promises(body)), add_words(module, MOST_REGIONS));
            // Regions that do run are the ones to test.
            for block in func.blocks().skip(1).collect::<Vec<_>>() {
                func.set_count(block, Count::measured(if dice.one_in(8) { 1.0 } else { 0.0 }));
            }
            let mut relocations = Vec::new();
            for (region, offset) in outline_unseen(&mut func, table, &Limits::eager()).into_iter().zip((0..).step_by(8))
            {
                let target = add_function(module, balanced(Editor::new(region)));
                relocations.push(Relocation { offset, size: 8, target, addend: 0, minus: None });
                has_regions = true;
            }
            module.define(table, Definition::Variable(Data { runs: Vec::new(), relocations }));
            module.define(symbol, Definition::Function(balanced(func)));
        }
        Ok(has_regions)
    }
}

/// Outlining leaves counts as they are, since only a code generator sees them afterwards.
fn balanced(mut func: Editor) -> samovar_ir::Function {
    func.set_entry_count(func.count(func.entry()));
    func.finish()
}

#[test]
fn outlined_regions_do_what_they_did_in_place() {
    let stats =
        Checker { keeps_count_sums: false, keeps_count_quality: false, ..Checker::new(400) }.assert(&OutlineAll);
    assert!(stats.changed * 3 > stats.cases, "{stats}");
}
