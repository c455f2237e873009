//! Comparisons of integers or pointers, and what one says about another of the same operands.

use samovar_ir::{IntCond, Value};

/// The statement `left cond right`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// How the operands are compared.
    pub cond: IntCond,
    /// The first operand.
    pub left: Value,
    /// The second operand.
    pub right: Value,
}

impl Comparison {
    /// This statement if `truth` is set, else its opposite.
    pub fn being(self, truth: bool) -> Comparison {
        if truth { self } else { Comparison { cond: self.cond.inverse(), ..self } }
    }

    /// The same statement with the operands exchanged.
    pub fn swapped(self) -> Comparison {
        Comparison { cond: self.cond.swapped(), left: self.right, right: self.left }
    }

    /// The same statement with `value` on the left, if it is an operand.
    pub fn about(self, value: Value) -> Option<Comparison> {
        [self, self.swapped()].into_iter().find(|turned| turned.left == value)
    }

    /// The condition that this statement puts between `left` and `right`, if those are its operands.
    pub fn between(self, left: Value, right: Value) -> Option<IntCond> {
        self.about(left).filter(|turned| turned.right == right).map(|turned| turned.cond)
    }
}

/// A set of the five ways in which two values can lie: equal, or less or greater as signed and as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(u8);

impl Relation {
    /// No way at all: a contradiction.
    pub const NEVER: Relation = Relation(0);
    /// Every way: nothing is known.
    pub const ANY: Relation = Relation(0b11111);

    /// The ways for which `cond` holds.
    pub fn of(cond: IntCond) -> Relation {
        let (equal, below, above, less, greater) = (0b00001, 0b00110, 0b11000, 0b01010, 0b10100);
        Relation(match cond {
            IntCond::Eq => equal,
            IntCond::Ne => below | above,
            IntCond::Ult => below,
            IntCond::Ule => below | equal,
            IntCond::Ugt => above,
            IntCond::Uge => above | equal,
            IntCond::Slt => less,
            IntCond::Sle => less | equal,
            IntCond::Sgt => greater,
            IntCond::Sge => greater | equal,
        })
    }

    /// The ways in both sets.
    pub fn and(self, other: Relation) -> Relation {
        Relation(self.0 & other.0)
    }

    /// The ways in either set.
    pub fn or(self, other: Relation) -> Relation {
        Relation(self.0 | other.0)
    }

    /// What is left for values of the same sign, for which the signed and unsigned orders agree.
    pub fn with_same_sign(self) -> Relation {
        self.and(Relation(0b10011))
    }

    /// Whether `cond` holds in all these ways, or in none.
    pub fn decides(self, cond: IntCond) -> Option<bool> {
        let shared = self.and(Relation::of(cond));
        (shared == self || shared == Relation::NEVER).then_some(shared == self)
    }

    /// The condition that holds in exactly these ways.
    pub fn as_cond(self) -> Option<IntCond> {
        IntCond::ALL.into_iter().find(|&cond| Relation::of(cond) == self)
    }
}

/// The condition that orders the same way with operands read as unsigned.
pub fn as_unsigned(cond: IntCond) -> IntCond {
    match cond {
        IntCond::Slt => IntCond::Ult,
        IntCond::Sle => IntCond::Ule,
        IntCond::Sgt => IntCond::Ugt,
        IntCond::Sge => IntCond::Uge,
        other => other,
    }
}
