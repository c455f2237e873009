//! The ways for a call to end other than by returning.

use std::fmt;

use super::{Datum, Pointer};
use crate::fold::Undefined;
use crate::{Inst, Location, Symbol};

/// Why a call did not return.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// An exception left it.
    Throw(Exception),
    /// The program ended with this status.
    Exit(i32),
    /// The run cannot go on.
    Fault(Fault),
}

/// Something that is thrown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    /// What an unwind edge gets, and what `resume` knows the exception by.
    pub object: Pointer,
    /// Its type info. Without one, only clauses that take everything match.
    pub type_info: Option<Symbol>,
}

/// What ended a run, and where.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}{}", .place.as_ref().map(|place| format!("\n  {place}")).unwrap_or_default())]
pub struct Fault {
    /// What went wrong.
    pub cause: Cause,
    /// The instruction that was running, if one was.
    pub place: Option<Box<Place>>,
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The program has undefined behaviour.
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// The program ended abnormally, as by `abort` or a trap.
    #[error("the program aborted: {0}")]
    Aborted(String),
    /// It ran as many instructions as it was allowed.
    #[error("out of fuel")]
    OutOfFuel,
    /// It needs more of something than the interpreter gives.
    #[error("past the interpreter's limit: {0}")]
    Limit(String),
    /// It needs something that neither the module nor the host has.
    #[error("the interpreter does not have {0}")]
    Unsupported(String),
    /// The function that was asked for cannot be called with those arguments.
    #[error("{0}")]
    BadCall(String),
}

/// An instruction of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The name of its function.
    pub function: String,
    /// The name of its block in the text form.
    pub block: String,
    /// The instruction.
    pub inst: Inst,
    /// The instruction in the text form.
    pub text: String,
    /// Where it came from in the source.
    pub location: Option<Location>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "in @{}, block {}: {}", self.function, self.block, self.text)?;
        self.location.map_or(Ok(()), |at| write!(f, "\n  at {}:{}:{}", at.file, at.line, at.column))
    }
}

impl Stop {
    /// A fault for undefined behaviour.
    #[cold]
    pub fn undefined(why: impl Into<String>) -> Stop {
        Cause::Undefined(why.into()).into()
    }
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Fault {
        Fault { cause, place: None }
    }
}

impl From<Cause> for Stop {
    fn from(cause: Cause) -> Stop {
        Stop::Fault(cause.into())
    }
}

impl From<Undefined> for Stop {
    fn from(why: Undefined) -> Stop {
        Stop::undefined(why.0)
    }
}

/// Behaviour is undefined, for the reason `why`, unless `condition` holds.
#[inline]
pub(super) fn require(condition: bool, why: &str) -> Result<(), Stop> {
    if condition { Ok(()) } else { Err(Stop::undefined(why)) }
}

/// The bits of a scalar that must be neither `undef` nor poison; `what` names it.
#[inline]
pub(super) fn defined(value: &Datum, what: &str) -> Result<u128, Stop> {
    let kind = || if *value == Datum::Poison { "poison" } else { "undef" };
    value.wide_bits().ok_or_else(|| Stop::undefined(format!("{what} is {}", kind())))
}
