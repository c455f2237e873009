//! Whether a callee keeps the promises that a call of it makes about memory.
//!
//! Those come from a declaration, or were inferred from one. The C library is believed. A body is searched for what
//! plainly contradicts them, which is the opposite of attribute inference: there, whatever is unclear counts against.

use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::{
    Constant, Def, Detail, Effects, Flags, FnFlags, Function, Inst, Memory, Module, Opcode, ParamFlags, Symbol,
    SymbolFlags, Value,
};

use crate::Context;
use crate::analysis::{Object, Objects};
use crate::ipo::{Templates, library};

pub(super) const OTHER: Memory = Memory::READS_OTHER.union(Memory::WRITES_OTHER);
const ARGUMENTS: Memory = Memory::READS_ARGS.union(Memory::WRITES_ARGS);
const HIDDEN: Memory = Memory::READS_HIDDEN.union(Memory::WRITES_HIDDEN);
/// How deeply callees of callees are read. Beyond that, no promise is believed.
const DEPTH: usize = 32;

/// What a function is seen to do.
#[derive(Clone, Copy)]
struct Conduct {
    touches: Memory,
    /// Whether it returns only null, or what an allocator has just given it.
    is_fresh: bool,
}

const UNKNOWN: Conduct = Conduct { touches: Memory::all(), is_fresh: false };

/// The conduct of the functions that have been read.
#[derive(Default)]
pub(crate) struct Conducts {
    known: FxHashMap<Symbol, Conduct>,
    depth: usize,
}

/// Whether `inst` is a direct call that promises what its callee may not do.
pub(super) fn is_broken(func: &Function, inst: Inst, cx: &mut Context) -> bool {
    let (Some(callee), Some(call)) = (func.direct_callee(inst), func[inst].call()) else { return false };
    let (symbols, memory) = (cx.program.symbols(), call.attrs.memory);
    let claims_fresh = call.signature.result.flags.contains(ParamFlags::NOALIAS);
    if !symbols[callee].linkage.has_definition() {
        // The C library's hidden memory is the program's own if that has an allocator, which `strdup` calls too.
        let is_hiding = memory.intersects(HIDDEN) && !memory.contains(OTHER);
        let allocates = claims_fresh || is_hiding && !call.attrs.flags.contains(FnFlags::NOCALLBACK);
        return symbols[callee].flags.contains(SymbolFlags::NOBUILTIN) || allocates && library::has_own_heap(symbols);
    }
    if memory.contains(OTHER) && !claims_fresh {
        return false;
    }
    let Conduct { touches, is_fresh } = conduct_of(callee, cx);
    // Other memory includes whatever the arguments point to.
    let mut allowed = memory | HIDDEN;
    allowed.set(Memory::READS_ARGS, memory.intersects(Memory::READS_ARGS | Memory::READS_OTHER));
    allowed.set(Memory::WRITES_ARGS, memory.intersects(Memory::WRITES_ARGS | Memory::WRITES_OTHER));
    !allowed.contains(touches) || claims_fresh && !is_fresh
}

fn conduct_of(symbol: Symbol, cx: &mut Context) -> Conduct {
    let Conducts { known, depth } = &mut cx.memo.conducts;
    match known.get(&symbol) {
        Some(&conduct) => return conduct,
        None if *depth == DEPTH => return UNKNOWN,
        // A recursive call adds nothing to what the rest of the body does.
        None => known.insert(symbol, Conduct { touches: Memory::empty(), is_fresh: true }),
    };
    *depth += 1;
    let conduct = Templates::body(symbol, cx).map_or(UNKNOWN, |body| {
        let objects = Objects::new(&body);
        let touches = body.all_insts().map(|inst| touched_by(&body, inst, &objects, cx)).collect();
        Conduct { touches, is_fresh: body.signature.result.ty.is_ptr() && returns_fresh(&body, cx) }
    });
    cx.memo.conducts.depth -= 1;
    cx.memo.conducts.known.insert(symbol, conduct);
    conduct
}

fn touched_by(func: &Function, inst: Inst, objects: &Objects, cx: &mut Context) -> Memory {
    let (data, symbols) = (&func[inst], cx.program.symbols());
    let through = |pointer: Value, how: Memory| how & reach(objects.of(func, pointer), symbols);
    let spread = |reads: bool, writes: bool| {
        [(reads, Memory::READS), (writes, Memory::WRITES)].into_iter().filter(|it| it.0).map(|it| it.1).collect()
    };
    match (&data.detail, data.call()) {
        // What a failed assertion does is seen by no caller.
        (_, Some(call)) if call.attrs.flags.contains(FnFlags::NORETURN) => Memory::empty(),
        (_, Some(_)) if is_broken(func, inst, cx) => Memory::all(),
        (_, Some(call)) => {
            let memory = call.attrs.memory;
            let passed = call.signature.params.iter().zip(data.call_args()).filter(|(param, _)| param.ty.is_ptr());
            let used = passed.map(|(param, &arg)| {
                let reads = memory.contains(Memory::READS_ARGS) && !param.flags.contains(ParamFlags::NOREAD);
                let writes = memory.contains(Memory::WRITES_ARGS) && !param.flags.contains(ParamFlags::NOWRITE);
                through(arg, spread(reads, writes))
            });
            used.chain([memory & OTHER]).collect()
        }
        (Detail::Transfer(..), _) => through(data.args[0], Memory::WRITES) | through(data.args[1], Memory::READS),
        _ if data.access().is_none() || data.args.is_empty() || data.flags.contains(Flags::INVARIANT) => {
            Memory::empty()
        }
        _ => {
            let effects = func.effects(inst);
            through(data.args[0], spread(effects.contains(Effects::READS), effects.contains(Effects::WRITES)))
        }
    }
}

/// The kind of memory that `object` is sure to be, if it outlasts the call.
fn reach(object: Object, symbols: &Module) -> Memory {
    match object {
        Object::Global(symbol) if symbols[symbol].flags.contains(SymbolFlags::CONSTANT) => Memory::empty(),
        Object::Global(_) | Object::Loaded => OTHER,
        Object::Argument => ARGUMENTS,
        _ => Memory::empty(),
    }
}

fn returns_fresh(func: &Function, cx: &mut Context) -> bool {
    let ends = func.blocks().map(|block| &func[func.terminator(block)]).filter(|data| data.opcode == Opcode::Return);
    let mut pending: Vec<Value> = ends.flat_map(|data| data.args.first().copied()).collect();
    let symbols = cx.program.symbols();
    let is_aligned_block = |load: Inst| {
        let fills = |call: Inst| {
            library::library_name(func, call, symbols) == Some("posix_memalign")
                && func[call].args[0] == func[load].args[0]
        };
        func[load].opcode == Opcode::Load && !library::has_own_heap(symbols) && func.all_insts().any(fills)
    };
    let mut allocates = |inst: Inst| {
        func[inst].call().is_some_and(|call| call.signature.result.flags.contains(ParamFlags::NOALIAS))
            && !is_broken(func, inst, cx)
    };
    let mut pointers = FxHashSet::default();
    while let Some(value) = pending.pop() {
        match func.def(value) {
            Def::Constant(constant) if !matches!(constant, Constant::Address(..)) => {}
            _ if !pointers.insert(value) => {}
            Def::Param(block, index) if block != func.entry() => {
                for &edge in func.preds(block) {
                    match func.edge_args(edge)[index] {
                        Value::OUTCOME if allocates(func.terminator(func.source(edge))) => {}
                        arg => pending.push(arg),
                    }
                }
            }
            Def::Inst(inst) if func[inst].opcode == Opcode::Select => pending.extend(&func[inst].args[1..]),
            Def::Inst(inst) if func[inst].opcode == Opcode::Offset => pending.push(func[inst].args[0]),
            Def::Inst(inst) if allocates(inst) || is_aligned_block(inst) => {}
            _ => return false,
        }
    }
    !func.all_insts().any(|inst| func[inst].opcode == Opcode::Store && pointers.contains(&func[inst].args[1]))
}
