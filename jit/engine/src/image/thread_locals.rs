//! Thread-local variables.
//!
//! In an executable they lie at a fixed distance from the thread pointer. Those of an embedder's modules belong to a
//! shared library, made for the purpose, whose blocks the dynamic loader allocates for each thread on first use.

use samovar_ir::{Declaration, Symbol, SymbolFlags, SymbolKind};

use super::Image;
use super::globals::write_runs;
use super::slab::Area;
use crate::link::{Link, Origin};
use crate::process::TlsIndex;
use crate::{Error, Result};

/// How code finds its thread's copy of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadLocal {
    /// That many bytes from the thread pointer.
    Fixed(i64),
    /// That many bytes from what `__tls_get_addr` gives for the address of this symbol.
    Dynamic(Symbol, i64),
}

impl Image {
    /// Places the thread-local variables that have no place yet. Threads that run the program must start afterwards.
    pub fn place_thread_locals(&mut self, link: &Link) -> Result<()> {
        let (mut block, mut block_align, mut variables) = (Vec::new(), 1, Vec::new());
        for symbol in link.symbols().symbols() {
            let variable = &link.symbols()[symbol];
            let is_own =
                variable.flags.contains(SymbolFlags::THREAD_LOCAL) && link.defines(symbol, SymbolKind::Variable);
            if !is_own || self.thread_locals.contains(&symbol) {
                continue;
            }
            let (size, align) = (variable.size as usize, variable.align.bytes() as usize);
            let runs = self.resolved_contents(link, symbol)?;
            let written = runs.iter().map(|(offset, bytes)| *offset as usize + bytes.len()).max().unwrap_or(0);
            let mut contents = vec![0; written];
            write_runs(&mut contents, &runs);
            variables.push((symbol, contents, size, align));
        }
        if variables.is_empty() {
            return Ok(());
        }
        // Variables that start as zeroes go last, where they take no room in the library.
        variables.sort_by_key(|(_, contents, ..)| contents.is_empty());
        let (mut end, mut offsets) = (0usize, Vec::new());
        for (symbol, contents, size, align) in variables {
            let offset = end.next_multiple_of(align);
            if !contents.is_empty() {
                block.resize(offset, 0);
                block.extend(contents);
            }
            offsets.push((symbol, offset));
            (end, block_align) = (offset.saturating_add(size), block_align.max(align));
        }
        let module = self.libraries.add_thread_local_block(&block, end, block_align)?;
        offsets.into_iter().try_for_each(|(symbol, offset)| self.set_index(symbol, TlsIndex { module, offset }))
    }

    /// How to find the variable at `offset` from `symbol`.
    pub fn thread_local(&mut self, link: &Link, symbol: Symbol, offset: i64) -> Result<ThreadLocal> {
        if let Origin::Alias(target, step) = link.origin(symbol) {
            return self.thread_local(link, target, offset.wrapping_add(step));
        }
        let name = &link.symbols()[symbol].name;
        let undefined = || Error::Undefined { name: name.clone(), user: None };
        if let Some(resident) = self.resident {
            return Ok(ThreadLocal::Fixed(resident.thread_local(symbol).ok_or_else(undefined)?.wrapping_add(offset)));
        }
        if !self.thread_locals.contains(&symbol) {
            self.set_index(symbol, self.libraries.find_thread_local(name).ok_or_else(undefined)?)?;
        }
        Ok(ThreadLocal::Dynamic(symbol, offset))
    }

    /// The only address that a thread-local symbol has is that of its index, for `__tls_get_addr`.
    pub(super) fn place_thread_local(&mut self, link: &Link, symbol: Symbol) -> Result<usize> {
        self.thread_local(link, symbol, 0)?;
        self.addresses[symbol].ok_or_else(|| has_no_address(&link.symbols()[symbol]))
    }

    fn set_index(&mut self, symbol: Symbol, index: TlsIndex) -> Result<()> {
        let address = self.slab.allocate(Area::Data, size_of::<TlsIndex>(), align_of::<TlsIndex>())?;
        // SAFETY: the allocation is new, writable, and of this size and alignment.
        unsafe { (address as *mut TlsIndex).write(index) };
        self.addresses[symbol] = Some(address);
        self.thread_locals.insert(symbol);
        Ok(())
    }
}

pub(super) fn has_no_address(variable: &Declaration) -> Error {
    Error::input(&variable.name, "a thread-local variable has no address that all threads share")
}
