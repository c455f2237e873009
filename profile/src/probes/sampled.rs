//! Probes for a function that is sampled in place of being counted.
//!
//! Its code records values as ever, but counts nothing. At its entry and at each header it only sets a *mark*, which
//! tells that it has been there since the last look, so that a stuck frame can be told from fresh calls. After the marks
//! come the *tallies*, which only the reader of samples writes: the time in slow code, and each block's work.

use std::sync::atomic::{AtomicU64, Ordering};

use samovar_ir::{Block, EntityRef, EntitySet, Function, SecondaryMap};

use super::{Probes, Site};
use crate::Profile;
use crate::infer::infer_among;

/// A mark is the low byte of its word. The rest of the word counts the looks that found it set.
const MARK: u64 = 0xff;
/// A tally counts instructions in lots of this many, which is about what one step of a counter stands for.
const LOT: f64 = 8.0;
/// About the work that one sample stands for while slow code is busy.
const PERIOD: f64 = 330_000.0;

impl Probes {
    /// Plans probes for `func` that have no counters, and take their counts from [samples](Self::add_sample).
    pub fn plan_sampled(func: &Function) -> Probes {
        let mut probes = Probes::plan(func);
        probes.counted.truncate(probes.headers + 1);
        Probes { tallies: func.block_limit() + 1, derived: Vec::new(), ..probes }
    }

    /// Whether they were [planned for samples](Self::plan_sampled).
    pub fn is_sampled(&self) -> bool {
        self.tallies > 0
    }

    /// Credits `block` with `work`, of which `own_work` was done in the probed code and not in an optimised copy.
    pub fn add_sample(&self, table: &[AtomicU64], block: Block, work: f64, own_work: f64) {
        let tallies = &table[self.counted.len()..][..self.tallies];
        for (index, work) in [(0, own_work), (block.index() + 1, work)] {
            tallies.get(index).inspect(|tally| _ = tally.fetch_add((work / LOT) as u64, Ordering::Relaxed));
        }
    }

    /// Clears the marks that are set, each of which then reads as one more entry or run of its header.
    pub fn collect_marks(&self, table: &[AtomicU64]) {
        for word in table[..self.counted.len()].iter().filter(|_| self.is_sampled()) {
            let seen = word.load(Ordering::Relaxed);
            if seen & MARK != 0 {
                word.store((seen | MARK) + 1, Ordering::Relaxed);
            }
        }
    }

    /// What the word of the entry or of a header says.
    pub(super) fn passages(&self, word: u64) -> u64 {
        if self.is_sampled() { word.div_ceil(MARK + 1) } else { word }
    }

    pub(super) fn sampled_work(&self, table: &[u64]) -> f64 {
        table[self.counted.len()] as f64 * LOT
    }

    pub(super) fn infer(&self, func: &Function, table: &[u64]) -> Profile {
        let tallies = &table[self.counted.len() + 1..][..self.tallies - 1];
        let work: SecondaryMap<Block, f64> = func.blocks().map(|it| (it, tallies[it.index()] as f64 * LOT)).collect();
        let mut unreached = EntitySet::new();
        unreached.extend(self.counted.iter().zip(table).filter_map(|(link, &mark)| match link.site {
            Site::Header(header) if mark == 0 && work[header] == 0.0 => Some(header),
            _ => None,
        }));
        let samples = work.iter().map(|(block, work)| (block, work / PERIOD)).collect();
        infer_among(func, &samples, PERIOD, &unreached)
    }
}
