//! Widening: gives a narrow counter that is extended to 64 bits in every iteration 64 bits from the start.
//!
//! An extension moves down through arithmetic that promises not to wrap until it meets a counter or leaves the loop.

use rustc_hash::FxHashMap;
use samovar_ir::{Constant, Def, Detail, Editor, Flags, Function, Inst, InstData, Opcode, Type, User, Value};

use crate::analysis::{LoopShape, View};

/// How many instructions an extension is moved through.
const DEPTH: usize = 8;

/// Widens the counters of `lp` that are extended in it. Gives their number.
pub fn widen_counters(func: &mut Editor, lp: &LoopShape) -> usize {
    let mut widener = Widener { lp, wide: FxHashMap::default(), counters: Vec::new() };
    let extensions: Vec<Inst> = lp.insts(func).filter(|&inst| func[inst].ty == Type::I64).collect();
    for inst in extensions {
        let views: &[View] = match func[inst].opcode {
            Opcode::SExt => &[View::Signed],
            Opcode::ZExt if func[inst].flags.contains(Flags::NNEG) => &[View::Signed, View::Unsigned],
            Opcode::ZExt => &[View::Unsigned],
            _ => continue,
        };
        let narrow = func[inst].args[0];
        if let Some(&view) = views.iter().find(|&&view| widener.reaches_counter(func, narrow, view, DEPTH)) {
            let wide = widener.widen(func, narrow, view, DEPTH);
            func.replace(inst, wide);
        }
    }
    for &(counter, view) in &widener.counters.clone() {
        widener.retire(func, counter, view);
    }
    widener.counters.len()
}

struct Widener<'a> {
    lp: &'a LoopShape,
    wide: FxHashMap<(Value, View), Value>,
    counters: Vec<(Value, View)>,
}

impl Widener<'_> {
    /// The instruction that gives `value`, if it is in the loop and can be done after the extension as well.
    fn exact_arithmetic(&self, func: &Function, value: Value, view: View) -> Option<Inst> {
        let inst = func.as_inst(value).filter(|_| !self.lp.is_invariant(func, value))?;
        let is_exact = match func[inst].opcode {
            Opcode::Add | Opcode::Sub | Opcode::Mul => func[inst].flags.contains(view.promise()),
            Opcode::Shl => func[inst].flags.contains(view.promise()) && func.as_constant(func[inst].args[1]).is_some(),
            Opcode::Or => func[inst].flags.contains(Flags::DISJOINT),
            _ => false,
        };
        is_exact.then_some(inst)
    }

    /// The increment of `value`, if that is a parameter of the header to which each iteration adds the same.
    fn increment(&self, func: &Function, value: Value, view: View) -> Option<Inst> {
        let Def::Param(block, index) = func.def(value) else { return None };
        let mut passed =
            self.lp.back_edges.iter().filter(|_| block == self.lp.header).map(|&edge| func.edge_args(edge)[index]);
        let next = passed.next().filter(|&next| passed.all(|other| other == next))?;
        let inst = self.exact_arithmetic(func, next, view)?;
        let adds = match (func[inst].opcode, &func[inst].args[..]) {
            (Opcode::Add | Opcode::Sub, &[left, step]) if left == value => self.lp.is_invariant(func, step),
            (Opcode::Add, &[step, right]) if right == value => self.lp.is_invariant(func, step),
            _ => false,
        };
        adds.then_some(inst)
    }

    fn reaches_counter(&self, func: &Function, value: Value, view: View, depth: usize) -> bool {
        let through = |inst: Inst| func[inst].args.iter().any(|&arg| self.reaches_counter(func, arg, view, depth - 1));
        self.increment(func, value, view).is_some()
            || depth > 0 && self.exact_arithmetic(func, value, view).is_some_and(through)
    }

    /// The extension of `value`, available wherever `value` is in the loop.
    fn widen(&mut self, func: &mut Editor, value: Value, view: View, depth: usize) -> Value {
        if let Some(&wide) = self.wide.get(&(value, view)) {
            return wide;
        }
        if let Some(increment) = self.increment(func, value, view) {
            return self.widen_counter(func, value, increment, view);
        }
        let wide = match self.exact_arithmetic(func, value, view) {
            Some(inst) if self.reaches_counter(func, value, view, depth) => {
                let args = func[inst].args.clone().into_iter().map(|arg| self.widen(func, arg, view, depth - 1));
                let args: Vec<Value> = args.collect();
                if let Some(&made_for_its_counter) = self.wide.get(&(value, view)) {
                    return made_for_its_counter;
                }
                let opcode = if func[inst].opcode == Opcode::Or { Opcode::Add } else { func[inst].opcode };
                func.before(inst).add(InstData::new(opcode, Type::I64, &args).with_flags(view.promise()))
            }
            _ => self.extend(func, value, view),
        };
        self.wide.insert((value, view), wide);
        wide
    }

    fn widen_counter(&mut self, func: &mut Editor, counter: Value, increment: Inst, view: View) -> Value {
        let Def::Param(_, index) = func.def(counter) else { unreachable!("a counter is a parameter") };
        let wide = func.add_param(self.lp.header, Type::I64);
        self.wide.insert((counter, view), wide);
        self.counters.push((counter, view));
        let first = self.extend(func, func.edge_args(self.lp.entry)[index], view);
        func.push_edge_arg(self.lp.entry, first);
        let next = self.widen(func, func.result(increment), view, 1);
        self.lp.back_edges.iter().for_each(|&edge| func.push_edge_arg(edge, next));
        wide
    }

    fn extend(&self, func: &mut Editor, value: Value, view: View) -> Value {
        if let Some(number) = func.as_constant(value).and_then(Constant::signed) {
            return func.int(Type::I64, view.wrap(number, func.ty(value).bits()));
        }
        let is_invariant = self.lp.is_invariant(func, value);
        let mut at = if is_invariant { func.at_end(self.lp.preheader) } else { func.after_definition(value) };
        at.cast(if view == View::Signed { Opcode::SExt } else { Opcode::ZExt }, value, Type::I64)
    }

    /// Leaves the narrow `counter` and its increment unused.
    fn retire(&mut self, func: &mut Editor, counter: Value, view: View) {
        let Some(increment) = self.increment(func, counter, view) else { return };
        for narrow in [func.result(increment), counter] {
            for user in func.users(narrow) {
                if let User::Inst(inst) = user {
                    self.widen_comparison(func, inst, view);
                }
            }
            let (ty, wide) = (func.ty(narrow), self.wide[&(narrow, view)]);
            let mut at = if narrow == counter { func.at_start(self.lp.header) } else { func.before(increment) };
            let truncated = at.add(InstData::new(Opcode::Trunc, ty, &[wide]).with_flags(view.promise()));
            func.replace_uses(narrow, truncated);
        }
    }

    fn widen_comparison(&mut self, func: &mut Editor, inst: Inst, view: View) {
        let Detail::IntCond(cond) = func[inst].detail else { return };
        let is_free = |&arg: &Value| self.wide.contains_key(&(arg, view)) || self.lp.is_invariant(func, arg);
        let keeps_order = view == View::Signed || !cond.is_signed();
        if keeps_order && self.lp.contains(func.block_of(inst)) && func[inst].args.iter().all(is_free) {
            let args = func[inst].args.clone().into_iter().map(|arg| self.widen(func, arg, view, 0)).collect();
            func.update(inst, |data| (data.args, data.flags) = (args, Flags::empty()));
        }
    }
}
