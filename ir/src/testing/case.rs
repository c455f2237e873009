//! One test case.

use std::fmt;

use crate::{Constant, Module, text};

/// A program, the inputs to run it on, and the profile to give it. It prints as `.sir`.
#[derive(Clone)]
pub struct Case {
    /// The program, which starts at [`Case::ENTRY`].
    pub module: Module,
    /// The arguments of each run.
    pub inputs: Vec<Vec<Constant>>,
    /// The counts that a transform gets to see.
    pub profile: Profile,
}

/// What the counts of a program have to do with its runs. No transform may need them to be true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// The counts and values that the interpreter sees on the case's inputs.
    True,
    /// Arbitrary ones, from this seed, that conserve flow.
    Skewed(u64),
    /// Only guesses.
    Absent,
}

impl Case {
    /// The name of the function that is run.
    pub const ENTRY: &str = "entry";
}

/// A call of the entry with `input`, for messages.
pub(super) fn describe_input(input: &[Constant]) -> String {
    let arguments: Vec<String> = input.iter().filter_map(Constant::signed).map(|value| value.to_string()).collect();
    format!("{}({})", Case::ENTRY, arguments.join(", "))
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.inputs.iter().try_for_each(|input| writeln!(f, "; {}", describe_input(input)))?;
        f.write_str(&text::print(&self.module))
    }
}
