//! What the page shows of the whole program: its functions, their calls, and what the engine did to them.

use std::cmp::Reverse;

use indexmap::IndexMap;
use samovar_ir::analysis::CallGraph;
use samovar_ir::{Constant, Function, Module, Observed, Quality, Symbol};
use samovar_opt::PASSES;
use samovar_profile::ProfileFile;
use serde::Serialize;

use super::{readable, whole};

const MAX_FUNCTIONS: usize = 2000;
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

/// The functions that have counts from `profile`, by falling number of instructions run.
pub fn hottest<'a>(module: &'a Module, profile: &ProfileFile) -> Vec<Body<'a>> {
    let symbols = profile.function_names().filter_map(|name| module.lookup(name));
    let bodies = symbols.filter_map(|symbol| Some((symbol, module.function(symbol)?)));
    let mut counted: Vec<Body> = bodies.filter(|&body| profile.annotate(module, body).is_ok()).collect();
    counted.sort_by_cached_key(|&(_, func)| Reverse(whole(func.work())));
    counted
}

impl<'a> Overview<'a> {
    pub fn new(title: &'a str, module: &Module, profile: &'a ProfileFile, hottest: &[Body]) -> Overview<'a> {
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
