//! Type-based alias analysis: whether the source language lets two tagged accesses overlap.
//!
//! A module that `llvm-link` made may describe one type in several ways, as compilers and their settings differ. So
//! types are matched by name.

use std::iter::successors;

use samovar_ir::{Intern, Tbaa, TbaaType};

/// Whether accesses with these tags may overlap.
pub(super) fn may_overlap(first: Intern<Tbaa>, second: Intern<Tbaa>) -> bool {
    if first == second {
        return true;
    }
    // Types from different trees come from different languages, which promise nothing about each other.
    let [one, other] = [first, second].map(|tag| ancestors(tag.access).last());
    let common = ancestors(first.access).find(|&ty| ancestors(second.access).any(|other| is_same(other, ty)));
    let Some(common) = common.filter(|_| one == other) else { return true };
    let is_general = |tag: Intern<Tbaa>| tag.base == tag.access && is_same(tag.access, common);
    // One file's `any pointer` field may be what another reads as `p1 int`. A `char` field is no other type's.
    let is_below_char = ancestors(common).nth(2).is_some();
    let is_refined = |field: Intern<Tbaa>, scalar: Intern<Tbaa>| {
        is_below_char && is_same(field.access, common) && scalar.base == scalar.access
    };
    let is_same_field = || reaches_field(first, second).or_else(|| reaches_field(second, first));
    is_general(first)
        || is_general(second)
        || is_refined(first, second)
        || is_refined(second, first)
        || is_same_field().unwrap_or(false)
}

/// Whether the types may be one. A structure without a name is known by where its fields lie.
fn is_same(first: Intern<TbaaType>, second: Intern<TbaaType>) -> bool {
    let offsets = |ty: Intern<TbaaType>| ty.as_ref().fields.iter().map(|&(offset, _)| offset);
    first.name == second.name && (!first.name.is_empty() || offsets(first).eq(offsets(second)))
}

fn ancestors(scalar: Intern<TbaaType>) -> impl Iterator<Item = Intern<TbaaType>> {
    successors(Some(scalar), |ty| ty.fields.first().map(|&(_, parent)| parent))
}

/// If the path from `outer`'s base down to its field passes `inner`'s base, whether both go on to the same field.
fn reaches_field(outer: Intern<Tbaa>, inner: Intern<Tbaa>) -> Option<bool> {
    let path = successors(Some((outer.base, outer.offset)), |&(ty, offset)| {
        let before = ty.fields.partition_point(|&(start, _)| start <= offset);
        let (start, field) = ty.fields[before.checked_sub(1)?];
        Some((field, offset - start))
    });
    let is_same_field = |(base, offset)| offset == inner.offset || base == outer.access || inner.base == inner.access;
    path.filter(|&(ty, _)| is_same(ty, inner.base)).map(is_same_field).reduce(|one, other| one || other)
}
