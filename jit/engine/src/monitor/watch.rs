//! Turning successive readings of the counters into snapshots of what is hot now.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use samovar_ir::Symbol;
use samovar_opt::LoopEntry;

use super::sampling::telling_work;
use super::{FunctionState, Job, LoopState, Snapshot, VersionState};
use crate::lock;
use crate::process::has_spare_core;
use crate::runtime::Runtime;
use crate::tiers::Baseline;

/// What counts as recent: older work fades with this time constant.
pub(super) const RECENT: Duration = Duration::from_millis(30);

/// A function is watched closely once it has run about this many instructions.
const WARM_WORK: f64 = 30_000.0;
/// Less recent work than this keeps a function out of the snapshot.
const NOTICEABLE_WORK: f64 = 1000.0;

/// What the monitor remembers between looks.
pub(super) struct Watch {
    /// The functions that have not done enough work to be worth a close look.
    cool: Vec<Arc<Baseline>>,
    baselines_seen: usize,
    functions: Vec<Watched>,
    /// Each version, with the cold work that it had counted at the last look.
    versions: FxHashMap<Job, (VersionState, u64)>,
    last_look: Instant,
    pub has_spare_core: bool,
    counters: Vec<u64>,
}

struct Watched {
    baseline: Arc<Baseline>,
    state: FunctionState,
    total_work: f64,
    header_counts: Vec<u64>,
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
    fn over(window: Duration) -> Fading {
        let length = window.div_duration_f64(RECENT).max(1e-9);
        Fading { window, old: (-length).exp(), new: -(-length).exp_m1() / length }
    }

    fn add(self, recent: &mut f64, counted: f64) {
        *recent = *recent * self.old + counted * self.new;
    }
}

impl Watch {
    pub fn new() -> Watch {
        Watch {
            cool: Vec::new(),
            baselines_seen: 0,
            functions: Vec::new(),
            versions: FxHashMap::default(),
            last_look: Instant::now(),
            has_spare_core: has_spare_core(),
            counters: Vec::new(),
        }
    }

    pub fn look(&mut self, runtime: &Runtime) -> Snapshot {
        let new = lock(&runtime.counting)[self.baselines_seen..].to_vec();
        self.baselines_seen += new.len();
        self.cool.extend(new);
        let link = runtime.link();
        for warm in self.cool.extract_if(.., |baseline| baseline.rough_work() >= WARM_WORK && baseline.is_linked()) {
            self.functions
                .extend(runtime.planned(&link, warm.symbol).ok().flatten().map(|it| Watched::new(runtime, it)));
        }
        let window = std::mem::replace(&mut self.last_look, Instant::now()).elapsed();
        let fading = Fading::over(window);
        let mut functions = Vec::new();
        for watched in &mut self.functions {
            watched.update(fading, &mut self.counters);
            functions.extend((watched.state.recent_work >= NOTICEABLE_WORK).then(|| watched.shown_state()));
        }
        let mut versions = Vec::new();
        for version in lock(&runtime.versions).values() {
            let (job, size, total) = (version.job, version.size, version.cold_work());
            let new = VersionState { job, size, retries: 0, cold_work: 0.0, recent_cold_work: 0.0 };
            let (state, seen) = self.versions.entry(job).or_insert((new, 0));
            let work = total.saturating_sub(std::mem::replace(seen, total)) as f64;
            (state.size, state.cold_work) = (size, state.cold_work + work);
            fading.add(&mut state.recent_cold_work, work);
            versions.extend((state.recent_cold_work >= NOTICEABLE_WORK).then(|| state.clone()));
        }
        Snapshot { window, has_spare_core: self.has_spare_core, functions, versions }
    }

    /// Starts the accounts that `job` touched anew, so that only what the old code does from now on counts.
    pub fn note_done(&mut self, runtime: &Runtime, job: Job) {
        let (version, fading) = (runtime.version(job), Fading::over(self.last_look.elapsed()));
        let mut recounted: &[Symbol] = &[];
        if let (Some((state, seen)), Some(version)) = (self.versions.get_mut(&job), &version) {
            *state = VersionState { retries: state.retries + 1, cold_work: 0.0, recent_cold_work: 0.0, ..*state };
            (*seen, recounted) = (version.cold_work(), &version.inlined);
        }
        for watched in &mut self.functions {
            if watched.state.symbol == job.symbol() || recounted.contains(&watched.state.symbol) {
                watched.update(fading, &mut self.counters);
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

impl Watched {
    fn new(runtime: &Runtime, baseline: Arc<Baseline>) -> Watched {
        let entries = baseline.plan().entries.entries();
        let is_done = |job| runtime.version(job).is_some();
        let loop_state = |(index, entry): (usize, &LoopEntry)| LoopState {
            parent: entry.parent,
            is_open: is_done(Job::EnterLoop(baseline.symbol, index)),
            ..LoopState::default()
        };
        let state = FunctionState {
            symbol: baseline.symbol,
            size: baseline.layout.size,
            work: 0.0,
            recent_work: 0.0,
            calls: 0,
            since_last_call: Duration::ZERO,
            is_recompiled: is_done(Job::Recompile(baseline.symbol)),
            loops: entries.iter().enumerate().map(loop_state).collect(),
        };
        Watched { header_counts: vec![0; entries.len()], baseline, state, total_work: 0.0 }
    }

    /// Until its samples say enough, a function seems to have done no work in all, and so earns no job.
    fn shown_state(&self) -> FunctionState {
        let is_known = !self.baseline.plan().probes.is_sampled() || self.total_work >= telling_work(self.state.size);
        FunctionState { work: if is_known { self.state.work } else { 0.0 }, ..self.state.clone() }
    }

    fn update(&mut self, fading: Fading, counters: &mut Vec<u64>) {
        let Watched { baseline, state, total_work, header_counts } = self;
        baseline.collect_marks();
        baseline.read_counters(counters);
        // A recount takes the total back.
        let total = baseline.plan().probes.work(counters);
        let work = (total - std::mem::replace(total_work, total)).max(0.0);
        state.work += work;
        fading.add(&mut state.recent_work, work);
        let calls = baseline.plan().probes.entries(counters);
        state.since_last_call =
            if calls == state.calls { state.since_last_call + fading.window } else { Duration::ZERO };
        state.calls = calls;
        if work > 0.0 {
            baseline.sample_values(counters);
        }
        for ((lp, entry), seen) in state.loops.iter_mut().zip(baseline.plan().entries.entries()).zip(header_counts) {
            let count = baseline.plan().probes.header_count(counters, entry.header);
            let iterations = count.saturating_sub(std::mem::replace(seen, count));
            fading.add(&mut lp.recent_iterations, iterations as f64);
            lp.is_running = iterations > 0;
        }
    }
}
