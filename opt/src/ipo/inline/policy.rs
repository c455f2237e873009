//! Which calls are worth inlining, and with which template.
//!
//! With a profile, a call is inlined if the share of the caller's work that this saves, for each instruction added,
//! reaches a threshold. With guessed counts, the callee's size decides. Trivial callees are inlined under both.

use std::rc::Rc;

use samovar_ir::{FnFlags, Function, Inst, Quality, Symbol, Value};

use super::legality::{check_call, check_site};
use super::template::{CALL_WORK, Template, Templates, Variant, work};
use crate::analysis::{Address, Base};
use crate::{Context, Limits};

/// Tidying seldom leaves less of a body than this fraction, so larger bodies are not worth making templates of.
const SHRINKAGE: usize = 4;
/// What inlining saves for each argument that points into the caller's frame, as its slot may then be promoted.
const SLOT_ARGUMENT_WORK: f64 = 4.0;
/// A call that is guessed to run this many times for each entry is in a loop.
const LOOP_FREQUENCY: f64 = 3.0;
/// A call that is guessed to run less often than this for each entry is on an error path.
const RARE_FREQUENCY: f64 = 0.005;

const TOO_LARGE: &str = "it is too large for how often the call runs";

/// How calls are chosen.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// Only callees that are hardly larger than the call.
    Trivial,
    /// By size.
    Guessed,
    /// By what they save of the caller's work, which is this many instructions so far.
    Counted(f64),
}

/// A way to inline one call.
#[derive(Clone)]
pub struct Choice {
    pub template: Rc<Template>,
    pub is_trivial: bool,
    /// The instructions that are saved, in all, for each one added.
    pub priority: f64,
}

impl Policy {
    pub fn for_function(func: &Function) -> Policy {
        if func.count(func.entry()).quality == Quality::Guessed { Policy::Guessed } else { Policy::Counted(work(func)) }
    }

    /// How many times a function may be inlined into its own inlined body.
    pub fn recursion(self, cx: &Context) -> usize {
        if matches!(self, Policy::Counted(_)) { cx.limits.inline_recursion } else { 0 }
    }

    pub fn promotes_calls(self, cx: &Context) -> bool {
        self != Policy::Trivial && cx.passes.iter().any(|pass| pass.name == "promote-calls")
    }

    /// Takes note that `template` now runs `count` times as part of the caller.
    pub fn add_work(&mut self, count: f64, template: &Template) {
        if let Policy::Counted(work) = self {
            *work += count * (template.work - CALL_WORK).max(0.0);
        }
    }

    /// The best way to inline `call`, or why there is none. It came with bodies that `added` so many instructions.
    pub fn choose(
        self,
        func: &Function,
        call: Inst,
        callee: Symbol,
        added: usize,
        cx: &mut Context,
    ) -> Result<Choice, &'static str> {
        let args = func[call].call_args();
        let slot_args = args.iter().filter(|&&arg| points_into_frame(func, arg)).count();
        let is_rare = self.is_rare(func, call);
        // Even loading the callee costs time, which only the hope of promoting a slot repays.
        if is_rare && slot_args == 0 && func.count(func.block_of(call)).quality != Quality::Guessed {
            return Err("the call has not run");
        }
        let body = Templates::body(callee, cx).ok_or("its body is not known")?;
        check_call(func, call, &body)?;
        let is_forced = body.attrs.flags.contains(FnFlags::ALWAYSINLINE);
        let trivial_size = args.len() + if is_rare && slot_args == 0 { 2 } else { cx.limits.inline_trivial };
        let largest = if is_rare { 0 } else { self.largest(func, call, callee, &body, added, cx) };
        if !is_forced && body.size() > largest.max(trivial_size) * SHRINKAGE {
            return Err(TOO_LARGE);
        }
        let whole = Templates::get(callee, Variant::Whole, cx).ok_or("too many callees have been looked at")?;
        let template = specialised(func, call, callee, &whole, cx).unwrap_or_else(|| whole.clone());
        check_site(func, &template, cx.program.symbols())?;
        if is_forced || template.size <= trivial_size && template.frame <= cx.limits.inline_frame / 16 {
            return Ok(Choice { template, is_trivial: true, priority: f64::MAX });
        }
        if template.size > largest && !matches!(self, Policy::Counted(_)) || largest == 0 {
            return Err(TOO_LARGE);
        }
        let overhead = CALL_WORK + args.len() as f64 + slot_args as f64 * SLOT_ARGUMENT_WORK;
        let offer = |template: Rc<Template>, saving: f64| {
            let priority = func.count(func.block_of(call)).value * saving / template.size.max(1) as f64;
            Choice { template, is_trivial: false, priority }
        };
        let folded = (whole.work - template.work).clamp(0.0, 20.0 * CALL_WORK);
        let mut best = offer(template, overhead + folded);
        if matches!(self, Policy::Counted(_))
            && let Some(part) = Templates::get(callee, Variant::Partial, cx)
        {
            let part = offer(part.clone(), overhead * part.coverage);
            if self.profit(func, call, &part, cx) > self.profit(func, call, &best, cx) {
                best = part;
            }
        }
        self.confirm(func, call, &best, cx).map(|()| best)
    }

    /// Checks that `choice` still pays, now that the caller may do more work.
    pub fn confirm(self, func: &Function, call: Inst, choice: &Choice, cx: &Context) -> Result<(), &'static str> {
        if self.profit(func, call, choice, cx) >= 0.0 { Ok(()) } else { Err(TOO_LARGE) }
    }

    /// By how many instructions run the saving exceeds the least that the growth asks for.
    fn profit(self, func: &Function, call: Inst, choice: &Choice, cx: &Context) -> f64 {
        let (Policy::Counted(work), template) = (self, &choice.template) else { return 0.0 };
        let work = work + func.count(func.block_of(call)).value * template.work;
        let surplus = (choice.priority - least_priority(work, cx.limits)) * template.size as f64;
        if template.size <= cx.limits.inline_size { surplus } else { f64::MIN }
    }

    fn is_rare(self, func: &Function, call: Inst) -> bool {
        let count = func.count(func.block_of(call));
        match count.quality {
            Quality::Guessed => count.value < func.count(func.entry()).value * RARE_FREQUENCY,
            _ => count.value == 0.0,
        }
    }

    /// A bound on the size of a template that could be worth inlining at `call`, trivial ones apart.
    fn largest(
        self,
        func: &Function,
        call: Inst,
        callee: Symbol,
        body: &Function,
        added: usize,
        cx: &Context,
    ) -> usize {
        let (count, limits) = (func.count(func.block_of(call)).value, cx.limits);
        match self {
            Policy::Trivial => 0,
            Policy::Guessed if callee == cx.symbol || body.attrs.flags.contains(FnFlags::COLD) => 0,
            Policy::Guessed if added == 0 && cx.facts.is_used_once(callee) => limits.inline_size,
            Policy::Guessed => {
                let is_in_loop = count >= func.count(func.entry()).value * LOOP_FREQUENCY;
                let is_hinted = body.attrs.flags.contains(FnFlags::INLINEHINT);
                let halves = 2 + 2 * usize::from(is_in_loop) + usize::from(is_hinted);
                // Each nested body counts double, as its siblings add their own.
                (limits.inline_guessed_size * halves / 2).saturating_sub(2 * added)
            }
            // A small hot part of a large callee may pay too, so the bound is generous.
            Policy::Counted(work) => {
                ((count * 4.0 * CALL_WORK / least_priority(work, limits)) as usize).min(limits.inline_size)
            }
        }
    }
}

/// What each added instruction must save in a caller that does `work`.
fn least_priority(work: f64, limits: &Limits) -> f64 {
    (work * limits.inline_gain).max(limits.inline_least_saving)
}

fn points_into_frame(func: &Function, value: Value) -> bool {
    func.ty(value).is_ptr()
        && matches!(Address::of(func, value).base, Base::Value(base) if func.as_slot(base).is_some())
}

/// The template for the constant arguments of `call`, if any of them steers the callee.
fn specialised(
    func: &Function,
    call: Inst,
    callee: Symbol,
    whole: &Template,
    cx: &mut Context,
) -> Option<Rc<Template>> {
    let steering = func[call].call_args().iter().enumerate().filter(|&(index, _)| whole.steers[index]);
    let mut constants: Vec<_> =
        steering.filter_map(|(index, &arg)| Some((index, func.as_constant(arg)?.clone()))).collect();
    constants.retain(|&(index, _)| whole.func.signature.params[index].pointee.is_none());
    if constants.is_empty() { None } else { Templates::get(callee, Variant::Specialised(constants), cx) }
}
