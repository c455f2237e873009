//! Loads a module into the test process, with each function compiled by the first tier or by LLVM.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use samovar_ir::instrumentation::Instrumentation;
use samovar_ir::testing::Dice;
use samovar_ir::{Definition, Editor, EntityRef, Function, Module, Symbol, SymbolKind};
use samovar_llvm::{Cpu, Effort, Linker, Notes, SectionMemory, Symbols};
use samovar_x64::{Compiler, Features, RelocationKind, RelocationTarget, Target};

const ARENA_BYTES: usize = 64 << 20;
/// The words in each function's table.
const TABLE_WORDS: usize = 1 << 14;

unsafe extern "C" {
    fn __register_frame(frames: usize);
    fn __deregister_frame(frames: usize);
}

thread_local! {
    static FIRST_TIER: RefCell<Compiler> = RefCell::default();
    static LLVM: RefCell<[samovar_llvm::Compiler; 2]> = RefCell::new([Effort::Fast, Effort::Full].map(|effort| samovar_llvm::Compiler::new(effort, &Cpu::default()).unwrap()));
}

/// Memory that can be written and executed.
struct Arena {
    start: usize,
    next: AtomicUsize,
}

// SAFETY: each allocation is a new piece of one mapping, which is writable and executable.
unsafe impl SectionMemory for Arena {
    fn code(&self, _: &str, size: usize, align: usize) -> *mut u8 {
        let start = self.next.fetch_add(size + align + 1, Ordering::Relaxed).next_multiple_of(align.max(1));
        assert!(start + size <= self.start + ARENA_BYTES);
        start as *mut u8
    }

    fn data(&self, name: &str, size: usize, align: usize, _: bool) -> *mut u8 {
        self.code(name, size, align)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: the mapping is the arena's own, and the image that used it has gone.
        unsafe { libc::munmap(self.start as *mut _, ARENA_BYTES) };
    }
}

/// How to compile a module.
pub struct Plan<'a> {
    /// Chooses the CPU's extensions, and which symbols count as near.
    pub seed: u64,
    /// The names of the functions that LLVM compiles.
    pub by_llvm: &'a [&'a str],
    pub effort: Effort,
    pub instrument: &'a dyn Fn(Symbol, &Function) -> Instrumentation,
    /// The imports that this process does not export.
    pub provided: &'a [(&'a str, *const ())],
}

impl Plan<'_> {
    pub fn new(seed: u64) -> Plan<'static> {
        Plan { seed, by_llvm: &[], effort: Effort::Full, instrument: &|_, _| Instrumentation::default(), provided: &[] }
    }
}

/// A module that is ready to run.
pub struct Image<'a> {
    module: &'a Module,
    linker: Option<Linker>,
    arena: Arc<Arena>,
    addresses: Vec<usize>,
    tables: BTreeMap<Symbol, usize>,
    frames: Vec<usize>,
    /// How many helpers the first tier asked for.
    pub helpers: usize,
}

impl Symbols for Image<'_> {
    fn name(&self, symbol: Symbol) -> &str {
        &self.module[symbol].name
    }

    fn is_near(&self, _: Symbol) -> bool {
        false
    }
}

fn write(address: usize, bytes: &[u8]) {
    // SAFETY: every caller writes within what it took from the arena.
    unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) }
}

/// Makes the code at `stub` jump to `target`.
fn aim(stub: usize, target: usize) {
    write(stub, &[&[0xff, 0x25, 0, 0, 0, 0], &target.to_le_bytes()[..]].concat());
}

fn find_in_process(name: &str) -> usize {
    let name = CString::new(name).unwrap();
    // SAFETY: the names are C strings, and loading these libraries has no effect but to load them.
    let find = |library: &std::ffi::CStr| unsafe {
        libc::dlsym(libc::dlopen(library.as_ptr(), libc::RTLD_NOW), name.as_ptr())
    };
    find(c"libstdc++.so.6") as usize
}

impl<'a> Image<'a> {
    pub fn new(module: &'a Module, plan: &Plan) -> Image<'a> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: this maps fresh memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), ARENA_BYTES, access, kind, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        let arena = Arc::new(Arena { start: start as usize, next: AtomicUsize::new(start as usize) });
        let (addresses, tables, frames) = Default::default();
        let mut image = Image { module, linker: None, arena, addresses, tables, frames, helpers: 0 };
        image.place_symbols(plan);

        let mut dice = Dice::new(plan.seed);
        let features = if dice.one_in(3) { Features::default() } else { Features::of_host() };
        let near = dice.roll();
        let is_near = |symbol: Symbol| module.definition(symbol).is_some() && near >> (symbol.index() % 64) & 1 != 0;
        let (target, mut for_llvm) = (Target { is_near: &is_near, features, wants_tags: false }, Vec::new());
        for (symbol, func) in module.functions() {
            if plan.by_llvm.contains(&module[symbol].name.as_str()) {
                for_llvm.push((image.addresses[symbol.index()], func.clone()));
            } else {
                for_llvm.extend(image.load(symbol, func, &(plan.instrument)(symbol, func), &target));
            }
        }
        if !for_llvm.is_empty() {
            image.load_with_llvm(&for_llvm, plan.effort);
        }
        image
    }

    fn allocate(&self, size: usize, align: usize) -> usize {
        self.arena.code("", size, align) as usize
    }

    fn place_symbols(&mut self, plan: &Plan) {
        let module = self.module;
        for symbol in module.symbols() {
            let declaration = &module[symbol];
            let provided = plan.provided.iter().find(|(name, _)| *name == declaration.name);
            self.addresses.push(match module.definition(symbol) {
                None => provided.map_or_else(|| find_in_process(&declaration.name), |&(_, address)| address as usize),
                _ if declaration.kind == SymbolKind::Function => self.allocate(16, 16),
                _ => self.allocate(declaration.size as usize, declaration.align.bytes() as usize),
            });
        }
        for symbol in module.symbols() {
            if let Some(&Definition::Alias(target, offset)) = module.definition(symbol) {
                self.addresses[symbol.index()] = self.addresses[target.index()].wrapping_add_signed(offset as isize);
            }
        }
        for (symbol, &start) in module.symbols().zip(&self.addresses) {
            let Some(Definition::Variable(data)) = module.definition(symbol) else { continue };
            data.runs.iter().for_each(|(offset, bytes)| write(start + *offset as usize, bytes));
            for relocation in &data.relocations {
                let origin = relocation.minus.map_or(0, |symbol| self.addresses[symbol.index()] as i64);
                let value = self.addresses[relocation.target.index()] as i64 + relocation.addend - origin;
                write(start + relocation.offset as usize, &value.to_le_bytes()[..relocation.size.into()]);
            }
        }
    }

    /// Compiles and loads a function. Gives its helpers, each with its stub.
    fn load(
        &mut self,
        symbol: Symbol,
        func: &Function,
        plan: &Instrumentation,
        target: &Target,
    ) -> Vec<(usize, Function)> {
        let code =
            FIRST_TIER.with_borrow_mut(|compiler| compiler.compile(&Editor::new(func.clone()), plan, target)).unwrap();
        let (start, table) = (self.allocate(code.bytes.len(), 16), self.allocate(8 * TABLE_WORDS, 8));
        let helpers: Vec<_> = code.helpers.into_iter().map(|helper| (self.allocate(16, 16), helper)).collect();
        write(start, &code.bytes);
        for relocation in code.relocations {
            let place = start + relocation.offset as usize;
            let mut address = match relocation.target {
                RelocationTarget::Symbol(symbol) => self.addresses[symbol.index()],
                RelocationTarget::Table => table,
                RelocationTarget::Routine(name) => find_in_process(name),
                RelocationTarget::Helper(index) => helpers[index as usize].0,
            } as i64;
            if relocation.kind == RelocationKind::Call {
                let stub = self.allocate(16, 16);
                aim(stub, address as usize);
                address = stub as i64 - 4;
            }
            match relocation.kind {
                RelocationKind::Absolute => write(place, &address.wrapping_add(relocation.addend).to_le_bytes()),
                _ => write(place, &i32::try_from(address + relocation.addend - place as i64).unwrap().to_le_bytes()),
            }
        }
        aim(self.addresses[symbol.index()], start);
        self.tables.insert(symbol, table);
        self.helpers += helpers.len();
        self.frames.push(start + code.eh_frame as usize);
        // SAFETY: the table is complete, and stays until it is deregistered.
        unsafe { __register_frame(start + code.eh_frame as usize) };
        helpers
    }

    fn load_with_llvm(&mut self, functions: &[(usize, Function)], effort: Effort) {
        use object::{Object, ObjectSymbol};
        let names: Vec<String> = functions.iter().map(|(stub, _)| format!("at.{stub}")).collect();
        let named: Vec<_> = names.iter().zip(functions).map(|(name, (_, func))| (name.as_str(), func)).collect();
        let code =
            LLVM.with_borrow_mut(|llvm| llvm[effort as usize].compile(&named, self, Notes::default())).unwrap().bytes;
        let file = object::File::parse(&code[..]).unwrap();
        let imports = file.symbols().filter(|symbol| symbol.is_undefined()).map(|symbol| symbol.name().unwrap());
        let define = |name: &str| {
            let address =
                self.module.lookup(name).map_or_else(|| find_in_process(name), |it| self.addresses[it.index()]);
            format!(".globl \"{name}\"\n.set \"{name}\", {address:#x}\n")
        };
        let imports: BTreeSet<&str> = imports.filter(|&name| name != "_GLOBAL_OFFSET_TABLE_").collect();
        let imports: String = imports.into_iter().map(define).collect();
        let linker = self.linker.insert(Linker::new(self.arena.clone()).unwrap());
        linker.add(&LLVM.with_borrow_mut(|llvm| llvm[effort as usize].assemble(&imports)).unwrap()).unwrap();
        linker.add(&code).unwrap();
        for (name, &(stub, _)) in names.into_iter().zip(functions) {
            aim(stub, linker.address(&CString::new(name).unwrap()).unwrap());
        }
    }

    pub fn address(&self, name: &str) -> usize {
        self.addresses[self.module.lookup(name).unwrap().index()]
    }

    /// The words that the counters and polls of a function use.
    pub fn table(&self, symbol: Symbol) -> &[AtomicUsize] {
        // SAFETY: the table has that many words, and lives as long as the image.
        unsafe { std::slice::from_raw_parts(self.tables[&symbol] as *const AtomicUsize, TABLE_WORDS) }
    }

    /// Calls a function that takes up to three integers or pointers, and returns one or nothing.
    pub fn call(&self, name: &str, args: &[u64]) -> u64 {
        let arg = |index: usize| args.get(index).copied().unwrap_or_default();
        // SAFETY: the tests call only well-defined functions of that kind, which ignore any further registers.
        let function: extern "C" fn(u64, u64, u64) -> u64 = unsafe { std::mem::transmute(self.address(name)) };
        function(arg(0), arg(1), arg(2))
    }

    /// Calls a function that reads the bytes `input`, and writes `size` bytes. Gives those.
    pub fn transform(&self, name: &str, input: &[u8], size: usize) -> &[u8] {
        let (from, to) = (self.allocate(input.len(), 64), self.allocate(size, 64));
        write(from, input);
        self.call(name, &[from as u64, to as u64]);
        // SAFETY: the bytes are the arena's, and nothing writes them again.
        unsafe { std::slice::from_raw_parts(to as *const u8, size) }
    }
}

impl Drop for Image<'_> {
    fn drop(&mut self) {
        // SAFETY: each of these was registered, and none of the code is running.
        self.frames.iter().for_each(|&frames| unsafe { __deregister_frame(frames) });
    }
}
