//! Parses a program by recursive descent, and stops at its first mistake.

use crate::lexer::tokens;
use crate::syntax::{Action, Error, Expr, Function, Result, Statement, Token};

const KEYWORDS: [&str; 7] = ["fn", "let", "if", "else", "while", "print", "return"];
/// The binary operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];
/// This bounds the recursion here and in the compiler.
const MAX_NESTING: usize = 200;

pub fn parse(source: &str) -> Result<Vec<Function<'_>>> {
    let mut parser = Parser { rest: &tokens(source), depth: 0 };
    let mut functions = Vec::new();
    while !parser.peek().text.is_empty() {
        functions.push(parser.function()?);
    }
    Ok(functions)
}

struct Parser<'t, 'a> {
    rest: &'t [Token<'a>],
    depth: usize,
}

impl<'a> Parser<'_, 'a> {
    fn function(&mut self) -> Result<Function<'a>> {
        self.expect("fn")?;
        Ok(Function { name: self.name("a name")?, params: self.list(|this| this.name("a name"))?, body: self.block()? })
    }

    fn block(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            statements.push(self.nested(Self::statement)?);
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        let line = self.peek().line;
        let action = if self.eat("if") {
            Action::If(self.expr()?, self.block()?, self.otherwise()?)
        } else if self.eat("while") {
            Action::While(self.expr()?, self.block()?)
        } else {
            let action = self.simple_action()?;
            self.expect(";")?;
            action
        };
        Ok(Statement { line, action })
    }

    fn otherwise(&mut self) -> Result<Vec<Statement<'a>>> {
        match self.eat("else") {
            true if self.peek().text == "if" => Ok(vec![self.nested(Self::statement)?]),
            true => self.block(),
            false => Ok(Vec::new()),
        }
    }

    fn simple_action(&mut self) -> Result<Action<'a>> {
        if self.peek().text.is_empty() {
            Err(self.unexpected("`}`"))
        } else if self.eat("print") {
            self.expr().map(Action::Print)
        } else if self.eat("return") {
            self.expr().map(Action::Return)
        } else if self.eat("let") {
            let name = self.name("a name")?;
            self.expect("=")?;
            Ok(Action::Let(name, self.expr()?))
        } else {
            match self.expr()? {
                Expr::Variable(name) if self.eat("=") => Ok(Action::Assign(name, self.expr()?)),
                expr => Ok(Action::Evaluate(expr)),
            }
        }
    }

    fn expr(&mut self) -> Result<Expr<'a>> {
        self.chain(&PRECEDENCE)
    }

    fn chain(&mut self, levels: &[&[&str]]) -> Result<Expr<'a>> {
        let [operators, tighter @ ..] = levels else { return self.nested(Self::operand) };
        let (first, mut rest) = (self.chain(tighter)?, Vec::new());
        while operators.contains(&self.peek().text) {
            rest.push((self.take(), self.chain(tighter)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    fn operand(&mut self) -> Result<Expr<'a>> {
        let first = self.peek();
        if self.eat("-") {
            Ok(Expr::Chain(Box::new(Expr::Number(0)), vec![(first, self.nested(Self::operand)?)]))
        } else if self.eat("(") {
            let inner = self.expr()?;
            self.expect(")").map(|()| inner)
        } else if first.text.starts_with(|c: char| c.is_ascii_digit()) {
            let number = self.take().text.parse();
            number.map(Expr::Number).map_err(|_| first.error(format!("`{}` is not a 64-bit integer", first.text)))
        } else {
            let name = self.name("an expression")?;
            Ok(if self.peek().text == "(" { Expr::Call(name, self.list(Self::expr)?) } else { Expr::Variable(name) })
        }
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.unexpected("`,` or `)`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, part: fn(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.peek().error(format!("this is nested more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let part = part(self);
        self.depth -= 1;
        part
    }

    fn name(&mut self, wanted: &str) -> Result<Token<'a>> {
        let text = self.peek().text;
        let is_name = text.starts_with(|c: char| c.is_alphabetic() || c == '_') && !KEYWORDS.contains(&text);
        if is_name { Ok(self.take()) } else { Err(self.unexpected(wanted)) }
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found = self.peek();
        found.error(match found.text {
            "" => format!("expected {wanted}, but the file ends"),
            text => format!("expected {wanted}, but found `{text}`"),
        })
    }

    fn eat(&mut self, text: &str) -> bool {
        (self.peek().text == text).then(|| self.take()).is_some()
    }

    fn take(&mut self) -> Token<'a> {
        *self.rest.split_off_first().expect("the empty token at the end is never taken")
    }

    fn peek(&self) -> Token<'a> {
        self.rest[0]
    }
}
