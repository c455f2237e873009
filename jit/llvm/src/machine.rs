//! LLVM's x86-64 code generator.

use std::sync::{Once, OnceLock};

use inkwell::OptimizationLevel;
use inkwell::module::Module;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};

use crate::sys::{self, Session};

const TRIPLE: &str = "x86_64-pc-linux-gnu";

static PREPARE: OnceLock<fn()> = OnceLock::new();

/// Has `prepare` called once, just before LLVM is first used, for an executable that puts off LLVM's static constructors.
pub fn before_first_use(prepare: fn()) {
    PREPARE.get_or_init(|| prepare);
}

/// Sets LLVM up and registers the target, if that has not been done.
pub fn initialize() {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        PREPARE.get().inspect(|prepare| prepare());
        Target::initialize_x86(&InitializationConfig { disassembler: false, ..InitializationConfig::default() });
        // Scheduling again after register allocation takes up to an eighth of the time, and CPUs reorder for themselves.
        sys::set_option(c"-post-RA-scheduler=false");
    });
}

/// A generator of position-independent code.
pub struct Machine(TargetMachine);

// SAFETY: a target machine belongs to no context and is tied to no thread.
unsafe impl Send for Machine {}

impl Machine {
    pub fn new(cpu: &str, features: &str, level: OptimizationLevel, model: CodeModel) -> Result<Machine, String> {
        initialize();
        let triple = TargetTriple::create(TRIPLE);
        let target = Target::from_triple(&triple).map_err(|report| report.to_string())?;
        let machine = target.create_target_machine(&triple, cpu, features, level, RelocMode::PIC, model);
        Ok(Machine(machine.ok_or("LLVM has no code generator for it")?))
    }

    /// An empty module for this target.
    pub fn new_module<'c>(&self, session: &'c Session) -> Module<'c> {
        let module = session.create_module("samovar");
        module.set_triple(&self.0.get_triple());
        module.set_data_layout(&self.0.get_target_data().get_data_layout());
        module
    }

    /// Compiles `module`, which belongs to `session`. The backend changes the module as it goes.
    pub fn generate(&self, session: &Session, module: Module, kind: FileType) -> Result<Vec<u8>, String> {
        let output = self.0.write_to_memory_buffer(&module, kind).map_err(|report| report.to_string());
        session.take_error().map_or(output.map(|buffer| buffer.as_slice().to_vec()), Err)
    }
}

/// Has LLVM's verifier check `module`.
pub fn verify(module: &Module) -> Result<(), String> {
    module.verify().map_err(|report| report.to_string_lossy().into_owned())
}
