//! Lifting: from LLVM's IR to ours, one definition at a time.
//!
//! Whatever the IR cannot express is an error that names it. Only hints are dropped.

mod asm;
mod attributes;
mod calls;
mod constants;
mod control;
mod data;
mod declarations;
mod function;
mod instructions;
mod intrinsics;
mod metadata;
mod types;

use inkwell::llvm_sys::LLVMValueKind;
use rustc_hash::FxHashMap;
use samovar_ir::{Definition, Function, Module, Name, PrimaryMap, Symbol, Type};

use crate::error::summarize;
use crate::mapping::MetadataKinds;
use crate::sys::{self, Bb, Context, Materializer, Ty, Val};
use crate::{Error, guard};

/// How deeply types and constants may nest. Alias metadata that nests deeper is ignored.
pub const MAX_NESTING: u32 = 256;
/// The most lanes that a vector may have.
const MAX_LANES: u32 = 1 << 16;

/// The result of one step of lifting. The error is the cause, without the place.
type Lifted<T> = Result<T, String>;

/// An LLVM module whose definitions are read and lifted on demand.
pub struct Bitcode {
    name: String,
    size: usize,
    /// Present until it is dropped under the guard.
    reader: Option<Box<Reader>>,
}

// SAFETY: every handle inside belongs to the reader's own context, which moves with it and is tied to no thread.
unsafe impl Send for Bitcode {}

impl Bitcode {
    /// Opens bitcode or LLVM's text form, and gives a module with all of its declarations but no definitions.
    ///
    /// `name` stands for the file in messages.
    pub fn open(name: &str, bytes: Vec<u8>) -> Result<(Bitcode, Module), Error> {
        Bitcode::load(name, bytes, true)
    }

    /// As [`open`](Self::open), but LLVM reads every body now, while it can still report a corrupt one as an error.
    pub fn read(name: &str, bytes: Vec<u8>) -> Result<(Bitcode, Module), Error> {
        Bitcode::load(name, bytes, false)
    }

    fn load(name: &str, bytes: Vec<u8>, is_lazy: bool) -> Result<(Bitcode, Module), Error> {
        let size = bytes.len();
        let opened = guard::reading(name, size, || {
            let mut reader = Box::new(Reader::new(bytes, is_lazy)?);
            let module = reader.declarations()?;
            Ok((Bitcode { name: name.to_owned(), size, reader: Some(reader) }, module))
        });
        opened.map_err(|cause| Error::Read { file: name.to_owned(), cause })
    }

    /// Reads, verifies and lifts the definition of a symbol of the module that [`open`](Self::open) gave.
    pub fn definition(&mut self, symbol: Symbol) -> Result<Definition, Error> {
        let reader = self.reader.as_mut().expect("it is present until the drop");
        let global = reader.globals[symbol];
        guard::reading(&self.name, self.size, || reader.definition(global)).map_err(|cause| Error::Lift {
            file: self.name.clone(),
            symbol: String::from_utf8_lossy(global.name()).into_owned(),
            cause,
        })
    }
}

impl Drop for Bitcode {
    fn drop(&mut self) {
        // A corrupt module can be harmless until it is taken apart.
        guard::reading(&self.name, self.size, || self.reader = None);
    }
}

/// An open module, and what has been lifted from it that functions share. Owners are dropped in this order.
struct Reader {
    materializer: Materializer,
    module: sys::Module,
    context: Context,
    globals: PrimaryMap<Symbol, Val>,
    symbols: FxHashMap<Val, Symbol>,
    /// Each type with the depth to which it nests.
    types: FxHashMap<Ty, (Type, u32)>,
    labels: FxHashMap<Bb, u64>,
    calls: calls::Calls,
    intrinsics: FxHashMap<Val, intrinsics::Treatment>,
    metadata: metadata::Cache,
    kinds: MetadataKinds,
    /// Whether some function looks at the frames of its callers.
    counts_frames: bool,
}

impl Reader {
    fn new(bytes: Vec<u8>, is_lazy: bool) -> Lifted<Reader> {
        let context = Context::new();
        let module = match bytes[..] {
            [] => return Err("the file is empty".into()),
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
                context.discard_names(true);
                let read = if is_lazy { sys::Module::read_lazily } else { sys::Module::parse };
                read(&context, bytes)
                    .map_err(|report| format!("the bitcode is truncated or corrupt: {}", summarize(&report, 1)))?
            }
            _ => sys::Module::parse(&context, bytes)
                .map_err(|report| format!("neither bitcode nor valid LLVM IR: {}", summarize(&report, 1)))?,
        };
        let triple = module.triple();
        let is_ours = triple.starts_with("x86_64-") && triple.contains("-linux") && !triple.ends_with("x32");
        if !is_ours && !triple.is_empty() {
            return Err(format!("it was compiled for {}, not for x86-64 Linux", summarize(&triple, 1)));
        }
        Ok(Reader {
            materializer: Materializer::new(&module),
            kinds: MetadataKinds::new(&context),
            counts_frames: ["llvm.returnaddress", "llvm.frameaddress.p0"]
                .iter()
                .any(|name| module.global(name).is_some()),
            module,
            context,
            globals: PrimaryMap::new(),
            symbols: FxHashMap::default(),
            types: FxHashMap::default(),
            labels: FxHashMap::default(),
            calls: calls::Calls::default(),
            intrinsics: FxHashMap::default(),
            metadata: metadata::Cache::default(),
        })
    }

    fn definition(&mut self, global: Val) -> Lifted<Definition> {
        Ok(match global.kind() {
            _ if global.is_declaration() => return Err("it has no definition here".into()),
            LLVMValueKind::LLVMFunctionValueKind => Definition::Function(self.function(global)?),
            LLVMValueKind::LLVMGlobalIFuncValueKind => Definition::Ifunc(self.named_symbol(global.resolver())?),
            LLVMValueKind::LLVMGlobalAliasValueKind => {
                let (target, offset) = self.address(global.aliasee())?;
                Definition::Alias(target, offset)
            }
            _ => Definition::Variable(self.data(global.initializer().ok_or("it has no initialiser")?)?),
        })
    }

    fn function(&mut self, source: Val) -> Lifted<Function> {
        self.materializer.read_body(source);
        // LLVM's verifier would walk all of the module's debug information again for each function that has some.
        let has_debug_info = source.debug_info().is_some();
        if !has_debug_info && source.is_broken_function() {
            return Err(format!("invalid IR: {}", summarize(&self.module.verify().err().unwrap_or_default(), 2)));
        }
        let function = function::lift(self, source, has_debug_info)?;
        if has_debug_info {
            samovar_ir::verify(&function).map_err(|error| format!("invalid IR: {error}"))?;
        }
        Ok(function)
    }
}

/// The depth one level further in.
fn deeper(depth: u32) -> Lifted<u32> {
    if depth < MAX_NESTING { Ok(depth + 1) } else { Err(format!("types or constants nest over {MAX_NESTING} deep")) }
}

fn unsupported(what: &str, description: &str) -> String {
    format!("unsupported {what}: {}", summarize(description, 1))
}

fn utf8(bytes: &[u8]) -> Lifted<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| "assembly text is not UTF-8".into())
}

fn name(bytes: &[u8]) -> Name {
    Name::from_ref(&*String::from_utf8_lossy(bytes))
}
