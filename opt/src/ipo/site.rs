//! Call sites: taking a `call` or `invoke` out of the graph, so that other code can stand in its place.

use samovar_ir::{Block, Editor, Function, Inst, InstData, Opcode, Param, Pointee, Signature, Target, Type, Value};

/// Splitting a block costs its length, so blocks are first cut to about this many instructions.
const BLOCK_LENGTH: usize = 256;

/// A call that has been taken out of its function.
pub struct Site {
    /// The block that ended with it, and now needs a new terminator.
    pub block: Block,
    /// The call.
    pub call: InstData,
    /// Where it returned to, with [`Value::OUTCOME`] for its result.
    returned: Target,
    /// Where its exceptions went, if it was an `invoke`.
    pub unwound: Option<Target>,
}

impl Site {
    /// Takes out `call`, which is no `musttail` call.
    pub fn take(func: &mut Editor, call: Inst) -> Site {
        let (block, data) = (func.block_of(call), func[call].clone());
        if data.opcode == Opcode::Invoke {
            let [returned, unwound] = [0, 1].map(|index| func.edge_target(func.succs(block)[index]));
            return Site { block, call: data, returned, unwound: Some(unwound) };
        }
        let rest = func.split_block(func.next_inst(call).expect("a terminator follows"));
        let mut returned = Target::new(rest, &[]);
        if data.ty != Type::Void {
            let result = func.add_param(rest, data.ty);
            func.replace_uses(func.result(call), result);
            returned.args.push(Value::OUTCOME);
        }
        func.remove(call);
        Site { block, call: data, returned, unwound: None }
    }

    /// Ends `block` by going on as if the call had returned `result`.
    pub fn resume_with(&self, func: &mut Editor, block: Block, result: Option<Value>) {
        func.at_end(block).jump(with_outcome(&self.returned, result));
    }

    /// Ends `block` with `call`, which has the opcode of the one that was taken, and goes on as that did.
    pub fn end_with(&self, func: &mut Editor, block: Block, call: InstData) -> Inst {
        if let Some(unwound) = &self.unwound {
            return func.terminate(block, call, [self.returned.clone(), unwound.clone()]);
        }
        let result = func.at_end(block).add(call);
        self.resume_with(func, block, Some(result));
        func.as_inst(result).expect("the call was just added")
    }

    /// Turns a `call` that was taken back into an `invoke` whose exceptions go to `unwound`.
    pub fn end_with_invoke(self, func: &mut Editor, unwound: Target) -> Inst {
        let invoke = InstData { opcode: Opcode::Invoke, ..self.call };
        func.terminate(self.block, invoke, [self.returned, unwound.with_weight(0.0)])
    }
}

/// `target` as a plain jump, with `value` in place of the outcome.
pub fn with_outcome(target: &Target, value: Option<Value>) -> Target {
    Target::new(target.block, &target.args).with_outcome(value.unwrap_or(Value::OUTCOME))
}

/// The calls and invokes of addresses in `blocks`.
pub fn calls_in(func: &Function, blocks: impl Iterator<Item = Block>) -> Vec<Inst> {
    blocks.flat_map(|block| func.insts(block)).filter(|&inst| func[inst].callee().is_some()).collect()
}

/// Puts the calls that ran most in front.
pub fn sort_hottest_first(func: &Function, calls: &mut [Inst]) {
    let heat = |call| func.count(func.block_of(call)).value;
    calls.sort_by(|&first, &second| heat(second).total_cmp(&heat(first)));
}

/// Cuts very long blocks in front of calls, so that taking out all their calls is not quadratic.
pub fn cut_long_blocks(func: &mut Editor) {
    let mut cuts = Vec::new();
    for block in func.blocks() {
        let mut length = 0;
        for inst in func.insts_rev(block) {
            length += 1;
            if length > BLOCK_LENGTH && func[inst].opcode == Opcode::Call {
                cuts.push(inst);
                length = 0;
            }
        }
    }
    cuts.into_iter().for_each(|inst| _ = func.split_block(inst));
}

/// Whether a call with one signature passes what a function with the other expects.
pub fn is_called_as_defined(called: &Signature, defined: &Signature) -> bool {
    let passing = |param: &Param| (param.ty, param.pointee.filter(|pointee| matches!(pointee, Pointee::ByVal(_))));
    called.convention == defined.convention
        && called.result.ty == defined.result.ty
        && called.params.iter().map(passing).eq(defined.params.iter().map(passing))
}
