//! What is known about how often the parts of one function body ran, and writing it into the IR.

use std::sync::Arc;

use samovar_ir::analysis::estimate_probabilities;
use samovar_ir::{Block, Constant, Count, Edge, Editor, Function, Observed, Quality, SecondaryMap, Symbol};

use crate::Values;
use crate::live_frames::Continuation;

/// The counts of one function body, by its handles. The default knows nothing.
///
/// Fewer frames may leave a block than entered it: the others are still running, or were unwound.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) quality: Quality,
    pub(crate) entries: u64,
    pub(crate) edges: SecondaryMap<Edge, u64>,
    blocks: SecondaryMap<Block, u64>,
}

impl Profile {
    pub(crate) fn new(quality: Quality) -> Profile {
        Profile { quality, ..Profile::default() }
    }

    /// Gives each block the sum of what enters it.
    pub(crate) fn with_block_counts(mut self, func: &Function) -> Profile {
        for block in func.blocks() {
            self.blocks[block] = self.total(func.preds(block));
        }
        self.blocks[func.entry()] = self.entries;
        self
    }

    fn total(&self, edges: &[Edge]) -> u64 {
        edges.iter().map(|&edge| self.edges[edge]).fold(0, u64::saturating_add)
    }

    /// Where the counts came from.
    pub fn quality(&self) -> Quality {
        self.quality
    }

    /// How often the function was entered.
    pub fn entries(&self) -> u64 {
        self.entries
    }

    /// How often `block` was entered.
    pub fn count(&self, block: Block) -> u64 {
        self.blocks[block]
    }

    /// How often `edge` was taken.
    pub fn edge_count(&self, edge: Edge) -> u64 {
        self.edges[edge]
    }

    /// How many frames entered `block` but took none of its edges, although it has some.
    pub(crate) fn stopped_in(&self, func: &Function, block: Block) -> u64 {
        if func.succs(block).is_empty() { 0 } else { self.count(block).saturating_sub(self.total(func.succs(block))) }
    }

    /// A clone of `func`, with the same handles, that carries these counts and `values`.
    ///
    /// Blocks that never ran have guessed probabilities. Frames that are still running are taken to leave their
    /// loops and finish, so that flow is conserved and the code ahead of them is not cold; its counts are guessed.
    /// `resolve` names the function at an address.
    pub fn annotate(&self, func: &Function, values: &Values, resolve: impl Fn(u64) -> Option<Symbol>) -> Function {
        let mut func = Editor::new(func.clone());
        estimate_probabilities(&mut func);
        set_callees(&mut func, values, &resolve);
        add_notes(&mut func, values);
        for (switch, path) in values.paths() {
            func.update(switch, |data| data.observed = Some(Arc::new(Observed::Path(path))));
        }
        if self.entries == 0 {
            return func.finish();
        }
        let ahead = Continuation::of(&func, self);
        for block in func.blocks().collect::<Vec<_>>() {
            let (seen, guessed) = (self.count(block), ahead.count(block));
            let quality = if seen == 0 && guessed > 0.0 { Quality::Guessed } else { self.quality };
            func.set_count(block, Count { value: seen as f64 + guessed, quality });
            if seen > 0 {
                let weight = |&edge: &Edge| self.edge_count(edge) as f64 + ahead.edge_count(edge);
                func.set_weights(block, &func.succs(block).iter().map(weight).collect::<Vec<_>>());
            }
        }
        func.finish_as_counted()
    }
}

/// The most callees that a call is told about.
const MAX_CALLEES: usize = 4;

fn set_callees(func: &mut Editor, values: &Values, resolve: &impl Fn(u64) -> Option<Symbol>) {
    for (inst, histogram) in values.histograms() {
        let callee = |(address, share)| Some((Constant::Address(resolve(address)?, 0), share as f32));
        let callees: Vec<_> = histogram.shares().into_iter().filter_map(callee).take(MAX_CALLEES).collect();
        if !callees.is_empty() {
            func.update(inst, |data| data.observed = Some(Arc::new(Observed::Values(callees))));
        }
    }
}

/// The share that the values in a note must have together.
const LEAST_NOTED_SHARE: f32 = 0.5;

/// Makes each root that has common values reach its users through a note.
fn add_notes(func: &mut Editor, values: &Values) {
    for (root, histogram) in values.roots() {
        let typed = |(bits, share): (u64, f64)| (Constant::int(func.ty(root), bits.into()), share as f32);
        let seen: Vec<_> = histogram.numbers().map(typed).collect();
        if seen.iter().map(|(_, share)| share).sum::<f32>() >= LEAST_NOTED_SHARE {
            func.add_note(root, seen);
        }
    }
}
