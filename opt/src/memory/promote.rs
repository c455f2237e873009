//! Slot promotion: a slot that is only ever loaded and stored whole, as one type, becomes SSA values.
//!
//! A function that calls `setjmp` keeps its slots, as they must hold their latest values after a `longjmp`.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use samovar_ir::{Block, Constant, Editor, Flags, Inst, Opcode, SecondaryMap, Slot, Type, Value};

use super::frontiers::Frontiers;
use crate::analysis::calls_returns_twice;
use crate::{Changed, Context};

/// What one slot's uses come to.
#[derive(Clone, Default)]
struct Variable {
    ty: Option<Type>,
    is_mixed: bool,
    /// Its loads, stores and lifetime markers, in layout order.
    accesses: Vec<Inst>,
}

/// The value that each load gives, which may be the result of another such load.
type Loaded = SecondaryMap<Value, Option<Value>>;

pub fn promote_slots(func: &mut Editor, cx: &mut Context) -> Changed {
    let promoted = promote(func);
    if promoted > 0 {
        cx.applied(func, func.entry(), format_args!("promoted {promoted} slots"));
    }
    (promoted > 0).into()
}

/// Promotes what can be, and says how many slots that was.
pub(super) fn promote(func: &mut Editor) -> usize {
    if func.used_slots().next().is_none() || calls_returns_twice(func) {
        return 0;
    }
    let variables = find_variables(func);
    let (mut loaded, frontiers) = (Loaded::new(), OnceCell::new());
    for variable in &variables {
        if let Some(ty) = variable.ty {
            connect_loads(func, ty, &variable.accesses, &frontiers, &mut loaded);
        }
    }
    for &inst in variables.iter().flat_map(|variable| &variable.accesses) {
        match func[inst].opcode {
            Opcode::Load => func.replace(inst, resolve(&mut loaded, func.result(inst))),
            _ => func.remove(inst),
        }
    }
    variables.len()
}

fn find_variables(func: &Editor) -> Vec<Variable> {
    let mut variables: SecondaryMap<Slot, Variable> = SecondaryMap::new();
    for inst in func.all_insts() {
        let data = &func[inst];
        let Some(slot) = data.args.first().and_then(|&address| func.as_slot(address)) else { continue };
        let ty = match data.opcode {
            _ if data.flags.contains(Flags::VOLATILE) => continue,
            Opcode::Load => Some(data.ty),
            Opcode::Store => Some(func.ty(data.args[1])),
            Opcode::LifetimeStart | Opcode::LifetimeEnd => None,
            _ => continue,
        };
        let variable = &mut variables[slot];
        variable.is_mixed |= ty.is_some_and(|ty| *variable.ty.get_or_insert(ty) != ty);
        variable.accesses.push(inst);
    }
    let promotable = variables.iter_mut().filter(|(slot, variable)| {
        let accesses = variable.accesses.len();
        accesses > 0 && !variable.is_mixed && accesses == func.use_count(func.slot_address(*slot))
    });
    promotable.map(|(_, variable)| std::mem::take(variable)).collect()
}

fn connect_loads(
    func: &mut Editor,
    ty: Type,
    accesses: &[Inst],
    frontiers: &OnceCell<Option<Frontiers>>,
    loaded: &mut Loaded,
) {
    let mut at_end: FxHashMap<Block, Value> = FxHashMap::default();
    let (mut open_loads, mut open_blocks) = (Vec::new(), Vec::new());
    for &inst in accesses {
        let block = func.block_of(inst);
        match func[inst].opcode {
            Opcode::Store => _ = at_end.insert(block, func[inst].args[1]),
            Opcode::LifetimeStart => _ = at_end.insert(block, func.constant(Constant::Undef(ty))),
            Opcode::Load => {
                let value = at_end.get(&block).copied();
                loaded[func.result(inst)] = value;
                if value.is_none() {
                    open_loads.push(inst);
                    open_blocks.push(block);
                }
            }
            _ => {}
        }
    }
    if open_loads.is_empty() {
        return;
    }
    let values = match frontiers.get_or_init(|| Frontiers::new(func)) {
        Some(frontiers) => frontiers.values_on_entry(func, ty, &at_end, &open_blocks),
        None => func.values_on_entry(ty, |block| at_end.get(&block).copied(), &open_blocks),
    };
    for (load, value) in open_loads.into_iter().zip(values) {
        loaded[func.result(load)] = Some(value);
    }
}

fn resolve(loaded: &mut Loaded, load: Value) -> Value {
    let mut root = load;
    while let Some(next) = loaded[root] {
        root = next;
    }
    let mut step = load;
    while step != root {
        step = loaded[step].replace(root).unwrap_or(root);
    }
    root
}
