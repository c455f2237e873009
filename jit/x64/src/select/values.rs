//! How a value of each type is held.
//!
//! Whatever fits one register is one operand, and bits above its width are arbitrary. Anything larger is a group.

use samovar_ir::{Constant, Def, EntityRef, FloatKind, Symbol, Type, Value, fold};
use smallvec::SmallVec;

use super::{Outcome, Selector, unsupported};
use crate::machine::{Address, Base, Kind, Op, Operand};

/// The most bytes or members in a value. Larger ones are left to LLVM.
const MAX_SIZE: u64 = 4096;
/// The furthest from a near symbol that an address is taken to be near too.
pub const NEAR_OFFSET: i64 = 1 << 24;

pub type Operands = SmallVec<[Operand; 8]>;

/// How a value is held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// That many bits in a general register, or in a group of them from the lowest up.
    ///
    /// Pointers, `f80`, and the vectors whose lanes SSE does not know are held as the integer of the same bits.
    Bits(u32),
    /// That many bytes in an SSE register, or in a group of them.
    Sse(u32),
    /// A group with an operand for each member.
    Aggregate,
}

#[inline(always)]
pub fn form(ty: Type) -> Form {
    match ty {
        Type::Int(bits) => Form::Bits(bits),
        Type::PTR => Form::Bits(64),
        _ => other_form(ty),
    }
}

fn other_form(ty: Type) -> Form {
    match ty {
        Type::Float(FloatKind::F80) => Form::Bits(80),
        Type::Float(kind) => Form::Sse(kind.bits() / 8),
        Type::Vector(lane, 1) => form(*lane),
        Type::Vector(..) if is_packed(ty) => Form::Sse(ty.store_size() as u32),
        Type::Array(_) | Type::Struct(_) => Form::Aggregate,
        _ => Form::Bits(ty.bits() as u32),
    }
}

/// Whether `ty` is a vector whose lanes SSE knows.
pub fn is_packed(ty: Type) -> bool {
    let is_known = |lane: Type| matches!(lane, Type::Int(8 | 16 | 32 | 64) | Type::Ptr(_) | Type::F32 | Type::F64);
    matches!(ty, Type::Vector(lane, 2..) if is_known(*lane))
}

pub fn check_size(ty: Type) -> Outcome {
    if ty.size().max(count_members(ty)) > MAX_SIZE {
        return unsupported(format!("a value of type {ty} is too large"));
    }
    Ok(())
}

fn count_members(ty: Type) -> u64 {
    match ty {
        Type::Array(array) => array.len.saturating_mul(count_members(array.element).saturating_add(1)),
        Type::Struct(structure) => {
            structure.fields.iter().fold(0, |sum, &field| sum.saturating_add(count_members(field)).saturating_add(1))
        }
        _ => 0,
    }
}

/// The type and offset of each member of an aggregate.
pub fn members(ty: Type) -> impl Iterator<Item = (Type, u64)> {
    (0..).map_while(move |index| ty.member(index))
}

/// What one register holds of a value.
#[derive(Clone, Copy)]
pub struct Part {
    pub is_sse: bool,
    pub bits: u32,
    /// Where it is in memory.
    pub offset: u64,
}

impl Selector<'_> {
    /// The operand for `value`. This may add an operation, which keeps the flags only if its registers are not spilled.
    #[inline(always)]
    pub(super) fn value(&mut self, value: Value) -> Operand {
        match self.held(value) {
            Operand::Address(index) => self.computed(index),
            operand => operand,
        }
    }

    #[inline(never)]
    fn computed(&mut self, index: u32) -> Operand {
        let (address, needs_code) = (Operand::Address(index), self.body.addresses[index as usize].has_registers());
        if needs_code { self.general(Op::of(Kind::Copy, address), 64) } else { address }
    }

    /// The same, but an address that is left to its users stays as it is.
    #[inline]
    pub(super) fn held(&mut self, value: Value) -> Operand {
        match self.tables.values[value.index()] {
            Operand::None => self.first_use(value),
            operand => operand,
        }
    }

    #[inline]
    pub(super) fn values(&mut self, values: &[Value]) -> Operands {
        let mut operands = Operands::new();
        values.iter().for_each(|&value| operands.push(self.value(value)));
        operands
    }

    #[inline(never)]
    fn first_use(&mut self, value: Value) -> Operand {
        let operand = match self.func.def(value) {
            Def::Constant(constant) => self.constant(constant),
            Def::Slot(slot) => self.slot(slot),
            _ => unreachable!("{value} is defined before it is used"),
        };
        self.tables.values[value.index()] = operand;
        operand
    }

    /// The registers of a block parameter, which an edge may need before its block is reached.
    pub(super) fn param(&mut self, param: Value) -> Operand {
        if self.tables.values[param.index()] == Operand::None {
            self.tables.values[param.index()] =
                self.build(self.func.ty(param), 0, &mut |this, part| Operand::Reg(this.new_reg(part.is_sse, 64)));
        }
        self.tables.values[param.index()]
    }

    /// Makes the start of the current block the definition of a parameter.
    pub(super) fn define_here(&mut self, operand: Operand) {
        match operand {
            Operand::Reg(reg) => self.body.virtuals[reg as usize].defined = self.body.ops.len() as u32 - 1,
            group => self.parts(group).into_iter().for_each(|part| self.define_here(part)),
        }
    }

    /// A value of type `ty` at `offset`, with each part from `make`.
    pub(super) fn build(&mut self, ty: Type, offset: u64, make: &mut dyn FnMut(&mut Self, Part) -> Operand) -> Operand {
        let (is_sse, bits, step) = match form(ty) {
            Form::Bits(bits) => (false, bits, 64),
            Form::Sse(bytes) => (true, 8 * bytes, 128),
            Form::Aggregate => {
                let parts: Operands = members(ty).map(|(ty, start)| self.build(ty, offset + start, make)).collect();
                return self.group(&parts);
            }
        };
        let part = |start: u32| Part { is_sse, bits: step.min(bits - start), offset: offset + u64::from(start / 8) };
        if bits <= step {
            return make(self, part(0));
        }
        let parts: Operands = (0..bits).step_by(step as usize).map(|start| make(self, part(start))).collect();
        self.group(&parts)
    }

    /// The operands of `operand` that are not groups, in the order in which [`build`](Self::build) makes them.
    pub(super) fn leaves(&self, operand: Operand, leaves: &mut Operands) {
        match operand {
            Operand::Group(..) => self.body.members(operand).iter().for_each(|&member| self.leaves(member, leaves)),
            leaf => leaves.push(leaf),
        }
    }

    pub(super) fn group(&mut self, members: &[Operand]) -> Operand {
        let start = self.body.operands.len() as u32;
        self.body.operands.extend(members);
        Operand::Group(members.len() as u16, start)
    }

    /// The number or vector that these registers hold.
    pub(super) fn whole(&mut self, parts: &[Operand]) -> Operand {
        if let &[only] = parts { only } else { self.group(parts) }
    }

    /// The members of a group, or else the one operand.
    pub(super) fn parts(&self, operand: Operand) -> Operands {
        let is_group = matches!(operand, Operand::Group(..));
        Operands::from_slice(if is_group { self.body.members(operand) } else { std::slice::from_ref(&operand) })
    }

    /// Applies `combine` to the matching parts of two values.
    pub(super) fn zip(
        &mut self,
        a: Operand,
        b: Operand,
        mut combine: impl FnMut(&mut Self, Operand, Operand) -> Operand,
    ) -> Operand {
        if !matches!(a, Operand::Group(..)) {
            return combine(self, a, b);
        }
        let parts: Operands = self.parts(a).into_iter().zip(self.parts(b)).map(|(a, b)| combine(self, a, b)).collect();
        self.group(&parts)
    }

    #[inline]
    pub(super) fn integer(&mut self, value: i64) -> Operand {
        i32::try_from(value).map(Operand::Imm).unwrap_or_else(|_| {
            self.body.integers.push(value);
            Operand::Wide(self.body.integers.len() as u32 - 1)
        })
    }

    /// `value` as an integer of `bits` bits.
    pub(super) fn number(&mut self, bits: u32, value: i128) -> Operand {
        let limb = |index: u32| (value >> (64 * index).min(127)) as i64;
        let limbs: Operands = (0..bits.div_ceil(64)).map(|index| self.integer(limb(index))).collect();
        self.whole(&limbs)
    }

    pub(super) fn constant(&mut self, constant: &Constant) -> Operand {
        match (constant, form(constant.ty())) {
            (&Constant::Bits(_, value), Form::Bits(1)) => Operand::Imm(value as i32),
            (&Constant::Bits(_, value), Form::Bits(bits @ ..=64)) => {
                self.integer((value as i64) << (64 - bits) >> (64 - bits))
            }
            (&Constant::Bits(_, value), Form::Sse(_)) => self.sse_constant(value.to_le_bytes()),
            (&Constant::Address(symbol, offset), _) => self.symbol(symbol, offset),
            (Constant::Members(_, members), Form::Aggregate) => {
                let members: Operands = members.iter().map(|member| self.constant(member)).collect();
                self.group(&members)
            }
            (Constant::Members(_, lanes), _) if lanes.len() == 1 => self.constant(&lanes[0]),
            (Constant::Members(_, lanes), Form::Sse(_)) if lanes[0].ty() == Type::PTR => {
                let chunks: Operands = lanes.chunks(2).map(|pair| self.pointers(pair)).collect();
                self.whole(&chunks)
            }
            (Constant::Undef(ty) | Constant::Poison(ty) | Constant::Zero(ty), _) => self.zero(*ty),
            _ => {
                let bytes = fold::to_bytes(constant).expect("it is small, and holds no address");
                self.build(constant.ty(), 0, &mut |this, part| {
                    let (mut image, len) = ([0; 16], part.bits.div_ceil(8) as usize);
                    image[..len].copy_from_slice(&bytes[part.offset as usize..][..len]);
                    if part.is_sse { this.sse_constant(image) } else { this.integer(i128::from_le_bytes(image) as i64) }
                })
            }
        }
    }

    pub(super) fn zero(&mut self, ty: Type) -> Operand {
        self.build(ty, 0, &mut |this, part| if part.is_sse { this.sse_constant([0; 16]) } else { Operand::Imm(0) })
    }

    fn symbol(&mut self, symbol: Symbol, offset: i64) -> Operand {
        if (-NEAR_OFFSET..NEAR_OFFSET).contains(&offset) && (self.target.is_near)(symbol) {
            return Operand::Address(self.address(Address::new(Base::Symbol(symbol), offset as i32)));
        }
        self.pointers(&[Constant::Address(symbol, offset)])
    }

    /// One or two pointers in the pool.
    fn pointers(&mut self, pointers: &[Constant]) -> Operand {
        let start = self.pool_pointers(pointers);
        self.at(Address::new(Base::Pool, start))
    }

    pub(super) fn pool_pointers(&mut self, pointers: &[Constant]) -> i32 {
        let start = self.body.pool.len();
        self.body.pool.resize(start + 16, 0);
        for (pointer, place) in pointers.iter().zip([start, start + 8]) {
            match *pointer {
                Constant::Address(symbol, offset) => self.body.pool_symbols.push((place as u32, symbol, offset)),
                Constant::Bits(_, bits) => self.body.pool[place..][..8].copy_from_slice(&(bits as u64).to_le_bytes()),
                _ => {}
            }
        }
        start as i32
    }

    pub(super) fn sse_constant(&mut self, bytes: [u8; 16]) -> Operand {
        const REACH: usize = 8;
        let first_plain = self.body.pool_symbols.last().map_or(0, |&(place, ..)| place as usize / 16 + 1);
        let entries = self.body.pool.as_chunks::<16>().0.iter().enumerate().skip(first_plain);
        let known = entries.rev().take(REACH).find(|(_, entry)| **entry == bytes).map(|(index, _)| 16 * index);
        let start = known.unwrap_or_else(|| {
            self.body.pool.extend(bytes);
            self.body.pool.len() - 16
        });
        self.at(Address::new(Base::Pool, start as i32))
    }

    /// An SSE constant with `value` in each lane of `bits` bits.
    pub(super) fn splat(&mut self, bits: u32, value: u64) -> Operand {
        self.sse_constant(std::array::from_fn(|index| value.to_le_bytes()[index % (bits as usize / 8)]))
    }

    #[inline]
    pub(super) fn address(&mut self, address: Address) -> u32 {
        self.body.addresses.push(address);
        self.body.addresses.len() as u32 - 1
    }

    /// What is at `address`.
    #[inline]
    pub(super) fn at(&mut self, address: Address) -> Operand {
        Operand::Memory(self.address(address))
    }

    /// The virtual register that holds `operand`, which is not for SSE.
    #[inline]
    pub(super) fn in_reg(&mut self, operand: Operand) -> u32 {
        if let Operand::Reg(reg) = operand {
            return reg;
        }
        self.general(Op::of(Kind::Copy, operand), 64);
        self.body.virtuals.len() as u32 - 1
    }
}
