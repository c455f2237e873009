//! Liveness for 64 values at a time, on any graph whose blocks are numbered.
//!
//! Values that are defined near one another tend to be live in the same blocks, so they share one walk back from their
//! uses. The time depends only on the blocks that the walk reaches.

/// Where each of a batch of values is live. A set of values is a word, with a bit for each.
///
/// Any numbering of the blocks gives the same answer, and one that is close to reverse postorder gives it soonest.
#[derive(Clone, Debug, Default)]
pub struct LiveSets {
    blocks: Vec<LiveSet>,
    /// A bit for each block whose sources have yet to learn what is live into it.
    pending: Vec<u64>,
    /// A bit for each block in which any of the values is live or defined.
    reached: Vec<u64>,
}

/// The values of a batch that are live at the two ends of one block.
#[derive(Clone, Copy, Debug, Default)]
pub struct LiveSet {
    /// Those at its start.
    pub live_in: u64,
    /// Those at its end.
    pub live_out: u64,
    defined: u64,
}

impl LiveSets {
    /// How many values a batch has at most.
    pub const BATCH: usize = 64;

    /// Prepares for a graph of that many blocks.
    pub fn reset(&mut self, blocks: usize) {
        self.blocks.clear();
        self.blocks.resize(blocks, LiveSet::default());
        for bits in [&mut self.pending, &mut self.reached] {
            bits.clear();
            bits.resize(blocks.div_ceil(64), 0);
        }
    }

    /// Adds the value at `index` in the batch, which is defined in `home` and used in the other blocks `users`.
    #[inline]
    pub fn add(&mut self, index: usize, home: usize, users: impl Iterator<Item = usize>) {
        self.blocks[home].defined |= 1 << index;
        self.blocks[home].live_out |= 1 << index;
        insert(&mut self.reached, home);
        for block in users {
            self.blocks[block].live_in |= 1 << index;
            insert(&mut self.reached, block);
            insert(&mut self.pending, block);
        }
    }

    /// Carries the values back from their uses to their definitions. Gives the number of edges that it followed.
    #[inline]
    pub fn solve<Sources: Iterator<Item = usize>>(&mut self, sources: impl Fn(usize) -> Sources) -> usize {
        let (mut steps, mut limit) = (0, self.pending.len());
        // Each sweep goes from the last block to the first, and leaves what crosses a retreating edge to the next.
        while limit > 0 {
            for word in (0..std::mem::take(&mut limit)).rev() {
                while let Some(bit) = self.pending[word].checked_ilog2() {
                    self.pending[word] ^= 1 << bit;
                    let block = word * 64 + bit as usize;
                    let live_in = self.blocks[block].live_in;
                    for source in sources(block) {
                        steps += 1;
                        if self.leave(source, live_in) && source / 64 > word {
                            limit = limit.max(source / 64 + 1);
                        }
                    }
                }
            }
        }
        steps
    }

    /// Makes `values` live at the end of `block`, and says whether more is now live at its start.
    #[inline]
    fn leave(&mut self, block: usize, values: u64) -> bool {
        let set = &mut self.blocks[block];
        let new = values & !set.defined & !set.live_in;
        set.live_out |= values;
        set.live_in |= new;
        if new != 0 {
            insert(&mut self.reached, block);
            insert(&mut self.pending, block);
        }
        new != 0
    }

    /// What is live around `block`.
    #[inline]
    pub fn of(&self, block: usize) -> LiveSet {
        self.blocks[block]
    }

    /// Visits in order each block that defines a value or where one is live, and ends the batch.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(usize, LiveSet)) {
        for (word, reached) in self.reached.iter_mut().enumerate() {
            for block in LiveSets::members(std::mem::take(reached)).map(|bit| word * 64 + bit) {
                visit(block, std::mem::take(&mut self.blocks[block]));
            }
        }
    }

    /// The index of each value of `set`, from the lowest.
    #[inline]
    pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
            set &= set - 1;
            Some(lowest)
        })
    }
}

#[inline]
fn insert(bits: &mut [u64], index: usize) {
    bits[index / 64] |= 1 << (index % 64);
}
