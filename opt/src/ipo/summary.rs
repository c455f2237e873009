//! Attribute inference: tells each direct call what its callee's body shows that it does.
//!
//! Callees are read on demand, hottest call first, within a budget that grows with the caller. A callee that always
//! returns the same constant has its result replaced.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use samovar_ir::{
    Attrs, Clause, Constant, Editor, Effects, FnFlags, Function, Inst, Intern, Memory, Module, Opcode, ParamFlags,
    Pointee, Signature, Symbol, SymbolFlags, Tail, User, Value,
};

use super::inline::Templates;
use super::site::{calls_in, sort_hottest_first};
use super::{Memo, library};
use crate::analysis::{Aliases, Object, captures, follow_pointer};
use crate::promises::{self, floats};
use crate::{Changed, Context};

/// How deeply callees of callees are read.
const DEPTH: usize = 8;

/// What every call of a function does.
pub(super) struct Summary {
    pub flags: FnFlags,
    pub memory: Memory,
    pub params: Vec<ParamFlags>,
    /// Whether the result points to newly allocated memory.
    pub is_fresh: bool,
    pub result: Option<Constant>,
}

/// A summary, and the signature of the calls that it is true of.
type Inferred = (Intern<Signature>, Rc<Summary>);

/// The summaries that have been asked for.
#[derive(Default)]
pub(super) struct Summaries {
    /// `None` also while one is being made, which ends recursion.
    made: FxHashMap<Symbol, Option<Inferred>>,
    depth: usize,
    /// The instructions that may still be read.
    effort: usize,
}

pub fn infer_attributes(func: &mut Editor, cx: &mut Context) -> Changed {
    cx.memo.summaries.effort = (func.size() + 100) * cx.limits.inference_effort;
    annotate_calls(func, cx)
}

fn annotate_calls(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut calls = calls_in(func, func.blocks());
    sort_hottest_first(func, &mut calls);
    let mut changed = Changed::No;
    for call in calls {
        let Some(symbol) = func.direct_callee(call) else { continue };
        let known = library::summary(func, call, cx.program.symbols()).map(Rc::new);
        let Some(summary) = known.or_else(|| summary_for(func, call, symbol, cx)) else { continue };
        if annotate(func, call, &summary) | use_result(func, call, &summary) {
            cx.applied(
                func,
                func.block_of(call),
                format_args!("learnt what {} does", cx.program.symbols()[symbol].name),
            );
            changed = Changed::Yes;
        }
    }
    changed
}

fn annotate(func: &mut Editor, call: Inst, summary: &Summary) -> bool {
    let old = func[call].call().expect("the instruction is a call");
    let attrs = Attrs {
        flags: old.attrs.flags | summary.flags,
        memory: old.attrs.memory & summary.memory,
        ..Attrs::clone(&old.attrs)
    };
    let mut signature = Signature::clone(&old.signature);
    for (param, &flags) in signature.params.iter_mut().zip(&summary.params).filter(|(param, _)| param.ty.is_ptr()) {
        param.flags |= flags;
    }
    if summary.is_fresh && signature.result.ty.is_ptr() {
        signature.result.flags |= ParamFlags::NOALIAS;
    }
    let is_new = attrs != *old.attrs || signature != *old.signature;
    if is_new {
        func.update_call(call, |info| (info.attrs, info.signature) = (Intern::new(attrs), Intern::new(signature)));
    }
    is_new
}

fn use_result(func: &mut Editor, call: Inst, summary: &Summary) -> bool {
    let must_return_it = func[call].call().is_some_and(|info| info.tail == Tail::Must);
    let Some(constant) = summary.result.clone().filter(|_| !must_return_it && func.use_count(func.result(call)) > 0)
    else {
        return false;
    };
    let constant = func.constant(constant);
    func.replace_uses(func.result(call), constant);
    true
}

fn summary_for(func: &Function, call: Inst, symbol: Symbol, cx: &mut Context) -> Option<Rc<Summary>> {
    let summaries = &mut cx.memo.summaries;
    // A callee's own calls all bear on its summary, whether they have run or not.
    let matters = summaries.depth > 0 || func.count(func.block_of(call)).value > 0.0;
    if matters && !summaries.made.contains_key(&symbol) && summaries.depth < DEPTH && summaries.effort > 0 {
        summaries.made.insert(symbol, None);
        let body = Templates::body(symbol, cx)?;
        let left = cx.memo.summaries.effort.checked_sub(body.size());
        // A body that is too large to read still took time to load.
        cx.memo.summaries.effort = left.unwrap_or(cx.memo.summaries.effort / 2);
        if left.is_some() && !body.attrs.flags.contains(FnFlags::NAKED) {
            let summary = Rc::new(read_body(symbol, &body, cx));
            cx.memo.summaries.made.insert(symbol, Some((body.signature, summary)));
        }
    }
    let (defined, summary) = cx.memo.summaries.made.get(&symbol)?.as_ref()?;
    let call = func[call].call().filter(|call| !call.attrs.flags.contains(FnFlags::STRICTFP))?;
    super::site::is_called_as_defined(&call.signature, defined).then(|| summary.clone())
}

fn read_body(symbol: Symbol, body: &Function, cx: &mut Context) -> Summary {
    let mut func = Editor::new(body.clone());
    func.remove_unreachable_blocks();
    promises::export(&mut func, cx);
    let mut inner = Context { symbol, observer: &mut (), memo: Memo::for_callee(&mut cx.memo), ..*cx };
    inner.memo.summaries.depth += 1;
    annotate_calls(&mut func, &mut inner);
    inner.memo.summaries.depth -= 1;
    let aliases = Aliases::new(&func, &inner);
    let mut memory = func
        .all_insts()
        .fold(Memory::empty(), |memory, inst| memory | memory_of(&func, inst, &aliases, cx.program.symbols()));
    if floats::uses_environment(cx.program.symbols()) && floats::computes_floats(&func) {
        // The rounding mode and the exception flags.
        memory |= Memory::READS_HIDDEN | Memory::WRITES_HIDDEN;
    }
    let params = func.params(func.entry()).iter().zip(&func.signature.params);
    let params = params.map(|(&value, param)| {
        if param.ty.is_ptr() && param.pointee.is_none_or(|to| !matches!(to, Pointee::ByVal(_))) {
            promises_about(&func, value)
        } else {
            ParamFlags::empty()
        }
    });
    let summary = Summary {
        flags: flags_of(&func, memory),
        memory,
        params: params.collect(),
        is_fresh: false,
        result: constant_result(&func),
    };
    inner.memo.give_back(&mut cx.memo);
    summary
}

fn memory_of(func: &Editor, inst: Inst, aliases: &Aliases, symbols: &Module) -> Memory {
    let (data, effects) = (&func[inst], func.effects(inst));
    let through = |pointer: Value, how: Memory| {
        let arguments = Memory::READS_ARGS | Memory::WRITES_ARGS;
        how & match aliases.object(func, pointer) {
            Object::Slot(_) => Memory::empty(),
            Object::Argument | Object::Exclusive(_) => arguments,
            Object::Global(symbol) if symbols[symbol].flags.contains(SymbolFlags::CONSTANT) => Memory::empty(),
            _ => arguments | Memory::READS_OTHER | Memory::WRITES_OTHER,
        }
    };
    if let Some(call) = data.call() {
        let (declared, arguments) = (call.attrs.memory, Memory::READS_ARGS | Memory::WRITES_ARGS);
        let mut how = Memory::empty();
        how.set(
            Memory::READS,
            declared.contains(Memory::READS_ARGS) || call.signature.params.iter().any(|param| param.pointee.is_some()),
        );
        how.set(Memory::WRITES, declared.contains(Memory::WRITES_ARGS));
        // The callee's other memory may be what this function's own arguments point to.
        let mut own = declared - arguments;
        own.set(Memory::READS_ARGS, declared.contains(Memory::READS_OTHER));
        own.set(Memory::WRITES_ARGS, declared.contains(Memory::WRITES_OTHER));
        let pointers = data.call_args().iter().filter(|&&arg| func.ty(arg).lane().is_ptr());
        let is_opaque = effects.contains(Effects::ORDERED) && data.callee().is_none();
        return if is_opaque { Memory::all() } else { pointers.fold(own, |memory, &arg| memory | through(arg, how)) };
    }
    match data.opcode {
        _ if effects.contains(Effects::ORDERED) => Memory::all(),
        Opcode::Load => through(data.args[0], Memory::READS),
        // The optimised callee may load a place before it stores there, as promotion in a loop does.
        Opcode::Store | Opcode::MemSet | Opcode::VaStart => through(data.args[0], Memory::all()),
        Opcode::MemCopy | Opcode::MemMove => {
            through(data.args[0], Memory::all()) | through(data.args[1], Memory::READS)
        }
        _ => Memory::empty(),
    }
}

fn flags_of(func: &Editor, memory: Memory) -> FnFlags {
    let catches_all =
        |inst: Inst| func[inst].call().is_some_and(|call| call.handlers.clauses.contains(&Clause::Catch(None)));
    let effects_of = |inst| if catches_all(inst) { func.effects(inst) - Effects::UNWINDS } else { func.effects(inst) };
    let effects = func.all_insts().fold(Effects::empty(), |all, inst| all | effects_of(inst));
    let order = func.order();
    let may_loop = func.edges().any(|edge| order.is_retreating(func, edge));
    let must_end = func.attrs.flags.contains(FnFlags::MUSTPROGRESS) && !memory.intersects(Memory::WRITES);
    let mut flags = FnFlags::empty();
    flags.set(FnFlags::NOUNWIND, !effects.contains(Effects::UNWINDS));
    flags.set(FnFlags::NOSYNC, !effects.contains(Effects::ORDERED));
    flags
        .set(FnFlags::WILLRETURN, !effects.intersects(Effects::DIVERGES | Effects::ORDERED) && (!may_loop || must_end));
    flags.set(FnFlags::NORETURN, returns(func).next().is_none());
    flags
}

fn returns(func: &Function) -> impl Iterator<Item = Inst> {
    func.blocks().map(|block| func.terminator(block)).filter(|&inst| func[inst].opcode == Opcode::Return)
}

fn constant_result(func: &Function) -> Option<Constant> {
    let mut results = returns(func).map(|inst| func[inst].args.first().copied());
    let first = results.next()??;
    func.as_constant(first)
        .filter(|constant| constant.is_well_defined() && results.all(|other| other == Some(first)))
        .cloned()
}

/// Whether the function keeps the pointer `param`, and if not, whether it writes through it.
fn promises_about(func: &Editor, param: Value) -> ParamFlags {
    let mut flags = ParamFlags::NOCAPTURE | ParamFlags::NOWRITE;
    let is_contained = follow_pointer(func, param, |user, pointer| {
        let User::Inst(inst) = user else { return true };
        let data = &func[inst];
        let is_written = match data.call() {
            Some(call) => {
                let mut passed = call.signature.params.iter().zip(data.call_args()).filter(|&(_, &arg)| arg == pointer);
                call.attrs.memory.contains(Memory::WRITES_ARGS)
                    && passed.any(|(param, _)| !param.flags.contains(ParamFlags::NOWRITE))
            }
            None => func.effects(inst).contains(Effects::WRITES) && data.args[0] == pointer,
        };
        flags.set(ParamFlags::NOWRITE, flags.contains(ParamFlags::NOWRITE) && !is_written);
        !captures(data, pointer)
    });
    if is_contained { flags } else { ParamFlags::empty() }
}
