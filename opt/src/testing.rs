//! Property tests for passes, on top of [`samovar_ir::testing`].
//!
//! ```
//! use samovar_opt::Pipeline;
//! use samovar_opt::testing::{Checker, Passes};
//!
//! let stats = Checker::new(50).assert(&Passes::from(Pipeline::named(&["promote-slots"])?));
//! assert!(stats.changed > 0);
//! # Ok::<(), samovar_opt::Error>(())
//! ```

use std::hash::{Hash, Hasher};
use std::time::Duration;

use rustc_hash::FxHasher;
pub use samovar_ir::testing::{Checker, Failure, Features, Programs, Property, Stats};
use samovar_ir::testing::{Dice, Transform};
use samovar_ir::{Function, Module, Symbol};

use crate::{Changed, Limits, Observer, PASSES, Pass, Pipeline, Run};

/// Passes as a [`Transform`] that a [`Checker`] can check.
///
/// Two cases in three run with [`Limits::eager`]. A pass that changes a function and denies it fails.
#[derive(Clone, Debug)]
pub struct Passes {
    pipeline: Pipeline,
    /// With a number, each case runs up to that many of the pipeline's passes, drawn at random.
    drawn: Option<usize>,
    prefixes: Vec<Pipeline>,
}

impl From<Pipeline> for Passes {
    fn from(pipeline: Pipeline) -> Passes {
        Passes { pipeline, drawn: None, prefixes: Vec::new() }
    }
}

impl From<Pass> for Passes {
    /// The pass alone, but for the module passes of the table, whose facts it may use.
    fn from(pass: Pass) -> Passes {
        let learners =
            PASSES.iter().copied().filter(|other| matches!(other.run, Run::Module(_)) && other.name != pass.name);
        Pipeline::new(learners.chain([pass]).collect()).into()
    }
}

impl Passes {
    /// For each case, up to `most` of `passes` in a random order, some perhaps more than once.
    pub fn shuffled(passes: &[Pass], most: usize) -> Passes {
        Passes { drawn: Some(most), ..Pipeline::new(passes.to_vec()).into() }
    }

    /// The same, run on what `prefix` makes of each program. Given several prefixes, each case draws one.
    pub fn after(mut self, prefix: Pipeline) -> Passes {
        self.prefixes.push(prefix);
        self
    }

    /// The pipeline for a case, and whether its limits are eager.
    fn choose(&self, mut dice: Dice) -> (Pipeline, bool) {
        let is_eager = !dice.one_in(3);
        let passes = self.pipeline.passes();
        let mut pipeline = Pipeline::new(match self.drawn {
            Some(most) => (0..=dice.below(most)).map(|_| dice.pick(passes)).collect(),
            None => passes.to_vec(),
        });
        pipeline.limits = if is_eager { Limits::eager() } else { self.pipeline.limits.clone() };
        pipeline.verify_each = true;
        (pipeline, is_eager)
    }
}

impl Transform for Passes {
    fn apply(&self, module: &mut Module, dice: Dice) -> Result<bool, String> {
        let mut watch = Watch::default();
        let outcome = self.choose(dice).0.optimize_module(module, &mut watch);
        outcome.map_err(|(symbol, error)| format!("in `{}`, {error}", module[symbol].name))?;
        match watch.denier {
            Some(pass) => Err(format!("the pass `{pass}` changed a function, but gave `Changed::No`")),
            None => Ok(watch.is_changed),
        }
    }

    fn prepare(&self, module: &mut Module, mut dice: Dice) -> Result<(), String> {
        if self.prefixes.is_empty() {
            return Ok(());
        }
        dice = Dice::new(dice.roll());
        let mut prefix = dice.pick(&self.prefixes);
        if dice.one_in(2) {
            prefix.limits = Limits::eager();
        }
        prefix.verify_each = true;
        prefix.optimize_module(module, &mut ()).map_err(|(_, error)| error.to_string())
    }

    fn replay(&self, dice: Dice) -> Option<String> {
        let (pipeline, is_eager) = self.choose(dice);
        let names: Vec<&str> = pipeline.passes().iter().map(|pass| pass.name).collect();
        let command = format!(
            "samovar opt case.sir --passes {}{} -o out.sir",
            names.join(","),
            if is_eager { " --eager" } else { "" }
        );
        Pipeline::named(&names).is_ok().then_some(command)
    }
}

/// Sees for itself whether each pass changes anything.
#[derive(Default)]
struct Watch {
    fingerprint: u64,
    is_changed: bool,
    denier: Option<&'static str>,
}

impl Observer for Watch {
    fn before_passes(&mut self, _: Symbol, func: &Function) {
        self.fingerprint = fingerprint(func);
    }

    fn after_pass(&mut self, _: Symbol, pass: &'static str, func: &Function, changed: Changed, _: Duration) {
        let now = fingerprint(func);
        if std::mem::replace(&mut self.fingerprint, now) != now {
            self.is_changed = true;
            self.denier = self.denier.or((changed == Changed::No).then_some(pass));
        }
    }
}

/// A hash of the code, without its counts.
fn fingerprint(func: &Function) -> u64 {
    let mut hasher = FxHasher::default();
    func.attrs.hash(&mut hasher);
    for block in func.blocks() {
        (block, func.params(block)).hash(&mut hasher);
        for data in func.insts(block).map(|inst| &func[inst]) {
            (data.opcode, &data.args, data.flags, &data.detail).hash(&mut hasher);
        }
        func.succs(block).iter().for_each(|&edge| (func.target(edge), func.edge_args(edge)).hash(&mut hasher));
    }
    hasher.finish()
}
