//! The tables that unwinding reads: call frame information, and the personality's language-specific data.

use std::ops::Range;

use gimli::constants::{DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_uleb128, DwEhPe};
use gimli::leb128::write::Leb128;
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable, Writer,
};
use gimli::{Encoding, Format, LittleEndian, X86_64};

use super::Emitter;
use crate::machine::Landing;

const RELATIVE: DwEhPe = DwEhPe(DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);
/// Relative to a word of the pool that holds the address, which may be far.
const THROUGH_POOL: DwEhPe = DwEhPe(DW_EH_PE_indirect.0 | RELATIVE.0);

/// A call whose exceptions land in this function.
pub struct CallSite {
    pub code: Range<u32>,
    pub position: usize,
    pub landing: Landing,
    /// The offset of the code that they land at.
    pub pad: u32,
}

impl Emitter<'_> {
    /// Appends the tables, and gives the offset of the call frame information.
    pub(super) fn unwind_tables(&mut self, code_len: u32, pool: u32) -> u32 {
        let personality = self.body.exceptions.personality.map(|place| (pool + place as u32, self.code.offset()));
        if personality.is_some() {
            self.language_data(code_len, pool);
        }
        let start = self.code.offset().next_multiple_of(8);
        self.code.bytes.resize(start as usize, 0);
        let address = |offset: u32| Address::Constant(offset.into());

        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
        let mut common = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
        common.fde_address_encoding = RELATIVE;
        common.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
        common.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
        let mut own = FrameDescriptionEntry::new(address(0), code_len);
        if let Some((personality, data)) = personality {
            (common.personality, common.lsda_encoding) = (Some((THROUGH_POOL, address(personality))), Some(RELATIVE));
            own.lsda = Some(address(data));
        }
        self.tables.unwinding.drain(..).for_each(|(offset, rule)| own.add_instruction(offset, rule));

        let (mut table, mut section) = (FrameTable::default(), EhFrame(Appender(&mut self.code.bytes)));
        let common = table.add_cie(common);
        table.add_fde(common, own);
        table.write_eh_frame(&mut section).expect("every offset fits its encoding");

        self.code.bytes.extend([0; 4]);
        start
    }

    /// Appends the table of call sites, actions and types that the personalities of C, C++ and Rust read.
    fn language_data(&mut self, code_len: u32, pool: u32) {
        // An exception from a call that no entry covers would end the program, so the gaps get entries too.
        let (mut sites, mut covered) = (Vec::new(), 0);
        let mut add = |code: Range<u32>, pad: u32, action: u32| {
            if !code.is_empty() {
                [code.start, code.end - code.start, pad, action].into_iter().for_each(|n| push_unsigned(&mut sites, n));
            }
        };
        for site in &self.tables.call_sites {
            add(covered..site.code.start, 0, 0);
            add(site.code.clone(), site.pad, site.landing.action);
            covered = site.code.end;
        }
        add(covered..code_len, 0, 0);

        let (exceptions, bytes) = (&self.body.exceptions, &mut self.code.bytes);
        let mut header = vec![DW_EH_PE_uleb128.0];
        push_unsigned(&mut header, sites.len() as u32);
        bytes.extend([DW_EH_PE_omit.0, THROUGH_POOL.0]);
        let to_types_end = header.len() + sites.len() + exceptions.actions.len() + 4 * exceptions.types.len();
        push_unsigned(bytes, to_types_end as u32);
        [&header, &sites, &exceptions.actions].into_iter().for_each(|part| bytes.extend(part));
        for info in exceptions.types.iter().rev() {
            let distance = info.map_or(0, |(_, place)| pool as i32 + place - bytes.len() as i32);
            bytes.extend(distance.to_le_bytes());
        }
        bytes.extend(&exceptions.filters);
    }
}

fn push_unsigned(bytes: &mut Vec<u8>, number: u32) {
    bytes.extend(Leb128::unsigned(number.into()).bytes());
}

/// Writes a section at the end of the function's bytes, so that its addresses are offsets among those.
struct Appender<'a>(&'a mut Vec<u8>);

impl Writer for Appender<'_> {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> gimli::write::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> gimli::write::Result<()> {
        self.0[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}
