//! Hashes and stored paths know a label by its number `n`, and not by its address `LABEL_BASE + n`.

use std::ops::RangeInclusive;

use samovar_ir::{Flags, Function, Inst, LABEL_BASE, Type};

/// Room for the labels of blocks that were never lifted, and for a few bytes added to a label.
const MARGIN: u128 = 256;

/// The numbers that are taken for labels of one function. They are few, so that other constants are not.
pub struct Labels(RangeInclusive<u128>);

impl Labels {
    pub fn of(func: &Function) -> Labels {
        let base = u128::from(LABEL_BASE);
        Labels(base + 1..=base + func.blocks().count() as u128 + MARGIN)
    }

    pub fn stored(&self, number: u128) -> u128 {
        if self.0.contains(&number) { number - u128::from(LABEL_BASE) } else { number }
    }

    /// Compilers turn the subtraction of a label into the addition of its opposite.
    pub fn stored_constant(&self, ty: Type, bits: u128) -> u128 {
        let mask: u128 = match ty {
            Type::I32 => u32::MAX.into(),
            Type::I64 | Type::PTR => u64::MAX.into(),
            _ => return bits,
        };
        let opposite = |number: u128| number.wrapping_neg() & mask;
        opposite(self.stored(opposite(self.stored(bits))))
    }
}

pub fn stored_steps(func: &Function, switch: Inst, steps: Vec<u32>) -> Vec<u32> {
    steps.into_iter().map(|step| step.wrapping_sub(base_of(func, switch))).collect()
}

pub fn restored_steps(func: &Function, switch: Inst, steps: Vec<u32>) -> Vec<u32> {
    steps.into_iter().map(|step| step.wrapping_add(base_of(func, switch))).collect()
}

fn base_of(func: &Function, switch: Inst) -> u32 {
    let is_on_addresses = func[switch].flags.contains(Flags::COMPUTED)
        && func.succs(func.block_of(switch)).get(1).is_some_and(|&edge| func.case(edge) > LABEL_BASE.into());
    if is_on_addresses { LABEL_BASE as u32 } else { 0 }
}
