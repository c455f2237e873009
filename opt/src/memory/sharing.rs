//! Making slots with disjoint lifetimes one slot, so that they still share stack once their markers are gone.

use samovar_ir::analysis::FrameLayout;
use samovar_ir::{Editor, Slot};

use crate::entry::drop_lifetime_markers;

/// Runs `change`, which may drop lifetime markers, and then joins the slots that could share a place before it.
pub fn keeping_slots_shared<T>(func: &mut Editor, change: impl FnOnce(&mut Editor) -> T) -> T {
    let layout = FrameLayout::new(func);
    let mut members: Vec<Vec<Slot>> = vec![Vec::new(); layout.places().len()];
    func.slots().for_each(|slot| members[layout.place_of(slot)].push(slot));
    let result = change(func);
    for (&place, slots) in layout.places().iter().zip(members).filter(|(_, slots)| slots.len() > 1) {
        let shared = func.add_slot(place);
        for slot in slots {
            drop_lifetime_markers(func, func.slot_address(slot));
            func.replace_uses(func.slot_address(slot), shared);
        }
    }
    result
}
