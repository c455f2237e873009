//! The description from which a program is built, and the proptest strategy that draws and shrinks it.
//!
//! A recipe is a tree of steps, each a kind and a seed. Every such tree builds a valid program, so shrinking only
//! has to cut the tree.

use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::generate::{KINDS, Kind, OPENINGS, build};
use super::{Case, Dice};

const MAX_DEPTH: usize = 4;

bitflags::bitflags! {
    /// What generated programs may hold besides integer arithmetic, branches and observable calls.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u16 {
        /// Natural loops.
        const LOOPS = 1 << 0;
        /// Cycles with several entrances.
        const IRREDUCIBLE = 1 << 1;
        /// Switches, computed or not, with parallel edges.
        const SWITCHES = 1 << 2;
        /// Globals, slots and pointer parameters, with aliasing facts.
        const MEMORY = 1 << 3;
        /// Volatile and atomic accesses, and fences.
        const VOLATILE = 1 << 4;
        /// Direct and indirect calls between functions.
        const CALLS = 1 << 5;
        /// Functions that call themselves.
        const RECURSION = 1 << 6;
        /// Throwing, catching and cleaning up.
        const EXCEPTIONS = 1 << 7;
        /// Promises that may be broken, `undef`, poison and `freeze`.
        const POISON = 1 << 8;
        /// Floating-point arithmetic.
        const FLOATS = 1 << 9;
        /// Vectors.
        const VECTORS = 1 << 10;
        /// Structures as values.
        const AGGREGATES = 1 << 11;
        /// Calls that end the program or never return.
        const EXITS = 1 << 12;
    }
}

/// A proptest strategy for [`Case`]s: valid, terminating and mostly well-defined programs, with inputs.
#[derive(Clone, Copy, Debug)]
pub struct Programs {
    /// What they may hold. Each program dwells on a random part of it.
    pub features: Features,
    /// The most statements in the entry function. A statement is about ten instructions.
    pub statements: usize,
    /// The most functions besides the entry.
    pub callees: usize,
}

impl Default for Programs {
    fn default() -> Programs {
        Programs { features: Features::all(), statements: 16, callees: 3 }
    }
}

/// A statement or, at the top of a recipe, a function. Its seed decides all that its kind leaves open.
#[derive(Clone)]
pub(super) struct Step {
    pub kind: &'static Kind,
    pub seed: u64,
    pub arms: Vec<Vec<Step>>,
}

/// The functions of a program, callees first and the entry last.
#[derive(Clone)]
pub(super) struct Recipe {
    pub features: Features,
    pub functions: Vec<(u64, Vec<Step>)>,
}

impl Programs {
    /// The case that `seed` stands for.
    pub fn case(&self, seed: u64) -> Case {
        build(&self.recipe(seed))
    }

    /// The case that `seed` stands for, ready to be shrunk.
    pub fn tree(&self, seed: u64) -> CaseTree {
        let recipe = self.recipe(seed);
        CaseTree { best: recipe.clone(), current: recipe, next_cut: 0, has_shrunk: false }
    }

    fn recipe(&self, seed: u64) -> Recipe {
        let mut dice = Dice::new(seed);
        // Leaving kinds out, and stressing others, makes rare combinations common in some programs.
        let mut menu = Vec::new();
        for kind in KINDS.iter().filter(|kind| self.features.contains(kind.needs)) {
            let stress = if menu.is_empty() { 1 } else { dice.pick(&[0, 0, 1, 1, 1, 4]) };
            menu.extend(std::iter::repeat_n(kind, kind.weight * stress));
        }
        let callees = if self.features.contains(Features::CALLS) { dice.below(self.callees + 1) } else { 0 };
        let mut function = |most: usize| {
            let size = 1 + most / 4 + dice.below((most - most / 4).max(1));
            (dice.roll(), draw_steps(&mut dice, &menu, size, 0))
        };
        let mut functions: Vec<_> = (0..callees).map(|_| function(self.statements / 3)).collect();
        let (entry, mut steps) = function(self.statements);
        let mut percentiles = OPENINGS.iter().flat_map(|kind| std::iter::repeat_n(kind, kind.weight));
        if let Some(kind) = percentiles.nth(dice.below(100)).filter(|kind| self.features.contains(kind.needs)) {
            steps.insert(0, Step { kind, seed: dice.roll(), arms: vec![Vec::new(); kind.arms] });
        }
        functions.push((entry, steps));
        Recipe { features: self.features, functions }
    }
}

fn draw_steps(dice: &mut Dice, menu: &[&'static Kind], mut size: usize, depth: usize) -> Vec<Step> {
    let mut steps = Vec::new();
    while size > 0 {
        size -= 1;
        let kind = dice.pick(menu);
        let mut arm = || {
            let share = if depth < MAX_DEPTH { dice.below(size.min(8 / kind.arms) + 1) } else { 0 };
            size -= share;
            draw_steps(dice, menu, share, depth + 1)
        };
        let arms = (0..kind.arms).map(|_| arm()).collect();
        steps.push(Step { kind, seed: dice.roll(), arms });
    }
    steps
}

impl Strategy for Programs {
    type Tree = CaseTree;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(self.tree(runner.rng().next_u64()))
    }
}

/// A case on its way to the smallest that still fails. It tries every cut until none is accepted.
#[derive(Clone)]
pub struct CaseTree {
    best: Recipe,
    current: Recipe,
    next_cut: usize,
    has_shrunk: bool,
}

impl CaseTree {
    fn try_next_cut(&mut self) -> bool {
        self.current = self.best.clone();
        self.current.cut(self.next_cut) || {
            self.next_cut = 0;
            std::mem::take(&mut self.has_shrunk) && self.current.cut(0)
        }
    }
}

impl ValueTree for CaseTree {
    type Value = Case;

    fn current(&self) -> Case {
        build(&self.current)
    }

    fn simplify(&mut self) -> bool {
        self.best = self.current.clone();
        self.has_shrunk = true;
        self.try_next_cut()
    }

    fn complicate(&mut self) -> bool {
        self.next_cut += 1;
        self.try_next_cut()
    }
}

impl Recipe {
    /// Makes the cut of that number, if there are so many: drops a function or a step, or unwraps a step.
    fn cut(&mut self, number: usize) -> bool {
        let Some(mut number) = number.checked_sub(self.functions.len() - 1) else {
            self.functions.remove(number);
            return true;
        };
        self.functions.iter_mut().any(|(_, steps)| cut_steps(steps, &mut number))
    }
}

fn cut_steps(steps: &mut Vec<Step>, number: &mut usize) -> bool {
    for index in (0..steps.len()).rev() {
        let cuts = if steps[index].arms.iter().all(Vec::is_empty) { 1 } else { 2 };
        if *number < cuts {
            let arms = steps.remove(index).arms;
            steps.splice(index..index, arms.into_iter().flatten().filter(|_| *number == 1));
            return true;
        }
        *number -= cuts;
        if steps[index].arms.iter_mut().any(|arm| cut_steps(arm, number)) {
            return true;
        }
    }
    false
}
