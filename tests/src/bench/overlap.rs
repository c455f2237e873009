//! How well the edge counts of one profile file agree with those of another.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::artifacts::read;

/// The edge counts in a profile file.
#[derive(Deserialize)]
pub(super) struct EdgeCounts {
    /// By name and then by hash.
    functions: BTreeMap<String, BTreeMap<String, Body>>,
}

#[derive(Deserialize)]
struct Body {
    edges: Vec<f64>,
    #[serde(default)]
    instructions: f64,
}

impl EdgeCounts {
    pub(super) fn read(path: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&read(path)?)?)
    }

    /// The edges of each body, with those that `other` has for it.
    fn beside<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a [f64], &'a [f64])> {
        self.functions.iter().flat_map(move |(name, bodies)| {
            bodies.iter().map(move |(hash, body)| {
                let theirs = other.functions.get(name).and_then(|bodies| bodies.get(hash));
                (&body.edges[..], theirs.map_or(&[][..], |body| &body.edges))
            })
        })
    }

    fn total(&self) -> f64 {
        self.functions.values().flat_map(BTreeMap::values).flat_map(|body| &body.edges).sum()
    }

    /// The overlap with `inferred` when each count is divided by the sum of all in its file.
    pub(super) fn overlap_in_program(&self, inferred: &Self) -> f64 {
        let totals = (self.total(), inferred.total());
        self.beside(inferred).map(|(exact, inferred)| overlap(exact, inferred, totals)).sum()
    }

    /// The mean overlap when each count is divided by the sum in its function. Functions weigh as their exact sums do.
    pub(super) fn overlap_in_functions(&self, inferred: &Self) -> f64 {
        let weighted = self.beside(inferred).map(|(exact, inferred)| {
            let totals = (exact.iter().sum(), inferred.iter().sum());
            totals.0 * overlap(exact, inferred, totals)
        });
        weighted.sum::<f64>() / self.total()
    }

    /// Each function's share of all the instructions run.
    fn shares(&self) -> BTreeMap<&str, f64> {
        let work = |bodies: &BTreeMap<String, Body>| bodies.values().map(|body| body.instructions).sum::<f64>();
        let total = self.functions.values().map(work).sum::<f64>().max(1.0);
        self.functions.iter().map(|(name, bodies)| (name.as_str(), work(bodies) / total)).collect()
    }

    /// Which of the `hottest` functions here has the most different share in `other`, and that difference.
    pub(super) fn largest_error_in_share(&self, other: &Self, hottest: usize) -> Option<(&str, f64)> {
        let (mut ours, theirs): (Vec<_>, _) = (self.shares().into_iter().collect(), other.shares());
        ours.sort_by(|first, second| second.1.total_cmp(&first.1));
        let error = |(name, share): (_, f64)| (name, (share - theirs.get(name).unwrap_or(&0.0)).abs());
        ours.into_iter().take(hottest).map(error).max_by(|first, second| first.1.total_cmp(&second.1))
    }
}

fn overlap(left: &[f64], right: &[f64], totals: (f64, f64)) -> f64 {
    left.iter().zip(right).map(|(left, right)| (left / totals.0.max(1.0)).min(right / totals.1.max(1.0))).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_function_that_was_missed_counts_against_both_measures() -> Result<()> {
        let exact: EdgeCounts =
            from_value(json!({"functions": {"f": {"1": {"edges": [3, 1]}}, "g": {"2": {"edges": [4]}}}}))?;
        let inferred = from_value(json!({"functions": {"f": {"1": {"edges": [10, 10]}}}}))?;
        assert_eq!((exact.overlap_in_program(&inferred), exact.overlap_in_functions(&inferred)), (0.5, 0.375));
        Ok(())
    }

    #[test]
    fn only_the_hottest_functions_have_their_shares_compared() -> Result<()> {
        let profile = |works: [u32; 3]| {
            let [f, g, h] = works.map(|work| json!({"1": {"edges": [], "instructions": work}}));
            from_value::<EdgeCounts>(json!({"functions": {"f": f, "g": g, "h": h}}))
        };
        assert_eq!(profile([1, 5, 2])?.largest_error_in_share(&profile([8, 6, 2])?, 2), Some(("g", 0.25)));
        Ok(())
    }
}
