//! Lifting calls of intrinsics: to opcodes, to plain instructions, to nothing, or as they are.

use inkwell::llvm_sys::{LLVMLinkage, LLVMValueKind};
use samovar_ir::{Access, Align, Constant, Def, Detail, Flags, FloatKind, InstData, Opcode, Type, Value};

use super::function::Body;
use super::instructions::fast_math;
use super::{Lifted, unsupported};
use crate::cpu::feature_state;
use crate::mapping::{INTRINSICS, flag_argument};
use crate::sys::{Val, intrinsic_id};

/// The probability that LLVM gives the value that `llvm.expect` names.
const EXPECTED: f64 = 2000.0 / 2001.0;

/// What becomes of the calls of a function.
#[derive(Clone, Copy)]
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
}

const TREATMENTS: &[(Treatment, &str)] = &[
    (Treatment::Dropped, "dbg.declare dbg.value dbg.label dbg.assign donothing va_end var.annotation"),
    (Treatment::Dropped, "invariant.start invariant.end pseudoprobe fake.use codeview.annotation"),
    (Treatment::Identity, "launder.invariant.group strip.invariant.group annotation ptr.annotation"),
    (Treatment::Expect, "expect expect.with.probability"),
    (Treatment::MultiplyAdd, "fmuladd"),
    (Treatment::IsConstant, "is.constant"),
    (Treatment::ObjectSize, "objectsize"),
    (Treatment::LoadRelative, "load.relative"),
];

impl Treatment {
    fn of(intrinsic: Val) -> Treatment {
        let opcodes = INTRINSICS.iter().map(|&(opcode, name)| (Treatment::Opcode(opcode), name));
        let others =
            TREATMENTS.iter().flat_map(|&(treatment, names)| names.split(' ').map(move |name| (treatment, name)));
        let is_named = |name: &str| {
            intrinsic.name()["llvm.".len()..].starts_with(name.as_bytes())
                && intrinsic_id(&format!("llvm.{name}")) == intrinsic.intrinsic_id()
        };
        opcodes.chain(others).find(|(_, name)| is_named(name)).map_or(Treatment::Call, |(treatment, _)| treatment)
    }
}

impl Body<'_> {
    /// Lifts a `call` whose result has type `ty`.
    pub fn call(&mut self, call: Val, ty: Type) -> Lifted<Option<Value>> {
        Ok(Some(match self.treatment(call)? {
            Treatment::Call => {
                let data = self.call_data(call, Opcode::Call)?;
                self.add(data)
            }
            Treatment::Opcode(opcode) => return self.intrinsic_opcode(call, opcode, ty),
            Treatment::Dropped => return Ok((ty != Type::Void).then(|| self.func.constant(Constant::zero(ty)))),
            Treatment::Identity => self.operand(call, 0)?,
            Treatment::Expect => self.expect(call)?,
            Treatment::MultiplyAdd => self.multiply_add(call, ty)?,
            Treatment::IsConstant => {
                let constant = self.operand(call, 0).map(|value| self.func.as_constant(value))?;
                let is_known = constant.is_some_and(|constant| !matches!(constant, Constant::Address(..)));
                self.func.constant(Constant::bool(is_known))
            }
            Treatment::ObjectSize => {
                let (address, unknown) = (self.operand(call, 0)?, if call.operand(1).is_null() { -1 } else { 0 });
                let size = self.bytes_left_in_object(address).map_or(unknown, i128::from);
                self.func.int(ty, size)
            }
            Treatment::LoadRelative => self.load_relative(call)?,
        }))
    }

    fn treatment(&mut self, call: Val) -> Lifted<Treatment> {
        let callee = call.callee();
        if !callee.is_function() || self.reader.symbols.contains_key(&callee) {
            return Ok(Treatment::Call);
        }
        if callee.intrinsic_id() == 0 || callee.value_type() != call.called_type() {
            return Err(unsupported("intrinsic", &String::from_utf8_lossy(callee.name())));
        }
        Ok(*self.reader.intrinsics.entry(callee).or_insert_with(|| Treatment::of(callee)))
    }

    fn intrinsic_opcode(&mut self, call: Val, opcode: Opcode, ty: Type) -> Lifted<Option<Value>> {
        if opcode == Opcode::DeclareScope {
            for scope in self.scope_list(call.operand(0)).unwrap_or_default() {
                self.add(InstData::new(opcode, ty, &[]).with_detail(Detail::Scope(scope)));
            }
            return Ok(None);
        }
        let mut data = InstData::new(opcode, ty, &[]).with_flags(fast_math(call));
        let flag = flag_argument(opcode);
        let count = call.arg_count().saturating_sub(flag.is_some().into());
        for position in 0..count {
            data.args.push(self.operand(call, position)?);
        }
        data.flags.extend(flag.filter(|_| !call.operand(count).is_null()));
        match (opcode, &data.args[..]) {
            // Any mention of a thread-local variable has already become this opcode.
            (Opcode::ThreadLocal, &[address]) => return Ok(Some(address)),
            (Opcode::Assume, &[holds]) if self.func.as_constant(holds) == Some(&Constant::bool(true)) => {
                return Ok(None);
            }
            (Opcode::LifetimeStart | Opcode::LifetimeEnd, &[at]) if self.func.as_slot(at).is_none() => return Ok(None),
            (Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet, &[_, _, length]) => {
                data.args[2] = self.build().resize(Opcode::ZExt, length, Type::I64);
                let signature = self.reader.call_info(call, Opcode::Call)?.signature;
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

    fn expect(&mut self, call: Val) -> Lifted<Value> {
        let given = if call.arg_count() == 3 { self.reader.constant(call.operand(2))? } else { None };
        let probability =
            if let Some(Constant::Bits(_, bits)) = given { f64::from_bits(bits as u64) } else { EXPECTED };
        if let Some(expected) = call.operand(1).as_small_int().filter(|_| (0.0..=1.0).contains(&probability)) {
            self.expectations.insert(call, (expected, probability));
        }
        self.operand(call, 0)
    }

    /// Fuses exactly where the native build would, so that the result depends on neither the host nor the tier.
    fn multiply_add(&mut self, call: Val, ty: Type) -> Lifted<Value> {
        let args = [self.operand(call, 0)?, self.operand(call, 1)?, self.operand(call, 2)?];
        let features = self.func.attrs.setting("target-features").unwrap_or_default();
        let has = |feature| feature_state(features, feature) == Some(true);
        let is_fused = match ty.lane() {
            Type::F32 | Type::F64 => has("fma") || has("fma4") || has("avx512f"),
            lane => lane == Type::Float(FloatKind::F16) && has("avx512fp16"),
        };
        let flags = fast_math(call);
        if is_fused {
            return Ok(self.add(InstData::new(Opcode::Fma, ty, &args).with_flags(flags)));
        }
        let product = self.add(InstData::new(Opcode::FMul, ty, &args[..2]).with_flags(flags));
        Ok(self.add(InstData::new(Opcode::FAdd, ty, &[product, args[2]]).with_flags(flags)))
    }

    /// The room behind an address that is plainly in a slot or a variable, which is all that `-O0` can tell.
    fn bytes_left_in_object(&mut self, mut address: Value) -> Option<u64> {
        let mut offset = 0i64;
        let size = loop {
            match self.func.def(address) {
                Def::Slot(slot) => break self.func[slot].size,
                Def::Constant(&Constant::Address(symbol, start)) => {
                    use LLVMLinkage::*;
                    let global = self.reader.globals[symbol];
                    let is_variable = global.kind() == LLVMValueKind::LLVMGlobalVariableValueKind;
                    let is_replaceable = matches!(global.linkage(), LLVMWeakAnyLinkage | LLVMCommonLinkage);
                    offset = offset.checked_add(start).filter(|_| is_variable && !is_replaceable)?;
                    break self.reader.ty(global.initializer()?.ty()).ok()?.size();
                }
                Def::Inst(inst) if self.func[inst].detail == Detail::Scale(1) => {
                    offset = offset.checked_add(self.func.as_constant(self.func[inst].args[1])?.signed()? as i64)?;
                    address = self.func[inst].args[0];
                }
                _ => return None,
            }
        };
        Some(size.saturating_sub(offset as u64))
    }

    fn load_relative(&mut self, call: Val) -> Lifted<Value> {
        let (table, position) = (self.operand(call, 0)?, self.operand(call, 1)?);
        let mut build = self.build();
        let position = build.resize(Opcode::SExt, position, Type::I64);
        let entry = build.offset(table, position, 1, Flags::empty());
        let distance = build.load(Type::I32, entry, Align::new(4));
        let distance = build.cast(Opcode::SExt, distance, Type::I64);
        // The result is in another object, so it must not be an offset from the table.
        let start = build.cast(Opcode::PtrToInt, table, Type::I64);
        let address = build.op(Opcode::Add, &[start, distance]);
        Ok(build.cast(Opcode::IntToPtr, address, Type::PTR))
    }
}
