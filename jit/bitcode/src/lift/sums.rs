//! Evaluating constant expressions to a number or an address.

use samovar_ir::{Opcode, Symbol, Type};
use smallvec::SmallVec;

use super::opcodes::{binary_opcode, cast_opcode};
use super::{Reader, exactly};
use crate::Lifted;
use crate::error::{deeper, unsupported};
use crate::format::constants::Form;
use crate::format::operations::Op;
use crate::format::{TypeId, ValueId};

/// The value of a constant expression, as far as a linker could compute it: `plus - minus + addend`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub plus: Option<Symbol>,
    pub minus: Option<Symbol>,
    pub addend: i64,
}

impl Sum {
    fn number(addend: i64) -> Sum {
        Sum { addend, ..Sum::default() }
    }

    fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.addend)
    }

    fn negated(self) -> Sum {
        Sum { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn add(self, other: Sum) -> Option<Sum> {
        let either = |left: Option<Symbol>, right| left.and(right).is_none().then_some(left.or(right));
        let (plus, minus) = (either(self.plus, other.plus)?, either(self.minus, other.minus)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if plus == minus { Sum::number(addend) } else { Sum { plus, minus, addend } })
    }
}

/// One step of a `getelementptr`.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Bytes(i64),
    /// An index that is not a plain number, and its scale.
    Index(ValueId, u64),
}

pub(super) type Steps = SmallVec<[Step; 4]>;

impl Reader<'_> {
    /// The symbol and offset that a constant pointer stands for.
    pub(super) fn address(&mut self, value: ValueId) -> Lifted<(Symbol, i64)> {
        match self.sum(value)? {
            Some(Sum { plus: Some(symbol), minus: None, addend }) => Ok((symbol, addend)),
            _ => Err(unsupported("address: it is not a place in a symbol")),
        }
    }

    /// The symbol that a constant pointer stands for.
    pub(super) fn named_symbol(&mut self, value: ValueId) -> Lifted<Symbol> {
        let (symbol, offset) = self.address(value)?;
        if offset == 0 { Ok(symbol) } else { Err(unsupported("address: it is not the start of a symbol")) }
    }

    /// Evaluates an integer or pointer of up to 64 bits. Only as many low bits as the type has are meaningful.
    pub(super) fn sum(&mut self, value: ValueId) -> Lifted<Option<Sum>> {
        self.evaluate(value, &mut 0)
    }

    /// Operations are counted, not only their depth, because sharing can make a small expression a huge tree.
    fn evaluate(&mut self, value: ValueId, operations: &mut u32) -> Lifted<Option<Sum>> {
        if self.role(value).is_some() {
            return Ok(self.symbol(value).map(|symbol| Sum { plus: Some(symbol), ..Sum::default() }));
        }
        let ty = self.constant_type(value)?;
        if !(ty.is_int() || ty.is_ptr()) || ty.bits() > 64 {
            return Ok(None);
        }
        *operations = deeper(*operations)?;
        match self.form(value)?.1 {
            Form::Int(number) => Ok(Some(Sum::number(number))),
            Form::Null | Form::Undef | Form::Poison => Ok(Some(Sum::default())),
            Form::Label(function, block) => Ok(Some(Sum::number(self.label(function, block)? as i64))),
            Form::Expression(op, operands) => self.evaluate_operation(op, &operands, ty, operations),
            Form::Same(function) => self.evaluate(function, operations),
            _ => Ok(None),
        }
    }

    fn evaluate_operation(&mut self, op: Op, operands: &[ValueId], ty: Type, count: &mut u32) -> Lifted<Option<Sum>> {
        let Some(first) = self.evaluate(operands[0], count)? else { return Ok(None) };
        Ok(match op {
            Op::Binary { code, .. } => {
                let [_, second] = exactly(operands)?;
                match binary_opcode(code, ty)? {
                    Opcode::Add => self.evaluate(second, count)?.and_then(|second| first.add(second)),
                    Opcode::Sub => self.evaluate(second, count)?.and_then(|second| first.add(second.negated())),
                    _ => None,
                }
            }
            Op::Cast { code, .. } => match (cast_opcode(code)?, self.constant_type(operands[0])?.bits()) {
                (Opcode::SpaceCast, from) => Some(first).filter(|_| from == ty.bits()),
                (Opcode::Trunc | Opcode::PtrToInt | Opcode::IntToPtr | Opcode::Bitcast, from) if from >= ty.bits() => {
                    Some(first)
                }
                (Opcode::PtrToInt | Opcode::IntToPtr, from) => {
                    first.as_number().map(|number| Sum::number(number & (u64::MAX >> (64 - from)) as i64))
                }
                _ => None,
            },
            Op::Offset { indexed, .. } => {
                let (mut addend, mut steps) = (first.addend, Steps::new());
                self.steps(indexed, &operands[1..], &mut steps)?;
                for step in steps {
                    let bytes = match step {
                        Step::Bytes(bytes) => Some(bytes),
                        Step::Index(index, _) if self.constant_type(index)? != Type::I64 => None,
                        Step::Index(index, scale) => {
                            let index = self.evaluate(index, count)?.and_then(Sum::as_number);
                            index.map(|index| index.wrapping_mul(scale as i64))
                        }
                    };
                    let Some(bytes) = bytes else { return Ok(None) };
                    addend = addend.wrapping_add(bytes);
                }
                Some(Sum { addend, ..first })
            }
            _ => None,
        })
    }

    /// Adds the steps of a `getelementptr`, with neighbouring constant ones merged and empty ones left out.
    #[inline]
    pub(super) fn steps(&mut self, indexed: TypeId, indices: &[ValueId], steps: &mut Steps) -> Lifted<()> {
        let (mut ty, mut bytes) = (self.ty(indexed)?, 0i64);
        for (position, &index) in indices.iter().enumerate() {
            match ty {
                _ if position == 0 => {}
                Type::Array(array) => ty = array.element,
                Type::Vector(lane, _) => ty = *lane,
                _ => {
                    let member = self.field_index(index).and_then(|field| ty.member(field));
                    let (member, offset) = member.ok_or("a field's index is invalid")?;
                    (ty, bytes) = (member, bytes.wrapping_add(offset as i64));
                    continue;
                }
            }
            let scale = if ty == Type::I8 { 1 } else { ty.size() };
            if let Some(index) = self.signed(index) {
                bytes = bytes.wrapping_add(index.wrapping_mul(scale as i64));
            } else if scale != 0 {
                // Constants keep their place in the order, or the addresses on the way might leave the object.
                if bytes != 0 {
                    steps.push(Step::Bytes(std::mem::take(&mut bytes)));
                }
                steps.push(Step::Index(index, scale));
            }
        }
        if bytes != 0 {
            steps.push(Step::Bytes(bytes));
        }
        Ok(())
    }

    /// A number, or the one in every lane of a vector.
    fn field_index(&mut self, index: ValueId) -> Option<u64> {
        self.unsigned(index).or_else(|| self.constant(index).ok()??.member(0)?.unsigned()?.try_into().ok())
    }
}
