//! Atomic operations that are weakened. Each corrected twin strengthens them instead.

use samovar_ir::Opcode::*;
use samovar_ir::Ordering::*;
use samovar_ir::{Detail, Editor, Flags, Inst, Opcode, Ordering};

use super::{following, is_plain, with_opcode};

planted! {
    assert_caught;
    load_only_acquires: Refines, |func, bug| reorder(func, bug, Load, SeqCst, Acquire);
    load_does_not_acquire: Refines, |func, bug| reorder(func, bug, Load, Acquire, Monotonic);
    load_made_plain: Refines, |func, bug| reorder(func, bug, Load, Monotonic, NotAtomic);
    store_only_releases: Refines, |func, bug| reorder(func, bug, Store, SeqCst, Release);
    store_made_plain: Refines, |func, bug| reorder(func, bug, Store, Monotonic, NotAtomic);
    update_does_not_release: Refines, |func, bug| reorder(func, bug, AtomicRmw, AcqRel, Acquire);
    exchange_does_not_acquire: Refines, |func, bug| reorder(func, bug, CmpXchg, Acquire, Monotonic);
    fence_not_sequential: Refines, |func, bug| reorder(func, bug, Fence, SeqCst, AcqRel);
    failed_exchange_relaxed: Refines, reorder_failures;
    exchange_made_weak: Refines, |func, bug| relax(func, bug, CmpXchg, Flags::WEAK);
    fence_for_one_thread: Refines, |func, bug| relax(func, bug, Fence, Flags::SINGLETHREAD);
    update_for_one_thread: Refines, |func, bug| relax(func, bug, AtomicRmw, Flags::SINGLETHREAD);
    fence_dropped: Refines, remove_fences;
    store_forwarded_past_acquire: Refines, forward_to_plain_loads;
}

/// With the bug, turns the `strong` ordering into the `weak` one; without it, the other way round.
fn reorder(func: &mut Editor, bug: bool, opcode: Opcode, strong: Ordering, weak: Ordering) {
    let (from, to) = if bug { (strong, weak) } else { (weak, if weak == NotAtomic { weak } else { strong }) };
    for inst in with_opcode(func, opcode) {
        if func[inst].access().unwrap().ordering == from {
            func.update(inst, |data| data.access_mut().unwrap().ordering = to);
        }
    }
}

fn reorder_failures(func: &mut Editor, bug: bool) {
    for inst in with_opcode(func, CmpXchg) {
        let access = func[inst].access().unwrap().clone();
        func.update(inst, |data| data.detail = Detail::Exchange(access, if bug { Monotonic } else { SeqCst }));
    }
}

fn relax(func: &mut Editor, bug: bool, opcode: Opcode, flag: Flags) {
    for inst in with_opcode(func, opcode) {
        func.update(inst, |data| data.flags.set(flag, bug));
    }
}

/// Removes acquiring fences, or else doubles them.
fn remove_fences(func: &mut Editor, bug: bool) {
    for fence in with_opcode(func, Fence) {
        let data = func[fence].clone();
        match data.access().unwrap().ordering {
            Acquire if bug => func.remove(fence),
            _ => _ = func.before(fence).add(data),
        }
    }
}

/// Gives a load what was stored at its address; with the bug, also past atomic accesses to another variable.
fn forward_to_plain_loads(func: &mut Editor, bug: bool) {
    for store in with_opcode(func, Store) {
        let [address, value] = func[store].args[..] else { unreachable!() };
        let is_passed = |&inst: &Inst| {
            let is_elsewhere =
                func[inst].args.first().is_none_or(|&other| other != address && func.as_constant(other).is_some());
            let is_atomic = func[inst].access().is_some_and(|access| access.ordering != NotAtomic);
            is_plain(func, inst, Load) || bug && is_atomic && is_elsewhere && func.as_constant(address).is_some()
        };
        let is_load = |&inst: &Inst| {
            is_plain(func, inst, Load) && func[inst].args[0] == address && func[inst].ty == func.ty(value)
        };
        for load in following(func, store).take_while(is_passed).filter(is_load).collect::<Vec<_>>() {
            func.replace(load, value);
        }
    }
}
