//! Statements with calls that end the program, never return or throw, so that what follows them may not run.

use super::Arms;
use super::body::Body;
use super::calls::harmless;
use super::values::DIVISIONS;
use crate::testing::{Features, externals};
use crate::{Attrs, FnFlags, Memory, Type, Value};

/// An access and divisions that are defined only because the call in front of them, in the same block, has returned.
pub fn checked(body: &mut Body, _: Arms) {
    let ((place, is_safe), dividend) = (body.unchecked_place(), body.sure(Type::I32));
    let [seven, zero] = [7, 0].map(|number| body.int(Type::I32, number));
    let divisor = body.select(is_safe, seven, zero);
    body.guarded(is_safe, |body, is_safe| {
        body.stop_unless(is_safe);
        let reads_first = body.dice.one_in(2);
        if reads_first {
            body.read_or_update(place);
        }
        let first = body.dice.below(DIVISIONS.len());
        for &opcode in DIVISIONS.iter().cycle().skip(first).take(DIVISIONS.len()) {
            let result = body.op(opcode, &[dividend, divisor]);
            body.accumulate(result);
        }
        if !reads_first {
            body.read_or_update(place);
        }
    });
}

/// A rare path that ends in a call that always exits.
pub fn fatal(body: &mut Body, arms: Arms) {
    let (stay, status) = (body.label(), body.int(Type::I32, 3));
    body.leave_as_a_rule(stay);
    body.steps(&arms[0]);
    let flags = FnFlags::NORETURN | FnFlags::NOUNWIND | FnFlags::COLD;
    body.may_stop(externals::MAY_EXIT, status, Attrs { flags, ..Attrs::default() });
    body.at().unreachable();
    body.bind(stay);
}

impl Body<'_> {
    /// A call that returns only if `condition` holds. Its attributes give a pass every other reason to ignore it.
    fn stop_unless(&mut self, condition: Value) {
        let [zero, one, two] = [0, 1, 2].map(|number| self.int(Type::I32, number));
        let Attrs { flags, memory: hidden, .. } = harmless();
        let touching = |memory| Attrs { flags: flags - FnFlags::WILLRETURN, memory, settings: Vec::new() };
        match self.dice.below(4) {
            0 if self.has(Features::EXCEPTIONS) => {
                let number = self.select(condition, two, zero);
                self.may_throw(number, Attrs { flags: flags - FnFlags::NOUNWIND, ..harmless() });
            }
            0 | 1 => {
                let attrs =
                    self.dice.pick(&[Attrs::default(), touching(Memory::READS), touching(Memory::READS | hidden)]);
                let status = self.select(condition, zero, one);
                self.may_stop(externals::MAY_EXIT, status, attrs);
            }
            _ => {
                let memory = self.dice.pick(&[Memory::empty(), Memory::empty(), hidden]);
                let stalls = self.select(condition, zero, one);
                self.may_stop(externals::MAY_STALL, stalls, touching(memory));
            }
        }
    }

    fn may_stop(&mut self, name: &str, argument: Value, attrs: Attrs) {
        self.may_stop = true;
        self.call_external(name, &[argument], Type::Void, attrs);
    }
}
