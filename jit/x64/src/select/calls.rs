//! Calls.

use samovar_ir::analysis::TailPosition;
use samovar_ir::{CallInfo, Callee, FnFlags, Inst, InstData, Param, Pointee, Signature, SlotData, Tail, Type};
use smallvec::SmallVec;

use super::abi::{Piece, Pieces, Place, Taken, check_convention, result_pieces};
use super::values::{Form, Operands, form};
use super::{Outcome, Selector, unsupported};
use crate::RelocationTarget;
use crate::machine::{Address, Base, Call, Kind, Landing, Move, Op, Operand, Span};

/// What is called: a target of a relocation, or else an address.
#[derive(Clone, Copy)]
pub enum Destination {
    Direct(RelocationTarget),
    Address(Operand),
}

/// The arguments of a call, each piece with its place.
#[derive(Default)]
struct Arguments {
    taken: Taken,
    pieces: Pieces,
    operands: Operands,
    /// The index of each piece that is the address of something to copy, and the size of that.
    copies: SmallVec<[(usize, u64); 2]>,
}

impl<'a> Selector<'a> {
    pub(super) fn call_instruction(&mut self, inst: Inst, data: &'a InstData, info: &CallInfo) -> Outcome<Operand> {
        match info.callee {
            Callee::Intrinsic(name) => self.intrinsic(&name, data),
            Callee::Asm(asm) => self.asm(&asm, data),
            Callee::Value => self.call_value(inst, data, info, None),
        }
    }

    pub(super) fn call_value(
        &mut self,
        inst: Inst,
        data: &InstData,
        info: &CallInfo,
        landing: Option<Landing>,
    ) -> Outcome<Operand> {
        let signature = &*info.signature;
        check_convention(signature, true)?;
        self.body.needs.returns_twice |= info.attrs.flags.contains(FnFlags::RETURNS_TWICE);
        let (args, callee) = data.args.split_at(data.args.len() - 1);
        let destination = match self.func.direct_callee(inst) {
            Some(symbol) => Destination::Direct(RelocationTarget::Symbol(symbol)),
            None => {
                let (address, ty) = (self.value(callee[0]), self.func.ty(callee[0]));
                Destination::Address(self.extend(address, ty.bits() as u32, ty == Type::Ptr(270)))
            }
        };
        let args = self.values(args);
        if matches!(info.tail, Tail::May | Tail::Must)
            && let Some(position) = TailPosition::of(self.func, inst)
            && self.tail_call(destination, info, &args, &position)?
        {
            // The rest of the block is selected as usual, for the sake of its successors, but gets no code.
            return Ok(if data.ty == Type::Void { Operand::None } else { self.zero(data.ty) });
        } else if info.tail == Tail::Must {
            return unsupported("it must make a tail call that passes on copies or variadic arguments");
        }
        self.call(destination, &signature.params, signature.result.ty, signature.variadic.is_some(), &args, landing)
    }

    /// Calls a function of the runtime libraries.
    pub(super) fn routine(
        &mut self,
        name: &'static str,
        params: &[Type],
        ty: Type,
        args: &[Operand],
    ) -> Outcome<Operand> {
        self.plain_call(Destination::Direct(RelocationTarget::Routine(name)), params, ty, args)
    }

    pub(super) fn plain_call(
        &mut self,
        to: Destination,
        params: &[Type],
        ty: Type,
        args: &[Operand],
    ) -> Outcome<Operand> {
        let params: SmallVec<[Param; 3]> = params.iter().copied().map(Param::new).collect();
        self.call(to, &params, ty, false, args, None)
    }

    fn call(
        &mut self,
        destination: Destination,
        params: &[Param],
        ty: Type,
        is_variadic: bool,
        args: &[Operand],
        landing: Option<Landing>,
    ) -> Outcome<Operand> {
        let results = result_pieces(ty)?;
        let room = results.is_none().then(|| self.aligned_local(SlotData { size: ty.size(), align: ty.align() }));
        let mut arguments = Arguments::default();
        self.arrange(&mut arguments, room, params, args)?;
        for &(index, size) in &arguments.copies {
            let Place::Stack(offset) = arguments.pieces[index].place else { unreachable!("a copy is on the stack") };
            let from = self.pointed(arguments.operands[index]);
            self.copy(Address::new(Base::Outgoing, offset), from, size)?;
        }
        self.body.needs.outgoing = self.body.needs.outgoing.max(arguments.taken.stack);
        self.body.needs.has_calls = true;
        let (call, callee) = self.pass(destination, &arguments, Base::Outgoing, is_variadic, landing);
        self.effect(Op::of(Kind::Call(call), callee));
        let received = self.receive(results.as_deref().unwrap_or_default());
        Ok(match room {
            Some(room) => {
                let room = self.pointed(room);
                self.load(ty, room, false)
            }
            None => self.put_together(ty, &mut received.into_iter()),
        })
    }

    /// Places the arguments, after the address of the result if that is in memory.
    fn arrange(&mut self, all: &mut Arguments, result: Option<Operand>, params: &[Param], args: &[Operand]) -> Outcome {
        if let Some(address) = result {
            all.taken.argument(&Param::new(Type::PTR), &mut all.pieces)?;
            all.operands.push(address);
        }
        for (param, &arg) in params.iter().zip(args) {
            if let Some(Pointee::ByVal(copied)) = param.pointee {
                all.copies.push((all.pieces.len(), copied.size()));
            }
            all.taken.argument(param, &mut all.pieces)?;
            self.take_apart(param, arg, &mut all.operands);
        }
        Ok(())
    }

    /// Stores the arguments that go on the stack at `stack`, and describes the call. Gives its index and its address.
    fn pass(
        &mut self,
        destination: Destination,
        arguments: &Arguments,
        stack: Base,
        is_variadic: bool,
        landing: Option<Landing>,
    ) -> (u32, Operand) {
        let first = self.body.moves.len();
        for (index, (piece, &from)) in arguments.pieces.iter().zip(&arguments.operands).enumerate() {
            match piece.place {
                Place::Reg(reg) => self.body.moves.push(Move { to: Operand::Fixed(reg), from }),
                Place::Stack(offset) if arguments.copies.iter().all(|&(copy, _)| copy != index) => {
                    let ty = if piece.ty.is_int() { Type::I64 } else { piece.ty };
                    self.store(ty, Address::new(stack, offset), from);
                }
                _ => {}
            }
        }
        let (direct, callee) = match destination {
            Destination::Direct(target) => (Some(target), Operand::None),
            Destination::Address(address) => (None, address),
        };
        let (moves, sse_count) = (Span::new(first, self.body.moves.len()), is_variadic.then_some(arguments.taken.sse));
        self.body.calls.push(Call { direct, moves, sse_count, landing });
        (self.body.calls.len() as u32 - 1, callee)
    }

    /// Takes the pieces of results or parameters from their places.
    pub(super) fn receive(&mut self, pieces: &[Piece]) -> Operands {
        let first = self.body.moves.len();
        let mut operands = Operands::from_elem(Operand::None, pieces.len());
        for (piece, operand) in pieces.iter().zip(&mut operands) {
            if let Place::Reg(reg) = piece.place {
                *operand = Operand::Reg(self.new_reg(matches!(form(piece.ty), Form::Sse(_)), 64));
                self.body.moves.push(Move { to: *operand, from: Operand::Fixed(reg) });
            }
        }
        self.effect(Op::bare(Kind::Receive(Span::new(first, self.body.moves.len()))));
        for (piece, operand) in pieces.iter().zip(&mut operands) {
            match piece.place {
                Place::Reg(_) => {}
                Place::Stack(offset) => *operand = self.load(piece.ty, Address::new(Base::Incoming, offset), false),
                Place::X87 => *operand = self.x87_pop(piece.ty),
            }
        }
        operands
    }

    /// Makes a call in tail position a jump, if the callee can take over the frame.
    fn tail_call(
        &mut self,
        to: Destination,
        info: &CallInfo,
        args: &[Operand],
        position: &TailPosition,
    ) -> Outcome<bool> {
        let signature: &Signature = &info.signature;
        let is_forwarding = info.tail == Tail::Must && self.func.signature.variadic.is_some();
        let returned =
            signature.params.iter().position(|param| matches!(param.pointee, Some(Pointee::StructReturn(_))));
        let (result, gives_back) = match result_pieces(signature.result.ty)? {
            Some(pieces) if !position.returns_result && pieces.iter().any(|piece| piece.place == Place::X87) => {
                return Ok(false);
            }
            Some(_) => (None, returned.map(|index| args[index])),
            None if position.returns_result => (self.entry.result_address, self.entry.result_address),
            None => return Ok(false),
        };
        let mut arguments = Arguments::default();
        self.arrange(&mut arguments, result, &signature.params, args)?;
        // A copy can stay only where it is already.
        let is_in_place = |&(index, _): &(usize, u64)| match (arguments.operands[index], arguments.pieces[index].place)
        {
            (Operand::Address(at), Place::Stack(offset)) => {
                self.body.addresses[at as usize] == Address::new(Base::Incoming, offset)
            }
            _ => false,
        };
        let is_possible = !is_forwarding
            && self.entry.result_address.is_none_or(|address| gives_back == Some(address))
            && arguments.taken.stack <= self.entry.taken.stack
            && arguments.copies.iter().all(is_in_place);
        if is_possible {
            self.count_ahead(position);
            self.check_guard();
            let (call, callee) = self.pass(to, &arguments, Base::Incoming, signature.variadic.is_some(), None);
            self.effect(Op::of(Kind::TailCall(call), callee));
        }
        Ok(is_possible)
    }
}
