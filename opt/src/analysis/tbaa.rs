//! Type-based alias analysis: whether the source language lets two tagged accesses overlap.

use std::iter::successors;

use samovar_ir::{Intern, Tbaa, TbaaType};

/// Whether accesses with these tags may overlap.
pub(super) fn may_overlap(first: Intern<Tbaa>, second: Intern<Tbaa>) -> bool {
    if first == second {
        return true;
    }
    // Types from different trees come from different languages, which promise nothing about each other.
    let common = ancestors(first.access).find(|&ty| ancestors(second.access).any(|other| other == ty));
    let Some(common) = common else { return true };
    let is_general = |tag: Intern<Tbaa>| tag.base == common && tag.access == common;
    let is_same_field = || reaches_field(first, second).or_else(|| reaches_field(second, first));
    is_general(first) || is_general(second) || is_same_field().unwrap_or(false)
}

fn ancestors(scalar: Intern<TbaaType>) -> impl Iterator<Item = Intern<TbaaType>> {
    successors(Some(scalar), |ty| ty.fields.first().map(|&(_, parent)| parent))
}

/// If the path from `outer`'s base down to its field passes `inner`'s base, whether both go on to the same field.
fn reaches_field(outer: Intern<Tbaa>, inner: Intern<Tbaa>) -> Option<bool> {
    let mut path = successors(Some((outer.base, outer.offset)), |&(ty, offset)| {
        let before = ty.fields.partition_point(|&(start, _)| start <= offset);
        let (start, field) = ty.fields[before.checked_sub(1)?];
        Some((field, offset - start))
    });
    let (base, offset) = path.find(|&(ty, _)| ty == inner.base)?;
    Some(offset == inner.offset || base == outer.access || inner.base == inner.access)
}
