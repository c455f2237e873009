//! What the outside sees of one run of a program, and when one behaviour may stand for another.

use std::fmt::Write;

use super::atomics::Atomics;
use super::{Case, externals};
use crate::interp::{
    Atomic, Byte, Choice, Counts, Datum, Exception, External, Host, Machine, Options, Pointer, Stop, Volatile,
};
use crate::{Align, Constant, Linkage, Module, Type};

/// How many instructions a generated program may run.
const FUEL: u64 = 50_000;
/// The bits of the only NaNs that generated programs make, but for the sign.
const NAN_32: u64 = 0x7fc0_0000;
const NAN_64: u64 = 0x7ff8 << 48;

/// One run: its external calls, volatile accesses and atomic operations, how it ended, and its exported variables then.
#[derive(Clone, Debug)]
pub struct Behaviour {
    /// The last one is the return or the throw, unless there was a fault.
    events: Vec<Event>,
    atomics: Atomics,
    fault: Option<String>,
    memory: Vec<(String, Vec<Byte>)>,
    /// Whether it reached a call that never returns, after which nothing sees its memory.
    is_stalled: bool,
    choices: Choice,
    steps: u64,
    /// How often each block and edge ran.
    pub counts: Counts,
}

#[derive(Clone, Debug)]
struct Event {
    what: String,
    values: Vec<Datum>,
}

impl Behaviour {
    /// Runs the entry of a generated program, or of what was made from one.
    pub fn of(module: &Module, input: &[Constant]) -> Behaviour {
        Behaviour::with_fuel(module, input, FUEL)
    }

    /// As [`of`](Self::of), stopping after `fuel` instructions.
    pub fn with_fuel(module: &Module, input: &[Constant], fuel: u64) -> Behaviour {
        Behaviour::run(module, input, fuel, &mut |_| {})
    }

    /// Runs what was made from the program that behaved as `self`, with fuel in proportion.
    pub fn of_transformed(&self, module: &Module, input: &[Constant]) -> Behaviour {
        Behaviour::with_fuel(module, input, self.steps * 20 + FUEL)
    }

    /// As [`of`](Self::of), showing `probe` the arguments of each call of [`externals::PROBE`].
    pub(super) fn probed(module: &Module, input: &[Constant], probe: &mut dyn FnMut(&[Datum])) -> Behaviour {
        Behaviour::run(module, input, FUEL, probe)
    }

    fn run(module: &Module, input: &[Constant], fuel: u64, probe: &mut dyn FnMut(&[Datum])) -> Behaviour {
        let options = Options { fuel: Some(fuel), count: true, ..Options::default() };
        let mut machine = Machine::new(module, options).expect("a generated program is small");
        let entry = module.lookup(Case::ENTRY).expect("the program has an entry");
        let args: Vec<Datum> = input.iter().map(|arg| machine.value(arg).expect("an input is small")).collect();
        let mut outside =
            Outside { events: Vec::new(), atomics: Atomics::default(), kept: None, is_stalled: false, probe };
        let mut fault = None;
        match machine.call(&mut outside, entry, &args) {
            Ok(result) => outside.record("return", vec![result]),
            Err(Stop::Throw(thrown)) => {
                outside
                    .record(&format!("throw {}", thrown.type_info.map_or("", |info| &module[info].name)), Vec::new());
            }
            Err(Stop::Exit(_)) if outside.is_stalled => outside.record("never returns", Vec::new()),
            Err(Stop::Exit(status)) => outside.record(&format!("exit {status}"), Vec::new()),
            Err(Stop::Fault(cause)) => fault = Some(cause.to_string()),
        }
        let exported = module.symbols().filter(|&symbol| module[symbol].linkage != Linkage::Internal);
        let variables = exported.filter(|&symbol| !machine.contents(symbol).is_empty());
        let memory = variables.map(|symbol| (module[symbol].name.clone(), machine.contents(symbol).to_vec())).collect();
        let (choices, steps, counts) = (machine.choices(), machine.steps(), machine.counts().clone());
        let Outside { events, atomics, is_stalled, .. } = outside;
        Behaviour { events, atomics, fault, memory, is_stalled, choices, steps, counts }
    }

    /// How many instructions ran.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// What the exported variable `name` held at the end.
    pub fn variable(&self, name: &str) -> Option<&[Byte]> {
        self.memory.iter().find(|(other, _)| other == name).map(|(_, bytes)| &bytes[..])
    }

    /// Whether the run ended, and without undefined behaviour.
    pub fn is_defined(&self) -> bool {
        self.fault.is_none()
    }

    /// Whether the program could not have behaved otherwise, as it can after freezing poison.
    pub fn is_determined(&self) -> bool {
        Choice::FLOAT.contains(self.choices)
    }

    /// Whether this may stand for `source`, which is defined; if not, the first difference.
    ///
    /// Everything must be equal, but that `undef` may become any value, poison anything at all, and atomic
    /// operations may be strengthened or added.
    pub fn refines(&self, source: &Behaviour) -> Result<(), String> {
        for (number, (ours, theirs)) in self.events.iter().zip(&source.events).enumerate() {
            let values_refine = ours.values.iter().zip(&theirs.values).all(|(our, their)| our.refines(their));
            if ours.what != theirs.what || !values_refine {
                return Err(format!("event {number} is `{}` and should be `{}`", ours.describe(), theirs.describe()));
            }
        }
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        self.atomics.refines(&source.atomics)?;
        for (name, theirs) in source.memory.iter().filter(|_| !source.is_stalled) {
            let ours = self.variable(name).ok_or(format!("`{name}` is gone"))?;
            let is_other_nan =
                |at: usize| name == externals::FLOATS && [ours, theirs].iter().all(|bytes| is_nan(&bytes[at & !3..]));
            if let Some(at) = (0..theirs.len()).find(|&at| !byte_refines(ours[at], theirs[at]) && !is_other_nan(at)) {
                return Err(format!("byte {at} of `{name}` ends as {:?} and should be {:?}", ours[at], theirs[at]));
            }
        }
        Ok(())
    }
}

fn byte_refines(ours: Byte, theirs: Byte) -> bool {
    let differing = (ours.bits ^ theirs.bits | ours.undef) & !theirs.undef | ours.poison;
    differing & !theirs.poison == 0
}

fn is_nan(bytes: &[Byte]) -> bool {
    let bits = bytes[..4].iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(byte.bits));
    bits & !(1 << 31) == NAN_32
}

/// `value` with the sign of each NaN clear, since that is not determined.
fn without_nan_signs(value: &Datum, ty: Type) -> Datum {
    let nan = if ty == Type::F32 { NAN_32 } else { NAN_64 };
    match value {
        Datum::Members(lanes) if ty.lane().is_float() => {
            lanes.iter().map(|lane| without_nan_signs(lane, ty.lane())).collect()
        }
        _ if ty.is_float() && value.bits() == Some(nan | 1 << (ty.bits() - 1)) => Datum::word(nan),
        _ => value.clone(),
    }
}

impl Event {
    fn describe(&self) -> String {
        let mut text = self.what.clone();
        for scalar in self.values.iter().flat_map(Datum::members) {
            let _ = match scalar.wide_bits() {
                Some(bits @ 0..10) => write!(text, " {bits}"),
                Some(bits) => write!(text, " {bits:#x}"),
                None => write!(text, " {}", if *scalar == Datum::Poison { "poison" } else { "undef" }),
            };
        }
        text
    }
}

/// Plays the external functions. What it does never depends on a value that may be refined.
struct Outside<'a> {
    events: Vec<Event>,
    atomics: Atomics,
    kept: Option<Pointer>,
    is_stalled: bool,
    probe: &'a mut dyn FnMut(&[Datum]),
}

impl Outside<'_> {
    fn record(&mut self, what: &str, values: Vec<Datum>) {
        self.events.push(Event { what: what.to_owned(), values });
    }

    fn fresh_number(&self) -> Datum {
        Datum::word(self.events.len() as u64 * 7 % 11)
    }

    fn touch(&mut self, machine: &mut Machine, address: Pointer) -> Result<(), Stop> {
        self.record(externals::TOUCH, vec![machine.load(address, Type::I32, Align::BYTE)?]);
        machine.store(address, &self.fresh_number(), Type::I32, Align::BYTE)
    }

    fn may_throw(&mut self, machine: &mut Machine, number: u64) -> Result<(), Stop> {
        self.record(externals::MAY_THROW, vec![Datum::word(number)]);
        let Some(name) = externals::TYPE_INFOS.get((number % 5) as usize) else { return Ok(()) };
        let object = machine.allocate(1, Align::BYTE)?;
        Err(Stop::Throw(Exception { object, type_info: machine.module().lookup(name) }))
    }
}

impl Host for Outside<'_> {
    fn call(&mut self, machine: &mut Machine, call: &External) -> Result<Datum, Stop> {
        match call.name {
            externals::PROBE => (self.probe)(call.args),
            externals::MALLOC => return Ok(machine.allocate(call.bits(0)?, Align::new(16))?.into()),
            externals::FREE => machine.free(call.pointer(0)?)?,
            externals::TOUCH => self.touch(machine, call.pointer(0)?)?,
            externals::KEEP => self.kept = Some(call.pointer(0)?),
            externals::STIR => {
                let words = machine.module().lookup(externals::WORDS).map(|symbol| machine.address(symbol));
                for address in self.kept.take().into_iter().chain(words) {
                    self.touch(machine, address)?;
                }
            }
            externals::MAY_THROW => self.may_throw(machine, call.bits(0)?)?,
            externals::MAY_EXIT | externals::MAY_STALL => {
                if let status @ 1.. = call.bits(0)? {
                    self.is_stalled = call.name == externals::MAY_STALL;
                    return Err(Stop::Exit(status as i32));
                }
            }
            name if name == externals::INPUT || name.starts_with(externals::OBSERVE) => {
                machine.write_hidden()?;
                let typed = call.args.iter().zip(&call.signature.params);
                self.record(name, typed.map(|(arg, param)| without_nan_signs(arg, param.ty)).collect());
                return Ok(self.fresh_number());
            }
            _ => return Err(call.unknown()),
        }
        Ok(Datum::VOID)
    }

    fn atomic(&mut self, machine: &mut Machine, operation: Atomic) -> Result<(), Stop> {
        self.atomics.record(machine, operation)
    }

    fn volatile(&mut self, access: Volatile) {
        let what = if access.is_write { "volatile write" } else { "volatile read" };
        self.record(what, [Datum::word(access.address.address)].into_iter().chain(access.value).collect());
    }
}
