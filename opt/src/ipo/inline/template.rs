//! Templates: callees' bodies made ready for inlining, and measured.
//!
//! A template has had its own trivial calls inlined and has been tidied, so its size is what it would really add. Its
//! counts are those of one call. Templates are made on demand, within a budget, and kept until the caller is done.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::analysis::estimate_probabilities;
use samovar_ir::{Block, Constant, Count, Editor, Function, Inst, Opcode, Quality, Symbol, User, Value};

use super::policy::Policy;
use super::{legality, partial, scopes};
use crate::ipo::Memo;
use crate::{Changed, Context, promises};

/// The instructions that making a call takes, apart from those for its arguments.
pub const CALL_WORK: f64 = 10.0;

/// A body that can stand in for a call.
pub struct Template {
    pub func: Function,
    /// The instructions that it adds.
    pub size: usize,
    /// The instructions that one call of it runs.
    pub work: f64,
    /// The bytes that its slots take.
    pub frame: usize,
    /// Why it can never be inlined.
    pub obstacle: Option<&'static str>,
    /// Whether it does more with floats than pass them on.
    pub computes_floats: bool,
    /// Whether it calls the original for the rest of its work.
    pub is_partial: bool,
    /// The share of calls that it answers without the original.
    pub coverage: f64,
    /// For each parameter, whether much could fold if it were a constant.
    pub steers: Vec<bool>,
    /// The functions that it was made from.
    pub inlined: Vec<Symbol>,
}

/// Which template of a function is meant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Variant {
    Whole,
    /// With these parameters replaced by constants.
    Specialised(Vec<(usize, Constant)>),
    Partial,
}

/// The bodies and templates that have been asked for.
#[derive(Default)]
pub struct Templates {
    bodies: FxHashMap<Symbol, Option<Arc<Function>>>,
    /// `None` also while one is being made, which ends recursion.
    made: FxHashMap<(Symbol, Variant), Option<Rc<Template>>>,
    /// How many are being made, one inside another.
    depth: usize,
    /// The size of all that were made.
    effort: usize,
}

impl Templates {
    /// The body of `symbol`, which the program is asked for only once.
    pub fn body(symbol: Symbol, cx: &mut Context) -> Option<Arc<Function>> {
        cx.memo.templates.bodies.entry(symbol).or_insert_with(|| cx.program.body(symbol)).clone()
    }

    /// A template of `symbol`, unless it has none or too much has been spent on making them.
    pub(super) fn get(symbol: Symbol, variant: Variant, cx: &mut Context) -> Option<Rc<Template>> {
        let (templates, key) = (&mut cx.memo.templates, (symbol, variant));
        if let Some(known) = templates.made.get(&key) {
            return known.clone();
        }
        if templates.depth >= cx.limits.inline_depth || templates.effort > cx.limits.inline_effort {
            return None;
        }
        templates.made.insert(key.clone(), None);
        templates.depth += 1;
        let template = make(symbol, &key.1, cx).map(Rc::new);
        cx.memo.templates.depth -= 1;
        cx.memo.templates.made.insert(key, template.clone());
        template
    }
}

fn make(symbol: Symbol, variant: &Variant, cx: &mut Context) -> Option<Template> {
    if *variant == Variant::Whole {
        let func = counted_for_one_call(Function::clone(&*Templates::body(symbol, cx)?));
        return Some(finish(func, symbol, None, cx));
    }
    let whole = Templates::get(symbol, Variant::Whole, cx)?;
    let Variant::Specialised(constants) = variant else {
        let (func, coverage) = partial::hot_part(symbol, &whole, cx.limits)?;
        return Some(Template { is_partial: true, coverage, ..finish(func, symbol, Some(&whole), cx) });
    };
    let mut func = Editor::new(whole.func.clone());
    for (index, constant) in constants {
        let (param, constant) = (func.params(func.entry())[*index], func.constant(constant.clone()));
        func.replace_uses(param, constant);
    }
    Some(finish(func, symbol, Some(&whole), cx))
}

fn counted_for_one_call(body: Function) -> Editor {
    let mut func = Editor::new(body);
    func.remove_unreachable_blocks();
    crate::pin_allocas(&mut func);
    let entries = func.count(func.entry());
    let quality = if entries.value > 0.0 { entries.quality } else { Quality::Guessed };
    if quality == Quality::Guessed {
        estimate_probabilities(&mut func);
    }
    func.set_entry_count(Count { value: 1.0, quality });
    func.rebalance();
    func
}

/// Tidies and measures `func`, which is the body of `symbol` or was derived from the template `origin`.
fn finish(mut func: Editor, symbol: Symbol, origin: Option<&Template>, cx: &mut Context) -> Template {
    cx.memo.templates.effort += func.size();
    promises::export(&mut func, cx);
    let mut memo = Memo::for_callee(&mut cx.memo);
    memo.inlined.insert(symbol);
    memo.inlined.extend(origin.iter().flat_map(|origin| &origin.inlined));
    let mut inner = Context { symbol, observer: &mut (), memo, ..*cx };
    let has_grown = super::run(&mut func, Policy::Trivial, &mut inner) == Changed::Yes;
    let has_slots = func.used_slots().next().is_some();
    if has_grown || has_slots || origin.is_some() {
        crate::pipeline::tidy(&mut func, &mut inner);
    }
    if origin.is_none() {
        scopes::keep_noalias_as_scopes(&mut func, &inner);
    }
    let inlined = inner.memo.give_back(&mut cx.memo);
    let used_slots = func.used_slots().filter_map(|address| func.as_slot(address));
    Template {
        size: func.blocks().map(|block| block_size(&func, block)).sum(),
        work: work(&func),
        frame: used_slots.fold(0usize, |bytes, slot| bytes.saturating_add(func[slot].size as usize)),
        obstacle: legality::obstacle(&func),
        computes_floats: promises::floats::computes_floats(&func),
        is_partial: false,
        coverage: 1.0,
        steers: func.params(func.entry()).iter().map(|&param| steers(&func, param)).collect(),
        inlined,
        func: func.finish(),
    }
}

fn steers(func: &Editor, param: Value) -> bool {
    use Opcode::*;
    func.users(param).into_iter().any(|user| {
        let User::Inst(inst) = user else { return false };
        let is_decisive = matches!(func[inst].opcode, ICmp | Branch | Switch | Select | And | Trunc | ZExt | SExt);
        is_decisive || func[inst].opcode.is_division() || func[inst].callee() == Some(param)
    })
}

/// Roughly the machine instructions that `inst` takes.
fn inst_size(func: &Function, inst: Inst) -> usize {
    use Opcode::*;
    match func[inst].opcode {
        LifetimeStart | LifetimeEnd | DeclareScope | Assume | Jump | Return | Unreachable => 0,
        Extract | Insert | Freeze | PtrToInt | IntToPtr => 0,
        Offset if func.as_constant(func[inst].args[1]).is_some() => 0,
        Call | Invoke => func[inst].args.len().max(1),
        Switch => func.succs(func.block_of(inst)).len(),
        _ => 1,
    }
}

pub fn block_size(func: &Function, block: Block) -> usize {
    func.insts(block).map(|inst| inst_size(func, inst)).sum()
}

/// The instructions that `func` has run, by its counts, not counting its callees' bodies.
pub fn work(func: &Function) -> f64 {
    let inst_work = |inst: Inst| match func[inst].opcode {
        Opcode::Switch => 4.0,
        _ => inst_size(func, inst) as f64 + func[inst].callee().map_or(0.0, |_| CALL_WORK),
    };
    func.blocks().map(|block| func.count(block).value * func.insts(block).map(inst_work).sum::<f64>()).sum()
}
