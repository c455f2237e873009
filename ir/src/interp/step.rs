//! Running the instructions of one frame.

use smallvec::SmallVec;

use super::calls::{Cursor, selector};
use super::fault::{defined, require};
use super::objects::Kind;
use super::{Atomic, Cause, Datum, Exception, Host, Machine, Pointer, Stop, Volatile};
use crate::fold::Op;
use crate::{
    Align, Block, Def, Edge, EntityRef, EntitySet, Flags, Function, Inst, InstData, Opcode, Ordering, Slot, Type, Value,
};

/// Why a frame stopped running.
pub(super) enum Pause {
    /// It is at a call.
    Call,
    Return(Datum),
}

impl<'m> Machine<'m> {
    /// Runs from the instruction at the cursor, which is left at the one that paused or stopped the frame.
    pub(super) fn run_frame(&mut self, host: &mut dyn Host, at: &mut Cursor<'m>) -> Result<Pause, Stop> {
        let (func, fuel) = (at.func, self.options.fuel.unwrap_or(u64::MAX));
        loop {
            if self.steps >= fuel {
                return Err(Cause::OutOfFuel.into());
            }
            self.steps += 1;
            let inst = &func[at.inst];
            let result = match inst.opcode {
                Opcode::Call | Opcode::Invoke | Opcode::CallBr => return Ok(Pause::Call),
                Opcode::Return => {
                    return Ok(Pause::Return(inst.args.first().map_or(Ok(Datum::VOID), |&arg| self.operand(at, arg))?));
                }
                Opcode::Jump | Opcode::Branch | Opcode::Switch => {
                    let edge = self.choose_edge(at, inst)?;
                    self.follow(at, edge, &Datum::VOID)?;
                    continue;
                }
                Opcode::Load => self.run_load(host, at, inst)?,
                Opcode::Store => self.run_store(host, at, inst)?,
                _ => match *inst.args {
                    [a] => {
                        let args = [self.operand(at, a)?];
                        self.run_inst(host, func, inst, &args)?
                    }
                    [a, b] => {
                        let args = [self.operand(at, a)?, self.operand(at, b)?];
                        self.run_inst(host, func, inst, &args)?
                    }
                    _ => {
                        let args = self.operands(at, &inst.args)?;
                        self.run_inst(host, func, inst, &args)?
                    }
                },
            };
            self.complete(at, result);
        }
    }

    /// Gives the instruction at the cursor its result, and moves to the next.
    #[inline]
    pub(super) fn complete(&mut self, at: &mut Cursor, result: Datum) {
        self.registers[at.registers + at.func.result(at.inst).index()] = result;
        at.inst = at.func.next_inst(at.inst).expect("a block ends in a terminator");
    }

    #[inline]
    pub(super) fn operand(&mut self, at: &Cursor, value: Value) -> Result<Datum, Stop> {
        match at.func.def(value) {
            Def::Constant(constant) => Ok(self.value(constant)?),
            Def::Slot(slot) => match self.slots[at.slots + slot.index()] {
                Pointer::NULL => self.create_slot(at, slot),
                address => Ok(address.into()),
            },
            _ => Ok(self.registers[at.registers + value.index()].clone()),
        }
    }

    pub(super) fn operands(&mut self, at: &Cursor, values: &[Value]) -> Result<SmallVec<[Datum; 6]>, Stop> {
        let mut operands = SmallVec::new();
        for &value in values {
            operands.push(self.operand(at, value)?);
        }
        Ok(operands)
    }

    /// Slots are made on first use, so that a call costs no more than the part of its function that runs.
    fn create_slot(&mut self, at: &Cursor, slot: Slot) -> Result<Datum, Stop> {
        let func = at.func;
        let marked = self.functions[at.symbol].marked_slots.get_or_insert_with(|| {
            let mut marked = EntitySet::new();
            let starts = func.all_insts().filter(|&inst| func[inst].opcode == Opcode::LifetimeStart);
            marked.extend(starts.filter_map(|inst| func.as_slot(func[inst].args[0])));
            marked
        });
        let kind = if marked.contains(slot) { Kind::Dormant } else { Kind::Stack };
        let address = self.objects.allocate(kind, func[slot].size, func[slot].align)?;
        self.frame_objects.push(address);
        self.slots[at.slots + slot.index()] = address;
        Ok(address.into())
    }

    fn choose_edge(&mut self, at: &Cursor, inst: &InstData) -> Result<Edge, Stop> {
        let edges = at.func.succs(at.func.block_of(at.inst));
        let Some(&condition) = inst.args.first() else { return Ok(edges[0]) };
        let bits = defined(&self.operand(at, condition)?, "the condition")?;
        if inst.opcode == Opcode::Branch {
            return Ok(edges[1 - bits as usize]);
        }
        let case = edges[1..].iter().find(|&&edge| at.func.case(edge) == bits);
        require(case.is_some() || !inst.flags.contains(Flags::COMPUTED), "a computed goto names no label")?;
        Ok(*case.unwrap_or(&edges[0]))
    }

    /// Moves the cursor along `edge`, on which [`Value::OUTCOME`] is `outcome`.
    pub(super) fn follow(&mut self, at: &mut Cursor, edge: Edge, outcome: &Datum) -> Result<(), Stop> {
        let (func, target) = (at.func, at.func.target(edge));
        if !func.edge_args(edge).is_empty() {
            self.registers[at.registers + Value::OUTCOME.index()] = outcome.clone();
            for (arg, param) in self.operands(at, func.edge_args(edge))?.into_iter().zip(func.params(target)) {
                self.registers[at.registers + param.index()] = arg;
            }
        }
        if self.options.count {
            let tally = &mut self.counts.functions[at.symbol];
            tally.edges[edge] += 1;
            tally.blocks[target] += 1;
        }
        at.inst = first_inst(func, target);
        Ok(())
    }

    #[inline]
    fn run_load(&mut self, host: &mut dyn Host, at: &Cursor, inst: &InstData) -> Result<Datum, Stop> {
        let address = Pointer::of(&self.operand(at, inst.args[0])?)?;
        let value = self.load(address, inst.ty, alignment(inst))?;
        if inst.flags.contains(Flags::VOLATILE) {
            host.volatile(Volatile {
                address,
                size: inst.ty.store_size(),
                is_write: false,
                value: Some(value.clone()),
            });
        }
        self.report_atomic(host, inst, Some((address, inst.ty)))?;
        self.check_loaded(inst, value)
    }

    #[inline]
    fn run_store(&mut self, host: &mut dyn Host, at: &Cursor, inst: &InstData) -> Result<Datum, Stop> {
        let address = Pointer::of(&self.operand(at, inst.args[0])?)?;
        let (value, ty) = (self.operand(at, inst.args[1])?, at.func.ty(inst.args[1]));
        self.store(address, &value, ty, alignment(inst))?;
        if inst.flags.contains(Flags::VOLATILE) {
            host.volatile(Volatile { address, size: ty.store_size(), is_write: true, value: Some(value) });
        }
        self.report_atomic(host, inst, Some((address, ty)))?;
        Ok(Datum::VOID)
    }

    #[inline]
    fn report_atomic(
        &mut self,
        host: &mut dyn Host,
        inst: &InstData,
        place: Option<(Pointer, Type)>,
    ) -> Result<(), Stop> {
        let is_atomic = inst.access().is_some_and(|access| access.ordering != Ordering::NotAtomic);
        if is_atomic { host.atomic(self, Atomic { inst, place }) } else { Ok(()) }
    }

    #[inline]
    fn run_inst(
        &mut self,
        host: &mut dyn Host,
        func: &Function,
        inst: &InstData,
        args: &[Datum],
    ) -> Result<Datum, Stop> {
        if Op::is_arithmetic(inst.opcode) {
            return self.compute(&Op::of(inst, func.ty(inst.args[0])), args);
        }
        let (result, size) = match inst.opcode {
            Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => (Datum::VOID, self.transfer(inst, args)?),
            Opcode::AtomicRmw | Opcode::CmpXchg => {
                let ty = func.ty(inst.args[1]);
                let old = self.update(inst, ty, args)?;
                self.report_atomic(host, inst, Some((Pointer::of(&args[0])?, ty)))?;
                (old, ty.store_size())
            }
            Opcode::Fence => return self.report_atomic(host, inst, None).map(|()| Datum::VOID),
            _ => return self.run_special(inst, args),
        };
        if inst.flags.contains(Flags::VOLATILE) && size > 0 {
            host.volatile(Volatile { address: Pointer::of(&args[0])?, size, is_write: true, value: None });
        }
        Ok(result)
    }

    fn run_special(&mut self, inst: &InstData, args: &[Datum]) -> Result<Datum, Stop> {
        match inst.opcode {
            Opcode::DeclareScope => {}
            Opcode::ThreadLocal => return Ok(args[0].clone()),
            Opcode::Alloca => {
                let address =
                    self.objects.allocate(Kind::Stack, defined(&args[0], "the size")? as u64, alignment(inst))?;
                self.allocas.push(address);
                return Ok(address.into());
            }
            Opcode::StackSave => return Ok(Datum::word(self.allocas.len() as u64 + 1)),
            Opcode::StackRestore => {
                self.restore_stack((defined(&args[0], "the saved stack")? as usize).wrapping_sub(1))?
            }
            Opcode::LifetimeStart => self.mark_lifetime(&args[0], Kind::Stack),
            Opcode::LifetimeEnd => self.mark_lifetime(&args[0], Kind::Dormant),
            Opcode::VaStart => self.start_varargs(Pointer::of(&args[0])?)?,
            Opcode::Assume => require(defined(&args[0], "the assumption")? == 1, "the assumption is false")?,
            Opcode::TypeId => {
                let type_info = self.symbol_at(Pointer::of(&args[0])?).map(|(symbol, _)| symbol);
                return Ok(Datum::int(Type::I32, selector(type_info)));
            }
            Opcode::Resume => {
                let object = Pointer::of(&args[0].members()[0])?;
                let type_info = self.caught.get(&object.address).copied().flatten();
                return Err(Stop::Throw(Exception { object, type_info }));
            }
            Opcode::Unreachable => return Err(Stop::undefined("`unreachable` is reached")),
            other => unreachable!("{} is run elsewhere", other.name()),
        }
        Ok(Datum::VOID)
    }
}

pub(super) fn first_inst(func: &Function, block: Block) -> Inst {
    func.insts(block).next().expect("a block ends in a terminator")
}

pub(super) fn alignment(inst: &InstData) -> Align {
    inst.access().map_or(Align::BYTE, |access| access.align)
}
