//! Cuts source text into tokens. A `#` starts a comment.

use crate::syntax::Token;

/// The tokens of `source`, ending with an empty one.
pub fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    for (text, line) in source.lines().zip(1..) {
        let mut rest = text.trim_start();
        while let Some(length) = token_length(rest) {
            tokens.push(Token { text: &rest[..length], line });
            rest = rest[length..].trim_start();
        }
    }
    tokens.push(Token { text: "", line: tokens.last().map_or(1, |last| last.line) });
    tokens
}

fn token_length(text: &str) -> Option<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    match text.chars().next()? {
        '#' => None,
        '<' | '>' | '=' | '!' if text[1..].starts_with('=') => Some(2),
        first if is_in_word(first) => text.find(|c| !is_in_word(c)).or(Some(text.len())),
        sign => Some(sign.len_utf8()),
    }
}
