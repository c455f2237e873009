//! What a rule has to hand: a builder in front of its instruction, and what the sweep has found out so far.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::{Builder, Constant, Data, Editor, Flags, Inst, InstData, IntCond, Opcode, Symbol, Type, Value, fold};

use crate::Program;
use crate::analysis::{Bits, KnownBits, Patterns, Range, limits};

/// What lasts from one instruction to the next.
pub(super) struct Findings<'a> {
    pub program: &'a dyn Program,
    facts: &'a crate::Facts,
    pub bits: KnownBits,
    /// Instructions to visit, the last first.
    pub pending: Vec<Inst>,
    /// The parameter that was made for a member of an aggregate parameter.
    pub members: FxHashMap<(Value, u32), Value>,
    contents: FxHashMap<Symbol, Option<Arc<Data>>>,
}

impl<'a> Findings<'a> {
    pub fn new(program: &'a dyn Program, facts: &'a crate::Facts) -> Findings<'a> {
        let (bits, members, contents) = Default::default();
        Findings { program, facts, bits, pending: Vec::new(), members, contents }
    }
}

/// One instruction that is being combined. It reads as a [`Builder`] in front of it.
pub(super) struct Site<'a, 'p> {
    builder: Builder<'a>,
    pub inst: Inst,
    pub findings: &'a mut Findings<'p>,
}

impl<'a, 'p> Site<'a, 'p> {
    pub fn new(func: &'a mut Editor, inst: Inst, findings: &'a mut Findings<'p>) -> Self {
        Site { builder: func.before(inst), inst, findings }
    }

    /// What a rule gives when it has dealt with the instruction itself.
    pub fn done(&self) -> Option<Value> {
        Some(self.result(self.inst))
    }

    /// Changes the instruction in place.
    pub fn change(&mut self, change: impl FnOnce(&mut InstData)) -> Option<Value> {
        self.builder.update(self.inst, change);
        self.done()
    }

    /// Removes the instruction, which has no result.
    pub fn delete(&mut self) -> Option<Value> {
        self.builder.remove(self.inst);
        self.done()
    }

    pub fn bits(&self, value: Value) -> Option<Bits> {
        self.findings.bits.of(self, value)
    }

    pub fn is_non_negative(&self, value: Value) -> bool {
        self.bits(value).is_some_and(Bits::is_non_negative)
    }

    /// Whether `value` dies with the instruction that uses it.
    pub fn is_single_use(&self, value: Value) -> bool {
        self.use_count(value) == 1
    }

    /// Whether `value` is the result of an instruction that makes all these promises.
    pub fn promises(&self, value: Value, flags: Flags) -> bool {
        self.producer(value).is_some_and(|data| data.flags.contains(flags))
    }

    /// The exponent, if `value` is a constant power of two.
    pub fn log2(&self, value: Value) -> Option<i128> {
        self.unsigned(value).filter(|value| value.is_power_of_two()).map(|value| value.ilog2().into())
    }

    /// Builds an operation with flags.
    pub fn flagged(&mut self, opcode: Opcode, args: &[Value], flags: Flags) -> Value {
        self.builder.add(InstData::new(opcode, self.builder.ty(args[0]), args).with_flags(flags))
    }

    /// Builds an operation on `value` and a constant, with flags.
    pub fn flagged_int(&mut self, opcode: Opcode, value: Value, constant: i128, flags: Flags) -> Value {
        let constant = self.int_like(value, constant);
        self.flagged(opcode, &[value, constant], flags)
    }

    /// A constant of the type of `value`.
    pub fn int_like(&mut self, value: Value, constant: i128) -> Value {
        let ty = self.ty(value);
        self.int(ty, constant)
    }

    /// Builds `constant - value`.
    pub fn subtract_from(&mut self, constant: i128, value: Value) -> Value {
        let constant = self.int_like(value, constant);
        self.op(Opcode::Sub, &[constant, value])
    }

    /// Builds the bitwise complement.
    pub fn not(&mut self, value: Value) -> Value {
        self.op_int(Opcode::Xor, value, -1)
    }

    /// Builds a comparison with a constant.
    pub fn icmp_int(&mut self, cond: IntCond, value: Value, constant: i128) -> Value {
        let constant = self.int_like(value, constant);
        self.icmp(cond, value, constant)
    }

    /// Builds the test of whether the integer `value` lies in `range`, which is not full.
    pub fn test_range(&mut self, value: Value, range: Range) -> Value {
        if let Some((cond, constant)) = as_one_comparison(range) {
            return self.icmp_int(cond, value, constant);
        }
        let (start, span) = range.start_and_span();
        let distance = self.op_int(Opcode::Add, value, -i128::from(start));
        self.icmp_int(IntCond::Ult, distance, i128::from(span) + 1)
    }

    /// Whether `value` is what `extend` makes of some value of type `narrow` that costs nothing to get.
    pub fn is_extension(&self, value: Value, extend: Opcode, narrow: Type) -> bool {
        let width = narrow.bits() as u32;
        match self.producer(value) {
            Some(data) if data.opcode == extend || data.opcode == Opcode::ZExt && data.flags.contains(Flags::NNEG) => {
                self.ty(data.args[0]) == narrow
            }
            _ if width > 64 => false,
            _ => {
                let (least, greatest) = limits(width, extend == Opcode::SExt);
                self.signed(value).is_some_and(|constant| (least..=greatest).contains(&constant))
            }
        }
    }

    /// The opcode and source type with which all of `values` are [extensions](Self::is_extension), the first for real.
    pub fn shared_extension(&self, values: &[Value]) -> Option<(Opcode, Type)> {
        let first = self.producer(values[0]).filter(|data| matches!(data.opcode, Opcode::ZExt | Opcode::SExt))?;
        let narrow = Some(self.ty(first.args[0])).filter(|ty| ty.is_int())?;
        let is_shared = |&extend: &Opcode| values.iter().all(|&value| self.is_extension(value, extend, narrow));
        [Opcode::ZExt, Opcode::SExt].into_iter().find(is_shared).map(|extend| (extend, narrow))
    }

    /// Builds the low bits of an integer.
    pub fn truncate(&mut self, value: Value, ty: Type) -> Value {
        self.cast(Opcode::Trunc, value, ty)
    }

    /// What a load of type `ty` gives `offset` bytes from `address`, if that lies in a variable that never changes.
    pub fn read_constant(&mut self, address: Value, offset: u64, ty: Type) -> Option<Constant> {
        let &Constant::Address(symbol, start) = self.as_constant(address)? else { return None };
        let Findings { program, facts, contents, .. } = self.findings;
        facts.never_changes(program.symbols(), symbol).then_some(())?;
        let data = contents.entry(symbol).or_insert_with(|| program.data(symbol)).as_ref()?;
        fold::load(data, program.symbols()[symbol].size, u64::try_from(start).ok()?.checked_add(offset)?, ty)
    }
}

/// The condition and constant that hold for exactly the values of `range`, which is not full.
pub(super) fn as_one_comparison(range: Range) -> Option<(IntCond, i128)> {
    let (start, span) = range.start_and_span();
    let (before, after) = (i128::from(start) - 1, i128::from(start) + i128::from(span) + 1);
    use IntCond::*;
    let candidates = [(Eq, start.into()), (Ne, after), (Slt, after), (Sgt, before), (Ult, after), (Ugt, before)];
    candidates
        .into_iter()
        .find(|&(cond, constant)| Range::satisfying(cond, Range::single(range.width(), constant)) == Some(range))
}

impl<'a> Deref for Site<'a, '_> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl<'a> DerefMut for Site<'a, '_> {
    fn deref_mut(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }
}
