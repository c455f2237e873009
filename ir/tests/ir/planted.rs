//! Bugs of the kinds that real passes have. The checker must catch each, and accept its corrected twin.

use samovar_ir::testing::{Checker, Property, edit_functions};
use samovar_ir::{
    Block, CallInfo, Constant, Detail, Editor, Effects, Flags, FloatCond, FnFlags, Inst, InstData, IntCond, Opcode,
    Target, Type, User, Value, text,
};

/// As many as the manual suggests, which is fewer than each pass of the optimiser gets.
const CASES: u64 = 500;
const TWIN_CASES: u64 = 10;
const MOST_BLOCKS: usize = 6;
const MOST_INSTS: usize = 20;

/// A small pass, which has its bug if it is told to.
type Plant = fn(&mut Editor, bool);

/// The bug is found among several ranges of seeds, and so not by luck. Its twin passes the cases that it fails.
fn assert_caught(plant: Plant, property: Property) {
    let checker = checker_of(property);
    for seed in [0, 1_000_000, 2_000_000].map(|offset| checker.seed + offset) {
        let checker = Checker { seed, shrinks: false, ..checker };
        let failure = checker.check(&edit_functions(|func| plant(func, true))).expect_err("the bug goes unnoticed");
        assert_eq!(failure.property, property, "{failure}");
        let first = failure.seed.saturating_sub(TWIN_CASES - 1);
        Checker { seed: first, cases: TWIN_CASES, ..checker }.assert(&edit_functions(|func| plant(func, false)));
    }
}

fn assert_shrunk(plant: Plant, property: Property) {
    assert_caught(plant, property);
    let failure = checker_of(property).check(&edit_functions(|func| plant(func, true))).unwrap_err();
    assert_eq!(failure.property, property, "{failure}");
    let functions = || failure.case.module.functions().map(|(_, func)| func);
    assert!(functions().map(|func| func.blocks().count()).sum::<usize>() <= MOST_BLOCKS, "{failure}");
    assert!(functions().map(|func| func.size()).sum::<usize>() <= MOST_INSTS, "{failure}");
    assert_eq!(text::print(&text::parse(&failure.to_string()).unwrap()), text::print(&failure.case.module));
    println!("caught at seed {}\n{failure}", failure.seed);
}

fn checker_of(property: Property) -> Checker {
    Checker { keeps_count_sums: property == Property::KeepsCountSums, ..Checker::new(CASES) }
}

/// Makes a test of each bug. Shrinking takes longer than finding, so it is tried only for those that say `assert_shrunk`.
macro_rules! planted {
    ($assert:ident; $($name:ident: $property:ident, $plant:expr;)*) => {$(
        #[test]
        fn $name() {
            crate::planted::$assert($plant, samovar_ir::testing::Property::$property);
        }
    )*};
}

mod atomics;
mod floats;
mod quality;
mod speculation;

planted! {
    assert_shrunk;
    kept_nsw: Refines, |func, bug| reuse_values(func, Reuse { keeps_flags: bug, ..Reuse::default() });
    commuted_subtraction: Refines, |func, bug| reuse_values(func, Reuse { commutes_all: bug, ..Reuse::default() });
    reuse_off_the_path: Verifies, |func, bug| reuse_values(func, Reuse { ignores_dominance: bug, ..Reuse::default() });
    load_forwarded_past_aliasing_store: Refines, |func, bug| forward_stores(func, bug.then_some(Opcode::Store));
    load_forwarded_past_call: Refines, |func, bug| forward_stores(func, bug.then_some(Opcode::Call));
    store_removed_before_read: Refines, remove_overwritten_stores;
    volatile_load_removed: Refines, remove_unused_loads;
    overlapping_memcpy: Refines, strengthen_moves;
    hoisted_trapping_divide: Refines, |func, bug| hoist(func, |opcode| bug && opcode == Opcode::UDiv);
    hoisted_load_of_changing_memory: Refines, |func, bug| hoist(func, |opcode| bug && opcode == Opcode::Load);
    missed_use_in_ssa_repair: Verifies, |func, bug| duplicate_joins(func, bug, false);
    unscaled_count: ConservesFlow, |func, bug| duplicate_joins(func, false, bug);
    probabilities_left_behind: KeepsCountSums, invert_branches;
    swapped_edge_arguments: Refines, reorder_params;
    parallel_edges_merged: Refines, drop_default_cases;
    signed_division_as_shift: Refines, shift_for_division;
    extension_undoes_truncation: Refines, cancel_casts;
    select_as_and: Refines, select_to_and;
    branch_without_freeze: Refines, select_to_branch;
    inverse_forgets_nan: Refines, invert_float_comparisons;
    exit_test_stepped_over: Refines, test_exits_for_equality;
    handler_dropped: Refines, remove_unwind_edges;
    irreducible_cycle_unexpected: Completes, find_back_edges;
}

fn insts(func: &Editor, accept: impl Fn(&InstData) -> bool) -> Vec<Inst> {
    func.order().blocks().iter().flat_map(|&block| func.insts(block)).filter(|&inst| accept(&func[inst])).collect()
}

fn with_opcode(func: &Editor, opcode: Opcode) -> Vec<Inst> {
    insts(func, |data| data.opcode == opcode)
}

fn constant(func: &Editor, value: Value) -> Option<i128> {
    func.as_constant(value).and_then(Constant::signed)
}

fn defined_by(func: &Editor, value: Value, opcode: Opcode) -> Option<Inst> {
    func.as_inst(value).filter(|&inst| func[inst].opcode == opcode)
}

#[derive(Default)]
struct Reuse {
    keeps_flags: bool,
    commutes_all: bool,
    ignores_dominance: bool,
}

fn reuse_values(func: &mut Editor, bugs: Reuse) {
    let (dominators, mut known) = (func.dominators(), Vec::<Inst>::new());
    for inst in insts(func, |data| data.args.len() == 2 && data.detail == Detail::None && data.ty != Type::Void) {
        let data = func[inst].clone();
        let is_equal = |&&earlier: &&Inst| {
            let (other, commutes) = (&func[earlier], data.opcode.is_commutative() || bugs.commutes_all);
            let has_operands = other.args == data.args || commutes && other.args.iter().eq(data.args.iter().rev());
            let is_available =
                bugs.ignores_dominance || dominators.dominates(func.block_of(earlier), func.block_of(inst));
            other.opcode == data.opcode && has_operands && is_available
        };
        match known.iter().find(is_equal) {
            Some(&earlier) => {
                func.update(earlier, |kept| kept.flags &= if bugs.keeps_flags { Flags::all() } else { data.flags });
                func.replace(inst, func.result(earlier));
            }
            None => known.push(inst),
        }
    }
}

/// What follows `inst` in its block.
fn following(func: &Editor, inst: Inst) -> impl Iterator<Item = Inst> {
    std::iter::successors(func.next_inst(inst), |&inst| func.next_inst(inst))
}

fn is_plain(func: &Editor, inst: Inst, opcode: Opcode) -> bool {
    func[inst].opcode == opcode && !func.effects(inst).contains(Effects::ORDERED)
}

/// Gives loads what was stored at their address, looking past writes of the `ignored` kind to other addresses.
fn forward_stores(func: &mut Editor, ignored: Option<Opcode>) {
    for store in with_opcode(func, Opcode::Store) {
        let [address, value] = func[store].args[..] else { unreachable!() };
        let is_there = |inst: Inst| func[inst].args.first() == Some(&address);
        let is_passed = |&inst: &Inst| {
            !func.effects(inst).contains(Effects::WRITES) || Some(func[inst].opcode) == ignored && !is_there(inst)
        };
        let is_load =
            |&inst: &Inst| is_plain(func, inst, Opcode::Load) && is_there(inst) && func[inst].ty == func.ty(value);
        for load in following(func, store).take_while(is_passed).filter(is_load).collect::<Vec<_>>() {
            func.replace(load, value);
        }
    }
}

fn remove_overwritten_stores(func: &mut Editor, bug: bool) {
    for store in with_opcode(func, Opcode::Store) {
        let place =
            |inst: Inst| is_plain(func, inst, Opcode::Store).then(|| (func[inst].args[0], func.ty(func[inst].args[1])));
        let is_passed =
            |&inst: &Inst| !func.effects(inst).contains(Effects::READS) || bug && func[inst].opcode == Opcode::Load;
        if place(store).is_some()
            && following(func, store).take_while(is_passed).any(|later| place(later) == place(store))
        {
            func.remove(store);
        }
    }
}

fn remove_unused_loads(func: &mut Editor, bug: bool) {
    for load in with_opcode(func, Opcode::Load) {
        if func.use_count(func.result(load)) == 0 && (bug || func.effects(load).is_removable()) {
            func.remove(load);
        }
    }
}

fn strengthen_moves(func: &mut Editor, bug: bool) {
    for inst in with_opcode(func, Opcode::MemMove) {
        let [to, from, _] = func[inst].args[..] else { unreachable!() };
        if to != from && (bug || func.as_slot(to).and(func.as_slot(from)).is_some()) {
            func.update(inst, |data| data.opcode = Opcode::MemCopy);
        }
    }
}

/// Moves instructions up to the dominator of their block, if they are harmless or `is_trusted`.
fn hoist(func: &mut Editor, is_trusted: impl Fn(Opcode) -> bool) {
    let dominators = func.dominators();
    for inst in insts(func, |data| !data.opcode.is_terminator()) {
        let block = func.block_of(inst);
        let is_free = func[inst].args.iter().all(|&arg| func.def_block(arg) != Some(block));
        let may_move =
            func.effects(inst).is_speculatable() && func[inst].call().is_none() || is_trusted(func[inst].opcode);
        if let Some(above) = dominators.parent(block).filter(|_| is_free && may_move) {
            func.move_before(inst, func.terminator(above));
        }
    }
}

fn duplicate_joins(func: &mut Editor, misses_use: bool, keeps_count: bool) {
    let is_join = |&block: &Block| func.preds(block).len() > 1 && func.loops().headed_by(block).is_none();
    let Some(join) = func.blocks().find(is_join) else { return };
    let (source, count) = (Editor::clone(func), func.count(join));
    let copy = func.duplicate(&[join], &[func.preds(join)[0]]).block(join).unwrap();
    if keeps_count {
        func.set_count(copy, count);
    }
    // Repair that looks at the operands of instructions, but not at the arguments of edges.
    for edge in source.edges().filter(|&edge| misses_use && source.source(edge) != join) {
        for (index, &arg) in source.edge_args(edge).iter().enumerate() {
            func.set_operand(User::Edge(edge), index, arg);
        }
    }
}

fn invert_branches(func: &mut Editor, bug: bool) {
    for branch in with_opcode(func, Opcode::Branch) {
        let (block, condition) = (func.block_of(branch), func[branch].args[0]);
        let [mut yes, mut no] = [0, 1].map(|index| func.edge_target(func.succs(block)[index]));
        if bug {
            std::mem::swap(&mut yes.weight, &mut no.weight);
        }
        let inverse = func.before(branch).op_int(Opcode::Xor, condition, 1);
        func.at_end(block).branch(inverse, no, yes);
    }
}

/// Exchanges a block's first two parameters, but with the bug not on the last edge into it.
fn reorder_params(func: &mut Editor, bug: bool) {
    for block in func.blocks().skip(1).collect::<Vec<_>>() {
        let [first, second, ..] = *func.params(block) else { continue };
        if func.ty(first) == func.ty(second) {
            let spare = func.add_param(block, func.ty(first));
            [(first, spare), (second, first), (spare, second)]
                .into_iter()
                .for_each(|(old, new)| func.replace_uses(old, new));
            let edges = func.preds(block).to_vec();
            for (index, &edge) in edges.iter().enumerate() {
                let args = func.edge_args(edge).to_vec();
                func.push_edge_arg(edge, args[0]);
                if !bug || index + 1 < edges.len() {
                    [1, 0].into_iter().for_each(|at| func.set_operand(User::Edge(edge), at, args[1 - at]));
                }
            }
            func.retain_params(block, |param| param != spare);
        }
    }
}

fn drop_default_cases(func: &mut Editor, bug: bool) {
    for switch in with_opcode(func, Opcode::Switch) {
        let block = func.block_of(switch);
        let [default, ref cases @ ..] = *func.succs(block) else { unreachable!() };
        let is_default = |edge| {
            func.target(edge) == func.target(default) && (bug || func.edge_args(edge) == func.edge_args(default))
        };
        let needless: Vec<_> = cases.iter().copied().filter(|&edge| is_default(edge)).collect();
        func.retain_edges(block, |edge| !needless.contains(&edge));
    }
}

fn shift_for_division(func: &mut Editor, bug: bool) {
    for inst in insts(func, |data| data.opcode == Opcode::SDiv && (bug || data.flags.contains(Flags::EXACT))) {
        let [dividend, divisor] = func[inst].args[..] else { unreachable!() };
        if let Some(power) = constant(func, divisor).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1) {
            let shifted = func.before(inst).op_int(Opcode::AShr, dividend, power.ilog2().into());
            func.replace(inst, shifted);
        }
    }
}

fn cancel_casts(func: &mut Editor, bug: bool) {
    for inst in with_opcode(func, Opcode::SExt) {
        if let Some(narrowing) = defined_by(func, func[inst].args[0], Opcode::Trunc)
            && func.ty(func[narrowing].args[0]) == func[inst].ty
            && (bug || func[narrowing].flags.contains(Flags::NSW))
        {
            func.replace(inst, func[narrowing].args[0]);
        }
    }
}

fn select_to_and(func: &mut Editor, bug: bool) {
    for inst in insts(func, |data| data.opcode == Opcode::Select && data.ty == Type::BOOL) {
        let [condition, mut value, otherwise] = func[inst].args[..] else { unreachable!() };
        if constant(func, otherwise) == Some(0) {
            if !bug {
                value = func.before(inst).op(Opcode::Freeze, &[value]);
            }
            func.rewrite(inst, InstData::new(Opcode::And, Type::BOOL, &[condition, value]));
        }
    }
}

fn select_to_branch(func: &mut Editor, bug: bool) {
    for inst in insts(func, |data| data.opcode == Opcode::Select && data.ty.lanes().is_none()) {
        let (head, [mut condition, yes, no]) = (func.block_of(inst), func[inst].args[..].try_into().unwrap());
        if !bug {
            condition = func.before(inst).op(Opcode::Freeze, &[condition]);
        }
        let tail = func.split_block(inst);
        let chosen = func.add_param(tail, func[inst].ty);
        func.replace(inst, chosen);
        func.at_end(head).branch(condition, Target::new(tail, &[yes]), Target::new(tail, &[no]));
    }
}

fn invert_float_comparisons(func: &mut Editor, bug: bool) {
    for inst in with_opcode(func, Opcode::FCmp) {
        let Detail::FloatCond(cond) = func[inst].detail else { unreachable!() };
        let inverse = if bug { !cond ^ FloatCond::UNORDERED } else { !cond };
        let data = func[inst].clone().with_detail(Detail::FloatCond(inverse));
        let opposite = func.before(inst).add(data);
        let negated = func.before(inst).op_int(Opcode::Xor, opposite, 1);
        func.replace(inst, negated);
    }
}

/// Turns `i < n` into `i != n` where `i` counts up from zero to a positive constant.
fn test_exits_for_equality(func: &mut Editor, bug: bool) {
    let loops = func.loops();
    for header in loops.iter().map(|lp| loops.header(lp)) {
        let tested =
            func[func.terminator(header)].args.first().and_then(|&value| defined_by(func, value, Opcode::ICmp));
        let (Some(test), &[entry, back]) = (tested, func.preds(header)) else { continue };
        let Some(index) = func.params(header).iter().position(|&param| param == func[test].args[0]) else { continue };
        let next = defined_by(func, func.edge_args(back)[index], Opcode::Add)
            .filter(|&add| func[add].args[0] == func[test].args[0]);
        let is_upward =
            next.and_then(|add| constant(func, func[add].args[1])).is_some_and(|step| step == 1 || bug && step > 1);
        let has_bounds =
            constant(func, func.edge_args(entry)[index]) == Some(0) && constant(func, func[test].args[1]) > Some(0);
        if is_upward && has_bounds && matches!(func[test].detail, Detail::IntCond(IntCond::Slt | IntCond::Ult)) {
            func.update(test, |data| data.detail = Detail::IntCond(IntCond::Ne));
        }
    }
}

/// Turns invokes into calls; with the bug, also those that only clean up.
fn remove_unwind_edges(func: &mut Editor, bug: bool) {
    for invoke in insts(func, |data| data.opcode == Opcode::Invoke && data.ty == Type::Void) {
        let (block, data) = (func.block_of(invoke), func[invoke].clone());
        let call = data.call().unwrap();
        if call.attrs.flags.contains(FnFlags::NOUNWIND) || bug && call.handlers.clauses.is_empty() {
            let info = CallInfo { handlers: Default::default(), ..call.clone() };
            func.before(invoke).call(info, data.callee().unwrap(), data.call_args());
            func.fold_branch(func.succs(block)[0]);
        }
    }
    func.remove_unreachable_blocks();
}

fn find_back_edges(func: &mut Editor, bug: bool) {
    let (order, loops) = (func.order(), func.loops());
    for edge in func.edges().filter(|&edge| order.is_retreating(func, edge)).collect::<Vec<_>>() {
        assert!(!bug || loops.headed_by(func.target(edge)).is_some(), "every cycle is a loop");
        func.split_edge(edge);
    }
}
