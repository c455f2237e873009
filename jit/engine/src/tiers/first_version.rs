//! Choosing what a function's stub first leads to.

use samovar_ir::Symbol;

use super::Compilers;
use super::baseline::can_optimize;
use crate::runtime::Runtime;
use crate::{Job, Link, Result, Tier, lock};

/// A thread that is waiting for the monitor's code compiles others that have at least this chance of being called.
const WORTH_A_WAIT: f64 = 0.15;
/// A thread that compiles a function for a call takes along small ones that have this chance.
const WORTH_A_DELAY: f64 = 0.4;

impl Runtime {
    /// Gives `symbol`, which is being called, its first code. If the monitor is compiling it, this waits for that.
    pub(super) fn make_first_version(&self, link: &Link, symbol: Symbol, compilers: &mut Compilers) -> Result<()> {
        let claim = self.claim(symbol);
        while claim.try_lock().is_err() && self.compile_likeliest(WORTH_A_WAIT, compilers) {}
        let _claim = lock(&claim);
        if self.image().target(symbol).is_some() || self.restore_version(link, Job::Recompile(symbol), None) {
            return Ok(());
        }
        let known = self.baseline(link, symbol)?;
        let func = known.is_none().then(|| self.first_editable(link, symbol)).transpose()?;
        if let Some(func) = &func {
            self.guess_from_call(symbol, func);
            self.monitor.note_wait();
        } else {
            self.monitor.note_restored();
        }
        let may_optimize = func.as_deref().is_none_or(can_optimize);
        if self.options.tier == Tier::Optimized && may_optimize && self.optimize(Job::Recompile(symbol), compilers) {
            return Ok(());
        }
        let baseline = match (known, &func) {
            (Some(baseline), _) => baseline,
            (None, func) => self.new_baseline(link, symbol, func.as_ref().expect("lifted above"))?,
        };
        let needs_one_version = baseline.plan.get().is_some_and(|plan| plan.entries.needs_one_version());
        let earlier_work = baseline.rough_work() + self.imported_work(link, symbol);
        let is_overdue = self.options.policy.is_overdue(baseline.layout.size, earlier_work);
        let optimizes_now = self.options.tier == Tier::Adaptive && may_optimize && (needs_one_version || is_overdue);
        if optimizes_now && self.optimize(Job::Recompile(symbol), compilers) {
            return Ok(());
        }
        // If the batch fails, the function is compiled again alone, so that any error is its own.
        if func.is_some_and(|func| self.fill_batch(vec![(baseline.clone(), func)], WORTH_A_DELAY, compilers).is_ok()) {
            return Ok(());
        }
        let code = self.baseline_code(link, &baseline, None, compilers)?;
        self.image().redirect(link, symbol, code)
    }
}
