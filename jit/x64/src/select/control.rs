//! Terminators and their edges.

use samovar_ir::{Block, Callee, Constant, Edge, EntityRef, Flags, Inst, InstData, Opcode, Type, Value};

use super::values::Operands;
use super::{Outcome, Selector, unsupported};
use crate::machine::{Exit, Kind, Label, Move, NONE, Op, Operand, Span};

impl<'a> Selector<'a> {
    pub(super) fn terminator(&mut self, inst: Inst, data: &'a InstData, block: Block) -> Outcome {
        let (func, edges) = (self.func, self.func.succs(block));
        match data.opcode {
            Opcode::Jump => self.jump(edges[0], Operand::None),
            Opcode::Branch => {
                let first = self.exit(edges[0], Operand::None);
                self.exit(edges[1], Operand::None);
                let cond = self.condition(data.args[0]);
                self.effect(Op::bare(Kind::Branch(cond)).with(first as i32));
            }
            Opcode::Switch => self.switch(data.args[0], edges, data.flags.contains(Flags::COMPUTED)),
            Opcode::Return => {
                let value = data.args.first().map_or(Operand::None, |&value| self.value(value));
                self.ret(value)?;
            }
            Opcode::Invoke if let Some(info) = data.call().filter(|info| info.callee == Callee::Value) => {
                let landing = self.landing(edges[1], &info.handlers)?;
                let result = self.call_value(inst, data, info, Some(landing))?;
                self.jump(edges[0], result);
            }
            Opcode::Invoke | Opcode::CallBr => return unsupported("control leaves its assembly or an intrinsic"),
            Opcode::Resume => {
                let exception = self.value(data.args[0]);
                self.routine("_Unwind_Resume", &[Type::PTR], Type::Void, &[self.body.members(exception)[0]])?;
                self.effect(Op::bare(Kind::Trap));
            }
            _ if func.prev_inst(inst).is_some_and(|last| func[last].call().is_some()) => {
                self.effect(Op::bare(Kind::Trap));
            }
            // Native code has nothing here, and programs that get here usually just go on to return.
            _ => {
                let ty = func.signature.result.ty;
                super::values::check_size(ty)?;
                let zero = if ty == Type::Void { Operand::None } else { self.zero(ty) };
                self.ret(zero)?;
            }
        }
        Ok(())
    }

    fn jump(&mut self, edge: Edge, outcome: Operand) {
        let exit = self.exit(edge, outcome);
        self.effect(Op::bare(Kind::Jump(Label::Exit(exit))));
    }

    /// Whether one ordinary edge alone enters `block`. Its parameters are then simply that edge's arguments.
    #[inline]
    pub(super) fn has_sole_edge(&self, block: Block) -> bool {
        let func = self.func;
        matches!(*func.preds(block), [edge] if func.personality.is_none() || !func.is_unwind_edge(edge))
    }

    /// Adds the exit for `edge`, and gives its index.
    pub(super) fn exit(&mut self, edge: Edge, outcome: Operand) -> u32 {
        let (func, target) = (self.func, self.func.target(edge));
        let (first, is_sole) = (self.body.moves.len(), self.has_sole_edge(target));
        for (&param, &arg) in func.params(target).iter().zip(func.edge_args(edge)) {
            let from = if arg == Value::OUTCOME { outcome } else { self.value(arg) };
            if is_sole {
                self.tables.values[param.index()] = from;
            } else if !matches!(func.as_constant(arg), Some(Constant::Undef(_) | Constant::Poison(_))) {
                let to = self.param(param);
                self.add_moves(to, from);
            }
        }
        let (moves, weight) = (Span::new(first, self.body.moves.len()), self.tables.layout.edge_weight(edge));
        let counter = if is_sole { NONE } else { self.tables.sites.on_edge(edge) };
        self.body.exits.push(Exit { target: self.tables.blocks[target.index()], moves, counter, weight });
        self.body.exits.len() as u32 - 1
    }

    fn add_moves(&mut self, to: Operand, from: Operand) {
        if let Operand::Reg(_) = to {
            return self.body.moves.push(Move { to, from });
        }
        let [to, from] = [to, from].map(|operand| {
            let mut leaves = Operands::new();
            self.leaves(operand, &mut leaves);
            leaves
        });
        self.body.moves.extend(to.into_iter().zip(from).map(|(to, from)| Move { to, from }));
    }
}
