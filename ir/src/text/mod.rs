//! The IR's text form, `.sir`, which `docs/ir.md` describes.
//!
//! Printing numbers values and blocks in layout order and loses nothing that has a meaning, so printing what was
//! parsed from printed text gives that text again. Parsing does not verify, and never panics.
//!
//! ```
//! let module = samovar_ir::text::parse("
//!     function @twice(%x: i32) -> i32 {
//!       %sum = add nsw %x, %x
//!       return %sum
//!     }
//! ")?;
//! assert!(samovar_ir::text::print(&module).contains("%1: i32 = add nsw %0, %0"));
//! # Ok::<(), samovar_ir::text::ParseError>(())
//! ```

mod implied;
mod parse;
mod print;
mod words;

pub use parse::{ParseError, parse, parse_constant};
pub use print::{Listing, print, print_constant, print_function};
pub(crate) use print::{print_block_name, print_inst};

/// The version of the format that is printed. Every earlier one is still parsed.
pub const VERSION: u32 = 1;
/// How deeply types may nest in parsed text.
pub const MAX_NESTING: usize = 128;
/// The widest integer type in parsed text.
const MAX_INT_BITS: u32 = 1 << 16;
/// The most bits in a vector type in parsed text, and so the most lanes.
const MAX_VECTOR_BITS: u64 = 1 << 20;
/// The most bytes in a type, slot or variable in parsed text: all that x86-64 can address.
const MAX_SIZE: u64 = 1 << 47;
/// The most lanes that one number may stand for; longer vectors list every lane.
const MAX_SPLAT_LANES: u32 = 256;
