//! How a slot is accessed, and the pieces that follow from that.

use std::ops::Range;

use samovar_ir::{Detail, Editor, Effects, Function, Inst, Opcode, Type, User, Value};

use crate::Limits;
use crate::analysis::constant_length;
use crate::memory::bytes::{WIDEST, int_of, is_plain};

/// One instruction's access to a slot.
pub struct Touch {
    pub inst: Inst,
    pub bytes: Range<u64>,
    /// The operand that points into the slot.
    pub operand: usize,
    /// What is loaded or stored; `None` for a copy or fill.
    pub ty: Option<Type>,
}

/// Every use of a slot.
#[derive(Default)]
pub struct Layout {
    pub touches: Vec<Touch>,
    pub markers: Vec<Inst>,
    /// The instructions that compute addresses in it.
    pub offsets: Vec<Inst>,
}

/// Bytes that every access covers wholly or not at all.
pub struct Piece {
    pub bytes: Range<u64>,
    /// The type that they will be promoted as; `None` if they stay in memory.
    pub ty: Option<Type>,
}

/// What to do with a slot, and roughly how many instructions that adds.
pub enum Plan {
    Leave,
    /// First make these loads and stores access each member or lane apart.
    Expand(Vec<Inst>, usize),
    Cut(Layout, Vec<Piece>, usize),
}

/// Which of `pieces` lie in `bytes`.
pub fn covered(pieces: &[Piece], bytes: &Range<u64>) -> Range<usize> {
    let position = |offset: u64| pieces.partition_point(|piece| piece.bytes.start < offset);
    position(bytes.start)..position(bytes.end)
}

impl Layout {
    /// The uses of the slot at `slot`, or why it cannot be split.
    pub fn of(func: &Editor, slot: Value) -> Result<Layout, &'static str> {
        let size = func[func.as_slot(slot).expect("the value is a slot's address")].size;
        let (mut layout, mut pending) = (Layout::default(), vec![(slot, 0i64)]);
        while let Some((pointer, offset)) = pending.pop() {
            for user in func.users(pointer) {
                let User::Inst(inst) = user else { return Err("its address meets others") };
                match (func[inst].opcode, &func[inst].detail) {
                    (Opcode::LifetimeStart | Opcode::LifetimeEnd, _) => layout.markers.push(inst),
                    (Opcode::Offset, &Detail::Scale(scale)) => {
                        let index = func.as_constant(func[inst].args[1]).and_then(|index| index.signed());
                        let index = index.ok_or("it is indexed by a variable")? as i64;
                        pending.push((func.result(inst), offset.wrapping_add(index.wrapping_mul(scale as i64))));
                        layout.offsets.push(inst);
                    }
                    _ => layout.touches.push(touch(func, inst, pointer, offset as u64, size)?),
                }
            }
        }
        layout.touches.sort_by_key(|touch| touch.inst);
        let copies_to_itself = layout.touches.windows(2).any(|pair| pair[0].inst == pair[1].inst);
        if copies_to_itself { Err("it is copied to itself") } else { Ok(layout) }
    }

    /// With `types_untyped`, small pieces that are only copied and filled become integers.
    pub fn plan(self, func: &Function, types_untyped: bool, limits: &Limits) -> Result<Plan, &'static str> {
        let cuts = self.cuts(types_untyped, limits);
        let spans_a_cut = |bytes: &Range<u64>| {
            cuts.get(cuts.partition_point(|&cut| cut <= bytes.start)).is_some_and(|&cut| cut < bytes.end)
        };
        let is_composite = |touch: &&Touch| {
            touch.ty.is_some_and(|ty| {
                ty.is_aggregate() || ty.lanes().is_some() && is_plain(ty) && spans_a_cut(&touch.bytes)
            })
        };
        let wholes: Vec<&Touch> = self.touches.iter().filter(is_composite).collect();
        let members = || wholes.iter().filter_map(|touch| touch.ty).map(|ty| ty.member_count() as usize);
        if cuts.len() > limits.split_pieces || members().any(|count| count > limits.split_pieces / 4) {
            return Err("it has too many fields");
        }
        if !wholes.is_empty() {
            return Ok(Plan::Expand(wholes.iter().map(|touch| touch.inst).collect(), members().sum::<usize>() + 1));
        }
        let pieces = self.pieces(&cuts, types_untyped, limits)?;
        let is_direct = |touch: &Touch| func.as_slot(func[touch.inst].args[touch.operand]).is_some();
        if let [piece] = &pieces[..]
            && self.touches.iter().all(|touch| touch.ty == piece.ty && (piece.ty.is_none() || is_direct(touch)))
            && (piece.ty.is_none() || self.offsets.is_empty())
        {
            return Ok(Plan::Leave);
        }
        let parts: usize =
            self.touches.iter().map(|touch| covered(&pieces, &touch.bytes).len().saturating_sub(1)).sum();
        Ok(Plan::Cut(self, pieces, parts + 1))
    }

    /// The offsets at which pieces start and end, in order.
    fn cuts(&self, types_untyped: bool, limits: &Limits) -> Vec<u64> {
        let mut cuts: Vec<u64> = self.touches.iter().flat_map(|touch| [touch.bytes.start, touch.bytes.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        if let [start, end] = cuts[..]
            && types_untyped
            && end - start <= limits.split_untyped_bytes
            && self.touches.iter().all(|touch| touch.ty.is_none())
        {
            let word_after = |&at: &u64| (at < end).then(|| at + (1 << (end - at).min(8).ilog2()));
            cuts = std::iter::successors(Some(start), word_after).collect();
        }
        cuts
    }

    fn pieces(&self, cuts: &[u64], types_untyped: bool, limits: &Limits) -> Result<Vec<Piece>, &'static str> {
        let mut pieces: Vec<Piece> = cuts.windows(2).map(|pair| Piece { bytes: pair[0]..pair[1], ty: None }).collect();
        let mut is_touched = vec![false; pieces.len()];
        for touch in &self.touches {
            let span = covered(&pieces, &touch.bytes);
            is_touched[span.clone()].fill(true);
            let Some(ty) = touch.ty else { continue };
            if !(is_plain(ty) || ty.is_int()) || ty.lane().store_size() > WIDEST {
                return Err("it is accessed as a type that cannot be taken apart");
            }
            for piece in &mut pieces[span] {
                let own = if piece.bytes == touch.bytes && is_plain(ty) {
                    ty
                } else {
                    int_of(piece.bytes.end - piece.bytes.start)
                };
                piece.ty = piece.ty.into_iter().chain([own]).max_by_key(|&ty| preference(ty));
            }
        }
        if types_untyped && self.touches.iter().all(|touch| touch.ty.is_none()) {
            let is_small =
                cuts.last().zip(cuts.first()).is_some_and(|(end, start)| end - start <= limits.split_untyped_bytes);
            for piece in pieces.iter_mut().filter(|_| is_small) {
                piece.ty =
                    Some(piece.bytes.end - piece.bytes.start).filter(|size| matches!(size, 1 | 2 | 4 | 8)).map(int_of);
            }
        }
        Ok(pieces.into_iter().zip(is_touched).filter(|(_, is_touched)| *is_touched).map(|(piece, _)| piece).collect())
    }
}

/// Of two types for the same bytes, the one that loses less by being cast to the other.
fn preference(ty: Type) -> u32 {
    match ty {
        Type::Vector(_, lanes) => 3 + lanes,
        Type::Ptr(_) => 2,
        Type::Float(_) => 1,
        _ => 0,
    }
}

fn touch(func: &Function, inst: Inst, pointer: Value, start: u64, slot_size: u64) -> Result<Touch, &'static str> {
    let data = &func[inst];
    let ty = match data.opcode {
        Opcode::Load => Some(data.ty),
        Opcode::Store if data.args[1] != pointer => Some(func.ty(data.args[1])),
        Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet if data.args[0] != data.args[1] => None,
        _ => return Err("its address is used"),
    };
    if func.effects(inst).contains(Effects::ORDERED) {
        return Err("it is volatile or atomic");
    }
    let size = ty.map(Type::store_size).or_else(|| constant_length(func, inst)).ok_or("a copy's length varies")?;
    let end = start.checked_add(size).filter(|&end| end <= slot_size).ok_or("it is accessed out of bounds")?;
    Ok(Touch { inst, bytes: start..end, operand: usize::from(data.args[0] != pointer), ty })
}
