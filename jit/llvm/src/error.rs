//! What can go wrong between a file and machine code.

/// A failure to read, lift or compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A file is not a module that can be used.
    #[error("{file}: {cause}")]
    Read {
        /// The file's name.
        file: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A function or variable is invalid, or uses something that the IR cannot express.
    #[error("{file}: in `{symbol}`: {cause}")]
    Lift {
        /// The file's name.
        file: String,
        /// The name of the function or variable.
        symbol: String,
        /// What is wrong with it.
        cause: String,
    },
    /// No code could be generated.
    #[error("cannot generate code for {subject}: {cause}")]
    Codegen {
        /// What was being compiled.
        subject: String,
        /// Why it failed.
        cause: String,
    },
}

impl Error {
    pub(crate) fn codegen(subject: &str, report: &str) -> Error {
        Error::Codegen { subject: subject.to_owned(), cause: summarize(report, 2) }
    }
}

/// The start of one of LLVM's reports, on one line. The rest can be a whole module, or a line of binary junk.
pub(crate) fn summarize(report: &str, lines: usize) -> String {
    let lines: Vec<&str> = report.lines().take(lines).map(str::trim).collect();
    lines.join(" ").chars().filter(|character| !character.is_control()).take(300).collect()
}
