//! The monitor thread: it reads the counters and samples, asks the policy what to do, and does it.

mod ahead;
mod policy;
mod reach;
mod sampling;
mod watch;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use ahead::Ahead;
pub(crate) use ahead::Guess;
pub use policy::{FunctionState, GainOverCost, Job, LoopState, Policy, Snapshot, VersionState};
pub(crate) use sampling::Sampling;
use watch::Watch;

use crate::process::{EngineThread, in_engine, is_last_thread, take_over_exit};
use crate::runtime::Runtime;
use crate::tiers::Compilers;
use crate::{Tier, lock};

/// The pause between looks while baseline code is busy.
const SHORTEST_PAUSE: Duration = Duration::from_micros(250);
/// What the pause grows to while it is not.
const LONGEST_PAUSE: Duration = Duration::from_millis(16);
/// For this long after a first call the program is taken to be starting up, and to need baseline code most.
const STARTING_UP: Duration = Duration::from_millis(2);
/// For this long after one, time that is left over goes into compiling ahead.
const STILL_SPREADING: Duration = Duration::from_millis(20);
/// For this long after one that the cache served, the monitor keeps out of the way.
const RESTORING: Duration = Duration::from_millis(3);
/// The least chance of being called at which a function is compiled ahead with time that is left over.
const WORTH_A_SPARE_CORE: f64 = 1e-4;

/// The handle to one engine's monitor.
#[derive(Default)]
pub(crate) struct Monitor {
    thread: Mutex<Option<EngineThread>>,
    /// Kept outside the thread, so that the monitor of a forked child carries on from it.
    state: Mutex<Option<State>>,
    ahead: Mutex<Ahead>,
    /// When a first call last found its function in the cache.
    last_restored: Mutex<Option<Instant>>,
    is_stopping: AtomicBool,
    /// Changes when there is news. The thread sleeps on this word, which unlike a lock cannot be held across a fork.
    news: AtomicU32,
}

struct State {
    watch: Watch,
    compilers: Compilers,
    /// The number of baseline compilations that the program had waited for, and when that last grew.
    waits: (u32, Instant),
}

enum Step {
    Worked,
    /// Baseline code is busy, so there may be a job soon.
    Waiting,
    Idle,
}

impl Monitor {
    /// Starts the thread, or wakes it. If there is none to be had, the next first call tries again.
    pub fn note_first_call(&self, runtime: &Runtime) {
        let adapts = runtime.options.tier == Tier::Adaptive && runtime.options.deterministic.is_none();
        if !adapts && !runtime.options.uses_samples() {
            return;
        }
        let mut thread = lock(&self.thread);
        if thread.is_none() && !self.is_stopping.load(Ordering::Relaxed) {
            let runtime = runtime.shared();
            *thread = EngineThread::spawn(c"samovar-monitor", move || runtime.monitor.run(&runtime)).ok();
        }
    }

    /// Tells the thread that the program has had to wait for baseline code.
    pub fn note_wait(&self) {
        self.news.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the word is a live, aligned `u32`.
        unsafe { libc::syscall(libc::SYS_futex, &self.news, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
    }

    /// Notes that a first call has found its function in the cache.
    pub fn note_restored(&self) {
        *lock(&self.last_restored) = Some(Instant::now());
    }

    pub fn restart_after_fork(&self, runtime: &Runtime) {
        runtime.sampling.forget_after_fork();
        if lock(&self.thread).take().is_some() {
            self.note_first_call(runtime);
        }
    }

    /// Waits for the job in hand, and ends the thread.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        self.note_wait();
        in_engine(|| lock(&self.thread).take()).into_iter().for_each(EngineThread::join);
    }

    fn run(&self, runtime: &Runtime) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let news = self.news.load(Ordering::SeqCst);
            if self.is_stopping.load(Ordering::SeqCst) {
                return;
            }
            if is_last_thread() {
                return take_over_exit();
            }
            match in_engine(|| lock(&self.state).get_or_insert_with(|| State::new(runtime)).step(runtime, news)) {
                Step::Worked => continue,
                Step::Waiting => pause = SHORTEST_PAUSE.max(pause / 2),
                Step::Idle => pause = LONGEST_PAUSE.min(pause + pause / 4),
            }
            let timeout = libc::timespec { tv_sec: 0, tv_nsec: pause.subsec_nanos().into() };
            // SAFETY: the word is a live, aligned `u32`, and the timeout is a local.
            unsafe {
                libc::syscall(libc::SYS_futex, &self.news, libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, news, &timeout)
            };
        }
    }
}

impl State {
    fn new(runtime: &Runtime) -> State {
        State { watch: Watch::new(), compilers: Compilers::new(&runtime.options.cpu), waits: (0, Instant::now()) }
    }

    fn step(&mut self, runtime: &Runtime, news: u32) -> Step {
        if self.waits.0 != news {
            self.waits = (news, Instant::now());
        }
        if self.compile_ahead(runtime, STARTING_UP) {
            return Step::Worked;
        }
        // Looking means lifting what earlier runs found warm, and the program is waiting for the same reader.
        if lock(&runtime.monitor.last_restored).is_some_and(|at| at.elapsed() < RESTORING) {
            return Step::Waiting;
        }
        runtime.collect_samples(&runtime.link());
        runtime.steer_sampler(false);
        if runtime.options.tier != Tier::Adaptive {
            return Step::Idle;
        }
        let snapshot = self.watch.look(runtime);
        let Some(job) = runtime.options.policy.decide(&snapshot) else {
            return match (self.compile_ahead(runtime, STILL_SPREADING), snapshot.is_busy()) {
                (true, _) => Step::Worked,
                (_, true) => Step::Waiting,
                _ => Step::Idle,
            };
        };
        let started = Instant::now();
        match runtime.version(job) {
            Some(version) => runtime.reprofile(&version, &mut self.compilers).unwrap_or_else(|error| {
                runtime.record_failure(job.symbol(), &error, started);
            }),
            // An embedder may rely on calls never waiting.
            None if !self.watch.has_spare_core && runtime.options.sealed && matches!(job, Job::Recompile(_)) => {
                runtime.holding_calls(job.symbol(), || _ = runtime.optimize(job, &mut self.compilers));
            }
            None => drop(runtime.optimize(job, &mut self.compilers)),
        }
        // A job that failed counts as done too, as it would only fail again.
        self.watch.note_done(runtime, job);
        Step::Worked
    }

    fn compile_ahead(&mut self, runtime: &Runtime, period: Duration) -> bool {
        let is_waiting = || runtime.foreground.try_lock().is_err();
        let is_wanted =
            self.watch.has_spare_core && self.waits.0 > 0 && (self.waits.1.elapsed() < period || is_waiting());
        is_wanted && runtime.compile_likeliest(WORTH_A_SPARE_CORE, &mut self.compilers)
    }
}
