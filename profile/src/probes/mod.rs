//! Probes: where a function counts, and how to read its table of counters.
//!
//! Flow is conserved, so counting the edges outside a spanning tree tells the count of every edge (Knuth). The
//! entry and each cycle's header always count, as a snapshot is taken while frames are live; so do the exits of a
//! function with cycles, which shows that a frame is still inside. These take the place of edge counters.

mod dispatch;
mod instrument;
mod plan;
mod recover;
mod roots;
mod sampled;
mod work;

use std::rc::Rc;
use std::sync::OnceLock;

use samovar_ir::analysis::{Dominators, Loops};
use samovar_ir::{Block, Edge, Inst, Value};

use self::dispatch::Dispatch;
use crate::Values;

/// How many recent values a value probe keeps. A power of two.
const RING: usize = 8;
/// How many buckets a root's values are hashed into. A power of two.
const BUCKETS: usize = 16;
/// How many consecutive operands of a switch are kept.
const WINDOW: usize = 512;
/// How many dispatches pass from one window to the next, so that a window mostly stands still. A power of two.
const WINDOW_PERIOD: u64 = 1 << 16;
/// The node that stands for the function's callers.
const OUTSIDE: usize = 0;

/// The analyses of a function that has a cycle.
type Shape = (Rc<Dominators>, Rc<Loops>);

/// The probes of one function body, and the layout of their table.
///
/// The table holds the counters, the entry's first; a count and a ring of recent callees for each indirect call; a
/// count and the latest value for each bucket of each root; and a count and a window of operands for each dispatching
/// switch. It is updated without synchronisation, and every reader here copes with lost updates.
#[derive(Clone, Debug)]
pub struct Probes {
    nodes: usize,
    /// The counted links in the table's order: the entry, the headers by rising handle, and the rest.
    counted: Vec<Link>,
    headers: usize,
    /// The number of words for samples that follow those of the links, if there are no counters.
    tallies: usize,
    /// The links that are not counted. They form a forest.
    derived: Vec<Link>,
    /// Each instruction in front of which a value is recorded, and that value.
    watched: Vec<(Inst, Value)>,
    /// Each integer that may be constant, and the instruction in front of which it is recorded.
    roots: Vec<(Value, Inst)>,
    dispatches: Vec<Dispatch>,
    work_weights: OnceLock<Vec<f64>>,
}

/// An arc of the flow graph. Each block is a node, except that a header is two, with a link between them.
#[derive(Clone, Copy, Debug)]
struct Link {
    site: Site,
    from: u32,
    to: u32,
    /// The instructions that run for each passage.
    work: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Site {
    Entry,
    Header(Block),
    Exit(Block),
    Edge(Edge),
}

impl Probes {
    /// The words that the table has for each indirect call: a count, and then callees' addresses.
    pub const CALL_WORDS: usize = 1 + RING;

    /// The length of the table, which starts as zeroes.
    pub fn words(&self) -> usize {
        self.window_start(self.dispatches.len())
    }

    /// How many words at the start of the table are counters, which can be scaled together.
    pub fn counters(&self) -> usize {
        self.counted.len() + self.tallies
    }

    /// How many indirect calls have their words after the counters. All later words hold the program's values.
    pub fn indirect_calls(&self) -> usize {
        self.watched.len()
    }

    /// How often the function has been entered.
    pub fn entries(&self, table: &[u64]) -> u64 {
        self.passages(table[0])
    }

    /// How often `header`, the target of a retreating edge, has run. Zero for any other block.
    pub fn header_count(&self, table: &[u64], header: Block) -> u64 {
        self.header_word(header).map_or(0, |word| self.passages(table[word]))
    }

    /// The place in the table of the counter of `header`, if it is the target of a retreating edge.
    pub fn header_word(&self, header: Block) -> Option<usize> {
        self.counted[..=self.headers].binary_search_by_key(&Site::Header(header), |link| link.site).ok()
    }

    /// Adds to `values` what the rings have seen since `values` last sampled them.
    pub fn sample_values(&self, table: &[u64], values: &mut Values) {
        for (index, &(inst, _)) in self.watched.iter().enumerate() {
            let start = self.ring_start(index);
            values.sample_ring(inst, table[start], &table[start + 1..][..RING]);
        }
        for (index, &(root, _)) in self.roots.iter().enumerate() {
            values.sample_buckets(root, table[self.buckets_start(index)..][..2 * BUCKETS].as_chunks().0);
        }
        for (index, dispatch) in self.dispatches.iter().enumerate() {
            let start = self.window_start(index);
            let filled = table[start].min(WINDOW as u64) as usize;
            values.sample_window(dispatch.switch, table[start], &table[start + 1..][..filled]);
        }
    }

    fn buckets_start(&self, index: usize) -> usize {
        self.ring_start(self.watched.len()) + index * 2 * BUCKETS
    }

    /// After each window comes a word for the operands that fall outside it.
    fn window_start(&self, index: usize) -> usize {
        self.buckets_start(self.roots.len()) + index * (WINDOW + 2)
    }

    fn ring_start(&self, index: usize) -> usize {
        self.counters() + index * Self::CALL_WORDS
    }

    /// Each node of the forest but the roots, after its parent, with the index of the derived link that joins them.
    fn forest(&self) -> Vec<(usize, usize)> {
        // Peels leaves. A node's remaining links are known by their number and the exclusive or of their indices.
        let mut remaining = vec![(0, 0); self.nodes];
        for (index, link) in self.derived.iter().enumerate() {
            for end in [link.from, link.to] {
                let (degree, indices) = &mut remaining[end as usize];
                (*degree, *indices) = (*degree + 1, *indices ^ index);
            }
        }
        let mut order = Vec::with_capacity(self.derived.len());
        for leaf in 0..self.nodes {
            let mut node = leaf;
            while node != OUTSIDE && remaining[node].0 == 1 {
                let (_, index) = std::mem::take(&mut remaining[node]);
                order.push((node, index));
                node = self.derived[index].other_end(node);
                remaining[node] = (remaining[node].0 - 1, remaining[node].1 ^ index);
            }
        }
        order.reverse();
        order
    }
}

impl Link {
    fn other_end(&self, node: usize) -> usize {
        (self.from ^ self.to) as usize ^ node
    }
}
