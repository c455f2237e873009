//! Decoding the record of an instruction.

use samovar_ir::{Align, AtomicOp, Flags, Ordering, Tail, Type};

use super::globals::convention;
use super::operations::codes::*;
use super::operations::{METADATA_OPERAND, Mode, Op, Site};
use super::types::Types;
use super::{Fields, ValueId, alignment, narrow, signed};
use crate::Lifted;
use crate::error::unsupported;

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
            BINARY => {
                self.typed()?;
                self.untyped()?;
                Op::Binary { code: self.record.next()? as u8, flags: self.flags() }
            }
            CAST => {
                self.typed()?;
                Op::Cast { to: Some(self.record.index()?), code: self.record.next()? as u8, flags: self.flags() }
            }
            EXTRACT_LANE => self.typed().and_then(|()| self.typed()).map(|()| Op::ExtractLane)?,
            INSERT_LANE => self.three_operands().map(|()| Op::InsertLane)?,
            SHUFFLE => self.three_operands().map(|()| Op::Shuffle)?,
            PHI => self.phi()?,
            ALLOCA => self.alloca()?,
            LOAD | ATOMIC_LOAD => {
                self.typed()?;
                Op::Load(self.record.index()?, self.mode(code == ATOMIC_LOAD)?)
            }
            VA_ARG => {
                self.record.next().and_then(|_| self.untyped())?;
                Op::NextArgument(self.record.index()?)
            }
            EXTRACT => self.typed().and_then(|()| self.rest_as_indices()).map(|()| Op::Extract)?,
            INSERT => {
                self.typed().and_then(|()| self.typed()).and_then(|()| self.rest_as_indices()).map(|()| Op::Insert)?
            }
            COMPARE => {
                self.typed()?;
                self.untyped()?;
                Op::Compare { predicate: self.record.next()? as u8, flags: self.flags() }
            }
            SELECT => {
                self.three_operands()?;
                self.last_operands(3).rotate_right(1);
                Op::Select { flags: self.flags() }
            }
            CALL => return self.call(),
            FENCE => return Ok((Op::Fence(self.atomic_mode(Flags::empty())?), false)),
            OFFSET => {
                let op = Op::Offset { flags: self.record.next()? as u8, indexed: self.record.index()? };
                self.typed()?;
                self.rest_as_operands()?;
                op
            }
            STORE | ATOMIC_STORE => {
                self.typed()?;
                self.typed()?;
                self.last_operands(2).swap(0, 1);
                return Ok((Op::Store(self.mode(code == ATOMIC_STORE)?), false));
            }
            EXCHANGE => self.exchange()?,
            LANDING_PAD => self.landing_pad()?,
            FIRST_OF_FUNCLETS..=LAST_OF_FUNCLETS => return Err(unsupported("exception handling with funclets")),
            NEGATE => self.typed().and_then(|()| self.record.next()).map(|_| Op::Negate { flags: self.flags() })?,
            FREEZE => self.typed().map(|()| Op::Freeze)?,
            UPDATE => self.update()?,
            _ => return self.terminator(code),
        };
        Ok((op, true))
    }

    #[inline(always)]
    fn terminator(&mut self, code: u32) -> Lifted<(Op, bool)> {
        let op = match code {
            RETURN if self.record.is_empty() => Op::Return,
            RETURN => self.typed().map(|()| Op::Return)?,
            BRANCH => {
                self.index()?;
                if !self.record.is_empty() {
                    self.index()?;
                    self.untyped()?;
                }
                Op::Branch
            }
            SWITCH => {
                self.record.next().and_then(|_| self.untyped()).and_then(|()| self.index())?;
                while !self.record.is_empty() {
                    self.absolute().and_then(|()| self.index())?;
                }
                Op::Switch
            }
            INVOKE => {
                let (attributes, convention) = (self.record.index()?, convention(self.record.next()?));
                self.index().and_then(|()| self.index())?;
                return self
                    .callee_and_arguments(attributes, convention)
                    .map(|(site, gives)| (Op::Invoke(site), gives));
            }
            UNREACHABLE => Op::Unreachable,
            INDIRECT_BRANCH => {
                self.record.next().and_then(|_| self.untyped())?;
                self.indices.extend(self.record.0.iter().copied().map(narrow));
                Op::ComputedGoto
            }
            RESUME => self.typed().map(|()| Op::Resume)?,
            CALL_BRANCH => {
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
