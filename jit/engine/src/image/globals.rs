//! Giving variables their place and their first contents.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use samovar_ir::{Constant, Data, Declaration, Definition, Symbol, SymbolFlags, SymbolKind};

use super::slab::{Area, Slab};
use super::{Image, needed_by};
use crate::link::{Link, Origin};
use crate::process::Mapping;
use crate::{Error, Result};

/// A larger variable gets a mapping of its own, and code finds it through a table.
const LARGEST_NEAR: u64 = 4 << 20;

/// Whether `symbol` lies in the slab, so that code can address it directly.
pub(crate) fn is_near(link: &Link, symbol: Symbol) -> bool {
    match link.origin(symbol) {
        Origin::Alias(target, _) => is_near(link, target),
        Origin::Unit(..) | Origin::Common => !link.is_import(symbol) && !is_large(&link.symbols()[symbol]),
        Origin::Object(_) | Origin::Section(..) | Origin::Replaceable(_) | Origin::Removed => true,
        Origin::Import | Origin::Host(_) => false,
    }
}

/// Whether code finds `variable` through a table.
pub(crate) fn is_large(variable: &Declaration) -> bool {
    variable.size.max(variable.align.bytes()) > LARGEST_NEAR && variable.section.is_none()
}

fn is_read_only(variable: &Declaration) -> bool {
    variable.flags.contains(SymbolFlags::CONSTANT) && variable.section.is_none() && !is_large(variable)
}

/// Words in the slab that compiled code and the engine share.
pub(crate) struct Table {
    _slab: Arc<Slab>,
    address: usize,
    len: usize,
}

impl Table {
    /// How code names the word at `index` of the table that it knows as `table`.
    pub fn word(table: Symbol, index: usize) -> Constant {
        Constant::Address(table, (index * size_of::<u64>()) as i64)
    }

    pub fn address(&self) -> usize {
        self.address
    }

    /// The `len` words from the one at `first` on.
    pub fn part(&self, first: u32, len: usize) -> Table {
        Table { _slab: self._slab.clone(), address: self.words()[first as usize..][..len].as_ptr() as usize, len }
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the words are aligned, lie in the slab that this keeps alive, and are only accessed as wholes.
        unsafe { std::slice::from_raw_parts(self.address as *const AtomicU64, self.len) }
    }
}

impl Image {
    /// A table of `len` zeroes.
    pub fn new_table(&self, len: usize) -> Result<Table> {
        Ok(Table { _slab: self.slab.clone(), address: self.slab.allocate(Area::Data, len * 8, 8)?, len })
    }

    pub(super) fn place_variable(&mut self, link: &Link, symbol: Symbol) -> Result<usize> {
        let variable = &link.symbols()[symbol];
        if let Some(section) = &variable.section {
            self.place_section(link, section)?;
            if let Some(address) = self.addresses[symbol] {
                return Ok(address);
            }
        }
        let (size, align) = (variable.size as usize, variable.align.bytes() as usize);
        let address = if is_large(variable) {
            self.large_variables.push(Mapping::new(size.saturating_add(align))?);
            self.large_variables[self.large_variables.len() - 1].range().start.next_multiple_of(align)
        } else {
            self.slab.allocate(if is_read_only(variable) { Area::Constants } else { Area::Data }, size, align)?
        };
        self.unwritten.push(symbol);
        Ok(address)
    }

    /// Lays out all variables of a section in a row, and gives its start and end.
    fn place_section(&mut self, link: &Link, section: &str) -> Result<Option<(usize, usize)>> {
        if let Some(&bounds) = self.sections.get(section) {
            return Ok(Some(bounds));
        }
        let symbols = link.symbols();
        let is_member = |&symbol: &Symbol| {
            symbols[symbol].section.as_deref() == Some(section) && link.defines(symbol, SymbolKind::Variable)
        };
        let mut members: Vec<Symbol> = symbols.symbols().filter(is_member).collect();
        members.sort_by_key(|&symbol| {
            if let Origin::Unit(unit, local) = link.origin(symbol) { Some((unit, local)) } else { None }
        });
        let Some(align) = members.iter().map(|&member| symbols[member].align).max() else { return Ok(None) };
        let mut size = 0u64;
        let mut offsets = Vec::new();
        for &member in &members {
            offsets.push(symbols[member].align.round_up(size));
            size = symbols[member].align.round_up(size).saturating_add(symbols[member].size);
        }
        let start = self.slab.allocate(Area::Data, size as usize, align.bytes() as usize)?;
        for (member, offset) in members.into_iter().zip(offsets) {
            self.addresses[member] = Some(start + offset as usize);
            self.unwritten.push(member);
        }
        Ok(Some(*self.sections.entry(section.into()).or_insert((start, start + size as usize))))
    }

    /// The address that a linker gives `__start_SECTION` or `__stop_SECTION`.
    pub(super) fn section_bound(&mut self, link: &Link, name: &str) -> Result<Option<usize>> {
        Ok(match (name.strip_prefix("__start_"), name.strip_prefix("__stop_")) {
            (Some(section), _) => self.place_section(link, section)?.map(|(start, _)| start),
            (_, Some(section)) => self.place_section(link, section)?.map(|(_, end)| end),
            _ => None,
        })
    }

    /// Gives their contents to the variables that have been placed, and to those that they refer to.
    pub fn write_variables(&mut self, link: &Link) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        // A variable leaves the list only with all the others, so that none stays half done after an error.
        let mut contents = Vec::new();
        while let Some(&symbol) = self.unwritten.get(contents.len()) {
            contents.push(self.resolved_contents(link, symbol)?);
        }
        let extent = |symbol: Symbol| {
            let start = self.addresses[symbol].expect("the variable has been placed");
            start..start + link.symbols()[symbol].size as usize
        };
        let read_only = self.unwritten.iter().filter(|&&symbol| is_read_only(&link.symbols()[symbol]));
        let guarded = read_only.map(|&symbol| extent(symbol)).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        // SAFETY: these variables, and all between them, lie in that area.
        guarded.map_or(Ok(()), |bytes| unsafe { self.slab.unseal(bytes, Area::Constants) })?;
        for (&symbol, runs) in self.unwritten.iter().zip(&contents) {
            let range = extent(symbol);
            // SAFETY: the range is the variable's own, writable for now, and no code can refer to it yet.
            write_runs(unsafe { std::slice::from_raw_parts_mut(range.start as *mut u8, range.len()) }, runs);
        }
        self.unwritten.clear();
        Ok(())
    }

    /// The runs of bytes that a variable starts with, its addresses among them.
    pub(super) fn resolved_contents(&mut self, link: &Link, symbol: Symbol) -> Result<Vec<(u64, Vec<u8>)>> {
        let name = &link.symbols()[symbol].name;
        let Some(Definition::Variable(Data { mut runs, relocations })) = link.definition(symbol)? else {
            return Err(Error::input(name, "the symbol is declared as a variable, but defined as something else"));
        };
        for relocation in relocations {
            let mut place = |symbol| self.place(link, symbol).map_err(needed_by(name));
            let minus = relocation.minus.map_or(Ok(0), &mut place)?;
            let value = place(relocation.target)?.wrapping_add_signed(relocation.addend as isize).wrapping_sub(minus);
            runs.push((relocation.offset, value.to_le_bytes()[..relocation.size.into()].to_vec()));
        }
        Ok(runs)
    }
}

pub(super) fn write_runs(variable: &mut [u8], runs: &[(u64, Vec<u8>)]) {
    for (offset, bytes) in runs {
        variable[*offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}
