//! The tree that a program is parsed into. Every value is a 64-bit integer.

/// A mistake in a program.
pub struct Error {
    pub line: u32,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// A name, number or sign as the source has it. The end of the source is an empty one.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

impl Token<'_> {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { line: self.line, message: message.into() }
    }
}

pub struct Function<'a> {
    pub name: Token<'a>,
    pub params: Vec<Token<'a>>,
    pub body: Vec<Statement<'a>>,
}

pub struct Statement<'a> {
    pub line: u32,
    pub action: Action<'a>,
}

pub enum Action<'a> {
    Let(Token<'a>, Expr<'a>),
    Assign(Token<'a>, Expr<'a>),
    If(Expr<'a>, Vec<Statement<'a>>, Vec<Statement<'a>>),
    While(Expr<'a>, Vec<Statement<'a>>),
    Print(Expr<'a>),
    Return(Expr<'a>),
    Evaluate(Expr<'a>),
}

pub enum Expr<'a> {
    Number(i64),
    Variable(Token<'a>),
    Call(Token<'a>, Vec<Expr<'a>>),
    /// Operators of one precedence, applied from left to right.
    Chain(Box<Expr<'a>>, Vec<(Token<'a>, Expr<'a>)>),
}
