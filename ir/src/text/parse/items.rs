//! Parsing what stands at the top level: the version, symbols and their definitions, hooks and TBAA types.

use super::lexer::Token;
use super::{Fault, Parsed, Parser};
use crate::text::{VERSION, implied};
use crate::{
    Constant, Data, Declaration, Definition, Hook, Intern, Linkage, Module, Relocation, SymbolFlags, SymbolKind,
    TbaaType, Visibility,
};

/// Refuses a newer format before any token is read, as it may have tokens that are unknown here.
pub fn check_version(source: &str) -> Parsed<()> {
    let code = source.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split(';').next());
    let mut words = code.flat_map(str::split_whitespace);
    match (words.next(), words.next().and_then(|number| number.parse::<u64>().ok())) {
        (Some("sir"), Some(version)) if version > VERSION.into() => {
            let message =
                format!("the format is version {version}, but this Samovar reads up to {VERSION}: upgrade it");
            Err(Fault { offset: 0, message })
        }
        _ => Ok(()),
    }
}

impl<'a> Parser<'a> {
    pub fn module(mut self) -> Parsed<Module> {
        self.declare_symbols()?;
        self.after("sir", |parser| parser.unsigned::<u32>().and_then(|_| parser.end_statement()))?;
        while self.peek() != Token::End {
            if !self.eat_newline() {
                self.item()?;
                self.end_statement()?;
            }
        }
        Ok(self.module)
    }

    /// Gives every symbol its handle in advance, so that it can be used before its declaration.
    fn declare_symbols(&mut self) -> Parsed<()> {
        while self.peek() != Token::End {
            match (self.eat_keyword(), self.peek()) {
                (Some(kind), Token::Global(_)) => {
                    let declaration = Declaration::new(self.global()?, kind, Linkage::Import);
                    let taken = self.module.declare(declaration);
                    taken.map_err(|taken| self.refuse(format!("@{} is declared twice", self.module[taken].name)))?;
                }
                (Some(_), _) => {}
                (None, _) => self.position += 1,
            }
        }
        self.position = 0;
        Ok(())
    }

    fn item(&mut self) -> Parsed<()> {
        if let Some(line) = self.after("asm", Self::string)? {
            self.module.asm += &line;
        } else if let Some(hook) = self.after("constructor", Self::hook)? {
            self.module.constructors.push(hook);
        } else if let Some(hook) = self.after("destructor", Self::hook)? {
            self.module.destructors.push(hook);
        } else if let Token::Tag(_) = self.peek() {
            self.define_tbaa_type()?;
        } else {
            self.symbol_item()?;
        }
        Ok(())
    }

    fn hook(&mut self) -> Parsed<Hook> {
        let function = self.symbol()?;
        let priority = self.only_annotation("priority", Self::unsigned)?;
        Ok(Hook { function, priority: priority.unwrap_or(implied::PRIORITY) })
    }

    /// Reads the annotations of something that has just the one.
    pub fn only_annotation<T>(&mut self, name: &str, read: fn(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        let mut value = None;
        self.annotations(|parser, word| {
            value = (word == name).then(|| read(parser)).transpose()?;
            Ok(value.is_some())
        })?;
        Ok(value)
    }

    fn tag(&mut self) -> Parsed<&'a str> {
        self.expect_with("a `!name`", |token| if let Token::Tag(name) = token { Some(name) } else { None })
    }

    fn define_tbaa_type(&mut self) -> Parsed<()> {
        let tag = self.tag()?;
        if self.tbaa_types.contains_key(tag) {
            return Err(self.refuse(format!("!{tag} is defined twice")));
        }
        self.expect("=")?;
        self.expect("tbaa")?;
        let name = self.name()?;
        let fields =
            self.list(|parser| Ok((parser.unsigned()?, parser.expect(":").and_then(|()| parser.tbaa_type())?)))?;
        self.tbaa_types.insert(tag, Intern::new(TbaaType { name, fields }));
        Ok(())
    }

    pub fn tbaa_type(&mut self) -> Parsed<Intern<TbaaType>> {
        let tag = self.tag()?;
        self.tbaa_types.get(tag).copied().ok_or_else(|| self.refuse(format!("!{tag} is not defined above")))
    }

    fn symbol_item(&mut self) -> Parsed<()> {
        let linkage = self.eat_keyword();
        let visibility = self.eat_keyword().unwrap_or(Visibility::Default);
        let mut flags = SymbolFlags::empty();
        self.eat_flags(&mut flags);
        let kind: SymbolKind = self.keyword("`function`, `variable`, `alias` or `ifunc`")?;
        let symbol = self.symbol()?;
        let has_body = kind == SymbolKind::Function && self.sees("(");
        let interface = has_body.then(|| self.interface()).transpose()?;
        let (mut size, mut align, mut section) = (None, None, None);
        self.annotations(|parser, word| {
            match word {
                "size" => size = Some(parser.size()?),
                "align" => align = Some(parser.align()?),
                "section" => section = Some(parser.string()?),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        let definition = match interface {
            Some(interface) => Some(Definition::Function(self.body(interface)?)),
            None => self.definition(kind)?,
        };
        let size = size.unwrap_or(if let Some(Definition::Variable(data)) = &definition { end_of(data) } else { 0 });
        let linkage = linkage.unwrap_or(implied::linkage(definition.is_some()));
        let (name, align) = (self.module[symbol].name.clone(), align.unwrap_or(implied::object_align(size)));
        self.module.redeclare(symbol, Declaration { name, kind, linkage, visibility, flags, size, align, section });
        definition.into_iter().for_each(|definition| self.module.define(symbol, definition));
        Ok(())
    }

    fn definition(&mut self, kind: SymbolKind) -> Parsed<Option<Definition>> {
        Ok(match kind {
            SymbolKind::Variable => self.after("{", Self::data)?.map(Definition::Variable),
            SymbolKind::Alias => {
                self.after("=", Self::address)?.map(|(target, bytes)| Definition::Alias(target, bytes))
            }
            SymbolKind::Ifunc => self.after("=", Self::symbol)?.map(Definition::Ifunc),
            SymbolKind::Function => None,
        })
    }

    fn data(&mut self) -> Parsed<Data> {
        let (mut data, mut offset) = (Data::default(), 0);
        self.eat_newline();
        while !self.eat("}") {
            if let Token::Number(_) = self.peek() {
                offset = self.size()?;
                self.expect(":")?;
            }
            offset += self.datum(&mut data, offset)?;
            if !self.eat(",") {
                self.end_statement()?;
            }
        }
        Ok(data)
    }

    /// Adds the address, string or number that comes next to `data`, and gives its size.
    fn datum(&mut self, data: &mut Data, offset: u64) -> Parsed<u64> {
        let bytes = match self.peek() {
            Token::Global(_) => {
                let (target, addend) = self.address()?;
                let minus = self.after("-", Self::symbol)?;
                let size = self.only_annotation("size", Self::unsigned)?.unwrap_or(8);
                data.relocations.push(Relocation { offset, size, target, addend, minus });
                return Ok(size.into());
            }
            Token::Text(_) => self.bytes()?,
            _ => match self.constant(None)? {
                Constant::Bits(ty, bits) => bits.to_le_bytes()[..ty.size() as usize].to_vec(),
                _ => return Err(self.refuse("expected a string, an address or a number of up to 128 bits")),
            },
        };
        let size = bytes.len() as u64;
        data.runs.push((offset, bytes));
        Ok(size)
    }
}

fn end_of(data: &Data) -> u64 {
    let runs = data.runs.iter().map(|(offset, bytes)| offset + bytes.len() as u64);
    runs.chain(data.relocations.iter().map(|r| r.offset + u64::from(r.size))).max().unwrap_or(0)
}
