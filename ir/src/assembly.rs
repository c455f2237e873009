//! The symbols that assembly text names. No operand shows them, so they are found by reading the text.

use std::ops::Range;

use crate::{Callee, Function, Module, Symbol};

const PREFIXES: [&str; 8] = ["lock", "rep", "repe", "repz", "repne", "repnz", "notrack", "data16"];

impl Module {
    /// The symbols that the assembly `text` may refer to.
    pub fn named_in(&self, text: &str) -> impl Iterator<Item = Symbol> {
        names(text).filter_map(|name| self.lookup_object_name(name))
    }

    /// The symbols that the inline assembly of `func` may refer to.
    pub fn named_in_assembly_of(&self, func: &Function) -> impl Iterator<Item = Symbol> {
        let texts = func.all_insts().filter_map(|inst| match func[inst].call()?.callee {
            Callee::Asm(asm) => Some(asm.as_ref().text.as_str()),
            _ => None,
        });
        texts.flat_map(|text| self.named_in(text))
    }
}

/// The words of `text` that may be symbols: labels, and operands other than registers and numbers.
fn names(text: &str) -> impl Iterator<Item = &str> {
    places(text).into_iter().map(|place| &text[place])
}

/// `text` with each word that may be a symbol replaced by what `new_name` gives, if it gives anything.
pub fn rename(text: &str, new_name: impl Fn(&str) -> Option<String>) -> String {
    let (mut renamed, mut done) = (String::new(), 0);
    for place in places(text) {
        if let Some(name) = new_name(&text[place.clone()]) {
            renamed.extend([&text[done..place.start], &name]);
            done = place.end;
        }
    }
    renamed + &text[done..]
}

fn places(text: &str) -> Vec<Range<usize>> {
    let is_in_word = |character: char| character.is_alphanumeric() || matches!(character, '_' | '.');
    let (mut found, mut mnemonic, mut at) = (Vec::new(), None::<&str>, 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let past = |end: &str| rest[1..].find(end).map_or(rest.len(), |position| 1 + position + end.len());
        let word = &rest[..rest.find(|character| !is_in_word(character)).unwrap_or(rest.len())];
        at += match first {
            '\n' | ';' => {
                mnemonic = None;
                1
            }
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => past("*/"),
            '{' => past("}"),
            '"' if mnemonic.is_some_and(|directive| directive.starts_with('.')) => past("\""),
            _ if word.is_empty() => first.len_utf8(),
            _ if mnemonic.is_some() || rest[word.len()..].starts_with(':') => {
                let is_name = !first.is_ascii_digit() && !text[..at].ends_with(['%', '@', '\\']);
                found.extend(is_name.then_some(at..at + word.len()));
                word.len()
            }
            _ => {
                mnemonic = Some(word).filter(|word| !PREFIXES.contains(word));
                rest.find(|character: char| character.is_whitespace() || character == ';').unwrap_or(rest.len())
            }
        };
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_labels_and_operands() {
        let text =
            "top: lock add ${0:q}, sum(%rip) # note\n1: jmp 1b; call f@PLT; mov $$table+8, %rax\n.ascii \"a; b c\"";
        assert_eq!(names(text).collect::<Vec<_>>(), ["top", "sum", "f", "table"]);
    }

    #[test]
    fn a_mnemonic_is_not_renamed() {
        let renamed =
            rename("add add(%rip), %eax; rep; add added, %eax", |name| (name == "add").then(|| "add.7".into()));
        assert_eq!(renamed, "add add.7(%rip), %eax; rep; add added, %eax");
    }
}
