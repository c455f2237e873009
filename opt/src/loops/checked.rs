//! Checked code motion: hoists loads that only the loop's own array stores may change, in a version of the loop that
//! is entered when those stores are seen to go elsewhere.
//!
//! This frees the bounds and base pointers of loops over bytes, and of any loop in code without type-based aliasing.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use samovar_ir::{Editor, Effects, Flags, Function, Inst, IntCond, Opcode, Type, User, Value};

use super::indvars::sole_exact_exit;
use super::licm::{LoopMemory, certain_to_run};
use super::trips::LIKELY;
use super::visit::{Candidate, Edit, Verdict, Visit, require, visit_loops};
use crate::analysis::{Aliases, CountedExit, Induction, Linear, LoopShape, Recurrence};
use crate::{Budget, Changed, Context};

/// Steps and trip counts below this multiply without overflow.
const MODEST: u64 = 1 << 31;

/// Versions the hot, long loops in which a store may change an invariant load.
pub fn hoist_behind_checks(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut budget = Budget::for_growth(func, cx.limits.loop_growth);
    visit_loops(func, cx, Visit::HotInnermost, |func, lp, cx| hoist(func, lp, &mut budget, cx))
}

fn hoist(func: &mut Editor, lp: &Candidate, budget: &mut Budget, cx: &mut Context) -> Verdict {
    let is_invariant_load = |inst: Inst| func[inst].opcode == Opcode::Load && lp.is_invariant(func, func[inst].args[0]);
    if !lp.insts(func).any(is_invariant_load) {
        return Ok(Edit::None);
    }
    let size = lp.size(func);
    require(size <= cx.limits.checked_hoist_size, "the loop is too large to copy for a load")?;
    require(lp.expected_trips(func) >= cx.limits.checked_hoist_trips, "the loop is too short to pay for checks")?;

    // The trip count and the addresses often show only once the loads are invariant, so this is tried out.
    let trial = Trial::hoist(func, lp, cx);
    let checks = Checks::of(func, lp, &trial, cx);
    trial.restore_uses(func);
    let checks = checks.and_then(|checks| lp.pay_for_copies(func, budget, size).map(|()| checks));
    let checks = checks.inspect_err(|_| trial.moves.iter().rev().for_each(|moved| func.remove(moved.early)))?;
    cx.applied(func, lp.header, format_args!("hoisted loads behind {} overlap checks", checks.pairs.len()));

    let are_apart = checks.build(func, lp);
    let (copies, _) = lp.version(func, are_apart, LIKELY);
    for moved in &trial.moves {
        let copy = copies.value(func.result(moved.inst)).and_then(|copy| func.as_inst(copy));
        func.replace(copy.expect("the loop was copied"), func.result(moved.early));
    }
    Ok(Edit::Graph)
}

/// An instruction whose `users` use a copy in the preheader for now.
struct Move {
    inst: Inst,
    early: Inst,
    users: Vec<User>,
}

/// The loop as it would be if no store changed an invariant load.
struct Trial {
    moves: Vec<Move>,
}

impl Trial {
    /// The copies run before the checks. So one may give a *stale* value, which a store earlier in the iteration would
    /// have replaced: nothing is promised about that, and nothing is loaded through it.
    fn hoist(func: &mut Editor, lp: &LoopShape, cx: &Context) -> Trial {
        let (certain, mut moves) = (certain_to_run(func, lp), Vec::new());
        let (mut stale, overwritten) = (FxHashSet::default(), loads_after_their_stores(func, lp, cx));
        for inst in lp.insts(func).collect::<Vec<_>>() {
            let (mut data, effects) = (func[inst].clone(), func.effects(inst));
            let has_stale_operand = data.args.iter().any(|arg| stale.contains(arg));
            let may_move = match data.opcode {
                Opcode::Load => certain.contains(&inst) && !effects.contains(Effects::ORDERED) && !has_stale_operand,
                opcode => effects.is_speculatable() && data.call().is_none() && !opcode.is_terminator(),
            };
            if may_move && data.args.iter().all(|&arg| lp.is_invariant(func, arg)) {
                let is_stale = has_stale_operand || overwritten.contains(&inst);
                if is_stale {
                    data.flags -= Flags::POISON | Flags::UNDEFINED;
                }
                if let Some(access) = data.access_mut() {
                    (access.scopes, access.range) = (None, access.range.filter(|_| !is_stale));
                }
                let (result, early) = (func.result(inst), func.at_end(lp.preheader).add(data));
                stale.extend(is_stale.then_some(early));
                let users = func.users(result).into_vec();
                func.replace_uses(result, early);
                moves.push(Move { inst, early: func.as_inst(early).expect("it was just added"), users });
            }
        }
        Trial { moves }
    }

    fn restore_uses(&self, func: &mut Editor) {
        for Move { inst, early, users } in &self.moves {
            users.iter().for_each(|&user| func.replace_operand(user, func.result(*early), func.result(*inst)));
        }
    }
}

/// The loads of `lp` that a store earlier in the same iteration may write to.
fn loads_after_their_stores(func: &Editor, lp: &LoopShape, cx: &Context) -> FxHashSet<Inst> {
    let (aliases, mut writers, mut loads) =
        (Aliases::across_in(func, lp.loops.clone(), lp.id, cx), Vec::new(), FxHashSet::default());
    for inst in lp.insts(func) {
        if func.effects(inst).contains(Effects::WRITES) {
            writers.push(inst);
        } else if let Some(place) = aliases.place(func, inst) {
            loads.extend(writers.iter().any(|&writer| aliases.may_write(func, writer, &place)).then_some(inst));
        }
    }
    loads
}

/// An address, and the number of bytes that are accessed there.
type Bytes = (Recurrence, i64);

/// What must hold for the trial to be right.
struct Checks {
    exit: CountedExit,
    /// A load and a store that must not meet.
    pairs: IndexSet<(Bytes, Bytes), FxBuildHasher>,
}

impl Checks {
    fn of(func: &Editor, lp: &LoopShape, trial: &Trial, cx: &Context) -> Result<Checks, &'static str> {
        let (mut induction, mut pairs) = (Induction::new(func, lp), IndexSet::default());
        let exit =
            sole_exact_exit(func, lp, &mut induction).ok_or("the trip count is not known on entering the loop")?;
        let memory = LoopMemory::new(func, lp, Effects::WRITES, cx);
        for load in trial.moves.iter().map(|moved| moved.inst).filter(|&inst| func[inst].opcode == Opcode::Load) {
            let place = memory.aliases.place(func, load).expect("a load has a place");
            let read =
                bytes(func, &mut induction, load, func[load].ty).ok_or("a load is from another address space")?;
            let is_unchecked = |inst: Inst| {
                let is_plain_store =
                    func[inst].opcode == Opcode::Store && !func.effects(inst).contains(Effects::ORDERED);
                let mut written = || bytes(func, &mut induction, inst, func.ty(func[inst].args[1]));
                memory.aliases.may_write(func, inst, &place)
                    && is_plain_store
                        .then(&mut written)
                        .flatten()
                        .map(|written| pairs.insert((read.clone(), written)))
                        .is_none()
            };
            require(!memory.any(is_unchecked), "it is not known where the loop writes")?;
        }
        let is_same_object =
            |(read, written): &(Bytes, Bytes)| read.0.start.terms == written.0.start.terms && written.0.step == 0;
        require(!pairs.is_empty() && !pairs.iter().any(is_same_object), "no load would gain from a check")?;
        require(pairs.len() <= cx.limits.overlap_checks, "too many pairs of pointers may overlap")?;
        Ok(Checks { exit, pairs })
    }

    fn build(&self, func: &mut Editor, lp: &LoopShape) -> Value {
        let mut at = func.at_end(lp.preheader);
        let (passes, limit) = (self.exit.build_passes(&mut at), at.int(Type::I64, MODEST.into()));
        let (mut holds, last) = (at.icmp(IntCond::Ult, passes, limit), Linear::of(&at, passes));
        for (read, written) in &self.pairs {
            let [read, written] = [read, written].map(|(address, size)| address.span((0, *size), &last));
            let is_apart = read.build_is_apart(&mut at, &written);
            holds = at.op(Opcode::And, &[holds, is_apart]);
        }
        // The address of a store that never runs may be poison.
        at.op(Opcode::Freeze, &[holds])
    }
}

fn bytes(func: &Function, induction: &mut Induction, access: Inst, ty: Type) -> Option<Bytes> {
    let address = induction.recurrence(func, func[access].args[0])?;
    (address.step.unsigned_abs() < MODEST && ty.store_size() < MODEST).then(|| (address, ty.store_size().max(1) as i64))
}
