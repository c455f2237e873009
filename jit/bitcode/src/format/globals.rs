//! The records of variables, functions, aliases and ifuncs.

use std::ops::Range;

use samovar_ir::{Align, Linkage, SymbolFlags, SymbolKind, Visibility};

use super::{Fields, TypeId, ValueId, alignment, narrow};
use crate::Lifted;

const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const ALIAS: u32 = 14;
const IFUNC: u32 = 18;

/// LLVM's linkage `weak`, as opposed to `linkonce`.
const WEAK_ANY: u64 = 16;

pub struct Global {
    /// Where its name lies in the file.
    pub(super) name: Range<usize>,
    pub kind: SymbolKind,
    /// The type of what it holds.
    pub ty: TypeId,
    pub address_space: u32,
    /// The linkage, before its comdat is considered.
    pub linkage: Linkage,
    /// Whether a definition of another size may take its place.
    pub may_change_size: bool,
    pub visibility: Visibility,
    pub flags: SymbolFlags,
    pub align: Option<Align>,
    pub section: Option<u32>,
    pub comdat: Option<u32>,
    /// A function's list of attributes.
    pub attributes: u32,
    pub contents: Contents,
}

#[derive(Clone, Copy)]
pub enum Contents {
    Elsewhere,
    /// An initialiser, aliasee or resolver.
    Value(ValueId),
    Body(BodyHeader),
}

/// What a function's record says about its body.
#[derive(Clone, Copy)]
pub struct BodyHeader {
    /// Its place among the module's bodies.
    pub(super) position: usize,
    pub convention: u16,
    pub personality: Option<ValueId>,
    pub collector: Option<u32>,
    pub has_prefix: bool,
}

impl Global {
    /// The global that a record of the module describes, if it describes one.
    pub(super) fn read(code: u32, mut record: Fields, names: &Range<usize>) -> Lifted<Option<Global>> {
        let kind = match code {
            VARIABLE => SymbolKind::Variable,
            FUNCTION => SymbolKind::Function,
            ALIAS => SymbolKind::Alias,
            IFUNC => SymbolKind::Ifunc,
            _ => return Ok(None),
        };
        let start = names.start + record.index()? as usize;
        let name = start..start + record.index()? as usize;
        if name.end > names.end || record.0.len() < 4 {
            return Err("a symbol's record is malformed".into());
        }
        // The writer leaves out the last fields if they are all zero.
        let field = |index: usize| record.0.get(index).copied().unwrap_or(0);
        let entry = |index: usize| narrow(field(index)).checked_sub(1);
        let mut global = Global {
            name,
            kind,
            ty: narrow(field(0)),
            address_space: 0,
            linkage: linkage(field(3))?,
            may_change_size: field(3) == WEAK_ANY,
            visibility: Visibility::Default,
            flags: SymbolFlags::empty(),
            align: None,
            section: None,
            comdat: None,
            attributes: 0,
            contents: Contents::Elsewhere,
        };
        let (space, visibility, thread_local, unnamed_addr) = match kind {
            SymbolKind::Variable => {
                global.flags.set(SymbolFlags::CONSTANT, field(1) & 1 != 0);
                global.contents = entry(2).map_or(Contents::Elsewhere, Contents::Value);
                (global.align, global.section, global.comdat) = (alignment(field(4))?, entry(5), entry(11));
                (field(1) >> 2, field(6), field(7), field(8))
            }
            SymbolKind::Function => {
                if field(2) == 0 {
                    global.contents = Contents::Body(BodyHeader {
                        position: 0,
                        convention: convention(field(1)),
                        personality: entry(14),
                        collector: entry(8),
                        has_prefix: field(10) != 0 || field(13) != 0,
                    });
                }
                global.attributes = narrow(field(4));
                (global.align, global.section, global.comdat) = (alignment(field(5))?, entry(6), entry(12));
                (field(16), field(7), 0, field(9))
            }
            SymbolKind::Alias | SymbolKind::Ifunc => {
                global.contents = Contents::Value(narrow(field(2)));
                let of_alias = |index| if kind == SymbolKind::Alias { field(index) } else { 0 };
                (field(1), field(4), of_alias(6), of_alias(7))
            }
        };
        global.address_space = address_space(space)?;
        global.flags.set(SymbolFlags::THREAD_LOCAL, thread_local != 0);
        global.flags.set(SymbolFlags::UNNAMED_ADDR, unnamed_addr == 1);
        global.visibility = match visibility {
            1 if global.linkage != Linkage::Internal => Visibility::Hidden,
            2 if global.linkage != Linkage::Internal => Visibility::Protected,
            _ => Visibility::Default,
        };
        match (global.contents, global.linkage) {
            (Contents::Elsewhere, Linkage::WeakImport) => {}
            (Contents::Elsewhere, _) => global.linkage = Linkage::Import,
            (_, Linkage::WeakImport) => return Err("an import has a definition".into()),
            (_, Linkage::Common) if kind != SymbolKind::Variable => return Err("code has common linkage".into()),
            (_, linkage) => global.may_change_size |= linkage == Linkage::Common,
        }
        Ok(Some(global))
    }

    pub fn is_thread_local(&self) -> bool {
        self.flags.contains(SymbolFlags::THREAD_LOCAL)
    }
}

fn linkage(code: u64) -> Lifted<Linkage> {
    Ok(match code {
        0 | 2 => Linkage::Strong,
        3 | 9 => Linkage::Internal,
        7 => Linkage::WeakImport,
        8 => Linkage::Common,
        12 => Linkage::Available,
        WEAK_ANY | 18 => Linkage::Weak,
        17 | 19 => Linkage::Once,
        _ => return Err("a symbol's linkage is unknown".into()),
    })
}

/// The calling convention in the low bits of `field`.
pub(super) fn convention(field: u64) -> u16 {
    field as u16 & 0x3ff
}

pub(super) fn address_space(field: u64) -> Lifted<u32> {
    if field < 1 << 24 { Ok(field as u32) } else { Err("an address space is out of range".into()) }
}
