//! Recognising the shape of a value's definition. Integer constants are scalars of up to 128 bits.

use samovar_ir::{Constant, Detail, Edge, Function, InstData, Opcode, Type, Value};

use super::{Comparison, Range};

/// Questions about how a value is defined.
pub trait Patterns {
    /// The instruction that defines `value`.
    fn producer(&self, value: Value) -> Option<&InstData>;

    /// The instruction that defines `value`, if it has this opcode.
    fn made_by(&self, value: Value, opcode: Opcode) -> Option<&InstData>;

    /// An integer constant, sign-extended: `true` is -1.
    fn signed(&self, value: Value) -> Option<i128>;

    /// An integer constant, zero-extended.
    fn unsigned(&self, value: Value) -> Option<u128>;

    /// The operand of `opcode x`.
    fn unary(&self, value: Value, opcode: Opcode) -> Option<Value>;

    /// The operands of `opcode x, y`.
    fn binary(&self, value: Value, opcode: Opcode) -> Option<(Value, Value)>;

    /// The operands of `opcode x, constant`, the second sign-extended.
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, i128)>;

    /// `x`, if `value` is its bitwise complement.
    fn complemented(&self, value: Value) -> Option<Value>;

    /// `x`, if `value` is `0 - x`.
    fn negated(&self, value: Value) -> Option<Value>;

    /// The `icmp` of scalars that `value` is.
    fn comparison(&self, value: Value) -> Option<Comparison>;

    /// A value, and the range in which it lies exactly when a comparison with a constant holds.
    ///
    /// This sees through the addition of a constant, which is how a range is tested in one comparison.
    fn range_test(&self, compare: Comparison) -> Option<(Value, Range)>;

    /// Two truth values that both equal `truth` exactly when `value` does: the sides of an "and", or of an "or".
    ///
    /// The second may be poison while `value` is not, as this also sees through a `select`.
    fn both_sides(&self, value: Value, truth: bool) -> Option<(Value, Value)>;

    /// The condition of the `branch` that `edge` leaves, and its value on that edge.
    fn edge_condition(&self, edge: Edge) -> Option<(Value, bool)>;

    /// Whether `value` is the constant `undef` or poison.
    fn is_undefined(&self, value: Value) -> bool;
}

impl Patterns for Function {
    fn producer(&self, value: Value) -> Option<&InstData> {
        self.as_inst(value).map(|inst| &self[inst])
    }

    fn made_by(&self, value: Value, opcode: Opcode) -> Option<&InstData> {
        self.producer(value).filter(|data| data.opcode == opcode)
    }

    fn signed(&self, value: Value) -> Option<i128> {
        self.as_constant(value)?.signed()
    }

    fn unsigned(&self, value: Value) -> Option<u128> {
        self.as_constant(value)?.unsigned()
    }

    fn unary(&self, value: Value, opcode: Opcode) -> Option<Value> {
        self.made_by(value, opcode).map(|data| data.args[0])
    }

    fn binary(&self, value: Value, opcode: Opcode) -> Option<(Value, Value)> {
        self.made_by(value, opcode).map(|data| (data.args[0], data.args[1]))
    }

    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, i128)> {
        let (left, right) = self.binary(value, opcode)?;
        Some((left, self.signed(right)?))
    }

    fn complemented(&self, value: Value) -> Option<Value> {
        self.with_constant(value, Opcode::Xor).and_then(|(operand, mask)| (mask == -1).then_some(operand))
    }

    fn negated(&self, value: Value) -> Option<Value> {
        self.binary(value, Opcode::Sub).and_then(|(zero, operand)| (self.signed(zero)? == 0).then_some(operand))
    }

    fn comparison(&self, value: Value) -> Option<Comparison> {
        let data = self.producer(value)?;
        let Detail::IntCond(cond) = data.detail else { return None };
        (data.ty == Type::BOOL).then(|| Comparison { cond, left: data.args[0], right: data.args[1] })
    }

    fn range_test(&self, Comparison { cond, left, right }: Comparison) -> Option<(Value, Range)> {
        let range = Range::satisfying(cond, Range::of_constant(self.as_constant(right)?)?)?;
        let (value, term) = self.with_constant(left, Opcode::Add).unwrap_or((left, 0));
        Some((value, range.shifted(-term)))
    }

    fn both_sides(&self, value: Value, truth: bool) -> Option<(Value, Value)> {
        let data = self.producer(value).filter(|data| data.ty == Type::BOOL)?;
        match (data.opcode, truth, &data.args[..]) {
            (Opcode::And, true, &[left, right]) | (Opcode::Or, false, &[left, right]) => Some((left, right)),
            (Opcode::Select, true, &[left, right, other]) if self.signed(other) == Some(0) => Some((left, right)),
            (Opcode::Select, false, &[left, other, right]) if self.signed(other) == Some(-1) => Some((left, right)),
            _ => None,
        }
    }

    fn edge_condition(&self, edge: Edge) -> Option<(Value, bool)> {
        let source = self.source(edge);
        let branch = &self[self.terminator(source)];
        (branch.opcode == Opcode::Branch).then(|| (branch.args[0], self.succs(source)[0] == edge))
    }

    fn is_undefined(&self, value: Value) -> bool {
        matches!(self.as_constant(value), Some(Constant::Undef(_) | Constant::Poison(_)))
    }
}
