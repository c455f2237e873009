//! Making the first version of a function: compiled quickly, with counters, and with polls at its loops.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use samovar_ir::{Editor, FnFlags, Function, Symbol};
use samovar_opt::{Exits, LoopEntries};
use samovar_profile::Probes;

use super::counters::Plan;
use super::{Baseline, Compilers, Layout, Role, stress};
use crate::image::COUNTERS;
use crate::runtime::Runtime;
use crate::{Event, EventKind, Job, Link, Result, Tier, lock};

impl Runtime {
    /// The baseline of `symbol`, if this run or an earlier one has made it.
    pub fn baseline(&self, link: &Link, symbol: Symbol) -> Result<Option<Arc<Baseline>>> {
        if let Some(baseline) = &lock(&self.bodies)[symbol].baseline {
            return Ok(Some(baseline.clone()));
        }
        self.recollect(|memory| memory.layout(symbol)).map(|layout| self.add_baseline(link, symbol, layout)).transpose()
    }

    /// As [`baseline`](Self::baseline), with its plan.
    pub fn planned(&self, link: &Link, symbol: Symbol) -> Result<Option<Arc<Baseline>>> {
        let Some(baseline) = self.baseline(link, symbol)? else { return Ok(None) };
        if baseline.plan.get().is_none() {
            let plan = self.plan(&self.editable(link, symbol)?);
            baseline.plan.get_or_init(|| plan);
        }
        Ok(Some(baseline))
    }

    /// Makes the baseline of `symbol`, which has none, from a copy of its canonical body. It has no code yet.
    pub(super) fn new_baseline(&self, link: &Link, symbol: Symbol, func: &Editor) -> Result<Arc<Baseline>> {
        let plan = self.plan(func);
        let baseline = self.add_baseline(link, symbol, plan.layout(func.size()))?;
        baseline.plan.get_or_init(|| plan);
        Ok(baseline)
    }

    fn plan(&self, func: &Editor) -> Plan {
        let entries =
            if self.options.tier == Tier::Adaptive { LoopEntries::find(func) } else { LoopEntries::default() };
        Plan { probes: Probes::plan(func), entries }
    }

    fn add_baseline(&self, link: &Link, symbol: Symbol, layout: Layout) -> Result<Arc<Baseline>> {
        let tripwires = if self.options.stress { stress::words(layout) } else { 0 };
        let table = self.image().new_table(layout.probe_words + layout.entry_words + tripwires)?;
        let new = Arc::new(Baseline::new(symbol, layout, table));
        self.restore_counts(link, &new);
        // The monitor may have got here first.
        let baseline = lock(&self.bodies)[symbol].baseline.get_or_insert(new.clone()).clone();
        if Arc::ptr_eq(&baseline, &new) {
            lock(&self.counting).push(new);
        }
        Ok(baseline)
    }

    /// The code of `baseline`, linked or compiled if need be. `func` may bring a copy of the canonical body.
    pub(super) fn baseline_code(
        &self,
        link: &Link,
        baseline: &Baseline,
        func: Option<Editor>,
        compilers: &mut Compilers,
    ) -> Result<usize> {
        let is_new = baseline.code.load(Ordering::Acquire) == 0;
        let code = self.counting_code(link, baseline, Role::Baseline, &baseline.code, compilers, func)?;
        for index in (0..baseline.layout.entries).filter(|_| is_new) {
            self.restore_version(link, Job::EnterLoop(baseline.symbol, index), Some(baseline));
        }
        Ok(code)
    }

    /// The way back from optimised code: the rest of the baseline code from the loop entry `index` on.
    pub(super) fn counting_continuation(
        &self,
        baseline: &Baseline,
        index: usize,
        compilers: &mut Compilers,
    ) -> Result<usize> {
        self.counting_code(
            &self.link(),
            baseline,
            Role::Counting(index),
            &baseline.continuations[index],
            compilers,
            None,
        )
    }

    fn counting_code(
        &self,
        link: &Link,
        baseline: &Baseline,
        role: Role,
        known: &AtomicUsize,
        compilers: &mut Compilers,
        func: Option<Editor>,
    ) -> Result<usize> {
        let (started, symbol, table) = (Instant::now(), baseline.symbol, baseline.table.address());
        let linked = Some(known.load(Ordering::Acquire)).filter(|&code| code != 0);
        if let Some(code) = linked.or_else(|| Some(self.restore_code(link, symbol, role, table)?.0)) {
            known.store(code, Ordering::Release);
            return Ok(code);
        }
        self.planned(link, symbol)?;
        let mut func = func.map_or_else(|| self.editable(link, symbol), Ok)?;
        self.instrument(link, baseline, &mut func);
        if let Role::Counting(index) = role {
            func = Editor::new(baseline.plan().entries.continuation(&func, index, Exits::default()));
        }
        let mut event = Event::new(EventKind::Baseline, &link.symbols()[symbol].name);
        let object = self.generate(link, symbol, role, func, compilers, &mut event)?;
        self.memorize(|memory| {
            memory.remember_layout(symbol, baseline.layout);
            memory.remember_code(symbol, role, event.saved(&object, &[]));
        });
        let code;
        (code, event.code_bytes) = self.link_object(link, symbol, role, object, table)?;
        known.store(code, Ordering::Release);
        self.record(event, started);
        Ok(code)
    }

    fn instrument(&self, link: &Link, baseline: &Baseline, func: &mut Editor) {
        let (Plan { probes, entries }, layout) = (baseline.plan(), baseline.layout);
        let table = link.symbols().lookup(COUNTERS).expect("every link declares the counters");
        probes.instrument(func, table);
        entries.add_polls(func, table, layout.probe_words);
        if self.options.stress && self.options.tier == Tier::Adaptive && can_optimize(func) {
            stress::add_tripwires(self, baseline.symbol, func, entries, table, layout.probe_words + layout.entry_words);
        }
    }
}

/// A naked function is all assembly, and has no frame to add anything to.
pub(super) fn can_optimize(func: &Function) -> bool {
    !func.attrs.flags.contains(FnFlags::NAKED)
}
