//! How each slot of a running frame gets to the continuation.
//!
//! A slot of the continuation's own can still be split, promoted and told apart from other memory, so only slots
//! whose address matters are left in the old frame.
//!
//! In that frame, slots whose lifetimes never overlap may share a place. Only those that are sure to be alive at one
//! point are sure to be apart.

use rustc_hash::FxHashSet;
use samovar_ir::{Block, Constant, Def, Edge, Editor, EntitySet, Flags, Inst, Opcode, User, Value};

/// Larger slots stay where they are, as a copy would cost time at each entry and stack in each frame.
const LARGEST_COPY: u64 = 4096;

/// What becomes of one slot.
pub enum Passing {
    /// Its lifetime has not begun, so a new slot will do.
    Fresh,
    /// Its contents move to a new slot. These values point into it.
    Copied(FxHashSet<Value>),
    /// It stays in the old frame.
    ByAddress,
}

/// Whether a slot is in use at some point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Dead,
    Alive,
    /// That depends on the way there.
    Unknown,
}

/// Decides how the slot at `address` is passed at `header`, where `live` are the live values.
pub fn choose_passing(func: &Editor, address: Value, header: Block, live: &[Value]) -> Passing {
    if is_fresh_at(func, address, header, live) {
        return Passing::Fresh;
    }
    let (pointers, escapes) = pointers_into(func, address);
    let size = func[func.as_slot(address).expect("the address is a slot's")].size;
    if escapes || size > LARGEST_COPY { Passing::ByAddress } else { Passing::Copied(pointers) }
}

/// Whether nothing that reaches `header` depends on the slot's contents or address.
pub fn is_fresh_at(func: &Editor, address: Value, header: Block, live: &[Value]) -> bool {
    life_at(func, address, header) == Life::Dead && !feeds_any(func, address, live)
}

/// Whether one of `live` is computed from `address`, as happens when arithmetic is hoisted out of a lifetime.
fn feeds_any(func: &Editor, address: Value, live: &[Value]) -> bool {
    let (mut fed, mut pending) = (FxHashSet::default(), vec![address]);
    while let Some(value) = pending.pop() {
        for user in func.users(value) {
            let results = match user {
                User::Inst(inst) if func.effects(inst).is_pure() => vec![func.result(inst)],
                User::Inst(_) => continue,
                User::Edge(edge) => receivers(func, edge, value).collect(),
            };
            pending.extend(results.into_iter().filter(|&result| fed.insert(result)));
        }
    }
    live.iter().any(|value| fed.contains(value))
}

/// The parameters to which `edge` passes `value`.
pub fn receivers(func: &Editor, edge: Edge, value: Value) -> impl Iterator<Item = Value> {
    let pairs = func.edge_args(edge).iter().zip(func.params(func.target(edge)));
    pairs.filter(move |&(&arg, _)| arg == value).map(|(_, &param)| param)
}

/// The `lifetime.start` and `lifetime.end` instructions of the slot at `address`.
pub fn lifetime_markers(func: &Editor, address: Value) -> Vec<Inst> {
    let insts =
        func.users(address).into_iter().filter_map(|user| if let User::Inst(inst) = user { Some(inst) } else { None });
    insts.filter(|&inst| func[inst].opcode.is_lifetime_marker()).collect()
}

/// Makes the slot at `address` live for the whole frame, as it must if another function is to begin its lifetime.
pub fn drop_lifetime_markers(func: &mut Editor, address: Value) {
    lifetime_markers(func, address).into_iter().for_each(|marker| func.remove(marker));
}

/// Whether the slot at `address` is in use at the start of `header`. One without a `lifetime.start` always is.
pub fn life_at(func: &Editor, address: Value, header: Block) -> Life {
    let markers = lifetime_markers(func, address);
    let is_start = |inst: Inst| func[inst].opcode == Opcode::LifetimeStart;
    if !markers.iter().copied().any(is_start) {
        return Life::Alive;
    }
    let marked: FxHashSet<Block> = markers.iter().map(|&inst| func.block_of(inst)).collect();
    let is_marker = |&inst: &Inst| func[inst].opcode.is_lifetime_marker() && func[inst].args[0] == address;
    let (mut pending, mut seen): (Vec<Block>, _) = (func.sources(header).collect(), EntitySet::new());
    let (mut may_be_alive, mut may_be_dead) = (false, false);
    while let Some(block) = pending.pop() {
        if !seen.insert(block) {
            continue;
        }
        match marked.contains(&block).then(|| func.insts_rev(block).find(is_marker)).flatten() {
            Some(last) if is_start(last) => may_be_alive = true,
            None if block != func.entry() => pending.extend(func.sources(block)),
            _ => may_be_dead = true,
        }
    }
    match (may_be_alive, may_be_dead) {
        (false, _) => Life::Dead,
        (true, false) => Life::Alive,
        (true, true) => Life::Unknown,
    }
}

/// The values that may point into the slot, and whether any use of them could tell it from a copy.
fn pointers_into(func: &Editor, address: Value) -> (FxHashSet<Value>, bool) {
    let mut pointers = FxHashSet::from_iter([address]);
    let mut pending = vec![address];
    // Values that are compared or merged with a pointer into the slot, and so must point into it too.
    let mut companions = Vec::new();
    let mut escapes = false;
    while let Some(pointer) = pending.pop() {
        let mut derive = |value| pending.extend(pointers.insert(value).then_some(value));
        if let Def::Param(block, index) = func.def(pointer) {
            companions.extend(func.incoming(block, index));
        }
        for user in func.users(pointer) {
            let inst = match user {
                User::Inst(inst) => inst,
                User::Edge(edge) => {
                    receivers(func, edge, pointer).for_each(&mut derive);
                    continue;
                }
            };
            let data = &func[inst];
            match data.opcode {
                Opcode::Offset | Opcode::Freeze => derive(func.result(inst)),
                Opcode::Select => {
                    derive(func.result(inst));
                    companions.extend(&data.args[1..]);
                }
                Opcode::ICmp => companions.extend(&data.args),
                Opcode::Store if data.args[1] == pointer => escapes = true,
                Opcode::Load | Opcode::Store | Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => {
                    escapes |= data.flags.contains(Flags::VOLATILE);
                }
                opcode => escapes |= !opcode.is_lifetime_marker(),
            }
        }
    }
    let is_undefined = |value| matches!(func.as_constant(value), Some(Constant::Undef(_) | Constant::Poison(_)));
    escapes |= companions.into_iter().any(|value| !pointers.contains(&value) && !is_undefined(value));
    (pointers, escapes)
}
