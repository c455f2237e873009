//! The common intrinsics that have no opcode. Any other goes to the host.

use rustc_apfloat::Round;

use super::fault::defined;
use super::varargs::LIST_SIZE;
use super::{Cause, Choice, Datum, External, Host, Machine, Pointer, Stop};
use crate::fold::{Op, each_lane, float};
use crate::{Align, Definition, IntCond, Opcode, Type};

/// The name of an intrinsic without `llvm.` and the types that it is overloaded on.
pub(super) fn base_name(name: &str) -> &str {
    let name = name.strip_prefix("llvm.").unwrap_or(name);
    let is_type = |part: &str| {
        let rest = ["i", "f", "bf", "p", "v"].iter().filter_map(|prefix| part.strip_prefix(prefix));
        rest.into_iter().any(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
    };
    name.match_indices('.').find(|&(dot, _)| is_type(&name[dot + 1..])).map_or(name, |(dot, _)| &name[..dot])
}

impl Machine<'_> {
    pub(super) fn intrinsic(&mut self, host: &mut dyn Host, call: &External) -> Result<Datum, Stop> {
        let (name, ty) = (base_name(call.name), call.signature.result.ty);
        match name {
            "va_end" | "prefetch" | "donothing" | "sideeffect" | "invariant.start" | "invariant.end" => Ok(Datum::VOID),
            "trap" | "debugtrap" | "ubsantrap" => Err(Cause::Aborted("it reached a trap".into()).into()),
            "va_copy" => self.copy(call.pointer(0)?, call.pointer(1)?, LIST_SIZE, false).map(|()| Datum::VOID),
            "expect" | "expect.with.probability" | "launder.invariant.group" | "strip.invariant.group" => {
                Ok(call.arg(0)?.0.clone())
            }
            "is.constant" => Ok(Datum::word(0)),
            "objectsize" => Ok(Datum::int(ty, i128::from(call.bits(1)?) - 1)),
            "load.relative" => {
                let table = call.pointer(0)?;
                let entry = self.load(table.plus(call.bits(1)?), Type::I32, Align::BYTE)?;
                Ok(self.follow_relative(table, call.bits(1)?, defined(&entry, "the relative address")? as u32).into())
            }
            "ptrmask" => {
                let pointer = call.pointer(0)?;
                self.choices.note(Choice::ADDRESS);
                Ok(Pointer { address: pointer.address & call.bits(1)?, ..pointer }.into())
            }
            "masked.load" | "masked.gather" | "masked.store" | "masked.scatter" => self.masked(name, call),
            "vector.reduce.fadd" | "vector.reduce.fmul" if ty.is_float() => {
                let step = Op::plain(if name.ends_with("add") { Opcode::FAdd } else { Opcode::FMul }, ty, ty);
                Ok(step.chain(call.arg(0)?.0.clone(), call.arg(1)?.0.members(), &mut self.choices)?)
            }
            "ucmp" | "scmp" | "fmuladd" | "minimum" | "maximum" | "round" | "roundeven" | "rint" | "nearbyint"
            | "is.fpclass" | "fptosi.sat" | "fptoui.sat" => {
                let from = call.arg(0)?.1.lane();
                each_lane(call.args, |lanes| {
                    self.lane_intrinsic(name, from, ty.lane(), lanes)?.ok_or_else(|| call.unknown())
                })
            }
            _ => host.call(self, call),
        }
    }

    /// One lane of an intrinsic; `None` if the operands are not those that it takes.
    fn lane_intrinsic(&mut self, name: &str, from: Type, to: Type, args: &[Datum]) -> Result<Option<Datum>, Stop> {
        Ok(Some(match (name, from, args) {
            ("ucmp" | "scmp", Type::Int(_), [a, b]) if to.is_int() => {
                let less = if name == "ucmp" { IntCond::Ult } else { IntCond::Slt };
                let (is_less, is_greater) = (self.compare(less, from, a, b)?, self.compare(less, from, b, a)?);
                let otherwise = self.cast(Opcode::ZExt, &is_greater, Type::BOOL, to)?;
                self.select(to, is_less, Datum::int(to, -1), otherwise)?
            }
            ("fmuladd", Type::Float(_), [a, b, c]) => {
                self.choices.note(Choice::FAST_MATH);
                let product = self.binary(Opcode::FMul, from, a, b)?;
                self.binary(Opcode::FAdd, from, &product, c)?
            }
            ("minimum", Type::Float(_), [a, b]) => self.strict_extreme(Opcode::MinNum, from, a, b)?,
            ("maximum", Type::Float(_), [a, b]) => self.strict_extreme(Opcode::MaxNum, from, a, b)?,
            (_, Type::Float(kind), [a, rest @ ..]) => {
                let Some(bits) = a.wide_bits() else { return Ok(Some(self.unknown_result(a, to))) };
                let class = float::class(kind, bits);
                match (name, rest) {
                    ("is.fpclass", [classes]) => {
                        Datum::word((defined(classes, "the class")? as u64 & class != 0).into())
                    }
                    ("fptosi.sat" | "fptoui.sat", []) if to.is_int() => {
                        self.saturate(name == "fptosi.sat", a, class, from, to)?
                    }
                    ("round" | "roundeven" | "rint" | "nearbyint", []) => {
                        let direction =
                            if name == "round" { Round::NearestTiesToAway } else { Round::NearestTiesToEven };
                        Datum::int(to, float::round(kind, bits, direction, &mut self.choices) as i128)
                    }
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        }))
    }

    /// The result of an operation on a value that is poison or partly `undef`.
    fn unknown_result(&mut self, operand: &Datum, ty: Type) -> Datum {
        if *operand == Datum::Poison {
            return Datum::Poison;
        }
        self.choices.note(Choice::UNDEF);
        Datum::undef(ty)
    }

    fn saturate(&mut self, is_signed: bool, value: &Datum, class: u64, from: Type, to: Type) -> Result<Datum, Stop> {
        let converted = self.cast(if is_signed { Opcode::FpToSi } else { Opcode::FpToUi }, value, from, to)?;
        if converted != Datum::Poison {
            return Ok(converted);
        }
        let greatest = self.binary(Opcode::LShr, to, &Datum::int(to, -1), &Datum::int(to, is_signed.into()))?;
        match class {
            _ if class & float::NAN_CLASSES != 0 => Ok(Datum::int(to, 0)),
            _ if class & float::NEGATIVE_CLASSES != 0 => self.binary(Opcode::Xor, to, &greatest, &Datum::int(to, -1)),
            _ => Ok(greatest),
        }
    }

    /// IEEE's `minimum` or `maximum`: as `opcode`, but a NaN wins and negative zero is less than zero.
    pub(super) fn strict_extreme(&mut self, opcode: Opcode, ty: Type, a: &Datum, b: &Datum) -> Result<Datum, Stop> {
        let (Type::Float(kind), Some(left), Some(right)) = (ty, a.wide_bits(), b.wide_bits()) else {
            return self.binary(opcode, ty, a, b);
        };
        let (left, right) = (float::class(kind, left), float::class(kind, right));
        match left == right {
            _ if (left | right) & float::NAN_CLASSES != 0 => self.binary(Opcode::FAdd, ty, a, b),
            true => self.binary(opcode, ty, a, b),
            // The classes' bits rise with their values.
            false => Ok(if (left < right) == (opcode == Opcode::MinNum) { a } else { b }.clone()),
        }
    }

    /// Objects lie too far apart for a 32-bit distance, so the entry's relocation tells where it leads.
    fn follow_relative(&self, table: Pointer, offset: u64, distance: u32) -> Pointer {
        let near = table.plus(distance as i32 as u64).address;
        let target = self.symbol_at(table.plus(offset)).and_then(|(symbol, offset)| {
            let Definition::Variable(data) = self.module.definition(symbol)? else { return None };
            let index = data.relocations.binary_search_by_key(&(offset as u64), |relocation| relocation.offset).ok()?;
            Some(self.address(data.relocations[index].target))
        });
        let target = target.unwrap_or(table);
        target.plus(near.wrapping_sub(target.address) as i32 as u64)
    }

    /// A load, gather, store or scatter of the lanes that a mask enables.
    fn masked(&mut self, name: &str, call: &External) -> Result<Datum, Stop> {
        let is_read = matches!(name, "masked.load" | "masked.gather");
        let [values, addresses, mask] = if is_read { [2, 0, 1] } else { [0, 1, 2] }.map(|index| call.arg(index));
        let ((values, ty), (addresses, _), (mask, _)) = (values?, addresses?, mask?);
        let (lane_ty, mut lanes) = (ty.lane(), values.members().to_vec());
        for (index, (lane, is_enabled)) in lanes.iter_mut().zip(mask.members()).enumerate() {
            if defined(is_enabled, "a lane of the mask")? == 0 {
                continue;
            }
            let address = match addresses {
                Datum::Members(each) => Pointer::of(each.get(index).unwrap_or(&Datum::Poison))?,
                first => Pointer::of(first)?.plus(index as u64 * lane_ty.store_size()),
            };
            if is_read {
                *lane = self.load(address, lane_ty, Align::BYTE)?;
            } else {
                self.store(address, lane, lane_ty, Align::BYTE)?;
            }
        }
        Ok(if is_read { lanes.into_iter().collect() } else { Datum::VOID })
    }
}
