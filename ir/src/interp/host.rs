//! The world outside a module.

use super::fault::defined;
use super::{Cause, Datum, Machine, Pointer, Stop};
use crate::{InstData, Signature, Symbol, Type};

/// Gives a meaning to the functions that a module calls and does not define.
pub trait Host {
    /// Runs one of them, or an intrinsic that the interpreter does not know. The result has the signature's type.
    ///
    /// It may use the machine's memory, call back into it, throw or exit.
    fn call(&mut self, machine: &mut Machine, call: &External) -> Result<Datum, Stop>;

    /// Whether a clause for the type info `caught` takes an exception of the type `thrown`.
    fn catches(&mut self, caught: Symbol, thrown: Symbol) -> bool {
        caught == thrown
    }

    /// Learns of a volatile access, after it has happened.
    fn volatile(&mut self, _access: Volatile) {}

    /// Learns of an atomic access or a fence, after it has happened. It may use memory, as another thread would.
    fn atomic(&mut self, _machine: &mut Machine, _operation: Atomic) -> Result<(), Stop> {
        Ok(())
    }
}

/// A host that has no functions.
#[derive(Clone, Copy, Debug)]
pub struct NoHost;

impl Host for NoHost {
    fn call(&mut self, _: &mut Machine, call: &External) -> Result<Datum, Stop> {
        Err(call.unknown())
    }
}

/// A volatile access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volatile {
    /// Where it starts.
    pub address: Pointer,
    /// How many bytes it touches.
    pub size: u64,
    /// Whether it writes them.
    pub is_write: bool,
    /// The value, for a `load` or `store`.
    pub value: Option<Datum>,
}

/// An atomic access or a fence.
#[derive(Clone, Copy, Debug)]
pub struct Atomic<'a> {
    /// The instruction, with its orderings and flags.
    pub inst: &'a InstData,
    /// The address and type that it accesses, unless it is a fence.
    pub place: Option<(Pointer, Type)>,
}

/// A call that leaves the module.
#[derive(Clone, Copy, Debug)]
pub struct External<'a> {
    /// The name of the function or intrinsic.
    pub name: &'a str,
    /// How it is called.
    pub signature: &'a Signature,
    /// The arguments.
    pub args: &'a [Datum],
}

impl External<'_> {
    /// The fault for a function that the host does not have.
    pub fn unknown(&self) -> Stop {
        Cause::Unsupported(format!("the function {}", self.name)).into()
    }

    /// An argument and its type.
    pub fn arg(&self, index: usize) -> Result<(&Datum, Type), Stop> {
        let typed = self.args.get(index).zip(self.signature.params.get(index).map(|param| param.ty));
        typed.ok_or_else(|| Stop::undefined(format!("{} is called with too few arguments", self.name)))
    }

    /// The low bits of a scalar argument, which must be neither `undef` nor poison.
    pub fn bits(&self, index: usize) -> Result<u64, Stop> {
        Ok(defined(self.arg(index)?.0, "an argument")? as u64)
    }

    /// A pointer argument, which must be neither `undef` nor poison.
    pub fn pointer(&self, index: usize) -> Result<Pointer, Stop> {
        Pointer::of(self.arg(index)?.0)
    }
}
