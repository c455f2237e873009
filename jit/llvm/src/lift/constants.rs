//! Lifting constants, and evaluating constant expressions to a number or an address.

use std::sync::Arc;

use inkwell::llvm_sys::LLVMOpcode::*;
use inkwell::llvm_sys::LLVMValueKind::*;
use num_bigint::{BigInt, BigUint};
use samovar_ir::{Constant, Symbol, Type};
use smallvec::SmallVec;

use super::{Lifted, Reader, deeper, name, unsupported};
use crate::sys::Val;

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
pub(super) enum Step {
    Bytes(i64),
    /// An index that is not a plain number, and its scale.
    Index(Val, u64),
}

impl Reader {
    /// The constant that `value` is, or `None` if instructions must compute it.
    pub(super) fn constant(&mut self, value: Val) -> Lifted<Option<Constant>> {
        let ty = self.ty(value.ty())?;
        Ok(Some(match value.kind() {
            LLVMPoisonValueKind => Constant::Poison(ty),
            LLVMUndefValueValueKind => Constant::Undef(ty),
            LLVMConstantAggregateZeroValueKind | LLVMConstantPointerNullValueKind => Constant::zero(ty),
            LLVMConstantIntValueKind if ty.is_int() => integer(ty, value),
            LLVMConstantFPValueKind if ty.is_float() => {
                integer(ty, value.const_bitcast(self.context.int(ty.bits() as u32)))
            }
            LLVMMetadataAsValueValueKind => metadata_string(value)?,
            _ if has_members(value, ty) => {
                // The depth of the type bounds this recursion.
                let members = members(value, ty).map(|member| self.constant(member));
                let members: Option<Vec<Constant>> = members.collect::<Lifted<_>>()?;
                return Ok(members.map(|members| Constant::members(ty, members)));
            }
            _ => match self.sum(value)? {
                Some(Sum { plus: None, minus: None, addend }) => Constant::int(ty, addend.into()),
                Some(Sum { plus: Some(symbol), minus: None, addend })
                    if ty == Type::PTR && !self.globals[symbol].is_thread_local() =>
                {
                    Constant::Address(symbol, addend)
                }
                _ => return Ok(None),
            },
        }))
    }

    /// The symbol and offset that a constant pointer stands for.
    pub(super) fn address(&mut self, value: Val) -> Lifted<(Symbol, i64)> {
        match self.sum(value)? {
            Some(Sum { plus: Some(symbol), minus: None, addend }) => Ok((symbol, addend)),
            _ => Err(unsupported("address", &value.describe())),
        }
    }

    /// The symbol that a constant pointer stands for.
    pub(super) fn named_symbol(&mut self, value: Val) -> Lifted<Symbol> {
        let (symbol, offset) = self.address(value)?;
        if offset == 0 { Ok(symbol) } else { Err(unsupported("address", &value.describe())) }
    }

    /// Evaluates an integer or pointer of up to 64 bits. Only as many low bits as the type has are meaningful.
    pub(super) fn sum(&mut self, value: Val) -> Lifted<Option<Sum>> {
        self.evaluate(value, &mut 0)
    }

    /// Operations are counted, not only their depth, because sharing can make a small expression a huge tree.
    fn evaluate(&mut self, value: Val, operations: &mut u32) -> Lifted<Option<Sum>> {
        if let Some(&symbol) = self.symbols.get(&value) {
            return Ok(Some(Sum { plus: Some(symbol), ..Sum::default() }));
        }
        let ty = self.ty(value.ty())?;
        if !(ty.is_int() || ty.is_ptr()) || ty.bits() > 64 {
            return Ok(None);
        }
        *operations = deeper(*operations)?;
        match value.kind() {
            LLVMConstantIntValueKind => Ok(Some(Sum::number(value.signed()))),
            LLVMConstantPointerNullValueKind | LLVMUndefValueValueKind | LLVMPoisonValueKind => {
                Ok(Some(Sum::default()))
            }
            LLVMBlockAddressValueKind => Ok(Some(Sum::number(self.label(value)? as i64))),
            LLVMConstantExprValueKind => self.evaluate_operation(value, ty, operations),
            // `dso_local_equivalent` and `no_cfi`, which have no kind of their own.
            LLVMInstructionValueKind if value.is_constant() => self.evaluate(value.operand(0), operations),
            _ => Ok(None),
        }
    }

    fn evaluate_operation(&mut self, value: Val, ty: Type, operations: &mut u32) -> Lifted<Option<Sum>> {
        let Some(first) = self.evaluate(value.operand(0), operations)? else { return Ok(None) };
        Ok(match value.const_opcode() {
            LLVMAdd => self.evaluate(value.operand(1), operations)?.and_then(|second| first.add(second)),
            LLVMSub => self.evaluate(value.operand(1), operations)?.and_then(|second| first.add(second.negated())),
            LLVMTrunc | LLVMPtrToInt | LLVMPtrToAddr | LLVMIntToPtr | LLVMBitCast => {
                match self.ty(value.operand(0).ty())?.bits() {
                    from if from >= ty.bits() => Some(first),
                    from => first.as_number().map(|number| Sum::number(number & (u64::MAX >> (64 - from)) as i64)),
                }
            }
            LLVMAddrSpaceCast if self.ty(value.operand(0).ty())?.bits() == ty.bits() => Some(first),
            LLVMGetElementPtr => {
                let mut addend = first.addend;
                for step in self.steps(value)? {
                    let bytes = match step {
                        Step::Bytes(bytes) => Some(bytes),
                        Step::Index(index, _) if self.ty(index.ty())? != Type::I64 => None,
                        Step::Index(index, scale) => {
                            let index = self.evaluate(index, operations)?.and_then(Sum::as_number);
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

    /// The steps of a `getelementptr`, with neighbouring constant ones merged and empty ones left out.
    pub(super) fn steps(&mut self, gep: Val) -> Lifted<SmallVec<[Step; 4]>> {
        let mut ty = self.ty(gep.indexed_type())?;
        let (mut steps, mut bytes) = (SmallVec::new(), 0i64);
        for position in 1..gep.operand_count() as u32 {
            let index = gep.operand(position);
            match ty {
                _ if position == 1 => {}
                Type::Array(array) => ty = array.element,
                Type::Vector(lane, _) => ty = *lane,
                _ => {
                    let field = index.as_small_int().or_else(|| index.member(0)?.as_small_int());
                    let (member, offset) = field.and_then(|field| ty.member(field)).ok_or("invalid field index")?;
                    (ty, bytes) = (member, bytes.wrapping_add(offset as i64));
                    continue;
                }
            }
            if index.as_small_int().is_some() {
                bytes = bytes.wrapping_add(index.signed().wrapping_mul(ty.size() as i64));
            } else if ty.size() != 0 {
                // Constants keep their place in the order, or the addresses on the way might leave the object.
                steps.extend((bytes != 0).then_some(Step::Bytes(std::mem::take(&mut bytes))));
                steps.push(Step::Index(index, ty.size()));
            }
        }
        steps.extend((bytes != 0).then_some(Step::Bytes(bytes)));
        Ok(steps)
    }

    fn label(&mut self, address: Val) -> Lifted<u64> {
        self.number_labels(address.label_function());
        self.labels.get(&address.label_block()).copied().ok_or_else(|| "a label is not in its function".into())
    }

    /// Gives the blocks of `function` their addresses. Those that a computed goto reaches come first, for a dense table.
    pub(super) fn number_labels(&mut self, function: Val) {
        self.materializer.read_body(function);
        if function.first_block().is_none_or(|entry| self.labels.contains_key(&entry)) {
            return;
        }
        let gotos =
            function.blocks().filter_map(|block| block.terminator()).filter(|end| end.opcode() == LLVMIndirectBr);
        let before = self.labels.len();
        for block in gotos.flat_map(Val::successors).chain(function.blocks()) {
            let number = samovar_ir::LABEL_BASE + (self.labels.len() - before) as u64 + 1;
            self.labels.entry(block).or_insert(number);
        }
    }
}

/// Whether a constant of type `ty` is a vector, array or structure that is given member by member.
pub(super) fn has_members(value: Val, ty: Type) -> bool {
    ty.member_count() > 0 && value.kind() != LLVMConstantExprValueKind
}

pub(super) fn members(value: Val, ty: Type) -> impl Iterator<Item = Val> {
    (0..ty.member_count()).map_while(move |index| value.member(index as u32))
}

/// The constant of type `ty` that has the bits of an LLVM integer.
fn integer(ty: Type, value: Val) -> Constant {
    if ty.bits() <= 64 {
        return Constant::Bits(ty, value.unsigned().into());
    }
    // The C API gives a wider integer only as text.
    let signed: BigInt = value.describe().rsplit(' ').next().and_then(|text| text.parse().ok()).unwrap_or_default();
    let mask: BigInt = (BigInt::from(1) << ty.bits()) - 1;
    let bits = BigUint::try_from(signed & mask).unwrap_or_default();
    match u128::try_from(&bits) {
        Ok(bits) if ty.bits() <= 128 => Constant::Bits(ty, bits),
        _ => Constant::Wide(ty, Arc::new(bits)),
    }
}

fn metadata_string(value: Val) -> Lifted<Constant> {
    let (string, is_wrapped) = if let [Some(only)] = value.node_operands()[..] { (only, true) } else { (value, false) };
    let text = string.metadata_text().ok_or_else(|| unsupported("metadata operand", &value.describe()))?;
    Ok(Constant::Metadata(name(text), is_wrapped))
}
