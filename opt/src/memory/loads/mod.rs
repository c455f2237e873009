//! Load elimination: a load takes its value from the stores, loads and fills that come before it on every path.
//!
//! Where the value is known on the hot paths only, the other paths get a load of their own. Addresses are followed
//! back through block parameters, so a value stored in one iteration of a loop reaches the next.

mod events;
mod region;

use rustc_hash::FxHashMap;
use samovar_ir::{Block, Editor, Effects, Inst, InstData, Opcode, Value};

use self::events::{Events, Scan, drop_poison_promises};
use self::region::{Region, Reload};
use crate::analysis::Place;
use crate::{Budget, Changed, Context};

pub fn forward_loads(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut changed = load_before_selects(func, cx);
    let mut events = Events::new(func, cx);
    let mut budget = Budget::for_growth(func, cx.limits.reload_growth);
    for &block in func.order().blocks() {
        for (position, load) in events.loads(func, block) {
            let place = events.aliases.place(func, load).expect("a load has a place");
            if let Some(value) = known_value(func, &mut events, (load, position), place, &mut budget, cx) {
                events.replace(func, load, value);
                cx.applied(func, block, format_args!("removed a load whose value is known"));
                changed = Changed::Yes;
            }
        }
    }
    changed
}

fn known_value(
    func: &mut Editor,
    events: &mut Events,
    (load, position): (Inst, usize),
    mut place: Place,
    budget: &mut Budget,
    cx: &mut Context,
) -> Option<Value> {
    let (block, ty) = (func.block_of(load), func[load].ty);
    let has_run = func.count(block).value > 0.0;
    let mut steps = if has_run { cx.limits.memory_search } else { cx.limits.memory_search / 8 };
    match events.scan(func, block, position, &mut place, ty, &mut steps) {
        Scan::Found(source) => return Some(events.value(func, source, load, load)),
        Scan::Lost => return None,
        Scan::Untouched => {}
    }
    let plan = Region::explore(func, events, (load, position), place, steps).plan(func, events)?;
    let cost: f64 = plan.reloads.iter().map(|reload| func.edge_count(reload.edge).value).sum();
    let is_cheaper = cost < func.count(block).value * cx.limits.reload_share && plan.reloads.len() <= cx.limits.reloads;
    let is_worth = plan.reloads.is_empty() || is_cheaper && budget.spend(plan.reloads.len());
    if !is_worth {
        cx.declined(func, block, format_args!("kept a load: its value is known on too few of the paths to it"));
        return None;
    }
    let mut at_end: FxHashMap<Block, Value> = FxHashMap::default();
    for (block, source) in plan.sources {
        at_end.insert(block, events.value(func, source, load, func.terminator(block)));
    }
    for reload in plan.reloads {
        let added = add_reload(func, load, &reload);
        drop_poison_promises(func, added);
        events.append(func, added);
        at_end.insert(func.block_of(added), func.result(added));
    }
    func.values_on_entry(ty, |block| at_end.get(&block).copied(), &[block]).pop()
}

fn add_reload(func: &mut Editor, load: Inst, reload: &Reload) -> Inst {
    let source = func.source(reload.edge);
    let is_jump = func[func.terminator(source)].opcode == Opcode::Jump;
    let block = if is_jump { source } else { func.split_edge(reload.edge) };
    let mut data = if reload.is_speculative { without_promises(&func[load]) } else { func[load].clone() };
    data.access_mut().expect("a load is an access").scopes =
        reload.place.scopes.clone().filter(|_| !reload.is_speculative);
    let mut at = func.at_end(block);
    data.args[0] = reload.place.address.build(&mut at);
    let value = at.add(data);
    func.as_inst(value).expect("the load was just added")
}

fn without_promises(load: &InstData) -> InstData {
    let mut copy = load.clone();
    copy.drop_conditional_promises();
    copy
}

/// Turns a load from one of two slots, as `std::min` leaves, into a choice between two loads.
fn load_before_selects(func: &mut Editor, cx: &Context) -> Changed {
    let aliases = crate::analysis::Aliases::new(func, cx);
    let choice = |load: Inst| {
        let is_plain_load = func[load].opcode == Opcode::Load && !func.effects(load).contains(Effects::ORDERED);
        let select = func.as_inst(*func[load].args.first().filter(|_| is_plain_load)?)?;
        let arms = func[select].args.get(1..).filter(|_| func[select].opcode == Opcode::Select)?;
        let places = || arms.iter().map(|&arm| aliases.place_at(func, arm, Some(func[load].ty.store_size())));
        let has_slot = places().any(|place| matches!(place.object, crate::analysis::Object::Slot(_)));
        (has_slot && places().all(|place| aliases.is_dereferenceable(func, &place))).then_some((load, select))
    };
    let found: Vec<(Inst, Inst)> = func.all_insts().filter_map(choice).collect();
    for &(load, select) in &found {
        let (template, mut choice) = (without_promises(&func[load]), func[select].clone());
        for arm in &mut choice.args[1..] {
            *arm = func.before(load).add(InstData { args: [*arm][..].into(), observed: None, ..template.clone() });
        }
        func.rewrite(load, InstData { ty: template.ty, ..choice });
    }
    (!found.is_empty()).into()
}
