//! The outermost level of a file: an optional wrapper, and modules, each with its producer and its table of names.

use std::ops::Range;

use super::stream::{BlockInfo, Entry, Span, blob};
use super::text_of;
use crate::Lifted;

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
/// How the releases whose bitcode needs no upgrade name themselves. Snapshots before them are 22.0.
const CURRENT_PRODUCER: &str = "LLVM22.1.";

const MODULE: u32 = 8;
const IDENTIFICATION: u32 = 13;
const STRING_TABLE: u32 = 23;

/// Where one module lies in a file.
pub struct Extent {
    /// Whether it can be read directly.
    pub is_current: bool,
    pub(super) position: usize,
    pub(super) block: Span,
    pub(super) names: Range<usize>,
    /// The bytes of its identification and its own block, and those of the block of names.
    pieces: [Range<usize>; 2],
}

impl Extent {
    /// A file that holds only this module, which is all that LLVM's C interface can read.
    pub fn as_file(&self, bytes: &[u8]) -> Vec<u8> {
        let [module, names] = self.pieces.clone();
        [MAGIC, &bytes[module], &bytes[names]].concat()
    }
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// Finds the modules of a file. There is at least one.
pub fn modules(bytes: &[u8]) -> Lifted<Vec<Extent>> {
    let stream = unwrapped(bytes).ok_or("the header is malformed")?;
    let info = BlockInfo::default();
    let mut file = info.enter(bytes, Span::outermost(stream.start + MAGIC.len()..stream.end));
    let (mut modules, mut producer, mut named) = (Vec::<Extent>::new(), None, 0);
    // Some tools pad a file with a few bytes, which are too few for a block.
    while file.position() / 8 + 8 < stream.end {
        let start = file.position() / 8;
        let Entry::Block(block) = file.next()? else { return Err("there is something other than a block".into()) };
        match block.kind {
            IDENTIFICATION => producer = Some((start, text_of(&first_record(bytes, block)?))),
            MODULE => {
                let (start, producer) = producer.take().ok_or("a module does not say what wrote it")?;
                let is_current = producer.starts_with(CURRENT_PRODUCER);
                modules.push(Extent {
                    position: modules.len(),
                    is_current,
                    block,
                    names: 0..0,
                    pieces: [start..block.end(), 0..0],
                });
            }
            STRING_TABLE => {
                let [at, length] = first_record(bytes, block)?[..] else { return Err("the names are missing".into()) };
                for module in &mut modules[named..] {
                    (module.names, module.pieces[1]) = (blob(bytes, at, length)?, start..block.end());
                }
                named = modules.len();
            }
            _ => {}
        }
    }
    match modules.len() {
        0 => Err("there is no module".into()),
        _ if modules[named..].iter().any(|module| module.is_current) => Err("the names are missing".into()),
        _ => Ok(modules),
    }
}

/// The part of the file that is a bitstream.
fn unwrapped(bytes: &[u8]) -> Option<Range<usize>> {
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(index * 4..)?.first_chunk()?) as usize);
    let stream = if bytes.starts_with(WRAPPER_MAGIC) { word(2)?..word(2)? + word(3)? } else { 0..bytes.len() };
    (bytes.get(stream.clone())?.starts_with(MAGIC) && stream.start.is_multiple_of(4)).then_some(stream)
}

fn first_record(bytes: &[u8], block: Span) -> Lifted<Vec<u64>> {
    let mut record = Vec::new();
    BlockInfo::default().enter(bytes, block).next_record(&mut record)?.ok_or("a block is empty")?;
    Ok(record)
}
