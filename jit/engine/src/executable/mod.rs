//! Making a program's executable: a real ELF file with everything but the bodies of its functions.
//!
//! The inputs in IR become one *program object*. It has their variables, a stub for each function, the inputs
//! themselves, and boot code that loads the engine. The system's linker can link that, and so can `direct`, in a
//! fraction of the time, when there is nothing else but shared libraries.

mod boot;
mod debuggers;
mod direct;
mod imports;
mod object;
mod program;
mod relocatable;
mod stand_ins;
mod variables;

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use samovar_ir::SymbolKind;

use crate::link::Link;
use crate::{Error, Result};
use imports::Imports;
use object::Object;

/// How an executable starts.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The shared library that it loads and calls `samovar_attach` in, by its absolute path.
    pub engine: PathBuf,
    /// What that library is to be [told](crate::Resident::settings).
    pub settings: Option<Vec<u8>>,
    /// The function that is called as `main`.
    pub entry: String,
    /// Whether the usual libraries are implied, and a function that nothing defines fails only when it is called.
    pub is_lenient: bool,
}

/// A program that is ready to be linked.
pub struct Executable {
    link: Link,
    launch: Launch,
    /// What the libraries have for each import, if the link is lenient.
    imports: Option<Imports>,
}

/// The contents of an executable file.
pub struct Linked<'a> {
    /// The offset and bytes of each piece. Zeroes lie between them.
    pieces: Vec<(u64, Cow<'a, [u8]>)>,
}

impl Linked<'_> {
    /// Writes it to the empty `file`, with holes for its long runs of zeroes.
    pub fn write_to(&self, file: &File) -> io::Result<()> {
        if self.pieces.last().is_some_and(|(start, piece)| start + piece.len() as u64 > largest_file()) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.pieces.iter().try_for_each(|(start, piece)| file.write_all_at(piece, *start))
    }
}

impl From<Vec<u8>> for Linked<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Linked { pieces: vec![(0, bytes.into())] }
    }
}

/// Writing past this limit would send the process a fatal signal.
pub(crate) fn largest_file() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

impl Link {
    /// Completes the link for a process of its own.
    pub fn into_executable(mut self, launch: Launch) -> Result<Executable> {
        self.add_support()?;
        self.declare_reserved();
        match self.visible(&launch.entry) {
            Ok(entry) => self.expose(entry),
            Err(_) if launch.is_lenient => {
                return Err(Error::NoEntry { name: launch.entry, inputs: self.input_names() });
            }
            Err(_) => _ = self.import(&launch.entry, SymbolKind::Function),
        }
        let imports = launch.is_lenient.then(|| Imports::find(&self)).transpose()?;
        Ok(Executable { link: self, launch, imports })
    }
}

impl Executable {
    /// The program object, for the system's linker. Its output must go through [`finish`](Self::finish).
    pub fn object(&self) -> Result<Vec<u8>> {
        relocatable::write(&self.program_object()?)
    }

    /// The name and contents of each native object that the link has taken, archive members and assembly included.
    pub fn natives(&self) -> impl Iterator<Item = (&str, Vec<u8>)> {
        self.link.objects().iter().map(|native| (&*native.name, self.link.for_system_linker(native)))
    }

    /// Whether the one of the [`natives`](Self::natives) at `index` has a `.preinit_array`.
    pub fn runs_before_libraries(&self, index: usize) -> bool {
        self.link.objects()[index].object.sections().any(|(_, name, _)| name == ".preinit_array")
    }

    /// The shared libraries that were named.
    pub fn libraries(&self) -> &[PathBuf] {
        self.link.libraries()
    }

    /// Whether it holds the contents of files that are not among its inputs, as assembly can include those.
    pub fn includes_other_files(&self) -> bool {
        self.link.includes_other_files()
    }

    /// Whether the native build would have an executable stack.
    pub fn needs_executable_stack(&self) -> bool {
        self.link.needs_executable_stack()
    }

    /// The executable, unless making it takes the system's linker.
    pub fn link_directly(&self) -> Result<Option<Linked<'_>>> {
        match &self.imports {
            Some(imports) if self.link.objects().is_empty() && !imports.needs_system_linker => {
                Ok(direct::link(self.program_object()?, imports))
            }
            _ => Ok(None),
        }
    }

    /// Makes unwinders look for their index in the engine's region of `linked`, the output of the system's linker.
    pub fn finish(&self, linked: &mut [u8]) -> Result<()> {
        relocatable::retarget_unwind_index(linked).map_err(|cause| Error::input("the linker's output", cause))
    }

    fn program_object(&self) -> Result<Object<'_>> {
        program::build(&self.link, &self.launch, self.imports.as_ref())
    }
}
