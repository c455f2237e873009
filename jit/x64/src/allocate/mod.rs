//! Register allocation: one place for each virtual register, for its whole life.
//!
//! A block parameter and its arguments join in a *web* where their lives do not overlap, so that edges need no moves.
//! Webs then choose in the order of how often they are used. Each position has the set of registers that are busy
//! there, so the free ones are found by a scan over the web's life. A web that lives across calls takes a register
//! that callees preserve; failing that, one that is saved around each call, if that costs less than the stack.

mod lives;
mod webs;

use self::lives::{Life, Lives};
use self::webs::Webs;
use crate::machine::{Body, ENTRY_WEIGHT, NONE, Span};
use crate::x86::{CALLEE_SAVED, R10, RBP, RCX, RDI, RDX, RSI, Reg};

/// `rax`, `r11`, `xmm14` and `xmm15` are the emitter's scratch registers.
const GENERAL: u32 = CALLEE_SAVED | 1 << RCX | 1 << RDX | 1 << RSI | 1 << RDI | 0x300 | 1 << R10;
const SSE: u32 = 0x3fff << 16;
/// The registers that long lives leave alone, since a short one gains more for the room that it takes.
const FOR_SHORT_LIVES: u32 = 1 << RCX | 1 << RDX | 1 << RSI | 0x7 << 16;
/// The most positions in a short life.
const SHORT_LIFE: u32 = 250;
/// The least weight that pays for pushing and popping a register.
const WORTH_SAVING: u64 = ENTRY_WEIGHT as u64;
/// Stack places are shared out 32 at a time, this many times. After that each web gets its own.
const SHARING_ROUNDS: usize = 8;

/// Where a virtual register lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    /// Nowhere, as it is never read.
    None,
    Reg(Reg),
    /// At that offset in the spill area.
    Stack(u32),
}

/// The place of each virtual register, and the tables that are used to find them.
#[derive(Default)]
pub struct Allocation {
    pub locations: Vec<Location>,
    /// For each position, the registers whose values are needed after it.
    pub busy: Vec<u32>,
    /// The registers that the prologue must save.
    pub preserved: u32,
    /// The registers that are saved around some call.
    pub saved_at_calls: u32,
    /// The size of the spill area, a multiple of 16.
    pub spill_size: u32,
    lives: Lives,
    webs: Webs,
    /// The webs, each with its rank in the upper half.
    queue: Vec<u64>,
    spilled: [Vec<u32>; 2],
    busy_places: Vec<u32>,
}

impl Allocation {
    /// Removes the dead operations of `body`, and places the virtual registers of the others.
    pub fn allocate(&mut self, body: &mut Body) {
        reset(&mut self.busy, body.ops.len(), 0);
        reset(&mut self.locations, body.virtuals.len(), Location::None);
        (self.preserved, self.saved_at_calls, self.spill_size) = (0, 0, 0);
        self.lives.find(body, &mut self.busy);
        self.webs.join(body, &mut self.lives);

        let mut queue = std::mem::take(&mut self.queue);
        queue.clear();
        let webs = self.lives.all.iter().zip(0..).filter(|&(life, reg)| life.is_read() && life.web == reg);
        // Lives of about the same weight go in the order of the code, which packs them best.
        queue.extend(webs.map(|(life, reg)| u64::from(!(life.weight as f32).to_bits() >> 22) << 32 | u64::from(reg)));
        queue.sort_unstable();
        let general = if body.needs.has_frame_pointer { GENERAL & !(1 << RBP) } else { GENERAL };
        for web in queue.iter().map(|&entry| entry as u32) {
            let is_sse = body.virtuals[web as usize].is_sse;
            if !self.take_register(body, web, if is_sse { SSE } else { general }) {
                self.spilled[usize::from(is_sse)].push(web);
            }
        }
        self.queue = queue;
        self.place_spills(body, true);
        self.place_spills(body, false);
        self.spill_size = self.spill_size.next_multiple_of(16);
        for &member in &self.webs.members {
            self.locations[member as usize] = self.locations[self.lives.all[member as usize].web as usize];
        }
    }

    fn take_register(&mut self, body: &Body, web: u32, class: u32) -> bool {
        let life = &self.lives.all[web as usize];
        let spans = self.lives.spans(life);
        let (length, calls) = spans
            .iter()
            .fold((0, 0), |(length, calls), span| (length + span.end - span.start, calls + self.lives.calls_in(*span)));
        let class = if length > SHORT_LIFE { class & !FOR_SHORT_LIVES } else { class };
        let (volatile, pushed) = (class & !CALLEE_SAVED, class & self.preserved);
        let unpushed = if life.weight >= WORTH_SAVING { class & CALLEE_SAVED } else { 0 };
        let choices = if calls == 0 {
            [volatile, pushed, unpushed]
        } else if body.needs.returns_twice || 2 * calls >= life.weight {
            [pushed, unpushed, 0]
        } else if 2 * calls < WORTH_SAVING {
            [pushed, volatile, unpushed]
        } else {
            [pushed, unpushed, volatile]
        };
        // The scan ends once all that it looks for is busy, so it must not look for a register that would not do.
        let free = free_during(&self.busy, spans, choices[0] | choices[1] | choices[2]);
        let Some(choice) = choices.into_iter().map(|set| set & free).find(|&set| set != 0) else { return false };
        let wanted = if calls == 0 { (volatile | pushed) & free } else { choice };
        let reg = self.hint(life, wanted).unwrap_or_else(|| {
            // Arguments go to the low registers, so a long life is less in the way in a high one.
            let is_high = choice & CALLEE_SAVED == 0 && (calls > 0 || length > 24);
            (if is_high { choice.ilog2() } else { choice.trailing_zeros() }) as Reg
        });
        occupy(&mut self.busy, spans, 1 << reg);
        self.preserved |= 1 << reg & CALLEE_SAVED;
        if calls > 0 {
            self.saved_at_calls |= 1 << reg & !CALLEE_SAVED;
        }
        self.locations[web as usize] = Location::Reg(reg);
        true
    }

    /// A register of `set` that would save a move.
    fn hint(&self, life: &Life, set: u32) -> Option<Reg> {
        let of_neighbour = |other: u32| {
            let other = self.lives.all.get(other as usize)?;
            match self.locations[other.web as usize] {
                Location::Reg(reg) => Some(reg),
                _ => other.wish,
            }
        };
        let is_free = |reg: &Reg| set >> reg & 1 != 0;
        let [before, after] = life.neighbours;
        (life.wish.filter(is_free))
            .or_else(|| of_neighbour(after).filter(is_free))
            .or_else(|| of_neighbour(before).filter(is_free))
    }

    /// Gives places on the stack to the webs of one class that got no register.
    fn place_spills(&mut self, body: &Body, is_sse: bool) {
        let (spilled, size) = (&mut self.spilled[usize::from(is_sse)], if is_sse { 16 } else { 8 });
        for _ in 0..SHARING_ROUNDS {
            if spilled.len() < 2 || body.needs.returns_twice {
                break;
            }
            reset(&mut self.busy_places, body.ops.len(), 0);
            let first = self.spill_size;
            spilled.retain(|&web| {
                let spans = self.lives.spans(&self.lives.all[web as usize]);
                let free = free_during(&self.busy_places, spans, NONE);
                if free != 0 {
                    let offset = first + free.trailing_zeros() * size;
                    occupy(&mut self.busy_places, spans, 1 << free.trailing_zeros());
                    self.locations[web as usize] = Location::Stack(offset);
                    self.spill_size = self.spill_size.max(offset + size);
                }
                free == 0
            });
        }
        for web in spilled.drain(..) {
            self.locations[web as usize] = Location::Stack(self.spill_size);
            self.spill_size += size;
        }
    }
}

/// Those of `set` that are busy nowhere in `spans`.
#[inline]
fn free_during(busy: &[u32], spans: &[Span], mut set: u32) -> u32 {
    for span in spans {
        let mut rest = &busy[span.range()];
        while let Some((chunk, after)) = rest.split_first_chunk::<32>().filter(|_| set != 0) {
            (set, rest) = (set & !chunk.iter().fold(0, |all, busy| all | busy), after);
        }
        if set == 0 {
            break;
        }
        set &= !rest.iter().fold(0, |all, busy| all | busy);
    }
    set
}

#[inline]
fn occupy(busy: &mut [u32], spans: &[Span], set: u32) {
    spans.iter().for_each(|span| busy[span.range()].iter_mut().for_each(|busy| *busy |= set));
}

/// Makes `table` hold `len` copies of `value`.
pub fn reset<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    table.clear();
    table.resize(len, value);
}
