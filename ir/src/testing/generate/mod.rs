//! Builds the program that a recipe describes.
//!
//! Programs end because every cycle counts down. They are mostly well defined because values that may be poison
//! are tracked, and seldom reach a branch, a divisor or an address. Their promises about aliasing hold by
//! construction, as the interpreter does not check those.

mod atomics;
mod body;
mod branches;
mod calls;
mod exits;
mod facts;
mod floats;
mod guards;
mod loops;
mod memory;
mod operands;
mod places;
mod records;
mod settings;
mod values;
mod world;

use self::body::Body;
use self::world::World;
use super::recipe::{Recipe, Step};
use super::{Case, Dice, Features, Profile};
use crate::{Constant, Type};

const INPUTS: usize = 3;

/// The statements nested in a step.
type Arms<'a> = &'a [Vec<Step>];

/// A kind of statement.
pub(super) struct Kind {
    pub needs: Features,
    /// How often it is drawn, relative to the others.
    pub weight: usize,
    /// How many lists of statements it holds.
    pub arms: usize,
    emit: fn(&mut Body, Arms),
}

macro_rules! kinds {
    ($($emit:path: $weight:literal, $arms:literal, [$($feature:ident)*];)*) => {
        &[$(Kind {
            needs: Features::empty()$(.union(Features::$feature))*,
            weight: $weight,
            arms: $arms,
            emit: $emit,
        }),*]
    };
}

/// Every kind of statement, with its weight, its number of arms and the features that it needs. The first needs none.
pub(super) static KINDS: &[Kind] = kinds! {
    values::expression: 10, 0, [];
    values::logic: 2, 0, [];
    values::repetition: 5, 0, [];
    values::assignment: 4, 0, [];
    values::observation: 4, 0, [];
    values::division: 3, 0, [];
    values::float: 2, 0, [FLOATS];
    values::vector: 2, 0, [VECTORS];
    values::aggregate: 2, 0, [AGGREGATES];
    branches::choice: 10, 2, [];
    branches::twin_arms: 2, 0, [MEMORY];
    branches::early_exit: 4, 1, [];
    branches::promise: 1, 0, [];
    branches::switch: 3, 3, [SWITCHES];
    branches::maze: 2, 3, [IRREDUCIBLE];
    loops::counted: 9, 1, [LOOPS];
    loops::open_ended: 2, 2, [LOOPS];
    loops::drill: 2, 0, [LOOPS MEMORY];
    loops::over_arrays: 5, 0, [LOOPS MEMORY];
    records::over_records: 4, 0, [LOOPS MEMORY];
    settings::dividing: 2, 0, [LOOPS MEMORY];
    settings::steered: 2, 1, [LOOPS MEMORY];
    settings::interpreter: 3, 3, [LOOPS MEMORY SWITCHES];
    memory::load: 5, 0, [MEMORY];
    memory::store: 5, 0, [MEMORY];
    memory::traffic: 6, 1, [MEMORY];
    memory::slot: 5, 1, [MEMORY];
    memory::allocation: 2, 1, [MEMORY];
    memory::iteration: 2, 1, [LOOPS MEMORY];
    memory::pointer: 2, 0, [MEMORY];
    memory::bulk: 2, 0, [MEMORY];
    memory::escape: 2, 0, [MEMORY];
    memory::volatile: 1, 0, [MEMORY VOLATILE];
    atomics::operations: 1, 0, [MEMORY VOLATILE];
    atomics::hand_over: 1, 0, [MEMORY VOLATILE];
    memory::pair: 2, 0, [MEMORY AGGREGATES];
    guards::access: 3, 0, [MEMORY];
    guards::promising_loads: 1, 0, [MEMORY POISON];
    facts::guarded_load: 1, 0, [MEMORY POISON];
    exits::checked: 1, 0, [MEMORY EXITS];
    exits::fatal: 1, 1, [EXITS];
    calls::direct: 8, 0, [CALLS];
    calls::indirect: 3, 0, [CALLS];
    calls::recursive: 2, 0, [RECURSION];
    calls::throw: 1, 0, [EXCEPTIONS];
    calls::bail_out: 1, 1, [EXCEPTIONS];
    calls::attempt: 3, 2, [EXCEPTIONS];
};

/// Statements that start the entry function, where they are sure to run. Each weight is a percentage of all programs.
///
/// They have many variants, and a wrong pass may be wrong for only one. Left to chance, few would run in a short check.
pub(super) static OPENINGS: &[Kind] = kinds! {
    values::medley: 16, 0, [];
    branches::switch: 10, 3, [SWITCHES];
    floats::drill: 18, 0, [FLOATS LOOPS MEMORY];
    facts::guarded_loads: 16, 0, [MEMORY POISON];
    facts::guarded_call: 3, 0, [CALLS POISON];
    exits::checked: 14, 0, [MEMORY EXITS];
    atomics::operations: 12, 0, [MEMORY VOLATILE];
    atomics::hand_over: 4, 0, [MEMORY VOLATILE];
};

pub(super) fn build(recipe: &Recipe) -> Case {
    let mut world = World::new(recipe.features);
    let ((seed, steps), callees) = recipe.functions.split_last().expect("a recipe has an entry");
    for (seed, steps) in callees {
        calls::define(&mut world, *seed, steps, false);
    }
    calls::define(&mut world, *seed, steps, true);

    let mut dice = Dice::new(!seed);
    let mut argument = |ty: Type| Constant::int(ty, dice.integer(ty.bits() as u32));
    let inputs = (0..INPUTS).map(|_| calls::ENTRY_PARAMS.map(&mut argument).to_vec()).collect();
    let profile = dice.pick(&[Profile::True, Profile::True, Profile::Skewed(*seed), Profile::Absent]);
    Case { module: world.module, inputs, profile }
}
