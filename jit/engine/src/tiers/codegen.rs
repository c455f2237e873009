//! The last steps that every version shares: thread-local addresses, machine code, linking.

use std::sync::Arc;
use std::time::Instant;

use samovar_ir::{
    Attrs, CallInfo, Callee, Constant, Detail, Editor, FnFlags, Inst, InstData, Intern, Memory, Name, Opcode,
    Signature, Symbol, Type,
};
use samovar_llvm::{Compiler, Cpu, Effort, Symbols};
use serde::{Deserialize, Serialize};

use crate::image::{Code, ThreadLocal, is_near};
use crate::link::Origin;
use crate::runtime::Runtime;
use crate::{Error, Event, Job, Link, Result};

/// The loader's function that finds a thread's copy of a variable in a shared library.
pub(crate) const TLS_GET_ADDR: &str = "__tls_get_addr";

/// What a version of a function is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Role {
    Baseline,
    /// Baseline code from the loop entry at that index on.
    Counting(usize),
    Optimized,
    /// Optimised code from the loop entry at that index on.
    Loop(usize),
}

impl From<Job> for Role {
    fn from(job: Job) -> Role {
        match job {
            Job::Recompile(_) => Role::Optimized,
            Job::EnterLoop(_, index) => Role::Loop(index),
        }
    }
}

impl Role {
    /// The function's own name stands for its stub.
    fn code_name(self, function: &str) -> String {
        match self {
            Role::Baseline => format!("{function}.baseline"),
            Role::Counting(index) => format!("{function}.baseline.{index}"),
            Role::Optimized => format!("{function}.optimized"),
            Role::Loop(index) => format!("{function}.loop.{index}"),
        }
    }
}

/// One thread's code generators, each made when it is first needed.
pub(crate) struct Compilers {
    cpu: Cpu,
    made: [Option<Compiler>; 2],
}

impl Compilers {
    pub fn new(cpu: &Cpu) -> Compilers {
        Compilers { cpu: cpu.clone(), made: [None, None] }
    }

    /// Runs `work` with a compiler. One that saw a failure may hold half a function, so it is not used again.
    fn with<T>(&mut self, effort: Effort, work: impl FnOnce(&mut Compiler) -> Result<T>) -> Result<T> {
        let slot = &mut self.made[usize::from(effort == Effort::Full)];
        let mut compiler = slot.take().map_or_else(|| Compiler::new(effort, &self.cpu), Ok)?;
        let result = work(&mut compiler)?;
        *slot = Some(compiler);
        Ok(result)
    }
}

/// How one piece of code sees the program's symbols.
struct Imports<'a> {
    link: &'a Link,
    /// The function whose calls can go straight to the code that is being compiled.
    itself: Option<Symbol>,
}

impl Symbols for Imports<'_> {
    fn name(&self, symbol: Symbol) -> &str {
        &self.link.symbols()[symbol].name
    }

    fn is_near(&self, symbol: Symbol) -> bool {
        self.name(symbol) == crate::image::COUNTERS || is_near(self.link, symbol)
    }

    fn is_alias(&self, symbol: Symbol) -> bool {
        matches!(self.link.origin(symbol), Origin::Alias(..))
    }

    fn defines(&self, symbol: Symbol) -> Option<usize> {
        (Some(symbol) == self.itself).then_some(0)
    }
}

impl Runtime {
    /// Compiles a version of `symbol` to an object.
    pub(super) fn generate(
        &self,
        link: &Link,
        symbol: Symbol,
        role: Role,
        mut func: Editor,
        compilers: &mut Compilers,
        event: &mut Event,
    ) -> Result<Vec<u8>> {
        let started = Instant::now();
        self.lower_thread_locals(link, &mut func)?;
        let effort = if matches!(role, Role::Baseline | Role::Counting(_)) { Effort::Fast } else { Effort::Full };
        // Baseline code calls even itself through its stub, so that deep recursion moves on to better code.
        let imports = Imports { link, itself: (role == Role::Optimized).then_some(symbol) };
        let name = role.code_name(&link.symbols()[symbol].name);
        let object = compilers.with(effort, |compiler| Ok(compiler.compile(&[(&name, &func)], &imports)?))?;
        (event.instructions, event.codegen_took) = (func.size(), started.elapsed());
        Ok(object)
    }

    /// Links such an object against the table at `counters`, and gives the address and size of its code.
    pub(super) fn link_object(
        &self,
        link: &Link,
        symbol: Symbol,
        role: Role,
        object: Vec<u8>,
        counters: usize,
    ) -> Result<(usize, usize)> {
        let name = role.code_name(&link.symbols()[symbol].name);
        self.image().link_code(link, Code { symbol, name: &name, object, counters })
    }

    fn lower_thread_locals(&self, link: &Link, func: &mut Editor) -> Result<()> {
        let accesses: Vec<Inst> = func.all_insts().filter(|&inst| func[inst].opcode == Opcode::ThreadLocal).collect();
        for inst in accesses {
            let Some(&Constant::Address(variable, offset)) = func.as_constant(func[inst].args[0]) else {
                return Err(Error::Internal("a thread-local variable is not named by a constant".into()));
            };
            let place = self.image().thread_local(link, variable, offset)?;
            let mut at = func.before(inst);
            let (base, offset) = match place {
                ThreadLocal::Fixed(offset) => {
                    let callee = Callee::Intrinsic(Name::from_ref("llvm.thread.pointer.p0"));
                    let call = Detail::Call(Arc::new(CallInfo { callee, ..pure_call(&[]) }));
                    (at.add(InstData::new(Opcode::Call, Type::PTR, &[]).with_detail(call)), offset)
                }
                ThreadLocal::Dynamic(variable, offset) => {
                    let find = link.symbols().lookup(TLS_GET_ADDR).expect("every link imports it");
                    let [find, index] = [find, variable].map(|symbol| at.constant(Constant::Address(symbol, 0)));
                    (at.call(pure_call(&[Type::PTR]), find, &[index]), offset)
                }
            };
            let address = at.offset_by(base, offset);
            func.replace(inst, address);
        }
        Ok(())
    }
}

fn pure_call(params: &[Type]) -> CallInfo {
    let attrs = Attrs { flags: FnFlags::NOUNWIND | FnFlags::WILLRETURN, memory: Memory::empty(), settings: Vec::new() };
    CallInfo { attrs: Intern::new(attrs), ..CallInfo::new(Intern::new(Signature::new(params, Type::PTR))) }
}
