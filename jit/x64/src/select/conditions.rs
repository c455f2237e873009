//! Comparisons, and the choices that read their flags.

use samovar_ir::{Block, Detail, EntityRef, Inst, InstData, IntCond, Opcode, Type, Value};

use super::Selector;
use super::integers::{is_native, size_for};
use super::values::{Form, Operands, form};
use crate::machine::{Kind, Op, Operand};
use crate::x86::{AND, Cond, OR};

impl Selector<'_> {
    /// Selects a comparison of scalars. It has no operand if its users will each make it themselves.
    pub(super) fn comparison(&mut self, data: &InstData, result: Value, block: Block) -> Operand {
        if self.uses(result).can_absorb(block) {
            return Operand::None;
        }
        let cond = self.set_flags(data, true);
        self.truth(cond)
    }

    /// Sets the flags from a truth value. Nothing may be added before they are read, but what keeps them.
    pub(super) fn condition(&mut self, value: Value) -> Cond {
        match self.func.as_inst(value) {
            Some(inst) if self.tables.values[value.index()] == Operand::None => {
                self.set_flags(&self.func[inst], self.uses(value).count == 1)
            }
            _ => {
                let truth = self.value(value);
                self.holds(truth)
            }
        }
    }

    pub(super) fn holds(&mut self, truth: Operand) -> Cond {
        if let Some(&Op { kind: Kind::Set(cond), result, .. }) = self.body.ops.last()
            && Operand::Reg(result) == truth
        {
            return cond;
        }
        self.effect(Op::new(Kind::Test, truth, Operand::Imm(1)).sized(1));
        Cond::NotEqual
    }

    pub(super) fn truth(&mut self, cond: Cond) -> Operand {
        self.general(Op::bare(Kind::Set(cond)), 1)
    }

    /// Makes a comparison. If that is done only once, it may take over the load or the mask of an operand.
    fn set_flags(&mut self, data: &InstData, is_once: bool) -> Cond {
        let (mut left, mut right, ty) = (data.args[0], data.args[1], self.func.ty(data.args[0]));
        let (mut a, mut b) = (self.value(left), self.value(right));
        let (mut cond, bits) = match (&data.detail, form(ty)) {
            (&Detail::IntCond(cond), Form::Bits(bits)) => (cond, bits),
            (&Detail::FloatCond(cond), _) => return self.compare_floats(cond, ty, a, b),
            _ => unreachable!("it compares scalars"),
        };
        if !is_once || !is_native(bits) {
            return self.compare(cond, bits, a, b);
        }
        if self.body.known(a).is_some() || self.foldable(right, bits / 8).is_some() {
            (left, right, a, b, cond) = (right, left, b, a, cond.swapped());
        }
        let is_mask = |inst: Inst| self.func[inst].opcode == Opcode::And && self.uses(left).count == 1;
        if let (IntCond::Eq | IntCond::Ne, Operand::Imm(0)) = (cond, b)
            && let Some(&Op { kind: Kind::Alu(alu), a, b, size, .. }) = self.recent(a)
            && std::ptr::eq(alu, &AND)
            && size == size_for(bits)
            && self.func.as_inst(left).is_some_and(is_mask)
        {
            self.effect(Op::new(Kind::Test, a, b).sized((bits / 8) as u8));
            return flags_for(cond);
        }
        let a = self.foldable(left, bits / 8).filter(|_| left != right).unwrap_or(a);
        self.compare(cond, bits, a, b)
    }

    pub(super) fn compare(&mut self, cond: IntCond, bits: u32, a: Operand, b: Operand) -> Cond {
        if bits > 64 {
            return self.compare_wide(cond, bits, a, b);
        } else if is_native(bits) {
            self.effect(Op::new(Kind::Compare, a, b).sized((bits / 8) as u8));
        } else {
            let [a, b] = [a, b].map(|value| self.extend(value, bits, cond.is_signed()));
            self.effect(Op::new(Kind::Compare, a, b));
        }
        flags_for(cond)
    }

    pub(super) fn is_negative(&mut self, bits: u32, value: Operand) -> Cond {
        let top = self.parts(value).pop().expect("there is a limb");
        self.compare(IntCond::Slt, (bits - 1) % 64 + 1, top, Operand::Imm(0))
    }

    /// `a` if `cond` holds, otherwise `b`: two numbers or vectors. It keeps the flags.
    pub(super) fn choose(&mut self, cond: Cond, is_sse: bool, a: Operand, b: Operand) -> Operand {
        self.zip(a, b, |this, a, b| match Op::new(Kind::Select(cond), a, b) {
            _ if a == b => a,
            op if is_sse => this.sse(op),
            op => this.general(op, this.significant(a).max(this.significant(b))),
        })
    }

    /// The same for two values of any type.
    pub(super) fn choose_any(&mut self, cond: Cond, ty: Type, a: Operand, b: Operand) -> Operand {
        let Form::Aggregate = form(ty) else { return self.choose(cond, matches!(form(ty), Form::Sse(_)), a, b) };
        let pairs = self.parts(a).into_iter().zip(self.parts(b)).zip(super::values::members(ty));
        let members: Operands = pairs.map(|((a, b), (ty, _))| self.choose_any(cond, ty, a, b)).collect();
        self.group(&members)
    }

    /// Selects a `select` on one truth value.
    pub(super) fn select(&mut self, data: &InstData) -> Operand {
        let (a, b) = (self.value(data.args[1]), self.value(data.args[2]));
        if let Some(extreme) = self.float_extreme(data, a, b) {
            return extreme;
        }
        let cond = self.condition(data.args[0]);
        match (data.ty, a, b) {
            (Type::BOOL, other, Operand::Imm(0)) => {
                let truth = self.truth(cond);
                self.alu(&AND, 1, truth, other)
            }
            (Type::BOOL, Operand::Imm(1), other) => {
                let truth = self.truth(cond);
                self.alu(&OR, 1, truth, other)
            }
            _ => self.choose_any(cond, data.ty, a, b),
        }
    }
}

fn flags_for(cond: IntCond) -> Cond {
    use Cond::*;
    [Equal, NotEqual, Below, BelowOrEqual, Above, AboveOrEqual, Less, LessOrEqual, Greater, GreaterOrEqual]
        [cond as usize]
}
