//! The first tier: x86-64 code straight from the IR, in time that grows in step with the function.
//!
//! A function goes through three steps, over dense tables that the [`Compiler`] keeps from one function to the next:
//!
//! 1. `select` orders the blocks, and turns each instruction into machine operations on virtual registers.
//! 2. `allocate` gives each virtual register one place for its whole life, the most used ones first.
//! 3. `emit` encodes the operations, and writes the unwind tables.
//!
//! The code can call, and be called by, what LLVM generates for the same signature. The input must pass the verifier.

#![forbid(unsafe_code)]

#[macro_use]
mod x86;

mod allocate;
mod emit;
mod machine;
mod select;
mod target;

use std::ops::Range;

use samovar_ir::instrumentation::Instrumentation;
use samovar_ir::{Editor, Function, Symbol};
pub use target::{Features, Target};

/// Compiles functions, one at a time. It holds only memory that is worth reusing.
#[derive(Default)]
pub struct Compiler {
    body: machine::Body,
    selection: select::Tables,
    allocation: allocate::Allocation,
    emission: emit::Tables,
}

impl Compiler {
    /// Compiles `func`, with those counters and polls. It uses the analyses that the editor already has.
    pub fn compile(
        &mut self,
        func: &Editor,
        instrumentation: &Instrumentation,
        target: &Target,
    ) -> Result<MachineCode, Unsupported> {
        let helpers = select::select(func, instrumentation, target, &mut self.selection, &mut self.body)?;
        self.allocation.allocate(&mut self.body);
        Ok(MachineCode { helpers, ..emit::emit(&self.body, &self.allocation, &mut self.emission) })
    }
}

/// A compiled function.
#[derive(Clone, Debug)]
pub struct MachineCode {
    /// The code, which starts with its entry, and then its constants, jump tables and unwind tables.
    ///
    /// It is loaded whole at a multiple of 16, and is position-independent but for the relocations.
    pub bytes: Vec<u8>,
    /// How many of the bytes are code.
    pub code_len: u32,
    /// The offset of a CIE, an FDE and a zero terminator, as `__register_frame` takes them.
    pub eh_frame: u32,
    /// The places that depend on addresses.
    pub relocations: Vec<Relocation>,
    /// Functions that the code calls for rare operations, and that another code generator must compile.
    pub helpers: Vec<Function>,
    /// The code of each run of instructions with one [tag](samovar_ir::InstData::tag) other than zero, if wanted.
    pub tags: Vec<(Range<u32>, u32)>,
}

/// A place in [`MachineCode::bytes`] that the loader fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it is: P.
    pub offset: u32,
    /// What to write there.
    pub kind: RelocationKind,
    /// What it refers to, whose address is S.
    pub target: RelocationTarget,
    /// A; zero for a call.
    pub addend: i64,
}

/// What a relocation writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// S - (P + 4) in 32 bits, for a direct call or tail jump. The loader adds a jump if the target is far.
    Call,
    /// S + A - P in 32 bits. The target is near.
    Relative,
    /// S + A in 64 bits.
    Absolute,
}

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    /// A symbol of the function's module.
    Symbol(Symbol),
    /// The table of the instrumentation, which is near.
    Table,
    /// A function of the C library, the maths library or the compiler's runtime, such as `fmod` or `__divti3`.
    Routine(&'static str),
    /// The one of [`MachineCode::helpers`] at that index.
    Helper(u32),
}

/// Why a whole function needs another code generator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);
