//! Block parameters that are copies of one value, or that nothing uses.

use samovar_ir::{Block, Constant, Editor, Function, Value};
use smallvec::SmallVec;

use crate::analysis::Patterns;

/// Copy propagation: replaces each parameter of `block` that every edge gives the same value.
pub(super) fn replace_copies(func: &mut Editor, block: Block) -> bool {
    let mut changed = false;
    for index in 0..func.params(block).len() {
        let param = func.params(block)[index];
        if func.use_count(param) > 0
            && let Some(value) = sole_argument(func, block, index)
        {
            func.replace_uses(param, value);
            changed = true;
        }
    }
    changed && remove_unused(func, block)
}

fn sole_argument(func: &Function, block: Block, index: usize) -> Option<Value> {
    let param = func.params(block)[index];
    let (mut sole, mut undefined) = (None, None);
    for arg in func.incoming(block, index).filter(|&arg| arg != param) {
        if func.is_undefined(arg) {
            // `undef` can stand for poison, but not the other way round.
            undefined =
                undefined.filter(|&seen| matches!(func.as_constant(seen), Some(Constant::Undef(_)))).or(Some(arg));
        } else if arg == Value::OUTCOME || sole.replace(arg).is_some_and(|other| other != arg) {
            return None;
        }
    }
    match (sole, undefined) {
        // A value that not every edge brings must be at hand everywhere, and no worse than `undef`.
        (Some(value), Some(_)) => {
            let is_fixed =
                func.as_slot(value).is_some() || func.as_constant(value).is_some_and(Constant::is_well_defined);
            is_fixed.then_some(value)
        }
        _ => sole.or(undefined),
    }
}

/// Removes the parameters of `block`, which is not the entry, that nothing uses.
pub(super) fn remove_unused(func: &mut Editor, block: Block) -> bool {
    let is_used = |&param: &Value| func.use_count(param) > 0;
    if func.params(block).iter().all(is_used) {
        return false;
    }
    let used: SmallVec<[bool; 16]> = func.params(block).iter().map(is_used).collect();
    let mut used = used.into_iter();
    func.retain_params(block, |_| used.next() == Some(true));
    true
}
