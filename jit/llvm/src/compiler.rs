//! Compiling functions to objects that are linked into the running process.

use std::borrow::Cow;
use std::ops::Range;

use inkwell::intrinsics::Intrinsic;
use inkwell::module::{FlagBehavior, Module};
use inkwell::targets::{CodeModel, FileType};
use inkwell::{GlobalVisibility, OptimizationLevel};
use samovar_ir::{CallInfo, Callee, Function, Name, Symbol, Tail};

use crate::lower::{BASELINE_CPU, Purpose, Unit};
use crate::machine::{Machine, verify};
use crate::sys::Session;
use crate::tags::take_tags;
use crate::{Cpu, Error, guard};

/// How hard the code generator tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// As little time as possible, for each function's own target.
    Fast,
    /// The best code for the chosen CPU, guided by the function's counts.
    Full,
}

/// What the compiler needs to know about the symbols that functions refer to.
pub trait Symbols {
    /// The name of `symbol`.
    fn name(&self, symbol: Symbol) -> &str;

    /// The name under which the object imports it. See [`Declaration::object_name`](samovar_ir::Declaration::object_name).
    fn object_name(&self, symbol: Symbol) -> Cow<'_, str> {
        self.name(symbol).into()
    }

    /// Whether `symbol` is within 2 GiB of the code. Others are reached through the GOT, and may be null.
    fn is_near(&self, symbol: Symbol) -> bool;

    /// Which of the functions being compiled a direct call of `symbol` goes to, in place of the import.
    fn defines(&self, _symbol: Symbol) -> Option<usize> {
        None
    }

    /// Whether `symbol` is a table whose words the code names all over, and only to load and store them.
    ///
    /// Fast code then holds its address, as linking a reference to each word would cost more than compiling it.
    fn is_table(&self, _symbol: Symbol) -> bool {
        false
    }

    /// Whether `symbol` is a second name for a variable, which is therefore also read or written under its first.
    ///
    /// Any two symbols may compare equal, but accesses through them are reordered unless one is such an alias.
    fn is_alias(&self, _symbol: Symbol) -> bool {
        false
    }
}

/// What to record about the functions that are compiled, besides the source lines that they have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notes<'a> {
    /// The symbols that debuggers show, if the functions are whole versions of those. Otherwise they show their own names.
    pub whole_of: &'a [Symbol],
    /// Whether to say where each [tag](samovar_ir::InstData::tag) lies. There must then be only one function.
    pub wants_tags: bool,
    /// Whether a debugger is attached, and so may have breakpoints on lines that have not been compiled yet.
    pub is_debugged: bool,
}

/// Compiled code.
#[derive(Clone, Debug)]
pub struct Object {
    /// The ELF file.
    pub bytes: Vec<u8>,
    /// The offsets of each run of code with one tag, and that tag, if they were wanted.
    pub tags: Vec<(Range<u32>, u32)>,
}

/// A code generator for one level of effort. Making one is costly, so it should be reused.
///
/// Each compilation has a context of its own, so that none of its memory outlives it.
pub struct Compiler {
    machine: Machine,
    purpose: Purpose,
    cpu: Cpu,
}

impl Compiler {
    /// A compiler whose code runs on `cpu`.
    pub fn new(effort: Effort, cpu: &Cpu) -> Result<Compiler, Error> {
        let (purpose, name, features, level) = match effort {
            Effort::Fast => (Purpose::Fast, BASELINE_CPU, "", OptimizationLevel::None),
            Effort::Full => (Purpose::Full, cpu.name(), cpu.features(), OptimizationLevel::Default),
        };
        let machine = Machine::new(name, features, level, CodeModel::Small);
        let machine = machine.map_err(|report| Error::codegen(name, &report))?;
        Ok(Compiler { machine, purpose, cpu: cpu.clone() })
    }

    /// Compiles `functions` to one position-independent ELF object with unwind tables, each under its name.
    ///
    /// The object may also import what the backend itself calls, such as `memcpy` and `_Unwind_Resume`, through the
    /// GOT. The functions must hold no `threadlocal`.
    pub fn compile(
        &mut self,
        functions: &[(&str, &Function)],
        symbols: &dyn Symbols,
        notes: Notes,
    ) -> Result<Object, Error> {
        let subject = functions.first().map_or("no function", |&(name, _)| name);
        let session = Session::new(false);
        let module = self.machine.new_module(&session);
        let mut unit = Unit::new(&session, module, self.purpose, &self.cpu, symbols);
        unit.add_flag("RtLibUseGOT", FlagBehavior::Warning, 1);
        for &(name, func) in functions {
            if unit.named(name).is_some() {
                return Err(Error::codegen(name, "it is defined twice"));
            }
            let function = unit.declare_function(name, func);
            function.as_global_value().set_visibility(GlobalVisibility::Protected);
            unit.defined.push(function);
        }
        let mut has_source = false;
        for (index, &(name, func)) in functions.iter().enumerate() {
            has_source |= unit.begin_lines(index, name, func, notes);
            unit.define_function(unit.defined[index], func).map_err(|cause| Error::codegen(name, cause))?;
        }
        if has_source && notes.is_debugged {
            unit.add_fences(functions.iter().map(|&(_, func)| func));
        }
        let module = unit.finish();
        // The IR's verifier does not know LLVM's rules for these calls, and the backend trusts them.
        let calls = functions.iter().flat_map(|&(_, func)| func.all_insts().filter_map(|inst| func[inst].call()));
        let mut unchecked = calls.filter(|call| call.callee != Callee::Value || call.tail == Tail::Must).peekable();
        if unchecked.peek().is_some() || cfg!(debug_assertions) {
            if let Some(name) = unchecked.find_map(unknown_intrinsic) {
                return Err(Error::codegen(subject, &format!("unsupported intrinsic: {name}")));
            }
            verify(&module).map_err(|report| Error::codegen(subject, &report))?;
        }
        let mut bytes = self.generate(subject, &session, module)?;
        let tags = if notes.wants_tags { take_tags(&mut bytes, has_source) } else { Ok(Vec::new()) };
        Ok(Object { bytes, tags: tags.map_err(|cause| Error::codegen(subject, &cause.to_string()))? })
    }

    /// Assembles what stands outside any function to an ELF object.
    pub fn assemble(&mut self, asm: &str) -> Result<Vec<u8>, Error> {
        let session = Session::new(false);
        let module = self.machine.new_module(&session);
        module.set_inline_assembly(asm);
        self.generate("module-level assembly", &session, module)
    }

    fn generate(&self, subject: &str, session: &Session, module: Module) -> Result<Vec<u8>, Error> {
        let generate = || self.machine.generate(session, module, FileType::Object);
        guard::generating(subject, generate).map_err(|report| Error::codegen(subject, &report))
    }
}

fn unknown_intrinsic(call: &CallInfo) -> Option<Name> {
    let Callee::Intrinsic(name) = call.callee else { return None };
    Intrinsic::find(&name).is_none().then_some(name)
}
