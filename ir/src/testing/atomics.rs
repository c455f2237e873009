//! What other threads could see of a run: its fences, and its atomic accesses to exported variables.
//!
//! One thread cannot show that an ordering is too weak, so the operations themselves are compared. Each of the
//! source's must be in the result, in the same order and at least as strong.

use std::fmt;

use super::externals;
use crate::interp::{Atomic, Datum, Machine, Stop};
use crate::{Align, Detail, Flags, Linkage, Opcode, Ordering, Type};

/// The flags with which an operation guarantees less.
const RELAXATIONS: Flags = Flags::SINGLETHREAD.union(Flags::WEAK);

#[derive(Clone, Debug, Default)]
pub struct Atomics {
    operations: Vec<Operation>,
    /// How often the other thread has had its turn.
    turns: u64,
}

#[derive(Clone, Debug)]
struct Operation {
    opcode: Opcode,
    /// The variable, the offset into it and the type.
    place: Option<(String, i64, Type)>,
    ordering: Ordering,
    on_failure: Ordering,
    relaxations: Flags,
    /// What the place holds afterwards, and then any message that was handed over.
    values: Vec<Datum>,
}

impl Atomics {
    /// Notes an operation. If it hands over the message, plays the thread that reads and answers it.
    pub fn record(&mut self, machine: &mut Machine, Atomic { inst, place }: Atomic) -> Result<(), Stop> {
        let mut operation = Operation {
            opcode: inst.opcode,
            place: None,
            ordering: inst.access().map_or(Ordering::NotAtomic, |access| access.ordering),
            on_failure: if let Detail::Exchange(_, ordering) = inst.detail { ordering } else { Ordering::NotAtomic },
            relaxations: inst.flags & RELAXATIONS,
            values: Vec::new(),
        };
        if let Some((address, ty)) = place {
            let module = machine.module();
            let shared = machine.symbol_at(address).filter(|&(symbol, _)| module[symbol].linkage != Linkage::Internal);
            let Some((symbol, offset)) = shared else { return Ok(()) };
            operation.place = Some((module[symbol].name.clone(), offset, ty));
            operation.values.push(machine.load(address, ty, Align::BYTE)?);
            if let Some(message) = module.lookup(externals::MESSAGE).filter(|_| module[symbol].name == externals::TURN)
            {
                let message = machine.address(message);
                operation.values.push(machine.load(message, Type::I32, Align::BYTE)?);
                self.turns += 1;
                machine.store(message, &Datum::word(1000 + self.turns), Type::I32, Align::BYTE)?;
            }
        }
        self.operations.push(operation);
        Ok(())
    }

    /// Whether these may stand for the operations of `source`; if not, the first that is missing.
    pub fn refines(&self, source: &Atomics) -> Result<(), String> {
        let mut rest = &self.operations[..];
        for (number, theirs) in source.operations.iter().enumerate() {
            let Some(found) = rest.iter().position(|ours| ours.refines(theirs)) else {
                let ours = self.operations.get(number).map_or("missing".to_owned(), |ours| format!("`{ours}`"));
                return Err(format!("atomic operation {number} is {ours} and should be at least `{theirs}`"));
            };
            // One fence may stand for several in a row.
            rest = &rest[found + usize::from(theirs.opcode != Opcode::Fence)..];
        }
        Ok(())
    }
}

impl Operation {
    fn refines(&self, source: &Operation) -> bool {
        (self.opcode == source.opcode || (self.opcode, source.opcode) == (Opcode::AtomicRmw, Opcode::Store))
            && self.place == source.place
            && is_at_least(self.ordering, source.ordering)
            && is_at_least(self.on_failure, source.on_failure)
            && source.relaxations.contains(self.relaxations)
            && self.values.iter().zip(&source.values).all(|(ours, theirs)| ours.refines(theirs))
    }
}

/// The orderings are declared from weakest to strongest, but neither of acquire and release implies the other.
fn is_at_least(ours: Ordering, theirs: Ordering) -> bool {
    ours as u8 >= theirs as u8 && (ours, theirs) != (Ordering::Release, Ordering::Acquire)
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut words = vec![self.opcode.name().to_owned()];
        words.extend(self.relaxations.iter_names().map(|(name, _)| name.to_lowercase()));
        let orderings = [self.ordering, self.on_failure].into_iter().filter(|&it| it != Ordering::NotAtomic);
        words.extend(orderings.map(|ordering| format!("{ordering:?}").to_lowercase()));
        words.extend(self.place.iter().map(|(name, offset, ty)| format!("{ty} @{name}+{offset}")));
        words.extend(self.values.iter().map(|value| value.bits().map_or("undef".to_owned(), |bits| bits.to_string())));
        f.write_str(&words.join(" "))
    }
}
