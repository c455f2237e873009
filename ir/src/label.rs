//! The addresses of labels, which a computed goto switches on.
//!
//! A function has many versions, and a label's address must be the same in all of them, so it is a number and not the
//! address of any code. Programs still tell it from an opcode or from null by its size, as they can natively.

/// The address of a function's `n`th label, counted from one, is `LABEL_BASE + n`.
///
/// It is where the code of a fixed-address executable may lie, so it survives being kept in 32 bits. Eight times it
/// fits a displacement, so indexing a table by a label costs nothing. Its low 16 bits are zero.
///
/// A `switch computed` may have any cases: `.sir` files and the optimiser also give it small numbers.
pub const LABEL_BASE: u64 = 0x0b6d_0000;
