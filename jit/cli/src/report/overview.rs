//! What the page shows of the whole program: its functions, their calls, and what the engine did to them.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::IndexMap;
use samovar_ir::analysis::CallGraph;
use samovar_ir::{Constant, Function, Module, Observed, Quality, Symbol};
use samovar_opt::PASSES;
use samovar_profile::ProfileFile;
use serde::Serialize;

use super::{readable, whole};

const MAX_FUNCTIONS: usize = 2000;
const MAX_LEFT_OUT: usize = 5;
const MAX_CALLS: usize = 10_000;
const MAX_EVENTS: usize = 5000;
const NAME_WIDTH: usize = 1000;

type Body<'a> = (Symbol, &'a Function);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    title: &'a str,
    /// The hottest first. Calls and events refer to them by position.
    functions: Vec<Summary>,
    function_count: usize,
    left_out: Vec<LeftOut>,
    work: u64,
    calls: Vec<Call>,
    events: Vec<Event<'a>>,
    event_count: usize,
    /// What each pass does.
    passes: IndexMap<&'static str, &'static str>,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    calls: u64,
    work: u64,
    size: usize,
    sampled: bool,
}

/// The functions of the profile that have no counts for one reason, and the first few of their names.
#[derive(Serialize)]
struct LeftOut {
    reason: &'static str,
    count: usize,
    names: Vec<String>,
}

#[derive(Serialize)]
struct Call {
    from: usize,
    to: usize,
    count: u64,
    indirect: bool,
}

#[derive(Serialize)]
struct Event<'a> {
    micros: u64,
    kind: &'a str,
    name: String,
    function: Option<usize>,
}

/// What has become of each function of a profile.
pub struct Ranking<'a> {
    /// Those that have their counts, by falling number of instructions run.
    pub hottest: Vec<Body<'a>>,
    /// The names of those that the program does not define.
    pub missing: Vec<&'a str>,
    /// The names of those that have changed since they were profiled.
    changed: Vec<&'a str>,
}

impl<'a> Ranking<'a> {
    /// `module` has been annotated with `profile`, all but its `changed` functions.
    pub fn new(module: &'a Module, profile: &'a ProfileFile, changed: &[Symbol]) -> Ranking<'a> {
        let changed: HashSet<&Symbol> = changed.iter().collect();
        let mut ranking = Ranking { hottest: Vec::new(), missing: Vec::new(), changed: Vec::new() };
        for name in profile.function_names() {
            match module.lookup(name).and_then(|symbol| Some((symbol, module.function(symbol)?))) {
                None => ranking.missing.push(name),
                Some((symbol, _)) if changed.contains(&symbol) => ranking.changed.push(name),
                Some(body) => ranking.hottest.push(body),
            }
        }
        ranking.hottest.sort_by_cached_key(|&(_, func)| Reverse(whole(func.work())));
        ranking
    }
}

impl LeftOut {
    fn new(names: &[&str], reason: &'static str) -> Option<LeftOut> {
        let named = names.iter().take(MAX_LEFT_OUT).map(|name| readable(name, NAME_WIDTH)).collect();
        (!names.is_empty()).then_some(LeftOut { reason, count: names.len(), names: named })
    }
}

impl<'a> Overview<'a> {
    pub fn new(title: &'a str, module: &Module, profile: &'a ProfileFile, ranking: &Ranking) -> Overview<'a> {
        let Ranking { hottest, missing, changed } = ranking;
        let left_out = [LeftOut::new(changed, "changed since the run"), LeftOut::new(missing, "not in these inputs")];
        let listed: IndexMap<Symbol, &Function> = hottest.iter().copied().take(MAX_FUNCTIONS).collect();
        let summary = |(&symbol, func): (&Symbol, &&Function)| Summary {
            name: readable(&module[symbol].name, NAME_WIDTH),
            calls: whole(func.count(func.entry()).value),
            work: whole(func.work()),
            size: func.size(),
            sampled: func.count(func.entry()).quality == Quality::Sampled,
        };
        Overview {
            title,
            functions: listed.iter().map(summary).collect(),
            function_count: hottest.len(),
            left_out: left_out.into_iter().flatten().collect(),
            work: hottest.iter().map(|&(_, func)| whole(func.work())).fold(0, u64::saturating_add),
            calls: calls(&listed),
            events: events(module, profile, &listed),
            event_count: profile.events.len(),
            passes: PASSES.iter().map(|pass| (pass.name, pass.summary)).collect(),
        }
    }
}

/// The commonest calls among the `listed` functions.
fn calls(listed: &IndexMap<Symbol, &Function>) -> Vec<Call> {
    let mut graph = CallGraph::default();
    listed.iter().for_each(|(&symbol, func)| graph.add(symbol, func));
    let direct = graph.calls().map(|call| (call, false));
    let indirect = listed.iter().flat_map(|(&symbol, func)| indirect_calls(symbol, func)).map(|call| (call, true));
    let mut sums: IndexMap<_, f64> = IndexMap::new();
    for ((caller, callee, count), indirect) in direct.chain(indirect).filter(|&((.., count), _)| count > 0.0) {
        if let Some((from, to)) = listed.get_index_of(&caller).zip(listed.get_index_of(&callee)) {
            *sums.entry((from, to, indirect)).or_default() += count;
        }
    }
    sums.sort_by(|_, first, _, second| second.total_cmp(first));
    let call = |((from, to, indirect), count)| Call { from, to, count: whole(count), indirect };
    sums.into_iter().take(MAX_CALLS).map(call).collect()
}

/// The callees that the indirect calls of `func` were seen to have, and how often.
fn indirect_calls(caller: Symbol, func: &Function) -> Vec<(Symbol, Symbol, f64)> {
    let mut calls = Vec::new();
    for inst in func.all_insts().filter(|&inst| func[inst].callee().is_some() && func.direct_callee(inst).is_none()) {
        if let Some(Observed::Values(values)) = func[inst].observed.as_deref() {
            let count = func.count(func.block_of(inst)).value;
            calls.extend(values.iter().filter_map(|(value, share)| match *value {
                Constant::Address(callee, 0) => Some((caller, callee, count * f64::from(*share))),
                _ => None,
            }));
        }
    }
    calls
}

/// In order of time. If there are too many, baseline compilations are the first to go.
fn events<'a>(module: &Module, profile: &'a ProfileFile, listed: &IndexMap<Symbol, &Function>) -> Vec<Event<'a>> {
    let mut events: Vec<_> = profile.events.iter().collect();
    events.sort_by_key(|event| event.kind == "baseline");
    events.truncate(MAX_EVENTS);
    events.sort_by_key(|event| event.at_us);
    let shown = events.into_iter().map(|event| Event {
        micros: event.at_us,
        kind: &event.kind,
        name: readable(&event.function, NAME_WIDTH),
        function: module.lookup(&event.function).and_then(|symbol| listed.get_index_of(&symbol)),
    });
    shown.collect()
}
