//! Building a function from its syntax: first everything that has a name, then what refers to names.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::function::{BlockSyntax, Interface, Mention};
use super::inst::{EdgeSyntax, Operand, Statement};
use super::{Parsed, Parser};
use crate::analysis::solve_flow;
use crate::text::implied::{self, Known};
use crate::{Block, Constant, Count, Detail, Editor, Function, Inst, InstData, Intern, SlotData, Target, Type, Value};

impl<'a> Parser<'a> {
    /// Leaves the position anywhere.
    pub fn assemble(
        &mut self,
        interface: Interface<'a>,
        slots: &[(Mention<'a>, SlotData)],
        mut syntax: Vec<BlockSyntax<'a>>,
    ) -> Parsed<Function> {
        let mut func = Function::new(Intern::new(interface.signature));
        (func.attrs, func.personality) = (Intern::new(interface.attrs), interface.personality);
        let (values, labels) = Default::default();
        let mut assembler = Assembler { parser: self, func: Editor::new(func), values, labels };
        assembler.define_frame(&interface.params, slots)?;
        let blocks = assembler.define_blocks(&syntax)?;
        let mut placed = Vec::new();
        for (&block, written) in blocks.iter().zip(&mut syntax) {
            for statement in std::mem::take(&mut written.statements) {
                placed.push((block, assembler.define_result(block, &statement)?, statement));
            }
        }
        for (block, inst, statement) in placed {
            assembler.complete(block, inst, statement)?;
        }
        set_counts(&mut assembler.func, &blocks, &syntax);
        Ok(assembler.func.finish_as_counted())
    }
}

struct Assembler<'p, 'a> {
    parser: &'p mut Parser<'a>,
    func: Editor,
    values: FxHashMap<&'a str, Value>,
    labels: FxHashMap<&'a str, Block>,
}

impl<'a> Assembler<'_, 'a> {
    fn define(&mut self, (name, at): Mention<'a>, value: Value) -> Parsed<()> {
        let earlier = self.values.insert(name, value);
        earlier.map_or(Ok(()), |_| Err(self.parser.fault_at(at, format!("%{name} is defined twice"))))
    }

    fn define_frame(&mut self, params: &[Mention<'a>], slots: &[(Mention<'a>, SlotData)]) -> Parsed<()> {
        for (index, &name) in params.iter().enumerate() {
            self.define(name, self.func.params(self.func.entry())[index])?;
        }
        for &(name, data) in slots {
            let address = self.func.add_slot(data);
            self.define(name, address)?;
        }
        Ok(())
    }

    fn define_blocks(&mut self, syntax: &[BlockSyntax<'a>]) -> Parsed<Vec<Block>> {
        let mut blocks = Vec::new();
        for written in syntax {
            let block = if blocks.is_empty() { self.func.entry() } else { self.func.add_block() };
            if let Some((name, at)) = written.label
                && self.labels.insert(name, block).is_some()
            {
                return Err(self.parser.fault_at(at, format!("the block {name} is defined twice")));
            }
            for &(name, ty) in &written.params {
                if blocks.is_empty() {
                    return Err(self.parser.fault_at(name.1, "the entry's parameters are the function's"));
                }
                let param = self.func.add_param(block, ty);
                self.define(name, param)?;
            }
            blocks.push(block);
        }
        Ok(blocks)
    }

    /// Adds an instruction without its operands, so that its result has a handle. A terminator has no result.
    fn define_result(&mut self, block: Block, statement: &Statement<'a>) -> Parsed<Option<Inst>> {
        let mut data = statement.data.clone();
        if data.ty == Type::Void {
            data.ty = implied::result_type(&data, self.known(statement)).unwrap_or(Type::Void);
        }
        let is_terminator = data.opcode.is_terminator();
        match statement.result {
            Some((_, at)) if is_terminator => {
                return Err(self.parser.fault_at(at, "a terminator has no result; its edges carry the `outcome`"));
            }
            Some((name, at)) if data.ty == Type::Void => {
                return Err(self.parser.fault_at(at, format!("give the type, as in `%{name}: i32 =`")));
            }
            _ => {}
        }
        let inst = (!is_terminator).then(|| self.func.insert(data, block, None));
        if let (Some(name), Some(inst)) = (statement.result, inst) {
            self.define(name, self.func.result(inst))?;
        }
        Ok(inst)
    }

    fn known(&self, statement: &Statement) -> Known {
        std::array::from_fn(|index| match statement.operands.get(index)? {
            Operand::Named((name, _)) => self.values.get(name).map(|&value| self.func.ty(value)),
            Operand::Constant(constant) => Some(constant.ty()),
            Operand::Bare(_) | Operand::Outcome => None,
        })
    }

    fn complete(&mut self, block: Block, inst: Option<Inst>, statement: Statement<'a>) -> Parsed<()> {
        let known = self.known(&statement);
        let Statement { mut data, operands, edges, align, signature, .. } = statement;
        data.ty = inst.map_or(data.ty, |inst| self.func[inst].ty);
        for (index, operand) in operands.into_iter().enumerate() {
            let implied = implied::operand_type(&data, index, known, self.func.signature.result.ty);
            data.args.push(self.resolve(operand, implied)?);
        }
        let align = align.unwrap_or(implied::access_align(&data, data.args.get(1).map(|&arg| self.func.ty(arg))));
        data.access_mut().into_iter().for_each(|access| access.align = align);
        if let (Some(mut signature), Detail::Call(call)) = (signature, &mut data.detail) {
            signature.params.iter_mut().zip(&data.args).for_each(|(param, &arg)| param.ty = self.func.ty(arg));
            Arc::make_mut(call).signature = Intern::new(signature);
        }
        self.reserve_scopes(&data);
        if let Some(inst) = inst {
            self.func.update(inst, |placeholder| *placeholder = data);
        } else {
            let targets = self.targets(edges, data.args.first().map_or(Type::Void, |&arg| self.func.ty(arg)))?;
            self.func.terminate(block, data, targets);
        }
        Ok(())
    }

    fn reserve_scopes(&mut self, data: &InstData) {
        let listed = data.access().and_then(|access| access.scopes.as_deref()).into_iter();
        let declared = if let Detail::Scope(scope) = &data.detail { Some(scope) } else { None };
        let scopes = listed.flat_map(|scopes| scopes.within.iter().chain(&scopes.apart)).chain(declared);
        scopes.for_each(|&scope| self.func.reserve_scope(scope));
    }

    fn resolve(&mut self, operand: Operand, implied: Option<Type>) -> Parsed<Value> {
        match operand {
            Operand::Outcome => Ok(Value::OUTCOME),
            Operand::Constant(constant) => Ok(self.func.constant(constant)),
            Operand::Bare(at) => self.constant_at(at, implied).map(|constant| self.func.constant(constant)),
            Operand::Named((name, at)) => self
                .values
                .get(name)
                .copied()
                .ok_or_else(|| self.parser.fault_at(at, format!("%{name} is not defined"))),
        }
    }

    fn constant_at(&mut self, at: usize, implied: Option<Type>) -> Parsed<Constant> {
        self.parser.position = at;
        self.parser.constant(implied)
    }

    /// Edges without a probability share what the others leave.
    fn targets(&mut self, edges: Vec<EdgeSyntax>, switched: Type) -> Parsed<Vec<Target>> {
        let unstated = edges.iter().filter(|edge| edge.probability.is_none()).count();
        let left = (1.0 - edges.iter().filter_map(|edge| edge.probability).sum::<f64>()).max(0.0);
        let share = if unstated == edges.len() { 1.0 } else { left / unstated as f64 };
        edges.into_iter().map(|edge| self.target(edge, switched, share)).collect()
    }

    fn target(&mut self, edge: EdgeSyntax, switched: Type, share: f64) -> Parsed<Target> {
        let (name, at) = edge.target;
        let &block =
            self.labels.get(name).ok_or_else(|| self.parser.fault_at(at, format!("no block is named {name}")))?;
        let mut args = SmallVec::new();
        for (index, arg) in edge.args.into_iter().enumerate() {
            args.push(self.resolve(arg, self.func.params(block).get(index).map(|&param| self.func.ty(param)))?);
        }
        let case = edge.case.map_or(Ok(0), |at| {
            let case = self.constant_at(at, Some(switched))?.unsigned();
            case.ok_or_else(|| self.parser.fault_at(at, "a case is an integer of up to 128 bits"))
        })?;
        Ok(Target { block, args, weight: edge.probability.unwrap_or(share), case })
    }
}

/// A count that is left out follows from the entry's and the probabilities; a quality is the entry's.
fn set_counts(func: &mut Editor, blocks: &[Block], syntax: &[BlockSyntax]) {
    let entry = Count { value: syntax[0].count.unwrap_or(1.0), quality: syntax[0].quality.unwrap_or_default() };
    let order = func.order();
    let needs_flow = syntax.iter().any(|block| block.count.is_none());
    let flow = if needs_flow { solve_flow(func, order.blocks(), &[(func.entry(), entry.value)]) } else { Vec::new() };
    for (&block, written) in blocks.iter().zip(syntax) {
        let value = written.count.unwrap_or_else(|| order.position(block).map_or(0.0, |position| flow[position]));
        func.set_count(block, Count { value, quality: written.quality.unwrap_or(entry.quality) });
    }
}
