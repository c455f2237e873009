//! Checks that counts claim neither less nor more trust after a transform.
//!
//! Later passes leave code alone if its counts are guesses, and stake much on counts that are not.

use crate::text::print_block_name;
use crate::{Function, Module, Quality};

/// Compares the counts of each function before and after.
pub fn check_quality(source: &Module, target: &Module) -> Result<(), String> {
    for (symbol, before) in source.functions() {
        if let Some(after) = target.function(symbol) {
            compare(before, after).map_err(|why| format!("in `{}`, {why}", source[symbol].name))?;
        }
    }
    Ok(())
}

fn compare(before: &Function, after: &Function) -> Result<(), String> {
    let qualities = || before.blocks().map(|block| before.count(block).quality);
    // A count that is derived from others is at best adjusted.
    let least = qualities().fold(Quality::Adjusted, Quality::min);
    let most = qualities().fold(Quality::Guessed, Quality::max);
    let is_same_flow = has_same_flow(before, after);
    let has_same_entries = before.count(before.entry()).value == after.count(after.entry()).value;
    for block in after.blocks() {
        let (least, most) = match block == after.entry() {
            true if has_same_entries => (before.count(before.entry()).quality, most),
            false if is_same_flow => (before.count(block).quality, most),
            _ => (least, most),
        };
        let quality = after.count(block).quality;
        if !(least..=most).contains(&quality) {
            let (name, expected) = (print_block_name(after, block), quality.clamp(least, most));
            return Err(format!("the count of {name} is {quality:?} and should be {expected:?}"));
        }
    }
    Ok(())
}

/// Whether the blocks, their edges and the values of their counts are as they were, so that nothing was derived.
fn has_same_flow(before: &Function, after: &Function) -> bool {
    let flow = |func: &Function| {
        let targets = |block| func.succs(block).iter().map(|&edge| (edge, func.target(edge))).collect::<Vec<_>>();
        func.blocks().map(|block| (block, func.count(block).value, targets(block))).collect::<Vec<_>>()
    };
    before.block_limit() == after.block_limit() && flow(before) == flow(after)
}
