//! The blocks between a load and what last told its place's value, on every path to it.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use samovar_ir::{Block, Def, Edge, Editor, Function, Inst, Value};

use super::events::{Events, Scan, Source};
use crate::analysis::{Aliases, Base, Place};

/// A block through which the place keeps its value, so that its predecessors are asked in turn.
struct Open {
    /// The place, as it is named on entry.
    place: Place,
    /// What each edge brings.
    inputs: Vec<(Edge, Input)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Known(Source),
    Unknown,
    /// Whatever the open block of that index is entered with.
    Through(usize),
}

/// The open blocks; the load's own is the first.
pub struct Region {
    open: IndexMap<Block, Open, FxBuildHasher>,
    /// The load's position among the events of its block.
    position: usize,
}

/// A load to add on an edge.
pub struct Reload {
    pub edge: Edge,
    pub place: Place,
    /// Whether it may run when the original would not.
    pub is_speculative: bool,
}

/// How to make a load's value known on every path.
#[derive(Default)]
pub struct Plan {
    /// The blocks at whose end it is known already.
    pub sources: IndexMap<Block, Source, FxBuildHasher>,
    pub reloads: Vec<Reload>,
}

impl Region {
    /// Searches back from the start of the block of `load`, for at most `steps`.
    pub fn explore(
        func: &Editor,
        events: &mut Events,
        (load, position): (Inst, usize),
        place: Place,
        mut steps: usize,
    ) -> Region {
        let home = func.block_of(load);
        let mut open = IndexMap::<_, _, FxBuildHasher>::from_iter([(home, Open { place, inputs: Vec::new() })]);
        let mut ends: IndexMap<Block, (Place, Input), FxBuildHasher> = IndexMap::default();
        let mut next = 0;
        while let Some((&block, Open { place, .. })) = open.get_index(next) {
            let Some(left) = steps.checked_sub(func.preds(block).len()) else { break };
            steps = left;
            let named =
                func.preds(block).iter().map(|&edge| Some((edge, translate(func, &events.aliases, place, edge)?)));
            for (edge, at_end) in named.collect::<Option<Vec<_>>>().unwrap_or_default() {
                let source = func.source(edge);
                let (asked, input) = ends.entry(source).or_insert_with(|| {
                    let mut place = at_end.clone();
                    let input =
                        match events.scan(func, source, events.end(source), &mut place, func[load].ty, &mut steps) {
                            Scan::Found(Source::Access(inst, _)) if inst == load => Input::Through(0),
                            Scan::Found(source) => Input::Known(source),
                            Scan::Untouched if source != home => {
                                Input::Through(open.insert_full(source, Open { place, inputs: Vec::new() }).0)
                            }
                            _ => Input::Unknown,
                        };
                    (at_end.clone(), input)
                });
                open[next].inputs.push((edge, if *asked == at_end { *input } else { Input::Unknown }));
            }
            next += 1;
        }
        Region { open, position }
    }

    /// Where the value comes from, if it is known on some path and can be loaded on the others.
    pub fn plan(&self, func: &Function, events: &Events) -> Option<Plan> {
        let is_partly_known = self.spread(|open| open.inputs.iter().any(|(_, input)| matches!(input, Input::Known(_))));
        if !is_partly_known[0] {
            return None;
        }
        let has_gap =
            self.spread(|open| open.inputs.is_empty() || open.inputs.iter().any(|&(_, input)| input == Input::Unknown));
        let is_anticipated = self.anticipated(func, events);
        let can_load =
            |index: usize| is_anticipated[index] || events.aliases.is_dereferenceable(func, &self.open[index].place);
        let is_usable = |index: usize| is_partly_known[index] && (!has_gap[index] || can_load(index));
        let (mut plan, mut seen) = (Plan::default(), FxHashSet::from_iter([0]));
        let mut pending = vec![Some(0).filter(|&home| is_usable(home))?];
        while let Some(index) = pending.pop() {
            for &(edge, input) in &self.open[index].inputs {
                match input {
                    Input::Known(source) => _ = plan.sources.insert(func.source(edge), source),
                    Input::Through(earlier) if is_usable(earlier) => {
                        pending.extend(seen.insert(earlier).then_some(earlier))
                    }
                    _ => {
                        let place = translate(func, &events.aliases, &self.open[index].place, edge)?;
                        plan.reloads.push(Reload { edge, place, is_speculative: !is_anticipated[index] });
                    }
                }
            }
        }
        Some(plan).filter(|plan| !plan.sources.is_empty())
    }

    /// For each open block, whether `seed` accepts it or one that it is reached through.
    fn spread(&self, seed: impl Fn(&Open) -> bool) -> Vec<bool> {
        let seeds = self.open.values().map(seed).collect();
        self.close(seeds, |index, marks| {
            self.open[index].inputs.iter().any(|&(_, input)| matches!(input, Input::Through(earlier) if marks[earlier]))
        })
    }

    /// For each open block, whether the load is sure to follow once it is entered.
    fn anticipated(&self, func: &Function, events: &Events) -> Vec<bool> {
        let mut seeds = vec![false; self.open.len()];
        seeds[0] = self.open.first().is_some_and(|(&home, _)| events.always_reaches(home, self.position));
        self.close(seeds, |index, marks| {
            let (&block, _) = self.open.get_index(index).expect("the index is of an open block");
            let leads_to_load = |&edge: &Edge| {
                let onward = self.open.get_full(&func.target(edge));
                onward
                    .is_some_and(|(next, _, open)| marks[next] && open.inputs.contains(&(edge, Input::Through(index))))
            };
            index > 0 && events.always_reaches(block, events.end(block)) && func.succs(block).iter().all(leads_to_load)
        })
    }

    /// Marks open blocks for as long as `follows` accepts more. Sweeps go both ways, so that few are needed.
    fn close(&self, mut marks: Vec<bool>, follows: impl Fn(usize, &[bool]) -> bool) -> Vec<bool> {
        let mut has_grown = marks.contains(&true);
        while std::mem::take(&mut has_grown) {
            for index in (0..marks.len()).rev().chain(0..marks.len()) {
                if !marks[index] && follows(index, &marks) {
                    (marks[index], has_grown) = (true, true);
                }
            }
        }
        marks
    }
}

/// `place`, which is named on entry to the target of `edge`, as it is named at the end of the source.
fn translate(func: &Function, aliases: &Aliases, place: &Place, edge: Edge) -> Option<Place> {
    let argument = |value| match func.def(value) {
        Def::Param(block, index) if block == func.target(edge) => Some(func.edge_args(edge)[index]),
        _ => None,
    };
    let mut place = place.clone();
    if place.address.values().any(|value| argument(value) == Some(Value::OUTCOME)) {
        return None;
    }
    if let Base::Value(base) = place.address.base
        && let Some(pointer) = argument(base)
    {
        place.object = aliases.object(func, pointer);
    }
    if place.address.values().any(|value| argument(value).is_some()) {
        place.address = place.address.substitute(func, argument);
    }
    Some(place)
}
