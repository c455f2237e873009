//! Which slots can share a place in the frame, because their lifetimes never overlap.
//!
//! A slot with a `lifetime.start` is in use from there to a `lifetime.end`; any other is always in use. Two slots
//! conflict if one starts where the other may be in use.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::Order;
use crate::{Block, Function, Opcode, Slot, SlotData};

/// Only this many slots, the largest, may share. That keeps the work linear in the size of the function.
const MAX_SHARING: usize = 2048;

/// The places of a frame, and the one that each slot is in.
#[derive(Clone, Debug, Default)]
pub struct FrameLayout {
    places: Vec<SlotData>,
    place_of: Vec<u32>,
}

/// A lifetime marker: its slot, and whether it is a start.
type Marker = (Slot, bool);

impl FrameLayout {
    /// Lays out the slots of `func`.
    pub fn new(func: &Function) -> FrameLayout {
        let mut layout = FrameLayout { places: Vec::new(), place_of: vec![u32::MAX; func.slots().len()] };
        if func.slots().len() > 1 {
            layout.share(func);
        }
        for slot in func.slots() {
            if layout.place_of[slot.index()] == u32::MAX {
                layout.place_of[slot.index()] = layout.places.len() as u32;
                layout.places.push(func[slot]);
            }
        }
        layout
    }

    /// The size and alignment of each place. One whose slots are all unused needs no room.
    pub fn places(&self) -> &[SlotData] {
        &self.places
    }

    /// The index of the place at whose start `slot` lies.
    #[inline]
    pub fn place_of(&self, slot: Slot) -> usize {
        self.place_of[slot.index()] as usize
    }

    /// Puts each slot that has a lifetime, largest first, in the first place where it has no conflict.
    fn share(&mut self, func: &Function) {
        let mut markers: Vec<Marker> = Vec::new();
        let mut spans: SecondaryMap<Block, Range<usize>> = SecondaryMap::with_capacity(func.block_limit());
        for block in func.blocks() {
            let first = markers.len();
            let found = func.insts(block).map(|inst| &func[inst]).filter(|data| data.opcode.is_lifetime_marker());
            markers.extend(
                found.filter_map(|data| Some((func.as_slot(data.args[0])?, data.opcode == Opcode::LifetimeStart))),
            );
            spans[block] = first..markers.len();
        }
        let mut slots: Vec<Slot> = markers.iter().filter(|(_, starts)| *starts).map(|&(slot, _)| slot).collect();
        slots.sort_unstable_by_key(|&slot| (Reverse(func[slot].size), slot));
        slots.dedup();
        slots.truncate(MAX_SHARING);
        if slots.len() < 2 {
            return;
        }

        let conflicts = conflicts(func, &slots, |block| &markers[spans[block].clone()]);
        let mut members = BitRows::new(slots.len(), slots.len());
        let mut excluded = BitRows::new(slots.len(), slots.len());
        for (index, &slot) in slots.iter().enumerate() {
            let is_free = |&place: &usize| {
                !excluded.has(place, index)
                    && members.row(place).iter().zip(conflicts.row(index)).all(|(a, b)| a & b == 0)
            };
            let place = (0..self.places.len()).find(is_free).unwrap_or(self.places.len());
            match self.places.get_mut(place) {
                Some(shared) => shared.align = shared.align.max(func[slot].align),
                None => self.places.push(func[slot]),
            }
            members.row_mut(place)[index / 64] |= 1 << (index % 64);
            excluded.add(place, conflicts.row(index));
            self.place_of[slot.index()] = place as u32;
        }
    }
}

/// For each of `slots`, those that may be in use where it starts.
fn conflicts<'a>(func: &Function, slots: &[Slot], markers: impl Fn(Block) -> &'a [Marker]) -> BitRows {
    let mut indices = vec![None; func.slots().len()];
    slots.iter().enumerate().for_each(|(index, slot)| indices[slot.index()] = Some(index));
    let order = Order::new(func);
    let mut conflicts = BitRows::new(slots.len(), slots.len());
    let mut on_entry = BitRows::new(func.block_limit(), slots.len());
    let mut in_use = vec![0; on_entry.width];
    let mut is_stale = true;
    while std::mem::take(&mut is_stale) {
        for &block in order.blocks() {
            in_use.copy_from_slice(on_entry.row(block.index()));
            for &(slot, starts) in markers(block) {
                let Some(index) = indices[slot.index()] else { continue };
                in_use[index / 64] &= !(1 << (index % 64));
                if starts {
                    conflicts.add(index, &in_use);
                    in_use[index / 64] |= 1 << (index % 64);
                }
            }
            for &edge in func.succs(block) {
                is_stale |= on_entry.add(func.target(edge).index(), &in_use) && order.is_retreating(func, edge);
            }
        }
    }
    conflicts
}

/// A matrix of bits.
struct BitRows {
    words: Vec<u64>,
    width: usize,
}

impl BitRows {
    fn new(rows: usize, columns: usize) -> BitRows {
        let width = columns.div_ceil(64);
        BitRows { words: vec![0; rows * width], width }
    }

    fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.width..][..self.width]
    }

    fn row_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.words[row * self.width..][..self.width]
    }

    fn has(&self, row: usize, column: usize) -> bool {
        self.row(row)[column / 64] >> (column % 64) & 1 != 0
    }

    /// Sets `bits` in `row`, and says whether any was new.
    fn add(&mut self, row: usize, bits: &[u64]) -> bool {
        let mut new = 0;
        for (word, bits) in self.row_mut(row).iter_mut().zip(bits) {
            new |= bits & !*word;
            *word |= bits;
        }
        new != 0
    }
}
