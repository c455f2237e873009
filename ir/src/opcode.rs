//! The opcode table: each opcode's name, shape and effects. Semantics are those of LLVM's operation of the same name.

use crate::{Effects, Flags};

/// The operands, result and [`Detail`](crate::Detail) that an opcode takes.
///
/// `I`, `F` and `P` stand for an integer, float or pointer type, or a vector of them; `B` for `i1` in the same shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `(I) -> I`
    IntUnary,
    /// `(I, I) -> I`
    IntBinary,
    /// `(I, I, I) -> I`
    IntTernary,
    /// `(I, I) -> {I, B}`
    Overflow,
    /// `(F) -> F`
    FloatUnary,
    /// `(F, F) -> F`
    FloatBinary,
    /// `(F, F, F) -> F`
    FloatTernary,
    /// One operand, converted to the result type.
    Cast,
    /// `(vector of I) -> I`
    Reduce,
    /// Described on the opcode.
    Special,
    /// Ends a block; described on the opcode.
    Terminator,
}

macro_rules! opcodes {
    ($($opcode:ident $name:literal $shape:ident [$($effect:ident)*] $doc:literal)*) => {
        /// What an instruction does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opcode {
            $(#[doc = $doc] $opcode,)*
        }

        impl Opcode {
            /// Every opcode.
            pub const ALL: &[Opcode] = &[$(Opcode::$opcode),*];

            /// The name in the text form.
            pub fn name(self) -> &'static str {
                match self { $(Self::$opcode => $name,)* }
            }

            /// The operands and result.
            #[inline]
            pub fn shape(self) -> Shape {
                const SHAPES: &[Shape] = &[$(Shape::$shape),*];
                SHAPES[self as usize]
            }

            /// The effects before operands, flags and attributes are considered.
            pub(crate) fn base_effects(self) -> Effects {
                match self { $(Self::$opcode => const { Effects::empty()$(.union(Effects::$effect))* },)* }
            }
        }
    };
}

opcodes! {
    Add "add" IntBinary [] "Sum."
    Sub "sub" IntBinary [] "Difference."
    Mul "mul" IntBinary [] "Product."
    UDiv "udiv" IntBinary [TRAPS] "Unsigned quotient."
    SDiv "sdiv" IntBinary [TRAPS] "Signed quotient."
    URem "urem" IntBinary [TRAPS] "Unsigned remainder."
    SRem "srem" IntBinary [TRAPS] "Signed remainder."
    And "and" IntBinary [] "Bitwise and."
    Or "or" IntBinary [] "Bitwise or."
    Xor "xor" IntBinary [] "Bitwise exclusive or."
    Shl "shl" IntBinary [] "Left shift."
    LShr "lshr" IntBinary [] "Logical right shift."
    AShr "ashr" IntBinary [] "Arithmetic right shift."
    UMin "umin" IntBinary [] "Unsigned minimum."
    UMax "umax" IntBinary [] "Unsigned maximum."
    SMin "smin" IntBinary [] "Signed minimum."
    SMax "smax" IntBinary [] "Signed maximum."
    UAddSat "uadd.sat" IntBinary [] "Unsigned saturating sum."
    SAddSat "sadd.sat" IntBinary [] "Signed saturating sum."
    USubSat "usub.sat" IntBinary [] "Unsigned saturating difference."
    SSubSat "ssub.sat" IntBinary [] "Signed saturating difference."
    Abs "abs" IntUnary [] "Magnitude; with `NSW`, poison for the least value."
    Ctpop "ctpop" IntUnary [] "Number of set bits."
    Ctlz "ctlz" IntUnary [] "Leading zeroes; with `NONZERO`, poison for zero."
    Cttz "cttz" IntUnary [] "Trailing zeroes; with `NONZERO`, poison for zero."
    Bswap "bswap" IntUnary [] "Bytes reversed."
    Bitreverse "bitreverse" IntUnary [] "Bits reversed."
    Fshl "fshl" IntTernary [] "Left funnel shift."
    Fshr "fshr" IntTernary [] "Right funnel shift."
    UAddOverflow "uadd.overflow" Overflow [] "Sum, and whether it overflowed as unsigned."
    SAddOverflow "sadd.overflow" Overflow [] "Sum, and whether it overflowed as signed."
    USubOverflow "usub.overflow" Overflow [] "Difference, and whether it overflowed as unsigned."
    SSubOverflow "ssub.overflow" Overflow [] "Difference, and whether it overflowed as signed."
    UMulOverflow "umul.overflow" Overflow [] "Product, and whether it overflowed as unsigned."
    SMulOverflow "smul.overflow" Overflow [] "Product, and whether it overflowed as signed."

    FAdd "fadd" FloatBinary [] "Sum."
    FSub "fsub" FloatBinary [] "Difference."
    FMul "fmul" FloatBinary [] "Product."
    FDiv "fdiv" FloatBinary [] "Quotient."
    FRem "frem" FloatBinary [] "Remainder, as C's `fmod`."
    MinNum "minnum" FloatBinary [] "Minimum, ignoring a NaN."
    MaxNum "maxnum" FloatBinary [] "Maximum, ignoring a NaN."
    CopySign "copysign" FloatBinary [] "The first operand with the sign of the second."
    FNeg "fneg" FloatUnary [] "Sign flipped."
    FAbs "fabs" FloatUnary [] "Sign cleared."
    Sqrt "sqrt" FloatUnary [] "Square root."
    Floor "floor" FloatUnary [] "Rounded down."
    Ceil "ceil" FloatUnary [] "Rounded up."
    FTrunc "ftrunc" FloatUnary [] "Rounded towards zero."
    Fma "fma" FloatTernary [] "`a * b + c`, rounded once."

    Trunc "trunc" Cast [] "Low bits of an integer."
    ZExt "zext" Cast [] "Integer widened with zeroes."
    SExt "sext" Cast [] "Integer widened with its sign."
    FpTrunc "fptrunc" Cast [] "Float narrowed."
    FpExt "fpext" Cast [] "Float widened."
    FpToUi "fptoui" Cast [] "Float to unsigned integer."
    FpToSi "fptosi" Cast [] "Float to signed integer."
    UiToFp "uitofp" Cast [] "Unsigned integer to float."
    SiToFp "sitofp" Cast [] "Signed integer to float."
    PtrToInt "ptrtoint" Cast [] "Pointer to integer."
    IntToPtr "inttoptr" Cast [] "Integer to pointer."
    Bitcast "bitcast" Cast [] "The same bits as another type."
    SpaceCast "spacecast" Cast [] "Pointer to another address space."

    ReduceAdd "reduce.add" Reduce [] "Sum of the lanes."
    ReduceMul "reduce.mul" Reduce [] "Product of the lanes."
    ReduceAnd "reduce.and" Reduce [] "Bitwise and of the lanes."
    ReduceOr "reduce.or" Reduce [] "Bitwise or of the lanes."
    ReduceXor "reduce.xor" Reduce [] "Bitwise exclusive or of the lanes."
    ReduceUMin "reduce.umin" Reduce [] "Unsigned minimum of the lanes."
    ReduceUMax "reduce.umax" Reduce [] "Unsigned maximum of the lanes."
    ReduceSMin "reduce.smin" Reduce [] "Signed minimum of the lanes."
    ReduceSMax "reduce.smax" Reduce [] "Signed maximum of the lanes."

    ICmp "icmp" Special [] "`(I, I) -> B` or `(P, P) -> B`, with `Detail::IntCond`."
    FCmp "fcmp" Special [] "`(F, F) -> B`, with `Detail::FloatCond`."
    Select "select" Special [] "`(i1 or B, T, T) -> T`."
    Freeze "freeze" Special [] "`(T) -> T`, with `undef` and poison replaced by some fixed value."
    Offset "offset" Special [] "`(P, i64 in the same shape) -> P`: `base + index * scale` bytes, with `Detail::Scale`."
    ThreadLocal "threadlocal" Special [] "`(address of a thread-local symbol) -> ptr`: this thread's copy."
    ExtractLane "extractlane" Special [] "`(vector, integer index) -> lane`."
    InsertLane "insertlane" Special [] "`(vector, lane, integer index) -> vector`."
    Shuffle "shuffle" Special [] "`(vector, vector) -> vector`, with `Detail::Mask`."
    Extract "extract" Special [] "`(aggregate) -> member`, with `Detail::Member`."
    Insert "insert" Special [] "`(aggregate, member) -> aggregate`, with `Detail::Member`."

    Load "load" Special [READS TRAPS] "`(address) -> T`, with `Detail::Access`."
    Store "store" Special [WRITES TRAPS] "`(address, T)`, with `Detail::Access`."
    AtomicRmw "atomicrmw" Special [READS WRITES TRAPS ORDERED] "`(address, T) -> T`, with `Detail::Rmw`."
    CmpXchg "cmpxchg" Special [READS WRITES TRAPS ORDERED] "`(address, T, T) -> {T, i1}`, with `Detail::Exchange`."
    Fence "fence" Special [READS WRITES ORDERED] "`()`, with the ordering in `Detail::Access`."
    MemCopy "memcpy" Special [READS WRITES TRAPS] "`(to, from, i64 length)`, with `Detail::Transfer`."
    MemMove "memmove" Special [READS WRITES TRAPS] "`(to, from, i64 length)`, with `Detail::Transfer`."
    MemSet "memset" Special [WRITES TRAPS] "`(to, i8, i64 length)`, with `Detail::Access`."
    Alloca "alloca" Special [PINNED] "`(i64 bytes) -> ptr`: grows the frame, with the alignment in `Detail::Access`."
    StackSave "stacksave" Special [PINNED] "`() -> ptr`: the stack's present extent."
    StackRestore "stackrestore" Special [WRITES PINNED] "`(ptr)`: frees what `alloca` gave since that `stacksave`."
    LifetimeStart "lifetime.start" Special [WRITES] "`(a slot's address)`: the slot is in use, and uninitialised."
    LifetimeEnd "lifetime.end" Special [WRITES] "`(a slot's address)`: the slot is no longer in use."
    VaStart "va_start" Special [WRITES TRAPS PINNED] "`(address of a va_list)`."
    Assume "assume" Special [TRAPS PINNED] "`(i1)`: behaviour is undefined unless it holds."
    DeclareScope "scope" Special [PINNED] "`()`, with `Detail::Scope`: starts a new instance of an alias scope."
    TypeId "typeid" Special [] "`(type info) -> i32`: the selector that this function's unwind edges give for it."
    Call "call" Special [] "`(arguments..., callee if it is a value) -> T`, with `Detail::Call`."

    Jump "jump" Terminator [] "`()`; one edge."
    Branch "branch" Terminator [] "`(i1)`; the edge for true, then the edge for false."
    Switch "switch" Terminator [] "`(integer of up to 128 bits)`; the default edge, then an edge for each case."
    Return "return" Terminator [] "`()` or `(T)`."
    Unreachable "unreachable" Terminator [] "`()`: behaviour is undefined if it is reached."
    Resume "resume" Terminator [UNWINDS] "`({ptr, i32})`: goes on unwinding into the caller."
    Invoke "invoke" Terminator [] "As `call`; the edge for a return, then the edge for an exception."
    CallBr "callbr" Terminator [] "As `call`, of inline asm; the fall-through edge, then an edge for each label."
}

impl Opcode {
    /// The opcodes that LLVM has as intrinsics, with their names after `llvm.`.
    #[rustfmt::skip]
    pub const INTRINSICS: &[(Opcode, &str)] = {
        use Opcode::*;
        &[
            (UMin, "umin"), (UMax, "umax"), (SMin, "smin"), (SMax, "smax"), (Abs, "abs"),
            (UAddSat, "uadd.sat"), (SAddSat, "sadd.sat"), (USubSat, "usub.sat"), (SSubSat, "ssub.sat"),
            (Ctpop, "ctpop"), (Ctlz, "ctlz"), (Cttz, "cttz"), (Bswap, "bswap"), (Bitreverse, "bitreverse"),
            (Fshl, "fshl"), (Fshr, "fshr"),
            (UAddOverflow, "uadd.with.overflow"), (SAddOverflow, "sadd.with.overflow"),
            (USubOverflow, "usub.with.overflow"), (SSubOverflow, "ssub.with.overflow"),
            (UMulOverflow, "umul.with.overflow"), (SMulOverflow, "smul.with.overflow"),
            (MinNum, "minnum"), (MaxNum, "maxnum"), (CopySign, "copysign"), (FAbs, "fabs"), (Sqrt, "sqrt"),
            (Floor, "floor"), (Ceil, "ceil"), (FTrunc, "trunc"), (Fma, "fma"),
            (ReduceAdd, "vector.reduce.add"), (ReduceMul, "vector.reduce.mul"), (ReduceAnd, "vector.reduce.and"),
            (ReduceOr, "vector.reduce.or"), (ReduceXor, "vector.reduce.xor"),
            (ReduceUMin, "vector.reduce.umin"), (ReduceUMax, "vector.reduce.umax"),
            (ReduceSMin, "vector.reduce.smin"), (ReduceSMax, "vector.reduce.smax"),
            (MemCopy, "memcpy"), (MemMove, "memmove"), (MemSet, "memset"),
            (StackSave, "stacksave"), (StackRestore, "stackrestore"), (VaStart, "va_start"),
            (LifetimeStart, "lifetime.start"), (LifetimeEnd, "lifetime.end"),
            (ThreadLocal, "threadlocal.address"), (TypeId, "eh.typeid.for"), (Assume, "assume"),
            (DeclareScope, "experimental.noalias.scope.decl"),
        ]
    };

    /// The flag that LLVM's intrinsic for this opcode takes as a last argument.
    pub fn flag_argument(self) -> Option<Flags> {
        match self {
            Opcode::Abs => Some(Flags::NSW),
            Opcode::Ctlz | Opcode::Cttz => Some(Flags::NONZERO),
            Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => Some(Flags::VOLATILE),
            _ => None,
        }
    }

    /// Whether the instruction ends its block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self.shape() == Shape::Terminator
    }

    /// Whether it gives an integer quotient or remainder.
    #[inline]
    pub fn is_division(self) -> bool {
        matches!(self, Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem)
    }

    /// Whether it starts or ends the lifetime of a slot.
    #[inline]
    pub fn is_lifetime_marker(self) -> bool {
        matches!(self, Opcode::LifetimeStart | Opcode::LifetimeEnd)
    }

    /// Whether the two operands can change places.
    #[inline]
    pub fn is_commutative(self) -> bool {
        use Opcode::*;
        matches!(self, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | UAddSat | SAddSat | FAdd | FMul)
            || matches!(self, UAddOverflow | SAddOverflow | UMulOverflow | SMulOverflow)
    }
}
