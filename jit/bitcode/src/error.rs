//! What can be wrong with a file.

use crate::MAX_NESTING;

/// A file, or one definition in it, that is damaged or that the IR cannot express.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}: {}{cause}", symbol.as_ref().map(|symbol| format!("in `{symbol}`: ")).unwrap_or_default())]
pub struct Error {
    /// The file's name.
    pub file: String,
    /// The function or variable at fault, if it is not the file as a whole.
    pub symbol: Option<String>,
    /// What is wrong.
    pub cause: String,
}

/// The result of one step of reading.
pub(crate) type Lifted<T> = Result<T, Cause>;

/// What is wrong, without the place. It is boxed, so that results fit in registers. Plain text describes damage.
#[derive(Clone, Debug)]
pub(crate) struct Cause(Box<Fault>);

#[derive(Clone, Debug)]
enum Fault {
    Damage(String),
    Refusal(String),
}

impl Cause {
    /// Something that a sound file may hold, but that cannot be used.
    #[cold]
    pub fn refusal(text: impl Into<String>) -> Cause {
        Cause(Box::new(Fault::Refusal(text.into())))
    }

    pub fn is_damage(&self) -> bool {
        matches!(*self.0, Fault::Damage(_))
    }

    /// The same, said of the declaration of `symbol`.
    pub fn within(mut self, symbol: &str) -> Cause {
        let (Fault::Damage(text) | Fault::Refusal(text)) = &mut *self.0;
        *text = format!("in `{symbol}`: {text}");
        self
    }

    pub fn into_error(self, file: &str, symbol: Option<String>) -> Error {
        let cause = match *self.0 {
            Fault::Damage(text) => format!("the bitcode is truncated or corrupt: {text}"),
            Fault::Refusal(text) => text,
        };
        Error { file: file.to_owned(), symbol: symbol.as_deref().map(printable), cause: printable(&cause) }
    }
}

impl<T: Into<String>> From<T> for Cause {
    #[cold]
    #[inline(never)]
    fn from(text: T) -> Cause {
        Cause(Box::new(Fault::Damage(text.into())))
    }
}

/// The start of `text`, on one line. A damaged name can be any length of binary junk.
fn printable(text: &str) -> String {
    text.chars().filter(|character| !character.is_control()).take(500).collect()
}

pub(crate) fn unsupported(what: impl std::fmt::Display) -> Cause {
    Cause::refusal(format!("unsupported {what}"))
}

/// The depth one level further in.
pub(crate) fn deeper(depth: u32) -> Lifted<u32> {
    match depth < MAX_NESTING {
        true => Ok(depth + 1),
        false => Err(Cause::refusal(format!("types or constants nest over {MAX_NESTING} deep"))),
    }
}
