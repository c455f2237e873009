//! Splitting text into tokens.
//!
//! A line's end is a token, except inside round or square brackets and after a comma, where a statement goes on.

use super::{Fault, Parsed};
use crate::text::words::is_name_byte;

/// A piece of text. Names come without their sigil, and strings with their escapes but without their quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Local(&'a str),
    Global(&'a str),
    Tag(&'a str),
    Text(&'a str),
    Mark(&'a str),
    Newline,
    End,
}

/// The tokens of `source` and their byte offsets, ending with a newline and [`Token::End`].
pub fn tokenize(source: &str) -> Parsed<Vec<(Token<'_>, usize)>> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start_matches('\u{feff}');
    let mut depth = 0usize;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        if rest.starts_with(';') {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
        }
        let offset = source.len() - rest.len();
        if rest.is_empty() {
            tokens.extend([(Token::Newline, offset), (Token::End, offset)]);
            return Ok(tokens);
        }
        let (token, len) = first_token(rest).map_err(|message| Fault { offset, message })?;
        rest = &rest[len..];
        match (token, tokens.last()) {
            (Token::Mark("(" | "["), _) => depth += 1,
            (Token::Mark(")" | "]"), _) => depth = depth.saturating_sub(1),
            (Token::Newline, None | Some((Token::Newline | Token::Mark(","), _))) => continue,
            (Token::Newline, _) if depth > 0 => continue,
            _ => {}
        }
        tokens.push((token, offset));
    }
}

/// The token that starts `text`, which is not empty, and its length.
fn first_token(text: &str) -> Result<(Token<'_>, usize), String> {
    let name = |from: usize| &text[from..from + text[from..].bytes().take_while(|&byte| is_name_byte(byte)).count()];
    Ok(match text.as_bytes() {
        [b'\n', ..] => (Token::Newline, 1),
        [b'.', b'.', b'.', ..] => (Token::Mark("..."), 3),
        [b'-', b'>', ..] => (Token::Mark("->"), 2),
        [b'"', ..] => string(&text[1..]).map(|inner| (Token::Text(inner), inner.len() + 2))?,
        [b'@', b'"', ..] => string(&text[2..]).map(|inner| (Token::Global(inner), inner.len() + 3))?,
        &[b'@', next, ..] if is_name_byte(next) => (Token::Global(name(1)), name(1).len() + 1),
        &[b'%', next, ..] if is_name_byte(next) => (Token::Local(name(1)), name(1).len() + 1),
        &[b'!', next, ..] if is_name_byte(next) => (Token::Tag(name(1)), name(1).len() + 1),
        [b'0'..=b'9', ..] => {
            let digits = name(0);
            let is_exponent_signed = !digits.starts_with("0x")
                && digits.ends_with(['e', 'E'])
                && text[digits.len()..].starts_with(['+', '-']);
            let len = digits.len() + if is_exponent_signed { 1 + name(digits.len() + 1).len() } else { 0 };
            (Token::Number(&text[..len]), len)
        }
        &[first, ..] if is_name_byte(first) => (Token::Word(name(0)), name(0).len()),
        [first, ..] if b"()[]{}<>,:=+-*".contains(first) => (Token::Mark(&text[..1]), 1),
        _ => return Err(format!("unexpected character {:?}", text.chars().next().unwrap_or_default())),
    })
}

/// What comes before the closing quote.
fn string(text: &str) -> Result<&str, String> {
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate().take_while(|&(_, byte)| byte != b'\n') {
        if byte == b'"' && !is_escaped {
            return Ok(&text[..index]);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    Err("the string does not end on its line".into())
}

/// The bytes that a string stands for, unless it has an unknown escape.
pub fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut bytes = text.bytes();
    let mut out = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        out.push(match if byte == b'\\' { Some(bytes.next()?) } else { None } {
            None => byte,
            Some(b'0') => 0,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(quoted @ (b'\\' | b'"' | b'\'')) => quoted,
            Some(b'x') => {
                let mut digit = || char::from(bytes.next()?).to_digit(16);
                (digit()? * 16 + digit()?) as u8
            }
            Some(_) => return None,
        });
    }
    Some(out)
}
