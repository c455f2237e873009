//! Putting a spare core to work during start-up, on the functions that are likely to be called next.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::analysis::estimate_probabilities;
use samovar_ir::{Count, Editor, Symbol, SymbolKind};

use crate::runtime::Runtime;
use crate::tiers::{Baseline, Compilers};
use crate::{Link, lock};

/// A callee is left alone if a call of its caller is less likely than this to reach it.
const LEAST_LIKELIHOOD: f64 = 1e-4;
/// What a caller gains, in the logarithm of likelihood, by having started one function later than another.
const RECENCY: f64 = 0.08;
/// What a caller loses by not having been called yet itself.
const DOUBT: f64 = 0.5;

/// The callees that have no code yet, most likely first.
#[derive(Default)]
pub(super) struct Ahead {
    candidates: BinaryHeap<Candidate>,
    /// The best score that each candidate has had.
    scores: FxHashMap<Symbol, f64>,
    /// The baselines that had not been called at the last look.
    waiting: Vec<Arc<Baseline>>,
    baselines_seen: usize,
    called: u32,
}

#[derive(PartialEq)]
struct Candidate {
    score: f64,
    symbol: Symbol,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Candidate) -> Ordering {
        self.score.total_cmp(&other.score).then(self.symbol.cmp(&other.symbol))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Candidate) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ahead {
    /// Compiles the likeliest callee, and says whether there was one.
    pub fn step(&mut self, runtime: &Runtime, compilers: &mut Compilers) -> bool {
        let link = runtime.link();
        let new = lock(&runtime.counting)[self.baselines_seen..].to_vec();
        self.baselines_seen += new.len();
        self.waiting.extend(new);
        for baseline in self.waiting.extract_if(.., |baseline| baseline.calls() > 0).collect::<Vec<_>>() {
            self.called += 1;
            self.add_callees(runtime, &link, baseline.symbol, f64::from(self.called) * RECENCY);
        }
        while let Some(Candidate { score, symbol }) = self.candidates.pop() {
            if runtime.image().target(symbol).is_none()
                && self.scores.insert(symbol, f64::INFINITY) != Some(f64::INFINITY)
            {
                // A function that cannot be compiled is an error only when it is called.
                if runtime.compile_ahead(&link, symbol, compilers).is_ok() {
                    self.add_callees(runtime, &link, symbol, score - DOUBT);
                }
                return true;
            }
        }
        false
    }

    fn add_callees(&mut self, runtime: &Runtime, link: &Link, caller: Symbol, score: f64) {
        // Code that came from the cache has not been lifted, and its callees are probably in the cache too.
        let Some(mut func) = runtime.lifted(caller).map(|func| Editor::new((*func).clone())) else { return };
        estimate_probabilities(&mut func);
        func.set_entry_count(Count::guessed(1.0));
        func.rebalance();
        for inst in func.all_insts() {
            let Some(symbol) = func.direct_callee(inst).filter(|&callee| link.defines(callee, SymbolKind::Function))
            else {
                continue;
            };
            let likelihood = func.count(func.block_of(inst)).value.min(1.0);
            let (score, best) = (score + likelihood.ln(), self.scores.entry(symbol).or_insert(f64::NEG_INFINITY));
            if likelihood >= LEAST_LIKELIHOOD && score > *best {
                *best = score;
                self.candidates.push(Candidate { score, symbol });
            }
        }
    }
}
