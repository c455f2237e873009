//! Making the first version of a function: compiled quickly, with counters, and with polls at its loops.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use samovar_ir::{Editor, FnFlags, Function, Symbol};
use samovar_opt::{Exits, LoopEntries};
use samovar_profile::Probes;

use super::counters::Plan;
use super::{Baseline, Compiled, Compilers, Layout, Role, tripwires};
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
        Plan {
            probes: if self.options.only_samples() { Probes::plan_sampled(func) } else { Probes::plan(func) },
            entries,
        }
    }

    fn add_baseline(&self, link: &Link, symbol: Symbol, layout: Layout) -> Result<Arc<Baseline>> {
        let tripwires = if self.options.deterministic.is_some() { tripwires::words(layout) } else { 0 };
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
        let code = once(&baseline.code, || match self.restore_batch(link, baseline.symbol) {
            Some(()) => Ok(baseline.code.load(Ordering::Acquire)),
            None => self.counting_code(link, baseline, Role::Baseline, compilers, || match func {
                Some(func) => Ok(self.instrumented(link, baseline, func, COUNTERS[0], None)),
                None => self.instrumented_anew(link, baseline, None),
            }),
        })?;
        for job in (0..baseline.layout.entries).map(|index| Job::EnterLoop(baseline.symbol, index)) {
            if self.version(job).is_none() {
                self.restore_version(link, job, Some(baseline));
            }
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
        let link = self.link();
        let body = || {
            let whole = self.instrumented_anew(&link, baseline, Some(index))?;
            Ok(Editor::new(baseline.plan().entries.continuation(&whole, index, Exits::default())))
        };
        once(&baseline.continuations[index], || {
            self.counting_code(&link, baseline, Role::Counting(index), compilers, body)
        })
    }

    /// Links the code for `role` from the cache, or else compiles it from `body`.
    fn counting_code(
        &self,
        link: &Link,
        baseline: &Baseline,
        role: Role,
        compilers: &mut Compilers,
        body: impl FnOnce() -> Result<Editor>,
    ) -> Result<usize> {
        let (started, symbol, counters) = (Instant::now(), baseline.symbol, baseline.table.address());
        if let Some((code, _)) = self.restore_code(link, symbol, role, counters) {
            return Ok(code);
        }
        let mut event = Event::new(EventKind::Baseline, &link.symbols()[symbol].name);
        let (object, map) = self.generate_for(link, symbol, role, vec![body()?], compilers, &mut event)?;
        let compiled = Compiled { object, map, size: event.instructions, ..Compiled::default() };
        self.memorize(|memory| {
            memory.remember_layout(symbol, baseline.layout);
            memory.remember_code(symbol, role, compiled.clone());
        });
        let code;
        (code, event.code_bytes) = self.link_compiled(link, symbol, role, compiled, counters)?;
        self.record(event, started);
        Ok(code)
    }

    fn instrumented_anew(&self, link: &Link, baseline: &Baseline, entered: Option<usize>) -> Result<Editor> {
        self.planned(link, baseline.symbol)?;
        Ok(self.instrumented(link, baseline, self.editable(link, baseline.symbol)?, COUNTERS[0], entered))
    }

    /// `func`, a copy of the canonical body, with its counters and polls in the table that goes by the name `table`.
    pub(super) fn instrumented(
        &self,
        link: &Link,
        baseline: &Baseline,
        mut func: Editor,
        table: &str,
        entered: Option<usize>,
    ) -> Editor {
        let (Plan { probes, entries }, layout) = (baseline.plan(), baseline.layout);
        let table = link.symbols().lookup(table).expect("every link declares the counters");
        probes.instrument(&mut func, table);
        entries.add_polls(&mut func, table, layout.probe_words, entered);
        if self.options.deterministic.is_some() && self.options.tier == Tier::Adaptive && can_optimize(&func) {
            tripwires::add_tripwires(
                self,
                baseline.symbol,
                &mut func,
                entries,
                table,
                layout.probe_words + layout.entry_words,
            );
        }
        func
    }
}

/// The code in `known`, which `make` gives if there is none. Two threads may both make it, and either result will do.
fn once(known: &AtomicUsize, make: impl FnOnce() -> Result<usize>) -> Result<usize> {
    match known.load(Ordering::Acquire) {
        0 => make().inspect(|&code| known.store(code, Ordering::Release)),
        code => Ok(code),
    }
}

/// A naked function is all assembly, and has no frame to add anything to.
pub(super) fn can_optimize(func: &Function) -> bool {
    !func.attrs.flags.contains(FnFlags::NAKED)
}
