//! Minimum-cost circulation: the cheapest way to bend counts until as much leaves each node as enters it.
//!
//! Surpluses move to deficits along successive shortest paths. Each search stops at the nearest deficit, so nearly
//! balanced counts cost little, and a budget keeps the worst case in proportion to the network.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How many arcs the searches may look at, for each arc of the network.
const STEPS_PER_ARC: usize = 2000;

/// Up to each multiple of a rough measurement, the cost of one more unit as a share of `raise`.
///
/// It follows `1 - 1 / multiple`, the slope of a Poisson likelihood, so that several measurements of one flow are
/// averaged. With a single price for each direction, the flow would equal one of them.
const GRADES: [(f64, f64); 8] =
    [(0.3, -5.7), (0.6, -1.2), (0.85, -0.4), (1.0, -0.05), (1.2, 0.05), (1.7, 0.3), (3.0, 0.55), (f64::INFINITY, 0.75)];

/// An arc whose flow would like to be `wanted`. No flow is ever negative.
#[derive(Clone, Copy, Debug)]
pub struct Arc {
    pub from: usize,
    pub to: usize,
    /// The first guess. It must cost nothing: it may differ from `wanted` only in a direction that is free.
    pub flow: i64,
    pub wanted: i64,
    /// The cost of each unit above `wanted`.
    pub raise: i64,
    /// The cost of each unit below `wanted`.
    pub lower: i64,
    /// Whether `wanted` is a rough measurement, so that the cost of a unit grows with the distance as [`GRADES`] says.
    pub is_rough: bool,
}

impl Arc {
    /// An arc that starts at `wanted`.
    pub fn new(from: usize, to: usize, wanted: i64, raise: i64, lower: i64) -> Arc {
        Arc { from, to, flow: wanted, wanted, raise, lower, is_rough: false }
    }

    /// Where a push from `node` along or against the arc arrives, its cost a unit, and how many units have that cost.
    fn residual(&self, node: usize) -> (usize, i64, i64) {
        if self.is_rough {
            return self.graded_residual(node);
        }
        match (node == self.from, self.flow - self.wanted) {
            (true, surplus @ ..0) => (self.to, -self.lower, -surplus),
            (true, _) => (self.to, self.raise, i64::MAX),
            (false, surplus @ 1..) => (self.from, -self.raise, surplus),
            (false, _) => (self.from, self.lower, self.flow),
        }
    }

    fn graded_residual(&self, node: usize) -> (usize, i64, i64) {
        let is_along = node == self.from;
        let mut start = 0;
        for (multiple, share) in GRADES {
            let (end, cost) = ((self.wanted.max(1) as f64 * multiple) as i64, (self.raise as f64 * share) as i64);
            match is_along {
                true if self.flow < end => return (self.to, cost, end - self.flow),
                false if self.flow <= end => return (self.from, -cost, self.flow - start),
                _ => start = end,
            }
        }
        unreachable!("the last grade has no end")
    }
}

/// Changes the flows of `arcs` into a circulation of least cost, or as far towards one as the budget allows.
pub fn balance(nodes: usize, arcs: &mut [Arc]) {
    let mut network = Network { nodes: vec![Node::default(); nodes], budget: arcs.len() * STEPS_PER_ARC, arcs };
    for (index, arc) in network.arcs.iter().enumerate().filter(|(_, arc)| arc.from != arc.to) {
        for (end, flow) in [(arc.from, -arc.flow), (arc.to, arc.flow)] {
            network.nodes[end].surplus += flow;
            network.nodes[end].arcs.push(index);
        }
    }
    for source in 0..nodes {
        while network.nodes[source].surplus > 0 {
            let Some(sink) = network.nearest_deficit(source) else { return };
            network.push(source, sink);
        }
    }
}

struct Network<'a> {
    arcs: &'a mut [Arc],
    nodes: Vec<Node>,
    budget: usize,
}

#[derive(Clone, Default)]
struct Node {
    arcs: Vec<usize>,
    surplus: i64,
    /// Keeps every residual cost from being negative, as Dijkstra's search needs.
    potential: i64,
    /// The distance in the search that is under way.
    distance: Option<i64>,
    /// The arc by which the last search came here, and from which node.
    via: (usize, usize),
}

impl Network<'_> {
    fn nearest_deficit(&mut self, source: usize) -> Option<usize> {
        // Ties go to the node that was reached first, which keeps the search close to home where costs are zero.
        let mut reached = vec![source];
        let mut queue = BinaryHeap::from([Reverse((0, 0))]);
        self.nodes[source].distance = Some(0);
        let (sink, radius) = loop {
            let Reverse((distance, turn)) = queue.pop()?;
            let node = reached[turn];
            if self.nodes[node].surplus < 0 {
                break (node, distance);
            }
            if self.nodes[node].distance == Some(distance) {
                self.budget = self.budget.checked_sub(self.nodes[node].arcs.len())?;
                self.relax(node, distance, |next, distance| {
                    queue.push(Reverse((distance, reached.len())));
                    reached.push(next);
                });
            }
        };
        for node in reached {
            let node = &mut self.nodes[node];
            node.potential += node.distance.take().map_or(0, |distance| distance.min(radius) - radius);
        }
        Some(sink)
    }

    fn relax(&mut self, node: usize, distance: i64, mut improved: impl FnMut(usize, i64)) {
        for position in 0..self.nodes[node].arcs.len() {
            let arc = self.nodes[node].arcs[position];
            let (next, cost, room) = self.arcs[arc].residual(node);
            let through = distance + cost + self.nodes[node].potential - self.nodes[next].potential;
            if room > 0 && self.nodes[next].distance.is_none_or(|known| through < known) {
                (self.nodes[next].distance, self.nodes[next].via) = (Some(through), (arc, node));
                improved(next, through);
            }
        }
    }

    /// Moves as much as it can along the path that the last search found.
    fn push(&mut self, source: usize, sink: usize) {
        let step_into = |node: usize| (node != source).then(|| self.nodes[node].via);
        let path = std::iter::successors(step_into(sink), |&(_, from)| step_into(from));
        let room = path.clone().map(|(arc, from)| self.arcs[arc].residual(from).2);
        let amount = room.fold(self.nodes[source].surplus.min(-self.nodes[sink].surplus), i64::min);
        for (arc, from) in path {
            self.arcs[arc].flow += if self.arcs[arc].from == from { amount } else { -amount };
        }
        self.nodes[source].surplus -= amount;
        self.nodes[sink].surplus += amount;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NODES: usize = 4;

    fn cost(arcs: &[Arc]) -> i64 {
        arcs.iter().map(|arc| (arc.raise * (arc.flow - arc.wanted)).max(arc.lower * (arc.wanted - arc.flow))).sum()
    }

    fn is_circulation(arcs: &[Arc]) -> bool {
        let surplus =
            |node| arcs.iter().map(move |arc| arc.flow * (i64::from(arc.to == node) - i64::from(arc.from == node)));
        arcs.iter().all(|arc| arc.flow >= 0) && (0..NODES).all(|node| surplus(node).sum::<i64>() == 0)
    }

    /// The least cost of a circulation with small flows, by trying them all.
    fn least_cost(arcs: &mut [Arc], fixed: usize) -> Option<i64> {
        if fixed == arcs.len() {
            return is_circulation(arcs).then(|| cost(arcs));
        }
        let try_flow = |flow| {
            arcs[fixed].flow = flow;
            least_cost(arcs, fixed + 1)
        };
        (0..=5).filter_map(try_flow).min()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_circulation_is_cheaper(arcs in prop::collection::vec((0..NODES, 0..NODES, 0..4i64, 0..9i64, 0..9i64), 6)) {
            let mut arcs: Vec<Arc> = arcs.into_iter().map(|arc| Arc::new(arc.0, arc.1, arc.2, arc.3, arc.4)).collect();
            balance(NODES, &mut arcs);
            prop_assert!(is_circulation(&arcs));
            prop_assert!(Some(cost(&arcs)) <= least_cost(&mut arcs, 0));
        }
    }
}
