//! Running a whole program, or one of its functions, over the C library.

use std::io::Write;

use super::libc::new_string;
use super::{Cause, Datum, Fault, Libc, Machine, Options, Pointer, Stop};
use crate::text::parse_constant;
use crate::{Align, Constant, Function, Module, Symbol, Type};

/// How a run of one function ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It returned, with this result if it has one.
    Returned(Option<Constant>),
    /// It ended the program with this status.
    Exited(i32),
}

/// Runs the constructors of `module`, `main` and what is to run at exit, and gives the exit status.
///
/// `args` starts with the program's name. The environment is empty.
pub fn run_main(
    module: &Module,
    args: &[impl AsRef<[u8]>],
    stdout: &mut dyn Write,
    stderr: &mut dyn Write,
) -> Result<i32, Fault> {
    Machine::new(module, Options::default())?.run_main(args, stdout, stderr)
}

/// As [`run_main`], with the function `name` in place of `main`.
///
/// Each argument is a constant in the text form, such as `-3`, `1.5`, `@table` or `(1, 2)`.
pub fn run_function(
    module: &Module,
    name: &str,
    args: &[impl AsRef<str>],
    stdout: &mut dyn Write,
    stderr: &mut dyn Write,
) -> Result<Ending, Fault> {
    let (symbol, func) = find_function(module, name)?;
    let (params, result_type) = (&func.signature.params, func.signature.result.ty);
    if args.len() != params.len() {
        return Err(Cause::BadCall(format!("@{name} takes {} arguments, not {}", params.len(), args.len())).into());
    }
    let mut machine = Machine::new(module, Options::default())?;
    let parse = |(text, ty): (&str, Type)| match parse_constant(text, ty, module) {
        Ok(constant) => machine.value(&constant),
        Err(error) => {
            Err(Cause::BadCall(format!("the argument `{text}` is not a constant of type {ty}: {}", error.message)))
        }
    };
    let typed = args.iter().map(AsRef::as_ref).zip(params.iter().map(|param| param.ty));
    let args = typed.map(parse).collect::<Result<Vec<_>, _>>()?;
    let mut libc = Libc::new(&mut machine, stdout, stderr)?;
    let outcome = libc.start(&mut machine, &[]).and_then(|()| {
        let result = machine.call(&mut libc, symbol, &args)?;
        libc.finish(&mut machine)?;
        Ok(Ending::Returned((result_type != Type::Void).then(|| machine.constant(&result, result_type))))
    });
    outcome.or_else(|stop| exit_status(stop).map(Ending::Exited))
}

impl Machine<'_> {
    /// As [`run_main`], under this machine's options and leaving its counts and memory to be read.
    pub fn run_main(
        &mut self,
        args: &[impl AsRef<[u8]>],
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
    ) -> Result<i32, Fault> {
        let main = self.address(find_function(self.module, "main")?.0);
        let mut libc = Libc::new(self, stdout, stderr)?;
        let outcome = self.main_arguments(args).and_then(|args| {
            libc.start(self, &args)?;
            let status = libc.call_back(self, main, &args)?;
            libc.finish(self)?;
            // An old C `main` may end without returning a value.
            Ok(status.bits().unwrap_or(0) as i32)
        });
        outcome.or_else(exit_status)
    }

    /// `argc`, `argv` and `envp`.
    fn main_arguments(&mut self, args: &[impl AsRef<[u8]>]) -> Result<[(Type, Datum); 3], Stop> {
        let mut pointers = args.iter().map(|arg| new_string(self, arg.as_ref())).collect::<Result<Vec<_>, _>>()?;
        pointers.extend([Pointer::NULL; 2]);
        let (ty, count) = (Type::array(Type::PTR, pointers.len() as u64), args.len() as u64);
        let argv = self.allocate(ty.size(), ty.align())?;
        self.store(argv, &pointers.into_iter().map(Datum::from).collect(), ty, Align::BYTE)?;
        Ok([(Type::I32, Datum::word(count)), (Type::PTR, argv.into()), (Type::PTR, argv.plus(8 * count + 8).into())])
    }
}

fn find_function<'m>(module: &'m Module, name: &str) -> Result<(Symbol, &'m Function), Cause> {
    let found = module.lookup(name).and_then(|symbol| Some((symbol, module.function(symbol)?)));
    found.ok_or_else(|| Cause::BadCall(format!("the module does not define a function @{name}")))
}

fn exit_status(stop: Stop) -> Result<i32, Fault> {
    match stop {
        Stop::Exit(status) => Ok(status),
        Stop::Throw(_) => Err(Cause::Aborted("nothing caught an exception".into()).into()),
        Stop::Fault(fault) => Err(fault),
    }
}
