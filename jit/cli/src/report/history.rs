//! One function's trip through the pipeline: its graph after each pass that changed it, and the remarks.

use std::time::Duration;

use samovar_ir::{Function, Module, Symbol};
use samovar_opt::{Changed, Facts, Observer, Pipeline, Remark};
use serde::Serialize;

use super::graphs::Graphs;
use super::{readable, whole};

/// The most remarks that are kept of one run of a pass.
const MAX_REMARKS: usize = 200;
const REMARK_WIDTH: usize = 400;

#[derive(Serialize)]
pub struct History<'a> {
    #[serde(flatten)]
    graphs: Graphs<'a>,
    /// The profiled body, then each run of a pass that changed the function or had something to say.
    steps: Vec<Step>,
    /// Why the pipeline stopped early.
    failure: Option<String>,
    /// The remarks of the pass that is running, and how many it has made.
    #[serde(skip)]
    pending: (Vec<Note>, usize),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    pass: &'static str,
    /// `None` if the pass changed nothing.
    graph: Option<Vec<usize>>,
    block_count: usize,
    size: usize,
    work: u64,
    remarks: Vec<Note>,
    remark_count: usize,
}

#[derive(Serialize)]
struct Note {
    applied: bool,
    block: u32,
    source: Option<usize>,
    message: String,
}

impl<'a> History<'a> {
    pub fn record(module: &'a Module, facts: &Facts, pipeline: &Pipeline, symbol: Symbol, func: &Function) -> Self {
        let mut history =
            History { graphs: Graphs::new(module), steps: Vec::new(), failure: None, pending: Default::default() };
        history.add_step("as profiled", func, Changed::Yes);
        let outcome = pipeline.optimize(symbol, func.clone(), module, facts, &mut history);
        history.failure = outcome.err().map(|error| error.to_string());
        history
    }

    fn add_step(&mut self, pass: &'static str, func: &Function, changed: Changed) {
        let (remarks, remark_count) = std::mem::take(&mut self.pending);
        if changed == Changed::Yes || remark_count > 0 {
            let graph = (changed == Changed::Yes).then(|| self.graphs.add(func));
            let (block_count, size, work) = (func.blocks().count(), func.size(), whole(func.work()));
            self.steps.push(Step { pass, graph, block_count, size, work, remarks, remark_count });
        }
    }
}

impl Observer for History<'_> {
    fn after_pass(&mut self, _: Symbol, pass: &'static str, func: &Function, changed: Changed, _: Duration) {
        self.add_step(pass, func, changed);
    }

    fn remark(&mut self, Remark { applied, block, location, message, .. }: Remark) {
        let (remarks, count) = &mut self.pending;
        *count += 1;
        if remarks.len() < MAX_REMARKS {
            let source = location.map(|location| self.graphs.sources.add(location));
            let message = readable(&message.to_string(), REMARK_WIDTH);
            remarks.push(Note { applied, block: block.as_u32(), source, message });
        }
    }
}
