//! The driver: runs passes in order, and gives each its timing, its dump and its off switch.

use std::time::Instant;

use samovar_ir::analysis::{CallGraph, estimate_probabilities};
use samovar_ir::{Block, Definition, Editor, Function, Module, Observed, Quality, Symbol};

use crate::ipo::Memo;
use crate::table::{CANONICAL, STANDARD, TIDY};
use crate::{Changed, Context, Facts, Limits, Observer, PASSES, Pass, Program, Run, promises};

/// Why a pipeline could not be made or run.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No pass has that name.
    #[error("there is no pass named `{0}`; the passes are {names}", names = pass_names())]
    UnknownPass(String),
    /// A pass left a function that does not verify.
    #[error("the pass `{pass}` left invalid IR: {cause}")]
    Invalid {
        /// The pass.
        pass: &'static str,
        /// What the verifier said.
        cause: String,
    },
}

fn pass_names() -> String {
    PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", ")
}

/// A sequence of passes, and how to run it.
#[derive(Clone, Debug)]
pub struct Pipeline {
    passes: Vec<Pass>,
    /// The thresholds.
    pub limits: Limits,
    /// Whether to verify the function after every pass that changes it.
    pub verify_each: bool,
}

/// What comes out of the pipeline.
#[derive(Clone, Debug)]
pub struct Optimized {
    /// The new body.
    pub function: Function,
    /// The functions that were inlined into it.
    pub inlined: Vec<Symbol>,
    /// Whether it may hold values or paths that the profile saw, and so tell of the program's input.
    pub is_specialized: bool,
}

impl Default for Pipeline {
    /// The standard pipeline.
    fn default() -> Pipeline {
        Pipeline::named(STANDARD).expect("the standard order names passes of the table")
    }
}

impl Pipeline {
    /// A pipeline of these passes.
    pub fn new(passes: Vec<Pass>) -> Pipeline {
        Pipeline { passes, limits: Limits::default(), verify_each: false }
    }

    /// A pipeline of the passes of the table that have these names.
    pub fn named(names: &[impl AsRef<str>]) -> Result<Pipeline, Error> {
        names.iter().map(|name| find_pass(name.as_ref())).collect::<Result<_, _>>().map(Pipeline::new)
    }

    /// The passes, in order.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    /// Removes every run of the pass `name`.
    pub fn disable(&mut self, name: &str) -> Result<(), Error> {
        self.last_run(name).map(drop).or_else(|_| find_pass(name).map(drop))?;
        self.passes.retain(|pass| pass.name != name);
        Ok(())
    }

    /// Adds `pass` after the last run of the pass `name`.
    pub fn insert_after(&mut self, name: &str, pass: Pass) -> Result<(), Error> {
        self.passes.insert(self.last_run(name)? + 1, pass);
        Ok(())
    }

    fn last_run(&self, name: &str) -> Result<usize, Error> {
        self.passes.iter().rposition(|pass| pass.name == name).ok_or_else(|| Error::UnknownPass(name.into()))
    }

    /// Runs the module passes. This may load every definition of `program`.
    pub fn learn_facts(&self, program: &dyn Program) -> Facts {
        let mut facts = Facts::default();
        for pass in &self.passes {
            if let Run::Module(run) = pass.run {
                run(program, &mut facts);
            }
        }
        facts
    }

    /// Runs all but the module passes on `func`, which is the body of `symbol` or a continuation of it.
    pub fn optimize(
        &self,
        symbol: Symbol,
        func: Function,
        program: &dyn Program,
        facts: &Facts,
        observer: &mut dyn Observer,
    ) -> Result<Optimized, Error> {
        observer.start(program.symbols());
        let mut cx = Context {
            symbol,
            program,
            facts,
            limits: &self.limits,
            observer,
            pass: "",
            passes: &self.passes,
            memo: Default::default(),
        };
        let mut func = Editor::new(func);
        func.remove_unreachable_blocks();
        crate::pin_allocas(&mut func);
        if func.count(func.entry()).quality == Quality::Guessed {
            estimate_probabilities(&mut func);
        }
        func.rebalance();
        promises::confine(&mut func, &mut cx);
        cx.observer.before_passes(symbol, &func);
        // The passes that found nothing to do in the function as it stands, and so would find nothing again.
        let mut idle: Vec<&str> = Vec::new();
        for pass in &self.passes {
            if !idle.contains(&pass.name) {
                match self.run_pass(pass, &mut func, &mut cx)? {
                    Some(Changed::Yes) => idle.clear(),
                    Some(Changed::No) => idle.push(pass.name),
                    None => {}
                }
            }
        }
        let Memo { inlined, is_specialized, .. } = cx.memo;
        Ok(Optimized { function: func.finish(), inlined: inlined.into_iter().collect(), is_specialized })
    }

    /// Optimises every function of `module`, callees first.
    pub fn optimize_module(&self, module: &mut Module, observer: &mut dyn Observer) -> Result<(), (Symbol, Error)> {
        let facts = self.learn_facts(module);
        let mut results = Vec::new();
        for symbol in CallGraph::of(module).bottom_up().into_iter().flatten() {
            let func = module.function(symbol).expect("the call graph lists bodies").clone();
            let optimized = self.optimize(symbol, func, module, &facts, observer).map_err(|error| (symbol, error))?;
            results.push((symbol, optimized.function.compacted()));
        }
        results.into_iter().for_each(|(symbol, func)| module.define(symbol, Definition::Function(func)));
        Ok(())
    }

    /// Gives `None` if the pass was not run.
    fn run_pass(&self, pass: &Pass, func: &mut Editor, cx: &mut Context) -> Result<Option<Changed>, Error> {
        if matches!(pass.run, Run::Module(_)) || !cx.observer.permit(cx.symbol, pass.name) {
            return Ok(None);
        }
        let open_before = if self.verify_each { func.open_scopes() } else { Vec::new() };
        let started = Instant::now();
        cx.pass = pass.name;
        // What a pass from outside the table does with what was observed is not known.
        let sees_values = !PASSES.iter().any(|known| known.name == pass.name) && has_observed_values(func);
        let changed = apply(pass.run, func, cx);
        cx.memo.is_specialized |= sees_values && changed == Changed::Yes;
        if changed == Changed::Yes {
            func.remove_unreachable_blocks();
            func.rebalance();
        }
        cx.observer.after_pass(cx.symbol, pass.name, func, changed, started.elapsed());
        if self.verify_each && changed == Changed::Yes {
            samovar_ir::verify(func)
                .and_then(|()| samovar_ir::verify_scopes(func, &open_before))
                .map_err(|cause| Error::Invalid { pass: pass.name, cause: cause.to_string() })?;
        }
        Ok(Some(changed))
    }
}

fn has_observed_values(func: &Function) -> bool {
    func.all_insts()
        .any(|inst| func[inst].is_note() || matches!(func[inst].observed.as_deref(), Some(Observed::Path(_))))
}

fn find_pass(name: &str) -> Result<Pass, Error> {
    PASSES.iter().find(|pass| pass.name == name).copied().ok_or_else(|| Error::UnknownPass(name.into()))
}

fn apply(run: Run, func: &mut Editor, cx: &mut Context) -> Changed {
    let mut changed = Changed::No;
    match run {
        Run::Module(_) => {}
        Run::CallGraph(run) | Run::Function(run) => changed = run(func, cx),
        Run::Loop(run) => {
            let loops = func.loops();
            let headers: Vec<Block> = loops.iter().map(|lp| loops.header(lp)).collect();
            for header in headers {
                if let Some(lp) = func.loops().headed_by(header) {
                    changed |= run(func, lp, cx);
                }
            }
        }
        Run::Block(run) => {
            for &block in func.order().blocks() {
                if func.has_block(block) {
                    changed |= run(func, block, cx);
                }
            }
        }
    }
    changed
}

/// Runs those passes of [`TIDY`] that the pipeline has, on a callee that is about to be judged for inlining.
pub(crate) fn tidy(func: &mut Editor, cx: &mut Context) {
    for name in TIDY {
        func.remove_unreachable_blocks();
        func.rebalance();
        if let Some(pass) = cx.passes.iter().find(|pass| pass.name == *name) {
            apply(pass.run, func, cx);
        }
    }
    func.remove_unreachable_blocks();
    func.rebalance();
}

/// The canonical form of a freshly lifted body: slots promoted and the graph tidied, with counts left unbalanced.
///
/// Counters, loop entries and profiles all refer to this form, so equal bodies give equal results.
pub fn canonicalize(func: Function) -> Function {
    canonical_editor(func).finish_as_counted()
}

/// As [`canonicalize`], for a caller that goes on editing. It must end with [`Editor::finish_as_counted`].
pub fn canonical_editor(func: Function) -> Editor {
    let (program, facts, limits) = (&Module::default(), &Facts::default(), &Limits::default());
    let symbol = Symbol::from_u32(0);
    let mut cx =
        Context { symbol, program, facts, limits, observer: &mut (), pass: "", passes: &[], memo: Default::default() };
    let mut func = Editor::new(func);
    func.remove_unreachable_blocks();
    for name in CANONICAL {
        apply(find_pass(name).expect("the canonical order names passes of the table").run, &mut func, &mut cx);
        func.remove_unreachable_blocks();
    }
    func
}
