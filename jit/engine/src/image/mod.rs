//! The program as it lies in memory: the address of each symbol, and the code behind each stub.
//!
//! A symbol gets its place when something that is being linked refers to it, so what never runs costs nothing.

mod code;
mod debugger;
mod first_call;
mod globals;
mod machine;
mod natives;
mod objects;
mod perf_map;
mod prelinked;
mod resident;
mod sections;
mod slab;
mod stubs;
mod thread_locals;
mod unwind_index;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use samovar_ir::{Linkage, SecondaryMap, Symbol, SymbolFlags, SymbolKind};
use samovar_llvm::Linker;

pub(crate) use code::{Code, Contents, Machine, Object, Placement, Relocation, RelocationKind, Target};
pub(crate) use first_call::FirstCall;
pub(crate) use globals::{Table, is_large, is_near};
pub(crate) use perf_map::announce_to_perf;
pub(crate) use prelinked::{Prelinked, Prelinker};
pub(crate) use resident::{BootPage, Bytes, Kind, Manifest};
pub use resident::{Header, Resident};
pub(crate) use slab::{INDEX_SIZE, REGION_SIZE, Slab};
pub(crate) use thread_locals::ThreadLocal;

use crate::link::{Link, Origin};
use crate::process::{Libraries, Mapping, Wrappers};
use crate::{Error, Result};

/// Everything that the engine has put into the process's memory.
pub(crate) struct Image {
    /// What debuggers see. Declared first, so that it is withdrawn before its memory goes.
    listed: Vec<debugger::Listed>,
    /// Made when the first object needs it.
    linker: Option<Linker>,
    orc_sections: Arc<sections::Sections>,
    slab: Arc<Slab>,
    pub libraries: Libraries,
    /// The executable in which the loader has placed the program, unless the image does that itself.
    pub resident: Option<&'static Resident>,
    addresses: SecondaryMap<Symbol, Option<usize>>,
    /// The variables that have a place but not yet their contents.
    unwritten: Vec<Symbol>,
    large_variables: Vec<Mapping>,
    sections: IndexMap<String, (usize, usize)>,
    /// The thread-local variables whose index has been placed.
    thread_locals: FxHashSet<Symbol>,
    stubs: stubs::Stubs,
    /// The end and symbol of each piece of compiled code, by its start.
    code: BTreeMap<usize, (usize, Symbol)>,
    objects_linked: usize,
    natives_linked: usize,
}

impl Image {
    pub fn new(
        slab: Slab,
        resident: Option<&'static Resident>,
        wrappers: Wrappers,
        first_call: FirstCall,
    ) -> Result<Image> {
        let slab = Arc::new(slab);
        Ok(Image {
            linker: None,
            listed: Vec::new(),
            orc_sections: Arc::new(sections::Sections::new(slab.clone())),
            stubs: stubs::Stubs::new(slab.clone(), first_call)?,
            slab,
            libraries: Libraries::new(wrappers),
            resident,
            addresses: SecondaryMap::new(),
            unwritten: Vec::new(),
            large_variables: Vec::new(),
            sections: IndexMap::new(),
            thread_locals: FxHashSet::default(),
            code: BTreeMap::new(),
            objects_linked: 0,
            natives_linked: 0,
        })
    }

    /// Ends the writing to code and constants that changes to the image begin.
    pub fn seal(&self) {
        self.slab.seal();
    }

    /// The address of `symbol`, with all that it refers to ready for use.
    pub fn address(&mut self, link: &Link, symbol: Symbol) -> Result<usize> {
        self.or_forget_new_variables(|image| {
            let address = image.place(link, symbol)?;
            image.write_variables(link).map(|()| address)
        })
    }

    /// A variable that cannot be given its contents must not fail every later link too.
    fn or_forget_new_variables<T>(&mut self, work: impl FnOnce(&mut Image) -> Result<T>) -> Result<T> {
        let (known, sections) = (self.unwritten.len(), self.sections.len());
        work(self).inspect_err(|_| {
            self.unwritten.drain(known.min(self.unwritten.len())..).for_each(|symbol| self.addresses[symbol] = None);
            self.sections.truncate(sections);
        })
    }

    /// The address of `symbol`. A variable that is new has no contents until `write_variables` has run.
    pub fn place(&mut self, link: &Link, symbol: Symbol) -> Result<usize> {
        if let Some(address) = self.addresses[symbol] {
            return Ok(address);
        }
        let address = match self.resident {
            Some(resident) => self.find_in_executable(resident, link, symbol)?,
            None => self.place_anew(link, symbol)?,
        };
        // An input that is added later may define a weak import.
        self.addresses[symbol] = Some(address).filter(|&address| address != 0);
        Ok(address)
    }

    fn find_in_executable(&mut self, resident: &Resident, link: &Link, symbol: Symbol) -> Result<usize> {
        let declaration = &link.symbols()[symbol];
        match (resident.kind(symbol), resident.address(symbol)) {
            (Kind::Stub, Some(stub)) => {
                // SAFETY: the executable's table says that the stub lies there.
                unsafe { self.stubs.adopt(symbol, stub) };
                Ok(stub)
            }
            (Kind::Import, Some(address)) if link.is_import(symbol) => {
                Ok(self.libraries.wrapper(&declaration.name).unwrap_or(address))
            }
            (_, Some(address)) => Ok(address),
            (Kind::Import, None) if declaration.linkage == Linkage::WeakImport => Ok(0),
            (Kind::Import, None) if declaration.kind == SymbolKind::Function => {
                self.stubs.create(symbol, declaration.align)
            }
            // Only native code declares it, but inline assembly may name it too.
            (Kind::Absent, _)
                if link.is_import(symbol)
                    && let Some(address) = self.libraries.find(&declaration.name) =>
            {
                Ok(address)
            }
            (Kind::ThreadLocal, _) => Err(thread_locals::has_no_address(declaration)),
            _ => Err(Error::Undefined { name: declaration.name.clone(), user: None }),
        }
    }

    fn place_anew(&mut self, link: &Link, symbol: Symbol) -> Result<usize> {
        let declaration = &link.symbols()[symbol];
        if link.is_import(symbol) && !declaration.flags.contains(SymbolFlags::THREAD_LOCAL) {
            match self.find_import(link, symbol)? {
                Some(address) => return Ok(address),
                None if declaration.linkage == Linkage::WeakImport => return Ok(0),
                None => {}
            }
        }
        Ok(match link.origin(symbol) {
            Origin::Alias(target, offset) => self.place(link, target)?.wrapping_add_signed(offset as isize),
            Origin::Host(address) => address,
            Origin::Replaceable(_) | Origin::Removed => self.stubs.create(symbol, declaration.align)?,
            _ if declaration.flags.contains(SymbolFlags::THREAD_LOCAL) => return self.place_thread_local(link, symbol),
            Origin::Unit(..) | Origin::Common if declaration.kind == SymbolKind::Variable => {
                self.place_variable(link, symbol)?
            }
            // A function that nothing defines is an error only when it is called.
            Origin::Unit(..) | Origin::Import | Origin::Object(_) if declaration.kind != SymbolKind::Variable => {
                self.stubs.create(symbol, declaration.align)?
            }
            _ => return Err(Error::Undefined { name: declaration.name.clone(), user: None }),
        })
    }

    /// Makes the executable's stubs lead to this image's first-call path.
    pub fn take_first_calls(&mut self) -> Result<()> {
        // SAFETY: the header says where that jump is, and the boot code starts with it.
        self.resident.map_or(Ok(()), |it| unsafe { self.stubs.lead_first_calls_here(it.header().first_call_site) })
    }

    /// Looks for an import in the libraries, and among the symbols that a linker provides.
    pub fn find_import(&mut self, link: &Link, symbol: Symbol) -> Result<Option<usize>> {
        if let Some(address) = self.addresses[symbol].filter(|&address| self.stubs.symbol_at(address).is_none()) {
            return Ok(Some(address));
        }
        let name = &link.symbols()[symbol].name;
        let bound = if self.resident.is_none() { self.section_bound(link, name)? } else { None };
        let found = bound.or_else(|| self.libraries.find(name));
        self.addresses[symbol] = self.addresses[symbol].or(found);
        Ok(found)
    }

    /// The function whose compiled code holds `address`.
    pub fn function_at(&self, address: usize) -> Option<Symbol> {
        self.code.range(..=address).next_back().filter(|(_, (end, _))| address <= *end).map(|(_, &(_, symbol))| symbol)
    }

    /// The function whose address is `address`.
    pub fn function_with_address(&self, address: usize) -> Option<Symbol> {
        self.stubs.symbol_at(address)
    }

    /// Where the stub of `symbol` leads, if it has been patched.
    pub fn target(&self, symbol: Symbol) -> Option<usize> {
        self.stubs.target(symbol)
    }

    /// Makes the stub of `symbol`, and the calls that bypass it, lead to `target`.
    pub fn redirect(&mut self, link: &Link, symbol: Symbol, target: usize) -> Result<()> {
        let stub = self.place(link, symbol)?;
        self.stubs.redirect(symbol, stub, target)
    }

    /// Makes the calls of `symbol` lead to the first-call path again.
    pub fn withdraw(&mut self, link: &Link, symbol: Symbol) -> Result<()> {
        let stub = self.place(link, symbol)?;
        self.stubs.reset(symbol, stub)
    }

    /// The same for a function whose stub is the executable's.
    pub fn withdraw_resident(&mut self, symbol: Symbol) -> Result<()> {
        self.resident_stub(symbol).map_or(Ok(()), |stub| self.stubs.reset(symbol, stub))
    }

    /// Takes back the places of `symbols`, whose inputs are not in `link` after all. A stub stays, but leads nowhere.
    pub fn forget(&mut self, link: &Link, symbols: impl Iterator<Item = Symbol>) -> Result<()> {
        for symbol in symbols {
            self.thread_locals.remove(&symbol);
            match self.addresses[symbol] {
                Some(stub) if self.stubs.symbol_at(stub) == Some(symbol) => self.stubs.reset(symbol, stub)?,
                _ => self.addresses[symbol] = None,
            }
        }
        self.unwritten.retain(|&symbol| self.addresses[symbol].is_some());
        self.natives_linked = link.objects().len();
        Ok(())
    }

    /// Whether `symbol` has been given an address, other than, if `can_use_stub`, a stub that leads nowhere yet.
    pub fn is_bound(&self, symbol: Symbol, can_use_stub: bool) -> bool {
        let is_idle_stub = |address| self.stubs.symbol_at(address) == Some(symbol) && self.target(symbol).is_none();
        self.addresses[symbol].is_some_and(|address| !(can_use_stub && is_idle_stub(address)))
    }
}

/// Names who needed a symbol that turned out to be undefined.
fn needed_by(user: &str) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Undefined { name, user: None } => Error::Undefined { name, user: Some(user.into()) },
        other => other,
    }
}
