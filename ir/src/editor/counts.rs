//! Setting counts and probabilities, and making them agree again.

use crate::analysis::solve_flow_at;
use crate::{Block, Count, Editor};

impl Editor {
    /// Sets the count of `block` alone. Keeping the flow conserved is then up to the caller.
    pub fn set_count(&mut self, block: Block, count: Count) {
        self.func.blocks[block].count = count;
    }

    /// Sets how often the function is entered, and marks the other counts to follow.
    pub fn set_entry_count(&mut self, count: Count) {
        self.set_count(self.entry(), count);
        self.is_unbalanced = true;
    }

    /// Makes the edges out of `block` as likely as these weights, one each. If all are zero, nothing changes.
    pub fn set_weights(&mut self, block: Block, weights: &[f64]) {
        assert_eq!(weights.len(), self.succs(block).len(), "one weight for each edge");
        if weights.iter().any(|&weight| weight > 0.0) {
            for (&edge, &weight) in self.func.blocks[block].succs.iter().zip(weights) {
                self.func.edges[edge].probability = weight.max(0.0);
            }
            self.normalize_probabilities(block);
            self.is_unbalanced = true;
        }
    }

    pub(super) fn normalize_probabilities(&mut self, block: Block) {
        let succs = &self.func.blocks[block].succs;
        let total: f64 = succs.iter().map(|&edge| self.probability(edge)).sum();
        // Dividing by nearly one would only disturb the last digits, which text round trips would notice.
        if succs.len() == 1 || (total - 1.0).abs() > 1e-12 {
            for &edge in succs {
                let probability = &mut self.func.edges[edge].probability;
                *probability = if total > 0.0 { *probability / total } else { 1.0 / succs.len() as f64 };
            }
        }
    }

    /// If an edit has disturbed the flow, derives every count anew from the entry's count and the probabilities.
    pub fn rebalance(&mut self) {
        if !std::mem::take(&mut self.is_unbalanced) {
            return;
        }
        let order = self.order();
        let counts = solve_flow_at(self, order.blocks(), &[(self.entry(), self.count(self.entry()).value)], |block| {
            order.position(block)
        });
        for (block, node) in self.func.blocks.iter_mut() {
            node.count = node.count.adjusted(order.position(block).map_or(0.0, |position| counts[position]));
        }
    }
}
