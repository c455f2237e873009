//! Parsing a function into its syntax, in which names are not yet resolved.

use super::inst::Statement;
use super::lexer::Token;
use super::{Parsed, Parser};
use crate::text::implied;
use crate::{Attrs, Function, Quality, Signature, SlotData, Symbol, Type};

/// A name, and the position of its token.
pub type Mention<'a> = (&'a str, usize);

/// What comes before a function's body.
pub struct Interface<'a> {
    pub params: Vec<Mention<'a>>,
    pub signature: Signature,
    pub attrs: Attrs,
    pub personality: Option<Symbol>,
}

/// A block as it is written.
#[derive(Default)]
pub struct BlockSyntax<'a> {
    /// `None` for an entry without a label.
    pub label: Option<Mention<'a>>,
    pub params: Vec<(Mention<'a>, Type)>,
    pub count: Option<f64>,
    pub quality: Option<Quality>,
    pub statements: Vec<Statement<'a>>,
}

impl<'a> Parser<'a> {
    pub fn interface(&mut self) -> Parsed<Interface<'a>> {
        let mut params = Vec::new();
        let (signature, attrs) = self.signature(|parser| {
            let (name, ty) = parser.typed_name()?;
            params.push(name);
            Ok(ty)
        })?;
        Ok(Interface { params, signature, attrs, personality: self.after("personality", Self::symbol)? })
    }

    pub fn value_name(&mut self) -> Parsed<Mention<'a>> {
        self.local().map(|name| (name, self.position - 1))
    }

    pub fn block_name(&mut self) -> Parsed<Mention<'a>> {
        let name = |token| if let Token::Word(name) | Token::Number(name) = token { Some(name) } else { None };
        self.expect_with("a block's name", name).map(|name| (name, self.position - 1))
    }

    fn typed_name(&mut self) -> Parsed<(Mention<'a>, Type)> {
        let name = self.value_name()?;
        self.expect(":")?;
        Ok((name, self.ty()?))
    }

    pub fn body(&mut self, interface: Interface<'a>) -> Parsed<Function> {
        let (mut slots, mut blocks) = (Vec::new(), Vec::new());
        let mut block = BlockSyntax::default();
        self.expect("{")?;
        self.eat_newline();
        while !self.eat("}") {
            if self.peek_at(2) == Token::Word("slot") && self.peek_at(1) == Token::Mark("=") {
                slots.push(self.slot()?);
            } else if self.sees_label() {
                let previous = std::mem::replace(&mut block, self.label()?);
                blocks.extend(Some(previous).filter(|it| it.label.is_some() || !it.statements.is_empty()));
            } else if block.statements.last().is_some_and(|last| last.data.opcode.is_terminator()) {
                return Err(self.expected("a label or `}` after the terminator"));
            } else {
                block.statements.push(self.statement()?);
            }
            self.end_statement()?;
        }
        blocks.push(block);
        let end = self.position;
        let func = self.assemble(interface, &slots, blocks)?;
        self.position = end;
        Ok(func)
    }

    fn slot(&mut self) -> Parsed<(Mention<'a>, SlotData)> {
        let name = self.value_name()?;
        self.position += 2;
        let size = self.size()?;
        let align = self.only_annotation("align", Self::align)?.unwrap_or(implied::object_align(size));
        Ok((name, SlotData { size, align }))
    }

    fn sees_label(&self) -> bool {
        let has_params = self.peek_at(1) == Token::Mark("(") && self.peek_at(3) == Token::Mark(":");
        matches!(self.peek(), Token::Word(_) | Token::Number(_)) && (has_params || self.peek_at(1) == Token::Mark(":"))
    }

    fn label(&mut self) -> Parsed<BlockSyntax<'a>> {
        let label = Some(self.block_name()?);
        let params = if self.sees("(") { self.list(Self::typed_name)? } else { Vec::new() };
        self.expect(":")?;
        let count = self.after("count", Self::real)?;
        Ok(BlockSyntax { label, params, count, quality: self.eat_keyword(), statements: Vec::new() })
    }
}
