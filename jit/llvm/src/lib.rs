//! Samovar's bridge to LLVM: lifting, lowering, code generation and linking.
//!
//! [`Bitcode`] lifts definitions out of a file as they are needed. A [`Compiler`] turns functions into an object for
//! the [`Linker`], and [`emit`] turns a whole module into a file. No optimisation pass of LLVM's runs on the way.

mod compiler;
mod cpu;
mod emit;
mod error;
mod guard;
mod lift;
mod lower;
mod mapping;
mod orc;
mod sys;
mod tags;

pub use compiler::{Compiler, Effort, Notes, Object, Symbols};
pub use cpu::Cpu;
pub use emit::{Format, emit};
pub use error::Error;
pub use guard::{between_reads, guard_reader, reading_many};
pub use lift::{Bitcode, MAX_NESTING};
pub use orc::{LinkError, Linker, SectionMemory};
use sys::initialize;
