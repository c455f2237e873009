//! Turning successive readings of the counters into snapshots of what is hot now.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use samovar_ir::Symbol;
use samovar_opt::LoopEntry;

use super::sampling::Sampling;
use crate::compile::Job;
use crate::functions::{Counters, Version};
use crate::jobs::{Core, bodies};
use crate::lock;
use crate::policy::pace::{
    LONGEST_PAUSE, NOTICEABLE_WORK, PAUSE_PER_SEARCH, RECENT, is_warm, is_wasteful, memory_of_first_calls, telling_work,
};
use crate::policy::{FunctionState, LoopState, Snapshot, VersionState};

/// What the monitor remembers between looks.
pub(super) struct Watch {
    /// The functions that have not done enough work to be worth a close look.
    cool: Vec<Arc<Counters>>,
    counters_seen: usize,
    next_search: Instant,
    functions: Vec<Watched>,
    versions: IndexMap<Job, WatchedVersion>,
    last_look: Instant,
    /// The milliseconds that first calls have taken in all, and recently; and those that have recently passed.
    first_calls: (f64, f64),
    recent_time: f64,
    words: Vec<u64>,
}

struct Watched {
    counters: Arc<Counters>,
    state: FunctionState,
    total_work: f64,
    earlier_calls: u64,
    header_counts: Vec<u64>,
}

struct WatchedVersion {
    state: VersionState,
    /// The cold work that the version had done at the last look.
    total_cold_work: u64,
}

/// How the recent past is weighed at one look.
#[derive(Clone, Copy)]
struct Fading {
    window: Duration,
    old: f64,
    new: f64,
}

impl Fading {
    /// What was counted during `window` is taken to be spread evenly over it.
    fn over(window: Duration, memory: Duration) -> Fading {
        let length = window.div_duration_f64(memory).max(1e-9);
        Fading { window, old: (-length).exp(), new: -(-length).exp_m1() / length }
    }

    fn add(self, recent: &mut f64, counted: f64) {
        *recent = *recent * self.old + counted * self.new;
    }
}

impl Watch {
    pub fn new() -> Watch {
        let (cool, functions, versions, words) = Default::default();
        Watch {
            cool,
            counters_seen: 0,
            next_search: Instant::now(),
            functions,
            versions,
            last_look: Instant::now(),
            first_calls: (0.0, 0.0),
            recent_time: 0.0,
            words,
        }
    }

    pub fn look(&mut self, core: &Core, sampling: &Mutex<Sampling>, has_spare_core: bool) -> Snapshot {
        let window = std::mem::replace(&mut self.last_look, Instant::now()).elapsed();
        let fading = Fading::over(window, RECENT);
        let first_call_share = self.first_call_share(core, window);
        let empty = Snapshot { window, has_spare_core, first_call_share, functions: vec![], versions: vec![] };
        self.find_warm_functions(core, &empty);
        let mut functions = Vec::new();
        for watched in &mut self.functions {
            watched.update(fading, &mut self.words);
            functions.extend((watched.state.recent_work >= NOTICEABLE_WORK).then(|| watched.shown_state()));
        }
        let (mut versions, sampling) = (Vec::new(), lock(sampling));
        for version in core.functions().versions() {
            let watched = self.versions.entry(version.job).or_insert_with(|| WatchedVersion::new(version));
            let state = watched.update(version, sampling.cold_work(version), fading);
            versions.extend(
                (state.recent_cold_work >= NOTICEABLE_WORK || state.awaits_values.is_some()).then(|| state.clone()),
            );
        }
        Snapshot { functions, versions, ..empty }
    }

    /// Forgets the work that has been done so far, so that only what follows can earn a job.
    pub fn forget_work(&mut self, core: &Core, sampling: &Mutex<Sampling>) {
        self.look(core, sampling, false);
        self.functions.iter_mut().for_each(|it| (it.state.work, it.state.recent_work) = (0.0, 0.0));
        self.versions.values_mut().for_each(|it| (it.state.cold_work, it.state.recent_cold_work) = (0.0, 0.0));
    }

    fn first_call_share(&mut self, core: &Core, window: Duration) -> f64 {
        let fading = Fading::over(window, memory_of_first_calls(core.journal.started.elapsed()));
        let (total, recent) = &mut self.first_calls;
        let now = core.journal.with_stats(|stats| stats.baseline_ms);
        fading.add(recent, now - std::mem::replace(total, now));
        fading.add(&mut self.recent_time, fading.window.as_secs_f64() * 1e3);
        (*recent / self.recent_time).min(1.0)
    }

    fn find_warm_functions(&mut self, core: &Core, snapshot: &Snapshot) {
        let functions = core.functions();
        self.cool.extend_from_slice(&functions.all_counters()[self.counters_seen..]);
        self.counters_seen = functions.all_counters().len();
        if core.options.keeps_profile {
            functions.all_counters().iter().for_each(|counters| counters.sample_optimized_code());
        }
        drop(functions);
        let started = Instant::now();
        if started < self.next_search {
            return;
        }
        let is_warm = |it: &mut Arc<Counters>| {
            it.has_code() && is_warm(it.layout.size, it.rough_work(), it.earlier_work(), snapshot)
        };
        let found: Vec<Arc<Counters>> = self.cool.extract_if(.., is_warm).collect();
        self.next_search = started + (started.elapsed() * PAUSE_PER_SEARCH).min(LONGEST_PAUSE);
        for warm in found {
            self.functions
                .extend(bodies::planned(core, &core.link(), warm.symbol).map(|planned| Watched::new(core, planned)));
        }
    }

    /// Whether all that the version of `job` lacks is values, and its counts still fit the program.
    pub fn is_general_and_well(&self, job: Job) -> bool {
        let state = self.versions.get(&job).map(|watched| &watched.state);
        state.is_some_and(|state| state.awaits_values.is_some() && !is_wasteful(state))
    }

    /// Starts the accounts that `job` touched anew, so that only what the old code does from now on counts.
    pub fn note_done(&mut self, core: &Core, sampling: &Mutex<Sampling>, job: Job, has_seen_values: bool) {
        let (version, fading) = (core.functions().version(job), Fading::over(self.last_look.elapsed(), RECENT));
        let (mut recounted, was_probe): (&[Symbol], _) = (&[], self.is_general_and_well(job));
        if let Some((WatchedVersion { state, total_cold_work }, version)) =
            self.versions.get_mut(&job).zip(version.as_ref())
        {
            let awaits_values = state.awaits_values.filter(|_| !has_seen_values).map(|_| Duration::ZERO);
            let (retries, probes) = (state.retries + u32::from(!was_probe), state.probes + u32::from(was_probe));
            *state = VersionState { retries, probes, cold_work: 0.0, recent_cold_work: 0.0, awaits_values, ..*state };
            (*total_cold_work, recounted) = (lock(sampling).cold_work(version), &version.inlined);
        }
        for watched in &mut self.functions {
            if watched.state.symbol == job.symbol() || recounted.contains(&watched.state.symbol) {
                watched.update(fading, &mut self.words);
                (watched.state.work, watched.state.recent_work) = (0.0, 0.0);
            }
            match job {
                _ if watched.state.symbol != job.symbol() => {}
                Job::Recompile(_) => watched.state.is_recompiled = true,
                Job::EnterLoop(_, index) => {
                    watched.state.loops.get_mut(index).into_iter().for_each(|it| it.is_open = true)
                }
            }
        }
    }
}

impl WatchedVersion {
    fn new(version: &Version) -> WatchedVersion {
        let (job, size, awaits_values) = (version.job, version.size, version.awaits_values.then_some(Duration::ZERO));
        let state =
            VersionState { job, size, retries: 0, cold_work: 0.0, recent_cold_work: 0.0, awaits_values, probes: 0 };
        WatchedVersion { state, total_cold_work: 0 }
    }

    fn update(&mut self, version: &Version, total: u64, fading: Fading) -> &VersionState {
        let work = total.saturating_sub(std::mem::replace(&mut self.total_cold_work, total)) as f64;
        (self.state.size, self.state.cold_work) = (version.size, self.state.cold_work + work);
        fading.add(&mut self.state.recent_cold_work, work);
        self.state.awaits_values = self.state.awaits_values.map(|waited| waited + fading.window);
        &self.state
    }
}

impl Watched {
    fn new(core: &Core, counters: Arc<Counters>) -> Watched {
        let entries = counters.plan().entries.entries();
        let is_done = |job| core.functions().version(job).is_some();
        let loop_state = |(index, entry): (usize, &LoopEntry)| LoopState {
            parent: entry.parent,
            is_open: is_done(Job::EnterLoop(counters.symbol, index)),
            ..LoopState::default()
        };
        // What earlier runs did has earned a job, but says nothing of what is running now.
        let (probes, mut earlier) = (&counters.plan().probes, counters.restored.to_vec());
        earlier.resize(counters.layout.counters, 0);
        let header_counts = entries.iter().map(|entry| probes.header_count(&earlier, entry.header)).collect();
        let (total_work, earlier_calls) = (probes.work(&earlier), probes.entries(&earlier));
        let state = FunctionState {
            symbol: counters.symbol,
            size: counters.layout.size,
            work: total_work,
            recent_work: 0.0,
            calls: 0,
            since_last_call: Duration::ZERO,
            is_recompiled: is_done(Job::Recompile(counters.symbol)),
            has_tail_call: counters.layout.has_tail_call_past_entry,
            loops: entries.iter().enumerate().map(loop_state).collect(),
        };
        Watched { counters, state, total_work, earlier_calls, header_counts }
    }

    /// Until its samples say enough, a function seems to have done no work in all, and so earns no job.
    fn shown_state(&self) -> FunctionState {
        let is_known = !self.counters.plan().probes.is_sampled() || self.total_work >= telling_work(self.state.size);
        FunctionState { work: if is_known { self.state.work } else { 0.0 }, ..self.state.clone() }
    }

    fn update(&mut self, fading: Fading, words: &mut Vec<u64>) {
        let Watched { counters, state, total_work, earlier_calls, header_counts } = self;
        counters.plan().probes.collect_marks(counters.probe_words());
        counters.read_into(words);
        let total = counters.plan().probes.work(words);
        let work = (total - std::mem::replace(total_work, total)).max(0.0);
        state.work += work;
        fading.add(&mut state.recent_work, work);
        let calls = counters.plan().probes.entries(words).saturating_sub(*earlier_calls);
        state.since_last_call =
            if calls == state.calls { state.since_last_call + fading.window } else { Duration::ZERO };
        state.calls = calls;
        if work > 0.0 {
            counters.sample_values(words);
        }
        for ((lp, entry), seen) in state.loops.iter_mut().zip(counters.plan().entries.entries()).zip(header_counts) {
            let count = counters.plan().probes.header_count(words, entry.header);
            let iterations = count.saturating_sub(std::mem::replace(seen, count));
            fading.add(&mut lp.recent_iterations, iterations as f64);
            lp.is_running = iterations > 0;
        }
    }
}
