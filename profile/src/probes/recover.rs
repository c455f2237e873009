//! Recovering every count from the counters.
//!
//! Where flow is conserved the forest gives them exactly. Where it is not, because of live frames, `longjmp`,
//! exceptions or races, the counts are the cheapest explanation: frames that stopped, or else counters that are off.

use samovar_ir::analysis::Order;
use samovar_ir::{Block, Function, Quality};

use super::plan::node_of;
use super::{Link, OUTSIDE, Probes, Site};
use crate::Profile;
use crate::network::{self, Arc};

// What each explanation costs, for one frame or one count.
const STOP_AT_HEADER: i64 = 15;
const STOP_AT_CALL: i64 = 20;
const STOP_ELSEWHERE: i64 = 30;
const CYCLE_NEVER_ENTERED: i64 = 50;
const WRONG_EDGE: i64 = 100;
const WRONG_EXIT: i64 = 1_000;
const WRONG_ENTRY: i64 = 10_000;
const WRONG_HEADER: i64 = 100_000;

impl Probes {
    /// The profile of `func`, the planned body, that `table` shows.
    pub fn recover(&self, func: &Function, table: &[u64]) -> Profile {
        if self.is_sampled() {
            return self.infer(func, table);
        }
        // No real counter comes near this limit, below which no sum overflows.
        let limit = (i64::MAX / 8) as u64 / (self.counted.len() + self.derived.len()) as u64;
        let mut flows: Vec<i64> = table[..self.counted.len()].iter().map(|&count| count.min(limit) as i64).collect();
        let is_conserved = self.derive(&mut flows);
        let mut profile = Profile::new(Quality::Measured);
        if !is_conserved {
            flows.iter_mut().for_each(|flow| *flow = (*flow).clamp(0, limit as i64));
            self.explain(func, &mut flows);
        }
        for (link, flow) in self.links().zip(flows) {
            match link.site {
                Site::Entry => profile.entries = flow as u64,
                Site::Edge(edge) => profile.edges[edge] = flow as u64,
                Site::Header(_) | Site::Exit(_) => {}
            }
        }
        profile.with_block_counts(func)
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.counted.iter().chain(&self.derived)
    }

    /// Appends the flows of the derived links to those of the counted ones, and says whether they are a circulation.
    fn derive(&self, flows: &mut Vec<i64>) -> bool {
        let mut surplus = vec![0; self.nodes];
        for (link, flow) in self.counted.iter().zip(&*flows) {
            surplus[link.from as usize] -= flow;
            surplus[link.to as usize] += flow;
        }
        flows.resize(self.counted.len() + self.derived.len(), 0);
        for (node, index) in self.forest().into_iter().rev() {
            let (link, passed_on) = (self.derived[index], std::mem::take(&mut surplus[node]));
            surplus[link.other_end(node)] += passed_on;
            flows[self.counted.len() + index] = if link.from as usize == node { passed_on } else { -passed_on };
        }
        surplus.iter().all(|&left| left == 0) && flows.iter().all(|&flow| flow >= 0)
    }

    /// Changes `flows` so that no more leaves any block than enters it.
    fn explain(&self, func: &Function, flows: &mut [i64]) {
        let arc = |(index, (link, &flow)): (usize, (&Link, &i64))| {
            let cost = if index < self.counted.len() { cost_of_changing(link.site) } else { 0 };
            Arc::new(link.from as usize, link.to as usize, flow, cost, cost)
        };
        let mut arcs: Vec<Arc> = self.links().zip(&*flows).enumerate().map(arc).collect();
        self.add_entrances(func, &mut arcs);
        for block in func.blocks().filter(|&block| !func.succs(block).is_empty()) {
            let (node, cost) = self.stop_in(func, block, flows);
            arcs.push(Arc::new(node, OUTSIDE, 0, cost, 0));
        }
        network::balance(self.nodes + self.headers, &mut arcs);
        flows.iter_mut().zip(arcs).for_each(|(flow, arc)| *flow = arc.flow);
    }

    /// Leads the forward edges into each header through one arc, which wants flow if the header ran.
    fn add_entrances(&self, func: &Function, arcs: &mut Vec<Arc>) {
        let order = Order::new(func);
        let mut entrances: Vec<Arc> = (1..=self.headers)
            .map(|word| {
                Arc::new(self.nodes + word - 1, arcs[word].from, arcs[word].flow.min(1), 0, CYCLE_NEVER_ENTERED)
            })
            .collect();
        for (link, arc) in self.links().zip(arcs.iter_mut()) {
            if let Site::Edge(edge) = link.site
                && let Some(word) = self.header_word(func.target(edge))
                && !order.is_retreating(func, edge)
            {
                let entrance = &mut entrances[word - 1];
                (arc.to, entrance.flow) = (entrance.from, entrance.flow.max(arc.flow));
            }
        }
        arcs.extend(entrances);
    }

    /// The node at which a frame stops in `block`, and the cost of that. The hottest loop is the likeliest place.
    fn stop_in(&self, func: &Function, block: Block, flows: &[i64]) -> (usize, i64) {
        if let Some(word) = self.header_word(block) {
            let digits = flows[word].checked_ilog10().unwrap_or(0);
            return (self.counted[word].to as usize, (STOP_AT_HEADER - i64::from(digits)).max(1));
        }
        let has_call = func.insts(block).any(|inst| func[inst].call().is_some());
        (node_of(block) as usize, if has_call { STOP_AT_CALL } else { STOP_ELSEWHERE })
    }
}

fn cost_of_changing(site: Site) -> i64 {
    match site {
        Site::Entry => WRONG_ENTRY,
        Site::Header(_) => WRONG_HEADER,
        Site::Exit(_) => WRONG_EXIT,
        Site::Edge(_) => WRONG_EDGE,
    }
}
