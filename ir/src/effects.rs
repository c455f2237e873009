//! The one summary that answers whether an instruction may move, die or be copied.

use crate::{AsmFlags, CallInfo, Callee, Constant, Flags, FnFlags, Function, Inst, Memory, Opcode, Ordering, Tail};

bitflags::bitflags! {
    /// What an instruction does besides computing its result.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// May read memory.
        const READS = 1 << 0;
        /// May write memory.
        const WRITES = 1 << 1;
        /// Has undefined behaviour for some operands.
        const TRAPS = 1 << 2;
        /// May throw.
        const UNWINDS = 1 << 3;
        /// May never return.
        const DIVERGES = 1 << 4;
        /// Is volatile or atomic, or may synchronise: shared memory may look different afterwards.
        const ORDERED = 1 << 5;
        /// Means something by where it stands, although it touches no memory.
        const PINNED = 1 << 6;
        /// Must not be copied.
        const UNIQUE = 1 << 7;
    }
}

impl Effects {
    /// Whether the instruction can be deleted when its result is unused.
    #[inline]
    pub fn is_removable(self) -> bool {
        (Effects::READS | Effects::TRAPS | Effects::UNIQUE).contains(self)
    }

    /// Whether equal operands always give an equal result, with nothing else happening.
    #[inline]
    pub fn is_pure(self) -> bool {
        Effects::TRAPS.contains(self)
    }

    /// Whether the instruction can run where it did not run before.
    #[inline]
    pub fn is_speculatable(self) -> bool {
        self.is_empty()
    }

    /// Whether control always goes on to the next instruction.
    #[inline]
    pub fn always_continues(self) -> bool {
        !self.intersects(Effects::UNWINDS | Effects::DIVERGES)
    }
}

impl Function {
    /// What `inst` does besides computing its result. A terminator's choice of edge is not an effect.
    pub fn effects(&self, inst: Inst) -> Effects {
        let data = &self[inst];
        if let Some(call) = data.call() {
            return call_effects(call);
        }
        let base = data.opcode.base_effects();
        match data.opcode {
            Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => {
                let is_signed = matches!(data.opcode, Opcode::SDiv | Opcode::SRem);
                let is_safe = self.as_constant(data.args[1]).is_some_and(|by| is_safe_divisor(by, is_signed));
                if is_safe { Effects::empty() } else { base }
            }
            _ if data.flags.contains(Flags::VOLATILE) => base | Effects::ORDERED,
            _ if data.access().is_some_and(|access| access.ordering != Ordering::NotAtomic) => base | Effects::ORDERED,
            _ => base,
        }
    }
}

fn is_safe_divisor(divisor: &Constant, is_signed: bool) -> bool {
    match divisor {
        Constant::Members(_, lanes) => lanes.iter().all(|lane| is_safe_divisor(lane, is_signed)),
        scalar => scalar.signed().is_some_and(|value| value != 0 && !(is_signed && value == -1)),
    }
}

fn call_effects(call: &CallInfo) -> Effects {
    let (flags, memory) = (call.attrs.flags, call.attrs.memory);
    let is_volatile_asm = matches!(call.callee, Callee::Asm(asm) if asm.flags.contains(AsmFlags::SIDEEFFECT));
    let may_synchronise = memory.intersects(Memory::WRITES) && !flags.contains(FnFlags::NOSYNC);
    let mut effects = Effects::empty();
    effects.set(Effects::READS, memory.intersects(Memory::READS));
    effects.set(Effects::WRITES, memory.intersects(Memory::WRITES));
    effects.set(Effects::TRAPS, !flags.contains(FnFlags::SPECULATABLE));
    effects.set(Effects::UNWINDS, !flags.contains(FnFlags::NOUNWIND));
    effects.set(Effects::DIVERGES, !flags.contains(FnFlags::WILLRETURN));
    effects.set(Effects::ORDERED, may_synchronise || is_volatile_asm);
    effects.set(Effects::PINNED, call.tail == Tail::Must || flags.contains(FnFlags::RETURNS_TWICE));
    effects.set(Effects::UNIQUE, flags.intersects(FnFlags::NODUPLICATE | FnFlags::RETURNS_TWICE));
    effects
}
