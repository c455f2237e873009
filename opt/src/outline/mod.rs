//! Outlining: moves the regions that have never run into functions of their own, which can be compiled cheaply.
//!
//! Most of a large function never runs, and full code generation costs ten times what fast code generation does. This
//! is the last step before either, and no pass: a region is called through a table that the engine fills.

mod extract;
mod select;

use samovar_ir::{Constant, Editor, Function, Symbol};

use crate::{Limits, keeping_slots_shared};

/// Outlines the unseen regions of `func` and gives them. Region `i` is called at the address in word `i` of `table`.
pub fn outline_unseen(func: &mut Editor, table: Symbol, limits: &Limits) -> Vec<Function> {
    let (regions, mut buffer) = (select::select(func, limits), None);
    if regions.is_empty() {
        return Vec::new();
    }
    keeping_slots_shared(func, |func| {
        let extract = |(blocks, index): (_, i64)| {
            extract::extract(func, blocks, &mut buffer, Constant::Address(table, index * 8))
        };
        regions.into_iter().zip(0..).map(extract).collect()
    })
}
