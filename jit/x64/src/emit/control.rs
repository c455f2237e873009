//! Jumps, edges and calls.
//!
//! Labels are numbered through the blocks, the exits and the local labels. An exit that moves or counts has code of its
//! own: in line where control runs into it, and otherwise a *detour* in the next gap between blocks.

use super::Emitter;
use super::code::Referent;
use super::operands::indexed;
use super::unwind::CallSite;
use crate::RelocationTarget;
use crate::allocate::Location;
use crate::machine::{Call, Kind, Label, Move, NONE, Op, Operand, Span};
use crate::x86::{ADD, Cond, R11, RAX, RDX, Rm, SIGN_EXTEND};

impl Emitter<'_> {
    pub(super) fn control(&mut self, op: &Op, position: usize) {
        let body = self.body;
        match op.kind {
            Kind::Mark(label) => {
                self.code.bind(self.label(Label::Local(label)));
                self.is_reachable = true;
            }
            Kind::JumpIf(cond, label) => self.jump(Some(cond), label),
            Kind::Jump(Label::Exit(exit)) => self.take(exit),
            Kind::Jump(label) => self.jump(None, label),
            Kind::Branch(cond) => self.branch(cond, op.imm as u32),
            Kind::JumpTable(cases) => self.jump_table(op.a, cases),
            Kind::Call(call) => self.call(&body.calls[call as usize], op.a, position),
            Kind::TailCall(call) => {
                let call = &body.calls[call as usize];
                self.pass_arguments(call, op.a);
                self.epilogue(|emitter| match call.direct {
                    Some(target) => emitter.code.transfer(target, false),
                    None => encoder!(jmpq_m(rm))(emitter.code, R11, Rm::Gpr(R11), 0),
                });
            }
            Kind::Receive(moves) => {
                self.moves(body.moves[moves.range()].iter().copied(), R11);
                self.keep_across_call(position - 1, true);
            }
            Kind::Return(moves) => {
                self.moves(body.moves[moves.range()].iter().copied(), R11);
                self.ret();
            }
            _ => unreachable!("the operation transfers no control"),
        }
    }

    pub(super) fn label_exits(&mut self) {
        let body = self.body;
        self.tables.exit_labels.clear();
        for (exit, own) in body.exits.iter().zip(body.blocks.len() as u32..) {
            let has_code =
                exit.counter != NONE || body.moves[exit.moves.range()].iter().any(|step| self.is_needed(step));
            self.tables.exit_labels.push(if has_code { own } else { exit.target });
        }
    }

    pub(super) fn label(&self, label: Label) -> u32 {
        match label {
            Label::Exit(exit) => self.tables.exit_labels[exit as usize],
            Label::Local(local) => (self.body.blocks.len() + self.body.exits.len()) as u32 + local,
        }
    }

    fn has_code(&self, exit: u32) -> bool {
        self.tables.exit_labels[exit as usize] != self.body.exits[exit as usize].target
    }

    /// Sees to it that `label` gets code.
    fn require(&mut self, label: Label) {
        if let Label::Exit(exit) = label
            && self.has_code(exit)
        {
            self.tables.detours.push(exit);
        }
    }

    fn jump(&mut self, cond: Option<Cond>, label: Label) {
        self.require(label);
        self.code.jump(cond, self.label(label));
        self.is_reachable = cond.is_some();
    }

    /// Emits the code of an exit here, and goes on to its target.
    fn take(&mut self, index: u32) {
        let exit = &self.body.exits[index as usize];
        if self.has_code(index) {
            self.code.bind(self.label(Label::Exit(index)));
            let mut counter = exit.counter;
            while let Some(&(word, next)) = self.body.counters.get(counter as usize) {
                self.count(word);
                counter = next;
            }
            self.moves(self.body.moves[exit.moves.range()].iter().copied(), R11);
        }
        self.is_reachable = exit.target == self.next_block;
        if !self.is_reachable {
            self.code.jump(None, exit.target);
        }
    }

    /// Runs into whichever exit makes for fewer taken jumps.
    fn branch(&mut self, cond: Cond, first: u32) {
        let jumps = |inline: u32, other: u32| {
            let [near, far] = [inline, other].map(|exit| &self.body.exits[exit as usize]);
            u64::from(near.weight) * u64::from(near.target != self.next_block)
                + u64::from(far.weight) * (1 + u64::from(self.has_code(other)))
        };
        let is_inverted = jumps(first, first + 1) < jumps(first + 1, first);
        let (cond, other, inline) =
            if is_inverted { (cond.inverse(), first + 1, first) } else { (cond, first, first + 1) };
        self.jump(Some(cond), Label::Exit(other));
        self.take(inline);
    }

    fn jump_table(&mut self, index: Operand, cases: Span) {
        self.body.cases[cases.range()].iter().for_each(|&case| self.require(case));
        self.tables.jump_tables.push((self.pool_size, cases));
        let (index, table) = (self.reg(index, RAX), self.code.relative(Referent::Pool, self.pool_size as i32));
        self.pool_size += 4 * (cases.end - cases.start);
        self.lea(R11, table);
        SIGN_EXTEND[2](self.code, RAX, indexed(R11, index, 2, 0), 0);
        ADD.with_rm[1](self.code, RAX, Rm::Gpr(R11), 0);
        encoder!(jmpq_m(rm))(self.code, RAX, Rm::Gpr(RAX), 0);
        self.is_reachable = false;
    }

    /// Emits the exits that have been jumped to. Control must not run into them.
    pub(super) fn detours(&mut self) {
        self.next_block = NONE;
        while let Some(exit) = self.tables.detours.pop() {
            if self.code.labels[self.label(Label::Exit(exit)) as usize] == NONE {
                self.assume_extension(0);
                self.take(exit);
            }
        }
    }

    pub(super) fn count(&mut self, word: u32) {
        let place = self.code.relative(Referent::Outside(RelocationTarget::Table), 8 * word as i32);
        match self.body.only_marks {
            true => encoder!(movb_mi(rm, u8))(self.code, RAX, place, 1),
            false => self.alu_with(&ADD, 8, place, 1),
        }
    }

    /// Fills the argument registers, and `r11` with `callee` if there is one.
    fn pass_arguments(&mut self, call: &Call, callee: Operand) {
        let callee = (callee != Operand::None).then_some(Move { to: Operand::Fixed(R11), from: callee });
        self.moves(self.body.moves[call.moves.range()].iter().copied().chain(callee), RAX);
        if let Some(count) = call.sse_count {
            self.set_integer(RAX, count.into());
        }
    }

    fn call(&mut self, call: &Call, callee: Operand, position: usize) {
        self.keep_across_call(position, false);
        let is_overwritten =
            |reg| self.body.moves[call.moves.range()].iter().any(|step| step.to == Operand::Fixed(reg));
        let (callee, reg) = match self.location(callee) {
            Location::Reg(reg) if !is_overwritten(reg) => (Operand::None, reg),
            _ => (callee, R11),
        };
        self.pass_arguments(call, callee);
        let start = self.code.offset();
        match call.direct {
            Some(target) => self.code.transfer(target, true),
            None => encoder!(callq_m(rm))(self.code, reg, Rm::Gpr(reg), 0),
        }
        if let Some(landing) = call.landing {
            self.tables.call_sites.push(CallSite { code: start..self.code.offset(), position, landing, pad: 0 });
        }
    }

    /// Emits the code at which each call's exceptions arrive.
    pub(super) fn landings(&mut self) {
        for index in 0..self.tables.call_sites.len() {
            self.assume_extension(0);
            let site = &mut self.tables.call_sites[index];
            site.pad = self.code.offset();
            let (position, landing) = (site.position, site.landing);
            self.spill(self.frame_place(self.frame.locals + landing.place), RAX);
            self.spill(self.frame_place(self.frame.locals + landing.place + 8), RDX);
            self.keep_across_call(position, true);
            self.take(landing.exit);
        }
    }
}
