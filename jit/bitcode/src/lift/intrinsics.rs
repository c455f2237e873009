//! Lifting calls of intrinsics: to opcodes, to plain instructions, to nothing, or as they are.

use samovar_ir::{Access, Constant, Detail, InstData, Opcode, Type, Value};

use super::function::Body;
use super::opcodes::fast_math;
use super::{Role, exactly};
use crate::format::ValueId;
use crate::format::code::Instruction;
use crate::format::operations::{METADATA_OPERAND, Site};
use crate::{Cause, Lifted};

/// The probability that LLVM gives the value that `llvm.expect` names.
const EXPECTED: f64 = 2000.0 / 2001.0;

/// What becomes of the calls of a function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Treatment {
    Call,
    Opcode(Opcode),
    /// It is only a hint, or does nothing on this target.
    Dropped,
    /// Its result is its first argument.
    Identity,
    Expect,
    MultiplyAdd,
    IsConstant,
    ObjectSize,
    LoadRelative,
    Trampoline,
    /// It asks whether a pointer has a type, as it has in a correct program. A type without a name cannot be an operand.
    TypeTest,
    CheckedLoad,
    CheckedRelativeLoad,
    /// It declares a root of the collector.
    Root,
    /// Accesses to a collector's heap, which have no barriers.
    HeapRead,
    HeapWrite,
    /// Only a collector other than the shadow stack has a use for it.
    Statepoint,
    Coroutine,
}

const TREATMENTS: &[(Treatment, &str)] = &[
    (Treatment::Dropped, "dbg.declare dbg.value dbg.label dbg.assign donothing va_end var.annotation"),
    (Treatment::Dropped, "invariant.start invariant.end pseudoprobe fake.use codeview.annotation"),
    (Treatment::Identity, "launder.invariant.group strip.invariant.group annotation ptr.annotation adjust.trampoline"),
    (Treatment::Expect, "expect expect.with.probability"),
    (Treatment::MultiplyAdd, "fmuladd"),
    (Treatment::IsConstant, "is.constant"),
    (Treatment::ObjectSize, "objectsize"),
    (Treatment::LoadRelative, "load.relative"),
    (Treatment::Trampoline, "init.trampoline"),
    (Treatment::TypeTest, "type.test public.type.test"),
    (Treatment::CheckedLoad, "type.checked.load"),
    (Treatment::CheckedRelativeLoad, "type.checked.load.relative"),
    (Treatment::Root, "gcroot"),
    (Treatment::HeapRead, "gcread"),
    (Treatment::HeapWrite, "gcwrite"),
];

impl Treatment {
    /// The treatment of the intrinsic that has this name after `llvm.`.
    pub fn of(name: &[u8]) -> Treatment {
        if name.starts_with(b"coro.") {
            return Treatment::Coroutine;
        } else if name.starts_with(b"experimental.gc.") {
            return Treatment::Statepoint;
        }
        let stem = stem(name);
        let opcodes = Opcode::INTRINSICS.iter().map(|&(opcode, name)| (Treatment::Opcode(opcode), name));
        let others =
            TREATMENTS.iter().flat_map(|&(treatment, names)| names.split(' ').map(move |name| (treatment, name)));
        opcodes.chain(others).find(|(_, name)| name.as_bytes() == stem).map_or(Treatment::Call, |(found, _)| found)
    }
}

/// An intrinsic's name without the types that it is overloaded on, such as `.p0.v4i32`.
fn stem(name: &[u8]) -> &[u8] {
    let starts_type = |rest: &[u8]| match rest {
        [b'i' | b'p' | b'f' | b'v' | b'a', digit, ..] if digit.is_ascii_digit() => true,
        _ => [&b"bf16"[..], b"ppcf128", b"nxv", b"s_", b"sl_"].iter().any(|start| rest.starts_with(start)),
    };
    &name[..(0..name.len()).find(|&at| name[at] == b'.' && starts_type(&name[at + 1..])).unwrap_or(name.len())]
}

pub(super) fn unsplit_coroutine() -> Cause {
    Cause::refusal(
        "a coroutine has not been split, which -flto=thin leaves to the linker; \
         compile without that, or run `opt -passes='default<O0>'` on the file",
    )
}

impl Body<'_> {
    /// Lifts a `call`, and gives its result if it has one.
    pub fn call(&mut self, call: &Instruction, site: Site) -> Lifted<Option<Value>> {
        let (unit, operands) = (self.reader.unit, self.reader.code.operands(call));
        let (callee, args) = (operands[0], &operands[1..]);
        let treatment = match self.reader.role(callee) {
            Some(Role::Intrinsic(treatment)) if unit.globals[callee as usize].ty == site.ty => treatment,
            _ => Treatment::Call,
        };
        let result_type = || unit.types.get(unit.types.function(site.ty)?.result);
        let first = || args.first().copied().ok_or("an intrinsic lacks its argument");
        Ok(Some(match treatment {
            Treatment::Call => self.plain_call(call, site)?,
            Treatment::Opcode(opcode) => return self.intrinsic_opcode(call, site, opcode, result_type()?),
            Treatment::Dropped if call.has_result => self.func.constant(Constant::zero(result_type()?)),
            Treatment::Dropped | Treatment::Root => return Ok(None),
            Treatment::Identity => self.value(first()?)?,
            Treatment::Expect => {
                self.note_expectation(call.result, args)?;
                self.value(first()?)?
            }
            Treatment::MultiplyAdd => self.multiply_add(args, result_type()?, fast_math(site.fast_math))?,
            Treatment::IsConstant => {
                let constant = self.value(first()?).map(|value| self.func.as_constant(value))?;
                let is_known = constant.is_some_and(|constant| !matches!(constant, Constant::Address(..)));
                self.func.constant(Constant::bool(is_known))
            }
            Treatment::ObjectSize => self.object_size(args, result_type()?)?,
            Treatment::LoadRelative => exactly(args).and_then(|[table, at]| self.table_entry(table, at, true))?,
            Treatment::Trampoline => return self.write_trampoline(args).map(|()| None),
            // The code generators answer it too, and stored profiles know such a body by the call.
            Treatment::TypeTest
                if args.last().is_some_and(|&ty| self.reader.string(ty ^ METADATA_OPERAND).is_some()) =>
            {
                self.plain_call(call, site)?
            }
            Treatment::TypeTest => self.func.constant(Constant::bool(true)),
            Treatment::CheckedLoad => self.checked_load(args, result_type()?, false)?,
            Treatment::CheckedRelativeLoad => self.checked_load(args, result_type()?, true)?,
            Treatment::HeapRead => {
                let field = exactly(args).and_then(|[_, field]| self.value(field))?;
                self.build().load(Type::PTR, field, Type::PTR.align())
            }
            Treatment::HeapWrite => {
                let [value, _, field] = exactly(args)?;
                let (value, field) = (self.value(value)?, self.value(field)?);
                self.build().store(field, value, Type::PTR.align());
                return Ok(None);
            }
            Treatment::Statepoint => return Err(self.reader.unsupported_collector(self.source)),
            Treatment::Coroutine => return Err(unsplit_coroutine()),
        }))
    }

    fn intrinsic_opcode(&mut self, call: &Instruction, site: Site, opcode: Opcode, ty: Type) -> Lifted<Option<Value>> {
        let operands = self.reader.code.operands(call);
        let mut args = &operands[1..];
        if opcode == Opcode::DeclareScope {
            let [list] = exactly(args)?;
            for scope in self.scope_list(list ^ METADATA_OPERAND).unwrap_or_default() {
                self.add(InstData::new(opcode, ty, &[]).with_detail(Detail::Scope(scope)));
            }
            return Ok(None);
        }
        let mut data = InstData::new(opcode, ty, &[]).with_flags(fast_math(site.fast_math));
        if let Some(flag) = opcode.flag_argument() {
            data.flags.set(flag, args.split_off_last().is_some_and(|&last| self.reader.unsigned(last) != Some(0)));
        }
        self.push_values(&mut data, args)?;
        match (opcode, &data.args[..]) {
            // Any mention of a thread-local variable has already become this opcode.
            (Opcode::ThreadLocal, &[address]) => return Ok(Some(address)),
            (Opcode::Assume, &[holds]) if self.func.as_constant(holds) == Some(&Constant::bool(true)) => {
                return Ok(None);
            }
            (Opcode::LifetimeStart | Opcode::LifetimeEnd, &[at]) if self.func.as_slot(at).is_none() => return Ok(None),
            (Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet, &[_, _, length]) => {
                data.args[2] = self.build().resize(Opcode::ZExt, length, Type::I64);
                let signature = self.call_info(site, operands)?.signature;
                let [to, from] = [0, 1].map(|position| signature.params[position].align.unwrap_or_default());
                let access = Access::aligned(to);
                data.detail =
                    if opcode == Opcode::MemSet { Detail::Access(access) } else { Detail::Transfer(access, from) };
                self.read_attachments(call, &mut data);
            }
            _ => {}
        }
        Ok(Some(self.add(data)))
    }

    fn note_expectation(&mut self, result: ValueId, args: &[ValueId]) -> Lifted<()> {
        let given = args.get(2).map(|&probability| self.reader.constant(probability)).transpose()?.flatten();
        let probability =
            if let Some(Constant::Bits(_, bits)) = given { f64::from_bits(bits as u64) } else { EXPECTED };
        let expected = args.get(1).and_then(|&expected| self.reader.unsigned(expected));
        if let Some(expected) = expected.filter(|_| (0.0..=1.0).contains(&probability)) {
            self.expectations.insert(result, (expected, probability));
        }
        Ok(())
    }
}
