//! Making a slot's accesses use its pieces.

use samovar_ir::{Access, Align, Builder, Constant, Detail, Editor, Inst, InstData, Opcode, SlotData, Type, Value};

use super::layout::{Layout, Piece, Touch, covered};
use crate::analysis::{Address, Base};
use crate::memory::bytes;

/// A piece's share in one access.
struct Part {
    /// How far into the access it lies.
    offset: u64,
    size: u64,
    ty: Option<Type>,
    slot: Value,
    align: Align,
}

/// Gives each piece a slot of its own, in place of `slot`. Gives the slots that may now be split further.
pub fn cut(func: &mut Editor, slot: Value, layout: &Layout, pieces: &[Piece]) -> Vec<Value> {
    let whole = func[func.as_slot(slot).expect("the value is a slot's address")];
    let size = |piece: &Piece| piece.bytes.end - piece.bytes.start;
    let align = |piece: &Piece| piece.ty.map_or(whole.align.at_offset(piece.bytes.start as i64), Type::align);
    let slots: Vec<Value> =
        pieces.iter().map(|piece| func.add_slot(SlotData { size: size(piece), align: align(piece) })).collect();
    let mut again: Vec<Value> =
        pieces.iter().zip(&slots).filter(|(piece, _)| piece.ty.is_none()).map(|(_, &slot)| slot).collect();
    for touch in &layout.touches {
        let part = |index: usize| {
            let piece = &pieces[index];
            let offset = piece.bytes.start - touch.bytes.start;
            Part { offset, size: size(piece), ty: piece.ty, slot: slots[index], align: align(piece) }
        };
        again.extend(partner(func, touch));
        rewrite_touch(func, touch, &covered(pieces, &touch.bytes).map(part).collect::<Vec<_>>());
    }
    for &marker in &layout.markers {
        let opcode = func[marker].opcode;
        slots.iter().for_each(|&slot| _ = func.before(marker).add(InstData::new(opcode, Type::Void, &[slot])));
    }
    layout.markers.iter().chain(&layout.offsets).for_each(|&inst| func.remove(inst));
    again
}

/// The slot at the other end of a copy.
fn partner(func: &Editor, touch: &Touch) -> Option<Value> {
    let data = Some(&func[touch.inst]).filter(|data| matches!(data.detail, Detail::Transfer(..)))?;
    let Base::Value(base) = Address::of(func, data.args[1 - touch.operand]).base else { return None };
    func.as_slot(base).map(|_| base)
}

fn rewrite_touch(func: &mut Editor, touch: &Touch, parts: &[Part]) {
    let data = func[touch.inst].clone();
    let at = &mut func.before(touch.inst);
    if data.opcode == Opcode::Load {
        let load =
            |part: &Part| (part.offset, at.load(part.ty.expect("loaded bytes have a type"), part.slot, part.align));
        let loaded: Vec<(u64, Value)> = parts.iter().map(load).collect();
        let value = bytes::join(at, &loaded, data.ty);
        return func.replace(touch.inst, value);
    }
    for part in parts {
        let value = match (data.opcode, part.ty) {
            (Opcode::Store, Some(ty)) => bytes::extract(at, data.args[1], part.offset, ty),
            (Opcode::MemSet, Some(ty)) => bytes::repeat(at, data.args[1], ty),
            _ => {
                transfer_part(at, &data, touch.operand, part);
                continue;
            }
        };
        at.store(part.slot, value, part.align);
    }
    func.remove(touch.inst);
}

/// Does what the copy or fill `data`, whose `operand` points into the slot, does to one part.
fn transfer_part(at: &mut Builder, data: &InstData, operand: usize, part: &Part) {
    let size = at.int(Type::I64, part.size.into());
    let Detail::Transfer(access, source_align) = &data.detail else {
        let fill = InstData::new(Opcode::MemSet, Type::Void, &[part.slot, data.args[1], size]);
        at.add(fill.with_detail(Detail::Access(Access::aligned(part.align))));
        return;
    };
    let mut ends = [(part.slot, part.align); 2];
    let far_align = [access.align, *source_align][1 - operand].at_offset(part.offset as i64);
    ends[1 - operand] = (at.offset_by(data.args[1 - operand], part.offset as i64), far_align);
    let [(to, to_align), (from, from_align)] = ends;
    let access = |align| Access { scopes: access.scopes.clone(), ..Access::aligned(align) };
    let copy = match part.ty {
        Some(ty) => {
            let value =
                at.add(InstData::new(Opcode::Load, ty, &[from]).with_detail(Detail::Access(access(from_align))));
            InstData::new(Opcode::Store, Type::Void, &[to, value]).with_detail(Detail::Access(access(to_align)))
        }
        None => InstData::new(Opcode::MemCopy, Type::Void, &[to, from, size])
            .with_detail(Detail::Transfer(access(to_align), from_align)),
    };
    at.add(copy);
}

/// Replaces a load or store of an aggregate or vector by one for each of its members.
pub fn access_members(func: &mut Editor, inst: Inst) {
    let data = func[inst].clone();
    let stored = data.args.get(1).copied();
    let (ty, align) =
        (stored.map_or(data.ty, |value| func.ty(value)), data.access().expect("it accesses memory").align);
    let mut at = func.before(inst);
    let mut whole = at.constant(Constant::Poison(ty));
    for (index, (member, offset)) in (0..).map_while(|index: u32| Some((index, ty.member(index.into())?))) {
        let (address, align) = (at.offset_by(data.args[0], offset as i64), align.at_offset(offset as i64));
        if let Some(stored) = stored {
            let value = if ty.is_aggregate() {
                at.extract(stored, index)
            } else {
                bytes::extract(&mut at, stored, offset, member)
            };
            at.store(address, value, align);
        } else {
            let (value, lane) = (at.load(member, address, align), at.int(Type::I64, index.into()));
            whole = if ty.is_aggregate() {
                at.insert_member(whole, index, value)
            } else {
                at.op(Opcode::InsertLane, &[whole, value, lane])
            };
        }
    }
    if stored.is_some() { func.remove(inst) } else { func.replace(inst, whole) }
}
