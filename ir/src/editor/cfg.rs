//! Changing blocks, their parameters and the edges between them.

use std::mem::take;

use smallvec::SmallVec;

use crate::function::{BlockNode, EdgeNode, Origin, ValueNode};
use crate::{Block, Count, Edge, Editor, Function, Inst, InstData, Opcode, Type, User, Value};

/// An edge that is still to be made.
#[derive(Clone, Debug)]
pub struct Target {
    /// The block it enters.
    pub block: Block,
    /// The values of that block's parameters.
    pub args: SmallVec<[Value; 4]>,
    /// How likely it is, relative to the other edges of its terminator.
    pub weight: f64,
    /// The value for which a `switch` takes it.
    pub case: u128,
}

impl Target {
    /// An edge of weight one.
    #[inline]
    pub fn new(block: Block, args: &[Value]) -> Target {
        Target { block, args: SmallVec::from_slice(args), weight: 1.0, case: 0 }
    }

    /// The same with this weight.
    pub fn with_weight(self, weight: f64) -> Target {
        Target { weight, ..self }
    }

    /// The same as a case of a `switch`.
    pub fn with_case(self, case: u128) -> Target {
        Target { case, ..self }
    }

    /// The same with `value` in place of each [outcome](Value::OUTCOME) among its arguments.
    pub fn with_outcome(mut self, value: Value) -> Target {
        self.args.iter_mut().filter(|arg| **arg == Value::OUTCOME).for_each(|arg| *arg = value);
        self
    }
}

impl From<Block> for Target {
    /// An edge of weight one, with no arguments.
    #[inline]
    fn from(block: Block) -> Target {
        Target::new(block, &[])
    }
}

impl Function {
    /// The description from which `edge` could be made again, with its probability as the weight.
    pub fn edge_target(&self, edge: Edge) -> Target {
        let EdgeNode { to, ref args, probability, case, .. } = self.edges[edge];
        Target { block: to, args: args.clone(), weight: probability, case }
    }
}

impl Editor {
    /// Adds an empty block at the end of the layout.
    pub fn add_block(&mut self) -> Block {
        self.add_block_after(self.last_block)
    }

    /// Adds an empty block that follows `previous` in the layout and has counts of its quality.
    pub fn add_block_after(&mut self, previous: Block) -> Block {
        let count = Count { value: 0.0, ..self.count(previous) };
        let block = self.func.blocks.push(BlockNode { count, ..BlockNode::default() });
        self.link_block(block, previous);
        block
    }

    /// Moves `block`, which is not the entry, so that it follows `previous` in the layout.
    pub fn move_block_after(&mut self, block: Block, previous: Block) {
        self.unlink_block(block);
        self.link_block(block, previous);
    }

    fn link_block(&mut self, block: Block, previous: Block) {
        let next = self.blocks[previous].next.expand();
        self.join_blocks(previous, Some(block));
        self.join_blocks(block, next);
    }

    fn unlink_block(&mut self, block: Block) {
        let BlockNode { prev, next, .. } = self.blocks[block];
        self.join_blocks(prev.expect("the entry stays first"), next.expand());
    }

    fn join_blocks(&mut self, previous: Block, next: Option<Block>) {
        self.func.blocks[previous].next = next.into();
        match next {
            Some(next) => self.func.blocks[next].prev = previous.into(),
            None => self.func.last_block = previous,
        }
    }

    /// Adds a parameter to `block`. Each edge that already enters it then needs [`push_edge_arg`](Self::push_edge_arg).
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let origin = Origin::Param(block, self.params(block).len() as u32);
        let param = self.func.values.push(ValueNode { ty, origin });
        self.func.blocks[block].params.push(param);
        param
    }

    /// Adds an argument to `edge`.
    pub fn push_edge_arg(&mut self, edge: Edge, value: Value) {
        self.func.edges[edge].args.push(value);
        self.uses.add_all(&[value], User::Edge(edge));
    }

    /// Removes the parameters of `block` that `keep` refuses, and their arguments.
    pub fn retain_params(&mut self, block: Block, mut keep: impl FnMut(Value) -> bool) {
        let kept: SmallVec<[bool; 16]> = self.params(block).iter().map(|&param| keep(param)).collect();
        if !kept.contains(&false) {
            return;
        }
        let Function { blocks, edges, values, .. } = &mut self.func;
        let BlockNode { params, preds, .. } = &mut blocks[block];
        for &edge in preds.iter() {
            for (arg, &is_kept) in take(&mut edges[edge].args).into_iter().zip(&kept) {
                if is_kept { edges[edge].args.push(arg) } else { self.uses.remove_all(&[arg]) }
            }
        }
        for (param, _) in take(params).into_iter().zip(&kept).filter(|(_, is_kept)| **is_kept) {
            values[param].origin = Origin::Param(block, params.len() as u32);
            params.push(param);
        }
    }

    /// Ends `block` with a terminator and its edges, in place of any that it has.
    pub fn terminate(&mut self, block: Block, data: InstData, targets: impl IntoIterator<Item = Target>) -> Inst {
        if self.try_terminator(block).is_some() || !self.succs(block).is_empty() {
            self.remove_terminator(block);
        }
        let inst = self.append(block, data);
        for target in targets {
            self.add_edge(block, target);
        }
        self.normalize_probabilities(block);
        inst
    }

    fn remove_terminator(&mut self, block: Block) {
        self.retain_edges(block, |_| false);
        if let Some(inst) = self.try_terminator(block) {
            self.detach(inst);
        }
    }

    #[inline]
    pub(super) fn add_edge(&mut self, from: Block, Target { block: to, args, weight, case }: Target) -> Edge {
        let edge = self.func.edges.push(EdgeNode { from, to, args, probability: weight, case, pred_index: None });
        self.func.blocks[from].succs.push(edge);
        self.connect(edge);
        edge
    }

    #[inline]
    fn connect(&mut self, edge: Edge) {
        let node = &mut self.func.edges[edge];
        let preds = &mut self.func.blocks[node.to].preds;
        node.pred_index = Some(preds.len() as u32);
        preds.push(edge);
        self.uses.add_all(&node.args, User::Edge(edge));
        self.is_unbalanced = true;
        self.graph_changed();
    }

    fn disconnect(&mut self, edge: Edge) {
        let node = &mut self.func.edges[edge];
        let index = node.pred_index.take().expect("the edge is in the function");
        self.uses.remove_all(&node.args);
        let preds = &mut self.func.blocks[node.to].preds;
        preds.swap_remove(index as usize);
        if let Some(&moved) = preds.get(index as usize) {
            self.func.edges[moved].pred_index = Some(index);
        }
        self.is_unbalanced = true;
        self.graph_changed();
    }

    /// Makes `edge` enter `to` with `args`.
    pub fn redirect(&mut self, edge: Edge, to: Block, args: &[Value]) {
        self.disconnect(edge);
        let node = &mut self.func.edges[edge];
        (node.to, node.args) = (to, SmallVec::from_slice(args));
        self.connect(edge);
    }

    /// Removes the edges out of `block` that `keep` refuses, such as cases of a `switch`. The rest share their flow.
    pub fn retain_edges(&mut self, block: Block, mut keep: impl FnMut(Edge) -> bool) {
        for edge in take(&mut self.func.blocks[block].succs) {
            if keep(edge) { self.func.blocks[block].succs.push(edge) } else { self.disconnect(edge) }
        }
        self.normalize_probabilities(block);
    }

    /// Exchanges the two edges of the `branch` that ends `block`.
    pub fn swap_edges(&mut self, block: Block) {
        self.func.blocks[block].succs.swap(0, 1);
        self.graph_changed();
    }

    /// Turns the terminator that `edge` leaves into a jump along it.
    pub fn fold_branch(&mut self, edge: Edge) {
        let block = self.source(edge);
        self.retain_edges(block, |other| other == edge);
        self.rewrite(self.terminator(block), InstData::new(Opcode::Jump, Type::Void, &[]));
    }

    /// Puts a new block on `edge`, which then enters that block. Any edge can be split.
    ///
    /// If the edge carries an outcome, the new block takes it as its only parameter.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let mut onward = self.edge_target(edge).with_case(0);
        let middle = self.add_block_after(self.source(edge));
        let mut args: &[Value] = &[];
        if onward.args.contains(&Value::OUTCOME) {
            let outcome = self.add_param(middle, self.outcome_type(edge));
            onward = onward.with_outcome(outcome);
            args = &[Value::OUTCOME];
        }
        self.set_count(middle, self.edge_count(edge));
        self.conserving_flow(|func| {
            func.redirect(edge, middle, args);
            func.at_end(middle).jump(onward);
        });
        middle
    }

    /// Leads `edges`, which all enter one block, through a new block with the same parameters, such as a preheader.
    pub fn funnel(&mut self, edges: &[Edge]) -> Block {
        let target = self.target(edges[0]);
        let funnel = self.add_block_after(self.blocks[target].prev.expect("no edge enters the entry"));
        let params = self.params(target).to_vec();
        let args: Vec<Value> = params.iter().map(|&param| self.add_param(funnel, self.ty(param))).collect();
        let count = edges.iter().fold(Count::measured(0.0), |sum, &edge| sum + self.edge_count(edge));
        self.set_count(funnel, count);
        self.conserving_flow(|func| {
            edges.iter().for_each(|&edge| func.redirect(edge, funnel, &func.edge_target(edge).args));
            func.at_end(funnel).jump(Target::new(target, &args));
        });
        funnel
    }

    /// Moves `first` and all that follows it into a new block, which the old one jumps to.
    pub fn split_block(&mut self, first: Inst) -> Block {
        let head = self.block_of(first);
        let tail = self.add_block_after(head);
        self.set_count(tail, self.count(head));
        self.move_tail(first, tail);
        self.move_succs(head, tail);
        self.conserving_flow(|func| func.at_end(head).jump(Target::new(tail, &[])));
        tail
    }

    /// Moves all instructions of `block` into a new one, so that something else can happen first.
    pub fn split_after_params(&mut self, block: Block) -> Block {
        self.split_block(self.blocks[block].first.expect("the block has a terminator"))
    }

    /// Appends the target of `edge` to its source. The edge must be a jump, and the only way into another block.
    pub fn merge_blocks(&mut self, edge: Edge) {
        let (head, tail) = (self.source(edge), self.target(edge));
        assert!(head != tail && self.preds(tail) == [edge] && self[self.terminator(head)].opcode == Opcode::Jump);
        for index in 0..self.params(tail).len() {
            self.replace_uses(self.params(tail)[index], self.edge_args(edge)[index]);
        }
        self.conserving_flow(|func| func.remove_terminator(head));
        self.move_tail(self.blocks[tail].first.expect("the block has a terminator"), head);
        self.move_succs(tail, head);
        self.remove_block(tail);
    }

    fn move_succs(&mut self, from: Block, to: Block) {
        let succs = take(&mut self.func.blocks[from].succs);
        succs.iter().for_each(|&edge| self.func.edges[edge].from = to);
        self.func.blocks[to].succs = succs;
    }

    /// Removes the blocks that cannot be reached from the entry. Says whether there were any.
    pub fn remove_unreachable_blocks(&mut self) -> bool {
        let order = self.order();
        let unreachable: Vec<Block> = self.blocks().filter(|&block| !order.is_reachable(block)).collect();
        unreachable.iter().for_each(|&block| self.remove_block(block));
        !unreachable.is_empty()
    }

    /// Removes a block and its outgoing edges. Whatever enters it or uses its values must be removed too.
    pub fn remove_block(&mut self, block: Block) {
        self.retain_edges(block, |_| false);
        while let Some(inst) = self.blocks[block].last.expand() {
            self.detach(inst);
        }
        self.unlink_block(block);
        self.func.blocks[block].removed = true;
        self.graph_changed();
    }
}
