//! Section headers that keep an executable's stubs and region from hiding compiled code in gdb.

use object::LittleEndian as LE;
use object::elf::{SHF_EXECINSTR, SectionHeader64};

use super::program::{REGION, STUBS};
use crate::image::INDEX_SIZE;

/// Changes the header of the section `name` in a linked file. The loader never reads it.
pub(super) fn make_way_for_code(name: &[u8], header: &mut SectionHeader64<LE>) {
    if name == STUBS.as_bytes() {
        // A breakpoint on a function would otherwise stop in its stub too.
        header.sh_flags.set(LE, header.sh_flags.get(LE) & !u64::from(SHF_EXECINSTR));
    } else if name == REGION.as_bytes() {
        // gdb ignores the symbols of code that lies inside another file's section.
        header.sh_size.set(LE, INDEX_SIZE as u64);
    }
}
