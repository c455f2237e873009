//! Finding the sequence that a dispatching switch keeps repeating, from windows of its operands.

use indexmap::IndexMap;
use samovar_ir::Path;

/// What a window holds where the loop was entered.
pub(crate) const ENTERED: u64 = u64::MAX;
/// A window holds each operand in the bits below this one, and above them any word that it was decoded from.
pub(crate) const WORD_SHIFT: u32 = 32;
/// The most sequences that are told apart.
const MOST_SEQUENCES: usize = 8;
/// The share of a window that must repeat what came one period before, for it to be a cycle.
const REGULARITY: f64 = 0.9;
/// A window is copied while the program may be writing it, so a share this close to all is taken for all.
const NEARLY_ALL: f64 = 0.97;

/// What was seen at one switch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sequences {
    /// The dispatches that followed each sequence, and whether that is a cycle.
    seen: IndexMap<(Vec<u64>, bool), f64>,
    total: f64,
    /// The probe's count at the last snapshot.
    recorded: u64,
}

impl Sequences {
    /// Lets `window` stand for the dispatches by which the probe's count has grown to `recorded`.
    pub fn sample(&mut self, recorded: u64, window: &[u64]) {
        if let fresh @ 1.. = recorded.saturating_sub(std::mem::replace(&mut self.recorded, recorded)) {
            self.add(window, fresh as f64);
        }
    }

    fn add(&mut self, window: &[u64], weight: f64) {
        let runs: Vec<&[u64]> = window.split(|&word| word == ENTERED).collect();
        // The first and the last run are cut off by the window.
        if let [_, whole @ .., _] = &runs[..]
            && !whole.is_empty()
        {
            let length: usize = whole.iter().map(|run| run.len()).sum();
            whole.iter().for_each(|run| self.vote(run, false, weight * run.len() as f64 / length.max(1) as f64));
        } else if let Some((cycle, regularity)) =
            runs.iter().max_by_key(|run| run.len()).and_then(|run| find_cycle(run))
        {
            self.vote(&cycle, true, weight * regularity);
        }
        self.total += weight;
    }

    fn vote(&mut self, steps: &[u64], repeats: bool, weight: f64) {
        let sequence = (steps.to_vec(), repeats);
        if !steps.is_empty() && (self.seen.len() < MOST_SEQUENCES || self.seen.contains_key(&sequence)) {
            *self.seen.entry(sequence).or_default() += weight;
        }
    }

    /// What makes `path` the commonest again.
    pub fn of(path: Path) -> Sequences {
        let words = path.words.iter().copied().chain(std::iter::repeat(0));
        let steps = path.steps.iter().zip(words).map(|(&step, word)| u64::from(word) << WORD_SHIFT | u64::from(step));
        let seen = IndexMap::from([((steps.collect(), path.repeats), f64::from(path.share.min(1.0)))]);
        Sequences { seen, total: 1.0, recorded: 0 }
    }

    pub fn has_seen_any(&self) -> bool {
        self.total > 0.0
    }

    /// Forgets the sequences, but not how far the probe has been read.
    pub fn forget(&mut self) {
        *self = Sequences { recorded: self.recorded, ..Sequences::default() };
    }

    /// Takes the sequences of `older`, if nothing has been seen here.
    pub fn fall_back_on(&mut self, older: &Sequences) {
        if self.total == 0.0 {
            *self = Sequences { recorded: self.recorded, ..older.clone() };
        }
    }

    /// The sequence that most dispatches followed, if there is one.
    pub fn commonest(&self) -> Option<Path> {
        let ((steps, repeats), weight) = self.seen.iter().max_by(|one, other| one.1.total_cmp(other.1))?;
        let share = Some(weight / self.total).filter(|&share| share > 0.5)?;
        let share = if share < NEARLY_ALL { share as f32 } else { 1.0 };
        let has_words = steps.iter().any(|step| step >> WORD_SHIFT != 0);
        let words = steps.iter().filter(|_| has_words).map(|step| (step >> WORD_SHIFT) as u32).collect();
        Some(Path { steps: steps.iter().map(|&step| step as u32).collect(), words, repeats: *repeats, share })
    }
}

/// The shortest cycle that `run` goes round, and the share of `run` that follows it.
fn find_cycle(run: &[u64]) -> Option<(Vec<u64>, f64)> {
    (1..=run.len() / 3).find_map(|period| {
        let rounds = run.chunks_exact(period);
        let middle = rounds.clone().nth(rounds.len() / 2)?;
        let regularity = rounds.clone().filter(|&round| round == middle).count() as f64 / rounds.len() as f64;
        (regularity >= REGULARITY).then(|| (canonical_rotation(middle), regularity))
    })
}

/// The same cycle from one of its rarest steps, wherever the window began.
fn canonical_rotation(cycle: &[u64]) -> Vec<u64> {
    let rotations = (0..cycle.len()).map(|start| [&cycle[start..], &cycle[..start]].concat());
    let ranked = rotations.map(|steps| (cycle.iter().filter(|&&step| step == steps[0]).count(), steps));
    ranked.min().map(|(_, steps)| steps).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commonest(windows: &[&[u64]]) -> Option<Path> {
        let mut sequences = Sequences::default();
        windows.iter().for_each(|window| sequences.add(window, 1000.0));
        sequences.commonest()
    }

    #[test]
    fn finds_the_run_between_entries() {
        let window = [2, 0, ENTERED, 1, 1, 2, 0, ENTERED, 1, 1, 2, 0, ENTERED, 1];
        assert_eq!(
            commonest(&[&window]),
            Some(Path { steps: vec![1, 1, 2, 0], words: vec![], repeats: false, share: 1.0 })
        );
    }

    #[test]
    fn finds_one_cycle_wherever_the_windows_begin() {
        let run = [5, 5, 9, 7].repeat(20);
        assert_eq!(
            commonest(&[&run, &run[1..]]),
            Some(Path { steps: vec![7, 5, 5, 9], words: vec![], repeats: true, share: 1.0 })
        );
    }

    #[test]
    fn finds_nothing_in_what_does_not_repeat() {
        assert_eq!(commonest(&[&(0..200).map(|step| step * step * step / 1000 % 7).collect::<Vec<_>>()]), None);
        assert_eq!(commonest(&[&[ENTERED, 1, 2, ENTERED, 2, 1, ENTERED, 3, 3, ENTERED]]), None);
    }
}
