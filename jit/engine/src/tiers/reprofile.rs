//! Following a change of phase: counting again for a moment, then optimising again.
//!
//! A version's function and all that was inlined into it go back to their baseline code, with fresh counters. As soon
//! as enough has been seen the old optimised code is put back, and it runs until the new version is ready.

use std::sync::Arc;
use std::time::{Duration, Instant};

use samovar_ir::Symbol;

use super::{Baseline, Compilers, Version};
use crate::runtime::Runtime;
use crate::{Job, Link, Result};

/// The instructions to count, for each that the version has. A later version is given longer.
const WORK_PER_INSTRUCTION: f64 = 8000.0;
const LEAST_WORK: f64 = 6e6;
const MOST_WORK: f64 = 1.5e8;
/// How long to wait for that much, as a running frame may be slow to reach its exit.
const LONGEST_WAIT: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_micros(500);

impl Runtime {
    /// Replaces `version` by one made from new counts, if its function ran for long enough to give any.
    pub fn reprofile(&self, version: &Version, compilers: &mut Compilers) -> Result<()> {
        let (link, symbol) = (self.link(), version.job.symbol());
        let Some(own) = self.planned(&link, symbol)? else { return Ok(()) };
        let counting = match version.job {
            Job::EnterLoop(_, index) => self.counting_continuation(&own, index, compilers)?,
            _ => 0,
        };
        let mut involved: Vec<Symbol> = version.inlined.iter().copied().chain([symbol]).collect();
        involved.sort_unstable();
        involved.dedup();
        let mut baselines = Vec::new();
        for symbol in involved {
            baselines.extend(self.planned(&link, symbol)?);
        }
        let codes = baselines.iter().map(|baseline| self.baseline_code(&link, baseline, None, compilers));
        let codes: Vec<usize> = codes.collect::<Result<_>>()?;

        self.collect_samples(&link);
        self.steer_sampler(true);
        let mut saved = Vec::new();
        for (baseline, code) in baselines.iter().zip(codes) {
            saved.push((baseline.start_recount(), self.image().target(baseline.symbol).unwrap_or(code)));
            self.image().redirect(&link, baseline.symbol, code)?;
        }
        version.set_successor(counting);
        let wanted = (version.size as f64 * WORK_PER_INSTRUCTION).max(LEAST_WORK) * f64::from(1 << version.generation);
        self.wait_for_work(
            &link,
            &baselines,
            if self.options.only_samples() { MOST_WORK } else { wanted.min(MOST_WORK) },
        );
        version.set_successor(0);
        let has_run = own.observe() > 0.0;
        for (baseline, (recount, code)) in baselines.iter().zip(saved) {
            baseline.finish_recount(recount);
            self.image().redirect(&link, baseline.symbol, code)?;
        }
        if has_run {
            self.optimize(version.job, compilers);
        }
        Ok(())
    }

    fn wait_for_work(&self, link: &Link, baselines: &[Arc<Baseline>], wanted: f64) {
        let started = Instant::now();
        while started.elapsed() < LONGEST_WAIT
            && baselines.iter().map(|baseline| baseline.observe()).sum::<f64>() < wanted
        {
            std::thread::sleep(PAUSE);
            self.collect_samples(link);
        }
    }
}
