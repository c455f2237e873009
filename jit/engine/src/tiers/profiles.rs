//! Profile files: starting from one, and making one.

use samovar_ir::{EntityRef, Function, Symbol};
use samovar_profile::{Mismatch, ProfileFile};

use crate::runtime::Runtime;
use crate::{Event, EventKind, Link, Result, lock};

impl Runtime {
    /// `canonical` with the counts that the given profile has for it. A body that has changed is reported once.
    pub(super) fn imported(&self, link: &Link, symbol: Symbol, canonical: &Function) -> Option<Function> {
        let outcome = self.options.profile.as_ref()?.annotate(link.symbols(), (symbol, canonical));
        if matches!(outcome, Err(Mismatch::Changed))
            && !std::mem::replace(&mut lock(&self.bodies)[symbol].has_stale_profile, true)
        {
            self.record(Event::new(EventKind::StaleProfile, &link.symbols()[symbol].name), std::time::Instant::now());
        }
        outcome.ok()
    }

    /// The instructions that the given profile says `symbol` ran.
    pub(super) fn imported_work(&self, link: &Link, symbol: Symbol) -> f64 {
        let imported = || self.imported(link, symbol, &*self.canonical(link, symbol).ok()?);
        self.options.profile.as_ref().and_then(|_| imported()).map_or(0.0, |func| func.work())
    }

    /// All that has been counted so far, with the tiering events.
    pub fn export_profile(&self) -> Result<ProfileFile> {
        let baselines = lock(&self.counting).clone();
        let (link, mut file) = (self.link(), ProfileFile::default());
        self.collect_samples(&link);
        for baseline in baselines.iter().filter(|baseline| baseline.calls() > 0) {
            self.planned(&link, baseline.symbol)?;
            let canonical = self.canonical(&link, baseline.symbol)?;
            let (profile, values) = baseline.profile(&canonical);
            file.add(link.symbols(), (baseline.symbol, &canonical), &profile, &values, |address| {
                self.callee_at(&link, address)
            });
        }
        file.events = lock(&self.events).clone();
        Ok(file)
    }

    /// The program may already be calling functions that were added after `link`.
    pub(super) fn callee_at(&self, link: &Link, address: u64) -> Option<Symbol> {
        self.image()
            .function_with_address(address as usize)
            .filter(|callee| callee.index() < link.symbols().symbols().len())
    }
}
