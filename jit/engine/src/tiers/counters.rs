//! What the engine holds of a function's baseline code: its table of counters and polls, and how to read them.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use samovar_ir::{Block, Function, Symbol};
use samovar_opt::LoopEntries;
use samovar_profile::{Probes, Profile, Values};
use serde::{Deserialize, Serialize};

use crate::image::Table;
use crate::lock;

/// After a recount, the older counts and values are scaled down to at most this share of the new ones.
///
/// They are not dropped, so a program that flips between phases ends up with one version that suits them all.
const OLD_SHARE: f64 = 0.03;
/// Roughly how many instructions run for each step of a counter.
const WORK_PER_COUNT: f64 = 8.0;

/// A function that counts.
pub(crate) struct Baseline {
    pub symbol: Symbol,
    pub layout: Layout,
    /// Code from the cache runs without one, and without its body being lifted, until it gets warm.
    pub(super) plan: OnceLock<Plan>,
    /// Zero until it has been linked.
    pub(super) code: AtomicUsize,
    /// For each loop entry, a continuation that counts like the rest of this code, or zero until one is needed.
    pub(super) continuations: Vec<AtomicUsize>,
    values: Mutex<Values>,
    pub(super) table: Table,
}

/// Where a canonical body counts and polls.
pub(crate) struct Plan {
    pub probes: Probes,
    pub entries: LoopEntries,
}

/// The parts of a baseline's table: the probes' words, counters first, then the loop entries', then stress mode's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// The number of instructions in the canonical body.
    pub size: usize,
    pub counters: usize,
    pub probe_words: usize,
    pub entries: usize,
    pub entry_words: usize,
}

/// What a baseline held before a recount.
pub(super) struct Recount {
    counters: Vec<u64>,
    values: Values,
    open_entries: Vec<u64>,
}

impl Plan {
    pub fn layout(&self, size: usize) -> Layout {
        let (counters, probe_words) = (self.probes.counters(), self.probes.words());
        Layout { size, counters, probe_words, entries: self.entries.entries().len(), entry_words: self.entries.words() }
    }
}

impl Baseline {
    pub(super) fn new(symbol: Symbol, layout: Layout, table: Table) -> Baseline {
        let continuations = (0..layout.entries).map(|_| AtomicUsize::new(0)).collect();
        let (plan, code, values) = Default::default();
        Baseline { symbol, layout, plan, code, continuations, values, table }
    }

    /// Only for a baseline that [`Runtime::planned`](crate::runtime::Runtime::planned) gave.
    pub fn plan(&self) -> &Plan {
        self.plan.get().expect("the baseline has been planned")
    }

    pub(super) fn probe_words(&self) -> &[AtomicU64] {
        &self.table.words()[..self.layout.probe_words]
    }

    fn counters(&self) -> &[AtomicU64] {
        &self.table.words()[..self.layout.counters]
    }

    fn poll_words(&self) -> &[AtomicU64] {
        &self.table.words()[self.layout.probe_words..][..self.layout.entries]
    }

    pub fn is_linked(&self) -> bool {
        self.code.load(Ordering::Relaxed) != 0
    }

    /// How often the code has been called. The entry's counter comes first.
    pub fn calls(&self) -> u64 {
        self.counters()[0].load(Ordering::Relaxed)
    }

    /// A guess at the instructions that the code has run, which needs no plan.
    pub fn rough_work(&self) -> f64 {
        self.counters().iter().fold(0u64, |sum, word| sum.wrapping_add(word.load(Ordering::Relaxed))) as f64
            * WORK_PER_COUNT
    }

    /// Copies the probes' words, which running code may be changing, into `counters`.
    pub fn read_counters(&self, counters: &mut Vec<u64>) {
        counters.clear();
        counters.extend(self.probe_words().iter().map(|word| word.load(Ordering::Relaxed)));
    }

    /// Credits `block` with `work` instructions, of which `own_work` ran in this code and not in an optimised copy.
    pub fn add_sample(&self, block: Block, work: f64, own_work: f64) {
        self.plan().probes.add_sample(self.probe_words(), block, work, own_work);
    }

    /// Lets code that has no counters say again where it has been.
    pub fn collect_marks(&self) {
        self.plan().probes.collect_marks(self.probe_words());
    }

    /// Adds the values that the probes hold now to those that were seen before.
    pub fn sample_values(&self, counters: &[u64]) {
        self.plan().probes.sample_values(counters, &mut lock(&self.values));
    }

    fn read_and_sample(&self) -> Vec<u64> {
        let mut counters = Vec::new();
        self.read_counters(&mut counters);
        self.sample_values(&counters);
        counters
    }

    /// Samples the values, and gives the work that has been counted.
    pub(super) fn observe(&self) -> f64 {
        self.plan().probes.work(&self.read_and_sample())
    }

    /// What has been seen of `canonical` so far.
    pub fn profile(&self, canonical: &Function) -> (Profile, Values) {
        (self.plan().probes.recover(canonical, &self.read_and_sample()), lock(&self.values).clone())
    }

    /// Clears the counts and values, and closes the loop entries so that frames stay to be counted.
    pub(super) fn start_recount(&self) -> Recount {
        let counters = self.read_and_sample();
        self.counters().iter().for_each(|word| word.store(0, Ordering::Relaxed));
        let values = lock(&self.values).clone();
        lock(&self.values).forget();
        let open_entries = self.poll_words().iter().map(|word| word.swap(0, Ordering::Relaxed)).collect();
        Recount { counters, values, open_entries }
    }

    /// Adds the older counts and values back in, faded, and opens the loop entries again.
    pub(super) fn finish_recount(&self, Recount { counters, values, open_entries }: Recount) {
        let (new, old) = (self.observe(), self.plan().probes.work(&counters));
        let factor = if new > 0.0 { (OLD_SHARE * new / old).min(1.0) } else { 1.0 };
        for (word, count) in self.counters().iter().zip(counters) {
            word.fetch_add((count as f64 * factor).ceil() as u64, Ordering::Relaxed);
        }
        lock(&self.values).blend(&values, OLD_SHARE);
        self.poll_words().iter().zip(open_entries).for_each(|(word, code)| word.store(code, Ordering::Release));
    }

    /// Sends the frames that reach the loop entry `index` into `continuation`.
    pub fn open_loop_entry(&self, index: usize, continuation: usize) {
        self.poll_words()[index].store(continuation as u64, Ordering::Release);
    }

    /// The best continuation at the entry `index` that exists. This takes no lock.
    pub(super) fn code_for_entry(&self, index: usize) -> Option<usize> {
        let optimized = self.poll_words()[index].load(Ordering::Acquire) as usize;
        [optimized, self.continuations[index].load(Ordering::Acquire)].into_iter().find(|&code| code != 0)
    }

    pub fn loop_entries_taken(&self) -> u64 {
        let words = &self.table.words()[self.layout.probe_words..][..self.layout.entry_words];
        words.last().map_or(0, |taken| taken.load(Ordering::Relaxed))
    }
}
