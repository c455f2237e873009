//! Samovar's bridge to LLVM: lowering, code generation and linking.
//!
//! A [`Compiler`] turns functions into an object for the [`Linker`], and [`emit`] turns a whole module into a file.
//! [`rewrite`] turns text and older bitcode into current bitcode. No optimisation pass of LLVM's runs on the way.

mod compiler;
mod cpu;
mod emit;
mod error;
mod guard;
mod lower;
mod machine;
mod mapping;
mod orc;
mod rewrite;
mod sys;
mod tags;

pub use compiler::{Compiler, Effort, Notes, Object, Symbols};
pub use cpu::Cpu;
pub use emit::{Format, emit};
pub use error::Error;
pub use guard::{guard_reader, wrap_generation};
pub use machine::before_first_use;
pub use orc::{LinkError, Linker, SectionMemory};
pub use rewrite::rewrite;
