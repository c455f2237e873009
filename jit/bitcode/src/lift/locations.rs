//! Lifting debug locations, with the calls through which they were inlined. Whatever is malformed is left out.

use std::path::Path;

use rustc_hash::FxHashMap;
use samovar_ir::{Intern, Location, Name, SourceFrame};

use super::Reader;
use super::metadata::reference;
use crate::MAX_NESTING;
use crate::format::code::Place;
use crate::format::metadata::{FILE, LEXICAL_BLOCK, LEXICAL_BLOCK_FILE, LOCATION, SUBPROGRAM};
use crate::format::{NodeId, name};

/// What has been lifted from a module's debug information, by the positions of the nodes.
#[derive(Default)]
pub(super) struct Cache {
    files: FxHashMap<usize, Name>,
    /// The file of each scope, and the function that it is part of.
    scopes: FxHashMap<usize, Option<(Name, Option<SourceFrame>)>>,
}

type FileAndFrame = (Name, Option<Intern<SourceFrame>>);

/// The files and frames of one function, by scope and by the call that it was inlined at.
#[derive(Default)]
pub(super) struct Places(FxHashMap<(NodeId, NodeId), Option<FileAndFrame>>);

impl Places {
    /// The location that an instruction's [place](crate::format::code::Instruction::place) stands for.
    #[inline]
    pub fn location(&mut self, reader: &mut Reader, place: u32) -> Option<Location> {
        let place = reader.code.places.get((place as usize).wrapping_sub(1)).filter(|place| place.line != 0)?;
        self.lift(reader, *place, SourceFrame::MAX_DEPTH)
    }

    /// `place`, with up to `depth` of the calls through which it was inlined.
    fn lift(&mut self, reader: &mut Reader, place: Place, depth: usize) -> Option<Location> {
        let key = (place.scope, if depth > 0 { place.call } else { 0 });
        let (file, frame) = self.0.get(&key).copied().unwrap_or_else(|| {
            let lifted = reference(key.0.into()).and_then(|scope| reader.scope(scope, 0)).map(|(file, function)| {
                let call = reader.inlined_call(key.1).and_then(|call| self.lift(reader, call, depth - 1));
                (file, function.map(|function| Intern::new(SourceFrame { call, ..function })))
            });
            *self.0.entry(key).or_insert(lifted)
        })?;
        Some(Location { file, line: place.line, column: place.column, frame })
    }
}

impl Reader<'_> {
    fn inlined_call(&self, field: NodeId) -> Option<Place> {
        let node = self.node(reference(field.into())?).filter(|node| node.code == LOCATION)?;
        let [_, line, column, scope, call, ..] = node.fields[..] else { return None };
        // This record alone gives its scope's number as it is.
        Some(Place {
            line: line as u32,
            column: column as u32,
            scope: (scope as u32).checked_add(1)?,
            call: call as u32,
        })
    }

    /// The file that a scope is in, and the function that it is part of. It is `depth` blocks outside the first.
    fn scope(&mut self, scope: NodeId, depth: u32) -> Option<(Name, Option<SourceFrame>)> {
        let position = self.position(scope)?;
        if let Some(&known) = self.cache.sources.scopes.get(&position) {
            return known;
        }
        let node = self.node(scope)?;
        let (file, function) = match (node.code, &node.fields[..]) {
            (SUBPROGRAM, &[_, _, spelling, symbol, file, line, ..]) => {
                let [spelling, symbol] = [spelling, symbol].map(|field| self.string(reference(field)?).map(name));
                let frame = |name| SourceFrame { name, symbol: symbol.unwrap_or(name), line: line as u32, call: None };
                (file, spelling.or(symbol).map(frame))
            }
            (LEXICAL_BLOCK | LEXICAL_BLOCK_FILE, &[_, outer, file, ..]) => {
                let outer = reference(outer).filter(|_| depth < MAX_NESTING);
                (file, outer.and_then(|outer| self.scope(outer, depth + 1)?.1))
            }
            _ => return None,
        };
        let lifted = reference(file).and_then(|file| self.file(file)).map(|file| (file, function));
        *self.cache.sources.scopes.entry(position).or_insert(lifted)
    }

    fn file(&mut self, file: NodeId) -> Option<Name> {
        let position = self.position(file)?;
        if let Some(&known) = self.cache.sources.files.get(&position) {
            return Some(known);
        }
        let [_, file, directory, ..] = self.node(file).filter(|node| node.code == FILE)?.fields[..] else {
            return None;
        };
        let text = |field| String::from_utf8_lossy(reference(field).and_then(|it| self.string(it)).unwrap_or_default());
        let path = Name::new(Path::new(&*text(directory)).join(&*text(file)).display().to_string());
        Some(*self.cache.sources.files.entry(position).or_insert(path))
    }
}
