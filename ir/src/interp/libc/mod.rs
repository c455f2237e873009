//! A host with the common part of the C library: enough for programs that compute and print.

mod math;
mod printf;
mod strings;

use std::io::Write;

use self::printf::{Arguments, format};
use self::strings::{c_string, defined_bytes, write_bytes};
use super::fault::{defined, require};
use super::{Byte, Cause, Datum, External, Fault, Host, Machine, Pointer, Stop};
use crate::{Align, Hook, Symbol, Type};

/// What `printf` and its like return when the output fails.
const EOF: i128 = -1;

/// Standard output and error, the allocator, strings, sorting, mathematics and the end of the process.
///
/// Any other function is a fault that names it. Nothing sets `errno`.
pub struct Libc<'a> {
    /// The `FILE` of standard output and of standard error, and where each goes.
    streams: [(Pointer, &'a mut dyn Write); 2],
    /// The functions to call at exit, last first, each with the argument that it may take.
    at_exit: Vec<(Pointer, Pointer)>,
}

impl<'a> Libc<'a> {
    /// A library for `machine`, which gets the variables `stdout` and `stderr`.
    pub fn new(machine: &mut Machine, stdout: &'a mut dyn Write, stderr: &'a mut dyn Write) -> Result<Libc<'a>, Fault> {
        let mut open = |name| {
            let file = machine.allocate(1, Align::new(8))?;
            if let Some(symbol) = machine.module().lookup(name) {
                machine.provide(symbol, Type::PTR, &file.into());
            }
            Ok::<_, Cause>(file)
        };
        let streams = [(open("stdout")?, stdout), (open("stderr")?, stderr)];
        let destructors = by_priority(&machine.module().destructors);
        Ok(Libc { streams, at_exit: destructors.map(|function| (machine.address(function), Pointer::NULL)).collect() })
    }

    /// Runs the module's constructors, which may take the arguments of `main`.
    pub(super) fn start(&mut self, machine: &mut Machine, args: &[(Type, Datum)]) -> Result<(), Stop> {
        let mut constructors = by_priority(&machine.module().constructors);
        constructors.try_for_each(|function| self.call_back(machine, machine.address(function), args).map(drop))
    }

    /// Runs what `atexit` registered, and then the module's destructors.
    pub(super) fn finish(&mut self, machine: &mut Machine) -> Result<(), Stop> {
        while let Some((function, argument)) = self.at_exit.pop() {
            self.call_back(machine, function, &[(Type::PTR, argument.into())])?;
        }
        Ok(())
    }

    /// Calls a function of the program with as many of `args` as it takes.
    pub(super) fn call_back(
        &mut self,
        machine: &mut Machine,
        function: Pointer,
        args: &[(Type, Datum)],
    ) -> Result<Datum, Stop> {
        let function = machine.resolve(self, function)?;
        let params = machine.module().function(function).map_or(&[][..], |func| &func.signature.params);
        let fits = params.len() <= args.len() && params.iter().zip(args).all(|(param, (ty, _))| param.ty == *ty);
        require(fits, "the C library calls a function that takes other parameters")?;
        machine.call(self, function, &args[..params.len()].iter().map(|(_, arg)| arg.clone()).collect::<Vec<_>>())
    }

    fn output(&mut self, machine: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
        let stdout = self.streams[0].0;
        let formatted =
            |machine: &mut Machine, index| format(machine, call.pointer(index)?, Arguments::after(call, index)?);
        let (file, text, result) = match call.name {
            "printf" | "vprintf" => (stdout, formatted(machine, 0)?, None),
            "fprintf" | "vfprintf" => (call.pointer(0)?, formatted(machine, 1)?, None),
            "puts" => (stdout, [c_string(machine, call.pointer(0)?, u64::MAX)?, vec![b'\n']].concat(), None),
            "fputs" => (call.pointer(1)?, c_string(machine, call.pointer(0)?, u64::MAX)?, Some(1)),
            "putchar" => (stdout, vec![call.bits(0)? as u8], Some(call.bits(0)? & 0xff)),
            "putc" | "fputc" => (call.pointer(1)?, vec![call.bits(0)? as u8], Some(call.bits(0)? & 0xff)),
            "fwrite" => {
                let size = call.bits(1)?.saturating_mul(call.bits(2)?);
                (call.pointer(3)?, defined_bytes(machine, call.pointer(0)?, size)?, Some(call.bits(2)?.min(size)))
            }
            "fflush" => {
                let failures = self.streams.iter_mut().filter_map(|(_, stream)| stream.flush().err()).count();
                return Ok(Some(Datum::int(Type::I64, if failures == 0 { 0 } else { EOF })));
            }
            "setbuf" | "setvbuf" => return Ok(Some(Datum::word(0))),
            _ => return Ok(None),
        };
        machine.write_hidden()?;
        let stream = self.streams.iter_mut().find(|(known, _)| known.address == file.address);
        let (_, stream) = stream.ok_or_else(|| Stop::undefined("the stream is not open"))?;
        Ok(Some(match stream.write_all(&text) {
            Ok(()) => Datum::word(result.unwrap_or(text.len() as u64)),
            Err(_) => Datum::int(Type::I64, if call.name == "fwrite" { 0 } else { EOF }),
        }))
    }

    fn process(&mut self, machine: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
        match call.name {
            "atexit" => self.at_exit.push((call.pointer(0)?, Pointer::NULL)),
            "__cxa_atexit" => self.at_exit.push((call.pointer(0)?, call.pointer(1)?)),
            "exit" => return self.finish(machine).and(Err(Stop::Exit(call.bits(0)? as i32))),
            "_exit" | "_Exit" => return Err(Stop::Exit(call.bits(0)? as i32)),
            "abort" => return Err(Cause::Aborted("it called abort".into()).into()),
            "__assert_fail" => {
                let condition = c_string(machine, call.pointer(0)?, u64::MAX)?;
                return Err(
                    Cause::Aborted(format!("the assertion `{}` failed", String::from_utf8_lossy(&condition))).into()
                );
            }
            "qsort" => self.sort(machine, call)?,
            _ => return Ok(None),
        }
        Ok(Some(Datum::word(0)))
    }

    fn sort(&mut self, machine: &mut Machine, call: &External) -> Result<(), Stop> {
        let (base, count, size, compare) = (call.pointer(0)?, call.bits(1)?, call.bits(2)?, call.pointer(3)?);
        let before = machine.read(base, count.saturating_mul(size))?.to_vec();
        let offsets: Vec<u64> = (0..before.len() as u64).step_by(size.max(1) as usize).collect();
        let sorted = merge_sort(&offsets, &mut |a, b| {
            let args = [a, b].map(|offset| (Type::PTR, base.plus(offset).into()));
            Ok(defined(&self.call_back(machine, compare, &args)?, "the order of two elements")? as i32 > 0)
        })?;
        for (to, from) in offsets.into_iter().zip(sorted) {
            machine.write(base.plus(to), size)?.copy_from_slice(&before[from as usize..][..size as usize]);
        }
        Ok(())
    }

    fn dispatch(&mut self, machine: &mut Machine, call: &External) -> Result<Datum, Stop> {
        for family in [allocator, strings::memory, strings::text, strings::numbers, printf::to_memory, math::call] {
            if let Some(result) = family(machine, call)? {
                return Ok(result);
            }
        }
        match self.output(machine, call)? {
            Some(result) => Ok(result),
            None => self.process(machine, call)?.ok_or_else(|| call.unknown()),
        }
    }
}

impl Host for Libc<'_> {
    fn call(&mut self, machine: &mut Machine, call: &External) -> Result<Datum, Stop> {
        // Each function answers with a word, which is cut to whatever type the program declared.
        match call.signature.result.ty {
            Type::Ptr(_) => self.dispatch(machine, call),
            ty if ty.member_count() > 0 || ty.is_aggregate() => Err(call.unknown()),
            ty => Ok(Datum::int(ty, self.dispatch(machine, call)?.bits().unwrap_or(0).into())),
        }
    }
}

fn by_priority(hooks: &[Hook]) -> impl Iterator<Item = Symbol> + use<> {
    let mut hooks = hooks.to_vec();
    hooks.sort_by_key(|hook| hook.priority);
    hooks.into_iter().map(|hook| hook.function)
}

/// Sorts as glibc does. The standard library's sorts take no comparison that can fail or be inconsistent.
fn merge_sort(items: &[u64], is_greater: &mut dyn FnMut(u64, u64) -> Result<bool, Stop>) -> Result<Vec<u64>, Stop> {
    if items.len() <= 1 {
        return Ok(items.to_vec());
    }
    let (left, right) = items.split_at(items.len() / 2);
    let (left, right) = (merge_sort(left, is_greater)?, merge_sort(right, is_greater)?);
    let (mut left, mut right, mut merged) = (left.as_slice(), right.as_slice(), Vec::with_capacity(items.len()));
    while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
        merged.extend(if is_greater(a, b)? { right.split_off_first() } else { left.split_off_first() });
    }
    Ok([&merged, left, right].concat())
}

/// Allocates as `malloc` does. A size that no allocator could give is null; one past the interpreter's limit, a fault.
fn allocate(machine: &mut Machine, size: u64, align: u64) -> Result<Pointer, Cause> {
    if size >= 1 << 47 { Ok(Pointer::NULL) } else { machine.allocate(size, Align::new(align.max(16))) }
}

/// A new copy of `text`, with a zero after it.
pub(super) fn new_string(machine: &mut Machine, text: &[u8]) -> Result<Pointer, Stop> {
    let copy = allocate(machine, text.len() as u64 + 1, 1)?;
    write_bytes(machine, copy, &[text, &[0]].concat())?;
    Ok(copy)
}

fn allocator(machine: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
    let result = match call.name {
        "malloc" | "_Znwm" | "_Znam" => allocate(machine, call.bits(0)?, 1)?,
        "aligned_alloc" | "memalign" => allocate(machine, call.bits(1)?, call.bits(0)?)?,
        "posix_memalign" => {
            let object = allocate(machine, call.bits(2)?, call.bits(1)?)?;
            machine.store(call.pointer(0)?, &object.into(), Type::PTR, Align::BYTE)?;
            return Ok(Some(Datum::word(if object.is_null() { 12 } else { 0 })));
        }
        "calloc" => {
            let size = call.bits(0)?.saturating_mul(call.bits(1)?);
            let object = allocate(machine, size, 1)?;
            machine.write(object, if object.is_null() { 0 } else { size })?.fill(Byte::new(0));
            object
        }
        "realloc" => {
            let (old, size) = (call.pointer(0)?, call.bits(1)?);
            let new = if size == 0 && !old.is_null() { Pointer::NULL } else { allocate(machine, size, 1)? };
            if !old.is_null() && (size == 0 || !new.is_null()) {
                machine.copy(new, old, size.min(machine.allocated_size(old)?), false)?;
                machine.free(old)?;
            }
            new
        }
        "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => {
            if !call.pointer(0)?.is_null() {
                machine.free(call.pointer(0)?)?;
            }
            Pointer::NULL
        }
        "strdup" | "strndup" => {
            let limit = if call.name == "strdup" { u64::MAX } else { call.bits(1)? };
            let text = c_string(machine, call.pointer(0)?, limit)?;
            new_string(machine, &text)?
        }
        _ => return Ok(None),
    };
    Ok(Some(result.into()))
}
