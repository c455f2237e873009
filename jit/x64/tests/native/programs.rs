//! Generated programs show what the interpreter shows, with counters everywhere and with frames handed over at polls.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use samovar_ir::instrumentation::{Counter, Instrumentation, Site};
use samovar_ir::testing::{Checker, Dice, Standalone};
use samovar_ir::{Declaration, Definition, Editor, Function, Linkage, Module, Symbol, SymbolKind, text};
use samovar_opt::{Exits, LoopEntries};

use crate::image::{Image, Plan};

/// A function's counters and polls, and the poll that is set, with the name of its continuation.
type Probes = (Instrumentation, Option<(usize, String)>);

#[test]
fn programs_agree_with_the_interpreter() {
    let (checker, mut calls, mut handovers) = (Checker::new(150), 0, 0);
    for seed in checker.seeds() {
        let (mut program, mut dice) = (Standalone::new(&checker.programs.case(seed), 3), Dice::new(seed));
        let probes = if dice.one_in(3) { BTreeMap::new() } else { add_probes(&mut program.module, &mut dice) };
        let instrument = |symbol, _: &Function| probes.get(&symbol).cloned().unwrap_or_default().0;
        let provided = [(Standalone::RECORD, Standalone::record as *const ())];
        let image =
            Image::new(&program.module, &Plan { instrument: &instrument, provided: &provided, ..Plan::new(seed) });
        for (&symbol, (word, name)) in probes.iter().filter_map(|(symbol, (_, set))| Some((symbol, set.as_ref()?))) {
            image.table(symbol)[*word].store(image.address(name), Relaxed);
        }
        for call in &program.calls {
            let outcome = call.check(|args| _ = image.call(Standalone::RUN, &args));
            outcome.unwrap_or_else(|why| panic!("seed {seed}: {why} in\n{}", text::print(&program.module)));
            calls += 1;
        }
        for (&symbol, (instrumentation, set)) in &probes {
            let word = |word: u32| image.table(symbol)[word as usize].load(Relaxed);
            let count = |site| word(instrumentation.counters.iter().find(|counter| counter.site == site).unwrap().word);
            let func = program.module.function(symbol).unwrap();
            let header = set.as_ref().map(|&(index, _)| instrumentation.polls[index].header);
            for block in func.blocks().skip(1) {
                let arrived: usize = func.preds(block).iter().map(|&edge| count(Site::Edge(edge))).sum();
                let left = if header == Some(block) { word(instrumentation.handovers) } else { 0 };
                assert_eq!(arrived, count(Site::Block(block)) + left, "seed {seed}: the counts of {block} differ");
                handovers += left as u64;
            }
        }
    }
    assert!(calls > 2 * checker.cases && handovers >= checker.cases / 10, "{calls} calls, {handovers} hand-overs");
}

/// Makes each body canonical, and plans a counter for every site and a poll for every loop.
fn add_probes(module: &mut Module, dice: &mut Dice) -> BTreeMap<Symbol, Probes> {
    let bodies: Vec<_> = module.functions().map(|(symbol, func)| (symbol, func.clone())).collect();
    let plan = |(symbol, func): (Symbol, Function)| {
        let func = Editor::new(samovar_opt::canonicalize(func));
        let (entries, mut instrumentation) = (LoopEntries::find(&func), Instrumentation::default());
        entries.describe_polls(&func, 0, &mut instrumentation);
        let sites = func.blocks().map(Site::Block).chain(func.edges().map(Site::Edge));
        instrumentation.counters =
            sites.zip(entries.words() as u32..).map(|(site, word)| Counter { site, word }).collect();
        let index = dice.below(2 * entries.entries().len() + 1);
        let set = (index < entries.entries().len()).then(|| {
            let name = format!("{}.rest", module[symbol].name);
            let rest = module.declare_unique(Declaration::new(&name, SymbolKind::Function, Linkage::Strong));
            module.define(rest, Definition::Function(entries.continuation(&func, index, Exits::default())));
            (index, name)
        });
        module.take_definition(symbol);
        module.define(symbol, Definition::Function(func.finish_as_counted()));
        (symbol, (instrumentation, set))
    };
    bodies.into_iter().map(plan).collect()
}
