//! Moving bytes between packed vectors: shuffles, insertions, and changes of lane width.

use samovar_ir::{Constant, Detail, InstData, Type};

use super::Selector;
use super::values::Operands;
use crate::machine::{Kind, Op, Operand};

/// Where a byte of a result comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Any,
    Zero,
    /// That byte of an SSE register.
    Byte(Operand, u8),
}

/// The byte at `index` of a vector in these registers.
fn byte(parts: &[Operand], index: usize) -> Source {
    Source::Byte(parts[index / 16], (index % 16) as u8)
}

impl Selector<'_> {
    /// A `shuffle`, or an `insertlane` at a constant index.
    pub(super) fn shuffle(&mut self, data: &InstData, args: &[Operand]) -> Option<Operand> {
        let (from, size) = (self.func.ty(data.args[0]), data.ty.lane().store_size() as usize);
        let count = from.member_count() as usize;
        let (mask, second): (Vec<Option<usize>>, _) = match &data.detail {
            Detail::Mask(mask) => (mask.iter().map(|lane| lane.map(|lane| lane as usize)).collect(), args[1]),
            _ => {
                let index = self.func.as_constant(data.args[2])?.unsigned()?;
                let lane = if from.lane().is_float() { args[1] } else { self.bits_to_sse(8 * size as u32, args[1]) };
                ((0..count).map(|at| Some(if at as u128 == index { count } else { at })).collect(), lane)
            }
        };
        let inputs = [(0, args[0]), (1, second)].map(|(index, operand)| {
            let constant = self.func.as_constant(data.args[index]);
            (!matches!(constant, Some(Constant::Undef(_) | Constant::Poison(_)))).then(|| self.parts(operand))
        });
        self.permute(mask.len() * size, |index| {
            let lane = mask[index / size].and_then(|lane| Some((inputs[lane / count].as_ref()?, lane % count)));
            lane.map_or(Source::Any, |(parts, lane)| byte(parts, lane * size + index % size))
        })
    }

    /// Truncates or extends each lane.
    pub(super) fn resize_lanes(&mut self, is_signed: bool, from: Type, to: Type, value: Operand) -> Option<Operand> {
        let ([old, new], parts) = ([from, to].map(|ty| ty.lane().store_size() as usize), self.parts(value));
        let signs = match is_signed {
            true => {
                let encode = crate::x86::sized(sse!([pcmpgtb_a, pcmpgtw_a, pcmpgtd_a, pcmpgtq_a]), old as u8);
                let zero = self.splat(8, 0);
                parts.iter().map(|&part| self.binary(encode, zero, part)).collect()
            }
            false => Operands::new(),
        };
        self.permute(to.store_size() as usize, |index| match (index / new * old, index % new) {
            (lane, within) if within < old => byte(&parts, lane + within),
            (lane, _) if is_signed => byte(&signs, lane),
            _ => Source::Zero,
        })
    }

    /// Gives each of the `count` lanes of a mask `to` bytes in place of `from`.
    pub(super) fn spread(&mut self, mask: Operand, from: usize, to: usize, count: usize) -> Option<Operand> {
        let parts = self.parts(mask);
        self.permute(count * to, |index| byte(&parts, index / to * from + index % to % from))
    }

    fn permute(&mut self, len: usize, source: impl Fn(usize) -> Source) -> Option<Operand> {
        let bytes =
            |start: usize| std::array::from_fn(|at| if start + at < len { source(start + at) } else { Source::Any });
        let parts = (0..len).step_by(16).map(|start| self.gather(bytes(start))).collect::<Option<Operands>>()?;
        Some(self.whole(&parts))
    }

    /// One register with these bytes.
    fn gather(&mut self, bytes: [Source; 16]) -> Option<Operand> {
        if let Some(result) = self.gather_words(&bytes) {
            return Some(result);
        }
        self.features.ssse3.then_some(())?;
        let mut inputs = Operands::new();
        for source in bytes {
            if let Source::Byte(input, _) = source
                && !inputs.contains(&input)
            {
                inputs.push(input);
            }
        }
        for input in &mut inputs {
            // An index with its top bit set gives zero.
            let indices = bytes.map(|source| match source {
                Source::Byte(from, index) if from == *input => index,
                _ => 0x80,
            });
            let indices = self.sse_constant(indices);
            *input = self.binary(sse!(pshufb_a), *input, indices);
        }
        let all = inputs.into_iter().reduce(|all, part| self.binary(sse!(por_a), all, part));
        Some(all.unwrap_or_else(|| self.splat(8, 0)))
    }

    /// The same, if each half of the result is whole 32-bit words of one register.
    fn gather_words(&mut self, bytes: &[Source; 16]) -> Option<Operand> {
        let (mut halves, mut words) = ([None; 2], [None; 4]);
        for (at, &source) in bytes.iter().enumerate().filter(|&(_, &source)| source != Source::Any) {
            let Source::Byte(input, index) = source else { return None };
            let fits = usize::from(index % 4) == at % 4
                && *halves[at / 8].get_or_insert(input) == input
                && *words[at / 4].get_or_insert(index / 4) == index / 4;
            fits.then_some(())?;
        }
        let (low, high) = (halves[0].or(halves[1])?, halves[1].or(halves[0])?);
        let order = (0..4).map(|at| i32::from(words[usize::from(at)].unwrap_or(at)) << (2 * at)).sum();
        let op = match order {
            _ if low != high => {
                Op::new(Kind::Binary { encode: encoder!(shufps_a(reg, xm, u8)), commutes: false }, low, high)
            }
            0b11_10_01_00 => return Some(low),
            _ => Op::of(Kind::Unary(encoder!(pshufd_a(reg, xm, u8))), low),
        };
        Some(self.sse(op.with(order)))
    }
}
