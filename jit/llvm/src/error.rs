//! What can go wrong between the IR and machine code.

/// A failure to compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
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
