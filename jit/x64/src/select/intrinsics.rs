//! The common ones of LLVM's intrinsics that have no opcode. The others become helpers.

use cranelift_assembler_x64::inst;
use samovar_ir::{Flags, FloatCond, InstData, IntCond, Opcode, Type};
use smallvec::SmallVec;

use super::floats::{for_float, maths};
use super::intrinsic_types::is_well_typed;
use super::x87::TWO_BYTES;
use super::{Outcome, Selector, unsupported};
use crate::machine::{Address, Base, Kind, Op, Operand};
use crate::x86::{AND, OR, SUB, TRAP};

const XGETBV: &[u8] = &[0x0f, 0x01, 0xd0];

/// The size of a `va_list`.
const VA_LIST: u64 = 24;
/// `FLT_ROUNDS` for each value of the rounding bits of the x87 control word, two bits each.
const ROUNDING_MODES: i64 = 0b00_10_11_01;
/// The most frames that are walked for a frame's address.
const MAX_DEPTH: i64 = 1024;

/// The starts of the names of those that would mean something else in a helper's frame.
const TIED_TO_FRAME: [&str; 10] = [
    "gc",
    "stack",
    "coro.",
    "local",
    "icall.",
    "call.",
    "get.dynamic",
    "experimental.stackmap",
    "experimental.patchpoint",
    "experimental.gc",
];

macro_rules! same_names {
    ($name:expr, $($known:literal)*) => { match $name { $($known => Some(maths!($known)),)* _ => None } };
}

/// The functions of the maths library that do what the intrinsic of the same name does.
pub fn maths_routine(stem: &str) -> Option<[&'static str; 3]> {
    same_names!(stem,
        "sin" "cos" "tan" "asin" "acos" "atan" "atan2" "sinh" "cosh" "tanh" "exp" "exp2" "exp10" "log" "log2"
        "log10" "pow" "round" "roundeven" "rint" "nearbyint" "lrint" "llrint" "lround" "llround"
    )
}

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, name: &str, data: &InstData) -> Outcome<Operand> {
        let name = name.strip_prefix("llvm.").unwrap_or(name);
        if matches!(name, "type.test" | "public.type.test") && data.ty == Type::BOOL {
            // LLVM's backend gives the same answer.
            return Ok(self.constant(&samovar_ir::Constant::bool(true)));
        }
        let (stem, rest) = name.split_once('.').unwrap_or((name, ""));
        let params: SmallVec<[Type; 4]> = data.args.iter().map(|&arg| self.func.ty(arg)).collect();
        // LLVM's verifier names what is wrong with a call of other types, when it gets the helper.
        if is_well_typed(stem, rest, &params, data.ty)
            && let Some(result) = self.plain_intrinsic(stem, rest, data)?
        {
            return Ok(result);
        }
        let uses_frame = data.call().is_some_and(|call| call.callee.frame_use().is_some());
        if uses_frame || TIED_TO_FRAME.iter().any(|start| name.starts_with(start)) {
            return unsupported(format!("it calls llvm.{name}"));
        }
        self.helper(data)
    }

    fn plain_intrinsic(&mut self, stem: &str, rest: &str, data: &InstData) -> Outcome<Option<Operand>> {
        let args = self.values(&data.args);
        let kind = match (stem, rest) {
            ("trap" | "ubsantrap", _) => Kind::Effect(|code, _, _, _| inst::ud2_zo::new(TRAP).encode(code)),
            ("debugtrap", _) => Kind::Effect(|code, _, _, _| inst::int3_zo::new().encode(code)),
            ("x86", "sse2.mfence") => Kind::Effect(|code, _, _, _| inst::mfence_zo::new().encode(code)),
            ("x86", "sse2.lfence") => Kind::Effect(|code, _, _, _| inst::lfence_zo::new().encode(code)),
            ("x86", "sse.sfence") => Kind::Effect(|code, _, _, _| inst::sfence_zo::new().encode(code)),
            ("x86", "sse2.pause") => Kind::Effect(|code, reg, rm, _| TWO_BYTES(code, reg, rm, 0xf390)),
            ("prefetch", _) if self.body.known(args[3]) == Some(1) => {
                let (address, locality) = (self.address_of(data.args[0]), self.body.known(args[2]).unwrap_or(0));
                let op =
                    Op::of(Kind::Effect(|code, _, place, level| code.prefetch(level as u8, place)), self.at(address));
                self.effect(op.with((4 - locality as i32) & 3));
                return Ok(Some(Operand::None));
            }
            ("x86", "ssse3.pshuf.b.128" | "avx2.pshuf.b") if self.features.ssse3 => {
                return Ok(Some(self.binary(sse!(pshufb_a), args[0], args[1])));
            }
            ("x86", "xgetbv") => {
                let registers = self.query(&XGETBV, Operand::Imm(0), args[0]);
                return Ok(Some(self.concatenate(32, &[registers[0], registers[3]], 64)));
            }
            ("modf", _) if let Some(name) = for_float(maths!("modf"), self.func.ty(data.args[0])) => {
                let ty = self.func.ty(data.args[0]);
                return self.split_float(name, [ty, ty], args[0]).map(Some);
            }
            ("frexp", _)
                if rest.ends_with(".i32")
                    && let Some(name) = for_float(maths!("frexp"), self.func.ty(data.args[0])) =>
            {
                return self.split_float(name, [self.func.ty(data.args[0]), Type::I32], args[0]).map(Some);
            }
            ("get", "rounding") => {
                let control = self.routine("fegetround", &[], Type::I32, &[])?;
                let (modes, place) = (self.integer(ROUNDING_MODES), self.shift_by(Opcode::LShr, 32, control, 9));
                let mode = self.shift(Opcode::LShr, 32, modes, place);
                return Ok(Some(self.alu(&AND, 32, mode, Operand::Imm(3))));
            }
            ("prefetch" | "sideeffect" | "va_end" | "clear_cache", _) => Kind::Nothing,
            ("x86", "sse2.pmovmskb.128" | "sse.movmsk.ps" | "sse2.movmsk.pd") => {
                return Ok(Some(self.signs(self.func.ty(data.args[0]), args[0])));
            }
            ("thread", _) if rest.starts_with("pointer") => return Ok(Some(self.thread_word(0))),
            ("frameaddress" | "returnaddress" | "addressofreturnaddress", _) => return Ok(self.frame_link(stem, &args)),
            ("va_copy", _) => {
                let [to, from] = [0, 1].map(|index| self.address_of(data.args[index]));
                return self.copy(to, from, VA_LIST).map(|()| Some(Operand::None));
            }
            ("memcpy" | "memset", _) if rest.starts_with("inline") => {
                let is_short = self.body.known(args[2]).is_some_and(|size| size as u64 <= super::memory::MAX_INLINE);
                let opcode = if stem == "memcpy" { Opcode::MemCopy } else { Opcode::MemSet };
                return Ok((is_short && self.bulk(opcode, &data.args[..3], Flags::VOLATILE)?).then_some(Operand::None));
            }
            ("vector", _) if !data.flags.contains(Flags::REASSOC) => return Ok(self.reduce_in_order(rest, data, &args)),
            _ if args.is_empty() || data.ty == Type::Void || data.ty.is_aggregate() => return Ok(None),
            _ => {
                let lanes = self.each_lane(data, &args, |this, args| this.lane_intrinsic(stem, rest, data, args));
                return Ok(lanes.map(|lanes| self.join(data.ty, &lanes)));
            }
        };
        self.effect(Op::bare(kind));
        Ok(Some(Operand::None))
    }

    /// Calls a routine that gives one of the two parts of `value`, and stores the other.
    fn split_float(&mut self, name: &'static str, [ty, stored]: [Type; 2], value: Operand) -> Outcome<Operand> {
        let place = self.local(16, 16);
        let address = Operand::Address(self.address(place));
        let parts = [self.routine(name, &[ty, Type::PTR], ty, &[value, address])?, self.load(stored, place, false)];
        Ok(self.group(&parts))
    }

    /// Follows the chain of frame pointers. Each points at the one before it, with the return address above that.
    fn frame_link(&mut self, stem: &str, args: &[Operand]) -> Option<Operand> {
        let depth =
            args.first().map_or(Some(0), |&depth| self.body.known(depth)).filter(|&depth| depth <= MAX_DEPTH)?;
        self.body.needs.has_frame_pointer = true;
        let mut frame = Operand::Address(self.address(Address::new(Base::Incoming, -16)));
        for _ in 0..depth {
            let link = self.pointed(frame);
            frame = self.load_bytes(8, link, false);
        }
        let above = self.pointed(frame).plus(8);
        Some(match stem {
            "frameaddress" => frame,
            "returnaddress" => self.load_bytes(8, above, false),
            _ => Operand::Address(self.address(above)),
        })
    }

    fn reduce_in_order(&mut self, rest: &str, data: &InstData, args: &[Operand]) -> Option<Operand> {
        let opcode = match rest.get(.."reduce.fadd.".len())? {
            "reduce.fadd." => Opcode::FAdd,
            "reduce.fmul." => Opcode::FMul,
            _ => return None,
        };
        let lanes = self.split(self.func.ty(data.args[1]), args[1]);
        lanes.into_iter().try_fold(args[0], |all, lane| self.float_operation(opcode, data.ty, &[all, lane]))
    }

    /// An intrinsic that works on each lane alone.
    fn lane_intrinsic(&mut self, stem: &str, rest: &str, data: &InstData, args: &[Operand]) -> Option<Operand> {
        let (from, to) = (self.func.ty(data.args[0]).lane(), data.ty.lane());
        let (bits, is_sse) = (from.bits() as u32, matches!(from, Type::F32 | Type::F64));
        let params: Vec<Type> = data.args.iter().map(|&arg| self.func.ty(arg).lane()).collect();
        let names = match stem {
            "scmp" | "ucmp" => {
                let above = if stem == "scmp" { IntCond::Sgt } else { IntCond::Ugt };
                let [above, below] = [above, above.swapped()].map(|cond| {
                    let holds = self.compare(cond, bits, args[0], args[1]);
                    self.truth(holds)
                });
                let order = self.alu(&SUB, 64, above, below);
                return Some(self.resize(order, 64, to.bits() as u32, true));
            }
            "ptrmask" => return Some(self.alu(&AND, 64, args[0], args[1])),
            "fptosi" | "fptoui" if is_sse && to.bits() <= 128 => {
                return self.saturating_cast(stem == "fptosi", from, to.bits() as u32, args[0]);
            }
            "is" if rest.starts_with("fpclass") && from != super::floats::F80 => {
                return self.body.known(args[1]).and_then(|classes| self.is_in_classes(from, args[0], classes));
            }
            // The immediates ask for the current mode with and without the inexact flag, and for the nearest even.
            "rint" if is_sse && self.features.sse41 => return self.round(from, args[0], 4),
            "nearbyint" if is_sse && self.features.sse41 => return self.round(from, args[0], 12),
            "roundeven" if is_sse && self.features.sse41 => return self.round(from, args[0], 8),
            "powi" if params[1] == Type::I32 && self.func.as_constant(data.args[1]).is_none() => {
                ["__powisf2", "__powidf2", "__powixf2"]
            }
            "ldexp" if params[1] == Type::I32 => maths!("ldexp"),
            "lrint" | "llrint" | "lround" | "llround" if to.bits() > 64 => return None,
            _ => maths_routine(stem)?,
        };
        self.routine(for_float(names, from)?, &params, to, args).ok()
    }

    fn saturating_cast(&mut self, is_signed: bool, from: Type, bits: u32, value: Operand) -> Option<Operand> {
        let limit = 2f64.powi(bits as i32 - i32::from(is_signed));
        let (highest, zero) = (self.highest(bits, is_signed), self.number(bits, 0));
        let lowest = if is_signed { self.number(bits, -1 << (bits - 1)) } else { zero };
        let [above, below] = [limit, if is_signed { -limit } else { 0.0 }].map(|bound| self.float(from, bound));
        let mut result = self.float_to_int(is_signed, from, bits, value)?;
        let cases = [(FloatCond::GT | FloatCond::EQ, above, highest), (FloatCond::LT, below, lowest)];
        for (cond, bound, instead) in cases.into_iter().chain([(FloatCond::UNORDERED, value, zero)]) {
            let holds = self.compare_floats(cond, from, value, bound);
            result = self.choose(holds, false, instead, result);
        }
        Some(result)
    }

    /// Whether a float is in one of the classes whose bits are set. Each class is a range of the float's bits.
    fn is_in_classes(&mut self, ty: Type, value: Operand, classes: i64) -> Option<Operand> {
        let (bits, fraction) = match ty {
            Type::F32 => (32, 23),
            Type::F64 => (64, 52),
            _ => return None,
        };
        let (sign, normal): (u64, u64) = (1 << (bits - 1), 1 << fraction);
        let (infinity, quiet) = (sign - normal, sign - normal / 2);
        let nans = [(infinity + 1, quiet), (quiet, sign)].into_iter().zip(0..).flat_map(|nan| [(nan, 0), (nan, sign)]);
        let numbers = [(0, 1), (1, normal), (normal, infinity), (infinity, infinity + 1)].into_iter().zip(0..);
        let numbers = numbers.flat_map(|(range, rank)| [((range, 6 + rank), 0), ((range, 5 - rank), sign)]);
        let (value, mut found) = (self.bits_of(ty, value), Operand::Imm(0));
        for (((start, end), _), sign) in nans.chain(numbers).filter(|&((_, class), _)| classes >> class & 1 != 0) {
            let [start, len] = [start + sign, end - start].map(|number| self.integer(number as i64));
            let distance = self.alu(&SUB, bits, value, start);
            let is_within = self.compare(IntCond::Ult, bits, distance, len);
            let is_within = self.truth(is_within);
            found = self.bitwise(&OR, found, is_within);
        }
        Some(found)
    }
}
