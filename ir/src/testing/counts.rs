//! Checks that a transform shares out counts, and neither makes nor loses any.
//!
//! Each `observe` call has a tag that its copies inherit. How often a function is expected to show a tag, by itself
//! or through its callees, must stay the same when blocks are duplicated, split or merged and when calls are inlined.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::externals::OBSERVE;
use crate::{Constant, Count, Editor, Function, Inst, Module, Opcode, Quality, Symbol};

const TOLERANCE: f64 = 1e-4;
/// Beyond this many runs for each call, a block is in a cycle that nothing leaves, and its count is arbitrary.
const ENDLESS: f64 = 1e8;

/// Something whose expected executions are summed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    /// A call that cannot be seen through: inlining or resolving it rightly changes the other sums.
    Opaque(Option<Symbol>),
    Tag(u128),
}

type Sums = BTreeMap<Mark, f64>;

struct Ledger<'a> {
    source: &'a Module,
    /// The sums for one call of each function that returns in just the way that its callers' counts assume.
    per_call: FxHashMap<Symbol, Sums>,
}

/// Compares the sums of each function before and after. Gives how many tags were compared.
pub fn check_sums(source: &Module, target: &Module) -> Result<usize, String> {
    let (mut ledger, mut compared) = (Ledger { source, per_call: FxHashMap::default() }, 0);
    // Generated functions call directly only themselves and those before them.
    for (symbol, func) in source.functions() {
        // Inlining a recursive function adds to the sums, and may leave just as many calls of it.
        let is_recursive = |mark: &Mark| matches!(*mark, Mark::Opaque(Some(callee)) if calls_itself(source, callee));
        let before = ledger.sums(func).filter(|sums| !sums.keys().any(is_recursive));
        let after = target.function(symbol).and_then(|func| ledger.sums(func));
        if let Some((before, after)) = before.zip(after) {
            let floor = func.count(func.entry()).value * 1e-3;
            compared +=
                compare(&before, &after, floor).map_err(|why| format!("in `{}`, {why}", source[symbol].name))?;
        }
        ledger.learn(symbol, func);
    }
    Ok(compared)
}

fn calls_itself(module: &Module, symbol: Symbol) -> bool {
    module.function(symbol).is_some_and(|func| func.all_insts().any(|inst| func.direct_callee(inst) == Some(symbol)))
}

fn compare(before: &Sums, after: &Sums, floor: f64) -> Result<usize, String> {
    let sums = |mark| [before, after].map(|sums| sums.get(mark).copied().unwrap_or(0.0));
    let differs = |[was, is]: [f64; 2]| (was - is).abs() > TOLERANCE * was.max(is).max(floor);
    match before.keys().chain(after.keys()).filter(|&mark| differs(sums(mark))).min() {
        Some(mark @ Mark::Tag(tag)) => {
            let [was, is] = sums(mark);
            Err(format!("the copies of the call with tag {tag} have counts that sum to {is}, not {was}"))
        }
        Some(Mark::Opaque(_)) => Ok(0),
        None => Ok(before.keys().filter(|mark| matches!(mark, Mark::Tag(_))).count()),
    }
}

impl Ledger<'_> {
    fn learn(&mut self, symbol: Symbol, func: &Function) {
        let leaves_otherwise = |inst: Inst| matches!(func[inst].opcode, Opcode::Resume | Opcode::Unreachable);
        let hides_a_callee = |inst: Inst| {
            func[inst].callee().is_some() && func.direct_callee(inst).is_none_or(|callee| callee == symbol)
        };
        // The branches of a function that has not run are estimated when it is inlined.
        let entries = func.count(func.entry());
        let has_run = entries.value > 0.0 && entries.quality != Quality::Guessed;
        if has_run && !func.all_insts().any(|inst| leaves_otherwise(inst) || hides_a_callee(inst)) {
            let mut once = Editor::new(func.clone());
            once.set_entry_count(Count::guessed(1.0));
            let sums = self.sums(&once.finish());
            self.per_call.extend(sums.map(|sums| (symbol, sums)));
        }
    }

    /// `None` if the counts are arbitrary, or calls were merged so that a tag is no longer a constant.
    fn sums(&self, func: &Function) -> Option<Sums> {
        let mut sums = Sums::new();
        for inst in func.all_insts().filter(|&inst| func[inst].callee().is_some()) {
            let count = func.count(func.block_of(inst)).value;
            for (mark, share) in self.marks(func, inst)? {
                *sums.entry(mark).or_default() += count * share;
            }
        }
        let is_finite = |block| func.count(block).value <= func.count(func.entry()).value * ENDLESS;
        func.blocks().all(is_finite).then_some(sums)
    }

    fn marks(&self, func: &Function, call: Inst) -> Option<Sums> {
        let once = |mark| Sums::from([(mark, 1.0)]);
        let Some(callee) = func.direct_callee(call) else { return Some(once(Mark::Opaque(None))) };
        if callee.as_u32() as usize >= self.source.symbols().len() {
            return None;
        }
        if self.source[callee].name.starts_with(OBSERVE) {
            return func.as_constant(func[call].args[0]).and_then(Constant::unsigned).map(Mark::Tag).map(once);
        }
        Some(match self.per_call.get(&callee).filter(|_| func[call].opcode == Opcode::Call) {
            Some(sums) => sums.clone(),
            None if self.source.function(callee).is_some() => once(Mark::Opaque(Some(callee))),
            None => Sums::new(),
        })
    }
}
