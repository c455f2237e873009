//! Putting idle threads to work during start-up, on the functions that are likely to be called next.
//!
//! A function that is called makes its own callees likely, and also those that follow it in its caller.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::{Symbol, SymbolKind};

use super::reach::Reach;
use crate::lock;
use crate::runtime::Runtime;
use crate::tiers::{Baseline, Compilers};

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
    /// The baselines that had not been called at the last look.
    waiting: Vec<Arc<Baseline>>,
    baselines_seen: usize,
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
        let link = self.link();
        // A function that cannot be compiled is an error only when it is called.
        if self.canonical(&link, symbol).is_ok() {
            lock(&self.monitor.ahead).spread(self, (symbol, 0), score - DOUBT);
            let _ = self.compile_ahead(&link, symbol, compilers);
        }
        true
    }
}

impl Ahead {
    fn take(&mut self, runtime: &Runtime, least: f64) -> Option<Candidate> {
        let new = lock(&runtime.counting)[self.baselines_seen..].to_vec();
        self.baselines_seen += new.len();
        self.waiting.extend(new);
        // One that was not taken from here is being compiled for a call.
        let is_guess = |symbol| self.known.get(&symbol).is_some_and(|guess| guess.is_taken);
        let called: Vec<_> = self.waiting.extract_if(.., |it| it.calls() > 0 || !is_guess(it.symbol)).collect();
        called.into_iter().for_each(|baseline| self.note_call(runtime, baseline.symbol));
        while self.candidates.peek()?.score >= self.date + least.ln() {
            let candidate = self.candidates.pop()?;
            let guess = self.known.get_mut(&candidate.symbol)?;
            if !guess.is_taken && lock(&runtime.bodies)[candidate.symbol].claim.is_none() {
                guess.is_taken = true;
                return Some(candidate);
            }
        }
        None
    }

    fn note_call(&mut self, runtime: &Runtime, symbol: Symbol) {
        self.date += RECENCY;
        if let Some(site) = self.known.get(&symbol).map(|guess| guess.site) {
            self.spread(runtime, site, self.date);
        }
        self.spread(runtime, (symbol, 0), self.date);
    }

    /// Scores what follows a block of `caller` that has `score` itself.
    fn spread(&mut self, runtime: &Runtime, (caller, start): (Symbol, usize), score: f64) {
        // Code that came from the cache has not been lifted, and its callees are probably in the cache too.
        let Some(func) = runtime.lifted(caller) else { return };
        // An earlier link might not have the caller, as inputs can be added at any time.
        let link = runtime.link();
        let is_defined = |callee| link.defines(callee, SymbolKind::Function);
        let reach = self.reaches.entry(caller).or_insert_with(|| Reach::new(&func, is_defined));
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
