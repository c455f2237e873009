//! Reading back where the code of tagged instructions lies, from the line table that lowering made.

use std::error::Error;
use std::ops::Range;

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian as LE, Object, ObjectSection, pod};

type Failure = Box<dyn Error>;

/// The offsets of each run of code, and its tag. Unless `has_source`, the object loses its line table.
pub(crate) fn take_tags(object: &mut [u8], has_source: bool) -> Result<Vec<(Range<u32>, u32)>, Failure> {
    let file = ElfFile64::<LE>::parse(&*object)?;
    let runs = read_runs(&file, has_source)?;
    if !has_source {
        let is_debug = |name: &str| name.trim_start_matches(".rela").starts_with(".debug_");
        let sections = file.sections().filter(|section| section.name().is_ok_and(is_debug));
        let indices: Vec<usize> = sections.map(|section| section.index().0).collect();
        let headers = FileHeader64::<LE>::parse(&*object)?.e_shoff(LE) as usize;
        for index in indices {
            let place = &mut object[headers + index * size_of::<SectionHeader64<LE>>()..];
            pod::from_bytes_mut::<SectionHeader64<LE>>(place)
                .map_err(|()| "a section is cut off")?
                .0
                .sh_size
                .set(LE, 0);
        }
    }
    Ok(runs)
}

fn read_runs(file: &ElfFile64<LE>, has_source: bool) -> Result<Vec<(Range<u32>, u32)>, Failure> {
    let Some(section) = file.section_by_name(".debug_line") else { return Ok(Vec::new()) };
    // The first row's address is left to the linker.
    let first = section.relocations().next().map_or(0, |(_, relocation)| relocation.addend() as u64);
    let mut rows = DebugLine::new(section.data()?, LittleEndian).program(DebugLineOffset(0), 8, None, None)?.rows();
    let (mut runs, mut tag, mut start) = (Vec::<(Range<u32>, u32)>::new(), 0, 0);
    while let Some((_, row)) = rows.next_row()? {
        let end = (first + row.address()) as u32;
        // What the backend adds, such as reloads at the start of a block, has no tag and goes with what follows it.
        if tag != 0 {
            match runs.last_mut() {
                Some((offsets, last)) if *last == tag => offsets.end = end,
                _ => runs.push((start..end, tag)),
            }
            start = end;
        }
        if row.end_sequence() {
            break;
        }
        tag = if has_source { row.discriminator() } else { row.line().map_or(0, u64::from) } as u32;
    }
    Ok(runs)
}
