//! What either code generator makes of a function, and loading it.
//!
//! Code names no address, so it can be stored and loaded in another run.

use std::borrow::Cow;
use std::ops::Range;

use samovar_ir::Symbol;
use samovar_profile::AddressMap;
use serde::{Deserialize, Serialize};

use super::Image;
use crate::Result;
use crate::link::Link;

/// One compiled function.
#[derive(Serialize, Deserialize)]
pub(crate) struct Code {
    pub contents: Contents,
    /// Empty unless samples in the code are of use.
    pub map: AddressMap,
}

/// The bytes, relocations and unwind tables of some code.
#[derive(Serialize, Deserialize)]
pub(crate) enum Contents {
    Machine(Machine),
    Object(Object),
}

/// What the first tier makes: one piece, which is copied and relocated.
#[derive(Serialize, Deserialize)]
pub(crate) struct Machine {
    /// The instructions, and then their constants and unwind tables.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    pub code_len: u32,
    pub eh_frame: u32,
    pub relocations: Vec<Relocation>,
    /// The functions that do its rare operations.
    pub helpers: Option<Object>,
}

/// What LLVM makes: an ELF object, which ORC links.
#[derive(Serialize, Deserialize)]
pub(crate) struct Object {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The functions that it defines.
    pub names: Vec<String>,
}

/// A place in [`Machine`] code that holds an address.
#[derive(Serialize, Deserialize)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: Target,
    pub addend: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum RelocationKind {
    /// The displacement that ends a direct call or jump, to anywhere.
    Call,
    /// The 32-bit distance from the place to something in the slab.
    Relative,
    /// All 64 bits.
    Absolute,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Target {
    /// By the number of its handle.
    Symbol(u32),
    Table,
    Regions,
    /// A routine that the code generator calls of its own accord.
    Routine(Cow<'static, str>),
    Helper(u32),
}

/// What one load of a [`Code`] is bound to.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// The function that the code belongs to.
    pub owner: Symbol,
    /// Whether it is all of that function, and so goes by its name in a debugger.
    pub is_whole: bool,
    /// The addresses of its table, and of the table of its outlined regions.
    pub table: usize,
    pub regions: usize,
}

impl Image {
    /// Loads `code`, and gives where its instructions lie. Nothing calls it yet.
    pub fn load(&mut self, link: &Link, code: &Code, at: Placement) -> Result<Range<usize>> {
        let loaded = self.or_forget_new_variables(|image| match &code.contents {
            Contents::Machine(machine) => image.load_machine(link, machine, at),
            Contents::Object(object) => Ok(image.load_object(link, object, at)?.remove(0)),
        })?;
        self.code.insert(loaded.start, (loaded.end, at.owner));
        Ok(loaded)
    }
}
