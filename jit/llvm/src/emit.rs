//! Writing a whole module for ahead-of-time use.

use inkwell::llvm_sys::LLVMModuleFlagBehavior::*;
use inkwell::llvm_sys::target_machine::{LLVMCodeGenFileType, LLVMCodeGenOptLevel, LLVMCodeModel};
use samovar_ir::{Module, Symbol};

use crate::lower::{Lowerer, Purpose, Unit};
use crate::sys::Machine;
use crate::{Cpu, Error, Symbols, guard};

/// With more data than this, not all of it is sure to be within reach of the code.
const SMALL_MODEL_BYTES: u64 = 1 << 30;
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
    let model = if is_small { LLVMCodeModel::LLVMCodeModelSmall } else { LLVMCodeModel::LLVMCodeModelMedium };
    let machine = Machine::new(cpu.name(), cpu.features(), LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault, model)?;
    let mut lowerer = Lowerer::new(Purpose::AheadOfTime, cpu);
    lowerer.keeps_type_paths = matches!(format, Format::Text | Format::Bitcode);
    let (output, names) = (machine.new_module(&lowerer.context), Names(module));
    let mut unit = Unit::new(&mut lowerer, &output, &names);
    for key in ["PIC Level", "PIE Level"] {
        unit.add_flag(key, LLVMModuleFlagBehaviorWarning, 2);
    }
    if !is_small {
        // The flag's numbers leave out the C API's two defaults.
        unit.add_flag("Code Model", LLVMModuleFlagBehaviorError, model as u64 - 2);
    }
    unit.define_module(module)?;
    output.verify()?;
    match format {
        Format::Text => Ok(output.to_text().into()),
        Format::Bitcode => Ok(output.to_bitcode()),
        Format::Object => machine.generate(&lowerer.context, output, LLVMCodeGenFileType::LLVMObjectFile),
        Format::Assembly => machine.generate(&lowerer.context, output, LLVMCodeGenFileType::LLVMAssemblyFile),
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
