//! The state machine of one function: where its calls go, and what can change that.
//!
//! ```text
//! Unseen ──Count──▶ Counting ──Optimize──▶ Optimized ◀──EndRecount── Recounting
//!    │               │    ▲                 ▲   ▲  └───StartRecount───▶
//!    │             Hold Release             │   │
//!    │               ▼    │                 │   │
//!    │                Held ───Optimize──────┘   │
//!    └────────────────────────Optimize──────────┘
//! ```

/// Where the calls of a function go. Each number is the address of some code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum State {
    /// To the first-call path, which compiles it.
    #[default]
    Unseen,
    /// To its baseline code.
    Counting(usize),
    /// To the first-call path, where they wait for a job. If that fails they go to this baseline code again.
    Held(usize),
    /// To optimised code.
    Optimized(usize),
    /// To its baseline code for a moment, after which they go back.
    Recounting { counting: usize, optimized: usize },
}

/// Something that happens to a function.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transition {
    Count(usize),
    Optimize(usize),
    Hold,
    Release,
    StartRecount(usize),
    EndRecount,
}

impl State {
    /// The state after `transition`. One that does not apply changes nothing, as threads may come in any order.
    pub fn after(self, transition: Transition) -> State {
        use {State::*, Transition::*};
        match (self, transition) {
            (Unseen, Count(code) | StartRecount(code)) | (Held(code), Release) => Counting(code),
            (Counting(code), Hold) => Held(code),
            (Recounting { counting, .. }, Optimize(optimized)) | (Optimized(optimized), StartRecount(counting)) => {
                Recounting { counting, optimized }
            }
            (_, Optimize(code)) | (Recounting { optimized: code, .. }, EndRecount) => Optimized(code),
            _ => self,
        }
    }

    /// The code that calls go straight to.
    pub fn code(self) -> Option<usize> {
        match self {
            State::Unseen | State::Held(_) => None,
            State::Counting(code) | State::Optimized(code) | State::Recounting { counting: code, .. } => Some(code),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Transition::*;
    use super::*;

    fn code_after(transitions: &[Transition]) -> Option<usize> {
        transitions.iter().fold(State::Unseen, |state, &transition| state.after(transition)).code()
    }

    #[test]
    fn late_baseline_code_does_not_replace_optimised_code() {
        assert_eq!(code_after(&[Optimize(2), Count(1)]), Some(2));
    }

    #[test]
    fn held_calls_go_on_whether_the_job_works_or_not() {
        assert_eq!(code_after(&[Count(1), Hold]), None);
        assert_eq!(code_after(&[Count(1), Hold, Release]), Some(1));
        assert_eq!(code_after(&[Count(1), Hold, Optimize(2), Release]), Some(2));
    }

    #[test]
    fn a_recount_ends_in_the_newest_optimised_code() {
        assert_eq!(code_after(&[Optimize(2), StartRecount(1), Optimize(3)]), Some(1));
        assert_eq!(code_after(&[Optimize(2), StartRecount(1), Optimize(3), EndRecount]), Some(3));
        assert_eq!(code_after(&[StartRecount(1), EndRecount]), Some(1));
    }
}
