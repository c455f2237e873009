//! Writing a whole module for ahead-of-time use.

use inkwell::OptimizationLevel;
use inkwell::module::FlagBehavior;
use inkwell::targets::{CodeModel, FileType};
use samovar_ir::{Module, Symbol};

use crate::lower::{Purpose, Unit};
use crate::machine::{Machine, verify};
use crate::sys::Session;
use crate::{Cpu, Error, Symbols, guard};

/// With more data than this, not all of it is sure to be within reach of the code.
const SMALL_MODEL_BYTES: u64 = 1 << 30;
/// The number by which a module's flag names the medium code model.
const MEDIUM_MODEL: u64 = 3;
const SUBJECT: &str = "the module";

/// The form in which a module is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// LLVM's text form.
    Text,
    /// LLVM bitcode.
    Bitcode,
    /// An ELF object.
    Object,
    /// Assembly.
    Assembly,
}

/// Writes `module`, to be linked into a position-independent executable.
///
/// Symbols whose definitions are not at hand are imported. `cpu` is for the functions that name no target.
pub fn emit(module: &Module, format: Format, cpu: &Cpu) -> Result<Vec<u8>, Error> {
    guard::generating(SUBJECT, || write(module, format, cpu)).map_err(|report| Error::codegen(SUBJECT, &report))
}

fn write(module: &Module, format: Format, cpu: &Cpu) -> Result<Vec<u8>, String> {
    let data = module.symbols().fold(0, |bytes, symbol| module[symbol].size.saturating_add(bytes));
    let is_small = data <= SMALL_MODEL_BYTES;
    let model = if is_small { CodeModel::Small } else { CodeModel::Medium };
    let machine = Machine::new(cpu.name(), cpu.features(), OptimizationLevel::Default, model)?;
    let (session, names) = (Session::new(false), Names(module));
    let mut unit = Unit::new(&session, machine.new_module(&session), Purpose::AheadOfTime, cpu, &names);
    if matches!(format, Format::Text | Format::Bitcode) {
        unit.keep_type_paths();
    }
    for key in ["PIC Level", "PIE Level"] {
        unit.add_flag(key, FlagBehavior::Warning, 2);
    }
    if !is_small {
        unit.add_flag("Code Model", FlagBehavior::Error, MEDIUM_MODEL);
    }
    unit.define_module(module)?;
    let output = unit.finish();
    verify(&output)?;
    match format {
        Format::Text => Ok(output.print_to_string().to_bytes().into()),
        Format::Bitcode => Ok(output.write_bitcode_to_memory().as_slice().into()),
        Format::Object => machine.generate(&session, output, FileType::Object),
        Format::Assembly => machine.generate(&session, output, FileType::Assembly),
    }
}

struct Names<'a>(&'a Module);

impl Symbols for Names<'_> {
    fn name(&self, symbol: Symbol) -> &str {
        &self.0[symbol].name
    }

    fn is_near(&self, _: Symbol) -> bool {
        false
    }
}
