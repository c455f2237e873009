//! Deterministic mode: baseline code itself asks to be optimised after a fixed number of calls or iterations, and waits for it.

use samovar_ir::{Block, CallInfo, Constant, Editor, EntityRef, IntCond, Intern, Signature, Symbol, Target, Type};
use samovar_opt::LoopEntries;

use super::Layout;
use crate::image::Table;
use crate::runtime::Runtime;
use crate::{Job, Thresholds};

/// How many words the tripwires need.
pub(super) fn words(layout: Layout) -> usize {
    layout.entries + 1
}

/// Makes the function's entry and its loop headers count in words of `table` from `first` on.
pub(super) fn add_tripwires(
    runtime: &Runtime,
    symbol: Symbol,
    func: &mut Editor,
    entries: &LoopEntries,
    table: Symbol,
    first: usize,
) {
    let Some(Thresholds { calls, iterations }) = runtime.options.deterministic else { return };
    let headers = entries.entries().iter().map(|entry| (entry.header, iterations));
    for (place, (block, threshold)) in [(func.entry(), calls)].into_iter().chain(headers).enumerate() {
        let counter = Table::word(table, first + place);
        add_tripwire(func, block, counter, threshold, [std::ptr::from_ref(runtime) as usize, symbol.index(), place]);
    }
}

fn add_tripwire(func: &mut Editor, block: Block, counter: Constant, threshold: u64, args: [usize; 3]) {
    let (rest, report) = (func.split_after_params(block), func.add_block());
    let mut at = func.at_end(block);
    let (before, last) = (at.count(counter, 1), at.int(Type::I64, threshold.saturating_sub(1).into()));
    let is_tripped = at.icmp(IntCond::Eq, before, last);
    at.branch(is_tripped, Target::new(report, &[]), Target::new(rest, &[]));

    let mut at = func.at_end(report);
    let callee = at.int(Type::PTR, tripped as *const () as usize as i128);
    let args = args.map(|arg| at.int(Type::I64, arg as i128));
    at.call(CallInfo::new(Intern::new(Signature::new(&[Type::I64; 3], Type::Void))), callee, &args);
    at.jump(Target::new(rest, &[]));
}

/// `place` is zero for the function's entry, and otherwise one more than the index of a loop entry.
extern "C" fn tripped(runtime: &Runtime, symbol: usize, place: usize) {
    let symbol = Symbol::new(symbol);
    let job = place.checked_sub(1).map_or(Job::Recompile(symbol), |index| Job::EnterLoop(symbol, index));
    runtime.in_foreground(|compilers| runtime.optimize(job, compilers));
}
