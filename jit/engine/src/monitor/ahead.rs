//! Putting idle threads to work during start-up, on the functions that are likely to be called next.
//!
//! A function that is called makes its own callees likely, and also those that follow it in its caller.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Arc, MutexGuard};

use rustc_hash::FxHashMap;
use samovar_ir::{Editor, Symbol, SymbolKind};

use super::reach::Reach;
use crate::runtime::Runtime;
use crate::tiers::{Baseline, Compilers};
use crate::{Tier, lock};

/// What a guess gains, in the logarithm of its chance, by being made one called function later than another.
const RECENCY: f64 = 0.06;
/// What a caller loses by not having been called yet itself.
const DOUBT: f64 = 0.2;
/// What follows a call is looked at only while it has this chance, as each call of a large function asks anew.
const LEAST_SEQUEL: f64 = 0.02;

/// The functions that have no code yet, most likely first. A score is the logarithm of a chance, plus its date.
#[derive(Default)]
pub(crate) struct Ahead {
    candidates: BinaryHeap<Candidate>,
    known: FxHashMap<Symbol, Guess>,
    reaches: FxHashMap<Symbol, Reach>,
    /// The guesses that have been compiled, and had not been called at the last look.
    waiting: Vec<Arc<Baseline>>,
    /// The score of what is certain now. It rises with each function that is called, so old guesses sink.
    date: f64,
}

struct Guess {
    score: f64,
    /// The function and block that gave the score.
    site: (Symbol, usize),
    is_taken: bool,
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

impl Runtime {
    /// Compiles the likeliest callee if it has at least the chance `least`, and says whether there was one.
    pub fn compile_likeliest(&self, least: f64, compilers: &mut Compilers) -> bool {
        let Some(Candidate { score, symbol }) = lock(&self.monitor.ahead).take(self, least) else {
            return false;
        };
        let look = |func: &Editor| self.with_reach(symbol, func).spread((symbol, 0), score - DOUBT);
        // A function that cannot be compiled is an error only when it is called.
        let _ = self.compile_ahead(&self.link(), symbol, look, compilers);
        let baseline = lock(&self.bodies)[symbol].baseline.clone();
        lock(&self.monitor.ahead).waiting.extend(baseline);
        true
    }

    /// Notes that `symbol`, whose body is `func`, is being called and has no code.
    pub fn guess_from_call(&self, symbol: Symbol, func: &Editor) {
        if self.options.tier == Tier::Adaptive && !self.options.stress {
            self.with_reach(symbol, func).note_call(symbol);
        }
    }

    fn with_reach(&self, symbol: Symbol, func: &Editor) -> MutexGuard<'_, Ahead> {
        let link = self.link();
        let reach = Reach::new(func, |callee| link.defines(callee, SymbolKind::Function));
        let mut ahead = lock(&self.monitor.ahead);
        ahead.reaches.insert(symbol, reach);
        ahead
    }
}

impl Ahead {
    fn take(&mut self, runtime: &Runtime, least: f64) -> Option<Candidate> {
        let called: Vec<_> = self.waiting.extract_if(.., |baseline| baseline.calls() > 0).collect();
        called.into_iter().for_each(|baseline| self.note_call(baseline.symbol));
        while self.candidates.peek()?.score >= self.date + least.ln() {
            let candidate = self.candidates.pop()?;
            let is_taken = std::mem::replace(&mut self.known.get_mut(&candidate.symbol)?.is_taken, true);
            if !is_taken && lock(&runtime.bodies)[candidate.symbol].claim.is_none() {
                return Some(candidate);
            }
        }
        None
    }

    fn note_call(&mut self, symbol: Symbol) {
        self.date += RECENCY;
        if let Some(site) = self.known.get(&symbol).map(|guess| guess.site) {
            self.spread(site, self.date);
        }
        self.spread((symbol, 0), self.date);
    }

    /// Scores what follows a block of `caller` that has `score` itself.
    fn spread(&mut self, (caller, start): (Symbol, usize), score: f64) {
        // Code that came from the cache has not been lifted, and its callees are probably in the cache too.
        let Some(reach) = self.reaches.get(&caller) else { return };
        reach.spread(start, if start == 0 { 0.0 } else { LEAST_SEQUEL }, |symbol, block, chance| {
            let (score, site) = (score + chance.ln(), (caller, block));
            let guess = self.known.entry(symbol).or_insert(Guess { score: f64::NEG_INFINITY, site, is_taken: false });
            if score > guess.score {
                (guess.score, guess.site) = (score, site);
                self.candidates.extend((!guess.is_taken).then_some(Candidate { score, symbol }));
            }
        });
    }
}
