//! The words for enumerations and flags: their names in the source, in lower case.

use crate::{AtomicOp, FloatCond, FloatKind, IntCond, Linkage, Ordering, Quality, SymbolKind, Tail, Visibility};

/// Something that the text form writes as one word.
pub trait Keyword: Copy + PartialEq + 'static {
    /// Every value, with its word in either case.
    const WORDS: &[(Self, &str)];

    fn word(self) -> String {
        Self::WORDS.iter().filter(|(value, _)| *value == self).map(|(_, word)| word.to_lowercase()).collect()
    }

    fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(_, name)| name.eq_ignore_ascii_case(word)).map(|&(value, _)| value)
    }
}

macro_rules! keywords {
    ($($ty:ident: $($variant:ident)*;)*) => {$(
        impl Keyword for $ty {
            const WORDS: &[($ty, &str)] = &[$(($ty::$variant, stringify!($variant))),*];
        }
        // Stops the build when a variant has no word.
        const _: fn($ty) = |value| match value { $($ty::$variant)|* => {} };
    )*};
}

keywords! {
    AtomicOp: Xchg Add Sub And Nand Or Xor Max Min UMax UMin FAdd FSub FMax FMin FMaximum FMinimum
        UIncWrap UDecWrap USubCond USubSat;
    FloatKind: F16 Bf16 F32 F64 F80 F128;
    IntCond: Eq Ne Ult Ule Ugt Uge Slt Sle Sgt Sge;
    Linkage: Import WeakImport Available Strong Weak Once Common Internal;
    Ordering: NotAtomic Unordered Monotonic Acquire Release AcqRel SeqCst;
    Quality: Guessed Sampled Adjusted Measured;
    SymbolKind: Function Variable Alias Ifunc;
    Visibility: Default Protected Hidden;
}

impl Keyword for Tail {
    const WORDS: &[(Tail, &str)] = &[(Tail::May, "tail"), (Tail::Must, "musttail"), (Tail::Never, "notail")];
}

macro_rules! float_conditions {
    ($($bits:literal $word:ident)*) => { &[$((FloatCond::from_bits_retain($bits), stringify!($word))),*] };
}

impl Keyword for FloatCond {
    const WORDS: &[(FloatCond, &str)] = float_conditions! {
        0 false 1 oeq 2 ogt 3 oge 4 olt 5 ole 6 one 7 ord 8 uno 9 ueq 10 ugt 11 uge 12 ult 13 ule 14 une 15 true
    };
}

/// The word for each flag that is set.
pub fn flag_words<F: bitflags::Flags>(flags: F) -> impl Iterator<Item = String> {
    flags.iter_names().map(|(name, _)| name.to_lowercase())
}

/// The flag that `word` names.
pub fn flag_from_word<F: bitflags::Flags + Copy>(word: &str) -> Option<F> {
    F::FLAGS.iter().find(|flag| flag.name().eq_ignore_ascii_case(word)).map(|flag| *flag.value())
}

/// Whether a name can hold `byte` without quotes.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}
