//! The reference interpreter: what the IR means, written to be compared against.
//!
//! A [`Machine`] holds the memory of one run of a module, which must [verify](crate::verify_module), and a [`Host`]
//! stands in for whatever the module does not define. [`run_main`] puts the two together for a C program.
//!
//! - **Poison** is tracked for each lane of a value and each bit of memory. **`undef`**, which fresh memory holds, is
//!   tracked for each bit.
//! - **Memory** is a set of objects. A pointer may access only the object that it was derived from; one made from a
//!   number may access whichever is at its address. An object is aligned as declared, and no better.
//! - **Undefined behaviour** ends the run with a [`Fault`] that names the instruction.
//! - Where the semantics allow **several results**, [`Options::seed`] picks one and [`Machine::choices`] says so.
//!
//! Promises about how pointers are used are not checked: type-based and scoped aliasing, `NOALIAS`, `NOCAPTURE`,
//! `INVARIANT` and tail-call markers. There is one thread, but a host
//! [hears of atomic operations](Host::atomic) and may play another.
//!
//! ```
//! # let module = samovar_ir::text::parse("function @same(%x: i64) -> i64 {\n  return %x\n}")?;
//! # let function = module.lookup("same").unwrap();
//! use samovar_ir::interp::{Datum, Machine, NoHost, Options};
//!
//! let mut machine = Machine::new(&module, Options { fuel: Some(10_000), count: true, ..Options::default() })?;
//! let result = machine.call(&mut NoHost, function, &[Datum::word(7)]);
//! assert_eq!(result.ok(), Some(Datum::word(7)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod arithmetic;
mod calls;
mod counts;
mod fault;
mod host;
mod intrinsics;
mod libc;
mod machine;
mod objects;
mod permissions;
mod program;
mod step;
mod varargs;

pub use self::counts::Counts;
pub use self::fault::{Cause, Exception, Fault, Place, Stop};
pub use self::host::{Atomic, External, Host, NoHost, Volatile};
pub use self::libc::Libc;
pub use self::machine::{Machine, Options};
pub use self::objects::Pointer;
pub use self::program::{Ending, run_function, run_main};
pub use crate::fold::{Byte, Choice, Datum};
