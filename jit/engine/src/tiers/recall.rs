//! Starting from what earlier runs left in the cache, and leaving it more.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use samovar_ir::Symbol;

use super::{Baseline, Compiled, Role, Version};
use crate::cache::{Counts, Memory};
use crate::runtime::Runtime;
use crate::{Job, Link, lock};

impl Runtime {
    /// Asks the cache something, if there is one.
    pub fn recollect<T>(&self, ask: impl FnOnce(&Memory) -> Option<T>) -> Option<T> {
        lock(&self.memory).as_ref().and_then(ask)
    }

    /// Tells the cache something, if there is one.
    pub fn memorize(&self, tell: impl FnOnce(&mut Memory)) {
        if let Some(memory) = &mut *lock(&self.memory) {
            tell(memory);
        }
    }

    /// Opens the cache for `link`. Only a sealed program has all of its inputs, and so a key.
    pub fn recall(&self, link: &Link) {
        let options = &self.options;
        // These are for watching the optimiser at work, or choose what it sees.
        let is_plain = options.deterministic.is_none()
            && options.observer.is_none()
            && options.profile.is_none()
            && !options.keeps_profile;
        let cache = options.cache.as_ref().filter(|_| options.sealed && is_plain && !self.is_debugged);
        *lock(&self.memory) = cache.and_then(|cache| Memory::recall(cache, link, options));
    }

    /// Links the cached code for `role` against the table at `counters`. Gives its address, and what it was made of.
    pub(super) fn restore_code(
        &self,
        link: &Link,
        symbol: Symbol,
        role: Role,
        counters: usize,
    ) -> Option<(usize, Compiled)> {
        let saved = self.recollect(|memory| memory.code(symbol, role).cloned())?;
        let summary = Compiled { size: saved.size, inlined: saved.inlined.clone(), ..Compiled::default() };
        let (code, _) = self.link_compiled(link, symbol, role, saved, counters).ok()?;
        lock(&self.stats).cached_functions += 1;
        Some((code, summary))
    }

    /// Swaps in the cached result of `job`, and says whether there was one.
    pub(super) fn restore_version(&self, link: &Link, job: Job, baseline: Option<&Baseline>) -> bool {
        let restore = || {
            self.recollect(|memory| memory.code(job.symbol(), job.into()).map(drop))?;
            let table = self.new_version_table(baseline).ok()?;
            let (code, Compiled { size, inlined, .. }) =
                self.restore_code(link, job.symbol(), job.into(), table.address())?;
            let inlined = inlined.into_iter().map(Symbol::from_u32).collect();
            self.swap_in(link, Arc::new(Version { job, generation: 0, size, inlined, table }), code, baseline).ok()
        };
        restore().is_some()
    }

    /// Fills the probes of a new baseline with what earlier runs counted.
    pub(super) fn restore_counts(&self, link: &Link, baseline: &Baseline) {
        let Some(Counts { mut words, functions }) = self.recollect(|memory| memory.counts(baseline.symbol).cloned())
        else {
            return;
        };
        for index in functions {
            words[index] = self.image().place(link, Symbol::from_u32(words[index] as u32)).unwrap_or(0) as u64;
        }
        baseline.probe_words().iter().zip(words).for_each(|(word, value)| word.store(value, Ordering::Relaxed));
    }

    /// Writes the cache. A failure only means that the next run starts cold.
    pub fn save_cache(&self) {
        if lock(&self.memory).is_none() {
            return;
        }
        let baselines = lock(&self.counting).clone();
        let counts =
            baselines.iter().filter(|it| it.calls() > 0).map(|it| (it.symbol, self.portable_counts(it))).collect();
        self.memorize(|memory| _ = memory.save(counts));
    }

    fn portable_counts(&self, baseline: &Baseline) -> Counts {
        let mut counts = Counts { words: Vec::new(), functions: Vec::new() };
        baseline.read_counters(&mut counts.words);
        for (index, word) in counts.words.iter_mut().enumerate().skip(baseline.layout.counters) {
            if let Some(function) = self.image().function_with_address(*word as usize) {
                *word = function.as_u32().into();
                counts.functions.push(index);
            }
        }
        counts
    }
}
