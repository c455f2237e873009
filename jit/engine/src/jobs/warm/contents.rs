//! What the cache's image holds, and making it from the stored versions.
//!
//! It has the code that each function would start in. The rest, such as the baseline code of an optimised function,
//! stays in the store.

use std::ops::Range;

use samovar_ir::Symbol;
use samovar_profile::AddressMap;
use serde::{Deserialize, Serialize};

use crate::cache::Store;
use crate::compile::{Compiled, Job, Layout, Role, Word};
use crate::image::{Prelinked, Prelinker};
use crate::jobs::recall;
use crate::link::Link;

/// All of an image but its code. Places are those of [`Prelinked`], and tables go by the index of their first word.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents<'a> {
    #[serde(borrow)]
    pub prelinked: Prelinked<'a>,
    pub functions: Vec<Function<'a>>,
    /// The number of versions that the store had.
    pub stored_versions: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Function<'a> {
    pub symbol: u32,
    /// Set if it starts in baseline code, with the table that it counts in.
    pub counting: Option<(Layout, u32)>,
    /// Whether its code needs a table to be filled in before it can run.
    pub needs_tables: bool,
    /// Its [`Piece`]s, the one that calls go to first. Most runs never decode them.
    #[serde(serialize_with = "serde_bytes::serialize")]
    pub pieces: &'a [u8],
    pub piece_count: u32,
}

/// One version.
#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    pub role: Role,
    pub places: Range<u32>,
    pub map: AddressMap,
    pub table: u32,
    /// The table of its outlined regions, and their places.
    pub regions: (u32, Vec<Range<u32>>),
    pub size: usize,
    pub inlined: Vec<u32>,
    pub awaits_values: bool,
}

/// Replaces the image in `store`.
pub(super) fn rebuild(store: &Store, link: &Link, mut linker: Prelinker) -> std::io::Result<()> {
    let mut linked = Vec::new();
    for (symbol, layout) in store.functions() {
        let is_used = |job: Job| !recall::waits_for_values(store, job);
        let whole = store.general(symbol, Role::Optimized).filter(|_| is_used(Job::Recompile(symbol)));
        let counting = whole.is_none().then(|| (layout, linker.new_table(layout.words(false))));
        let loops = (0..layout.entries).filter(|_| whole.is_none());
        let entered =
            loops.clone().filter(|&it| !layout.has_tail_call_past_entry && is_used(Job::EnterLoop(symbol, it)));
        let mut add = |role: Role| {
            let table = match counting {
                Some((_, table)) if !role.is_optimized() => table,
                _ => store.general(symbol, role).map(|_| linker.new_table(Word::COUNT))?,
            };
            add_piece(&mut linker, link, store, (symbol, role), table)
        };
        let Some(first) = add(if whole.is_some() { Role::Optimized } else { Role::Baseline }) else { continue };
        let mut pieces = vec![first];
        pieces.extend(loops.map(Role::Counting).chain(entered.map(Role::Loop)).filter_map(add));
        if linker.enter(symbol, pieces[0].places.start).is_some() {
            let needs_tables = pieces.iter().any(|it| matches!(it.role, Role::Loop(_)) || !it.regions.1.is_empty());
            let function = Function {
                symbol: symbol.as_u32(),
                counting,
                needs_tables,
                pieces: &[],
                piece_count: pieces.len() as u32,
            };
            linked.push((function, postcard::to_stdvec(&pieces).map_err(std::io::Error::other)?));
        }
    }
    let functions = linked.iter().map(|(function, pieces)| Function { pieces, ..*function }).collect();
    let stored_versions = store.version_count();
    linker.finish(|code, prelinked| store.write_image(code, &Contents { prelinked, functions, stored_versions }))
}

fn add_piece(
    linker: &mut Prelinker,
    link: &Link,
    store: &Store,
    (symbol, role): (Symbol, Role),
    table: u32,
) -> Option<Piece> {
    let Compiled { code, regions, size, inlined } = &**store.general(symbol, role)?;
    let (name, region_table) = (&link.symbols()[symbol].name, linker.new_table(regions.len()));
    let mut add = |code, role: Role| {
        let name = if role.is_whole() { name.clone() } else { role.code_name(name) };
        linker.add(code, (symbol, name), [table, region_table])
    };
    let regions = regions.iter().enumerate().map(|(index, region)| add(region, Role::Unseen(index)));
    let regions = (region_table, regions.collect::<Option<_>>()?);
    let (places, awaits_values) = (add(code, role)?, recall::awaits_values(store, symbol, role));
    Some(Piece {
        role,
        places,
        map: code.map.clone(),
        table,
        regions,
        size: *size,
        inlined: inlined.clone(),
        awaits_values,
    })
}
