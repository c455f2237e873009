//! Guards at a division itself, for a divisor that is nearly always the same but does not come from outside a loop.

use rustc_hash::FxHashSet;
use samovar_ir::{Block, Constant, Editor, Function, Inst, InstData, Target};

use super::gains::DIVISION;
use super::{Expected, build_guard, has_run};
use crate::{Changed, Context};

/// The most divisions of one function that are guarded in place.
const MOST_GUARDS: usize = 16;

/// Guards the hottest divisions outside the `general` blocks.
pub fn guard_divisors(
    func: &mut Editor,
    expected: &Expected,
    general: &FxHashSet<Block>,
    least_gain: f64,
    cx: &mut Context,
) -> Changed {
    let heat = |func: &Function, inst| func.count(func.block_of(inst)).value;
    let blocks = func.blocks().filter(|block| has_run(func, *block) && !general.contains(block));
    let divisions = blocks.flat_map(|block| func.insts(block)).filter(|&inst| is_slow_division(func, inst));
    let mut chosen: Vec<(Inst, (Constant, f64))> = divisions
        .filter(|&inst| heat(func, inst) * DIVISION > least_gain)
        .filter_map(|inst| Some((inst, expected.predict(func, func[inst].args[1]).filter(|(by, _)| !by.is_zero())?)))
        .collect();
    chosen.sort_by(|(one, _), (other, _)| heat(func, *other).total_cmp(&heat(func, *one)));
    chosen.truncate(MOST_GUARDS);
    for (inst, (divisor, share)) in &chosen {
        let number = divisor.signed().unwrap_or_default();
        cx.applied(func, func.block_of(*inst), format_args!("tested a divisor for {number}"));
        guard(func, *inst, divisor.clone(), *share);
    }
    (!chosen.is_empty()).into()
}

/// Whether `inst` divides a scalar by something that is not a constant.
pub fn is_slow_division(func: &Function, inst: Inst) -> bool {
    let data = &func[inst];
    data.opcode.is_division() && data.ty.is_int() && func.as_constant(data.args[1]).is_none()
}

fn guard(func: &mut Editor, division: Inst, divisor: Constant, share: f64) {
    let (head, general) = (func.block_of(division), func[division].clone());
    let tail = func.split_block(division);
    let result = func.add_param(tail, general.ty);
    func.replace(division, result);
    let special = InstData { args: [general.args[0], func.constant(divisor.clone())][..].into(), ..general.clone() };
    let actual = general.args[1];
    let [special, general] = [(special, share), (general, 1.0 - share)].map(|(data, weight)| {
        let arm = func.add_block_after(head);
        let mut at = func.at_end(arm);
        let value = at.add(data);
        at.jump(Target::new(tail, &[value]));
        Target::new(arm, &[]).with_weight(weight)
    });
    let mut at = func.at_end(head);
    let holds = build_guard(&mut at, &[(actual, divisor)]);
    at.branch(holds, special, general);
}
