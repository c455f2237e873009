//! The last steps that every version shares: thread-local addresses, machine code, linking.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use samovar_ir::{
    Attrs, CallInfo, Callee, Constant, Detail, Editor, FnFlags, Function, Inst, InstData, Intern, Memory, Name, Opcode,
    Signature, Symbol, Type,
};
use samovar_llvm::{Compiler, Cpu, Effort, Notes, Symbols};
use samovar_profile::{AddressMap, Labels};
use serde::{Deserialize, Serialize};

use crate::image::{Code, ThreadLocal, is_near, is_table};
use crate::link::Origin;
use crate::runtime::Runtime;
use crate::{Error, Event, Job, Link, Result, lock, perf_map};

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
    /// The regions of optimised code that have never run, compiled quickly.
    Unseen,
}

/// What the code generator made of one version. It is all that the cache keeps of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Compiled {
    #[serde(with = "serde_bytes")]
    pub object: Vec<u8>,
    /// Empty unless samples in the object are of use.
    pub map: AddressMap,
    /// How many regions it calls through a table.
    pub regions: usize,
    /// The object that holds those regions.
    #[serde(with = "serde_bytes")]
    pub unseen: Vec<u8>,
    /// The instructions that it was made from.
    pub size: usize,
    pub inlined: Vec<u32>,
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
    /// The job that makes such code of `symbol`.
    fn job(self, symbol: Symbol) -> Option<Job> {
        match self {
            Role::Optimized => Some(Job::Recompile(symbol)),
            Role::Loop(index) => Some(Job::EnterLoop(symbol, index)),
            Role::Baseline | Role::Counting(_) | Role::Unseen => None,
        }
    }

    /// Whether the code runs the function from its start.
    fn is_whole(self) -> bool {
        matches!(self, Role::Baseline | Role::Optimized)
    }

    /// The function's own name stands for its stub.
    fn code_name(self, function: &str, index: usize) -> String {
        match self {
            Role::Baseline => format!("{function}.baseline"),
            Role::Unseen => format!("{function}.cold.{index}"),
            Role::Counting(index) => format!("{function}.baseline.loop.{index}"),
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

    fn object_name(&self, symbol: Symbol) -> std::borrow::Cow<'_, str> {
        self.link.symbols()[symbol].object_name()
    }

    fn is_near(&self, symbol: Symbol) -> bool {
        is_table(self.name(symbol)) || is_near(self.link, symbol)
    }

    fn is_table(&self, symbol: Symbol) -> bool {
        is_table(self.name(symbol))
    }

    fn is_alias(&self, symbol: Symbol) -> bool {
        matches!(self.link.origin(symbol), Origin::Alias(..))
    }

    fn defines(&self, symbol: Symbol) -> Option<usize> {
        (Some(symbol) == self.itself).then_some(0)
    }
}

impl Runtime {
    /// As [`generate`](Self::generate), for pieces of one function, with the size and time added to `event`.
    pub(super) fn generate_for(
        &self,
        link: &Link,
        symbol: Symbol,
        role: Role,
        functions: Vec<Editor>,
        compilers: &mut Compilers,
        event: &mut Event,
    ) -> Result<(Vec<u8>, AddressMap)> {
        let started = Instant::now();
        event.instructions += functions.iter().map(|func| func.size()).sum::<usize>();
        let generated = self.generate(link, &vec![symbol; functions.len()], role, functions, compilers);
        event.codegen_took += started.elapsed();
        generated
    }

    /// Compiles `functions`, each of which is for `role` in one of `owners`, to an object and its address map.
    pub(super) fn generate(
        &self,
        link: &Link,
        owners: &[Symbol],
        role: Role,
        mut functions: Vec<Editor>,
        compilers: &mut Compilers,
    ) -> Result<(Vec<u8>, AddressMap)> {
        functions.iter_mut().try_for_each(|func| self.lower_thread_locals(link, func))?;
        let effort = if matches!(role, Role::Optimized | Role::Loop(_)) { Effort::Full } else { Effort::Fast };
        // Baseline code calls even itself through its stub, so that deep recursion moves on to better code.
        let imports = Imports { link, itself: (role == Role::Optimized).then_some(owners[0]) };
        let names = code_names(link, owners, role);
        let wants_tags = role != Role::Unseen && self.wants_address_map(effort == Effort::Full);
        let labels = wants_tags.then(|| Labels::assign(&mut functions[0], &lock(&self.sampling.homes)));
        let whole_of = if role.is_whole() { owners } else { &[] };
        let notes = Notes { whole_of, wants_tags, is_debugged: self.is_debugged };
        let named: Vec<(&str, &Function)> =
            names.iter().zip(&functions).map(|(name, func)| (&**name, &**func)).collect();
        let object = compilers.with(effort, |compiler| Ok(compiler.compile(&named, &imports, notes)?))?;
        Ok((object.bytes, labels.map(|labels| labels.map(&object.tags)).unwrap_or_default()))
    }

    /// Links a version against the table at `counters`, and gives the address and size of its code.
    pub(super) fn link_compiled(
        &self,
        link: &Link,
        symbol: Symbol,
        role: Role,
        Compiled { object, map, regions: count, unseen, .. }: Compiled,
        counters: usize,
    ) -> Result<(usize, usize)> {
        let version = role.job(symbol).map(|job| (job, counters));
        let mut regions = 0;
        if count > 0 {
            let table = self.image().new_table(count)?;
            for (word, code) in table.words().iter().zip(self.link_object(
                link,
                &vec![symbol; count],
                Role::Unseen,
                unseen,
                &[counters],
                0,
            )?) {
                word.store(code.start as u64, Ordering::Relaxed);
                if !map.is_empty() {
                    self.sampling.add_code(code, AddressMap::all_cold(), version);
                }
            }
            regions = table.address();
        }
        let code = self.link_object(link, &[symbol], role, object, &[counters], regions)?.remove(0);
        self.sampling.add_code(code.clone(), map, version);
        Ok((code.start, code.len()))
    }

    /// Links what [`generate`](Self::generate) made against these tables, and gives where each piece lies.
    pub(super) fn link_object(
        &self,
        link: &Link,
        owners: &[Symbol],
        role: Role,
        object: Vec<u8>,
        counters: &[usize],
        regions: usize,
    ) -> Result<Vec<Range<usize>>> {
        let names = &code_names(link, owners, role);
        let pieces = self
            .image()
            .link_code(link, Code { owners, names, is_whole: role.is_whole(), object, counters, regions })?;
        if self.options.perf_map {
            // A profiler's view is not worth stopping the program for.
            let _ = perf_map::announce(names, &pieces);
        }
        Ok(pieces)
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

fn code_names(link: &Link, owners: &[Symbol], role: Role) -> Vec<String> {
    owners
        .iter()
        .enumerate()
        .map(|(index, &owner)| link.unused_name(role.code_name(&link.symbols()[owner].name, index)))
        .collect()
}

fn pure_call(params: &[Type]) -> CallInfo {
    let attrs = Attrs { flags: FnFlags::NOUNWIND | FnFlags::WILLRETURN, memory: Memory::empty(), settings: Vec::new() };
    CallInfo { attrs: Intern::new(attrs), ..CallInfo::new(Intern::new(Signature::new(params, Type::PTR))) }
}
