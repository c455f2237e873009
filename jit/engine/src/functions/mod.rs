//! What the engine holds of each function: its [`State`], its body and counters, and its versions by key.

mod counters;
mod state;
mod version;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use samovar_ir::{Function, SecondaryMap, Symbol};
use samovar_profile::{AddressMap, Homes, Label};

pub(crate) use counters::{Counters, work_of};
pub(crate) use state::{State, Transition};
pub(crate) use version::Version;

use crate::Result;
use crate::compile::Job;
use crate::image::Image;
use crate::link::Link;

/// Every function that has been called or read.
#[derive(Default)]
pub(crate) struct Functions {
    entries: SecondaryMap<Symbol, Entry>,
    /// Every function that counts, in order of first call.
    counting: Vec<Arc<Counters>>,
    /// The latest version that each job made.
    versions: IndexMap<Job, Arc<Version>>,
    /// The code whose samples are of use, by its start.
    mapped: BTreeMap<usize, MappedCode>,
    pub homes: Homes,
}

#[derive(Clone, Default)]
struct Entry {
    state: State,
    /// Never changed, as counters, loop entries and profiles all refer to its handles. Most bodies are not kept.
    canonical: Option<Arc<Function>>,
    counters: Option<Arc<Counters>>,
    has_stale_profile: bool,
}

struct MappedCode {
    end: usize,
    map: AddressMap,
    version: Option<Arc<Version>>,
}

impl Functions {
    pub fn state(&self, symbol: Symbol) -> State {
        self.entries[symbol].state
    }

    /// Moves `symbol` to its next state, and makes its stub agree.
    pub fn apply(&mut self, symbol: Symbol, transition: Transition, image: &mut Image, link: &Link) -> Result<()> {
        let next = self.state(symbol).after(transition);
        match next.code() {
            Some(code) => image.redirect(link, symbol, code)?,
            None => image.withdraw(link, symbol)?,
        }
        self.entries[symbol].state = next;
        Ok(())
    }

    /// As [`apply`](Self::apply), where the stub agrees already.
    pub fn note(&mut self, symbol: Symbol, transition: Transition) {
        self.entries[symbol].state = self.state(symbol).after(transition);
    }

    /// Forgets `symbol`, whose input has been refused after all.
    pub fn forget(&mut self, symbol: Symbol) {
        self.entries[symbol] = Entry::default();
    }

    pub fn canonical(&self, symbol: Symbol) -> Option<Arc<Function>> {
        self.entries[symbol].canonical.clone()
    }

    /// Keeps `func` as the canonical body of `symbol`, unless another thread has been quicker. Gives the one that is kept.
    pub fn keep_canonical(&mut self, symbol: Symbol, func: Function) -> Arc<Function> {
        self.entries[symbol].canonical.get_or_insert_with(|| Arc::new(func)).clone()
    }

    pub fn counters(&self, symbol: Symbol) -> Option<Arc<Counters>> {
        self.entries[symbol].counters.clone()
    }

    /// As [`keep_canonical`](Self::keep_canonical), for counters.
    pub fn keep_counters(&mut self, counters: Counters) -> Arc<Counters> {
        let kept = self.entries[counters.symbol].counters.get_or_insert_with(|| {
            self.counting.push(Arc::new(counters));
            self.counting[self.counting.len() - 1].clone()
        });
        kept.clone()
    }

    pub fn all_counters(&self) -> &[Arc<Counters>] {
        &self.counting
    }

    pub fn version(&self, job: Job) -> Option<Arc<Version>> {
        self.versions.get(&job).cloned()
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.versions.values().map(|version| &**version)
    }

    /// Makes `version`, whose code starts at `code`, the latest of its job. Frames that can leave the one before do.
    pub fn add_version(&mut self, version: Arc<Version>, code: usize) {
        self.versions.insert(version.job, version).inspect(|previous| previous.set_successor(code));
    }

    /// Notes that the profile that was given does not fit `symbol`, and says whether that is news.
    pub fn note_stale_profile(&mut self, symbol: Symbol) -> bool {
        !std::mem::replace(&mut self.entries[symbol].has_stale_profile, true)
    }

    /// Makes the samples in `code` count. It is baseline code, or part of `version`.
    pub fn map_code(&mut self, code: Range<usize>, map: AddressMap, version: Option<&Arc<Version>>) {
        self.mapped.insert(code.start, MappedCode { end: code.end, map, version: version.cloned() });
    }

    /// What is known of the code at `address`.
    pub fn label_at(&self, address: usize) -> Option<(Label, Option<Arc<Version>>)> {
        let (start, code) = self.mapped.range(..=address).next_back().filter(|(_, code)| address < code.end)?;
        Some((code.map.label(address - start)?, code.version.clone()))
    }
}
