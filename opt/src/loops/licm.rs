//! Loop-invariant code motion: computes in the preheader what is the same in every iteration.
//!
//! An instruction moves only to a colder block. One that can trap moves only if entering the loop is sure to reach it,
//! or if it loads from memory that is known to be there.

use rustc_hash::FxHashSet;
use samovar_ir::{Block, Editor, Effects, Function, Inst, Opcode};

use super::visit::{Candidate, Verdict, Visit, visit_loops};
use crate::analysis::{Aliases, LoopShape, Place};
use crate::{Changed, Context};

/// Hoists invariant computations and loads out of every loop that has run.
pub fn hoist_invariants(func: &mut Editor, cx: &mut Context) -> Changed {
    visit_loops(func, cx, Visit::Warm, hoist)
}

fn hoist(func: &mut Editor, lp: &Candidate, cx: &mut Context) -> Verdict {
    let memory = LoopMemory::new(func, lp, Effects::WRITES, cx);
    let certain = certain_to_run(func, lp);
    let least_count = func.count(lp.preheader).value * cx.limits.hoist_ratio;
    let is_warmer = |&block: &Block| func.count(block).value >= least_count;
    // What is invariant in an inner loop has had its chance to come out to this one.
    let is_own = |&block: &Block| lp.loops.innermost(block) == Some(lp.id);
    let blocks = lp.blocks().iter().copied().filter(is_own).filter(is_warmer);
    let insts: Vec<Inst> = blocks.flat_map(|block| func.insts(block)).collect();
    let (mut hoisted, mut held_back) = (0, None);
    for inst in insts {
        if func[inst].opcode.is_terminator() || !func[inst].args.iter().all(|&arg| lp.is_invariant(func, arg)) {
            continue;
        }
        let (effects, is_certain) = (func.effects(inst), certain.contains(&inst));
        if func[inst].opcode == Opcode::Load && !effects.contains(Effects::ORDERED) {
            if let Err(reason) = check_load(func, inst, is_certain, &memory) {
                held_back = Some(reason);
                continue;
            }
            if memory.declares_scopes {
                func.update(inst, |data| data.access_mut().expect("a load has an access").scopes = None);
            }
        } else if !(effects.is_speculatable() && func[inst].call().is_none() || effects.is_pure() && is_certain) {
            continue;
        }
        let end = func.terminator(lp.preheader);
        if is_certain {
            func.move_before(inst, end)
        } else {
            func.speculate(inst, end)
        }
        hoisted += 1;
    }
    if hoisted > 0 {
        cx.applied(func, lp.header, format_args!("hoisted {hoisted} instructions"));
    }
    if let Some(reason) = held_back {
        cx.declined(func, lp.header, format_args!("a load of an invariant address stays: {reason}"));
    }
    Ok((hoisted > 0).into())
}

/// Checks that `load` can go to the preheader.
fn check_load(func: &Editor, load: Inst, is_certain: bool, memory: &LoopMemory) -> Result<(), &'static str> {
    let place = memory.aliases.place(func, load).expect("a load has a place");
    if !memory.aliases.is_constant(func, &place) && memory.any(|inst| memory.aliases.may_write(func, inst, &place)) {
        return Err("the loop may write there");
    }
    if !is_certain && !memory.aliases.is_dereferenceable(func, &place) {
        return Err("it may fault where it did not run before");
    }
    Ok(())
}

/// The instructions of a loop that touch memory, and the alias analysis to ask about them.
pub struct LoopMemory<'a> {
    /// Answers for accesses in any iterations.
    pub aliases: Aliases<'a>,
    /// `None` if there are too many to ask about.
    accesses: Option<Vec<Inst>>,
    /// Whether some alias scopes last for one iteration only.
    pub declares_scopes: bool,
}

impl<'a> LoopMemory<'a> {
    /// Collects the instructions of `lp` that are ordered or have one of `effects`.
    pub fn new(func: &Editor, lp: &LoopShape, effects: Effects, cx: &Context<'a>) -> LoopMemory<'a> {
        let accesses = lp.insts(func).filter(|&inst| func.effects(inst).intersects(effects | Effects::ORDERED));
        LoopMemory {
            aliases: Aliases::across_in(func, lp.loops.clone(), lp.id, cx),
            accesses: Some(accesses.collect::<Vec<_>>()).filter(|all| all.len() <= cx.limits.loop_accesses),
            declares_scopes: lp.insts(func).any(|inst| func[inst].opcode == Opcode::DeclareScope),
        }
    }

    /// Whether one of the instructions may pass `test`.
    pub fn any(&self, test: impl FnMut(Inst) -> bool) -> bool {
        self.accesses.as_ref().is_none_or(|accesses| accesses.iter().copied().any(test))
    }

    /// Whether `inst` may read or write `place`.
    pub fn may_touch(&self, func: &Editor, inst: Inst, place: &Place) -> bool {
        self.aliases.may_write(func, inst, place) || self.aliases.may_read(func, inst, place)
    }
}

/// The instructions that are sure to run once the loop is entered, before anything that can be observed.
pub fn certain_to_run(func: &Function, lp: &LoopShape) -> FxHashSet<Inst> {
    let (mut certain, mut passed) = (FxHashSet::default(), FxHashSet::default());
    for &block in lp.blocks() {
        if block != lp.header && !func.preds(block).iter().all(|&edge| passed.contains(&func.source(edge))) {
            break;
        }
        let is_unavoidable = lp.always_runs(func, block);
        for inst in func.insts(block) {
            certain.extend(is_unavoidable.then_some(inst));
            if func.effects(inst).intersects(Effects::UNWINDS | Effects::DIVERGES | Effects::ORDERED) {
                return certain;
            }
        }
        if func.succs(block).iter().any(|&edge| func.target(edge) == lp.header || !lp.contains(func.target(edge))) {
            break;
        }
        passed.insert(block);
    }
    certain
}
