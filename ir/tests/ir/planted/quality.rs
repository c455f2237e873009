//! Counts that keep their values, but not their quality.

use samovar_ir::{Block, Count, Editor, Quality};

planted! {
    assert_caught;
    counts_become_guesses: KeepsCountQuality, |func, bug| relabel(func, bug, |_| Quality::Guessed);
    guesses_become_measurements: KeepsCountQuality, |func, bug| relabel(func, bug, |_| Quality::Measured);
    untouched_counts_become_adjusted: KeepsCountQuality, |func, bug| relabel(func, bug, |it| it.min(Quality::Adjusted));
    copy_has_a_sampled_count: KeepsCountQuality, duplicate_a_join;
}

/// Sets the count of each block but the entry.
fn relabel(func: &mut Editor, bug: bool, change: fn(Quality) -> Quality) {
    for block in func.blocks().skip(1).collect::<Vec<_>>() {
        let Count { value, quality } = func.count(block);
        func.set_count(block, Count { value, quality: if bug { change(quality) } else { quality } });
    }
}

fn duplicate_a_join(func: &mut Editor, bug: bool) {
    let is_join = |&block: &Block| func.preds(block).len() > 1 && func.loops().headed_by(block).is_none();
    let Some(join) = func.blocks().find(is_join) else { return };
    let copy = func.duplicate(&[join], &[func.preds(join)[0]]).block(join).unwrap();
    let count = func.count(copy);
    if bug {
        func.set_count(copy, Count { quality: count.quality.min(Quality::Sampled), ..count });
    }
}
