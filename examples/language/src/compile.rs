//! Turns the tree into a Samovar module. Tiny's variables are the builder's, so nothing here knows of SSA.

use std::collections::HashMap;

use samovar_ir::{
    Block, Constant, Declaration, Definition, FunctionBuilder, IntCond, Linkage, Location, Module, Name, Opcode,
    Signature, Symbol, SymbolKind, Type, Value, Variable,
};

use crate::syntax::{Action, Error, Expr, Function, Result, Statement, Token};

const INT: Type = Type::I64;
const STDERR: i128 = 2;

pub fn compile(file: &str, functions: &[Function]) -> Result<Module> {
    let mut module = Module::default();
    let globals = Globals::declare(&mut module, file, functions)?;
    for function in functions {
        let body = Body::translate(&globals, function)?;
        define(&mut module, globals.functions[function.name.text].0, body);
    }
    let Some(&(main, 0)) = globals.functions.get("main") else {
        return Err(Error { line: 1, message: "there is no `fn main()`".into() });
    };
    define_c_main(&mut module, main);
    Ok(module)
}

fn signature(arity: usize) -> Signature {
    Signature::new(&vec![INT; arity], INT)
}

fn declare(module: &mut Module, name: &str, linkage: Linkage) -> Symbol {
    module.declare_unique(Declaration::new(name, SymbolKind::Function, linkage))
}

fn define(module: &mut Module, symbol: Symbol, func: FunctionBuilder) {
    module.define(symbol, Definition::Function(func.finish().expect("this compiler writes valid IR")));
}

/// Adds the `main` that C's start-up calls. The result of Tiny's own is the exit status.
fn define_c_main(module: &mut Module, main: Symbol) {
    let mut func = FunctionBuilder::new(Signature::new(&[], Type::I32));
    let result = func.ins().call_symbol(main, signature(0), &[]);
    let status = func.ins().cast(Opcode::Trunc, result, Type::I32);
    func.ins().ret(Some(status));
    let symbol = declare(module, "main", Linkage::Strong);
    define(module, symbol, func);
}

/// What every function can refer to.
struct Globals<'a> {
    file: Name,
    /// The symbol of each function, and its number of parameters.
    functions: HashMap<&'a str, (Symbol, usize)>,
    printf: Symbol,
    dprintf: Symbol,
    exit: Symbol,
    number_format: Symbol,
    division_format: Symbol,
}

impl<'a> Globals<'a> {
    fn declare(module: &mut Module, file: &str, definitions: &[Function<'a>]) -> Result<Globals<'a>> {
        let mut functions = HashMap::new();
        for Function { name, params, .. } in definitions {
            // The prefix keeps a program's names apart from the C library's.
            let symbol = declare(module, &format!("tiny.{}", name.text), Linkage::Internal);
            if functions.insert(name.text, (symbol, params.len())).is_some() {
                return Err(name.error(format!("the function `{}` is already defined", name.text)));
            }
        }
        let [printf, dprintf, exit] = ["printf", "dprintf", "exit"].map(|name| declare(module, name, Linkage::Import));
        let complaint = format!("{}:%d: division by zero\n\0", file.replace('%', "%%"));
        let [number_format, division_format] =
            ["%ld\n\0", &complaint].map(|text| module.add_constant("format", text.into()));
        Ok(Globals { file: Name::from_ref(file), functions, printf, dprintf, exit, number_format, division_format })
    }
}

/// One function on its way into the IR.
struct Body<'g, 'a> {
    globals: &'g Globals<'a>,
    func: FunctionBuilder,
    /// The variables of each open block, the innermost last.
    scopes: Vec<HashMap<&'a str, Variable>>,
}

impl<'a> Body<'_, 'a> {
    fn translate(globals: &Globals<'a>, function: &Function<'a>) -> Result<FunctionBuilder> {
        let (mut func, mut params) = (FunctionBuilder::new(signature(function.params.len())), HashMap::new());
        for (index, name) in function.params.iter().enumerate() {
            if params.insert(name.text, func.variable(func.params()[index])).is_some() {
                return Err(name.error(format!("two parameters are called `{}`", name.text)));
            }
        }
        let mut body = Body { globals, func, scopes: vec![params] };
        body.block(&function.body)?;
        let zero = body.int(0);
        body.func.ins().ret(Some(zero));
        Ok(body.func)
    }

    fn block(&mut self, statements: &[Statement<'a>]) -> Result<()> {
        self.scopes.push(HashMap::new());
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.scopes.pop();
        Ok(())
    }

    fn statement(&mut self, Statement { line, action }: &Statement<'a>) -> Result<()> {
        self.func.set_location(Location { file: self.globals.file, line: *line, column: 0, frame: None });
        match action {
            Action::Let(name, value) => {
                let value = self.expr(value)?;
                self.scopes.last_mut().expect("a block is open").insert(name.text, self.func.variable(value));
            }
            Action::Assign(name, value) => {
                let (variable, value) = (self.variable(*name)?, self.expr(value)?);
                self.func.set(variable, value);
            }
            Action::If(condition, then, otherwise) => {
                let [yes, no, done] = [(); 3].map(|()| self.func.add_block());
                self.test(condition, yes, no)?;
                self.arm(yes, then, done)?;
                self.arm(no, otherwise, done)?;
                self.func.switch_to(done);
            }
            Action::While(condition, statements) => {
                let [test, body, done] = [(); 3].map(|()| self.func.add_block());
                self.func.ins().jump(test.into());
                self.func.switch_to(test);
                self.test(condition, body, done)?;
                self.arm(body, statements, test)?;
                self.func.switch_to(done);
            }
            Action::Print(value) => {
                let args = [self.address(self.globals.number_format), self.expr(value)?];
                let signature = Signature { variadic: Some(1), ..Signature::new(&[Type::PTR, INT], Type::I32) };
                self.func.ins().call_symbol(self.globals.printf, signature, &args);
            }
            Action::Return(value) => {
                let value = self.expr(value)?;
                self.func.ins().ret(Some(value));
            }
            Action::Evaluate(value) => _ = self.expr(value)?,
        }
        Ok(())
    }

    fn test(&mut self, condition: &Expr, yes: Block, no: Block) -> Result<()> {
        let value = self.expr(condition)?;
        let is_false = self.equals(value, 0);
        self.func.ins().branch(is_false, no.into(), yes.into());
        Ok(())
    }

    fn arm(&mut self, start: Block, statements: &[Statement<'a>], next: Block) -> Result<()> {
        self.func.switch_to(start);
        self.block(statements)?;
        self.func.ins().jump(next.into());
        Ok(())
    }

    fn expr(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Number(number) => Ok(self.int(*number)),
            Expr::Variable(name) => Ok(self.func.get(self.variable(*name)?)),
            Expr::Call(name, args) => self.call(*name, args),
            Expr::Chain(first, rest) => rest.iter().try_fold(self.expr(first)?, |left, (operator, right)| {
                self.expr(right).map(|right| self.apply(*operator, left, right))
            }),
        }
    }

    fn call(&mut self, name: Token, args: &[Expr]) -> Result<Value> {
        let Some(&(callee, arity)) = self.globals.functions.get(name.text) else {
            return Err(name.error(format!("there is no function `{}`", name.text)));
        };
        if args.len() != arity {
            return Err(name.error(format!("`{}` takes {arity} arguments, not {}", name.text, args.len())));
        }
        let args = args.iter().map(|arg| self.expr(arg)).collect::<Result<Vec<_>>>()?;
        Ok(self.func.ins().call_symbol(callee, signature(arity), &args))
    }

    fn apply(&mut self, operator: Token, left: Value, right: Value) -> Value {
        let condition = match operator.text {
            "+" => return self.func.ins().op(Opcode::Add, &[left, right]),
            "-" => return self.func.ins().op(Opcode::Sub, &[left, right]),
            "*" => return self.func.ins().op(Opcode::Mul, &[left, right]),
            "/" => return self.divide(Opcode::SDiv, left, right, operator.line),
            "%" => return self.divide(Opcode::SRem, left, right, operator.line),
            "==" => IntCond::Eq,
            "!=" => IntCond::Ne,
            "<" => IntCond::Slt,
            "<=" => IntCond::Sle,
            ">" => IntCond::Sgt,
            ">=" => IntCond::Sge,
            other => unreachable!("the parser knows no operator `{other}`"),
        };
        let holds = self.func.ins().icmp(condition, left, right);
        self.func.ins().cast(Opcode::ZExt, holds, INT)
    }

    /// The IR leaves two divisions undefined. Tiny reports the one by zero, and wraps the least integer by -1.
    fn divide(&mut self, opcode: Opcode, dividend: Value, divisor: Value, line: u32) -> Value {
        let [failure, success] = [(); 2].map(|()| self.func.add_block());
        let is_zero = self.equals(divisor, 0);
        self.func.ins().branch(is_zero, failure.into(), success.into());
        self.func.switch_to(failure);
        self.report_division_by_zero(line);

        self.func.switch_to(success);
        let (hazards, one) = ([self.equals(dividend, i64::MIN), self.equals(divisor, -1)], self.int(1));
        let mut ins = self.func.ins();
        let overflows = ins.op(Opcode::And, &hazards);
        let divisor = ins.select(overflows, one, divisor);
        ins.op(opcode, &[dividend, divisor])
    }

    fn report_division_by_zero(&mut self, line: u32) {
        let format = self.address(self.globals.division_format);
        let mut ins = self.func.ins();
        let [stream, line, status] = [STDERR, line.into(), 1].map(|number| ins.int(Type::I32, number));
        let dprintf = Signature { variadic: Some(2), ..Signature::new(&[Type::I32, Type::PTR, Type::I32], Type::I32) };
        ins.call_symbol(self.globals.dprintf, dprintf, &[stream, format, line]);
        ins.call_symbol(self.globals.exit, Signature::new(&[Type::I32], Type::Void), &[status]);
        ins.unreachable();
    }

    fn variable(&self, name: Token) -> Result<Variable> {
        let found = self.scopes.iter().rev().find_map(|scope| scope.get(name.text));
        found.copied().ok_or_else(|| name.error(format!("there is no variable `{}`", name.text)))
    }

    fn equals(&mut self, value: Value, number: i64) -> Value {
        let number = self.int(number);
        self.func.ins().icmp(IntCond::Eq, value, number)
    }

    fn int(&mut self, number: i64) -> Value {
        self.func.ins().int(INT, number.into())
    }

    fn address(&mut self, symbol: Symbol) -> Value {
        self.func.ins().constant(Constant::Address(symbol, 0))
    }
}
