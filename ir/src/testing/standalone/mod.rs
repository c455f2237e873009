//! Generated programs for testing a code generator: they run as machine code, and the interpreter says what they show.

mod support;

use std::cell::RefCell;

use super::{Case, externals};
use crate::interp::{Byte, Choice, Datum, Exception, External, Host, Machine, Options, Stop};
use crate::{Align, Constant, Linkage, Module};

const FUEL: u64 = 200_000;

thread_local! {
    static RECORDED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// A case that imports only [`RECORD`](Self::RECORD) and the C and C++ libraries, and what its calls must do.
#[derive(Clone)]
pub struct Standalone {
    /// The program. Its function [`RUN`](Self::RUN) is to be called.
    pub module: Module,
    /// The calls to make, in order, on one instance of the program. Each is defined and can go only one way.
    pub calls: Vec<ExpectedCall>,
    /// The bytes of the exported integer variables after the last call; `None` for one that may be anything.
    pub variables: Vec<(String, Vec<Option<u8>>)>,
}

/// One call of a [`Standalone`] program.
#[derive(Clone, Debug)]
pub struct ExpectedCall {
    /// The arguments: two `i32`s and an `i64`.
    pub args: [u64; 3],
    /// Whether an exception is thrown on the way. None leaves the call.
    pub throws: bool,
    shown: Vec<Option<u64>>,
}

impl Standalone {
    /// The name of the function that calls the entry, and shows its result or that it threw. It returns nothing.
    pub const RUN: &str = "run";
    /// The name of the import that [`record`](Self::record) stands for.
    pub const RECORD: &str = "record_number";

    /// The program of `case`, with up to `most` calls, which take turns among its inputs.
    pub fn new(case: &Case, most: usize) -> Standalone {
        let mut module = case.module.clone();
        support::define(&mut module);
        let is_usable = |input: &&Vec<Constant>| interpret(&module, &[input]).is_ok();
        let usable: Vec<&Vec<Constant>> = case.inputs.iter().filter(is_usable).collect();
        let inputs: Vec<&Vec<Constant>> = usable.into_iter().cycle().take(most).collect();
        // A call may be spoilt by what earlier ones left in memory.
        let outcome = interpret(&module, &inputs).or_else(|good| interpret(&module, &inputs[..good]));
        let (calls, variables) = outcome.expect("the interpreter repeats itself");
        Standalone { module, calls, variables }
    }

    /// Shows a number, and gives how many this call has shown before.
    pub extern "C" fn record(number: u64) -> u64 {
        RECORDED.with_borrow_mut(|numbers| {
            numbers.push(number);
            numbers.len() as u64 - 1
        })
    }
}

impl ExpectedCall {
    /// Lets `run` make the call on this thread, and gives the first difference from what it should show.
    pub fn check(&self, run: impl FnOnce([u64; 3])) -> Result<(), String> {
        RECORDED.take();
        run(self.args);
        let (seen, args) = (RECORDED.take(), self.args);
        match seen.iter().zip(&self.shown).position(|(seen, shown)| shown.is_some_and(|shown| shown != *seen)) {
            Some(at) => {
                Err(format!("on {args:?}, number {at} is {:#x} and should be {:#x?}", seen[at], self.shown[at]))
            }
            None if seen.len() == self.shown.len() => Ok(()),
            None => Err(format!("on {args:?}, {} numbers are shown, not {}", seen.len(), self.shown.len())),
        }
    }
}

type Variables = Vec<(String, Vec<Option<u8>>)>;

/// What the calls do, or else how many come before one that is undefined, exits or makes a choice.
fn interpret(module: &Module, inputs: &[&Vec<Constant>]) -> Result<(Vec<ExpectedCall>, Variables), usize> {
    let options = Options { fuel: Some(FUEL * inputs.len() as u64), ..Options::default() };
    let mut machine = Machine::new(module, options).expect("a generated program is small");
    let (run, mut calls) = (module.lookup(Standalone::RUN).expect("it was defined"), Vec::new());
    for input in inputs {
        let args = std::array::from_fn(|index| input[index].unsigned().expect("an input is an integer") as u64);
        let mut call = ExpectedCall { args, throws: false, shown: Vec::new() };
        if machine.call(&mut call, run, &args.map(Datum::word)).is_err() || !Choice::FLOAT.contains(machine.choices()) {
            return Err(calls.len());
        }
        calls.push(call);
    }
    let known = |byte: &Byte| (byte.undef | byte.poison == 0).then_some(byte.bits);
    let exported =
        module.symbols().filter(|&it| module[it].linkage == Linkage::Strong && module[it].name != externals::FLOATS);
    let variables =
        exported.map(|symbol| (module[symbol].name.clone(), machine.contents(symbol).iter().map(known).collect()));
    Ok((calls, variables.filter(|(_, bytes): &(_, Vec<_>)| !bytes.is_empty()).collect()))
}

impl Host for ExpectedCall {
    fn call(&mut self, machine: &mut Machine, call: &External) -> Result<Datum, Stop> {
        match call.name {
            Standalone::RECORD => {
                self.shown.push(call.args[0].bits());
                Ok(Datum::word(self.shown.len() as u64 - 1))
            }
            externals::MALLOC | support::ALLOCATE_EXCEPTION => {
                Ok(machine.allocate(call.bits(0)?, Align::new(16))?.into())
            }
            externals::FREE => machine.free(call.pointer(0)?).map(|()| Datum::VOID),
            support::THROW => {
                self.throws = true;
                let type_info = machine.symbol_at(call.pointer(1)?).map(|(symbol, _)| symbol);
                Err(Stop::Throw(Exception { object: call.pointer(0)?, type_info }))
            }
            _ => Err(call.unknown()),
        }
    }
}
