//! What can go wrong, and how names are shown to people.

use std::io;
use std::path::PathBuf;

/// The exit status for Samovar's own failures, which a program is unlikely to use.
pub const FAILURE_STATUS: i32 = 125;

/// Why a program could not be linked, compiled or started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// An input is not what it should be.
    #[error("{name}: {cause}")]
    Input {
        /// The input's name.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Bitcode or LLVM's text form is damaged, or uses something that is not supported.
    #[error(transparent)]
    Bitcode(#[from] samovar_bitcode::Error),
    /// LLVM refused a function.
    #[error(transparent)]
    Llvm(#[from] samovar_llvm::Error),
    /// Two inputs define one symbol.
    #[error("duplicate symbol `{}`: defined in both {first} and {second}", demangle(name))]
    Duplicate {
        /// The symbol.
        name: String,
        /// The input that defined it first.
        first: String,
        /// The input that defined it again.
        second: String,
    },
    /// Something that nothing defines was called or needed.
    #[error(
        "undefined symbol `{}`{}; add the input that defines it, or its library with -l",
        demangle(name),
        needed_by(user)
    )]
    Undefined {
        /// The symbol.
        name: String,
        /// The function or variable that needed it.
        user: Option<String>,
    },
    /// A function that has been removed was called or needed.
    #[error("the function `{}` has been removed{}", demangle(name), needed_by(user))]
    Removed {
        /// The name that it had.
        name: String,
        /// The function or variable that needed it.
        user: Option<String>,
    },
    /// A symbol is not the kind of thing that was asked for.
    #[error("`{}` is not {expected}", demangle(name))]
    WrongKind {
        /// The symbol.
        name: String,
        /// What it should have been.
        expected: &'static str,
    },
    /// A function or variable does not have the type that was asked for, or that of the function which it replaces.
    #[error("`{}` should be {expected}, but is {found}", demangle(name))]
    TypeMismatch {
        /// The symbol.
        name: String,
        /// The type that was needed.
        expected: String,
        /// The type that it has.
        found: String,
    },
    /// The function may have been inlined, so it cannot be replaced or removed.
    #[error("`{}` cannot be replaced or removed; add it with `link_replaceable`", demangle(.0))]
    NotReplaceable(String),
    /// The engine is [sealed](crate::Options::sealed).
    #[error("nothing can be replaced or removed in a sealed engine")]
    Sealed,
    /// The function to start with is not defined.
    #[error("{inputs}: there is no `{name}` function to run")]
    NoEntry {
        /// The function.
        name: String,
        /// The inputs' names.
        inputs: String,
    },
    /// No search folder has the library.
    #[error("cannot find the library -l{0}; name its folder with -L")]
    NoLibrary(String),
    /// Sampling is needed, but not to be had.
    #[error("cannot sample: {0}")]
    Sampler(samovar_profile::SamplerError),
    /// The optimiser failed.
    #[error(transparent)]
    Optimizer(#[from] samovar_opt::Error),
    /// The optimiser or the code generator panicked.
    #[error("internal error: {0}")]
    Internal(String),
    /// Another thread is ending the process, and LLVM with it.
    #[error("the process is exiting")]
    Exiting,
    /// The system refused memory or a thread, or the engine's own space is full.
    #[error("cannot get {what}: {cause}")]
    Resource {
        /// What was asked for.
        what: &'static str,
        /// What the system said.
        cause: io::Error,
    },
}

/// A result whose error is the engine's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn input(name: &str, cause: impl ToString) -> Error {
        Error::Input { name: name.into(), cause: cause.to_string() }
    }

    pub(crate) fn not_a(name: &str, expected: &'static str) -> Error {
        Error::WrongKind { name: name.into(), expected }
    }

    /// Names `path` in an I/O error.
    pub fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Error {
        |cause| Error::File { path: path.into(), cause }
    }

    pub(crate) fn last_os_error(what: &'static str) -> Error {
        Error::Resource { what, cause: io::Error::last_os_error() }
    }
}

fn needed_by(user: &Option<String>) -> String {
    user.as_ref().map(|user| format!(", needed by `{}`", demangle(user))).unwrap_or_default()
}

/// A C++ or Rust symbol as its source spells it; any other name as it is.
pub fn demangle(name: &str) -> String {
    let rust = || rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
    let cpp = || cpp_demangle::Symbol::new(name.as_bytes()).ok()?.demangle().ok();
    let mangled = name.starts_with("_Z") || name.starts_with("_R");
    mangled.then(|| rust().or_else(cpp)).flatten().unwrap_or_else(|| name.into())
}
