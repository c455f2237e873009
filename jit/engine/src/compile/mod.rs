//! Compiling: pure functions from a body, what is known about it and a [`Role`] to [`Code`].
//!
//! Nothing here takes a lock, knows a thread or an address, or asks why the code is wanted.

mod counting;
mod generate;
mod optimized;
mod plan;
mod role;
mod single_pass;
mod thread_locals;
mod tripwires;
mod version_table;

use samovar_ir::{Editor, Symbol};
use samovar_llvm::Cpu;
use samovar_profile::Labels;
use serde::{Deserialize, Serialize};

pub(crate) use counting::{counting_code, counting_continuation};
pub(crate) use optimized::{continuation, optimized_code};
pub(crate) use plan::{Layout, Plan};
pub use role::Job;
pub(crate) use role::Role;
pub(crate) use single_pass::FirstTier;
pub(crate) use tripwires::Tripwires;
pub(crate) use version_table::Word;

use crate::Result;
use crate::image::{Code, ThreadLocal};
use crate::link::Link;

/// What compiling needs to know of the program and the machine.
pub(crate) struct Context<'a> {
    pub link: &'a Link,
    pub cpu: &'a Cpu,
    /// Whether a debugger is attached. It learns of names and source lines only from LLVM's objects.
    pub is_debugged: bool,
    /// How code finds its thread's copy of what lies at an offset from a thread-local symbol.
    pub thread_local: &'a dyn Fn(Symbol, i64) -> Result<ThreadLocal>,
    /// Labels the instructions of code for a role, if samples in such code are of use.
    pub label: &'a dyn Fn(&mut Editor, Role) -> Option<Labels>,
}

/// One version of a function. It is all that the cache keeps of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Compiled {
    pub code: Code,
    /// The regions that it calls through a table.
    pub regions: Vec<Code>,
    /// The instructions that `code` was made from.
    pub size: usize,
    /// The numbers of the functions that were inlined.
    pub inlined: Vec<u32>,
}
