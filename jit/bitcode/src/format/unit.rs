//! One module of a file: the tables that its definitions share, and where each body lies.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::attributes::Attributes;
use super::constants::Constants;
use super::container::Extent;
use super::globals::{Contents, Global};
use super::metadata::Nodes;
use super::stream::{Block, BlockInfo, Entry, Span};
use super::types::Types;
use super::{Fields, ValueId, assembly_text, text_of};
use crate::{Cause, Lifted};

const BLOCK_INFO: u32 = 0;
const ATTRIBUTE_LISTS: u32 = 9;
const ATTRIBUTE_GROUPS: u32 = 10;
pub(super) const CONSTANTS: u32 = 11;
const FUNCTION: u32 = 12;
pub(super) const METADATA: u32 = 15;
pub(super) const ATTACHMENTS: u32 = 16;
const TYPES: u32 = 17;
const BUNDLE_TAGS: u32 = 21;

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const ASM: u32 = 4;
const SECTION_NAME: u32 = 5;
const COLLECTOR_NAME: u32 = 11;
const COMDAT: u32 = 12;

/// The kind of comdat of which the linker keeps every copy.
const NO_DEDUPLICATION: u64 = 4;

#[derive(Default)]
pub struct Unit {
    pub bytes: Arc<Cow<'static, [u8]>>,
    /// The module's position in that file.
    pub position: usize,
    pub types: Types,
    pub attributes: Attributes,
    pub globals: Vec<Global>,
    /// The constants that are numbered after the globals.
    pub constants: Constants,
    pub asm: String,
    pub sections: Vec<String>,
    /// The names of garbage collection strategies.
    pub collectors: Vec<String>,
    pub bundle_tags: Vec<String>,
    /// For each comdat, whether the linker keeps only one copy.
    pub comdats: Vec<bool>,
    pub(super) bodies: Vec<Span>,
    info: BlockInfo,
    metadata_block: Option<Span>,
    metadata: OnceLock<Lifted<Nodes>>,
}

impl Unit {
    pub fn read(bytes: Arc<Cow<'static, [u8]>>, extent: &Extent) -> Lifted<Unit> {
        let mut unit = Unit { bytes: bytes.clone(), position: extent.position, ..Unit::default() };
        let (mut block, mut record) = (unit.info.enter(&bytes, extent.block), Vec::new());
        loop {
            match block.next()? {
                Entry::Block(span) => unit.read_block(&bytes, span)?,
                Entry::Record(start) => {
                    block.read(start, &mut record)?;
                    unit.read_record(start.code, &record, extent)?;
                }
                Entry::End => break,
            }
        }
        // Bodies come in the order of their functions.
        let mut count = 0;
        for global in &mut unit.globals {
            if let Contents::Body(function) = &mut global.contents {
                function.position = count;
                count += 1;
            }
        }
        if count == unit.bodies.len() {
            Ok(unit)
        } else {
            Err("the functions and their bodies differ in number".into())
        }
    }

    fn read_block(&mut self, bytes: &[u8], span: Span) -> Lifted<()> {
        let block = || self.info.enter(bytes, span);
        match span.kind {
            FUNCTION => self.bodies.push(span),
            BLOCK_INFO => self.info = BlockInfo::read(bytes, span)?,
            TYPES => self.types = Types::read(block())?,
            ATTRIBUTE_GROUPS => self.attributes.read_groups(block())?,
            ATTRIBUTE_LISTS => self.attributes.read_lists(block())?,
            CONSTANTS => self.constants.read(block())?,
            METADATA => self.metadata_block = Some(span),
            BUNDLE_TAGS => {
                let (mut block, mut record) = (block(), Vec::new());
                while block.next_record(&mut record)?.is_some() {
                    self.bundle_tags.push(text_of(&record));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_record(&mut self, code: u32, record: &[u64], extent: &Extent) -> Lifted<()> {
        match code {
            VERSION if record != [2] => return Err("the module's version is unknown".into()),
            TRIPLE => check_target(&text_of(record))?,
            ASM => self.asm = assembly_text(record)?,
            SECTION_NAME => self.sections.push(text_of(record)),
            COLLECTOR_NAME => self.collectors.push(text_of(record)),
            COMDAT => self.comdats.push(record.get(2) != Some(&NO_DEDUPLICATION)),
            _ => self.globals.extend(Global::read(code, Fields(record), &extent.names)?),
        }
        Ok(())
    }

    pub(super) fn enter(&self, span: Span) -> Block<'_> {
        self.info.enter(&self.bytes, span)
    }

    /// The number of the first value that belongs to a function.
    pub fn value_count(&self) -> ValueId {
        (self.globals.len() + self.constants.len()) as ValueId
    }

    pub fn name(&self, global: &Global) -> &[u8] {
        &self.bytes[global.name.clone()]
    }

    /// The global of that name.
    pub fn find(&self, name: &str) -> Option<&Global> {
        self.globals.iter().find(|global| self.name(global) == name.as_bytes())
    }

    /// The metadata that functions share. Where each node lies is found on first use.
    pub fn metadata(&self) -> Lifted<&Nodes> {
        let read = || {
            let mut nodes = Nodes::default();
            self.metadata_block.map_or(Ok(()), |span| nodes.read(&self.bytes, self.enter(span))).map(|()| nodes)
        };
        self.metadata.get_or_init(read).as_ref().map_err(Cause::clone)
    }
}

/// Accepts x86-64 Linux. Whatever a triple leaves open or calls unknown is taken to be the host's.
fn check_target(triple: &str) -> Lifted<()> {
    let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
    let is_open = system.split('-').all(|part| matches!(part, "" | "unknown" | "pc" | "none" | "elf" | "gnu"));
    let is_linux = system.split('-').any(|part| part.starts_with("linux")) && !system.ends_with("x32");
    match matches!(architecture, "" | "unknown" | "x86_64" | "amd64") && (is_open || is_linux) {
        true => Ok(()),
        false => Err(Cause::refusal(format!("it was compiled for {triple}, not for x86-64 Linux"))),
    }
}
