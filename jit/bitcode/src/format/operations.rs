//! The records of instructions: what each does, which values it uses, and which blocks or members it names.

use samovar_ir::{Align, AtomicOp, Flags, Ordering, Tail, Type};

use super::globals::convention;
use super::types::Types;
use super::{Fields, TypeId, ValueId, alignment, narrow, signed};
use crate::Lifted;
use crate::error::unsupported;

/// Marks an operand that is the number of a metadata node, and not of a value.
pub const METADATA_OPERAND: ValueId = 1 << 31;

/// What an instruction or constant expression does. Codes and flags whose meaning depends on a type are left raw.
///
/// Operands are in LLVM's order, but for a call's, which start with the callee.
#[derive(Clone, Copy)]
pub enum Op {
    Binary {
        code: u8,
        flags: u8,
    },
    Negate {
        flags: u8,
    },
    /// A constant has no type here, as it has one of its own.
    Cast {
        code: u8,
        flags: u8,
        to: Option<TypeId>,
    },
    Compare {
        predicate: u8,
        flags: u8,
    },
    Select {
        flags: u8,
    },
    Freeze,
    Offset {
        indexed: TypeId,
        flags: u8,
    },
    ExtractLane,
    InsertLane,
    Shuffle,
    Extract,
    Insert,
    Alloca {
        ty: TypeId,
        align: Align,
    },
    Load(TypeId, Mode),
    Store(Mode),
    Update(AtomicOp, Mode),
    /// With the ordering on failure.
    Exchange(Ordering, Mode),
    Fence(Mode),
    NextArgument(TypeId),
    Call(Site),
    Phi(TypeId),
    LandingPad {
        ty: TypeId,
        is_cleanup: bool,
    },
    Return,
    Branch,
    /// The operands after the first are the cases.
    Switch,
    ComputedGoto,
    Invoke(Site),
    AsmGoto(Site),
    Resume,
    Unreachable,
}

/// How memory is accessed.
#[derive(Clone, Copy)]
pub struct Mode {
    pub align: Align,
    pub ordering: Ordering,
    pub flags: Flags,
}

/// How a call is made.
#[derive(Clone, Copy)]
pub struct Site {
    pub ty: TypeId,
    pub attributes: u32,
    pub convention: u16,
    pub tail: Tail,
    pub fast_math: u8,
}

impl Op {
    pub fn is_terminator(&self) -> bool {
        use Op::*;
        matches!(self, Return | Branch | Switch | ComputedGoto | Invoke(_) | AsmGoto(_) | Resume | Unreachable)
    }
}

/// Decodes one record, adding to the lists of a function.
pub(super) struct Decoder<'a> {
    pub record: Fields<'a>,
    pub types: &'a Types,
    /// The number of the instruction's result, from which it counts back to its operands.
    pub next_value: ValueId,
    pub operands: &'a mut Vec<ValueId>,
    pub indices: &'a mut Vec<u32>,
}

impl Decoder<'_> {
    /// Gives the operation, and whether it has a result.
    #[inline(always)]
    pub fn decode(&mut self, code: u32) -> Lifted<(Op, bool)> {
        let op = match code {
            2 => {
                self.typed()?;
                self.untyped()?;
                Op::Binary { code: self.record.next()? as u8, flags: self.flags() }
            }
            3 => {
                self.typed()?;
                Op::Cast { to: Some(self.record.index()?), code: self.record.next()? as u8, flags: self.flags() }
            }
            6 => self.typed().and_then(|()| self.typed()).map(|()| Op::ExtractLane)?,
            7 => self.three_operands().map(|()| Op::InsertLane)?,
            8 => self.three_operands().map(|()| Op::Shuffle)?,
            16 => self.phi()?,
            19 => self.alloca()?,
            20 | 41 => {
                self.typed()?;
                Op::Load(self.record.index()?, self.mode(code == 41)?)
            }
            23 => {
                self.record.next().and_then(|_| self.untyped())?;
                Op::NextArgument(self.record.index()?)
            }
            26 => self.typed().and_then(|()| self.rest_as_indices()).map(|()| Op::Extract)?,
            27 => {
                self.typed().and_then(|()| self.typed()).and_then(|()| self.rest_as_indices()).map(|()| Op::Insert)?
            }
            28 => {
                self.typed()?;
                self.untyped()?;
                Op::Compare { predicate: self.record.next()? as u8, flags: self.flags() }
            }
            29 => {
                self.three_operands()?;
                self.last_operands(3).rotate_right(1);
                Op::Select { flags: self.flags() }
            }
            34 => return self.call(),
            36 => return Ok((Op::Fence(self.atomic_mode(Flags::empty())?), false)),
            43 => {
                let op = Op::Offset { flags: self.record.next()? as u8, indexed: self.record.index()? };
                self.typed()?;
                self.rest_as_operands()?;
                op
            }
            44 | 45 => {
                self.typed()?;
                self.typed()?;
                self.last_operands(2).swap(0, 1);
                return Ok((Op::Store(self.mode(code == 45)?), false));
            }
            46 => self.exchange()?,
            47 => self.landing_pad()?,
            48..=52 => return Err(unsupported("exception handling with funclets")),
            56 => self.typed().and_then(|()| self.record.next()).map(|_| Op::Negate { flags: self.flags() })?,
            58 => self.typed().map(|()| Op::Freeze)?,
            59 => self.update()?,
            _ => return self.terminator(code),
        };
        Ok((op, true))
    }

    #[inline(always)]
    fn terminator(&mut self, code: u32) -> Lifted<(Op, bool)> {
        let op = match code {
            10 if self.record.is_empty() => Op::Return,
            10 => self.typed().map(|()| Op::Return)?,
            11 => {
                self.index()?;
                if !self.record.is_empty() {
                    self.index()?;
                    self.untyped()?;
                }
                Op::Branch
            }
            12 => {
                self.record.next().and_then(|_| self.untyped()).and_then(|()| self.index())?;
                while !self.record.is_empty() {
                    self.absolute().and_then(|()| self.index())?;
                }
                Op::Switch
            }
            13 => {
                let (attributes, convention) = (self.record.index()?, convention(self.record.next()?));
                self.index().and_then(|()| self.index())?;
                return self
                    .callee_and_arguments(attributes, convention)
                    .map(|(site, gives)| (Op::Invoke(site), gives));
            }
            15 => Op::Unreachable,
            31 => {
                self.record.next().and_then(|_| self.untyped())?;
                self.indices.extend(self.record.0.iter().copied().map(narrow));
                Op::ComputedGoto
            }
            39 => self.typed().map(|()| Op::Resume)?,
            57 => {
                let (attributes, convention) = (self.record.index()?, convention(self.record.next()? >> 1));
                self.index()?;
                (0..self.record.next()?).try_for_each(|_| self.index())?;
                return self
                    .callee_and_arguments(attributes, convention)
                    .map(|(site, gives)| (Op::AsmGoto(site), gives));
            }
            _ => return Err("an instruction is of an unknown kind".into()),
        };
        Ok((op, false))
    }

    #[inline(always)]
    fn relative(&mut self) -> Lifted<ValueId> {
        Ok(self.next_value.wrapping_sub(self.record.next()? as u32))
    }

    /// Takes an operand whose type the record implies.
    #[inline(always)]
    fn untyped(&mut self) -> Lifted<()> {
        self.relative().map(|value| self.operands.push(value))
    }

    /// Takes an operand that is followed by its type if it is defined further on.
    #[inline(always)]
    fn typed(&mut self) -> Lifted<()> {
        let value = self.relative()?;
        self.operands.push(value);
        if value >= self.next_value { self.record.next().map(drop) } else { Ok(()) }
    }

    fn absolute(&mut self) -> Lifted<()> {
        self.record.index().map(|value| self.operands.push(value))
    }

    fn three_operands(&mut self) -> Lifted<()> {
        self.typed().and_then(|()| self.untyped()).and_then(|()| self.typed())
    }

    #[inline(always)]
    pub fn rest_as_operands(&mut self) -> Lifted<()> {
        while !self.record.is_empty() {
            self.typed()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn last_operands(&mut self, count: usize) -> &mut [ValueId] {
        let start = self.operands.len() - count;
        &mut self.operands[start..]
    }

    /// Takes the number of a block or of a member.
    #[inline(always)]
    fn index(&mut self) -> Lifted<()> {
        self.record.index().map(|index| self.indices.push(index))
    }

    fn rest_as_indices(&mut self) -> Lifted<()> {
        (0..self.record.0.len().max(1)).try_for_each(|_| self.index())
    }

    fn flags(&mut self) -> u8 {
        self.record.optional() as u8
    }

    #[inline(always)]
    fn flag(&mut self, flag: Flags) -> Lifted<Flags> {
        Ok(if self.record.next()? != 0 { flag } else { Flags::empty() })
    }

    fn phi(&mut self) -> Lifted<Op> {
        let ty = self.record.index()?;
        // A field that is left over holds fast-math flags, which a parameter cannot keep.
        for &[distance, block] in self.record.0.as_chunks().0 {
            self.operands.push(self.next_value.wrapping_sub(signed(distance) as u32));
            self.indices.push(narrow(block));
        }
        Ok(Op::Phi(ty))
    }

    fn landing_pad(&mut self) -> Lifted<Op> {
        let op = Op::LandingPad { ty: self.record.index()?, is_cleanup: self.record.next()? != 0 };
        // A clause's type says as much as the field in front of it.
        (0..self.record.next()?).try_for_each(|_| self.record.next().and_then(|_| self.typed())).map(|()| op)
    }

    fn alloca(&mut self) -> Lifted<Op> {
        let ty = self.record.index()?;
        self.record.next().and_then(|_| self.absolute())?;
        // Three flags stand between the alignment's low and high bits.
        let packed = self.record.next()?;
        if self.record.optional() != 0 {
            return Err(unsupported("alloca in another address space"));
        }
        Ok(Op::Alloca { ty, align: required_alignment(packed & 0x1f | packed >> 3 & 0xe0)? })
    }

    #[inline(always)]
    fn mode(&mut self, is_atomic: bool) -> Lifted<Mode> {
        let (align, flags) = (required_alignment(self.record.next()?)?, self.flag(Flags::VOLATILE)?);
        let mode =
            if is_atomic { self.atomic_mode(flags)? } else { Mode { align, ordering: Ordering::NotAtomic, flags } };
        Ok(Mode { align, ..mode })
    }

    /// Takes an ordering and a scope, of which the first is that of a single thread.
    fn atomic_mode(&mut self, mut flags: Flags) -> Lifted<Mode> {
        let ordering = self.ordering()?;
        flags.set(Flags::SINGLETHREAD, self.record.next()? == 0);
        Ok(Mode { align: Align::BYTE, ordering, flags })
    }

    fn ordering(&mut self) -> Lifted<Ordering> {
        use Ordering::*;
        let all = [NotAtomic, Unordered, Monotonic, Acquire, Release, AcqRel, SeqCst];
        Ok(*all.get(self.record.next()? as usize).ok_or("an atomic ordering is unknown")?)
    }

    fn exchange(&mut self) -> Lifted<Op> {
        self.typed().and_then(|()| self.typed()).and_then(|()| self.untyped())?;
        let mode = self.flag(Flags::VOLATILE).and_then(|flags| self.atomic_mode(flags))?;
        let (failure, flags) = (self.ordering()?, mode.flags | self.flag(Flags::WEAK)?);
        Ok(Op::Exchange(failure, Mode { align: required_alignment(self.record.next()?)?, flags, ..mode }))
    }

    fn update(&mut self) -> Lifted<Op> {
        use AtomicOp::*;
        #[rustfmt::skip]
        const ALL: [AtomicOp; 21] = [
            Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub, FMax, FMin,
            UIncWrap, UDecWrap, USubCond, USubSat, FMaximum, FMinimum,
        ];
        self.typed().and_then(|()| self.typed())?;
        let op = *ALL.get(self.record.next()? as usize).ok_or("an atomic update is of an unknown kind")?;
        let mode = self.flag(Flags::VOLATILE).and_then(|flags| self.atomic_mode(flags))?;
        Ok(Op::Update(op, Mode { align: required_alignment(self.record.next()?)?, ..mode }))
    }

    #[inline(always)]
    fn call(&mut self) -> Lifted<(Op, bool)> {
        let (attributes, markers) = (self.record.index()?, self.record.next()?);
        let has = |bit: u32| markers >> bit & 1 != 0;
        let fast_math = if has(17) { self.flags() } else { 0 };
        let tail = match (has(16), has(14), has(0)) {
            (true, ..) => Tail::Never,
            (_, true, _) => Tail::Must,
            (.., true) => Tail::May,
            _ => Tail::No,
        };
        let (site, has_result) = self.callee_and_arguments(attributes, convention(markers >> 1))?;
        Ok((Op::Call(Site { tail, fast_math, ..site }), has_result))
    }

    #[inline(always)]
    fn callee_and_arguments(&mut self, attributes: u32, convention: u16) -> Lifted<(Site, bool)> {
        let ty = self.record.index()?;
        let function = self.types.function(ty)?;
        self.typed()?;
        for &param in &function.params {
            let is_metadata = function.takes_metadata && matches!(self.types.get(param), Ok(Type::Metadata));
            let value = self.relative()?;
            self.operands.push(if is_metadata { value | METADATA_OPERAND } else { value });
        }
        if !function.is_variadic && !self.record.is_empty() {
            return Err("a call has too many arguments".into());
        }
        self.rest_as_operands()?;
        Ok((Site { ty, attributes, convention, tail: Tail::No, fast_math: 0 }, function.has_result))
    }
}

#[inline(always)]
fn required_alignment(encoded: u64) -> Lifted<Align> {
    Ok(alignment(encoded)?.ok_or("an alignment is missing")?)
}
