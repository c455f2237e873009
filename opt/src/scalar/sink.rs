//! Sinking: moves a computation down into the colder block that alone needs it.

use samovar_ir::analysis::{Dominators, Loops};
use samovar_ir::{Block, Editor, Effects, Function, Inst, Opcode, SecondaryMap, Value};

use super::simplify::is_strict_float;
use crate::{Changed, Context};

/// How far up the dominator tree a place is looked for.
const CLIMB: usize = 12;

/// Where a value is needed, by the uses seen so far.
#[derive(Clone, Copy, Default)]
enum Need {
    #[default]
    Nowhere,
    /// Only in the blocks that this one dominates.
    Under(Block),
    /// In places too far apart to be worth finding what dominates them.
    Widely,
}

pub(crate) fn sink(func: &mut Editor, cx: &mut Context) -> Changed {
    let (order, dominators, loops) = (func.order(), func.dominators(), func.loops());
    let mut needs: SecondaryMap<Value, Need> = SecondaryMap::new();
    let mut moved = 0;
    // Backwards, so that every use is seen, in its final place, before the definition.
    for &block in order.blocks().iter().rev() {
        for &edge in func.succs(block) {
            note_uses(&mut needs, &dominators, func.edge_args(edge), block);
        }
        let (mut next, mut is_written_later) = (Some(func.terminator(block)), false);
        while let Some(inst) = next {
            next = func.prev_inst(inst);
            if let Need::Under(user) = needs[func.result(inst)]
                && let Some(place) = place_outside_loops(&dominators, &loops, block, user)
                && func.count(place).value < func.count(block).value * cx.limits.sink_share
                && can_sink(func, inst, place, is_written_later)
            {
                let first = func.insts(place).next().expect("the block has a terminator");
                func.move_before(inst, first);
                moved += 1;
            }
            is_written_later |= func.effects(inst).intersects(Effects::WRITES | Effects::ORDERED | Effects::PINNED);
            note_uses(&mut needs, &dominators, &func[inst].args, func.block_of(inst));
        }
    }
    if moved > 0 {
        cx.applied(func, func.entry(), format_args!("moved {moved} instructions into colder blocks"));
    }
    (moved > 0).into()
}

fn ancestors(dominators: &Dominators, block: Block) -> impl Iterator<Item = Block> {
    std::iter::successors(Some(block), |&block| dominators.parent(block)).take(CLIMB)
}

fn note_uses(needs: &mut SecondaryMap<Value, Need>, dominators: &Dominators, values: &[Value], block: Block) {
    for &value in values {
        needs[value] = match needs[value] {
            Need::Nowhere => Need::Under(block),
            Need::Under(other) => ancestors(dominators, block)
                .find(|&above| dominators.dominates(above, other))
                .map_or(Need::Widely, Need::Under),
            Need::Widely => Need::Widely,
        };
    }
}

/// The lowest block from `user` up to below `home` that is in no loop which `home` is not in.
fn place_outside_loops(dominators: &Dominators, loops: &Loops, home: Block, user: Block) -> Option<Block> {
    let mut between = ancestors(dominators, user).take_while(|&block| block != home);
    between.find(|&block| loops.innermost(block).is_none_or(|lp| loops.contains(lp, home)))
}

fn can_sink(func: &Function, inst: Inst, place: Block, is_written_later: bool) -> bool {
    let (data, effects) = (&func[inst], func.effects(inst));
    if data.opcode == Opcode::Load {
        let follows_at_once = matches!(*func.preds(place), [edge] if func.source(edge) == func.block_of(inst));
        return effects.is_removable() && follows_at_once && !is_written_later;
    }
    // A `freeze` that ran more often, as it might in an irreducible cycle, could choose differently each time.
    effects.is_pure() && data.opcode != Opcode::Freeze && !is_strict_float(func, data)
}
