//! The options of a linker and a compiler that decide what an input comes to.

use std::borrow::Cow;
use std::ffi::OsString;

use samovar_ir::Declaration;

use super::Link;

/// How a [`Link`] reads inputs. A change applies to those that are added after it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LinkSettings {
    /// Whether every member of an archive is linked, as after `--whole-archive`.
    pub whole_archives: bool,
    /// Whether a library's name stands for its archive alone, as after `-Bstatic`.
    pub only_archives: bool,
    /// Whether the first of two definitions counts, as with `--allow-multiple-definition`.
    pub allows_duplicates: bool,
    /// The symbols whose imports lead to `__wrap_NAME`, while those of `__real_NAME` lead to them, as with `--wrap`.
    pub wrapped: Vec<String>,
    /// What the compiler of C and C++ sources is given, such as `-DNAME`.
    pub source_flags: Vec<OsString>,
}

impl Link {
    /// The settings for the inputs that are added next.
    pub fn settings(&mut self) -> &mut LinkSettings {
        &mut self.settings
    }

    /// The symbol that an input's import of `name` leads to.
    pub(super) fn wrapped_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let is_wrapped = |name: &str| self.settings.wrapped.iter().any(|wrapped| wrapped == name);
        match name.strip_prefix("__real_") {
            Some(real) if is_wrapped(real) => real.into(),
            _ if is_wrapped(name) => format!("__wrap_{name}").into(),
            _ => name.into(),
        }
    }

    /// An input's `declaration`, with the name that it has in the program.
    pub(super) fn as_wrapped(&self, mut declaration: Declaration) -> Declaration {
        if !self.settings.wrapped.is_empty() && !declaration.linkage.has_definition() {
            declaration.name = self.wrapped_name(&declaration.name).into_owned();
        }
        declaration
    }
}
