//! Passes that make switches out of tests, and tests or arithmetic out of switches.

mod chains;
mod labels;
mod lookup;

use samovar_ir::{Block, Constant, Edge, Editor, Flags, Function, IntCond, Opcode, Quality, Target};

use crate::{Changed, Context};

/// Joins successive tests of one value, then computes what a switch that only picks constants would pick.
pub(crate) fn simplify_switches(func: &mut Editor, block: Block, cx: &mut Context) -> Changed {
    if labels::switch_on_index(func, block, cx).is_some() {
        cx.applied(func, block, format_args!("switched on the index into the table of labels"));
        return Changed::Yes;
    }
    let joined = chains::join_equalities(func, block).or_else(|| chains::join_ranges(func, block));
    if let Some(tests) = joined {
        cx.applied(func, block, format_args!("joined {tests} tests of one value"));
    }
    let is_computed = is_plain_switch(func, block) && lookup::compute_result(func, block).is_some();
    if is_computed {
        cx.applied(func, block, format_args!("replaced the switch by arithmetic"));
    }
    (joined.is_some() || is_computed).into()
}

/// Whether `block` ends with a switch that is no computed goto.
fn is_plain_switch(func: &Function, block: Block) -> bool {
    let terminator = &func[func.terminator(block)];
    terminator.opcode == Opcode::Switch && !terminator.flags.contains(Flags::COMPUTED)
}

/// Tests the cases that were seen to dominate a switch first, one by one.
pub(crate) fn peel_cases(func: &mut Editor, mut block: Block, cx: &mut Context) -> Changed {
    let mut changed = Changed::No;
    for _ in 0..cx.limits.peeled_cases {
        let Some(edge) = dominant_case(func, block, cx.limits.peeled_case_share) else { break };
        let (case, percent) = (func.case(edge), func.probability(edge) * 100.0);
        cx.applied(func, block, format_args!("case {case}, with {percent:.0}% of the flow, is tested first"));
        block = peel(func, edge);
        changed = Changed::Yes;
    }
    changed
}

fn dominant_case(func: &Function, block: Block, share: f64) -> Option<Edge> {
    let count = func.count(block);
    let was_seen = count.quality > Quality::Guessed && count.value >= 1.0;
    let cases =
        func.succs(block).get(1..).filter(|cases| was_seen && cases.len() > 1 && is_plain_switch(func, block))?;
    cases.iter().copied().find(|&edge| func.probability(edge) > share)
}

/// Takes the case `edge` out of its switch, and gives the block that now holds the rest.
fn peel(func: &mut Editor, edge: Edge) -> Block {
    let (head, hot) = (func.source(edge), func.edge_target(edge));
    let switch = func.terminator(head);
    let operand = func[switch].args[0];
    let rest = func.split_block(switch);
    func.retain_edges(rest, |other| other != edge);
    func.set_count(rest, func.count(head) * (1.0 - hot.weight).max(0.0));
    let (case, otherwise) =
        (Constant::Bits(func.ty(operand), hot.case), Target::new(rest, &[]).with_weight((1.0 - hot.weight).max(0.0)));
    let mut at = func.at_end(head);
    let case = at.constant(case);
    let is_case = at.icmp(IntCond::Eq, operand, case);
    at.branch(is_case, hot.with_case(0), otherwise);
    rest
}
