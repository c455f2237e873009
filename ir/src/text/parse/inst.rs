//! Parsing one instruction: `result = opcode words operands edges [annotations]`.

use std::sync::Arc;

use super::function::Mention;
use super::lexer::Token;
use super::{Parsed, Parser};
use crate::text::words::Keyword;
use crate::{
    Access, Align, Asm, AsmFlags, CallInfo, Callee, Clause, Constant, Detail, Handlers, InstData, Intern, Location,
    Observed, Opcode, Ordering, Path, Scope, Signature, Tail, Tbaa, Type,
};

/// An instruction as it is written.
pub struct Statement<'a> {
    pub result: Option<Mention<'a>>,
    /// All but the operands and what depends on their types. The type is `Void` unless it is written.
    pub data: InstData,
    pub operands: Vec<Operand<'a>>,
    pub edges: Vec<EdgeSyntax<'a>>,
    pub align: Option<Align>,
    /// For a call, its signature without the parameters' types.
    pub signature: Option<Signature>,
}

/// An operand or an edge's argument, as it is written.
pub enum Operand<'a> {
    Named(Mention<'a>),
    Constant(Constant),
    /// A constant without a type, at this position; it is read once its type is known.
    Bare(usize),
    Outcome,
}

/// An edge as it is written.
pub struct EdgeSyntax<'a> {
    /// The position of a `switch`'s case.
    pub case: Option<usize>,
    pub target: Mention<'a>,
    pub args: Vec<Operand<'a>>,
    pub probability: Option<f64>,
}

impl<'a> Parser<'a> {
    pub fn statement(&mut self) -> Parsed<Statement<'a>> {
        let (result, ty) = self.result()?;
        let opcode = self.eat_word_with(|word| Opcode::ALL.iter().copied().find(|opcode| opcode.name() == word));
        let opcode = opcode.ok_or_else(|| self.expected("an instruction"))?;
        let data = InstData::new(opcode, ty, &[]).with_detail(Detail::plain(opcode));
        let mut statement = Statement { result, data, operands: vec![], edges: vec![], align: None, signature: None };
        self.words(&mut statement.data)?;
        match opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(&mut statement)?,
            Opcode::Jump => statement.edges = self.edges(opcode)?,
            Opcode::Branch | Opcode::Switch => {
                statement.operands.push(self.operand()?);
                statement.edges = self.after(",", |parser| parser.edges(opcode))?.unwrap_or_default();
            }
            _ if self.sees_operand() => statement.operands = self.separated(Self::operand)?,
            _ => {}
        }
        if let Detail::Scale(scale) = &mut statement.data.detail {
            *scale = self.after("*", Self::unsigned)?.unwrap_or(1);
        }
        self.annotations(|parser, word| parser.annotation(word, &mut statement))?;
        Ok(statement)
    }

    fn result(&mut self) -> Parsed<(Option<Mention<'a>>, Type)> {
        let Token::Local(_) = self.peek() else { return Ok((None, Type::Void)) };
        let (name, ty) = (self.value_name()?, self.after(":", Self::ty)?);
        self.expect("=").map(|()| (Some(name), ty.unwrap_or(Type::Void)))
    }

    /// Reads the flags, and the condition or update for an opcode that has one.
    fn words(&mut self, data: &mut InstData) -> Parsed<()> {
        // A jump's target may be named like a flag.
        if data.opcode != Opcode::Jump || matches!(self.peek_at(1), Token::Word(_)) {
            self.eat_flags(&mut data.flags);
        }
        match &mut data.detail {
            Detail::IntCond(cond) => *cond = self.keyword("a condition such as `eq` or `slt`")?,
            Detail::FloatCond(cond) => *cond = self.keyword("a condition such as `oeq` or `ult`")?,
            Detail::Rmw(_, op) => *op = self.keyword("an update such as `add` or `xchg`")?,
            _ => {}
        }
        Ok(())
    }

    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn sees_operand(&self) -> bool {
        self.sees_type() || !matches!(self.peek(), Token::Newline | Token::Mark("[" | "}"))
    }

    fn operand(&mut self) -> Parsed<Operand<'a>> {
        match self.peek() {
            Token::Local(_) => self.value_name().map(Operand::Named),
            _ if self.eat("outcome") => Ok(Operand::Outcome),
            Token::Global(_) => self.constant(None).map(Operand::Constant),
            _ if self.sees_type() => self.constant(None).map(Operand::Constant),
            _ => self.skip_literal().map(Operand::Bare),
        }
    }

    /// Passes over a constant without a type, and gives its position.
    fn skip_literal(&mut self) -> Parsed<usize> {
        let start = self.position;
        self.eat("-");
        let mut depth = 0;
        loop {
            match self.peek() {
                Token::Mark("(") => depth += 1,
                Token::Mark(")") if depth > 0 => depth -= 1,
                Token::Mark(_) if depth > 0 => {}
                Token::Mark(_) | Token::Newline | Token::End => return Err(self.expected("a value")),
                _ => {}
            }
            self.position += 1;
            if depth == 0 {
                return Ok(start);
            }
        }
    }

    fn edges(&mut self, opcode: Opcode) -> Parsed<Vec<EdgeSyntax<'a>>> {
        let mut is_case = false;
        self.separated(|parser| {
            let case = is_case.then(|| parser.skip_literal().and_then(|at| parser.expect(":").map(|()| at)));
            is_case = opcode == Opcode::Switch;
            let (case, target) = (case.transpose()?, parser.block_name()?);
            let args = if parser.sees("(") { parser.list(Self::operand)? } else { Vec::new() };
            match parser.after("prob", Self::real)? {
                Some(..0.0) => Err(parser.refuse("a probability is not negative")),
                probability => Ok(EdgeSyntax { case, target, args, probability }),
            }
        })
    }

    fn call(&mut self, statement: &mut Statement<'a>) -> Parsed<()> {
        let tail = self.eat_keyword().unwrap_or(Tail::No);
        let (callee, address) = self.callee()?;
        let (mut signature, attrs) = self.signature(|parser| {
            statement.operands.push(parser.operand()?);
            Ok(Type::Void)
        })?;
        statement.operands.extend(address);
        let data = &mut statement.data;
        if data.ty == Type::Void {
            data.ty = signature.result.ty;
        } else if signature.result.ty == Type::Void {
            signature.result.ty = data.ty;
        }
        if let Detail::Call(call) = &mut data.detail {
            *call = Arc::new(CallInfo { callee, attrs: Intern::new(attrs), tail, ..CallInfo::new(call.signature) });
        }
        statement.signature = Some(signature);
        if data.opcode.is_terminator() {
            statement.edges = self.after("to", |parser| parser.edges(data.opcode))?.unwrap_or_default();
        }
        Ok(())
    }

    fn callee(&mut self) -> Parsed<(Callee, Option<Operand<'a>>)> {
        if let Some(name) = self.after("intrinsic", Self::name)? {
            Ok((Callee::Intrinsic(name), None))
        } else if self.eat("asm") {
            let mut flags = AsmFlags::empty();
            self.eat_flags(&mut flags);
            Ok((Callee::Asm(Intern::new(Asm { text: self.string()?, constraints: self.string()?, flags })), None))
        } else {
            Ok((Callee::Value, Some(self.operand()?)))
        }
    }

    /// Reads the rest of the annotation that starts with `word`, and says whether there is such a one.
    fn annotation(&mut self, word: &str, Statement { data, align, .. }: &mut Statement) -> Parsed<bool> {
        let accesses_memory = data.access().is_some();
        match (word, &mut data.detail) {
            ("at", _) => data.location = Some(self.location()?),
            ("bias", _) => data.observed = Some(Arc::new(Observed::Bias(self.real()?))),
            ("values", _) => data.observed = Some(Arc::new(Observed::Values(self.list(Self::seen_value)?))),
            ("path" | "cycle", _) => data.observed = Some(Arc::new(Observed::Path(self.path(word == "cycle")?))),
            ("align", _) if accesses_memory => *align = Some(self.align()?),
            ("member", Detail::Member(index)) => *index = self.unsigned()?,
            ("mask", Detail::Mask(mask)) => *mask = self.list(Self::mask_lane)?.into(),
            ("failure", Detail::Exchange(_, failure)) => *failure = self.keyword("an ordering")?,
            ("source_align", Detail::Transfer(_, source)) => *source = self.align()?,
            ("id", Detail::Scope(scope)) => *scope = self.scope()?,
            (_, Detail::Call(call)) => return self.handler(word, &mut Arc::make_mut(call).handlers),
            _ => return data.access_mut().map_or(Ok(false), |access| self.access_annotation(word, access)),
        }
        Ok(true)
    }

    fn access_annotation(&mut self, word: &str, access: &mut Access) -> Parsed<bool> {
        match (word, Ordering::from_word(word)) {
            (_, Some(ordering)) => access.ordering = ordering,
            ("tbaa", _) => access.tbaa = Some(Intern::new(self.tbaa()?)),
            ("within", _) => Arc::make_mut(access.scopes.get_or_insert_default()).within = self.list(Self::scope)?,
            ("apart", _) => Arc::make_mut(access.scopes.get_or_insert_default()).apart = self.list(Self::scope)?,
            ("range", _) => match self.list(Self::unsigned)?[..] {
                [start, end] => access.range = Some(Intern::new((start, end))),
                _ => return Err(self.refuse("a range has a start and an end")),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn handler(&mut self, word: &str, handlers: &mut Handlers) -> Parsed<bool> {
        match word {
            "cleanup" => handlers.cleanup = true,
            "catch" if self.eat("any") => handlers.clauses.push(Clause::Catch(None)),
            "catch" => handlers.clauses.push(Clause::Catch(Some(self.symbol()?))),
            "filter" => handlers.clauses.push(Clause::Filter(self.list(Self::symbol)?)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn tbaa(&mut self) -> Parsed<Tbaa> {
        let access = self.tbaa_type()?;
        let base = self.after("in", Self::tbaa_type)?.unwrap_or(access);
        Ok(Tbaa { base, access, offset: self.after("+", Self::unsigned)?.unwrap_or(0) })
    }

    fn scope(&mut self) -> Parsed<Scope> {
        let domain = self.unsigned()?;
        self.expect(":")?;
        Ok(Scope { domain, id: self.unsigned()? })
    }

    fn mask_lane(&mut self) -> Parsed<Option<u32>> {
        (!self.eat("poison")).then(|| self.unsigned()).transpose()
    }

    fn path(&mut self, repeats: bool) -> Parsed<Path> {
        let steps = self.list(Self::unsigned)?;
        let words = self.after("from", |parser| parser.list(Self::unsigned))?.unwrap_or_default();
        self.expect(":")?;
        Ok(Path { steps, words, repeats, share: self.real()? })
    }

    fn seen_value(&mut self) -> Parsed<(Constant, f32)> {
        let value = self.constant(None)?;
        self.expect(":")?;
        Ok((value, self.real()?))
    }

    fn location(&mut self) -> Parsed<Location> {
        let file = self.name()?;
        self.expect(":")?;
        Ok(Location {
            file,
            line: self.unsigned()?,
            column: self.after(":", Self::unsigned)?.unwrap_or(0),
            frame: None,
        })
    }
}
