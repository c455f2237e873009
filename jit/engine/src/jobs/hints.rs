//! What forked children tell their parent, so that it compiles once what each of them would compile again.
//!
//! A child may have fewer rights than its parent, so it leaves only numbers, in a ring that they share: which functions
//! it called, which jobs it did, and their counts. The parent checks each, and makes all code and addresses itself. So
//! a hint that is lost, torn or forged costs only time.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use samovar_ir::{EntityRef, Symbol, SymbolKind};

use super::{Core, bodies, first_call, recall};
use crate::cache::Counts;
use crate::compile::{FirstTier, Job};
use crate::functions::State;
use crate::link::Link;
use crate::process::SharedWords;

/// How many hints the ring holds. Each takes two words, and a word before them counts all that have been left.
const CAPACITY: u64 = 1 << 15;
const INDEX_BITS: u32 = 28;
/// No real count comes near this, and sums of such counts cannot overflow.
const HIGHEST_COUNT: u64 = 1 << 40;

/// One process's view of the ring.
#[derive(Default)]
pub(crate) struct Hints {
    /// Made at the first `fork`.
    ring: OnceLock<Option<SharedWords>>,
    is_child: AtomicBool,
    /// The number of hints that have been followed, and of those that were there at the last `fork`.
    followed: AtomicU64,
    wanted: AtomicU64,
}

/// What a child says of one function.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Hint {
    Called,
    /// The word at that index of its table has that count.
    Count(usize, u64),
    /// The word at that index holds the address of that function.
    Callee(usize, Symbol),
    Recompiled,
    EnteredLoop(usize),
}

/// What came of following hints.
pub(crate) enum Followed {
    /// There are no more.
    All,
    /// A function has been compiled, and there may be more.
    Some,
    /// This job is to be done.
    UpTo(Job),
}

impl Hint {
    fn encode(self, symbol: Symbol) -> [u64; 2] {
        let (kind, index, number) = match self {
            Hint::Called => (1, 0, 0),
            Hint::Count(index, count) => (2, index, count),
            Hint::Callee(index, callee) => (3, index, callee.as_u32().into()),
            Hint::Recompiled => (4, 0, 0),
            Hint::EnteredLoop(index) => (5, index, 0),
        };
        [u64::from(symbol.as_u32()) << 32 | kind << INDEX_BITS | index as u64, number]
    }

    /// Gives nothing unless each symbol is one that `is_function` accepts.
    fn decode([key, number]: [u64; 2], is_function: impl Fn(usize) -> bool) -> Option<(Symbol, Hint)> {
        let function = |number: u64| is_function(number as usize).then(|| Symbol::new(number as usize));
        let index = key as usize % (1 << INDEX_BITS);
        let hint = match key as u32 >> INDEX_BITS {
            1 => Hint::Called,
            2 => Hint::Count(index, number.min(HIGHEST_COUNT)),
            3 => Hint::Callee(index, function(number)?),
            4 => Hint::Recompiled,
            5 => Hint::EnteredLoop(index),
            _ => return None,
        };
        Some((function(key >> 32)?, hint))
    }
}

impl Hints {
    /// Asks for the hints so far to be followed: a process that forks again is likely to go on doing so.
    pub fn before_fork(&self) {
        if let Some(ring) = self.ring.get_or_init(|| SharedWords::new(1 + 2 * CAPACITY as usize).ok()) {
            self.wanted.store(ring[0].load(Relaxed), Relaxed);
        }
    }

    /// Makes this process one that leaves hints.
    pub fn begin_child(&self) {
        self.is_child.store(true, Relaxed);
        self.wanted.store(0, Relaxed);
    }

    /// Tells of the first call of `symbol`.
    pub(super) fn note_call(&self, symbol: Symbol) {
        self.leave(symbol, Hint::Called);
    }

    fn leave(&self, symbol: Symbol, hint: Hint) {
        if let Some(Some(ring)) = self.ring.get().filter(|_| self.is_child.load(Relaxed)) {
            let place = place_of(ring, ring[0].fetch_add(1, Relaxed));
            place.iter().zip(hint.encode(symbol)).for_each(|(word, number)| word.store(number, Relaxed));
        }
    }

    /// Whether there are any to follow.
    pub fn are_waiting(&self) -> bool {
        self.followed.load(Relaxed) < self.wanted.load(Relaxed)
    }

    fn next(&self) -> Option<[u64; 2]> {
        let (ring, wanted) = (self.ring.get()?.as_ref()?, self.wanted.load(Relaxed));
        let position =
            Some(self.followed.load(Relaxed).max(wanted.saturating_sub(CAPACITY))).filter(|&it| it < wanted)?;
        self.followed.store(position + 1, Relaxed);
        Some(place_of(ring, position).each_ref().map(|word| word.load(Relaxed)))
    }
}

fn place_of(ring: &[AtomicU64], position: u64) -> &[AtomicU64; 2] {
    &ring[1..].as_chunks().0[(position % CAPACITY) as usize]
}

/// Tells of `job`, whose code rests on nothing but the counts of its function and of those that were `inlined`.
pub(super) fn note_job(core: &Core, job: Job, inlined: &[u32]) {
    if !core.hints.is_child.load(Relaxed) || !passes_counts(core) {
        return;
    }
    for symbol in inlined.iter().copied().map(Symbol::from_u32).chain([job.symbol()]) {
        let Some(counters) = core.functions().counters(symbol) else { continue };
        let words = recall::kept_words(counters.layout, counters.probe_words());
        let Counts { words, functions } = recall::portable_counts(&core.image(), counters.layout, words);
        for (index, &word) in words.iter().enumerate() {
            match functions.binary_search(&index) {
                Ok(_) => core.hints.leave(symbol, Hint::Callee(index, Symbol::from_u32(word as u32))),
                Err(_) if word > 0 => core.hints.leave(symbol, Hint::Count(index, word)),
                Err(_) => {}
            }
        }
    }
    let hint = if let Job::EnterLoop(_, index) = job { Hint::EnteredLoop(index) } else { Hint::Recompiled };
    core.hints.leave(job.symbol(), hint);
}

/// A profile is of one process alone.
fn passes_counts(core: &Core) -> bool {
    !core.options.keeps_profile && !core.options.only_samples()
}

/// Follows hints up to the first that takes any time.
pub(crate) fn follow(core: &Core) -> Followed {
    while let Some(words) = core.hints.next() {
        let link = core.link();
        let is_function =
            |index| index < link.symbols().symbols().len() && link.defines(Symbol::new(index), SymbolKind::Function);
        if let Some(followed) =
            Hint::decode(words, is_function).and_then(|(it, hint)| follow_one(core, &link, it, hint))
        {
            return followed;
        }
    }
    Followed::All
}

/// A failure is left for whoever calls the function to meet.
fn follow_one(core: &Core, link: &Link, symbol: Symbol, hint: Hint) -> Option<Followed> {
    let counters = || passes_counts(core).then(|| bodies::planned(core, link, symbol).ok())?;
    let set = |index: usize, word: u64| {
        let counters = counters().filter(|counters| index < counters.layout.first_value_word())?;
        counters.probe_words()[index].store(word, Relaxed);
        None
    };
    let job = match hint {
        Hint::Called if core.functions().state(symbol) != State::Unseen => return None,
        // A thread of the program may be making its first call too, and such a function must not get two versions.
        Hint::Called if bodies::planned(core, link, symbol).ok()?.layout.needs_one_version => return None,
        Hint::Called => {
            return first_call::ensure_code(core, link, symbol, &mut FirstTier::default()).ok().map(|_| Followed::Some);
        }
        Hint::Count(index, count) => return set(index, count),
        Hint::Callee(index, callee) => {
            let address = core.image().place(link, callee).ok()?;
            return set(index, address as u64);
        }
        Hint::Recompiled => counters().map(|_| Job::Recompile(symbol))?,
        Hint::EnteredLoop(index) => (index < counters()?.layout.entries).then_some(Job::EnterLoop(symbol, index))?,
    };
    core.functions().version(job).is_none().then_some(Followed::UpTo(job))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_that_names_no_function_is_dropped() {
        let [known, unknown] = [3, 4].map(Symbol::from_u32);
        let decode = |words| Hint::decode(words, |index| index == known.index());
        for hint in [Hint::Called, Hint::Count(7, 9), Hint::Callee(7, known), Hint::Recompiled, Hint::EnteredLoop(2)] {
            assert_eq!([known, unknown].map(|it| decode(hint.encode(it))), [Some((known, hint)), None]);
        }
        assert_eq!([Hint::Callee(7, unknown).encode(known), [u64::MAX; 2], [0; 2]].map(decode), [None; 3]);
    }

    #[test]
    fn only_the_latest_hints_from_before_the_last_fork_are_followed() {
        let hints = Hints::default();
        hints.before_fork();
        hints.begin_child();
        (0..CAPACITY + 5).for_each(|count| hints.leave(Symbol::from_u32(0), Hint::Count(0, count)));
        assert_eq!(hints.next(), None);
        hints.before_fork();
        assert!(std::iter::from_fn(|| hints.next()).map(|[_, count]| count).eq(5..CAPACITY + 5));
    }
}
