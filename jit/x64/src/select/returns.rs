//! The function's own side of a call: its parameters, its stack protector and its returns.

use samovar_ir::{EntityRef, FnFlags, IntCond, Opcode, Param, Pointee, Type, Value};

use super::abi::{Pieces, Place, Taken, check_convention, result_pieces};
use super::memory::FS;
use super::values::Operands;
use super::{Outcome, Selector, unsupported};
use crate::machine::{Address, Base, Kind, Label, Move, Op, Operand, Span};
use crate::x86::RAX;

/// The offset in the thread's control block of the stack protector's value.
const CANARY: i32 = 0x28;
/// The least size of a slot that the weakest stack protector guards.
const GUARDED_SIZE: u64 = 8;
/// The register save area of a variadic function holds six general registers, and then eight SSE registers.
const SAVED_GENERAL: u64 = 6 * 8;
const SAVE_AREA: u64 = SAVED_GENERAL + 8 * 16;

/// The settings that ask for a prologue or a convention that only LLVM has.
const RARE_SETTINGS: [&str; 8] = [
    "split-stack",
    "patchable-function-entry",
    "patchable-function-prefix",
    "fentry-call",
    "zero-call-used-regs",
    "no_caller_saved_registers",
    "stackrealign",
    "use-soft-float",
];

/// What the rest of the function needs to know of its entry.
#[derive(Default)]
pub struct Entry {
    /// What the fixed parameters take.
    pub taken: Taken,
    /// Where the caller wants the result, if in memory. The function returns this address.
    pub result_address: Option<Operand>,
    save_area: Option<Address>,
    /// The label of the code that reports a smashed stack.
    failure: Option<u32>,
}

impl Selector<'_> {
    pub(super) fn enter(&mut self) -> Outcome {
        let (func, signature) = (self.func, &*self.func.signature);
        check_convention(signature, false)?;
        for (key, value) in &func.attrs.settings {
            match key.as_str() {
                "frame-pointer" => self.body.needs.has_frame_pointer = value.as_str() != "none",
                "probe-stack" => self.body.needs.probes = true,
                key if RARE_SETTINGS.contains(&key) && !matches!(value.as_str(), "false" | "0" | "skip") => {
                    return unsupported(format!("it has the attribute {key}"));
                }
                _ => {}
            }
        }
        if signature.variadic.is_some() {
            let area = self.local(SAVE_AREA, 16);
            let place = self.at(area);
            self.entry.save_area = Some(area);
            self.effect(Op::of(Kind::SaveArguments, place));
        }
        self.receive_params()?;
        self.align_slots();
        self.set_guard();
        Ok(())
    }

    fn receive_params(&mut self) -> Outcome {
        let (func, signature) = (self.func, &*self.func.signature);
        let (mut pieces, is_in_memory) = (Pieces::new(), result_pieces(signature.result.ty)?.is_none());
        if is_in_memory {
            self.entry.taken.argument(&Param::new(Type::PTR), &mut pieces)?;
        }
        for (param, &value) in signature.params.iter().zip(func.params(func.entry())) {
            self.entry.taken.argument(param, &mut pieces)?;
            if let Some(Pointee::ByVal(_)) = param.pointee
                && let Some(Place::Stack(offset)) = pieces.pop().map(|piece| piece.place)
            {
                self.tables.values[value.index()] =
                    Operand::Address(self.address(Address::new(Base::Incoming, offset)));
            }
        }
        let mut received = self.receive(&pieces).into_iter();
        self.entry.result_address = if is_in_memory { received.next() } else { None };
        for (param, &value) in signature.params.iter().zip(func.params(func.entry())) {
            if self.tables.values[value.index()] == Operand::None {
                self.tables.values[value.index()] = self.put_together(param.ty, &mut received);
            }
            if let Some(Pointee::StructReturn(_)) = param.pointee {
                self.entry.result_address = Some(self.value(value));
            }
        }
        Ok(())
    }

    pub(super) fn va_start(&mut self, list: Value) -> Outcome {
        let Some(area) = self.entry.save_area else { return unsupported("it uses va_start but is not variadic") };
        let (list, Taken { general, sse, stack }) = (self.address_of(list), self.entry.taken);
        let offsets = self.integer(8 * i64::from(general) + ((SAVED_GENERAL as i64 + 16 * i64::from(sse)) << 32));
        let [rest, area] =
            [Address::new(Base::Incoming, stack as i32), area].map(|at| Operand::Address(self.address(at)));
        for (field, offset) in [(offsets, 0), (rest, 8), (area, 16)] {
            self.store_bits(64, list.plus(offset), field);
        }
        Ok(())
    }

    pub(super) fn ret(&mut self, value: Operand) -> Outcome {
        let result = &self.func.signature.result;
        let (pieces, mut operands) = (result_pieces(result.ty)?, Operands::new());
        match (&pieces, self.entry.result_address) {
            (None, Some(address)) => {
                let address = self.pointed(address);
                self.store(result.ty, address, value);
            }
            _ => self.take_apart(result, value, &mut operands),
        }
        self.check_guard();
        let first = self.body.moves.len();
        for (piece, &from) in pieces.unwrap_or_default().iter().zip(&operands).rev() {
            match piece.place {
                Place::Reg(reg) => self.body.moves.push(Move { to: Operand::Fixed(reg), from }),
                _ => self.x87_push(piece.ty, from),
            }
        }
        let address = self.entry.result_address.filter(|_| operands.is_empty());
        self.body.moves.extend(address.map(|from| Move { to: Operand::Fixed(RAX), from }));
        self.effect(Op::bare(Kind::Return(Span::new(first, self.body.moves.len()))));
        Ok(())
    }

    /// A word of the thread's control block.
    pub(super) fn thread_word(&mut self, offset: i32) -> Operand {
        let address = self.pointed(Operand::Imm(0));
        self.load_bytes(8, Address { segment: FS, offset, ..address }, false)
    }

    fn set_guard(&mut self) {
        let (func, flags) = (self.func, self.func.attrs.flags);
        let least = if flags.contains(FnFlags::SSPSTRONG) { 0 } else { GUARDED_SIZE };
        let has_array = || {
            func.slots().any(|slot| func[slot].size >= least && self.uses(func.slot_address(slot)).count > 0)
                || func.all_insts().any(|inst| func[inst].opcode == Opcode::Alloca)
        };
        if flags.contains(FnFlags::SSPREQ) || flags.intersects(FnFlags::SSP | FnFlags::SSPSTRONG) && has_array() {
            (self.body.needs.has_guard, self.entry.failure) = (true, Some(self.new_label()));
            let canary = self.thread_word(CANARY);
            self.store_bits(64, Address::new(Base::Guard, 0), canary);
        }
    }

    pub(super) fn check_guard(&mut self) {
        let Some(failure) = self.entry.failure else { return };
        let (canary, kept) = (self.thread_word(CANARY), self.at(Address::new(Base::Guard, 0)));
        let differs = self.compare(IntCond::Ne, 64, kept, canary);
        self.effect(Op::bare(Kind::JumpIf(differs, Label::Local(failure))));
    }

    pub(super) fn guard_failure(&mut self) -> Outcome {
        let Some(failure) = self.entry.failure else { return Ok(()) };
        self.start_block(1);
        self.effect(Op::bare(Kind::Mark(failure)));
        self.routine("__stack_chk_fail", &[], Type::Void, &[])?;
        self.effect(Op::bare(Kind::Trap));
        self.end_block();
        Ok(())
    }
}
