//! Checked access to memory, for instructions and for hosts.

use super::fault::{defined, require};
use super::machine::check_size;
use super::objects::{Kind, Object};
use super::permissions::{READ, WRITE};
use super::step::alignment;
use super::{Byte, Cause, Choice, Datum, Machine, Pointer, Stop};
use crate::fold::bytes;
use crate::{Align, AtomicOp, Detail, Flags, InstData, IntCond, Memory, Opcode, Type};

impl Machine<'_> {
    /// Reads a value.
    #[inline]
    pub fn load(&mut self, from: Pointer, ty: Type, align: Align) -> Result<Datum, Stop> {
        if ty.is_aggregate() {
            check_size(ty)?;
        }
        let image = self.locate(from, ty.store_size(), align, READ)?;
        let value = bytes::decode(image, ty);
        if !ty.is_ptr() && image.iter().any(|byte| byte.origin != 0) {
            self.choices.note(Choice::ADDRESS);
        }
        Ok(value)
    }

    /// Writes a value of type `ty`.
    #[inline]
    pub fn store(&mut self, to: Pointer, value: &Datum, ty: Type, align: Align) -> Result<(), Stop> {
        bytes::encode(value, ty, self.locate(to, ty.store_size(), align, WRITE)?);
        Ok(())
    }

    /// Reads `size` bytes.
    pub fn read(&mut self, from: Pointer, size: u64) -> Result<&[Byte], Stop> {
        Ok(self.span(from, size, Align::BYTE, READ)?)
    }

    /// Gives `size` bytes to write.
    pub fn write(&mut self, to: Pointer, size: u64) -> Result<&mut [Byte], Stop> {
        self.span(to, size, Align::BYTE, WRITE)
    }

    /// Copies `size` bytes as they are. Behaviour is undefined if the places partly overlap, unless they `may_overlap`.
    pub fn copy(&mut self, to: Pointer, from: Pointer, size: u64, may_overlap: bool) -> Result<(), Stop> {
        let distance = to.address.abs_diff(from.address);
        let image = self.read(from, size)?.to_vec();
        if image.iter().any(|byte| byte.poison != 0) && image.iter().any(|byte| byte.poison != u8::MAX) {
            self.choices.note(Choice::COPY);
        }
        self.write(to, size)?.copy_from_slice(&image);
        require(may_overlap || distance == 0 || distance >= size, "the source and destination of a copy overlap")
    }

    /// Makes an object on the heap, filled with `undef`.
    pub fn allocate(&mut self, size: u64, align: Align) -> Result<Pointer, Cause> {
        self.objects.allocate(Kind::Heap, size, align)
    }

    /// The size of the heap object that starts at `pointer`. Behaviour is undefined if there is none.
    pub fn allocated_size(&self, pointer: Pointer) -> Result<u64, Stop> {
        let object =
            self.objects.get(pointer).filter(|object| object.kind == Kind::Heap && object.base == pointer.address);
        let size = object.map(|object| object.bytes.len() as u64);
        size.ok_or_else(|| Stop::undefined("the pointer is not the start of a live heap object"))
    }

    /// Ends the heap object that starts at `pointer`.
    pub fn free(&mut self, pointer: Pointer) -> Result<(), Stop> {
        self.write(pointer, self.allocated_size(pointer)?)?;
        self.objects.release(pointer);
        Ok(())
    }

    /// Declares that the host is changing state of its own, as output does. The running calls must allow that.
    pub fn write_hidden(&self) -> Result<(), Stop> {
        let is_allowed = self.permissions.common().contains(Memory::WRITES_HIDDEN);
        require(is_allowed, "a call has an effect that its memory attribute rules out")
    }

    /// As [`locate`](Self::locate), where any pointer will do for no bytes.
    fn span(&mut self, at: Pointer, size: u64, align: Align, right: Memory) -> Result<&mut [Byte], Stop> {
        if size == 0 { Ok(&mut []) } else { self.locate(at, size, align, right) }
    }

    #[inline]
    fn locate(&mut self, at: Pointer, size: u64, align: Align, right: Memory) -> Result<&mut [Byte], Stop> {
        let check =
            |index: usize| self.obstacle(&self.objects.table[index], at, size, align, right).map_or(Ok(index), Err);
        let missing = if at.origin == 0 { "no object is there" } else { "its object is gone, or far away" };
        match self.objects.index(at).map_or(Err(missing), check) {
            Ok(index) => {
                let object = &mut self.objects.table[index];
                Ok(&mut object.bytes[(at.address - object.base) as usize..][..size as usize])
            }
            Err(why) => Err(self.bad_access(at, size, right, why)),
        }
    }

    /// Why `object` cannot be accessed in that way, if it cannot.
    #[inline]
    fn obstacle(&self, object: &Object, at: Pointer, size: u64, align: Align, right: Memory) -> Option<&'static str> {
        match object.kind {
            _ if !object.covers(at.address, size) => Some("it is out of bounds"),
            _ if at.address & (align.bytes() - 1) != 0 => Some("it is misaligned"),
            Kind::Dormant => Some("the slot is outside its lifetime"),
            Kind::Missing(_) => Some("the variable is not defined"),
            Kind::Constant(_) => (right == WRITE).then_some("the variable is constant"),
            _ => (!self.permissions.allows(object.serial, right))
                .then_some("a running call's memory attribute rules it out"),
        }
    }

    #[cold]
    fn bad_access(&self, at: Pointer, size: u64, right: Memory, why: &str) -> Stop {
        let place = match self.objects.get(at) {
            Some(&Object { kind: Kind::Missing(symbol), .. }) => {
                return Cause::Unsupported(format!("the variable {}", self.module[symbol].name)).into();
            }
            Some(object) => {
                let name =
                    object.kind.symbol().map_or("an object".into(), |symbol| format!("@{}", self.module[symbol].name));
                let offset = at.address.wrapping_sub(object.base) as i64;
                format!("offset {offset} of {name}, which has {} bytes", object.bytes.len())
            }
            None => format!("address {:#x}", at.address),
        };
        let verb = if right == WRITE { "write" } else { "read" };
        Stop::undefined(format!("cannot {verb} {size} bytes at {place}: {why}"))
    }

    /// Applies the promises of a `load` to the value that it read.
    #[inline]
    pub(super) fn check_loaded(&self, load: &InstData, mut value: Datum) -> Result<Datum, Stop> {
        let range = load.access().and_then(|access| access.range);
        if range.is_some() || load.flags.contains(Flags::NONZERO) {
            value = value.map_scalars(load.ty, &mut |scalar, ty| {
                let Some(bits) = scalar.bits() else { return scalar.clone() };
                let distance = |from: u64, to: u64| to.wrapping_sub(from) << (64 - ty.bits());
                let is_outside = range.is_some_and(|range| distance(range.0, bits) >= distance(range.0, range.1));
                if is_outside || bits == 0 && load.flags.contains(Flags::NONZERO) {
                    Datum::Poison
                } else {
                    scalar.clone()
                }
            });
        }
        require(
            !load.flags.contains(Flags::NOUNDEF) || value.is_well_defined(),
            "a noundef load gives undef or poison",
        )?;
        Ok(value)
    }

    /// Runs a `memcpy`, `memmove` or `memset`, and gives the number of bytes that it wrote.
    pub(super) fn transfer(&mut self, inst: &InstData, args: &[Datum]) -> Result<u64, Stop> {
        let size = defined(&args[2], "the length")? as u64;
        if size == 0 {
            return Ok(0);
        }
        let (to, align) = (Pointer::of(&args[0])?, alignment(inst));
        let destination = self.locate(to, size, align, WRITE)?;
        if let Detail::Transfer(_, source_align) = inst.detail {
            let from = Pointer::of(&args[1])?;
            self.locate(from, size, source_align, READ)?;
            self.copy(to, from, size, inst.opcode == Opcode::MemMove)?;
        } else {
            bytes::encode(&args[1], Type::I8, &mut destination[..1]);
            destination.fill(destination[0]);
        }
        Ok(size)
    }

    /// Runs an `atomicrmw` or `cmpxchg` on a value of type `ty`. A weak exchange never fails spuriously.
    pub(super) fn update(&mut self, inst: &InstData, ty: Type, args: &[Datum]) -> Result<Datum, Stop> {
        let (at, align) = (Pointer::of(&args[0])?, alignment(inst));
        let old = self.load(at, ty, align)?;
        if let Detail::Rmw(_, update) = inst.detail {
            let new = self.combine(update, ty, &old, &args[1])?;
            self.store(at, &new, ty, align)?;
            return Ok(old);
        }
        let is_equal = self.compare(IntCond::Eq, ty, &old, &args[1])?;
        let new = if defined(&is_equal, "the comparison")? == 1 { &args[2] } else { &old };
        self.store(at, new, ty, align)?;
        Ok([old, is_equal].into_iter().collect())
    }

    fn combine(&mut self, update: AtomicOp, ty: Type, old: &Datum, operand: &Datum) -> Result<Datum, Stop> {
        let constant = |value| Datum::int(ty, value);
        match update {
            AtomicOp::Xchg => Ok(operand.clone()),
            AtomicOp::FMaximum => self.strict_extreme(Opcode::MaxNum, ty, old, operand),
            AtomicOp::FMinimum => self.strict_extreme(Opcode::MinNum, ty, old, operand),
            AtomicOp::Nand => {
                let both = self.binary(Opcode::And, ty, old, operand)?;
                self.binary(Opcode::Xor, ty, &both, &constant(-1))
            }
            AtomicOp::UIncWrap => {
                let (is_below, next) =
                    (self.compare(IntCond::Ult, ty, old, operand)?, self.binary(Opcode::Add, ty, old, &constant(1))?);
                self.select(ty, is_below, next, constant(0))
            }
            AtomicOp::UDecWrap => {
                let previous = self.binary(Opcode::Sub, ty, old, &constant(1))?;
                self.binary(Opcode::UMin, ty, &previous, operand)
            }
            AtomicOp::USubCond => {
                let difference = self.binary(Opcode::Sub, ty, old, operand)?;
                self.binary(Opcode::UMin, ty, &difference, old)
            }
            _ => self.binary(update.opcode().expect("the other updates are one operation"), ty, old, operand),
        }
    }

    /// Starts or ends the lifetime of a slot. For other memory, a marker only forgets the contents.
    pub(super) fn mark_lifetime(&mut self, slot: &Datum, kind: Kind) {
        let Some(object) = Pointer::of(slot).ok().and_then(|slot| self.objects.get_mut(slot)) else { return };
        object.bytes.fill(Byte::UNDEF);
        if matches!(object.kind, Kind::Stack | Kind::Dormant) {
            object.kind = kind;
        }
    }
}
