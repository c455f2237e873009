//! Addresses, loads and stores, copies, and the frame's slots.

use samovar_ir::{Align, Block, EntityRef, Flags, InstData, Opcode, Slot, SlotData, Type, Value};

use super::uses::Uses;
use super::values::{Form, NEAR_OFFSET, Operands, Part, form};
use super::{MAX_FRAME, Outcome, Selector};
use crate::machine::{Address, Base, Kind, NONE, Op, Operand};
use crate::x86::{ADD, AND, OR, ZERO_EXTEND, sized};

/// The longest copy or fill that is done in line.
pub const MAX_INLINE: u64 = 128;
/// The alignment of the frame.
pub const STACK_ALIGN: u64 = 16;
/// The prefix for the segment that holds thread-local storage.
pub const FS: u8 = 0x64;
const GS: u8 = 0x65;

impl Selector<'_> {
    /// Room among the locals.
    pub(super) fn local(&mut self, size: u64, align: u64) -> Address {
        let start = self.body.needs.locals.next_multiple_of(align);
        // A frame that is too large is refused later, and until then its offsets must not overflow.
        self.body.needs.locals = start.saturating_add(size.max(1)).min(MAX_FRAME + 1);
        Address::new(Base::Locals, start as i32)
    }

    /// Room among the locals with any alignment. The address needs a register if the frame's alignment is too little.
    pub(super) fn aligned_local(&mut self, SlotData { size, align }: SlotData) -> Operand {
        let slack = align.bytes().saturating_sub(STACK_ALIGN);
        let room = self.local(size.saturating_add(slack), align.bytes().min(STACK_ALIGN));
        let address = Operand::Address(self.address(room.plus(slack.min(MAX_FRAME))));
        if slack == 0 {
            return address;
        }
        let mask = self.integer(-(align.bytes() as i64));
        self.alu(&AND, 64, address, mask)
    }

    pub(super) fn scratch(&mut self) -> Address {
        let offset = self.scratch.unwrap_or_else(|| self.local(16, 16).offset);
        Address::new(Base::Locals, *self.scratch.insert(offset))
    }

    pub(super) fn slot(&mut self, slot: Slot) -> Operand {
        let place = self.frame.place_of(slot);
        if self.tables.places[place] == Operand::None {
            self.tables.places[place] = self.aligned_local(self.frame.places()[place]);
        }
        self.tables.places[place]
    }

    /// Computes the addresses of the slots that need more alignment than the frame has, where they dominate all uses.
    pub(super) fn align_slots(&mut self) {
        for slot in self.func.slots() {
            let is_used = self.uses(self.func.slot_address(slot)).count > 0;
            if is_used && self.frame.places()[self.frame.place_of(slot)].align.bytes() > STACK_ALIGN {
                self.slot(slot);
            }
        }
    }

    /// The address that `pointer` holds.
    #[inline]
    pub(super) fn pointed(&mut self, pointer: Operand) -> Address {
        match pointer {
            Operand::Address(index) => self.body.addresses[index as usize],
            _ => Address::new(Base::Reg(self.in_reg(pointer)), 0),
        }
    }

    /// The address that `pointer` holds, in its address space.
    #[inline]
    pub(super) fn address_of(&mut self, pointer: Value) -> Address {
        let (operand, ty) = (self.held(pointer), self.func.ty(pointer));
        let Type::Ptr(space @ 1..) = ty else { return self.pointed(operand) };
        let operand = if ty.bits() == 32 { self.extend(operand, 32, space == 270) } else { operand };
        let segment = if space == 256 { GS } else { FS * u8::from(space == 257) };
        Address { segment, ..self.pointed(operand) }
    }

    /// Selects an `offset` of one pointer. It stays an address for its users to compute, unless that would cost more.
    pub(super) fn offset(&mut self, data: &InstData, scale: u64, uses: Uses, block: Block) -> Operand {
        let (base, index) = (self.held(data.args[0]), self.value(data.args[1]));
        if data.ty.bits() < 64 {
            let distance = self.scale(index, scale);
            return self.alu(&ADD, 64, base, distance);
        }
        let mut address = self.pointed(base);
        let constant = self.body.known(index).map(|index| index.wrapping_mul(scale as i64));
        match constant.map(|bytes| bytes.wrapping_add(address.offset.into())) {
            Some(offset) if (-NEAR_OFFSET..NEAR_OFFSET).contains(&offset) => address.offset = offset as i32,
            _ => {
                if address.index != NONE || matches!(address.base, Base::Symbol(_)) {
                    address = Address::new(Base::Reg(self.in_reg(base)), 0);
                }
                let shift = scale.trailing_zeros().min(3);
                let index = self.scale(index, scale >> shift);
                (address.index, address.shift) = (self.in_reg(index), shift as u8);
            }
        }
        let is_left = if address.index == NONE { !uses.is_passed } else { uses.can_absorb(block) };
        let operand = Operand::Address(self.address(address));
        if is_left || !address.has_registers() { operand } else { self.general(Op::of(Kind::Copy, operand), 64) }
    }

    pub(super) fn scale(&mut self, index: Operand, scale: u64) -> Operand {
        let scale = self.integer(scale as i64);
        self.multiply(64, index, scale)
    }

    #[inline]
    pub(super) fn load(&mut self, ty: Type, address: Address, is_kept: bool) -> Operand {
        match form(ty) {
            Form::Bits(bits @ ..=64) => self.load_bytes(bits.div_ceil(8), address, is_kept),
            _ => self.build(ty, 0, &mut |this, part| this.load_part(part, address.plus(part.offset), is_kept)),
        }
    }

    /// Reads up to eight bytes, and extends them with zeroes.
    pub(super) fn load_bytes(&mut self, size: u32, address: Address, is_kept: bool) -> Operand {
        let first = 1 << size.ilog2();
        let op = Op::of(Kind::Load(sized(ZERO_EXTEND, first as u8)), self.at(address)).sized(first as u8);
        let low = self.general(Op { is_kept, ..op }, 8 * first);
        if first == size {
            return low;
        }
        let high = self.load_bytes(size - first, address.plus(first.into()), is_kept);
        let high = self.shift_by(Opcode::Shl, 64, high, 8 * first);
        self.alu(&OR, 64, low, high)
    }

    fn load_part(&mut self, part: Part, address: Address, is_kept: bool) -> Operand {
        let size = part.bits.div_ceil(8);
        let encode = match size {
            _ if !part.is_sse => return self.load_bytes(size, address, is_kept),
            4 => encoder!(movss_a_m(reg, mem)),
            8 => encoder!(movsd_a_m(reg, mem)),
            16 => sse!(movups_a),
            _ => {
                let bits = self.load(Type::Int(part.bits), address, is_kept);
                return self.bits_to_sse(part.bits, bits);
            }
        };
        let op = Op::of(Kind::Load(encode), self.at(address)).sized(size as u8);
        self.sse(Op { is_kept, ..op })
    }

    #[inline]
    pub(super) fn store(&mut self, ty: Type, address: Address, value: Operand) {
        if let Form::Bits(bits @ ..=64) = form(ty) {
            return self.store_bits(bits, address, value);
        }
        let mut leaves = Operands::new();
        self.leaves(value, &mut leaves);
        let mut leaves = leaves.into_iter();
        self.build(ty, 0, &mut |this, part| {
            let leaf = leaves.next().expect("each part has an operand");
            this.store_part(part, address.plus(part.offset), leaf);
            leaf
        });
    }

    pub(super) fn store_bits(&mut self, bits: u32, address: Address, value: Operand) {
        let value = if bits.is_multiple_of(8) { value } else { self.extend(value, bits, false) };
        let (size, place) = (bits.div_ceil(8), self.at(address));
        let first = 1 << size.ilog2();
        self.effect(Op::new(Kind::Store { is_sse: false }, place, value).sized(first as u8));
        if first < size {
            let rest = self.shift_by(Opcode::LShr, 64, value, 8 * first);
            self.store_bits(8 * (size - first), address.plus(first.into()), rest);
        }
    }

    fn store_part(&mut self, part: Part, address: Address, value: Operand) {
        match part.bits {
            _ if !part.is_sse => self.store_bits(part.bits, address, value),
            32 | 64 | 128 => {
                let place = self.at(address);
                self.effect(Op::new(Kind::Store { is_sse: true }, place, value).sized((part.bits / 8) as u8));
            }
            bits => {
                let value = self.sse_to_bits(bits, value);
                self.store(Type::Int(bits), address, value);
            }
        }
    }

    /// The memory that `value` was just loaded from, if one instruction can read its `size` bytes there instead.
    #[inline]
    pub(super) fn foldable(&self, value: Value, size: u32) -> Option<Operand> {
        let load = self.recent(self.tables.values[value.index()]).filter(|_| self.uses(value).count == 1)?;
        let (Kind::Load(_), Operand::Memory(address)) = (load.kind, load.a) else { return None };
        let is_own = self.func.as_inst(value).is_some_and(|inst| self.func[inst].opcode == Opcode::Load);
        (is_own && u32::from(load.size) == size && self.body.addresses[address as usize].segment == 0).then_some(load.a)
    }

    /// Selects `memcpy`, `memmove` or `memset`. Gives false for what it leaves to a helper.
    pub(super) fn bulk(&mut self, opcode: Opcode, args: &[Value], flags: Flags) -> Outcome<bool> {
        if args.iter().any(|&arg| matches!(self.func.ty(arg), Type::Ptr(1..))) {
            return Ok(false);
        }
        let (length, is_kept) = (self.value(args[2]), flags.contains(Flags::VOLATILE));
        let Some(size) = self.body.known(length).map(|size| size as u64).filter(|&size| size <= MAX_INLINE) else {
            let (name, source) = match opcode {
                Opcode::MemCopy => ("memcpy", Type::PTR),
                Opcode::MemMove => ("memmove", Type::PTR),
                _ => ("memset", Type::I32),
            };
            let args = self.values(args);
            return self.routine(name, &[Type::PTR, source, Type::I64], Type::Void, &args).map(|_| true);
        };
        let to = self.address_of(args[0]);
        if opcode == Opcode::MemSet {
            let byte = self.value(args[1]);
            self.fill(to, byte, size);
        } else {
            let from = self.address_of(args[1]);
            self.copy_in_line(to, from, size, opcode == Opcode::MemMove, is_kept);
        }
        Ok(true)
    }

    /// Copies any number of bytes between places that do not overlap.
    pub(super) fn copy(&mut self, to: Address, from: Address, size: u64) -> Outcome {
        if size <= MAX_INLINE {
            self.copy_in_line(to, from, size, false, false);
            return Ok(());
        }
        let [to, from] = [to, from].map(|address| {
            let address = self.address(address);
            Operand::Reg(self.in_reg(Operand::Address(address)))
        });
        let args = [to, from, self.integer(size as i64)];
        self.routine("memcpy", &[Type::PTR, Type::PTR, Type::I64], Type::Void, &args).map(drop)
    }

    fn copy_in_line(&mut self, to: Address, from: Address, size: u64, may_overlap: bool, is_kept: bool) {
        let mut loaded = Operands::new();
        if may_overlap {
            loaded.extend(pieces(size).map(|part| self.load_part(part, from.plus(part.offset), is_kept)));
        }
        for (index, part) in pieces(size).enumerate() {
            let value = loaded.get(index).copied();
            let value = value.unwrap_or_else(|| self.load_part(part, from.plus(part.offset), is_kept));
            self.store_part(part, to.plus(part.offset), value);
        }
    }

    fn fill(&mut self, to: Address, byte: Operand, size: u64) {
        let byte = self.extend(byte, 8, false);
        let word = self.scale(byte, u64::MAX / 255);
        let vector = match self.body.known(word) {
            Some(word) if size >= 16 => Op::of(Kind::Copy, self.splat(64, word as u64)),
            _ => Op::of(Kind::Unary(encoder!(pshufd_a(reg, xm, u8))), self.bits_to_sse(32, word)),
        };
        let vector = self.sse(vector);
        pieces(size)
            .for_each(|part| self.store_part(part, to.plus(part.offset), if part.is_sse { vector } else { word }));
    }

    pub(super) fn alloca(&mut self, size: Operand, align: Align) -> Operand {
        self.make_dynamic();
        self.general(Op::of(Kind::Alloca, size).with(align.bytes().clamp(STACK_ALIGN, 1 << 30) as i32).kept(), 64)
    }

    pub(super) fn make_dynamic(&mut self) {
        (self.body.needs.is_dynamic, self.body.needs.has_frame_pointer) = (true, true);
    }
}

/// Pieces of one size each that cover `size` bytes. The last may overlap the one before.
fn pieces(size: u64) -> impl Iterator<Item = Part> {
    let step = 1 << size.clamp(1, 16).ilog2();
    (0..size).step_by(step as usize).map(move |start| {
        let len = (size - start).next_power_of_two().min(step);
        Part { is_sse: len == 16, bits: 8 * len as u32, offset: start.min(size - len) }
    })
}
