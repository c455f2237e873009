//! Statements that branch.

use super::Arms;
use super::body::{Body, Label};
use crate::testing::Features;
use crate::{Flags, InstData, IntCond, Opcode, Target, Type, Value};

/// `if`, with or without `else`. The arms often set one variable, which a later branch may test.
pub fn choice(body: &mut Body, arms: Arms) {
    let (otherwise, join) = (body.label(), body.label());
    let assigned = body.dice.below(body.assignable * 3 / 2);
    for _ in 0..body.dice.pick(&[1, 1, 1, 2]) {
        let (condition, when) = (body.condition(), body.dice.one_in(4));
        body.leave_if(condition, when, otherwise);
    }
    let is_triangle = body.dice.one_in(2) && arms[1].is_empty();
    let arm = |body: &mut Body, steps, next| {
        body.steps_within(&[next], steps);
        if assigned < body.assignable {
            body.assign(assigned);
        }
        body.jump(next);
    };
    arm(body, &arms[0], if is_triangle { otherwise } else { join });
    body.bind(otherwise);
    if is_triangle {
        body.func.remove_block(join.block);
    } else {
        arm(body, &arms[1], join);
        body.bind(join);
    }
}

/// `if` and `else` that both read one cell first and write it last.
pub fn twin_arms(body: &mut Body, _: Arms) {
    let array = body.place(|place| place.is_writable);
    let ((place, ty), join) = (body.cell(array), body.label());
    let (sides, condition) = ([body.label(), body.label()], body.condition());
    body.branch(condition, sides[0], sides[1]);
    for side in sides {
        body.bind(side);
        let (old, new) = (body.load(place, ty, None), body.sure_or_constant(ty));
        body.consume(old);
        body.store(place, new, None);
        body.jump(join);
    }
    body.bind(join);
}

/// A conditional `break`, `continue`, `return` or forward `goto`.
pub fn early_exit(body: &mut Body, arms: Arms) {
    let depth = body.dice.pick(&[0, 0, 1, 1, 2, 3]).min(body.exits.len() - 1);
    let (exit, condition) = (body.exits[body.exits.len() - 1 - depth], body.condition());
    let returns = body.dice.one_in(5);
    if arms[0].is_empty() && !returns {
        return body.leave_if(condition, true, exit);
    }
    let stay = body.label();
    body.leave_if(condition, false, stay);
    body.steps(&arms[0]);
    if returns {
        body.ret()
    } else {
        body.jump(exit)
    }
    body.bind(stay);
}

/// States something true, by `assume` or by a branch to `unreachable`.
pub fn promise(body: &mut Body, _: Arms) {
    let (small, limit) = (body.small(Type::I32, 7), body.dice.pick(&[8, 9, 100]));
    let holds = body.compare_int(IntCond::Ult, small, limit);
    if body.dice.one_in(2) {
        body.emit(InstData::new(Opcode::Assume, Type::Void, &[holds]));
    } else {
        let (next, never) = (body.func.add_block(), body.dead_end());
        body.at().branch(holds, Target::new(next, &[]), never);
        body.continue_in(next);
    }
}

/// A switch whose cases share arms, fall through, or go straight to the end with arguments of their own.
pub fn switch(body: &mut Body, arms: Arms) {
    let (join, is_table) = (body.label(), body.dice.one_in(4) && arms.iter().all(Vec::is_empty));
    let labels: Vec<Label> = arms.iter().filter(|_| !is_table).map(|_| body.label()).collect();
    if !is_table && body.dice.one_in(5) {
        body.computed_goto(&labels);
    } else {
        let ty = body.dice.pick(&[Type::I32, Type::I32, Type::I8, Type::I64]);
        let value = if body.dice.one_in(2) { body.sure(ty) } else { body.small(ty, 7) };
        let (mut case, stride) = (body.dice.pick(&[0, 0, 0, 1, -2]), body.dice.pick(&[1, 1, 1, 2, 9]));
        let mut targets = Vec::new();
        for index in 0..3 + body.dice.below(5) {
            let choice = if index < labels.len() { index } else { body.dice.below(labels.len() + 2) };
            let mut target = body.target(labels.get(choice).copied().unwrap_or(join));
            if body.dice.one_in(3) || is_table {
                target.args[0] = body.constant(Type::I32);
            }
            targets.push(target.with_case(case as u128 & u128::MAX >> (128 - ty.bits())));
            case += 1 + body.dice.below(stride) as i128;
        }
        let default = targets.remove(body.dice.below(targets.len())).with_case(0);
        body.at().switch(value, default, targets);
    }
    for (index, (&label, steps)) in labels.iter().zip(arms).enumerate() {
        body.bind(label);
        body.steps_within(&[join], steps);
        body.assign(0);
        let next = labels.get(index + 1).filter(|_| body.dice.one_in(4));
        body.jump(*next.unwrap_or(&join));
    }
    body.bind(join);
}

/// Arms that jump to one another until their fuel is gone, as the handlers of a threaded interpreter do.
pub fn maze(body: &mut Body, arms: Arms) {
    let (exit, rounds) = (body.label(), body.affordable(5));
    let start = body.int(Type::I32, rounds.into());
    let fuel = body.add_counter(start);
    let labels: Vec<Label> = arms.iter().map(|_| body.label()).collect();
    let is_threaded = body.dice.one_in(3) && body.has(Features::SWITCHES);
    if is_threaded {
        body.computed_goto(&labels);
    } else {
        let condition = body.condition();
        body.branch(condition, labels[0], labels[1]);
    }
    // The last arm is entered from the second, yet may use only what was in scope before the first.
    body.target(labels[2]);
    body.repeats *= rounds;
    for (index, (&label, steps)) in labels.iter().zip(arms).enumerate() {
        body.bind(label);
        body.steps_within(&[exit], steps);
        body.variables[fuel] = body.op_int(Opcode::Sub, body.variables[fuel], 1);
        let is_spent = body.compare_int(IntCond::Eq, body.variables[fuel], 0);
        body.leave_if(is_spent, true, exit);
        let next = labels[(index + 1) % labels.len()];
        if is_threaded {
            body.computed_goto(&labels);
        } else if body.dice.one_in(2) {
            body.jump(next);
        } else {
            let (condition, other) = (body.condition(), body.dice.pick(&labels));
            body.branch(condition, next, other);
        }
    }
    body.repeats /= rounds;
    body.bind(exit);
}

impl Body<'_> {
    fn computed_goto(&mut self, labels: &[Label]) {
        let index = self.small(Type::I64, labels.len() as u64 - 1);
        let number: Value = self.op_int(Opcode::Add, index, 1);
        let mut targets = vec![self.dead_end()];
        targets.extend(labels.iter().zip(1..).map(|(&label, case)| self.target(label).with_case(case)));
        let data = InstData::new(Opcode::Switch, Type::Void, &[number]).with_flags(Flags::COMPUTED);
        self.func.terminate(self.block, data, targets);
    }
}
