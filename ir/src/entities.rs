//! Dense handles into the arenas of a function or module.

use cranelift_entity::entity_impl;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident = $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A basic block: parameters, instructions, a terminator and a count.
    Block = "b";
    /// A transfer of control between two blocks, with its own arguments and share of the source's count.
    Edge = "e";
    /// An instruction.
    Inst = "i";
    /// An instruction's result, a block parameter, a constant or a slot's address.
    Value = "v";
    /// A fixed-size piece of the function's stack frame.
    Slot = "s";
    /// A function or global variable of a module.
    Symbol = "g";
}

impl Value {
    /// What an `invoke` or `callbr` yields along an edge: the result or, on an unwind edge, the exception.
    ///
    /// It is valid only as an argument of such an edge, and means a different value on each.
    pub const OUTCOME: Value = Value(0);
}
