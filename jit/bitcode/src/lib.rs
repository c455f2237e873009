//! Reads LLVM bitcode straight into Samovar's IR, one definition at a time.
//!
//! Opening a file reads its symbols and notes where everything else lies. No input is trusted: damage is an
//! [`Error`], and each function that is given passes the IR's verifier.
//!
//! Only what LLVM 22 wrote is read directly. Text and the bitcode of other versions must first be rewritten by that
//! LLVM, which [`Bitcode::open_any`] asks its caller to do.

#![forbid(unsafe_code)]

mod error;
mod format;
mod lift;

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

pub use error::Error;
use error::{Cause, Lifted};
use format::{Unit, container};
use lift::{Program, Workspace};
use samovar_ir::{Definition, Module, Symbol};

/// How deeply types and constants may nest. Alias metadata that nests deeper is ignored.
pub const MAX_NESTING: u32 = 256;

/// Whether `bytes` start as bitcode does, of any version.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    container::is_bitcode(bytes)
}

/// A bitcode file whose definitions are read on demand. Threads may read from it at the same time.
pub struct Bitcode {
    name: String,
    program: Program,
    /// A reader takes one that is free, or else makes its own, so that none ever waits.
    workspaces: [Mutex<Workspace>; 2],
}

impl Bitcode {
    /// Opens bitcode of LLVM 22, and gives a module with all of its declarations but no definitions.
    ///
    /// `name` stands for the file in messages. The modules of a file that has several are linked into one.
    /// Borrowed bytes are not copied.
    pub fn open(name: &str, bytes: impl Into<Cow<'static, [u8]>>) -> Result<(Bitcode, Module), Error> {
        Bitcode::open_any(name, bytes, |_| Err("it is not bitcode of LLVM 22".into()))
    }

    /// As [`open`](Self::open), but text, and each module that another version of LLVM wrote, go through `rewrite`.
    ///
    /// That must give the same module as bitcode of LLVM 22, or the reason why it cannot.
    pub fn open_any(
        name: &str,
        bytes: impl Into<Cow<'static, [u8]>>,
        rewrite: impl Fn(&[u8]) -> Result<Vec<u8>, String>,
    ) -> Result<(Bitcode, Module), Error> {
        let opened = read_units(bytes.into(), &rewrite).and_then(Program::new);
        let (program, module) = opened.map_err(|cause| cause.into_error(name, None))?;
        Ok((Bitcode { name: name.to_owned(), program, workspaces: Default::default() }, module))
    }

    /// The file of each module, as bitcode of LLVM 22, and the module's position in it.
    pub fn modules(&self) -> impl Iterator<Item = (&[u8], usize)> {
        self.program.units().map(|unit| (&**unit.bytes, unit.position))
    }

    /// Opens again what had those [`modules`](Self::modules). Its symbols are the same.
    pub fn reopen(name: &str, modules: impl Iterator<Item = (&'static [u8], usize)>) -> Result<Bitcode, Error> {
        let read = |(file, position): (&'static [u8], usize)| {
            Unit::read(Arc::new(file.into()), container::modules(file)?.get(position).ok_or("a module is missing")?)
        };
        let opened = modules.map(read).collect::<Lifted<_>>().and_then(Program::new);
        let (program, _) = opened.map_err(|cause| cause.into_error(name, None))?;
        Ok(Bitcode { name: name.to_owned(), program, workspaces: Default::default() })
    }

    /// Reads and verifies the definition of a symbol of the module that [`open`](Self::open) gave.
    pub fn definition(&self, symbol: Symbol) -> Result<Definition, Error> {
        self.lift(symbol).map_err(|cause| self.error_in(symbol, cause))
    }

    /// Reads every definition, and reports the first that is damaged. One that is only unsupported passes.
    pub fn check(&self) -> Result<(), Error> {
        self.program.defined_symbols().try_for_each(|symbol| match self.lift(symbol) {
            Err(cause) if cause.is_damage() => Err(self.error_in(symbol, cause)),
            _ => Ok(()),
        })
    }

    /// Whether the file declares the intrinsic `name`.
    pub fn uses_intrinsic(&self, name: &str) -> bool {
        self.program.declares(name)
    }

    fn lift(&self, symbol: Symbol) -> Lifted<Definition> {
        match self.workspaces.iter().find_map(|workspace| workspace.try_lock().ok()) {
            Some(mut workspace) => self.program.definition(symbol, &mut workspace),
            None => self.program.definition(symbol, &mut Workspace::default()),
        }
    }

    fn error_in(&self, symbol: Symbol, cause: Cause) -> Error {
        cause.into_error(&self.name, Some(self.program.name(symbol)))
    }
}

type Rewrite<'a> = &'a dyn Fn(&[u8]) -> Result<Vec<u8>, String>;

fn read_units(bytes: Cow<'static, [u8]>, rewrite: Rewrite) -> Lifted<Vec<Unit>> {
    let rewritten = |input: &[u8]| {
        let bytes = Arc::new(Cow::Owned(rewrite(input).map_err(Cause::refusal)?));
        let current = container::modules(&bytes)?.into_iter().find(|module| module.is_current);
        Unit::read(bytes, &current.ok_or_else(|| Cause::refusal("it was not rewritten by LLVM 22"))?)
    };
    if bytes.is_empty() {
        return Err(Cause::refusal("the file is empty"));
    } else if !is_bitcode(&bytes) {
        return Ok(vec![rewritten(&bytes)?]);
    }
    let bytes = Arc::new(bytes);
    let read = |module: &container::Extent| match module.is_current {
        true => Unit::read(bytes.clone(), module),
        false => rewritten(&module.as_file(&bytes)),
    };
    container::modules(&bytes)?.iter().map(read).collect()
}
