//! How loop passes meet their loops: with a preheader, inner and hotter ones first, in a bounded number of rounds.
//!
//! A round works from one snapshot of the function's loops. Once a loop's blocks have changed, the loops around it
//! wait for the next round, so a pass costs a few analyses of the function however many loops it changes.

use rustc_hash::FxHashSet;
use samovar_ir::analysis::{Loop, Loops};
use samovar_ir::{Block, Copies, Edge, Editor, EntityRef, Function, Quality, SecondaryMap, Value};

use crate::analysis::LoopShape;
use crate::{Budget, Changed, Context, Limits};

/// A loop that holds this many levels of loops is left alone, which bounds how often a block is read.
const LEVELS: usize = 8;
/// How many times longer than estimated a loop with guessed counts may well be.
const GUESS_FACTOR: f64 = 16.0;

/// What a pass did to a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Nothing.
    None,
    /// It changed instructions or parameters, but no edge.
    Values,
    /// It changed the graph.
    Graph,
}

impl From<bool> for Edit {
    fn from(changed_values: bool) -> Edit {
        if changed_values { Edit::Values } else { Edit::None }
    }
}

/// What a pass did to a loop, or why it declined.
pub type Verdict = Result<Edit, &'static str>;

/// Declines for `reason` unless `condition` holds.
pub fn require(condition: bool, reason: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(reason) }
}

/// Which loops a pass is shown.
#[derive(Clone, Copy)]
pub enum Visit {
    /// Each loop that has run, once.
    Warm,
    /// Each hot loop that holds no other, once.
    HotInnermost,
    /// Each loop that has run, copies included, until none changes. The function tidies up between rounds.
    Repeatedly(fn(&mut Editor, &mut Context)),
}

/// Calls `transform` on the loops that `visit` chooses.
pub fn visit_loops(
    func: &mut Editor,
    cx: &mut Context,
    visit: Visit,
    mut transform: impl FnMut(&mut Editor, &Candidate, &mut Context) -> Verdict,
) -> Changed {
    let (first_new_block, mut seen, mut changed) = (func.block_limit(), FxHashSet::default(), Changed::No);
    let repeats = matches!(visit, Visit::Repeatedly(_));
    for _ in 0..LEVELS {
        let heat = Heat::of(func, cx.limits);
        let is_wanted = |func: &Function, loops: &Loops, id| {
            let header = loops.header(id);
            let is_due = repeats || header.index() < first_new_block && !seen.contains(&header);
            match visit {
                Visit::HotInnermost => is_due && loops.is_innermost(id) && heat.is_hot(func, header),
                _ => is_due && func.count(header).value >= cx.limits.warm_loop_count,
            }
        };
        changed |= add_preheaders(func, is_wanted);
        let (loops, dominators) = (func.loops(), func.dominators());
        let mut waits: SecondaryMap<Loop, bool> = SecondaryMap::new();
        let mut goes_on = false;
        for id in inner_and_hot_first(func, &loops, is_wanted) {
            goes_on |= waits[id];
            let shape = if waits[id] { None } else { LoopShape::new(func, &loops, &dominators, id) };
            let Some(shape) = shape else { continue };
            let (header, is_new) = (shape.header, seen.insert(shape.header));
            match transform(func, &Candidate { is_hot: heat.is_hot(func, header), shape }, cx) {
                Err(reason) if is_new => cx.declined(func, header, format_args!("{reason}")),
                Err(_) | Ok(Edit::None) => {}
                Ok(Edit::Values) => changed = Changed::Yes,
                Ok(Edit::Graph) => {
                    loops.around(header).take(LEVELS).for_each(|outer| waits[outer] = true);
                    (changed, goes_on) = (Changed::Yes, goes_on || repeats);
                }
            }
        }
        if !goes_on {
            break;
        }
        func.remove_unreachable_blocks();
        if let Visit::Repeatedly(tidy) = visit {
            tidy(func, cx);
            func.remove_unreachable_blocks();
        }
        func.rebalance();
    }
    changed
}

/// A loop that a pass may change. It reads as its [`LoopShape`].
pub struct Candidate {
    shape: LoopShape,
    is_hot: bool,
}

impl std::ops::Deref for Candidate {
    type Target = LoopShape;

    fn deref(&self) -> &LoopShape {
        &self.shape
    }
}

impl Candidate {
    /// The average trip count, for a transform that checks at run time whether the loop is long enough.
    pub fn expected_trips(&self, func: &Function) -> f64 {
        let is_guessed = func.count(self.header).quality == Quality::Guessed;
        self.average_trips(func) * if is_guessed { GUESS_FACTOR } else { 1.0 }
    }

    /// Takes the price of `instructions` copied from the loop out of `budget`, if the loop may be copied and deserves it.
    pub fn pay_for_copies(
        &self,
        func: &Function,
        budget: &mut Budget,
        instructions: usize,
    ) -> Result<(), &'static str> {
        require(self.is_hot, "the loop is not hot")?;
        require(self.can_duplicate(func), "an instruction must not be copied")?;
        require(budget.spend(instructions), "the function has grown enough")
    }

    /// Copies the loop, and enters the copy if `condition`, which holds with that `probability`.
    ///
    /// Gives the edge into the copy too.
    pub fn version(&self, func: &mut Editor, condition: Value, probability: f64) -> (Copies, Edge) {
        let [copy, original] = [probability, 1.0 - probability].map(|p| func.edge_target(self.entry).with_weight(p));
        func.at_end(self.preheader).branch(condition, copy, original);
        let entry = func.succs(self.preheader)[0];
        (func.duplicate(self.blocks(), &[entry]), entry)
    }
}

/// Makes `edge`, one of the two of a branch, as likely as `probability`.
pub fn set_probability(func: &mut Editor, edge: Edge, probability: f64) {
    let (block, probability) = (func.source(edge), probability.clamp(0.0, 1.0));
    let weight = |&other: &Edge| if other == edge { probability } else { 1.0 - probability };
    func.set_weights(block, &func.succs(block).iter().map(weight).collect::<Vec<_>>());
}

/// The counts from which a loop's header is hot.
#[derive(Clone, Copy)]
struct Heat {
    profiled: f64,
    guessed: f64,
}

impl Heat {
    fn of(func: &Function, limits: &Limits) -> Heat {
        let profiled = limits.hot_loop_share * func.highest_count();
        // Guesses say little about which of two loops runs more.
        let guessed = profiled.min(func.count(func.entry()).value);
        Heat { profiled: profiled.max(limits.warm_loop_count), guessed: guessed.max(limits.warm_loop_count) }
    }

    fn is_hot(self, func: &Function, header: Block) -> bool {
        let count = func.count(header);
        count.value >= if count.quality == Quality::Guessed { self.guessed } else { self.profiled }
    }
}

fn add_preheaders(func: &mut Editor, is_wanted: impl Fn(&Function, &Loops, Loop) -> bool) -> Changed {
    let (loops, mut changed) = (func.loops(), Changed::No);
    for id in loops.iter() {
        let entries = loops.entries(func, id);
        if is_wanted(func, &loops, id) && LoopShape::sole_jump(func, &entries).is_none() {
            if let [entry] = entries[..] {
                func.split_edge(entry)
            } else {
                func.funnel(&entries)
            };
            changed = Changed::Yes;
        }
    }
    changed
}

fn inner_and_hot_first(
    func: &Function,
    loops: &Loops,
    is_wanted: impl Fn(&Function, &Loops, Loop) -> bool,
) -> Vec<Loop> {
    let mut heights: SecondaryMap<Loop, usize> = SecondaryMap::new();
    for id in loops.iter() {
        if let Some(parent) = loops.parent(id) {
            heights[parent] = heights[parent].max(heights[id] + 1);
        }
    }
    let mut order: Vec<Loop> = loops.iter().filter(|&id| heights[id] < LEVELS && is_wanted(func, loops, id)).collect();
    let count = |id| func.count(loops.header(id)).value;
    order.sort_by(|&one, &other| heights[one].cmp(&heights[other]).then(count(other).total_cmp(&count(one))));
    order
}
