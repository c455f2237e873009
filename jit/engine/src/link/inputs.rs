//! Telling what kind of input a file is.

use std::path::Path;

use object::elf::ELFMAG;
use samovar_bitcode::is_bitcode;
use samovar_ir::text::{ParseError, parse};

use super::{Link, source};
use crate::{Error, Result};

const ARCHIVE_MAGIC: [&[u8]; 2] = [&object::archive::MAGIC, &object::archive::THIN_MAGIC];

impl Link {
    /// Adds a file: bitcode, `.ll`, `.sir`, an archive, an object, a shared library, or C, C++ or Rust source.
    ///
    /// Of a fat LTO object, only the bitcode is used.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        self.add_path(path, 0)?;
        self.finish_adding()
    }

    /// Adds an input that is not a file, such as standard input. Text is `.sir` if `name` or its first line says so.
    pub fn add_bytes(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.add_contents(name, bytes)?;
        self.finish_adding()
    }

    /// `depth` counts the linker scripts that led here.
    pub(super) fn add_path(&mut self, path: &Path, depth: usize) -> Result<()> {
        let name = path.to_string_lossy();
        if let Some(bitcode) = source::compile(path, &self.settings.source_flags)? {
            return self.add_bitcode(&name, bitcode);
        }
        if self.add_if_shared_library(path)? {
            return Ok(());
        }
        let bytes = std::fs::read(path).map_err(Error::file(path))?;
        let is_library = path.extension().is_some_and(|extension| extension == "so" || extension == "a");
        if is_library && !bytes.is_empty() && !is_binary(&bytes) {
            return self.add_script(path, &String::from_utf8_lossy(&bytes), depth);
        }
        self.add_contents(&name, bytes)
    }

    pub(super) fn add_contents(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        if bytes.is_empty() {
            Err(Error::input(name, "the input is empty"))
        } else if bytes.starts_with(&ELFMAG) {
            self.add_object(name, bytes)
        } else if ARCHIVE_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
            self.add_archive(name, bytes)
        } else if is_bitcode(&bytes) {
            self.add_bitcode(name, bytes)
        } else if name.ends_with(".bc") || name.ends_with(".o") {
            Err(Error::input(name, "this is not LLVM bitcode; make that with `clang -c -emit-llvm`"))
        } else if name.ends_with(".sir") || bytes.starts_with(SIR_HEADER) {
            let text = String::from_utf8(bytes).map_err(|cause| Error::input(name, cause))?;
            let at_fault = |at: ParseError| Error::input(&format!("{name}:{}:{}", at.line, at.column), at.message);
            self.add_module(name, parse(&text).map_err(at_fault)?)
        } else {
            self.add_bitcode(name, bytes)
        }
    }
}

/// How the version line of printed `.sir` starts.
const SIR_HEADER: &[u8] = b"sir ";

fn is_binary(bytes: &[u8]) -> bool {
    is_bitcode(bytes) || bytes.starts_with(&ELFMAG) || ARCHIVE_MAGIC.iter().any(|magic| bytes.starts_with(magic))
}
