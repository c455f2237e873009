//! The operands of branches, switches and assumptions.

use std::sync::Arc;

use samovar_ir::Opcode::*;
use samovar_ir::{Flags, InstData, Observed, Type, Value};

use super::Site;
use crate::analysis::{Patterns, Range, limits, low_mask, tracked_width};
use crate::scalar::cfg::taken_edge;

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    let operand = data.args[0];
    match data.opcode {
        Assume => (at.signed(operand)? != 0).then(|| at.delete())?,
        Branch => {
            let (opposite, block) = (at.complemented(operand)?, at.block_of(at.inst));
            at.swap_edges(block);
            at.change(|data| data.args[0] = opposite)
        }
        _ => switch_on_select(at, operand).or_else(|| switch_on_source(at, data)),
    }
}

/// A switch on one of two constants is a branch.
fn switch_on_select(at: &mut Site, operand: Value) -> Option<Value> {
    let (select, block) = (at.made_by(operand, Select)?, at.block_of(at.inst));
    let way = |arm| Some(at.edge_target(taken_edge(at, block, at.as_constant(arm)?)?).with_case(0));
    let (condition, targets) = (select.args[0], [way(select.args[1])?, way(select.args[2])?]);
    let location = at[at.inst].location;
    at.terminate(block, InstData { location, ..InstData::new(Branch, Type::Void, &[condition]) }, targets);
    at.done()
}

/// Switches on a value as it was before it was extended, or before a constant was added.
fn switch_on_source(at: &mut Site, data: &InstData) -> Option<Value> {
    let source = at.producer(data.args[0]).filter(|_| !data.flags.contains(Flags::COMPUTED))?;
    let (operand, width) = (*source.args.first()?, tracked_width(source.ty)?);
    let narrow = at.ty(operand).int_bits()?;
    let (possible, term) = match source.opcode {
        ZExt | SExt => (Range::between(width, limits(narrow, source.opcode == SExt)), 0),
        Add if at.is_single_use(data.args[0]) => (Range::full(width), at.signed(source.args[1])? as u64),
        _ => return None,
    };
    let block = at.block_of(at.inst);
    let (default, cases) = at.succs(block).split_first()?;
    let earlier = |value: u64| value.wrapping_sub(term) & low_mask(narrow);
    let cases = cases.iter().filter(|&&edge| possible.contains(at.case(edge) as u64));
    let cases = cases.map(|&edge| at.edge_target(edge).with_case(earlier(at.case(edge) as u64).into()));
    let targets: Vec<_> = [at.edge_target(*default)].into_iter().chain(cases).collect();
    let mut switch = InstData { args: [operand][..].into(), ..data.clone() };
    if let Some(Observed::Path(path)) = switch.observed.as_mut().map(Arc::make_mut) {
        path.steps.iter_mut().for_each(|step| *step = earlier((*step).into()) as u32);
    }
    at.terminate(block, switch, targets);
    at.done()
}
