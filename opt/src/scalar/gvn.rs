//! Value numbering: replaces a computation by an equal one that dominates it.
//!
//! It also uses the constants that dominating branches and switches establish, and merges block parameters that
//! always hold the same value, counters that move in step included.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use samovar_ir::analysis::Dominators;
use samovar_ir::{
    Block, Constant, Detail, Edge, Editor, FnFlags, Function, Inst, InstData, IntCond, Opcode, Type, User, Value,
};
use smallvec::SmallVec;

use super::simplify;
use crate::analysis::{Comparison, Patterns, Scoped, consequences, edge_case, sole_entrance};
use crate::{Changed, Context};

/// What decides the result of a pure instruction, with operands that can change places in a fixed order.
#[derive(PartialEq, Eq, Hash)]
struct Expression<'a> {
    opcode: Opcode,
    ty: Type,
    args: SmallVec<[Value; 4]>,
    cond: Option<IntCond>,
    detail: Option<&'a Detail>,
}

impl Expression<'_> {
    fn of(data: &InstData) -> Expression<'_> {
        let cond = if let Detail::IntCond(cond) = data.detail { Some(cond) } else { None };
        let (args, detail) = (SmallVec::from_slice(&data.args), Some(&data.detail).filter(|_| cond.is_none()));
        let mut expression = Expression { opcode: data.opcode, ty: data.ty, args, cond, detail };
        if (cond.is_some() || data.opcode.is_commutative()) && data.args[0] > data.args[1] {
            expression.args.swap(0, 1);
            expression.cond = cond.map(IntCond::swapped);
        }
        expression
    }
}

struct Numbering<'a> {
    func: &'a mut Editor,
    dominators: &'a Dominators,
    /// The last instruction seen for each hash. One that no longer dominates never will again, so none is removed.
    leaders: FxHashMap<u64, Inst>,
    constants: Scoped<Value>,
    replaced: usize,
}

pub(crate) fn number_values(func: &mut Editor, cx: &mut Context) -> Changed {
    let (dominators, entry) = (&*func.dominators(), func.entry());
    let leaders = FxHashMap::with_capacity_and_hasher(func.size() / 2, FxBuildHasher);
    let mut numbering = Numbering { func, dominators, leaders, constants: Scoped::default(), replaced: 0 };
    dominators.subtree(entry).iter().for_each(|&block| numbering.visit(block));
    let replaced = numbering.replaced;
    if replaced > 0 {
        cx.applied(func, entry, format_args!("replaced {replaced} values by equal ones"));
    }
    (replaced > 0).into()
}

impl Numbering<'_> {
    fn visit(&mut self, block: Block) {
        self.constants.enter(block, self.dominators);
        if let Some(edge) = sole_entrance(self.func, self.dominators, block) {
            self.learn_from(edge);
        }
        self.merge_equal_params(block);
        let mut next = self.func.insts(block).next();
        while let Some(inst) = next {
            next = self.func.next_inst(inst);
            self.use_constants(User::Inst(inst));
            if self.func[inst].opcode == Opcode::Assume {
                self.learn(self.func[inst].args[0], true);
            } else if let Some(equal) = simplify(self.func, inst).or_else(|| self.find_equal(inst)) {
                self.func.replace(inst, equal);
                self.replaced += 1;
            }
        }
    }

    fn learn_from(&mut self, edge: Edge) {
        if let Some((condition, truth)) = self.func.edge_condition(edge) {
            self.learn(condition, truth);
        } else if let Some((operand, case)) = edge_case(self.func, edge) {
            self.set(operand, Constant::Bits(self.func.ty(operand), case));
        }
    }

    fn learn(&mut self, condition: Value, truth: bool) {
        for (part, truth) in consequences(self.func, condition, truth) {
            self.set(part, Constant::bool(truth));
            // A pointer that equals some address may still point into another object, so only numbers count.
            if let Some(Comparison { cond: IntCond::Eq, left, right }) =
                self.func.comparison(part).map(|test| test.being(truth))
                && let Some(constant @ &Constant::Bits(ty, bits)) = self.func.as_constant(right)
                && (ty.is_int() || bits == 0)
            {
                self.set(left, constant.clone());
            }
        }
    }

    fn set(&mut self, value: Value, constant: Constant) {
        if self.func.as_constant(value).is_none() {
            self.constants.set(value, self.func.constant(constant));
        }
    }

    fn use_constants(&mut self, user: User) {
        for index in 0..self.func.operands(user).len() {
            if let Some(constant) = self.constants.get(self.func.operands(user)[index]) {
                self.func.set_operand(user, index, constant);
                self.replaced += 1;
            }
        }
    }

    fn leader(&self, expression: &Expression, hash: u64, block: Block) -> Option<Inst> {
        self.leaders.get(&hash).copied().filter(|&leader| {
            self.dominators.dominates(self.func.block_of(leader), block)
                && Expression::of(&self.func[leader]) == *expression
        })
    }

    /// A value equal to the result of `inst`. If there is none, `inst` becomes the leader of its expression.
    fn find_equal(&mut self, inst: Inst) -> Option<Value> {
        let (data, block) = (&self.func[inst], self.func.block_of(inst));
        let is_apart = data.call().is_some_and(|call| call.attrs.flags.contains(FnFlags::NOMERGE));
        if data.opcode.is_terminator() || data.ty == Type::Void || !self.func.effects(inst).is_pure() || is_apart {
            return None;
        }
        let (expression, flags) = (Expression::of(data), data.flags);
        let hash = FxBuildHasher.hash_one(&expression);
        if let Some(leader) = self.leader(&expression, hash, block) {
            drop(expression);
            self.func.update(leader, |data| data.flags &= flags);
            let result = self.func.result(leader);
            return self.constants.get(result).or(Some(result));
        }
        if let Some(truth) = self.by_opposite(expression, block) {
            return Some(self.func.constant(Constant::bool(truth)));
        }
        self.leaders.insert(hash, inst);
        None
    }

    /// The value of a comparison whose opposite is known.
    fn by_opposite(&self, mut expression: Expression, block: Block) -> Option<bool> {
        expression.cond = Some(expression.cond?.inverse());
        let opposite = self.leader(&expression, FxBuildHasher.hash_one(&expression), block)?;
        Some(self.func.signed(self.constants.get(self.func.result(opposite))?)? == 0)
    }

    fn merge_equal_params(&mut self, block: Block) {
        if self.func.params(block).len() < 2 || block == self.func.entry() {
            return;
        }
        let mut seen: FxHashMap<(Type, Vec<Incoming>), usize> = FxHashMap::default();
        let mut pairs = Vec::new();
        for (index, &param) in self.func.params(block).iter().enumerate() {
            let incoming = self.func.preds(block).iter().map(|&edge| Incoming::of(self.func, edge, index)).collect();
            match seen.entry((self.func.ty(param), incoming)) {
                Entry::Occupied(first) => pairs.push((*first.get(), index)),
                Entry::Vacant(free) => drop(free.insert(index)),
            }
        }
        drop(seen);
        pairs.into_iter().for_each(|(kept, twin)| self.merge_param(block, kept, twin));
    }

    fn merge_param(&mut self, block: Block, kept: usize, twin: usize) {
        let params = self.func.params(block);
        let (kept_param, twin_param) = (params[kept], params[twin]);
        if self.func.use_count(twin_param) == 0 {
            return;
        }
        for index in 0..self.func.preds(block).len() {
            let args = self.func.edge_args(self.func.preds(block)[index]);
            if let (Some(step), Some(other)) = (self.func.as_inst(args[kept]), self.func.producer(args[twin])) {
                let flags = other.flags;
                self.func.update(step, |data| data.flags &= flags);
            }
        }
        self.func.replace_uses(twin_param, kept_param);
        self.replaced += 1;
    }
}

/// What an edge gives a parameter, in terms that do not name the parameter.
#[derive(PartialEq, Eq, Hash)]
enum Incoming<'a> {
    Value(Value),
    Itself,
    /// The parameter, stepped by an operation with this second operand.
    Stepped(Opcode, Value, &'a Detail),
}

impl Incoming<'_> {
    fn of(func: &Function, edge: Edge, index: usize) -> Incoming<'_> {
        let (param, arg) = (func.params(func.target(edge))[index], func.edge_args(edge)[index]);
        match func.producer(arg) {
            _ if arg == param => Incoming::Itself,
            Some(step) if matches!(step.opcode, Opcode::Add | Opcode::Offset) && step.args[0] == param => {
                Incoming::Stepped(step.opcode, step.args[1], &step.detail)
            }
            _ => Incoming::Value(arg),
        }
    }
}
