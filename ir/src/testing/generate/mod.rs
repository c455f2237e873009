//! Builds the program that a recipe describes.
//!
//! Programs end because every cycle counts down. They are mostly well defined because values that may be poison
//! are tracked, and seldom reach a branch, a divisor or an address. Their promises about aliasing hold by
//! construction, as the interpreter does not check those.

mod body;
mod branches;
mod calls;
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
        /// Every kind of statement. The first needs no feature.
        pub(super) static KINDS: &[Kind] = &[$(Kind {
            needs: Features::empty()$(.union(Features::$feature))*,
            weight: $weight,
            arms: $arms,
            emit: $emit,
        }),*];
    };
}

// Each line gives the weight, the number of arms and the features needed.
kinds! {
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
    memory::ordered: 1, 0, [MEMORY VOLATILE];
    memory::pair: 2, 0, [MEMORY AGGREGATES];
    guards::access: 3, 0, [MEMORY];
    guards::promising_loads: 1, 0, [MEMORY POISON];
    calls::direct: 8, 0, [CALLS];
    calls::indirect: 3, 0, [CALLS];
    calls::recursive: 2, 0, [RECURSION];
    calls::throw: 1, 0, [EXCEPTIONS];
    calls::bail_out: 1, 1, [EXCEPTIONS];
    calls::attempt: 3, 2, [EXCEPTIONS];
}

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
