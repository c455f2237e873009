//! A computed goto through a constant table of labels: it switches on the index instead, which saves the load.

use rustc_hash::FxHashMap;
use samovar_ir::{Block, Constant, Detail, Edge, Editor, Effects, Flags, Opcode, Target, Type, fold};

use crate::Context;
use crate::analysis::Patterns;
use crate::scalar::remove_if_unused;

const LABEL_BYTES: u64 = 8;
/// The most labels in a table that is read.
const LONGEST_TABLE: u64 = 1024;

pub(super) fn switch_on_index(func: &mut Editor, block: Block, cx: &Context) -> Option<()> {
    let mut switch = Some(func[func.terminator(block)].clone()).filter(|data| data.flags.contains(Flags::COMPUTED))?;
    let label = switch.args[0];
    let load = func.as_inst(func.unary(label, Opcode::PtrToInt)?).filter(|&load| func[load].opcode == Opcode::Load)?;
    let entry = func.made_by(func[load].args[0], Opcode::Offset)?;
    let (&Constant::Address(table, 0), index) = (func.as_constant(entry.args[0])?, entry.args[1]) else { return None };
    let declaration = &cx.program.symbols()[table];
    let is_plain = entry.detail == Detail::Scale(LABEL_BYTES)
        && entry.flags.intersects(Flags::NSW | Flags::NUW)
        && [func.ty(index), func.ty(label)] == [Type::I64; 2]
        && !func.effects(load).contains(Effects::ORDERED);
    let is_fixed = cx.facts.never_changes(cx.program.symbols(), table);
    let length =
        Some(declaration.size / LABEL_BYTES).filter(|&length| is_plain && is_fixed && length <= LONGEST_TABLE)?;

    let (data, (&default, cases)) = (cx.program.data(table)?, func.succs(block).split_first()?);
    let by_label: FxHashMap<u128, Edge> = cases.iter().map(|&edge| (func.case(edge), edge)).collect();
    let (mut rows, mut repeats) = (Vec::new(), FxHashMap::<Edge, f64>::default());
    for row in 0..length {
        let label = fold::load(&data, declaration.size, row * LABEL_BYTES, Type::I64)?.unsigned()?;
        if let Some(&edge) = by_label.get(&label) {
            rows.push((row, edge));
            *repeats.entry(edge).or_default() += 1.0;
        }
    }
    (!rows.is_empty()).then_some(())?;
    let case = |(row, edge): (u64, Edge)| {
        func.edge_target(edge).with_case(row.into()).with_weight(func.probability(edge) / repeats[&edge])
    };
    let targets: Vec<Target> = [func.edge_target(default)].into_iter().chain(rows.into_iter().map(case)).collect();
    (switch.args[0], switch.observed) = (index, None);
    func.terminate(block, switch, targets);
    remove_if_unused(func, label);
    Some(())
}
