//! A function as machine operations on virtual registers, each of which is defined once.
//!
//! An operation takes any kind of operand: the emitter has scratch registers to make up for what x86 cannot encode.
//! The *position* of an operation is its index. Every definition comes before its uses.

mod operations;

use std::ops::Range;

use samovar_ir::Symbol;

pub use self::operations::{High, Kind, Label, Op};
use crate::RelocationTarget;
use crate::x86::Reg;

/// An index that refers to nothing.
pub const NONE: u32 = u32::MAX;

/// How often a block runs, if the entry runs [`ENTRY_WEIGHT`] times.
pub type Weight = u32;
pub const ENTRY_WEIGHT: Weight = 1 << 12;

/// A run of the entries of a table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A value, or the place that one goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    None,
    /// A virtual register.
    Reg(u32),
    /// A real register; only in a [`Move`].
    Fixed(Reg),
    /// A sign-extended integer.
    Imm(i32),
    /// One of [`Body::integers`].
    Wide(u32),
    /// One of [`Body::addresses`] itself.
    Address(u32),
    /// What is at one of [`Body::addresses`].
    Memory(u32),
    /// That many of [`Body::operands`], from that index on.
    Group(u16, u32),
}

/// What an address counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Reg(u32),
    /// The frame's slots.
    Locals,
    /// The stack protector's word, above the slots.
    Guard,
    /// The arguments that came on the stack.
    Incoming,
    /// The stack pointer.
    Outgoing,
    /// A near symbol. It takes no index, and nor do those below.
    Symbol(Symbol),
    /// [`Body::pool`].
    Pool,
    /// The instrumentation's table.
    Table,
}

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    /// A virtual register, or [`NONE`].
    pub index: u32,
    pub shift: u8,
    /// A segment's prefix byte, or zero. Only [`Kind::Load`] and [`Kind::Store`] take one.
    pub segment: u8,
    pub offset: i32,
}

impl Address {
    pub fn new(base: Base, offset: i32) -> Address {
        Address { base, index: NONE, shift: 0, segment: 0, offset }
    }

    pub fn plus(self, bytes: u64) -> Address {
        Address { offset: self.offset + bytes as i32, ..self }
    }

    pub fn has_registers(self) -> bool {
        self.index != NONE || matches!(self.base, Base::Reg(_))
    }
}

/// A virtual register.
#[derive(Clone, Copy)]
pub struct Virtual {
    /// The position of its definition; for a parameter, the start of its block.
    pub defined: u32,
    pub is_sse: bool,
    /// How many of its low bits may be set. Those above the width of a value's type are otherwise arbitrary.
    pub bits: u8,
}

/// One of several copies that happen at once.
#[derive(Clone, Copy)]
pub struct Move {
    pub to: Operand,
    pub from: Operand,
}

/// A basic block. It starts with a [`Kind::Nothing`], at which its parameters are defined.
#[derive(Clone, Copy)]
pub struct Block {
    pub ops: Span,
    pub exits: Span,
    pub weight: Weight,
    /// How far below the frame the stack pointer is on entry.
    pub extension: i32,
    /// Whether it starts an innermost loop.
    pub is_aligned: bool,
}

/// An edge. Its moves read their operands at the last position of its source.
#[derive(Clone, Copy)]
pub struct Exit {
    pub target: u32,
    pub moves: Span,
    /// The first of its [`Body::counters`], or [`NONE`].
    pub counter: u32,
    pub weight: Weight,
}

/// A call.
#[derive(Clone, Copy)]
pub struct Call {
    pub direct: Option<RelocationTarget>,
    pub moves: Span,
    /// For a variadic callee, the number of SSE registers that hold arguments.
    pub sse_count: Option<u8>,
    pub landing: Option<Landing>,
}

/// Where a call's exceptions go.
#[derive(Clone, Copy)]
pub struct Landing {
    pub exit: u32,
    /// The first of its [`Exceptions::actions`], counted from one; zero if it only cleans up.
    pub action: u32,
    /// The offset among the locals where the exit expects the exception and, a word on, its selector.
    pub place: i32,
}

/// The tables that a personality reads.
#[derive(Default)]
pub struct Exceptions {
    /// The place in the pool of the personality's address, if any call has a landing.
    pub personality: Option<i32>,
    /// The encoded action records.
    pub actions: Vec<u8>,
    /// For each selector from one on, its type info and the place in the pool of that one's address.
    pub types: Vec<Option<(Symbol, i32)>>,
    /// The encoded lists of the filters.
    pub filters: Vec<u8>,
}

/// What a function needs of its frame.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub locals: u64,
    pub outgoing: u64,
    pub has_guard: bool,
    pub has_calls: bool,
    pub has_frame_pointer: bool,
    /// Whether the stack pointer moves by amounts that are not known.
    pub is_dynamic: bool,
    /// Whether each page must be touched as the stack grows.
    pub probes: bool,
    /// Whether a call may return again, when places that looked free are needed after all.
    pub returns_twice: bool,
}

macro_rules! body {
    ($($(#[$doc:meta])* $table:ident: $entry:ty,)*) => {
        /// A function between selection and emission.
        #[derive(Default)]
        pub struct Body {
            $($(#[$doc])* pub $table: Vec<$entry>,)*
            pub local_labels: u32,
            pub only_marks: bool,
            pub needs: Needs,
            pub exceptions: Exceptions,
        }

        impl Body {
            pub fn clear(&mut self) {
                $(self.$table.clear();)*
                (self.local_labels, self.needs, self.exceptions) = Default::default();
            }
        }
    };
}

body! {
    ops: Op,
    /// In the order of their code.
    blocks: Block,
    exits: Exit,
    virtuals: Virtual,
    integers: i64,
    addresses: Address,
    operands: Operand,
    moves: Move,
    calls: Call,
    /// The entries of jump tables.
    cases: Label,
    /// A word of the table, and the next counter at the same site.
    counters: (u32, u32),
    /// Constants. Those that SSE instructions read take 16 aligned bytes.
    pool: u8,
    /// The places in the pool that hold a symbol's address plus an offset.
    pool_symbols: (u32, Symbol, i64),
    /// The position at which each run of a tag starts.
    tags: (u32, u32),
}

impl Body {
    /// The members of a group.
    #[inline]
    pub fn members(&self, group: Operand) -> &[Operand] {
        let Operand::Group(len, start) = group else { unreachable!("the value has several parts") };
        &self.operands[start as usize..][..len.into()]
    }

    /// The value of an integer constant.
    #[inline]
    pub fn known(&self, operand: Operand) -> Option<i64> {
        match operand {
            Operand::Imm(value) => Some(value.into()),
            Operand::Wide(index) => Some(self.integers[index as usize]),
            _ => None,
        }
    }

    /// Visits each virtual register that `operand` reads.
    #[inline(always)]
    pub fn for_each_read(&self, operand: Operand, visit: &mut impl FnMut(u32)) {
        match operand {
            Operand::Reg(reg) => visit(reg),
            Operand::Address(index) | Operand::Memory(index) => {
                let address = &self.addresses[index as usize];
                if let Base::Reg(reg) = address.base {
                    visit(reg);
                }
                if address.index != NONE {
                    visit(address.index);
                }
            }
            Operand::Group(..) => self.for_each_read_in(operand, visit),
            _ => {}
        }
    }

    #[cold]
    #[inline(never)]
    fn for_each_read_in(&self, group: Operand, visit: &mut impl FnMut(u32)) {
        self.members(group).iter().for_each(|&member| self.for_each_read(member, visit));
    }
}
