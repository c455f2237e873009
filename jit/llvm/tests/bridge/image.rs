//! Compiles a module and links it into the test process.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use samovar_ir::{Declaration, Definition, Linkage, Module, Symbol, SymbolKind};
use samovar_llvm::{Compiler, Cpu, Format, Linker, SectionMemory, Symbols, emit};

const ARENA_BYTES: usize = 16 << 20;
/// What the backend itself may call.
const SUPPORT: &str = "memcpy memmove memset _Unwind_Resume __divti3 __udivti3 __modti3 __umodti3 \
    fmod fmodf fma fmaf floor floorf ceil ceilf trunc truncf fmin fminf fmax fmaxf";

/// Executable memory that is never given back, since the unwinder may still know of it.
struct Arena(AtomicUsize, usize);

impl Arena {
    fn new() -> Arena {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: this maps fresh memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), ARENA_BYTES, access, kind, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        Arena(AtomicUsize::new(start as usize), start as usize + ARENA_BYTES)
    }
}

// SAFETY: each allocation is a new piece of one mapping, which is writable and executable.
unsafe impl SectionMemory for Arena {
    fn code(&self, _: &str, size: usize, align: usize) -> *mut u8 {
        let start = self.0.fetch_add(size + align + 1, Ordering::Relaxed).next_multiple_of(align.max(1));
        if start + size <= self.1 { start as *mut u8 } else { std::ptr::null_mut() }
    }

    fn data(&self, name: &str, size: usize, align: usize, _: bool) -> *mut u8 {
        self.code(name, size, align)
    }
}

struct Names<'a>(&'a Module);

impl Symbols for Names<'_> {
    fn name(&self, symbol: Symbol) -> &str {
        &self.0[symbol].name
    }

    fn is_near(&self, symbol: Symbol) -> bool {
        self.0[symbol].linkage.has_definition()
    }

    fn is_alias(&self, symbol: Symbol) -> bool {
        self.0[symbol].kind == SymbolKind::Alias
    }
}

/// Compiles the functions of `module` to one object.
pub fn compile(module: &Module, compiler: &mut Compiler) -> Result<Vec<u8>, samovar_llvm::Error> {
    let functions: Vec<_> = module.functions().map(|(symbol, func)| (module[symbol].name.as_str(), func)).collect();
    Ok(compiler.compile(&functions, &Names(module), samovar_llvm::Notes::default())?.bytes)
}

/// A module that is ready to run.
pub struct Image(Linker);

impl Image {
    /// Imports are found by `provide`, or else in this process.
    pub fn new(module: &Module, compiler: &mut Compiler, provide: impl Fn(&str) -> Option<usize>) -> Image {
        let (mut data, mut imports) = (module.clone(), Vec::from_iter(SUPPORT.split(' ')));
        for symbol in module.symbols() {
            let declaration = &module[symbol];
            match module.definition(symbol) {
                Some(Definition::Function(_)) => drop(data.take_definition(symbol)),
                Some(_) => data.redeclare(symbol, Declaration { linkage: Linkage::Strong, ..declaration.clone() }),
                None => imports.push(&declaration.name),
            }
        }
        let define = |name: &&str| {
            let c_name = CString::new(*name).unwrap();
            // SAFETY: the name is a C string.
            let address =
                provide(name).unwrap_or_else(|| unsafe { libc::dlsym(libc::RTLD_DEFAULT, c_name.as_ptr()) } as usize);
            // The linker refuses a null address, and leaves references to this one as zero.
            let address = if address == 0 { usize::MAX } else { address };
            format!(".globl \"{name}\"\n.set \"{name}\", {address:#x}\n")
        };
        let asm = imports.iter().map(define).collect::<String>();
        let mut linker = Linker::new(Arc::new(Arena::new())).unwrap();
        for object in [compiler.assemble(&asm), emit(&data, Format::Object, &Cpu::default()), compile(module, compiler)]
        {
            linker.add(&object.unwrap()).unwrap();
        }
        Image(linker)
    }

    pub fn address(&mut self, name: &str) -> usize {
        self.0.address(&CString::new(name).unwrap()).unwrap()
    }

    /// Calls a function that takes up to six integers and returns one.
    pub fn call(&mut self, name: &str, args: &[u64]) -> u64 {
        let arg = |index: usize| args.get(index).copied().unwrap_or_default();
        // SAFETY: the tests call only well-defined functions of that kind, which ignore any further registers.
        let function: extern "C" fn(u64, u64, u64, u64, u64, u64) -> u64 =
            unsafe { std::mem::transmute(self.address(name)) };
        function(arg(0), arg(1), arg(2), arg(3), arg(4), arg(5))
    }
}
