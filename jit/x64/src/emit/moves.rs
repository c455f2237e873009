//! Parallel moves: those of an edge, and those to and from the registers of a calling convention.

use super::Emitter;
use crate::allocate::Location;
use crate::machine::{Move, Operand};
use crate::x86::{RAX, Reg, Rm, XMM0, XMM14, XMM15, XOR};

/// A move between two places that has still to be made.
#[derive(Clone, Copy)]
pub struct Pending {
    to: Location,
    from: Location,
    is_sse: bool,
    /// How many moves have still to read `to`; `None` once this one is made.
    readers: Option<u32>,
}

impl Emitter<'_> {
    /// Whether `step` needs any code.
    #[inline]
    pub(super) fn is_needed(&self, step: &Move) -> bool {
        let to = self.location(step.to);
        to != Location::None && to != self.location(step.from)
    }

    fn is_sse(&self, operand: Operand) -> bool {
        match operand {
            Operand::Reg(reg) => self.body.virtuals[reg as usize].is_sse,
            _ => matches!(operand, Operand::Fixed(XMM0..)),
        }
    }

    /// Makes `moves` as if at once. They do not involve `spare`, and no address among them needs a register.
    pub(super) fn moves(&mut self, moves: impl Iterator<Item = Move> + Clone, spare: Reg) {
        let mut pending = std::mem::take(&mut self.tables.moves);
        let mut has_constants = false;
        for step in moves.clone().filter(|step| self.is_needed(step)) {
            match self.location(step.from) {
                Location::None => has_constants = true,
                from => pending.push(Pending {
                    to: self.location(step.to),
                    from,
                    is_sse: self.is_sse(step.to),
                    readers: Some(0),
                }),
            }
        }
        match pending[..] {
            [] => {}
            [only] => self.transfer(only),
            _ => self.transfer_in_order(&mut pending, spare),
        }
        pending.clear();
        self.tables.moves = pending;
        if has_constants {
            moves.for_each(|step| self.set_constant(step, spare));
        }
    }

    /// Makes each move after those that read its destination.
    fn transfer_in_order(&mut self, pending: &mut [Pending], spare: Reg) {
        pending.sort_unstable_by_key(|step| step.to);
        let writer = |pending: &[Pending], place: Location| pending.binary_search_by_key(&place, |step| step.to).ok();
        let add_readers =
            |step: &mut Pending, change: i32| step.readers = step.readers.map(|n| n.wrapping_add_signed(change));
        for index in 0..pending.len() {
            if let Some(blocked) = writer(pending, pending[index].from) {
                add_readers(&mut pending[blocked], 1);
            }
        }
        for are_cycles in [false, true] {
            for mut index in 0..pending.len() {
                let Pending { from, is_sse, readers, .. } = pending[index];
                if are_cycles && readers.is_some() {
                    // Setting one value aside opens the cycle.
                    pending[index].from = Location::Reg(if is_sse { XMM14 } else { spare });
                    self.transfer(Pending { to: pending[index].from, from, is_sse, readers });
                    index = writer(pending, from).expect("only cycles are left");
                    add_readers(&mut pending[index], -1);
                }
                while pending[index].readers == Some(0) {
                    self.transfer(pending[index]);
                    pending[index].readers = None;
                    let Some(freed) = writer(pending, pending[index].from) else { break };
                    add_readers(&mut pending[freed], -1);
                    index = freed;
                }
            }
        }
    }

    fn transfer(&mut self, Pending { to, from, is_sse, .. }: Pending) {
        match (self.place(to), self.place(from)) {
            (Rm::Gpr(to), from) => self.copy(to, from),
            (to, Rm::Gpr(from)) => self.spill(to, from),
            (to, from) if is_sse => {
                self.copy(XMM15, from);
                self.spill(to, XMM15);
            }
            // Only edges move from stack to stack, and their spare register is not this one.
            (to, from) => {
                self.copy(RAX, from);
                self.spill(to, RAX);
            }
        }
    }

    fn set_constant(&mut self, Move { to, from }: Move, spare: Reg) {
        if self.location(from) != Location::None {
            return;
        }
        match (self.location(to), from) {
            (Location::None, _) => {}
            (Location::Reg(reg), Operand::Imm(0)) => XOR.with_rm[0](self.code, reg, Rm::Gpr(reg), 0),
            (Location::Reg(reg), _) => self.set(reg, from),
            (stack, Operand::Imm(value)) => {
                let place = self.place(stack);
                encoder!(movq_mi_sxl(rm, i32))(self.code, spare, place, value);
            }
            (stack, _) => {
                let reg = self.reg(from, if self.is_sse(to) { XMM15 } else { spare });
                self.spill(self.place(stack), reg);
            }
        }
    }
}
