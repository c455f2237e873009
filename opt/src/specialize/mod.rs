//! Specialisation: code for the values and paths that the profile saw, behind guards.
//!
//! The general code always stays in the function. A guard that was never seen to fail does so with probability zero,
//! which is how the engine comes to notice when it starts to.

mod divisors;
mod expected;
mod gains;
mod guards;
mod paths;
mod reciprocals;
mod values;

pub use expected::{Expected, Known};
pub use guards::hoist_guards;
pub use paths::trace_paths;
pub use reciprocals::invert_divisors;
use samovar_ir::analysis::{Loop, Loops};
use samovar_ir::{Block, Builder, Constant, Function, IntCond, Opcode, Quality, Value};
pub use values::specialize;

use crate::Limits;

/// The number of instructions in `blocks`.
fn size(func: &Function, blocks: &[Block]) -> usize {
    blocks.iter().map(|&block| func.insts(block).count()).sum()
}

/// The number of instructions that `blocks` run.
fn work(func: &Function, blocks: impl IntoIterator<Item = Block>) -> f64 {
    blocks.into_iter().map(|block| func.count(block).value * func.insts(block).count() as f64).sum()
}

/// The least number of executed instructions whose saving is worth a copy of some code.
fn least_gain(func: &Function, limits: &Limits) -> f64 {
    work(func, func.blocks()) * limits.special_function_gain
}

/// How often `lp` is entered.
fn entry_count(func: &Function, loops: &Loops, lp: Loop) -> f64 {
    loops.entries(func, lp).iter().map(|&edge| func.edge_count(edge).value).sum()
}

/// How many iterations `lp` has for each entry.
fn average_trips(func: &Function, loops: &Loops, lp: Loop) -> f64 {
    func.count(loops.header(lp)).value / entry_count(func, loops, lp)
}

/// Whether `block` was seen to run.
fn has_run(func: &Function, block: Block) -> bool {
    func.count(block).value > 0.0 && func.count(block).quality > Quality::Guessed
}

/// Whether each value equals its constant. A value that is poison may pass for it.
fn build_guard(at: &mut Builder, expected: &[(Value, Constant)]) -> Value {
    let mut all = None;
    for (value, constant) in expected {
        let (frozen, constant) = (at.op(Opcode::Freeze, &[*value]), at.constant(constant.clone()));
        let holds = at.icmp(IntCond::Eq, frozen, constant);
        all = Some(all.map_or(holds, |all| at.op(Opcode::And, &[all, holds])));
    }
    all.unwrap_or_else(|| at.constant(Constant::bool(true)))
}
