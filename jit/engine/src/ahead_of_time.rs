//! Compiling a module with no engine, for the system's linker.

use samovar_ir::Module;
use samovar_llvm::{Cpu, Format, emit};
use samovar_opt::{Pipeline, arrange_functions};

use crate::{Error, Result};

/// Verifies and optimises `module`, and gives an ELF object that `cc` links into an executable.
///
/// This runs the standard passes. For others, call [`Pipeline::optimize_module`] and then [`emit`].
pub fn compile_to_object(mut module: Module, cpu: &Cpu) -> Result<Vec<u8>> {
    samovar_ir::verify_module(&module).map_err(|cause| Error::input("the module", cause))?;
    Pipeline::default().optimize_module(&mut module, &mut ()).map_err(|(_, error)| error)?;
    arrange_functions(&mut module);
    Ok(emit(&module, Format::Object, cpu)?)
}
