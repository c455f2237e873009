//! Pinning: an `alloca` of a fixed size in a loop becomes a slot, if nothing can tell its instances apart.
//!
//! Small front ends emit a variable's `alloca` where it is declared, and rely on an optimiser to keep the stack from
//! growing each time round. So this is done in every tier, and is no pass that could be left out.

use samovar_ir::{Detail, Editor, Function, Inst, InstData, Opcode, SlotData, Type, User, Value};

use crate::analysis::{can_return_again, captures, follow_pointer};

/// A slot takes room in every frame, also in those that never reach its loop.
const LARGEST_SLOT: u64 = 64 << 10;

/// Gives a slot to each `alloca` that would otherwise grow the frame for nothing.
///
/// Every block, edge, instruction and value keeps its handle: the `alloca` becomes the address of its slot. Loop
/// entries may have been found before; those that are found afterwards fit only a pinned body.
pub fn pin_allocas(func: &mut Editor) {
    for (alloca, slot) in pinnable_allocas(func) {
        pin(func, alloca, slot);
    }
}

/// The `alloca`s to pin, each with the slot that it needs.
pub(crate) fn pinnable_allocas(func: &Editor) -> Vec<(Inst, SlotData)> {
    let sized = |(inst, data): (Inst, &InstData)| {
        let data = Some(data).filter(|data| data.opcode == Opcode::Alloca)?;
        let size = fixed_size(func, data.args[0]).filter(|&size| size <= LARGEST_SLOT)?;
        Some((inst, SlotData { size, align: data.access()?.align }))
    };
    let mut allocas: Vec<(Inst, SlotData)> = func.unordered_insts().filter_map(sized).collect();
    if allocas.is_empty() || func.all_insts().any(|inst| can_return_again(func, inst)) {
        return Vec::new();
    }
    let (order, in_cycle) = (func.order(), positions_in_cycles(func));
    let repeats = |inst| order.position(func.block_of(inst)).is_some_and(|position| in_cycle[position]);
    allocas.retain(|&(inst, _)| repeats(inst) && uses_only_latest(func, inst));
    allocas
}

pub(crate) fn pin(func: &mut Editor, alloca: Inst, slot: SlotData) {
    let operands = [func.add_slot(slot), func.int(Type::I64, 0)];
    func.rewrite(alloca, InstData::new(Opcode::Offset, Type::PTR, &operands).with_detail(Detail::Scale(1)));
}

/// A canonical body still multiplies the number of elements by their size.
fn fixed_size(func: &Function, bytes: Value) -> Option<u64> {
    let constant = |value| u64::try_from(func.as_constant(value)?.unsigned()?).ok();
    let made_by = |value, opcode| func.as_inst(value).map(|inst| &func[inst]).filter(|data| data.opcode == opcode);
    let count = |value| constant(made_by(value, Opcode::ZExt).map_or(value, |wide| wide.args[0]));
    match made_by(bytes, Opcode::Mul) {
        Some(product) => count(product.args[0])?.checked_mul(constant(product.args[1])?),
        None => count(bytes),
    }
}

/// For each position in reverse postorder, whether a retreating edge spans it, as one does for every block of a cycle.
fn positions_in_cycles(func: &Editor) -> Vec<bool> {
    let order = func.order();
    let mut end = 0;
    let spanned = order.blocks().iter().enumerate().map(|(position, &block)| {
        let sources = func.sources(block).filter_map(|source| order.position(source));
        end = sources.fold(end, |end: usize, source| end.max(source + 1));
        position < end
    });
    spanned.collect()
}

/// Whether no pointer into one instance outlasts the making of the next.
///
/// A value that is defined where the `alloca` dominates is always defined anew before it is used again.
fn uses_only_latest(func: &Editor, alloca: Inst) -> bool {
    let (dominators, home) = (func.dominators(), func.block_of(alloca));
    follow_pointer(func, func.result(alloca), |user, pointer| match user {
        User::Inst(inst) => !captures(&func[inst], pointer),
        User::Edge(edge) => func.target(edge) != home && dominators.dominates(home, func.target(edge)),
    })
}
