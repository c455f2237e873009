//! Where arguments and results go: the C convention of x86-64, as LLVM applies it to any signature.
//!
//! A value is passed as *pieces*: each scalar of an aggregate, and each limb of a wide integer, in turn.

use samovar_ir::{Convention, FloatKind, Param, ParamFlags, Pointee, Signature, Type};
use smallvec::SmallVec;

use super::floats::F80;
use super::memory::STACK_ALIGN;
use super::values::{Form, Operands, form, is_packed, members};
use super::{MAX_FRAME, Outcome, Selector, unsupported};
use crate::machine::Operand;
use crate::x86::{ARGUMENT_REGS, R10, RAX, RCX, RDX, Reg, XMM0};

/// `coldcc`, `preserve_mostcc` and `preserve_allcc`, which differ from C's only in that the callee preserves more.
const PRESERVING: [Convention; 3] = [Convention(9), Convention(14), Convention(15)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// At that offset among the arguments on the stack.
    Stack(i32),
    /// On the x87 stack.
    X87,
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub ty: Type,
    pub place: Place,
}

pub type Pieces = SmallVec<[Piece; 8]>;

/// The registers and the stack that the arguments so far take.
#[derive(Clone, Copy, Default)]
pub struct Taken {
    pub general: u8,
    pub sse: u8,
    pub stack: u64,
}

pub fn check_convention(signature: &Signature, is_call: bool) -> Outcome {
    match signature.convention {
        Convention::C | Convention::FAST => Ok(()),
        convention if is_call && PRESERVING.contains(&convention) => Ok(()),
        Convention(number) => unsupported(format!("it uses calling convention {number}")),
    }
}

/// Visits the type of each piece of `ty`.
fn for_each_piece(ty: Type, visit: &mut dyn FnMut(Type)) -> Outcome {
    match ty {
        Type::Void => {}
        Type::Int(bits @ 65..) => (0..bits.div_ceil(64)).for_each(|_| visit(Type::I64)),
        Type::Array(_) | Type::Struct(_) => members(ty).try_for_each(|(ty, _)| for_each_piece(ty, visit))?,
        Type::Vector(lane, 1) if matches!(*lane, Type::Int(8..=64) | Type::Ptr(_) | Type::F32 | Type::F64) => {
            visit(*lane)
        }
        // How any other vector is passed depends on the extensions that each side was compiled for.
        Type::Vector(_, lanes)
            if !(is_packed(ty) && ty.bits() <= 128 && (lanes.is_power_of_two() || ty.bits() == 96 && lanes == 3)) =>
        {
            return unsupported(format!("it passes a vector of type {ty}"));
        }
        _ => visit(ty),
    }
    Ok(())
}

impl Taken {
    /// Adds the pieces of the next argument. One that is copied has a single piece, at the start of the copy.
    pub fn argument(&mut self, param: &Param, pieces: &mut Pieces) -> Outcome {
        let ty = param.ty;
        if let Some(Pointee::ByVal(copied)) = param.pointee {
            let align = param.align.unwrap_or(copied.align()).bytes();
            if align > STACK_ALIGN || copied.size() > MAX_FRAME || self.stack > MAX_FRAME {
                return unsupported("it passes a copy that is too large, or aligned too strictly");
            }
            pieces.push(Piece { ty, place: self.on_stack(copied.size(), align) });
        } else if param.flags.intersects(ParamFlags::SWIFTSELF | ParamFlags::SWIFTASYNC) {
            return unsupported("it passes a context of Swift's");
        } else if param.flags.contains(ParamFlags::NEST) {
            pieces.push(Piece { ty, place: Place::Reg(R10) });
        } else if ty == Type::Int(128) && usize::from(self.general) + 2 > ARGUMENT_REGS.len() {
            pieces.extend([16, 8].map(|align| Piece { ty: Type::I64, place: self.on_stack(8, align) }));
        } else if matches!(ty, Type::Ptr(_) | Type::Int(..=64)) {
            pieces.push(self.piece(ty));
        } else {
            for_each_piece(ty, &mut |ty| pieces.push(self.piece(ty)))?;
        }
        Ok(())
    }

    #[inline]
    fn piece(&mut self, ty: Type) -> Piece {
        let place = match form(ty) {
            Form::Bits(..=64) if let Some(&reg) = ARGUMENT_REGS.get(usize::from(self.general)) => {
                self.general += 1;
                Place::Reg(reg)
            }
            Form::Sse(_) if self.sse < 8 => {
                self.sse += 1;
                Place::Reg(XMM0 + self.sse - 1)
            }
            _ if ty.lanes().is_some() || ty.bits() > 64 => self.on_stack(16, 16),
            _ => self.on_stack(8, 8),
        };
        Piece { ty, place }
    }

    fn on_stack(&mut self, size: u64, align: u64) -> Place {
        let start = self.stack.next_multiple_of(align.max(8));
        self.stack = start + size.max(1).next_multiple_of(8);
        Place::Stack(start as i32)
    }
}

/// The pieces of a result. `None` if it does not fit the registers: the caller then passes its address first.
#[inline]
pub fn result_pieces(ty: Type) -> Outcome<Option<SmallVec<[Piece; 1]>>> {
    let (mut pieces, mut fits) = (SmallVec::new(), true);
    match ty {
        Type::Void => return Ok(Some(pieces)),
        Type::Int(..=64) | Type::Ptr(_) => return Ok(Some([Piece { ty, place: Place::Reg(RAX) }].into())),
        _ => {}
    }
    let (mut general, mut sse, mut x87) = ([RAX, RDX, RCX].into_iter(), 0, 0..2);
    for_each_piece(ty, &mut |ty| {
        let most_sse = if ty.lanes().is_some() { 4 } else { 2 };
        let place = match ty {
            Type::Int(_) | Type::Ptr(_) => general.next().map(Place::Reg),
            _ if ty != F80 && sse < most_sse => {
                sse += 1;
                Some(Place::Reg(XMM0 + sse - 1))
            }
            Type::Float(FloatKind::F32 | FloatKind::F64 | FloatKind::F80) => x87.next().map(|_| Place::X87),
            _ => None,
        };
        fits &= place.is_some();
        pieces.extend(place.map(|place| Piece { ty, place }));
    })?;
    Ok(fits.then_some(pieces))
}

impl Selector<'_> {
    /// Adds the operand for each piece of a value that is passed as `param`.
    pub(super) fn take_apart(&mut self, param: &Param, value: Operand, pieces: &mut Operands) {
        let is_signed = param.flags.contains(ParamFlags::SIGNEXT);
        match param.ty {
            Type::Void => {}
            Type::Int(bits) if bits != 32 && (is_signed || param.flags.contains(ParamFlags::ZEROEXT)) => {
                pieces.extend(self.limbs(value, bits, is_signed));
            }
            Type::Int(65..) => pieces.extend(self.parts(value)),
            ty if ty.is_aggregate() => {
                for ((ty, _), member) in members(ty).zip(self.parts(value)) {
                    self.take_apart(&Param::new(ty), member, pieces);
                }
            }
            _ => pieces.push(value),
        }
    }

    /// The value of type `ty` that has the next of `pieces`.
    pub(super) fn put_together(&mut self, ty: Type, pieces: &mut dyn Iterator<Item = Operand>) -> Operand {
        let parts: Operands = match ty {
            Type::Void => return Operand::None,
            Type::Int(bits @ 65..) => pieces.take(bits.div_ceil(64) as usize).collect(),
            _ if ty.is_aggregate() => members(ty).map(|(ty, _)| self.put_together(ty, pieces)).collect(),
            _ => return pieces.next().expect("each piece has an operand"),
        };
        self.group(&parts)
    }
}
