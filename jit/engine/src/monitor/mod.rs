//! The monitor thread: it reads the counters and samples, asks the policy what to do, and does it.

mod recount;
mod sampling;
mod watch;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use samovar_ir::Symbol;
use sampling::Sampling;
use watch::Watch;

use crate::compile::Job;
use crate::functions::Transition;
use crate::jobs::hints::{self, Followed};
use crate::jobs::optimize::{Purpose, optimize, record_failure};
use crate::jobs::{Core, recall, warm};
use crate::policy::{Tier, pace, versions};
use crate::process::{EngineThread, Follower, has_spare_core, in_engine, is_last_thread, take_over_exit};
use crate::{Result, lock};

/// The handle to one engine's monitor.
pub(crate) struct Monitor {
    pub core: Arc<Core>,
    thread: Mutex<Option<EngineThread>>,
    has_started: AtomicBool,
    /// Kept outside the thread, so that the monitor of a forked child carries on from it, unless a job had it.
    state: Mutex<Option<State>>,
    /// The function whose calls wait for the job in hand.
    held: Mutex<Option<Symbol>>,
    sampling: Mutex<Sampling>,
    /// One once the thread is to end. It sleeps on this word, which unlike a lock cannot be held across a fork.
    is_stopping: AtomicU32,
}

struct State {
    watch: Watch,
    has_spare_core: bool,
    /// When there was last a job, or baseline code that might need one.
    last_busy: Instant,
    /// The jobs of which the cache has all that it is to get.
    settled: FxHashSet<Job>,
}

enum Step {
    Worked,
    /// Baseline code is busy, so there may be a job soon.
    Waiting,
    Idle,
}

impl Monitor {
    pub fn new(core: Arc<Core>) -> Result<Monitor> {
        let (sampling, (thread, has_started, state, held, is_stopping)) =
            (Sampling::new(&core)?.into(), Default::default());
        Ok(Monitor { core, thread, has_started, state, held, sampling, is_stopping })
    }

    /// Starts the thread if one is wanted. If there is none to be had, the next call tries again.
    pub fn start(self: &Arc<Self>) {
        if !self.has_started.load(Ordering::Relaxed) && self.core.options.has_monitor() {
            in_engine(|| self.spawn(Monitor::run));
        }
    }

    fn spawn(self: &Arc<Self>, run: fn(&Monitor)) {
        let (mut thread, monitor) = (lock(&self.thread), self.clone());
        if thread.is_none() && self.is_stopping.load(Ordering::SeqCst) == 0 {
            *thread = EngineThread::spawn(move || run(&monitor)).ok();
            self.has_started.store(thread.is_some(), Ordering::Relaxed);
        }
    }

    /// Waits for the job in hand, and ends the thread.
    pub fn stop(&self) {
        self.is_stopping.store(1, Ordering::SeqCst);
        self.wake();
        in_engine(|| lock(&self.thread).take()).into_iter().for_each(EngineThread::join);
    }

    /// Credits the samples that have been taken since the last time.
    pub fn collect_samples(&self) {
        lock(&self.sampling).collect(&self.core);
    }

    /// What the parent was about to compile is not compiled again by each of its children.
    fn run_in_child(&self) {
        self.sleep(pace::CHILD_DELAY);
        in_engine(|| self.with_state(|state| state.watch.forget_work(&self.core, &self.sampling)));
        self.run();
    }

    fn run(&self) {
        self.sleep(pace::SHORTEST_PAUSE);
        let (mut pause, stops_program) = (pace::SHORTEST_PAUSE, !has_spare_core());
        while self.is_stopping.load(Ordering::SeqCst) == 0 {
            if pause == pace::LONGEST_PAUSE && is_last_thread() {
                return take_over_exit();
            }
            let started = Instant::now();
            match in_engine(|| self.with_state(|state| self.step(state))) {
                Step::Worked => continue,
                step => {
                    let taken = if stops_program { started.elapsed() } else { Duration::ZERO };
                    pause = pace::next_pause(pause, matches!(step, Step::Waiting), taken);
                }
            }
            self.sleep(pause);
        }
    }

    /// No lock is held meanwhile, as a `fork` may leave a job behind.
    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state).take().unwrap_or_else(State::new);
        let result = work(&mut state);
        *lock(&self.state) = Some(state);
        result
    }

    fn wake(&self) {
        // SAFETY: the word is a live, aligned `u32`.
        unsafe { libc::syscall(libc::SYS_futex, &self.is_stopping, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
    }

    fn release_calls(&self) {
        let held = lock(&self.held).take();
        let _ = held.map(|symbol| self.core.apply(&self.core.link(), symbol, Transition::Release));
    }

    fn sleep(&self, pause: Duration) {
        let timeout = libc::timespec { tv_sec: 0, tv_nsec: pause.subsec_nanos().into() };
        // SAFETY: the word is a live, aligned `u32`, and the timeout is a local.
        unsafe {
            libc::syscall(libc::SYS_futex, &self.is_stopping, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, 0, &timeout)
        };
    }

    fn step(&self, state: &mut State) -> Step {
        let core = &*self.core;
        core.note_monitor();
        if warm::is_resting(core) {
            return Step::Idle;
        }
        self.collect_samples();
        lock(&self.sampling).steer(core, false);
        if core.options.tier != Tier::Adaptive {
            return Step::Idle;
        }
        match hints::follow(core) {
            Followed::All => {}
            Followed::Some => return Step::Worked,
            Followed::UpTo(job) => {
                self.run_job(state, job);
                return Step::Worked;
            }
        }
        let snapshot = state.watch.look(core, &self.sampling, state.has_spare_core);
        let job = core.options.policy.decide(&snapshot);
        if job.is_none() && !pace::is_busy(&snapshot) {
            return self.work_for_cache(state);
        }
        job.inspect(|&job| self.run_job(state, job));
        state.last_busy = Instant::now();
        if job.is_some() { Step::Worked } else { Step::Waiting }
    }

    /// A job that fails counts as done too, as it would only fail again.
    fn run_job(&self, state: &mut State, job: Job) {
        let (core, started, link) = (&*self.core, Instant::now(), self.core.link());
        let (previous, mut has_looked) = (core.functions().version(job), false);
        if let Some(version) = previous {
            let purpose = if state.watch.is_general_and_well(job) { Purpose::Specialize } else { Purpose::Run };
            let outcome = recount::recount(self, &version, purpose);
            has_looked =
                outcome.inspect_err(|error| record_failure(core, job.symbol(), error, started)).unwrap_or(false);
            let _ = has_looked.then(|| optimize(core, job, purpose));
        } else if matches!(job, Job::Recompile(_)) && versions::holds_calls(state.has_spare_core, core.options.sealed) {
            *lock(&self.held) = Some(job.symbol());
            let _ = core.apply(&link, job.symbol(), Transition::Hold).and_then(|()| optimize(core, job, Purpose::Run));
            self.release_calls();
        } else {
            let _ = optimize(core, job, Purpose::Run);
        }
        state.settled.remove(&job);
        state.watch.note_done(core, &self.sampling, job, has_looked);
    }

    /// Makes the general twin of one specialised version, if the cache lacks any.
    fn work_for_cache(&self, state: &mut State) -> Step {
        let jobs: Vec<Job> =
            self.core.functions().versions().map(|it| it.job).filter(|it| !state.settled.contains(it)).collect();
        for job in jobs {
            let owed = recall::owed_general(&self.core, job);
            if owed
                .is_none_or(|it| versions::compiles_for_cache(it.size, state.last_busy.elapsed(), state.has_spare_core))
            {
                state.settled.insert(job);
                if owed.is_some() {
                    let _ = optimize(&self.core, job, Purpose::Cache);
                    state.last_busy = Instant::now();
                    return Step::Worked;
                }
            }
        }
        Step::Idle
    }
}

impl State {
    fn new() -> State {
        State {
            watch: Watch::new(),
            has_spare_core: has_spare_core(),
            last_busy: Instant::now(),
            settled: FxHashSet::default(),
        }
    }
}

impl Follower for Monitor {
    fn before_fork(&self) {
        self.core.hints.before_fork();
    }

    fn resume_in_child(self: Arc<Self>) {
        self.core.hints.begin_child();
        lock(&self.sampling).forget_after_fork();
        self.release_calls();
        if lock(&self.thread).take().is_some() {
            self.spawn(Monitor::run_in_child);
        }
    }

    fn prepare_to_park(&self) {
        self.wake();
        self.release_calls();
    }
}
