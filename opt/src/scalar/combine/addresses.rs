//! Address arithmetic, and comparisons of addresses.

use samovar_ir::Opcode::*;
use samovar_ir::{Constant, Detail, Flags, InstData, IntCond, Linkage, SymbolFlags, SymbolKind, Type, Value};

use super::Site;
use crate::analysis::{Comparison, Patterns};

/// The operands of a scalar `offset`.
#[derive(Clone, Copy)]
struct Step {
    base: Value,
    index: Value,
    scale: u64,
    flags: Flags,
}

impl Step {
    fn of(data: &InstData) -> Option<Step> {
        let Detail::Scale(scale) = data.detail else { return None };
        let is_plain = data.ty == Type::PTR && i64::try_from(scale).is_ok();
        is_plain.then(|| Step { base: data.args[0], index: data.args[1], scale, flags: data.flags })
    }

    /// The bytes that a constant index adds, unless that overflows.
    fn bytes(self, at: &Site) -> Option<i64> {
        (at.signed(self.index)? as i64).checked_mul(self.scale as i64)
    }

    fn build(self, at: &mut Site) -> Value {
        at.offset(self.base, self.index, self.scale, self.flags)
    }
}

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    let step = Step::of(data)?;
    match step.bytes(at) {
        Some(bytes) => by_constant(at, step, bytes),
        None => absorb_factor(at, step).or_else(|| split_off_constant(at, step)),
    }
}

fn by_constant(at: &mut Site, step: Step, bytes: i64) -> Option<Value> {
    let inner = at.producer(step.base).and_then(Step::of).and_then(|inner| Some((inner, inner.bytes(at)?)));
    let (base, bytes, flags) = match inner {
        Some((inner, before)) => {
            let shared = inner.flags & step.flags;
            let flags = if shared.contains(Flags::INBOUNDS) { shared } else { Flags::empty() };
            (inner.base, before.checked_add(bytes)?, flags)
        }
        None => (step.scale != 1).then_some((step.base, bytes, step.flags))?,
    };
    let index = at.int(Type::I64, bytes.into());
    Some(Step { base, index, scale: 1, flags }.build(at))
}

/// Moves a constant factor or exact divisor of the index into the scale.
fn absorb_factor(at: &mut Site, step: Step) -> Option<Value> {
    let source = at.producer(step.index)?;
    let (index, constant) = (*source.args.first()?, u64::try_from(at.signed(*source.args.get(1)?)?).ok()?);
    let factor =
        if matches!(source.opcode, Shl | AShr) { 1u64.checked_shl(constant.try_into().ok()?)? } else { constant };
    let (scale, flags) = match source.opcode {
        Shl | Mul if at.is_single_use(step.index) => {
            let kept = if source.flags.contains(Flags::NSW) { step.flags - Flags::NUW } else { Flags::empty() };
            (step.scale.checked_mul(factor).filter(|&scale| scale < 1 << 32)?, kept)
        }
        AShr | SDiv if source.flags.contains(Flags::EXACT) && step.scale.checked_rem(factor)? == 0 => {
            (step.scale / factor, step.flags - Flags::NUW)
        }
        _ => return None,
    };
    Some(Step { index, scale, flags, ..step }.build(at))
}

/// `a[i + 1]` is `a[i]` and then a constant, so that neighbouring elements share the rest of their address.
fn split_off_constant(at: &mut Site, step: Step) -> Option<Value> {
    let widened = at.unary(step.index, SExt).filter(|&sum| at.promises(sum, Flags::NSW));
    let sum = widened.unwrap_or(step.index);
    let (term, constant) = at.with_constant(sum, Add)?;
    let bytes = i32::try_from(constant.checked_mul(step.scale.into())?).ok()?;
    (at.is_single_use(step.index) && at.is_single_use(sum)).then_some(())?;
    let index = at.cast(SExt, term, Type::I64);
    let element = Step { index, flags: Flags::empty(), ..step }.build(at);
    Some(at.offset_by(element, bytes.into()))
}

pub(super) fn compare(at: &mut Site, compare: Comparison) -> Option<Value> {
    let Comparison { cond, left, right } = compare;
    (at.ty(left) == Type::PTR).then_some(())?;
    let (is_equality, is_null) =
        (matches!(cond, IntCond::Eq | IntCond::Ne), at.as_constant(right).is_some_and(Constant::is_zero));
    if is_equality && are_distinct(at, left, right) {
        return Some(at.constant(Constant::bool(cond == IntCond::Ne)));
    }
    if let Some(number) = at.unary(left, IntToPtr).filter(|&number| is_null && at.ty(number) == Type::I64) {
        return Some(at.icmp_int(cond, number, 0));
    }
    compare_indices(at, compare).or_else(|| compare_indices(at, compare.swapped()))
}

/// Two offsets from one base compare as their indices do.
fn compare_indices(at: &mut Site, Comparison { cond, left, right }: Comparison) -> Option<Value> {
    use IntCond::*;
    let is_faithful = |step: &Step| {
        step.scale > 0 && step.flags.contains(Flags::INBOUNDS) || step.scale == 1 && matches!(cond, Eq | Ne)
    };
    let step_to = |address| at.producer(address).and_then(Step::of).filter(is_faithful);
    let (first, second) = (step_to(left)?, step_to(right));
    let cond =
        [(Eq, Eq), (Ne, Ne), (Ult, Slt), (Ule, Sle), (Ugt, Sgt), (Uge, Sge)].into_iter().find(|pair| pair.0 == cond)?.1;
    if first.base == right {
        return Some(at.icmp_int(cond, first.index, 0));
    }
    let second = second.filter(|second| second.base == first.base && second.scale == first.scale)?;
    Some(at.icmp(cond, first.index, second.index))
}

/// Whether two addresses lie inside different objects, or one does and the other is null.
fn are_distinct(at: &Site, left: Value, right: Value) -> bool {
    let symbols = at.findings.program.symbols();
    let inside = |address| match at.as_constant(address) {
        Some(&Constant::Address(symbol, offset)) => {
            let declaration = &symbols[symbol];
            let is_inside = offset == 0 || u64::try_from(offset).is_ok_and(|offset| offset < declaration.size);
            (is_inside && declaration.linkage != Linkage::WeakImport).then_some((symbol, declaration))
        }
        _ => None,
    };
    if at.as_constant(right).is_some_and(Constant::is_zero) {
        return at.as_slot(left).is_some() || inside(left).is_some();
    }
    // A linker may give one address to an import and an alias of it, to equal constants, and to empty objects.
    let unique = |address| {
        inside(address).filter(|(_, declaration)| {
            let has_room = declaration.kind == SymbolKind::Function
                || declaration.kind == SymbolKind::Variable && declaration.size > 0;
            let is_ours = matches!(declaration.linkage, Linkage::Strong | Linkage::Internal);
            has_room && is_ours && !declaration.flags.contains(SymbolFlags::UNNAMED_ADDR)
        })
    };
    unique(left).zip(unique(right)).is_some_and(|((one, _), (other, _))| one != other)
}
