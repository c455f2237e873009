//! Guessing which functions will be called next, so that idle threads can compile them during start-up.
//!
//! A function that is called makes its own callees likely, and also those that follow it in its caller.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Arc, MutexGuard};

use rustc_hash::FxHashMap;
use samovar_ir::{Editor, Symbol, SymbolKind};

use super::reach::Reach;
use crate::runtime::Runtime;
use crate::tiers::Baseline;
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
    candidates: BinaryHeap<Guess>,
    known: FxHashMap<Symbol, Standing>,
    reaches: FxHashMap<Symbol, Reach>,
    /// The guesses that have been compiled, and had not been called at the last look.
    waiting: Vec<Arc<Baseline>>,
    /// The score of what is certain now. It rises with each function that is called, so old guesses sink.
    date: f64,
}

struct Standing {
    score: f64,
    /// The function and block that gave the score.
    site: (Symbol, usize),
    is_taken: bool,
    /// Whether it has been found unfit to share an object.
    is_solitary: bool,
}

/// A function that may be called soon.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Guess {
    score: f64,
    pub symbol: Symbol,
}

impl Eq for Guess {}

impl Ord for Guess {
    fn cmp(&self, other: &Guess) -> Ordering {
        self.score.total_cmp(&other.score).then(self.symbol.cmp(&other.symbol))
    }
}

impl PartialOrd for Guess {
    fn partial_cmp(&self, other: &Guess) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Runtime {
    /// Takes the likeliest function if it has at least the chance `least`, and can share an object or `is_first`.
    pub fn next_guess(&self, least: f64, is_first: bool) -> Option<Guess> {
        lock(&self.monitor.ahead).take(least, is_first)
    }

    /// Offers `guess` again, but only as the first function of an object.
    pub fn put_back(&self, guess: Guess) {
        let mut ahead = lock(&self.monitor.ahead);
        ahead.known.entry(guess.symbol).and_modify(|it| (it.is_taken, it.is_solitary) = (false, true));
        ahead.candidates.push(guess);
    }

    /// Notes that `guess`, whose body is `func`, is being compiled as `baseline`.
    pub fn guess_from_guess(&self, guess: Guess, baseline: &Arc<Baseline>, func: &Editor) {
        let mut ahead = self.with_reach(guess.symbol, func);
        ahead.spread((guess.symbol, 0), guess.score - DOUBT);
        ahead.waiting.push(baseline.clone());
    }

    /// Notes that `symbol`, whose body is `func`, is being called and has no code.
    pub fn guess_from_call(&self, symbol: Symbol, func: &Editor) {
        if self.options.tier == Tier::Adaptive && self.options.deterministic.is_none() {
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
    fn take(&mut self, least: f64, is_first: bool) -> Option<Guess> {
        let called: Vec<_> = self.waiting.extract_if(.., |baseline| is_first && baseline.calls() > 0).collect();
        called.into_iter().for_each(|baseline| self.note_call(baseline.symbol));
        loop {
            let guess = *self.candidates.peek().filter(|guess| guess.score >= self.date + least.ln())?;
            let standing = self.known.get_mut(&guess.symbol)?;
            if standing.is_solitary && !standing.is_taken && !is_first {
                return None;
            }
            self.candidates.pop();
            // One that has a reach is being compiled for a call.
            if !std::mem::replace(&mut standing.is_taken, true) && !self.reaches.contains_key(&guess.symbol) {
                return Some(guess);
            }
        }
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
            let guess = self.known.entry(symbol).or_insert(Standing {
                score: f64::NEG_INFINITY,
                site,
                is_taken: false,
                is_solitary: false,
            });
            if score > guess.score {
                (guess.score, guess.site) = (score, site);
                self.candidates.extend((!guess.is_taken).then_some(Guess { score, symbol }));
            }
        });
    }
}
