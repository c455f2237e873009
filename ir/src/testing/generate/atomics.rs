//! Statements that synchronise with other threads.

use super::Arms;
use super::body::Body;
use super::world::{MESSAGE, TURN, WORDS};
use crate::Ordering::{AcqRel, Acquire, Monotonic, Release, SeqCst};
use crate::{Access, Align, AtomicOp, Detail, Flags, InstData, Opcode, Ordering, Type, Value};

const FOR_LOADS: &[Ordering] = &[Monotonic, Acquire, SeqCst];
const FOR_STORES: &[Ordering] = &[Monotonic, Release, SeqCst];
const FOR_UPDATES: &[Ordering] = &[Monotonic, Acquire, Release, AcqRel, SeqCst];
const FOR_FENCES: &[Ordering] = &[Acquire, Release, AcqRel, SeqCst];

/// A few atomic accesses of one place, with fences between some.
pub fn operations(body: &mut Body, _: Arms) {
    let array = body.global(WORDS);
    let address = body.any_element(array).base;
    for _ in 0..if body.repeats > 1 { 1 } else { 5 } {
        let (value, update) = (body.sure_or_constant(Type::I32), access(body.dice.pick(FOR_UPDATES)));
        let mut data = match body.dice.below(4) {
            0 => load(address, body.dice.pick(FOR_LOADS)),
            1 => store(address, value, body.dice.pick(FOR_STORES)),
            2 => {
                let op = body.dice.pick(&[AtomicOp::Add, AtomicOp::Xchg, AtomicOp::Or, AtomicOp::UMax]);
                InstData::new(Opcode::AtomicRmw, Type::I32, &[address, value]).with_detail(Detail::Rmw(update, op))
            }
            _ => {
                let (expected, pair) = (body.small(Type::I32, 1), Type::structure(vec![Type::I32, Type::BOOL], false));
                let orderings = Detail::Exchange(update, body.dice.pick(FOR_LOADS));
                InstData::new(Opcode::CmpXchg, pair, &[address, expected, value]).with_detail(orderings)
            }
        };
        data.flags.set(Flags::SINGLETHREAD, body.dice.one_in(8));
        body.once_or_twice(data);
        if body.dice.one_in(3) {
            let mut data = fence(body.dice.pick(FOR_FENCES));
            data.flags.set(Flags::SINGLETHREAD, body.dice.one_in(8));
            body.emit(data);
        }
    }
}

/// Writes a message, lets another thread have it, takes it back and reads the answer. No access may cross that.
pub fn hand_over(body: &mut Body, _: Arms) {
    let (message, turn) = (body.global(MESSAGE), body.global(TURN).base);
    for _ in 0..1 + body.dice.below(2) {
        let (text, one) = (body.sure_or_constant(Type::I32), body.int(Type::I32, 1));
        body.store(message, text, None);
        let protocol = match body.dice.below(3) {
            0 => vec![store(turn, one, SeqCst), load(turn, SeqCst)],
            1 => vec![store(turn, one, Release), load(turn, Acquire)],
            _ => vec![fence(Release), store(turn, one, Monotonic), load(turn, Monotonic), fence(Acquire)],
        };
        for data in protocol {
            body.emit(data);
        }
        if !body.dice.one_in(3) {
            let answer = body.load(message, Type::I32, None);
            body.observe(answer);
        }
    }
}

fn access(ordering: Ordering) -> Access {
    Access { ordering, ..Access::aligned(Align::new(4)) }
}

fn load(address: Value, ordering: Ordering) -> InstData {
    InstData::new(Opcode::Load, Type::I32, &[address]).with_detail(Detail::Access(access(ordering)))
}

fn store(address: Value, value: Value, ordering: Ordering) -> InstData {
    InstData::new(Opcode::Store, Type::Void, &[address, value]).with_detail(Detail::Access(access(ordering)))
}

fn fence(ordering: Ordering) -> InstData {
    InstData::new(Opcode::Fence, Type::Void, &[]).with_detail(Detail::Access(Access { ordering, ..Access::default() }))
}
