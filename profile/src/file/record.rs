//! One function's profile as it is stored: by position in layout order, and by name where memory had addresses.

use std::collections::BTreeMap;

use samovar_ir::analysis::Order;
use samovar_ir::{Block, EntityRef, Function, Inst, Module, Quality, Symbol};
use serde::{Deserialize, Serialize};

use super::constants::Constants;
use crate::{Profile, Values};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionRecord {
    pub sampled: bool,
    pub entries: u64,
    pub edges: Vec<u64>,
    /// By the position of the instruction.
    pub calls: BTreeMap<usize, CallRecord>,
    #[serde(default, skip_serializing_if = "Constants::is_empty")]
    pub constants: Constants,
    // The rest follows from the edges, and lets a summary be made without the program.
    pub instructions: u64,
    /// By the position of the header.
    pub loops: BTreeMap<usize, LoopRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub source: Option<String>,
    pub count: u64,
    pub targets: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopRecord {
    pub source: Option<String>,
    pub entries: u64,
    pub iterations: u64,
}

impl FunctionRecord {
    pub fn new<'a>(
        func: &Function,
        profile: &Profile,
        values: &Values,
        name_at: impl Fn(u64) -> Option<&'a str>,
    ) -> FunctionRecord {
        let order = Order::new(func);
        let calls = func.all_insts().map(|inst| CallRecord::new(func, inst, values, &name_at));
        let loops = func.blocks().map(|block| LoopRecord::new(func, &order, block, profile));
        let work = |block| profile.count(block).saturating_mul(func.insts(block).count() as u64);
        FunctionRecord {
            sampled: profile.quality() < Quality::Measured,
            entries: profile.entries(),
            edges: func.edges().map(|edge| profile.edge_count(edge)).collect(),
            calls: by_position(calls),
            constants: Constants::new(func, values),
            instructions: func.blocks().map(work).fold(0, u64::saturating_add),
            loops: by_position(loops),
        }
    }

    /// `None` if the record does not fit `func`.
    pub fn annotate(&self, func: &Function, module: &Module) -> Option<Function> {
        if self.edges.len() != func.edges().count() {
            return None;
        }
        let mut profile = Profile::new(if self.sampled { Quality::Sampled } else { Quality::Measured });
        profile.entries = self.entries;
        func.edges().zip(&self.edges).for_each(|(edge, &count)| profile.edges[edge] = count);
        // A symbol's handle stands in for its address.
        let mut values = Values::default();
        for (position, inst) in func.all_insts().enumerate().filter(|&(_, inst)| func[inst].callee().is_some()) {
            if let Some(call) = self.calls.get(&position) {
                let target = |(name, &count): (&String, _)| Some((module.lookup(name)?.index() as u64, count as f64));
                values.restore(inst, call.count as f64, call.targets.iter().filter_map(target));
            }
        }
        self.constants.restore(func, &mut values);
        Some(profile.with_block_counts(func).annotate(func, &values, |index| Some(Symbol::new(index as usize))))
    }

    pub fn add(&mut self, other: &FunctionRecord) {
        self.sampled |= other.sampled;
        self.constants.add(&other.constants);
        accumulate(&mut self.entries, other.entries);
        accumulate(&mut self.instructions, other.instructions);
        self.edges.iter_mut().zip(&other.edges).for_each(|(sum, &count)| accumulate(sum, count));
        for (&position, call) in &other.calls {
            let sum = self.calls.entry(position).or_default();
            sum.source.clone_from(&call.source);
            accumulate(&mut sum.count, call.count);
            for (name, &count) in &call.targets {
                accumulate(sum.targets.entry(name.clone()).or_default(), count);
            }
        }
        for (&position, lp) in &other.loops {
            let sum = self.loops.entry(position).or_default();
            sum.source.clone_from(&lp.source);
            accumulate(&mut sum.entries, lp.entries);
            accumulate(&mut sum.iterations, lp.iterations);
        }
    }
}

impl CallRecord {
    fn new<'a>(func: &Function, inst: Inst, values: &Values, name_at: impl Fn(u64) -> Option<&'a str>) -> Option<Self> {
        let histogram = values.histogram(inst)?;
        let count = |share: f64| (share * histogram.total()).round() as u64;
        let mut targets = BTreeMap::new();
        for (name, share) in histogram.shares().into_iter().filter_map(|(at, share)| Some((name_at(at)?, share))) {
            accumulate(targets.entry(name.to_owned()).or_default(), count(share));
        }
        Some(CallRecord { source: source(func, inst), count: count(1.0), targets })
    }
}

impl LoopRecord {
    fn new(func: &Function, order: &Order, header: Block, profile: &Profile) -> Option<Self> {
        let back_edges = func.preds(header).iter().filter(|&&edge| order.is_retreating(func, edge));
        let repeats = back_edges.map(|&edge| profile.edge_count(edge)).fold(0, u64::saturating_add);
        let iterations = profile.count(header);
        let source = || func.insts(header).find_map(|inst| source(func, inst));
        (repeats > 0).then(|| LoopRecord { source: source(), entries: iterations.saturating_sub(repeats), iterations })
    }
}

fn by_position<T>(items: impl Iterator<Item = Option<T>>) -> BTreeMap<usize, T> {
    items.enumerate().filter_map(|(position, item)| Some((position, item?))).collect()
}

fn source(func: &Function, inst: Inst) -> Option<String> {
    func[inst].location.map(|location| format!("{}:{}", location.file, location.line))
}

fn accumulate(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}
