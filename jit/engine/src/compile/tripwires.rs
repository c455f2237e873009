//! Deterministic mode: baseline code itself asks to be optimised after a fixed number of calls or iterations.

use samovar_ir::{Block, CallInfo, Constant, Editor, EntityRef, IntCond, Intern, Signature, Symbol, Target, Type};

use super::{Job, Plan};
use crate::image::Table;

/// When baseline code asks, and whom.
#[derive(Clone, Copy)]
pub(crate) struct Tripwires {
    pub calls: u64,
    pub iterations: u64,
    /// The address of a C function. It gets `context`, and two numbers that [`job`](Self::job) reads.
    pub handler: usize,
    pub context: usize,
}

impl Tripwires {
    /// What was asked for. `place` is zero for the function's entry, and otherwise one more than a loop entry's index.
    pub fn job(symbol: usize, place: usize) -> Job {
        let symbol = Symbol::new(symbol);
        place.checked_sub(1).map_or(Job::Recompile(symbol), |index| Job::EnterLoop(symbol, index))
    }

    /// Makes the entry and the loop headers of `func`, the body of `symbol`, count in their words of `table`.
    pub(super) fn add_to(self, func: &mut Editor, symbol: Symbol, plan: &Plan, table: Symbol) {
        // A header polls before anything else, so the entry is opened one arrival earlier.
        let headers = plan.entries.entries().iter().map(|entry| (entry.header, self.iterations.saturating_sub(1)));
        for (place, (block, threshold)) in [(func.entry(), self.calls)].into_iter().chain(headers).enumerate() {
            let counter = Table::word(table, plan.layout.first_tripwire() + place);
            self.add_one(func, block, counter, threshold, [self.context, symbol.index(), place]);
        }
    }

    fn add_one(self, func: &mut Editor, block: Block, counter: Constant, threshold: u64, args: [usize; 3]) {
        let (rest, report) = (func.split_after_params(block), func.add_block());
        let mut at = func.at_end(block);
        let (before, last) = (at.count(counter, 1), at.int(Type::I64, threshold.saturating_sub(1).into()));
        let is_tripped = at.icmp(IntCond::Eq, before, last);
        at.branch(is_tripped, Target::new(report, &[]).with_weight(0.0), Target::new(rest, &[]));

        let mut at = func.at_end(report);
        let callee = at.int(Type::PTR, self.handler as i128);
        let args = args.map(|arg| at.int(Type::I64, arg as i128));
        at.call(CallInfo::new(Intern::new(Signature::new(&[Type::I64; 3], Type::Void))), callee, &args);
        at.jump(Target::new(rest, &[]));
    }
}
