//! The checker: runs a transform on generated cases, judges each result, and shrinks the first failure.

use std::fmt;
use std::ops::AddAssign;

use proptest::strategy::ValueTree;

use super::case::describe_input;
use super::counts::check_sums;
use super::quality::check_quality;
use super::reduce::reduce;
use super::{Behaviour, Case, Dice, Failure, Profile, Programs, Property, panics};
use crate::analysis::check_flow;
use crate::{Editor, Module, Symbol, text, verify_module};

const FLOW_TOLERANCE: f64 = 1e-4;

/// Something that changes a module. Any `Fn(&mut Module)` is one.
///
/// Each method gets the same dice for the same case, even as that shrinks, and may vary the transform by them.
pub trait Transform {
    /// Changes the module, and says whether it did.
    fn apply(&self, module: &mut Module, dice: Dice) -> Result<bool, String>;

    /// Turns a generated program into the source that is transformed, without being judged for it.
    fn prepare(&self, _module: &mut Module, _dice: Dice) -> Result<(), String> {
        Ok(())
    }

    /// The command that does the same to the file `case.sir`.
    fn replay(&self, _dice: Dice) -> Option<String> {
        None
    }
}

impl<F: Fn(&mut Module)> Transform for F {
    fn apply(&self, module: &mut Module, _: Dice) -> Result<bool, String> {
        let before = text::print(module);
        self(module);
        Ok(verify_module(module).is_err() || text::print(module) != before)
    }
}

/// The transform that makes `edit` to every function.
pub fn edit_functions(edit: impl Fn(&mut Editor)) -> impl Fn(&mut Module) {
    move |module| edit_each(module, |_, func| edit(func))
}

pub(super) fn edit_each(module: &mut Module, mut edit: impl FnMut(Symbol, &mut Editor)) {
    module.map_functions(|symbol, func| {
        let mut func = Editor::new(func);
        edit(symbol, &mut func);
        func.finish()
    });
}

/// How a transform is checked.
#[derive(Clone, Copy, Debug)]
pub struct Checker {
    /// What it is run on.
    pub programs: Programs,
    /// On how many cases.
    pub cases: u64,
    /// The seed of the first case. Each further case has the next number.
    pub seed: u64,
    /// Whether the counts of a block's copies must sum to the original's. By default they must.
    ///
    /// A transform that decides branches cannot keep this, since the profile may have said otherwise.
    pub keeps_count_sums: bool,
    /// Whether counts must keep their quality. By default they must; a transform that replaces the profile cannot.
    pub keeps_count_quality: bool,
    /// Whether a failing case is made as small as it can be. By default it is.
    pub shrinks: bool,
}

/// What a check that passed amounts to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The cases that were run.
    pub cases: u64,
    /// Those in which, on most inputs, the source was defined and the result was seen to refine it.
    pub conclusive: u64,
    /// The conclusive cases that the transform changed.
    pub changed: u64,
    /// The changed cases in which sums of counts could be compared.
    pub summed: u64,
}

/// A property that does not hold, and how that shows.
type Breach = (Property, String);

impl Checker {
    /// A checker of that many cases. `SAMOVAR_CASES` and `SAMOVAR_SEED` in the environment override it.
    ///
    /// # Panics
    /// If either is set to something other than a number.
    pub fn new(cases: u64) -> Checker {
        let setting = |name| {
            let text = std::env::var(name).ok()?;
            Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not `{text}`")))
        };
        let (cases, seed) = (setting("SAMOVAR_CASES").unwrap_or(cases), setting("SAMOVAR_SEED").unwrap_or(0));
        Checker {
            programs: Programs::default(),
            cases,
            seed,
            keeps_count_sums: true,
            keeps_count_quality: true,
            shrinks: true,
        }
    }

    /// The seed of each case.
    pub fn seeds(&self) -> impl Iterator<Item = u64> + use<> {
        let first = self.seed;
        (0..self.cases).map(move |index| first.wrapping_add(index))
    }

    /// As [`check`](Self::check), for use in a test.
    ///
    /// # Panics
    /// With the shrunk case, if one fails.
    #[track_caller]
    pub fn assert(&self, transform: &dyn Transform) -> Stats {
        match self.check(transform) {
            Ok(stats) => stats,
            Err(failure) => panic!("\n{failure}"),
        }
    }

    /// Checks `transform` on each case, until one fails.
    pub fn check(&self, transform: &dyn Transform) -> Result<Stats, Box<Failure>> {
        let mut total = Stats::default();
        for seed in self.seeds() {
            let trial = Trial { checker: self, transform, seed, dice: Dice::new(!seed) };
            total += match trial.prepare(self.programs.case(seed)) {
                Some(case) => trial.judge(case).map_err(|failure| trial.shrink(failure))?,
                None => Stats { cases: 1, ..Stats::default() },
            };
        }
        Ok(total)
    }
}

/// A transform on the case of one seed, and on the smaller cases that come from it.
struct Trial<'a> {
    checker: &'a Checker,
    transform: &'a dyn Transform,
    seed: u64,
    dice: Dice,
}

impl Trial<'_> {
    fn prepare(&self, mut case: Case) -> Option<Case> {
        panics::catch(|| self.transform.prepare(&mut case.module, self.dice)).ok()?.ok().map(|()| case)
    }

    fn judge(&self, mut case: Case) -> Result<Stats, Box<Failure>> {
        let runs = case.run_and_profile();
        let mut result = case.module.clone();
        self.transform(&mut result).and_then(|is_changed| self.compare(&case, &runs, &result, is_changed)).map_err(
            |(property, reason)| {
                let result = (!matches!(property, Property::Completes | Property::Verifies)).then_some(result);
                Box::new(Failure {
                    property,
                    reason,
                    case,
                    result,
                    seed: self.seed,
                    replay: self.transform.replay(self.dice),
                })
            },
        )
    }

    fn transform(&self, module: &mut Module) -> Result<bool, Breach> {
        let outcome =
            panics::catch(|| self.transform.apply(module, self.dice)).map_err(|why| (Property::Completes, why))?;
        let is_changed = outcome.map_err(|why| (Property::Verifies, why))?;
        verify_module(module).map_err(|error| (Property::Verifies, error.to_string()))?;
        Ok(is_changed)
    }

    fn compare(&self, case: &Case, runs: &[Behaviour], result: &Module, is_changed: bool) -> Result<Stats, Breach> {
        let mut refined = 0;
        for (input, run) in case.inputs.iter().zip(runs).filter(|(_, run)| run.is_defined()) {
            match run.of_transformed(result, input).refines(run) {
                Ok(()) => refined += 1,
                Err(why) if run.is_determined() => {
                    return Err((Property::Refines, format!("in {}, {why}", describe_input(input))));
                }
                Err(_) => {}
            }
        }
        for (symbol, func) in result.functions() {
            let breach = |error| (Property::ConservesFlow, format!("in `{}`, {error}", result[symbol].name));
            check_flow(func, FLOW_TOLERANCE).map_err(breach)?;
        }
        // An optimiser may replace guesses with better ones.
        let has_sums = self.checker.keeps_count_sums && case.profile != Profile::Absent;
        let tags = if has_sums {
            check_sums(&case.module, result).map_err(|why| (Property::KeepsCountSums, why))?
        } else {
            0
        };
        if self.checker.keeps_count_quality {
            check_quality(&case.module, result).map_err(|why| (Property::KeepsCountQuality, why))?;
        }
        let is_conclusive = refined * 2 > runs.len();
        let changed = is_conclusive && is_changed;
        Ok(Stats {
            cases: 1,
            conclusive: is_conclusive.into(),
            changed: changed.into(),
            summed: (changed && tags > 0).into(),
        })
    }

    /// Cuts the recipe, and then the IR, for as long as the same property fails.
    fn shrink(&self, mut least: Box<Failure>) -> Box<Failure> {
        if !self.checker.shrinks {
            return least;
        }
        let first = least.case.clone();
        let mut still_fails = |case: Case| {
            let failure = verify_module(&case.module).ok().and_then(|()| self.judge(case).err());
            failure.filter(|failure| failure.property == least.property).map(|failure| least = failure).is_some()
        };
        let (mut tree, mut smallest) = (self.checker.programs.tree(self.seed), first);
        let mut has_candidate = tree.simplify();
        while has_candidate {
            let failing = self.prepare(tree.current()).filter(|case| still_fails(case.clone()));
            has_candidate = if failing.is_some() { tree.simplify() } else { tree.complicate() };
            smallest = failing.unwrap_or(smallest);
        }
        reduce(smallest, |case| still_fails(case.clone()));
        least
    }
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Stats) {
        self.cases += other.cases;
        self.conclusive += other.conclusive;
        self.changed += other.changed;
        self.summed += other.summed;
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Stats { cases, conclusive, changed, summed } = self;
        write!(f, "{cases} cases, {conclusive} conclusive, {changed} changed, {summed} with count sums compared")
    }
}
