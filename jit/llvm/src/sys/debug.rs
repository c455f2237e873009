//! Making debug information.

use std::ptr::{null, null_mut};

use inkwell::llvm_sys::core::LLVMSetCurrentDebugLocation2;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;

use super::{Builder, Context, Md, Module, Val};

/// The compile unit of one module. Dropping it completes the unit, which must happen before the module is used.
pub struct DebugUnit(LLVMDIBuilderRef);

impl DebugUnit {
    /// A unit for the file at `path`, which describes functions too, or only their lines.
    pub fn new(module: &Module, path: &str, has_functions: bool) -> DebugUnit {
        let kind = match has_functions {
            true => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
            false => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindLineTablesOnly,
        };
        // In this language a debugger demangles the symbols that are mangled, and leaves the others as they are.
        let language = LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC_plus_plus;
        // SAFETY: every string is empty.
        unsafe {
            let unit = DebugUnit(LLVMCreateDIBuilder(module.0));
            let (file, none) = (unit.file(path).0, null());
            LLVMDIBuilderCreateCompileUnit(
                unit.0, language, file, none, 0, 1, none, 0, 0, none, 0, kind, 0, 0, 0, none, 0, none, 0,
            );
            unit
        }
    }

    methods! {
        fn part_of(function: Md, file: Md, discriminator: u32) -> Md = LLVMDIBuilderCreateLexicalBlockFile;
    }

    pub fn file(&self, path: &str) -> Md {
        // SAFETY: the pointer and length are those of `path`.
        Md(unsafe { LLVMDIBuilderCreateFile(self.0, path.as_ptr().cast(), path.len(), null(), 0) })
    }

    /// The definition of a function with no known parameters, whose code starts at `line`.
    pub fn function(&self, name: &str, symbol: &str, file: Md, line: u32) -> Md {
        let [(name, name_len), (symbol, len)] = [name, symbol].map(|text| (text.as_ptr().cast(), text.len()));
        // SAFETY: the pointers and lengths are those of the strings.
        Md(unsafe {
            let (file, ty) = (file.0, LLVMDIBuilderCreateSubroutineType(self.0, file.0, null_mut(), 0, 0));
            LLVMDIBuilderCreateFunction(self.0, file, name, name_len, symbol, len, file, line, ty, 0, 1, line, 0, 1)
        })
    }
}

impl Drop for DebugUnit {
    fn drop(&mut self) {
        // SAFETY: the builder is owned.
        unsafe {
            LLVMDIBuilderFinalize(self.0);
            LLVMDisposeDIBuilder(self.0);
        }
    }
}

impl Context {
    pub fn location(&self, line: u32, column: u32, scope: Md, inlined_at: Option<Md>) -> Md {
        let inlined_at = inlined_at.map_or(null_mut(), |call| call.0);
        // SAFETY: only handles are passed.
        Md(unsafe { LLVMDIBuilderCreateDebugLocation(self.0, line, column, scope.0, inlined_at) })
    }
}

impl Builder {
    /// Gives `location` to the instructions that are built from now on.
    pub fn locate(self, location: Option<Md>) {
        // SAFETY: only handles are passed.
        unsafe { LLVMSetCurrentDebugLocation2(self.0, location.map_or(null_mut(), |location| location.0)) }
    }
}

impl Val {
    methods! {
        // Functions.
        fn set_debug_info(function: Md) = LLVMSetSubprogram;
    }
}
