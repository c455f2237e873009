//! A function's table of probes and polls, how to read it, and the code that counts in it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use samovar_ir::{Block, Function, Symbol};
use samovar_profile::{Probes, Profile, Values};

use crate::compile::{Layout, Plan, Role};
use crate::image::Table;
use crate::lock;

/// Roughly how many instructions run for each step of a counter.
const WORK_PER_COUNT: f64 = 8.0;

/// A function that counts.
pub(crate) struct Counters {
    pub symbol: Symbol,
    pub layout: Layout,
    /// The counts of earlier runs that it began with. Empty if there were none.
    pub restored: Box<[u64]>,
    /// Made when the counts are first read, which for most functions is never.
    pub plan: OnceLock<Plan>,
    /// The baseline code, and then its continuation at each loop entry. Each is zero until it has been loaded.
    code: Box<[AtomicUsize]>,
    baseline: Readings,
    /// How much of each count recounts have faded out. The counters themselves are written only by the code.
    faded: Mutex<Vec<u64>>,
    /// What optimised code has counted, if the whole run is to be counted.
    rest_of_run: Option<Readings>,
}

/// A table, and the values that have been seen in it.
struct Readings {
    table: Table,
    values: Mutex<Values>,
}

/// What the counters held before a recount.
pub(crate) struct Earlier {
    words: Vec<u64>,
    values: Values,
}

impl Readings {
    fn new(table: Table) -> Readings {
        Readings { table, values: Mutex::default() }
    }

    /// Copies the probes' words, which running code may be changing, and adds their values to those seen before.
    fn sample(&self, probes: &Probes) -> Vec<u64> {
        let words: Vec<u64> = self.table.words()[..probes.words()].iter().map(read).collect();
        probes.sample_values(&words, &mut lock(&self.values));
        words
    }
}

/// A guess at the instructions that ran to give a function's counters these `counts`.
pub(crate) fn work_of(counts: impl Iterator<Item = u64>) -> f64 {
    counts.fold(0, u64::wrapping_add) as f64 * WORK_PER_COUNT
}

fn read(word: &AtomicU64) -> u64 {
    word.load(Ordering::Relaxed)
}

impl Counters {
    pub fn new(symbol: Symbol, layout: Layout, table: Table, rest_of_run: Option<Table>) -> Counters {
        let (code, plan) = ((0..=layout.entries).map(|_| AtomicUsize::new(0)).collect(), OnceLock::new());
        let has_counts = read(&table.words()[0]) > 0;
        let restored = table.words()[..layout.counters].iter().filter(|_| has_counts).map(read).collect();
        let (baseline, faded, rest_of_run) = (Readings::new(table), Mutex::default(), rest_of_run.map(Readings::new));
        Counters { symbol, layout, restored, plan, code, baseline, faded, rest_of_run }
    }

    /// Only once it has been made.
    pub fn plan(&self) -> &Plan {
        self.plan.get().expect("the function has been planned")
    }

    /// The address of the table that baseline code uses.
    pub fn table(&self) -> usize {
        self.baseline.table.address()
    }

    /// The address of the table in which optimised code is to count, if it is to.
    pub fn table_for_optimized_code(&self) -> Option<usize> {
        self.rest_of_run.as_ref().map(|rest| rest.table.address())
    }

    /// Holds the address of the code for `role`, which is one that counts.
    pub fn code(&self, role: Role) -> &AtomicUsize {
        &self.code[if let Role::Counting(index) = role { index + 1 } else { 0 }]
    }

    pub fn has_code(&self) -> bool {
        self.code(Role::Baseline).load(Ordering::Relaxed) != 0
    }

    pub fn probe_words(&self) -> &[AtomicU64] {
        &self.baseline.table.words()[..self.layout.probe_words]
    }

    fn counters(&self) -> &[AtomicU64] {
        &self.probe_words()[..self.layout.counters]
    }

    fn entry_words(&self) -> &[AtomicU64] {
        &self.baseline.table.words()[self.layout.probe_words..][..self.layout.entry_words]
    }

    /// How often the baseline code has been called. The entry's counter comes first.
    pub fn calls(&self) -> u64 {
        read(&self.counters()[0])
    }

    /// Whether anything has been counted, in any version.
    pub fn has_run(&self) -> bool {
        self.calls() > 0 || self.rest_of_run.as_ref().is_some_and(|rest| read(&rest.table.words()[0]) > 0)
    }

    /// A guess at the instructions that the baseline code has run in this run, which needs no plan.
    pub fn rough_work(&self) -> f64 {
        work_of(self.counters().iter().map(read)) - self.earlier_work()
    }

    /// The same for earlier runs.
    pub fn earlier_work(&self) -> f64 {
        work_of(self.restored.iter().copied())
    }

    /// How often those called it.
    pub fn earlier_calls(&self) -> u64 {
        self.restored.first().copied().unwrap_or(0)
    }

    /// Takes from `words`, a copy of the probes' words, what recounts have faded out.
    pub fn fade(&self, mut words: Vec<u64>) -> Vec<u64> {
        words.iter_mut().zip(&*lock(&self.faded)).for_each(|(word, faded)| *word = word.saturating_sub(*faded));
        words
    }

    /// Copies the probes' words, which running code may be changing, into `words`.
    pub fn read_into(&self, words: &mut Vec<u64>) {
        words.clear();
        words.extend(self.probe_words().iter().map(read));
    }

    /// Credits `block` with `work` instructions, of which `own_work` ran in baseline code and not in an optimised copy.
    pub fn add_sample(&self, block: Block, work: f64, own_work: f64) {
        self.plan().probes.add_sample(self.probe_words(), block, work, own_work);
    }

    /// Adds the values in `words`, a copy of the probes' words, to those that were seen before.
    pub fn sample_values(&self, words: &[u64]) {
        self.plan().probes.sample_values(words, &mut lock(&self.baseline.values));
    }

    /// The same for the values that optimised code has recorded, if it records any.
    pub fn sample_optimized_code(&self) {
        if let Some((rest, plan)) = self.rest_of_run.as_ref().zip(self.plan.get()) {
            rest.sample(&plan.probes);
        }
    }

    /// Samples the values, and gives the work that baseline code has counted.
    pub fn observe(&self) -> f64 {
        self.plan().probes.work(&self.baseline.sample(&self.plan().probes))
    }

    /// What baseline code has seen of `canonical` so far.
    pub fn profile(&self, canonical: &Function) -> (Profile, Values) {
        let probes = &self.plan().probes;
        let words = self.fade(self.baseline.sample(probes));
        (probes.recover(canonical, &words), lock(&self.baseline.values).clone())
    }

    /// The same with nothing faded, and with the rest of the run, if that has been counted.
    pub fn whole_profile(&self, canonical: &Function) -> (Profile, Values) {
        let (Some(rest), probes) = (&self.rest_of_run, &self.plan().probes) else { return self.profile(canonical) };
        let mut words = self.baseline.sample(probes);
        words[..self.layout.counters].iter_mut().zip(rest.sample(probes)).for_each(|(sum, count)| *sum += count);
        let mut values = lock(&rest.values).clone();
        values.blend(&lock(&self.baseline.values), f64::INFINITY);
        (probes.recover(canonical, &words), values)
    }

    /// Notes where the counts stand, and forgets the values.
    pub fn start_recount(&self) -> Earlier {
        let words = self.baseline.sample(&self.plan().probes);
        let values = lock(&self.baseline.values).clone();
        self.rest_of_run.as_ref().inspect(|rest| lock(&rest.values).blend(&values, f64::INFINITY));
        lock(&self.baseline.values).forget();
        Earlier { words, values }
    }

    /// Scales the earlier counts and values down to at most `share` of those that have come since.
    pub fn finish_recount(&self, Earlier { words, values }: Earlier, share: f64) {
        let (probes, old) = (&self.plan().probes, self.fade(words.clone()));
        let new_work = self.observe() - probes.work(&words);
        let factor = if new_work > 0.0 { (share * new_work / probes.work(&old)).min(1.0) } else { 1.0 };
        let faded = words.iter().zip(old).map(|(total, old)| total - ((old as f64 * factor).ceil() as u64).min(old));
        *lock(&self.faded) = faded.take(self.layout.counters).collect();
        lock(&self.baseline.values).blend(&values, share);
    }

    /// Sends the frames that reach the loop entry `index` into `continuation`, or with zero keeps them. Gives the old one.
    pub fn set_loop_entry(&self, index: usize, continuation: usize) -> usize {
        self.entry_words()[index].swap(continuation as u64, Ordering::AcqRel) as usize
    }

    /// The best continuation at the entry `index` that exists. This takes no lock.
    pub fn code_for_entry(&self, index: usize) -> Option<usize> {
        let optimized = self.entry_words()[index].load(Ordering::Acquire) as usize;
        [optimized, self.code(Role::Counting(index)).load(Ordering::Acquire)].into_iter().find(|&code| code != 0)
    }

    pub fn loop_entries_taken(&self) -> u64 {
        self.entry_words().last().map_or(0, read)
    }
}
