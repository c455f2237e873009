//! Parsing signatures and attributes, which functions and calls write alike.

use super::lexer::Token;
use super::{Parsed, Parser};
use crate::text::words::flag_from_word;
use crate::{Attrs, Convention, Memory, Param, Pointee, Signature, Type};

impl Parser<'_> {
    /// Reads parameters or arguments, the result and the attributes. `item` reads up to a parameter's attributes.
    pub fn signature(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<Type>) -> Parsed<(Signature, Attrs)> {
        let mut signature = Signature::new(&[], Type::Void);
        self.list(|parser| {
            if signature.variadic.is_none() && parser.eat("...") {
                signature.variadic = Some(signature.params.len() as u32);
            } else {
                let ty = item(parser)?;
                signature.params.push(parser.param(ty)?);
            }
            Ok(())
        })?;
        if let Some(ty) = self.after("->", Self::ty)? {
            signature.result = self.param(ty)?;
        }
        let attrs = self.function_attributes(&mut signature.convention)?;
        Ok((signature, attrs))
    }

    fn param(&mut self, ty: Type) -> Parsed<Param> {
        let mut param = Param::new(ty);
        loop {
            if self.eat("align") {
                param.align = Some(self.align()?);
            } else if self.eat("dereferenceable") {
                param.dereferenceable = self.unsigned()?;
            } else if let Some(pointee) = self.eat_word_with(pointee_from_word) {
                self.expect("(")?;
                param.pointee = Some(pointee(self.ty()?));
                self.expect(")")?;
            } else if !self.eat_flags(&mut param.flags) {
                return Ok(param);
            }
        }
    }

    fn function_attributes(&mut self, convention: &mut Convention) -> Parsed<Attrs> {
        let mut attrs = Attrs::default();
        loop {
            if self.eat("cc") {
                *convention = Convention(self.unsigned()?);
            } else if self.eat("memory") {
                attrs.memory = self.list(Self::memory_flag)?.into_iter().collect();
            } else if let Token::Text(_) = self.peek() {
                let key = self.name()?;
                self.expect("=")?;
                attrs.settings.push((key, self.name()?));
            } else if !self.eat_flags(&mut attrs.flags) {
                attrs.settings.sort_by(|(left, _), (right, _)| left.as_str().cmp(right));
                return Ok(attrs);
            }
        }
    }

    fn memory_flag(&mut self) -> Parsed<Memory> {
        self.eat_word_with(flag_from_word).ok_or_else(|| self.expected("a kind of access such as `reads_args`"))
    }
}

fn pointee_from_word(word: &str) -> Option<fn(Type) -> Pointee> {
    match word {
        "byval" => Some(Pointee::ByVal),
        "sret" => Some(Pointee::StructReturn),
        "element" => Some(Pointee::Element),
        _ => None,
    }
}
