//! Seeded choices.

/// A stream of random choices that depends only on its seed (SplitMix64).
#[derive(Clone, Copy, Debug)]
pub struct Dice(u64);

impl Dice {
    /// The stream of this seed.
    pub fn new(seed: u64) -> Dice {
        Dice(seed)
    }

    /// Any 64 bits.
    pub fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number from zero up to, but without, `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        (self.roll() % limit as u64) as usize
    }

    /// True once in `times`.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// One of `choices`, which is not empty.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// An integer of that width, usually small or at a boundary. The caller wraps it.
    pub fn integer(&mut self, bits: u32) -> i128 {
        let least = -1 << (bits - 1);
        match self.below(16) {
            0..4 => self.pick(&[0, 1, 1, -1, 2]),
            4..8 => self.below(10) as i128,
            8 => -(self.below(20) as i128),
            9 | 10 => 1 << self.below(bits as usize),
            11 => (1i128 << self.below(bits as usize)).wrapping_sub(1),
            12 => self.pick(&[least, least + 1, !least, !least - 1]),
            13 => self.pick(&[127, 128, 255, 256, -128, 0xffff, i128::from(bits) - 1, i128::from(bits), -8]),
            14 => self.below(100) as i128,
            _ => (self.roll() as i64).into(),
        }
    }

    /// A float, usually a round one or a special case.
    pub fn float(&mut self) -> f64 {
        match self.below(4) {
            0 => self.pick(&[0.0, -0.0, 1.0, -1.0]),
            1 => self.pick(&[2.0, 0.5, 3.0, 0.1, 1e30, -1e-40, 16_777_216.0, f64::INFINITY, f64::NAN]),
            _ => (self.below(64) as f64 - 16.0) / 4.0,
        }
    }
}
