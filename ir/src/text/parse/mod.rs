//! Parsing, by recursive descent over a list of tokens. This file holds the steps that every rule shares.

mod assemble;
mod attributes;
mod constants;
mod function;
mod inst;
mod items;
mod lexer;

use lexer::Token;
use rustc_hash::FxHashMap;

use super::MAX_SIZE;
use super::words::{Keyword, flag_from_word};
use crate::{Align, Constant, Intern, Module, Name, Symbol, TbaaType, Type};

/// Why text is not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// What is wrong there.
    pub message: String,
}

/// Reads a module. The result may still be invalid: see [`verify_module`](crate::verify_module).
pub fn parse(source: &str) -> Result<Module, ParseError> {
    parse_module(source).map_err(|fault| locate(source, fault))
}

/// Reads a constant of type `ty`, written without its type. It may name the symbols of `module`.
pub fn parse_constant(source: &str, ty: Type, module: &Module) -> Result<Constant, ParseError> {
    let mut symbols = Module::default();
    for symbol in module.symbols() {
        symbols.declare_unique(module[symbol].clone());
    }
    let parsed = lexer::tokenize(source).and_then(|tokens| {
        let mut parser = Parser { tokens, position: 0, module: symbols, tbaa_types: FxHashMap::default() };
        let constant = parser.literal(ty)?;
        if matches!(parser.peek(), Token::Newline | Token::End) {
            Ok(constant)
        } else {
            Err(parser.expected("no more"))
        }
    });
    parsed.map_err(|fault| locate(source, fault))
}

fn locate(source: &str, Fault { offset, message }: Fault) -> ParseError {
    let before = &source[..offset];
    let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
    ParseError { line: before.matches('\n').count() + 1, column, message }
}

fn parse_module(source: &str) -> Parsed<Module> {
    items::check_version(source)?;
    let tokens = lexer::tokenize(source)?;
    Parser { tokens, position: 0, module: Module::default(), tbaa_types: FxHashMap::default() }.module()
}

/// An error at a byte offset.
struct Fault {
    offset: usize,
    message: String,
}

type Parsed<T> = Result<T, Fault>;

struct Parser<'a> {
    tokens: Vec<(Token<'a>, usize)>,
    position: usize,
    module: Module,
    tbaa_types: FxHashMap<&'a str, Intern<TbaaType>>,
}

impl<'a> Parser<'a> {
    fn peek_at(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(self.position + ahead).map_or(Token::End, |&(token, _)| token)
    }

    fn peek(&self) -> Token<'a> {
        self.peek_at(0)
    }

    fn fault_at(&self, position: usize, message: impl Into<String>) -> Fault {
        Fault { offset: self.tokens[position.min(self.tokens.len() - 1)].1, message: message.into() }
    }

    /// An error about the token that was just read.
    fn refuse(&self, message: impl Into<String>) -> Fault {
        self.fault_at(self.position.saturating_sub(1), message)
    }

    /// An error about the token that comes next.
    fn expected(&self, wanted: &str) -> Fault {
        let found = match self.peek() {
            Token::Word(text) | Token::Number(text) | Token::Mark(text) => format!("`{text:.40}`"),
            Token::Local(name) => format!("`%{name:.40}`"),
            Token::Global(name) => format!("`@{name:.40}`"),
            Token::Tag(name) => format!("`!{name:.40}`"),
            Token::Text(_) => "a string".into(),
            Token::Newline => "the end of the line".into(),
            Token::End => "the end of the text".into(),
        };
        self.fault_at(self.position, format!("expected {wanted}, found {found}"))
    }

    /// Reads the next token if `accept` makes something of it.
    fn eat_with<T>(&mut self, accept: impl FnOnce(Token<'a>) -> Option<T>) -> Option<T> {
        accept(self.peek()).inspect(|_| self.position += 1)
    }

    fn expect_with<T>(&mut self, wanted: &str, accept: impl FnOnce(Token<'a>) -> Option<T>) -> Parsed<T> {
        self.eat_with(accept).ok_or_else(|| self.expected(wanted))
    }

    fn eat_word_with<T>(&mut self, accept: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        self.eat_with(|token| if let Token::Word(word) = token { accept(word) } else { None })
    }

    /// Whether the word or mark `text` comes next.
    fn sees(&self, text: &str) -> bool {
        matches!(self.peek(), Token::Word(found) | Token::Mark(found) if found == text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.sees(text);
        self.position += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn eat_newline(&mut self) -> bool {
        self.eat_with(|token| (token == Token::Newline).then_some(())).is_some()
    }

    /// Reads the end of a statement: that of its line, or nothing in front of a closing brace.
    fn end_statement(&mut self) -> Parsed<()> {
        if self.eat_newline() || self.sees("}") { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    fn eat_keyword<K: Keyword>(&mut self) -> Option<K> {
        self.eat_word_with(K::from_word)
    }

    fn keyword<K: Keyword>(&mut self, wanted: &str) -> Parsed<K> {
        self.eat_keyword().ok_or_else(|| self.expected(wanted))
    }

    /// Adds the flags that come next to `flags`, and says whether there were any.
    fn eat_flags<F: bitflags::Flags + Copy>(&mut self, flags: &mut F) -> bool {
        let start = self.position;
        while let Some(flag) = self.eat_word_with(flag_from_word) {
            flags.insert(flag);
        }
        self.position > start
    }

    /// Reads `word` and then what `read` does, if that word comes next.
    fn after<T>(&mut self, word: &str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(word).then(|| read(self)).transpose()
    }

    /// Reads items, with commas between them, from `open` to `close`.
    fn delimited<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.sees(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.delimited("(", ")", item)
    }

    /// Reads any annotations in square brackets. `read` takes the first word of each, and says whether it knows it.
    fn annotations(&mut self, mut read: impl FnMut(&mut Self, &'a str) -> Parsed<bool>) -> Parsed<()> {
        if self.sees("[") {
            self.delimited("[", "]", |parser| {
                let word = parser.eat_word_with(Some).ok_or_else(|| parser.expected("an annotation"))?;
                let is_known = read(parser, word)?;
                is_known.then_some(()).ok_or_else(|| parser.refuse(format!("`{word:.40}` does not apply here")))
            })?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Parsed<&'a str> {
        self.expect_with("a number", |token| if let Token::Number(digits) = token { Some(digits) } else { None })
    }

    fn unsigned<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        let (digits, radix) = split_radix(self.digits()?);
        let number = u64::from_str_radix(digits, radix).ok().and_then(|number| T::try_from(number).ok());
        number.ok_or_else(|| self.refuse(format!("expected a whole number of up to {} bits", size_of::<T>() * 8)))
    }

    fn real<T: std::str::FromStr + Into<f64> + Copy>(&mut self) -> Parsed<T> {
        let sign = if self.eat("-") { "-" } else { "" };
        let number = format!("{sign}{}", self.digits()?).parse::<T>().ok();
        number.filter(|&number| number.into().is_finite()).ok_or_else(|| self.refuse("expected a finite number"))
    }

    fn size(&mut self) -> Parsed<u64> {
        let size = self.unsigned()?;
        if size <= MAX_SIZE { Ok(size) } else { Err(self.refuse(format!("a size is at most {MAX_SIZE}"))) }
    }

    fn align(&mut self) -> Parsed<Align> {
        let bytes = self.unsigned()?;
        let align = Some(Align::new(bytes)).filter(|align| align.bytes() == bytes);
        align.ok_or_else(|| self.refuse("an alignment is a power of two, up to 2^32"))
    }

    fn unescape(&self, text: &str) -> Parsed<Vec<u8>> {
        lexer::unescape(text).ok_or_else(|| self.refuse(r#"the escapes are \xHH, \0, \n, \r, \t, \\, \' and \""#))
    }

    fn utf8(&self, bytes: Vec<u8>) -> Parsed<String> {
        String::from_utf8(bytes).map_err(|_| self.refuse("only a variable's contents may be other than UTF-8"))
    }

    fn bytes(&mut self) -> Parsed<Vec<u8>> {
        let text =
            self.expect_with("a string", |token| if let Token::Text(text) = token { Some(text) } else { None })?;
        self.unescape(text)
    }

    fn string(&mut self) -> Parsed<String> {
        self.bytes().and_then(|bytes| self.utf8(bytes))
    }

    fn name(&mut self) -> Parsed<Name> {
        self.string().map(Name::new)
    }

    fn local(&mut self) -> Parsed<&'a str> {
        self.expect_with("a `%name`", |token| if let Token::Local(name) = token { Some(name) } else { None })
    }

    fn global(&mut self) -> Parsed<String> {
        let name = self.expect_with("an `@name`", |token| if let Token::Global(n) = token { Some(n) } else { None })?;
        self.utf8(self.unescape(name)?)
    }

    fn symbol(&mut self) -> Parsed<Symbol> {
        let name = self.global()?;
        let missing = || format!("@{name} is not declared; import it with `function @{name}` or `variable @{name}`");
        self.module.lookup(&name).ok_or_else(|| self.refuse(missing()))
    }

    /// Reads a symbol and any offset from it.
    fn address(&mut self) -> Parsed<(Symbol, i64)> {
        let symbol = self.symbol()?;
        let offset: u64 = match (self.peek(), self.peek_at(1)) {
            (Token::Mark("-"), Token::Number(_)) => self.after("-", Self::unsigned)?.map_or(0, u64::wrapping_neg),
            _ => self.after("+", Self::unsigned)?.unwrap_or(0),
        };
        Ok((symbol, offset as i64))
    }
}

fn split_radix(number: &str) -> (&str, u32) {
    number.strip_prefix("0x").map_or((number, 10), |digits| (digits, 16))
}
