//! Lowering calls, and the terminators that call.

use inkwell::llvm_sys::LLVMOpcode;
use samovar_ir::analysis::TailPosition;
use samovar_ir::{Block, CallInfo, Callee, Clause, Edge, Handlers, Inst, Opcode, Tail, Type};

use super::Purpose;
use super::function::{Body, disguise};
use super::instructions::Args;
use crate::mapping::lower_tail;
use crate::sys::{Bb, Ty, Val};

impl<'a> Body<'a, '_> {
    pub fn call(&mut self, inst: Inst) -> Val {
        let build = self.build;
        let call = self.any_call(inst, |ty, callee, args| build.call(ty, callee, args));
        match self.call_info(inst).tail {
            Tail::No => {}
            tail => call.set_tail_kind(lower_tail(tail)),
        }
        call
    }

    pub fn invoke(&mut self, inst: Inst, block: Block) {
        let (build, &[normal, unwind]) = (self.build, self.func.succs(block)) else {
            unreachable!("an invoke has two edges");
        };
        let pad = self.landing_pad(unwind, &self.call_info(inst).handlers);
        let next = self.block(self.func.target(normal));
        let invoke = self.any_call(inst, |ty, callee, args| build.invoke(ty, callee, args, next, pad));
        self.pass_arguments(normal, Some(invoke));
        self.weigh(invoke, block, [normal, unwind].into_iter());
    }

    pub fn asm_goto(&mut self, inst: Inst, block: Block) {
        // Each edge gets a block, as the result may be in a different place on each.
        let (build, edges) = (self.build, self.func.succs(block));
        let stops: Vec<Bb> = edges.iter().map(|_| self.next_block()).collect();
        let call = self.any_call(inst, |ty, asm, args| build.call_branch(ty, asm, args, stops[0], &stops[1..]));
        for (&edge, stop) in edges.iter().zip(stops) {
            self.enter(stop);
            self.jump(edge, Some(call));
        }
    }

    fn call_info(&self, inst: Inst) -> &'a CallInfo {
        self.func[inst].call().expect("it is a call")
    }

    /// Lowers the operands of `inst`, has `make` build the call, and gives that its attributes.
    fn any_call(&mut self, inst: Inst, make: impl FnOnce(Ty, Val, &[Val]) -> Val) -> Val {
        let info = self.call_info(inst);
        let ty = self.unit.lowerer.function_type(info.signature);
        let callee = match info.callee {
            Callee::Value => self.callee(inst, ty),
            Callee::Asm(asm) => ty.inline_asm(&asm),
            Callee::Intrinsic(name) => {
                self.unit.module.global(&name).unwrap_or_else(|| self.unit.module.add_function(&name, ty))
            }
        };
        let mut args: Args = self.func[inst].call_args().iter().map(|&arg| self.value(arg)).collect();
        if matches!(info.callee, Callee::Intrinsic(name) if name.as_str() == "llvm.eh.sjlj.longjmp") {
            // The backend would go on reading a slot through the frame pointer after it has replaced that.
            args.iter_mut().for_each(|buffer| *buffer = disguise(self.build, *buffer));
        }
        let call = make(ty, callee, &args);
        call.set_call_convention(self.unit.lowerer.convention(info.signature.convention));
        for &(index, attribute) in self.unit.lowerer.call_attributes(info).iter() {
            call.add_call_attribute(index, attribute);
        }
        call
    }

    fn callee(&mut self, inst: Inst, ty: Ty) -> Val {
        let Some(symbol) = self.func.direct_callee(inst) else {
            return self.value(self.func[inst].callee().expect("it calls an address"));
        };
        if let Some(index) = self.unit.symbols.defines(symbol) {
            return self.unit.defined[index];
        }
        // The backend expands some library functions, such as `memcmp`, if they are declared as functions.
        let may_be_library = self.purpose == Purpose::Full && !self.unit.symbols.is_near(symbol);
        self.unit.global(symbol, may_be_library.then_some(ty))
    }

    /// The block that catches an exception for `edge` and passes it on.
    fn landing_pad(&mut self, edge: Edge, handlers: &'a Handlers) -> Bb {
        let key = (self.func.target(edge), self.func.edge_args(edge), handlers);
        if let Some(&known) = self.pads.get(&key) {
            return known;
        }
        let (from, pad) = (self.build.block(), self.unit.lowerer.context.append_block(self.output));
        self.enter(pad);
        let ty = self.ty(Type::exception());
        let exception = self.build.landing_pad(ty, self.output.personality(), handlers.clauses.len() as u32);
        exception.set_cleanup(handlers.cleanup || handlers.clauses.is_empty());
        for clause in &handlers.clauses {
            exception.add_clause(self.clause(clause));
        }
        self.jump(edge, Some(exception));
        self.enter(from);
        *self.pads.entry(key).or_insert(pad)
    }

    fn clause(&mut self, clause: &Clause) -> Val {
        match *clause {
            Clause::Catch(None) => self.ty(Type::PTR).zero(),
            Clause::Catch(Some(info)) => self.unit.global(info, None),
            Clause::Filter(ref infos) => {
                let infos: Args = infos.iter().map(|&info| self.unit.global(info, None)).collect();
                self.ty(Type::PTR).array(infos.len() as u64).aggregate(&infos)
            }
        }
    }

    /// Returns straight after `call` if it is in tail position, since the backends look little further than that.
    ///
    /// The rest of the block is lowered into one that nothing reaches.
    pub fn return_if_tail_call(&mut self, call: Inst) {
        let func = self.func;
        let is_returned_at_once = func.next_inst(call).is_some_and(|next| func[next].opcode == Opcode::Return);
        let Some(position) = TailPosition::of(func, call).filter(|_| !is_returned_at_once) else { return };
        let (from, to) = (func[call].ty, func.signature.result.ty);
        let ty = self.ty(to);
        let cast = match (from.is_ptr(), to.is_ptr()) {
            (true, false) => LLVMOpcode::LLVMPtrToInt,
            (false, true) => LLVMOpcode::LLVMIntToPtr,
            (true, true) => LLVMOpcode::LLVMAddrSpaceCast,
            (false, false) => LLVMOpcode::LLVMTrunc,
        };
        let result = match self.values[func.result(call)] {
            Some(result) if position.returns_result => Some(self.build.cast(cast, result, ty)),
            _ => (to != Type::Void).then(|| ty.poison()),
        };
        self.ret(result);
        self.enter(self.next_block());
    }
}
