//! Variadic arguments, in the x86-64 `va_list`.
//!
//! Every list starts with its registers used up, so all the arguments lie in its overflow area, as on the stack.

use super::{Datum, Machine, Pointer, Stop};
use crate::{Align, Param, Pointee, Type};

/// The size of a `va_list`.
pub(super) const LIST_SIZE: u64 = 24;
/// Where a `va_list` keeps the address of the next argument in memory.
const NEXT_ARGUMENT: u64 = 8;
/// The first two fields of a `va_list`, once all six integer and eight vector registers are used.
const NO_REGISTERS_LEFT: u64 = 48 | 176 << 32;

impl Machine<'_> {
    pub(super) fn lay_out_varargs(&mut self, params: &[Param], args: &[Datum]) -> Result<Pointer, Stop> {
        let (mut size, mut area_align) = (0, Align::new(16));
        let mut place = |param: &Param| {
            let (ty, align) = match param.pointee {
                Some(Pointee::ByVal(ty)) => (ty, param.align.unwrap_or(ty.align())),
                _ => (param.ty, param.ty.align()),
            };
            let offset = align.round_up(size);
            (size, area_align) = (Align::new(8).round_up(offset.saturating_add(ty.size())), area_align.max(align));
            offset
        };
        let offsets: Vec<u64> = params.iter().map(&mut place).collect();
        let area = self.allocate_in_frame(size, area_align)?;
        for ((param, arg), offset) in params.iter().zip(args).zip(offsets) {
            match param.pointee {
                Some(Pointee::ByVal(ty)) => self.copy(area.plus(offset), Pointer::of(arg)?, ty.size(), false)?,
                _ => self.store(area.plus(offset), arg, param.ty, Align::BYTE)?,
            }
        }
        Ok(area)
    }

    pub(super) fn start_varargs(&mut self, list: Pointer) -> Result<(), Stop> {
        let area = self.top().varargs;
        self.store(list, &Datum::word(NO_REGISTERS_LEFT), Type::I64, Align::BYTE)?;
        self.store(list.plus(NEXT_ARGUMENT), &area.into(), Type::PTR, Align::BYTE)?;
        self.store(list.plus(NEXT_ARGUMENT + 8), &area.into(), Type::PTR, Align::BYTE)
    }

    /// Takes the next argument, a scalar of type `ty`, from the `va_list` at `list`.
    pub fn next_vararg(&mut self, list: Pointer, ty: Type) -> Result<Datum, Stop> {
        let next = Pointer::of(&self.load(list.plus(NEXT_ARGUMENT), Type::PTR, Align::BYTE)?)?;
        let at = next.plus(ty.align().round_up(next.address) - next.address);
        self.store(list.plus(NEXT_ARGUMENT), &at.plus(ty.size().max(8)).into(), Type::PTR, Align::BYTE)?;
        self.load(at, ty, Align::BYTE)
    }
}
