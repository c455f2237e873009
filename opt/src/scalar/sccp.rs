//! Sparse conditional constant propagation.
//!
//! It supposes that no block runs and that every value is constant until shown otherwise, so it finds constants that
//! go round loops, and those that hold only because a branch is never taken.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use samovar_ir::analysis::Order;
use samovar_ir::{Block, Constant, Def, Edge, Editor, EntitySet, Inst, Opcode, SecondaryMap, User, Value, fold};
use smallvec::SmallVec;

use super::cfg::taken_edge;
use super::remove_if_unused;
use super::simplify::is_strict_float;
use crate::{Changed, Context};

/// What a value is on the paths found so far. It only ever moves down this list.
#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// Nothing yet, or only `undef` and poison.
    #[default]
    Open,
    Constant(Value),
    Varying,
}

struct Solver<'a> {
    func: &'a mut Editor,
    order: Rc<Order>,
    states: SecondaryMap<Value, State>,
    taken: EntitySet<Edge>,
    reached: EntitySet<Block>,
    visited: EntitySet<Block>,
    /// The positions of the blocks that are reached but not yet visited.
    frontier: BinaryHeap<Reverse<usize>>,
    /// Values that changed after their users may have been visited.
    lowered: Vec<Value>,
}

pub(crate) fn propagate_constants(func: &mut Editor, cx: &mut Context) -> Changed {
    let (states, taken, reached, visited, frontier, lowered) = Default::default();
    let mut solver = Solver { order: func.order(), func, states, taken, reached, visited, frontier, lowered };
    solver.solve();
    let (values, branches) = (solver.replace_constants(), solver.fold_branches());
    if values + branches > 0 {
        cx.applied(func, func.entry(), format_args!("found {values} constants and decided {branches} branches"));
    }
    (values + branches > 0).into()
}

impl Solver<'_> {
    fn solve(&mut self) {
        self.func.params(self.func.entry()).iter().for_each(|&param| self.states[param] = State::Varying);
        self.frontier.push(Reverse(0));
        while let Some(Reverse(position)) = self.frontier.pop() {
            let block = self.order.blocks()[position];
            let mut next = self.func.insts(block).next();
            self.visited.insert(block);
            while let Some(inst) = next {
                self.visit(inst, false);
                next = self.func.next_inst(inst);
            }
            while let Some(value) = self.lowered.pop() {
                self.revisit_users(value);
            }
        }
    }

    fn revisit_users(&mut self, value: Value) {
        for user in self.func.users(value) {
            match user {
                User::Inst(inst) if self.visited.contains(self.func.block_of(inst)) => self.visit(inst, true),
                User::Edge(edge) if self.taken.contains(edge) => self.pass_arguments(edge),
                _ => {}
            }
        }
    }

    fn state(&self, value: Value) -> State {
        match self.func.def(value) {
            Def::Inst(_) | Def::Param(..) => self.states[value],
            Def::Constant(Constant::Undef(_) | Constant::Poison(_)) => State::Open,
            Def::Constant(constant) if constant.is_well_defined() => State::Constant(value),
            _ => State::Varying,
        }
    }

    fn constant(&self, value: Value) -> Option<&Constant> {
        if let State::Constant(constant) = self.state(value) { self.func.as_constant(constant) } else { None }
    }

    fn lower(&mut self, value: Value, state: State, has_visited_users: bool) {
        let lowered = meet(self.states[value], state);
        if std::mem::replace(&mut self.states[value], lowered) != lowered && has_visited_users {
            self.lowered.push(value);
        }
    }

    fn visit(&mut self, inst: Inst, is_again: bool) {
        let result = self.func.result(inst);
        if self.func[inst].opcode.is_terminator() {
            self.leave(self.func.block_of(inst));
        } else if self.states[result] != State::Varying {
            let state = self.evaluate(inst);
            self.lower(result, state, is_again);
        }
    }

    fn evaluate(&mut self, inst: Inst) -> State {
        let data = &self.func[inst];
        let integer = |value| self.constant(value).and_then(Constant::signed);
        let absorbing = |bits| data.args.iter().find(|&&arg| integer(arg) == Some(bits)).map(|&arg| self.state(arg));
        let shortcut = match (data.opcode, &data.args[..]) {
            (Opcode::Select, &[condition, yes, no]) => Some(match integer(condition) {
                Some(truth) => self.state(if truth != 0 { yes } else { no }),
                None => meet(self.state(yes), self.state(no)),
            }),
            (Opcode::And | Opcode::Mul, _) => absorbing(0),
            (Opcode::Or, _) => absorbing(-1),
            _ => None,
        };
        if let Some(state) = shortcut {
            return state;
        }
        if data.args.iter().any(|&arg| self.constant(arg).is_none()) || is_strict_float(self.func, data) {
            return State::Varying;
        }
        let operands: SmallVec<[Constant; 3]> =
            data.args.iter().filter_map(|&arg| self.constant(arg).cloned()).collect();
        let result = fold::evaluate(data, &operands).filter(Constant::is_well_defined);
        result.map_or(State::Varying, |constant| State::Constant(self.func.constant(constant)))
    }

    /// The only edge by which `block` can be left, if its terminator's operand is constant.
    fn decided_edge(&self, block: Block) -> Option<Edge> {
        taken_edge(self.func, block, self.constant(*self.func[self.func.terminator(block)].args.first()?)?)
    }

    fn leave(&mut self, block: Block) {
        match self.decided_edge(block) {
            Some(edge) => self.take(edge),
            None => (0..self.func.succs(block).len()).for_each(|index| self.take(self.func.succs(block)[index])),
        }
    }

    fn take(&mut self, edge: Edge) {
        if self.taken.insert(edge) {
            self.pass_arguments(edge);
            let target = self.func.target(edge);
            if self.reached.insert(target) {
                self.frontier.extend(self.order.position(target).map(Reverse));
            }
        }
    }

    fn pass_arguments(&mut self, edge: Edge) {
        let target = self.func.target(edge);
        for index in 0..self.func.params(target).len() {
            let state = self.state(self.func.edge_args(edge)[index]);
            self.lower(self.func.params(target)[index], state, self.visited.contains(target));
        }
    }

    fn replace_constants(&mut self) -> usize {
        let mut replaced = 0;
        for (value, &state) in self.states.iter() {
            if let State::Constant(constant) = state
                && self.func.use_count(value) > 0
            {
                self.func.replace_uses(value, constant);
                remove_if_unused(self.func, value);
                replaced += 1;
            }
        }
        replaced
    }

    fn fold_branches(&mut self) -> usize {
        let visited = self.order.blocks().iter().filter(|&&block| self.visited.contains(block));
        let decided: Vec<Edge> = visited.filter_map(|&block| self.decided_edge(block)).collect();
        decided.iter().for_each(|&edge| self.func.fold_branch(edge));
        decided.len()
    }
}

fn meet(first: State, second: State) -> State {
    match (first, second) {
        (State::Open, other) | (other, State::Open) => other,
        _ if first == second => first,
        _ => State::Varying,
    }
}
