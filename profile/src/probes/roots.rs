//! Choosing the integers whose values are worth recording: those that would pay if they turned out to be constant.
//!
//! The search starts at divisors, and at the bounds, strides, shift amounts and settings of small loops, and walks back
//! through arithmetic to its *roots*: parameters, loads and results of calls. One probe then serves all that is
//! computed from a root. This runs before a function's first call, so it gives up early.

use std::cell::OnceCell;
use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use samovar_ir::analysis::{Loop, Loops};
use samovar_ir::{Def, Effects, EntitySet, Function, Inst, Opcode, Type, Value};

use super::Shape;

/// The most roots that one function records.
const MOST_ROOTS: usize = 16;
/// The most instructions in a loop whose operands, other than divisors, are followed.
const LARGEST_LOOP: usize = 400;
/// The same for a function with no loop and no call, which may be inlined into a loop.
const LARGEST_LEAF: usize = 80;
/// How many definitions one operand is followed through.
const STEPS: usize = 24;

/// The roots of `func`, each with the instruction in front of which it is to be recorded.
pub fn choose_roots(func: &Function, shape: Option<&Shape>) -> Vec<(Value, Inst)> {
    let mut search =
        Search { func, shape, updated: OnceCell::new(), found: IndexMap::default(), roots: Vec::new(), steps: 0 };
    let is_leaf =
        shape.is_none() && func.size() <= LARGEST_LEAF && func.unordered_insts().all(|(_, it)| it.callee().is_none());
    let small = shape.map(|(_, loops)| small_loops(func, loops)).unwrap_or_default();
    for block in func.blocks() {
        let lp = shape.and_then(|(_, loops)| loops.innermost(block));
        let is_in_small_loop = lp.is_some_and(|lp| small.contains(lp));
        for inst in func.insts(block) {
            use Opcode::*;
            let operands = &func[inst].args[..];
            match func[inst].opcode {
                UDiv | SDiv | URem | SRem => search.follow(operands[1], lp, usize::MAX),
                Mul | Shl | LShr | AShr | ICmp | Branch | Switch | Select if is_in_small_loop || is_leaf => {
                    let operands = if func[inst].opcode == Select { &operands[..1] } else { operands };
                    let depth = shape.zip(lp).map_or(0, |((_, loops), lp)| loops.depth(lp) as usize);
                    for &operand in operands {
                        if !is_leaf || is_setting(func, operand) {
                            search.follow(operand, lp, depth);
                        }
                    }
                }
                _ => {}
            }
        }
    }
    search.found.sort_by_cached_key(|_, &(rank, _)| Reverse(rank));
    search.found.into_iter().take(MOST_ROOTS).map(|(root, (_, place))| (root, place)).collect()
}

fn small_loops(func: &Function, loops: &Loops) -> EntitySet<Loop> {
    let is_small = |&lp: &Loop| {
        let blocks = loops.blocks(lp);
        blocks.len() <= LARGEST_LOOP && blocks.iter().flat_map(|&b| func.insts(b)).nth(LARGEST_LOOP).is_none()
    };
    let mut small = EntitySet::new();
    small.extend(loops.iter().filter(is_small));
    small
}

/// Whether `value` is loaded from a global variable.
fn is_setting(func: &Function, value: Value) -> bool {
    func.as_inst(value)
        .is_some_and(|it| func[it].opcode == Opcode::Load && func.as_constant(func[it].args[0]).is_some())
}

struct Search<'a> {
    func: &'a Function,
    shape: Option<&'a Shape>,
    /// The fields that some loop writes, which are hardly constants.
    updated: OnceCell<FxHashSet<(Value, Option<Value>)>>,
    /// Each root, with its rank and the place of its probe.
    found: IndexMap<Value, (usize, Inst), FxBuildHasher>,
    /// The roots of the operand that is being followed.
    roots: Vec<Value>,
    steps: usize,
}

impl Search<'_> {
    fn is_updated(&self, address: Value) -> bool {
        let Search { func, shape, .. } = *self;
        let find = || {
            let is_looping = |inst| shape.is_some_and(|(_, loops)| loops.innermost(func.block_of(inst)).is_some());
            let stores =
                func.unordered_insts().filter(|&(inst, data)| data.opcode == Opcode::Store && is_looping(inst));
            stores.map(|(_, store)| field(func, store.args[0])).collect()
        };
        self.updated.get_or_init(find).contains(&field(func, address))
    }

    /// Adds the roots of `operand`, unless it changes as `lp` goes round.
    fn follow(&mut self, operand: Value, lp: Option<Loop>, rank: usize) {
        self.roots.clear();
        self.steps = STEPS;
        if is_recordable(self.func.ty(operand)) && self.collect(operand, lp) {
            for &root in &self.roots {
                if let Some(place) = self.place_for(root, lp) {
                    let (best, _) = self.found.entry(root).or_insert((rank, place));
                    *best = rank.max(*best);
                }
            }
        }
    }

    /// Gives false if `value` seems to change in `lp`.
    fn collect(&mut self, value: Value, lp: Option<Loop>) -> bool {
        let func = self.func;
        if func.as_constant(value).is_some() {
            return true;
        }
        let is_arithmetic = |&inst: &Inst| {
            let has_integers = func[inst].args.iter().all(|&arg| is_recordable(func.ty(arg)));
            func.effects(inst).is_pure() && func[inst].call().is_none() && has_integers && !is_length(func, inst)
        };
        match func.as_inst(value).filter(is_arithmetic) {
            Some(inst) => self.take_step() && func[inst].args.iter().all(|&arg| self.collect(arg, lp)),
            None => {
                let opcode = func.as_inst(value).map(|inst| func[inst].opcode);
                // What a pointer gives differs from run to run, and so does not belong in code that is kept.
                self.roots.extend((!matches!(opcode, Some(Opcode::PtrToInt | Opcode::ICmp))).then_some(value));
                self.seems_invariant(value, lp)
            }
        }
    }

    fn seems_invariant(&mut self, value: Value, lp: Option<Loop>) -> bool {
        let func = self.func;
        let is_inside =
            self.shape.zip(lp).zip(func.def_block(value)).is_some_and(|(((_, all), lp), at)| all.contains(lp, at));
        let Some(inst) = func.as_inst(value).filter(|_| is_inside) else { return !is_inside };
        let may_repeat = match func[inst].opcode {
            Opcode::Load => !func.effects(inst).contains(Effects::ORDERED) && !self.is_updated(func[inst].args[0]),
            // Such as the size of a container, in code that has not been optimised.
            Opcode::Call => func[inst].call_args().len() == 1 && func[inst].ty == Type::I64,
            _ => func.effects(inst).is_pure(),
        };
        may_repeat && self.take_step() && func[inst].args.iter().all(|&arg| self.seems_invariant(arg, lp))
    }

    fn take_step(&mut self) -> bool {
        self.steps = self.steps.saturating_sub(1);
        self.steps > 0
    }

    /// A root is recorded where it is defined; but what a loop leaves behind, such as an option, only where it is used.
    fn place_for(&self, root: Value, user: Option<Loop>) -> Option<Inst> {
        let func = self.func;
        match func.def(root) {
            Def::Inst(inst) => func.next_inst(inst),
            Def::Param(home, _) => {
                let Some(((dominators, loops), own)) = self.shape.and_then(|it| Some((it, it.1.headed_by(home)?)))
                else {
                    return func.insts(home).next();
                };
                let around = loops.around(loops.header(user?));
                let outermost = around.take_while(|&lp| !loops.contains(lp, home)).last()?;
                let before = dominators.parent(loops.header(outermost))?;
                // A probe must not keep a value alive for longer: loop entries pass on only what the body itself needs.
                let mut insts = loops.blocks(outermost).iter().flat_map(|&block| func.insts(block)).take(LARGEST_LOOP);
                let is_live = insts.any(|inst| func[inst].args.contains(&root));
                (is_live && !loops.contains(own, loops.header(outermost))).then(|| func.terminator(before))
            }
            _ => None,
        }
    }
}

fn is_recordable(ty: Type) -> bool {
    matches!(ty, Type::Int(..=64))
}

/// Whether `inst` gives the distance between two pointers.
fn is_length(func: &Function, inst: Inst) -> bool {
    let is_address = |&arg: &Value| func.as_inst(arg).is_some_and(|cast| func[cast].opcode == Opcode::PtrToInt);
    func[inst].opcode == Opcode::Sub && func[inst].args.iter().all(is_address)
}

/// An address as a base and an index, so that two computations of one field's address compare equal.
fn field(func: &Function, address: Value) -> (Value, Option<Value>) {
    let step = func.as_inst(address).filter(|&inst| func[inst].opcode == Opcode::Offset);
    step.map_or((address, None), |step| (func[step].args[0], Some(func[step].args[1])))
}
