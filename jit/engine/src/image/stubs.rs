//! Stubs, and the patching of them and of the calls that bypass them.
//!
//! A function's address is its stub, for ever. A stub is `jmp next; next: call first_call; .long symbol`, and
//! patching it changes only the first jump's displacement, in one atomic write.
//!
//! Making a page writable takes two system calls. So a call that still goes through the stub, and is right as it is,
//! waits to be patched with others.

use std::arch::asm;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::{Align, EntityRef, Symbol};

use super::first_call::{FirstCall, first_call_path};
use super::prelinked::Pairs;
use super::slab::{Area, Slab};
use crate::Result;
use crate::process::PAGE;

const JUMP: u8 = 0xe9;
const JUMP_BYTES: usize = 5;
const CALL: u8 = 0xe8;
/// `push [rip + 10]` and `jmp [rip + 12]`, padded so that the two words they read follow at 16 and 24.
const PUSH_AND_JUMP: [u8; 16] = [0xff, 0x35, 10, 0, 0, 0, 0xff, 0x25, 12, 0, 0, 0, 0xcc, 0xcc, 0xcc, 0xcc];
/// `jmp [rip + 2]`, padded so that the word it reads follows at 8.
pub(super) const JUMP_FAR: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc];
/// A CPU fetches instructions in aligned pieces of at least this size, so a write within one is seen whole.
const FETCH: usize = 16;
/// The number of calls that may wait to bypass their stubs.
const MOST_WAITING: usize = 1024;
/// For more places than this, all the pages from the first to the last are made writable at once.
const FEW_SITES: usize = 4;

pub(super) struct Stubs {
    slab: Arc<Slab>,
    /// The code that pushes the address of `_handler` and goes on to the first-call path.
    first_call: usize,
    _handler: Box<FirstCall>,
    symbols: FxHashMap<usize, Symbol>,
    targets: FxHashMap<Symbol, usize>,
    /// The displacements of the direct calls of each function.
    call_sites: FxHashMap<Symbol, Vec<usize>>,
    /// The same in prelinked code, as offsets from that address.
    inherited_sites: (usize, Pairs<'static>),
    /// Those that have yet to learn of their function's first code.
    waiting: Vec<(usize, Symbol)>,
    far_jumps: FxHashMap<usize, usize>,
}

impl Stubs {
    pub fn new(slab: Arc<Slab>, handler: FirstCall) -> Result<Stubs> {
        let handler = Box::new(handler);
        let words = [&raw const *handler as usize, first_call_path()].map(usize::to_le_bytes);
        let first_call = emit(&slab, FETCH, |_| [&PUSH_AND_JUMP[..], words.as_flattened()].concat())?;
        let (targets, call_sites) = Default::default();
        Ok(Stubs {
            slab,
            first_call,
            _handler: handler,
            symbols: FxHashMap::default(),
            targets,
            call_sites,
            inherited_sites: Default::default(),
            waiting: Vec::new(),
            far_jumps: FxHashMap::default(),
        })
    }

    pub fn create(&mut self, symbol: Symbol, align: Align) -> Result<usize> {
        let stub = emit(&self.slab, FETCH.max(align.bytes() as usize), |stub| {
            let to_first_call = displacement(stub + 6, self.first_call).to_le_bytes();
            [&[JUMP, 0, 0, 0, 0, CALL][..], &to_first_call, &symbol.as_u32().to_le_bytes()].concat()
        })?;
        self.symbols.insert(stub, symbol);
        Ok(stub)
    }

    /// Takes over the stub of `symbol` in the executable.
    ///
    /// # Safety
    ///
    /// It must lie at `address`, aligned and laid out as those that [`create`](Self::create) makes.
    pub unsafe fn adopt(&mut self, symbol: Symbol, address: usize) {
        self.symbols.insert(address, symbol);
    }

    /// Makes a jump in the executable lead to the first-call path.
    ///
    /// # Safety
    ///
    /// `site` must be the displacement of a jump that only stubs call, and lie within one fetch.
    pub unsafe fn lead_first_calls_here(&mut self, site: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.patch_all(&[(site, self.first_call)]) }
    }

    /// Leads the executable's stub of each function to its target, where the direct calls in `sites` lead already.
    ///
    /// # Safety
    ///
    /// The stubs must be fit to [`adopt`](Self::adopt), and the sites, offsets from that address, to be patched.
    pub unsafe fn inherit(
        &mut self,
        functions: impl Iterator<Item = (Symbol, usize, usize)>,
        sites: (usize, Pairs<'static>),
    ) -> Result<()> {
        let mut patches = Vec::new();
        for (symbol, stub, target) in functions {
            self.symbols.insert(stub, symbol);
            self.targets.insert(symbol, target);
            patches.push((stub + 1, target));
        }
        self.inherited_sites = sites;
        // Stubs in a section of the program's own may lie anywhere, with data or nothing in between.
        patches.sort_unstable();
        let mut stretches = patches.chunk_by(|first, next| next.0 / PAGE <= first.0 / PAGE + 1);
        // SAFETY: the caller's promise.
        stretches.try_for_each(|stretch| unsafe { self.patch_all(stretch) })
    }

    pub fn symbol_at(&self, address: usize) -> Option<Symbol> {
        self.symbols.get(&address).copied()
    }

    pub fn target(&self, symbol: Symbol) -> Option<usize> {
        self.targets.get(&symbol).copied()
    }

    pub fn redirect(&mut self, symbol: Symbol, stub: usize, target: usize) -> Result<()> {
        assert_eq!(self.symbol_at(stub), Some(symbol), "only a function with a stub can be redirected");
        let target = self.within_reach(target)?;
        let mut patches = Vec::new();
        let (start, inherited) = self.inherited_sites;
        let sites = self.call_sites.get(&symbol).into_iter().flatten().copied();
        let sites = sites.chain(inherited.find(symbol.index()).map(|offset| start + offset));
        if self.targets.contains_key(&symbol) {
            patches.extend(sites.map(|site| (site, target)));
        } else {
            for site in sites {
                match self.slab.is_unsealed(&(site..site + 4)) {
                    // SAFETY: a recorded call is patchable, and `target` implements its function.
                    true => unsafe { patch(site, target) },
                    false => self.waiting.push((site, symbol)),
                }
            }
        }
        // A second version shows that the program runs for long enough to gain.
        if self.targets.insert(symbol, target).is_some() || self.waiting.len() > MOST_WAITING {
            patches
                .extend(self.waiting.drain(..).filter_map(|(site, callee)| Some((site, *self.targets.get(&callee)?))));
        }
        // SAFETY: as above, and so is a stub's jump. It may lie in the executable, apart from the calls.
        unsafe { self.patch_all(&patches).and_then(|()| self.patch_all(&[(stub + 1, target)])) }
    }

    /// Each pair must be a site and a target as [`patch`] needs them, and all must lie in one stretch of code.
    unsafe fn patch_all(&self, patches: &[(usize, usize)]) -> Result<()> {
        let sites = patches.iter().map(|&(site, _)| site);
        // SAFETY: the caller's promise.
        unsafe {
            if let (true, Some(first), Some(last)) = (patches.len() > FEW_SITES, sites.clone().min(), sites.max()) {
                self.slab.unseal(first..last + 4, Area::Code)?;
            }
            for &(site, target) in patches {
                self.slab.unseal(site..site + 4, Area::Code)?;
                patch(site, target);
            }
        }
        Ok(())
    }

    /// Undoes every redirection of `symbol`.
    pub fn reset(&mut self, symbol: Symbol, stub: usize) -> Result<()> {
        self.redirect(symbol, stub, stub + JUMP_BYTES)?;
        self.targets.remove(&symbol);
        Ok(())
    }

    /// Lets a call of `symbol` bypass its stub from now on, if the call can be patched again while it runs.
    ///
    /// # Safety
    ///
    /// `site` must be the displacement of a call or jump to that stub, in the slab's code.
    pub unsafe fn bypass(&mut self, symbol: Symbol, site: usize) -> Result<()> {
        if is_patchable(site) {
            self.call_sites.entry(symbol).or_default().push(site);
            if let Some(target) = self.target(symbol) {
                // SAFETY: the caller's promise, and the check above.
                unsafe { self.patch_all(&[(site, target)]) }?;
            }
        }
        Ok(())
    }

    /// `address`, or a jump to it if the slab's code cannot reach it.
    pub fn within_reach(&mut self, address: usize) -> Result<usize> {
        if self.slab.reaches(address) {
            return Ok(address);
        }
        if !self.far_jumps.contains_key(&address) {
            self.far_jumps.insert(address, emit(&self.slab, FETCH, |_| [JUMP_FAR, address.to_le_bytes()].concat())?);
        }
        Ok(self.far_jumps[&address])
    }
}

/// Whether the displacement at `site` can be changed while it runs.
pub(super) fn is_patchable(site: usize) -> bool {
    site % FETCH <= FETCH - 4
}

/// The function of the stub whose call of the first-call path returns to `return_address`.
///
/// # Safety
///
/// `return_address` must have been pushed by a stub's call.
pub(super) unsafe fn symbol_of_first_call(return_address: usize) -> Symbol {
    // SAFETY: the symbol follows the call.
    Symbol::from_u32(unsafe { (return_address as *const u32).read_unaligned() })
}

/// Writes the code that `assemble` gives for an address; its length must not depend on that.
fn emit(slab: &Slab, align: usize, assemble: impl Fn(usize) -> Vec<u8>) -> Result<usize> {
    let address = slab.allocate_unsealed(Area::Stubs, assemble(0).len(), align)?;
    let code = assemble(address);
    // SAFETY: the allocation is new, writable and of this size.
    unsafe { std::ptr::copy_nonoverlapping(code.as_ptr(), address as *mut u8, code.len()) };
    Ok(address)
}

/// What the four bytes at `site`, which end an instruction, must hold to lead to `target`.
fn displacement(site: usize, target: usize) -> u32 {
    target.wrapping_sub(site + 4) as u32
}

/// `site` must be a writable displacement that lies within one fetch, and `target` must be in reach.
unsafe fn patch(site: usize, target: usize) {
    // SAFETY: the caller's promise. `xchg` is atomic for any address within a cache line, aligned or not.
    unsafe { asm!("xchg [{}], {:e}", in(reg) site, inout(reg) displacement(site, target) => _, options(nostack)) }
}
