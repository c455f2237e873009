//! What tells the versions of one function apart.

use samovar_ir::Symbol;
use serde::{Deserialize, Serialize};

/// One piece of optimising work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// Optimise the function, so that later calls run the new code.
    Recompile(Symbol),
    /// Optimise the rest of the function from the loop at that index, so that running frames move into it.
    EnterLoop(Symbol, usize),
}

impl Job {
    /// The function that the job is about.
    pub fn symbol(self) -> Symbol {
        let (Job::Recompile(symbol) | Job::EnterLoop(symbol, _)) = self;
        symbol
    }
}

/// What a piece of code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Role {
    Baseline,
    /// Baseline code from the loop entry at that index on.
    Counting(usize),
    Optimized,
    /// Optimised code from the loop entry at that index on.
    Loop(usize),
    /// The region at that index of optimised code, which has never run and is compiled quickly.
    Unseen(usize),
}

impl From<Job> for Role {
    fn from(job: Job) -> Role {
        match job {
            Job::Recompile(_) => Role::Optimized,
            Job::EnterLoop(_, index) => Role::Loop(index),
        }
    }
}

impl Role {
    pub fn is_optimized(self) -> bool {
        matches!(self, Role::Optimized | Role::Loop(_))
    }

    /// Whether the code runs the function from its start.
    pub fn is_whole(self) -> bool {
        matches!(self, Role::Baseline | Role::Optimized)
    }

    /// The function's own name stands for its stub.
    pub fn code_name(self, function: &str) -> String {
        match self {
            Role::Baseline => format!("{function}.baseline"),
            Role::Unseen(index) => format!("{function}.cold.{index}"),
            Role::Counting(index) => format!("{function}.baseline.loop.{index}"),
            Role::Optimized => format!("{function}.optimized"),
            Role::Loop(index) => format!("{function}.loop.{index}"),
        }
    }
}
