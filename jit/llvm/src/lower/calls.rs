//! Lowering calls, and the terminators that call.

use inkwell::InlineAsmDialect;
use inkwell::basic_block::BasicBlock;
use inkwell::types::FunctionType;
use inkwell::values::{BasicMetadataValueEnum, CallSiteValue, InstructionOpcode, PointerValue};
use samovar_ir::analysis::TailPosition;
use samovar_ir::{
    Asm, AsmFlags, Block, CallInfo, Callee, Clause, Constant, Edge, Handlers, Inst, Opcode, Tail, Type, Value,
};

use super::Purpose;
use super::build::{Val, built};
use super::constants::undefined;
use super::function::Body;
use super::instructions::Args;
use crate::mapping::lower_tail;
use crate::sys;

impl<'a, 'c> Body<'a, 'c> {
    pub fn call(&mut self, inst: Inst) -> CallSiteValue<'c> {
        let (ty, callee) = self.callee(inst);
        let args: Vec<_> = self.func[inst].call_args().iter().map(|&arg| self.argument(inst, arg)).collect();
        let call = self.describe(built(self.build.build_indirect_call(ty, callee, &args, "")), inst);
        match self.call_info(inst).tail {
            Tail::No => {}
            tail => call.set_tail_call_kind(lower_tail(tail)),
        }
        call
    }

    pub fn invoke(&mut self, inst: Inst, block: Block) {
        let &[normal, unwind] = self.func.succs(block) else { unreachable!("an invoke has two edges") };
        let pad = self.landing_pad(unwind, &self.call_info(inst).handlers);
        let next = self.block(self.func.target(normal));
        let ((ty, callee), args) = (self.callee(inst), self.values_of(self.func[inst].call_args()));
        let invoke = self.describe(built(self.build.build_indirect_invoke(ty, callee, &args, next, pad, "")), inst);
        let terminator = self.build.block().get_terminator().expect("the invoke ends the block");
        self.pass_arguments(normal, invoke.try_as_basic_value().basic());
        self.weigh(terminator, block, [normal, unwind].into_iter());
    }

    pub fn asm_goto(&mut self, inst: Inst, block: Block) {
        // Each edge gets a block, as the result may be in a different place on each.
        let edges = self.func.succs(block);
        let stops: Vec<BasicBlock> = edges.iter().map(|_| self.next_block()).collect();
        let ((ty, asm), args) = (self.callee(inst), self.values_of(self.func[inst].call_args()));
        let call = self.describe(sys::call_branch(self.build, ty, asm, &args, &stops), inst);
        for (&edge, stop) in edges.iter().zip(stops) {
            self.enter(stop);
            self.jump(edge, call.try_as_basic_value().basic());
        }
    }

    fn call_info(&self, inst: Inst) -> &'a CallInfo {
        self.func[inst].call().expect("it is a call")
    }

    fn argument(&mut self, call: Inst, arg: Value) -> BasicMetadataValueEnum<'c> {
        let context = self.unit.lowerer.context;
        if let Some(&Constant::Metadata(text, is_wrapped)) = self.func.as_constant(arg) {
            let string = context.metadata_string(&text).into();
            return if is_wrapped { context.metadata_node(&[string]).into() } else { string };
        }
        let value = self.value(arg);
        match self.call_info(call).callee {
            // The backend would go on reading a slot through the frame pointer after it has replaced that.
            Callee::Intrinsic(name) if *name == "llvm.eh.sjlj.longjmp" => self.disguise(self.build, value).into(),
            _ => value.into(),
        }
    }

    /// Gives `call` the convention and attributes of `inst`.
    fn describe(&mut self, call: CallSiteValue<'c>, inst: Inst) -> CallSiteValue<'c> {
        let info = self.call_info(inst);
        call.set_call_convention(self.unit.lowerer.convention(info.signature.convention));
        for &(place, attribute) in self.unit.lowerer.call_attributes(info).iter() {
            call.add_attribute(place, attribute);
        }
        call
    }

    fn callee(&mut self, inst: Inst) -> (FunctionType<'c>, PointerValue<'c>) {
        let info = self.call_info(inst);
        let ty = self.unit.lowerer.function_type(info.signature);
        let callee = match info.callee {
            Callee::Value => self.called_address(inst, ty),
            Callee::Asm(asm) => self.inline_asm(ty, &asm),
            Callee::Intrinsic(name) => {
                let declare = || self.unit.module.add_function(&name, ty, None).as_global_value();
                self.unit.named(&name).unwrap_or_else(declare).as_pointer_value()
            }
        };
        (ty, callee)
    }

    /// `asm` as a callee of type `ty`.
    pub fn inline_asm(&self, ty: FunctionType<'c>, asm: &Asm) -> PointerValue<'c> {
        let [has_effects, aligns, is_intel, unwinds] =
            [AsmFlags::SIDEEFFECT, AsmFlags::ALIGNSTACK, AsmFlags::INTEL, AsmFlags::UNWIND]
                .map(|it| asm.flags.contains(it));
        let (text, constraints, dialect) =
            (asm.text.clone(), asm.constraints.clone(), is_intel.then_some(InlineAsmDialect::Intel));
        self.unit.lowerer.context.create_inline_asm(ty, text, constraints, has_effects, aligns, dialect, unwinds)
    }

    fn called_address(&mut self, inst: Inst, ty: FunctionType<'c>) -> PointerValue<'c> {
        let Some(symbol) = self.func.direct_callee(inst) else {
            return self.value(self.func[inst].callee().expect("it calls an address")).into_pointer_value();
        };
        if let Some(index) = self.unit.symbols.defines(symbol) {
            return self.unit.defined[index].as_global_value().as_pointer_value();
        }
        // The backend expands some library functions, such as `memcmp`, if they are declared as functions.
        let may_be_library = self.purpose == Purpose::Full && !self.unit.symbols.is_near(symbol);
        self.unit.global(symbol, may_be_library.then_some(ty))
    }

    /// The block that catches an exception for `edge` and passes it on.
    fn landing_pad(&mut self, edge: Edge, handlers: &'a Handlers) -> BasicBlock<'c> {
        let key = (self.func.target(edge), self.func.edge_args(edge), handlers);
        if let Some(&known) = self.pads.get(&key) {
            return known;
        }
        let (from, pad) = (self.build.block(), self.unit.lowerer.context.append_basic_block(self.output, ""));
        self.enter(pad);
        let ty = self.ty(Type::exception());
        let clauses: Args = handlers.clauses.iter().map(|clause| self.clause(clause)).collect();
        // This sets a personality too, which must be a function. The right one replaces it when the body is complete.
        let is_cleanup = handlers.cleanup || clauses.is_empty();
        let exception = built(self.build.build_landing_pad(ty, self.output, &clauses, is_cleanup, ""));
        self.jump(edge, Some(exception));
        self.enter(from);
        *self.pads.entry(key).or_insert(pad)
    }

    fn clause(&mut self, clause: &Clause) -> Val<'c> {
        match *clause {
            Clause::Catch(None) => self.ty(Type::PTR).const_zero(),
            Clause::Catch(Some(info)) => self.unit.global(info, None).into(),
            Clause::Filter(ref infos) => {
                let infos: Args<'c> = infos.iter().map(|&info| self.unit.global(info, None).into()).collect();
                sys::const_array(self.ty(Type::PTR), &infos).into()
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
            (true, false) => InstructionOpcode::PtrToInt,
            (false, true) => InstructionOpcode::IntToPtr,
            (true, true) => InstructionOpcode::AddrSpaceCast,
            (false, false) => InstructionOpcode::Trunc,
        };
        let result = match self.values[func.result(call)] {
            Some(result) if position.returns_result => Some(self.build.cast(cast, result, ty)),
            _ => (to != Type::Void).then(|| undefined(ty, true)),
        };
        self.build.ret(result);
        self.enter(self.next_block());
    }
}
