//! What a failed check reports.

use std::fmt;

use super::Case;
use crate::{Module, text};

/// What is required of a transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// It does not panic.
    Completes,
    /// Its result verifies, and it reports no error.
    Verifies,
    /// Its result does only what its source may do.
    Refines,
    /// What enters each block also leaves it.
    ConservesFlow,
    /// The counts of a block's copies sum to that of the original.
    KeepsCountSums,
    /// Counts claim neither less nor more trust than those that they come from.
    KeepsCountQuality,
}

/// The smallest case found on which a transform is wrong. It prints as a `.sir` file, with the rest in comments.
#[derive(Clone)]
pub struct Failure {
    /// What does not hold.
    pub property: Property,
    /// How that shows.
    pub reason: String,
    /// The case, with its profile written onto it.
    pub case: Case,
    /// What the transform made of it, if that verifies.
    pub result: Option<Module>,
    /// The seed with which this is the first case.
    pub seed: u64,
    /// The command that runs the transform on the case, if there is one.
    pub replay: Option<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comment = |f: &mut fmt::Formatter, text: &str| text.lines().try_for_each(|line| writeln!(f, "; {line}"));
        let headline = match self.property {
            Property::Completes => "The transform panics",
            Property::Verifies => "The result is not valid",
            Property::Refines => "The result behaves differently",
            Property::ConservesFlow => "The result's counts do not conserve flow",
            Property::KeepsCountSums => "Counts were made or lost",
            Property::KeepsCountQuality => "The quality of counts has changed",
        };
        comment(f, &format!("{headline}: {}", self.reason))?;
        comment(f, &format!("Find it again with SAMOVAR_SEED={} SAMOVAR_CASES=1.", self.seed))?;
        if let Some(replay) = &self.replay {
            comment(f, &format!("Or save this as case.sir and run: {replay}"))?;
        }
        write!(f, "{:?}", self.case)?;
        self.result.as_ref().map_or(Ok(()), |result| comment(f, &format!("\nThe result:\n{}", text::print(result))))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Failure {}
