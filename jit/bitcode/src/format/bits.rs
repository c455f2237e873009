//! Reading numbers of any width from bytes, lowest bit first.

/// A position in a file, in bits. Past its end there are only zeroes, so callers check bounds once for each record.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    /// The next `left` bits, and the position that follows them.
    word: u64,
    left: usize,
    loaded: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Bits<'a> {
        Bits { bytes, word: 0, left: 0, loaded: position }
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.loaded - self.left
    }

    #[inline(always)]
    pub fn seek(&mut self, position: usize) {
        (self.left, self.loaded) = (0, position);
    }

    /// Takes up to 32 bits, whose mask is given too.
    #[inline(always)]
    fn take(&mut self, width: u8, mask: u64) -> u64 {
        if self.left < usize::from(width) {
            let (start, skipped) = (self.position() / 8, self.position() % 8);
            let word = match self.bytes.get(start..start + 8).and_then(|word| word.try_into().ok()) {
                Some(word) => u64::from_le_bytes(word),
                None => last_word(self.bytes, start),
            };
            (self.word, self.left, self.loaded) = (word >> skipped, 64 - skipped, (start + 8) * 8);
        }
        let number = self.word & mask;
        self.word >>= width;
        self.left -= usize::from(width);
        number
    }

    /// A number of up to 32 bits.
    #[inline(always)]
    pub fn fixed(&mut self, width: u8) -> u64 {
        self.take(width, (1 << width) - 1)
    }

    /// A number in chunks of 2 to 32 bits, whose highest bit says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> u64 {
        self.chunks(width, (1 << width) - 1, 1 << (width - 1))
    }

    /// A number in chunks of that width and mask, which go on for as long as they have the bit `more`.
    ///
    /// Only damage gives one of over 64 bits, which then has some value or other.
    #[inline(always)]
    pub fn chunks(&mut self, width: u8, mask: u64, more: u64) -> u64 {
        let mut chunk = self.take(width, mask);
        let (mut number, mut shift) = (chunk & !more, 0u32);
        while chunk & more != 0 {
            chunk = self.take(width, mask);
            shift = shift.wrapping_add(u32::from(width) - 1);
            number |= (chunk & !more).wrapping_shl(shift);
        }
        number
    }

    /// Goes on to the next multiple of 32 bits.
    pub fn align(&mut self) {
        self.seek(self.position().next_multiple_of(32));
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    bytes.iter().skip(start).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
