//! What one instruction holds.

use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

use crate::{
    Access, Align, AtomicOp, CallInfo, Callee, Constant, Location, Opcode, Ordering, ParamFlags, Scope, Signature,
    Type, Value,
};

/// An instruction, apart from its place in a function.
#[derive(Clone, Debug, PartialEq)]
pub struct InstData {
    /// What it does.
    pub opcode: Opcode,
    /// The type of its result; `Void` if it has none.
    pub ty: Type,
    /// Its operands.
    pub args: SmallVec<[Value; 4]>,
    /// Its promises and modes.
    pub flags: Flags,
    /// What the opcode needs beyond operands.
    pub detail: Detail,
    /// What the profile saw here.
    pub observed: Option<Arc<Observed>>,
    /// Where it came from in the source.
    pub location: Option<Location>,
    /// A number that copies keep and passes ignore, by which to find its machine code; zero for none.
    pub tag: u32,
}

impl InstData {
    /// An instruction with no flags or detail.
    #[inline]
    pub fn new(opcode: Opcode, ty: Type, args: &[Value]) -> InstData {
        let (flags, detail) = (Flags::empty(), Detail::None);
        InstData { opcode, ty, args: SmallVec::from_slice(args), flags, detail, observed: None, location: None, tag: 0 }
    }

    /// The same with these flags.
    #[inline]
    pub fn with_flags(self, flags: Flags) -> InstData {
        InstData { flags, ..self }
    }

    /// The same with this detail.
    #[inline]
    pub fn with_detail(self, detail: Detail) -> InstData {
        InstData { detail, ..self }
    }

    /// A *note*: gives the integer `value` unchanged, and says which values it was seen to have.
    ///
    /// Passes leave a note in place until one has read it, so it outlives inlining and the load that it describes.
    pub fn note(ty: Type, value: Value, seen: Vec<(Constant, f32)>) -> InstData {
        InstData { observed: Some(Arc::new(Observed::Values(seen))), ..InstData::new(Opcode::Bitcast, ty, &[value]) }
    }

    /// Drops the promises whose breach is undefined behaviour, so that the instruction can run where it did not.
    ///
    /// Those that give poison stay, wrap flags and ranges among them: where they are broken, nothing uses the result.
    pub fn drop_conditional_promises(&mut self) {
        self.flags -= Flags::UNDEFINED;
        if let Some(access) = self.access_mut() {
            *access = Access { ordering: access.ordering, range: access.range, ..Access::default() };
        }
        match &mut self.detail {
            Detail::Transfer(_, source) => *source = Align::BYTE,
            Detail::Call(call) => Arc::make_mut(call).update_params(|param| {
                param.flags -= ParamFlags::NOUNDEF;
                param.dereferenceable = 0;
            }),
            _ => {}
        }
    }

    /// Whether this is a [note](Self::note).
    pub fn is_note(&self) -> bool {
        self.opcode == Opcode::Bitcast && self.observed.is_some()
    }

    /// The description of a `call`, `invoke` or `callbr`.
    #[inline]
    pub fn call(&self) -> Option<&CallInfo> {
        if let Detail::Call(info) = &self.detail { Some(info) } else { None }
    }

    /// The address that is called, unless this calls an intrinsic or inline asm or is no call.
    #[inline]
    pub fn callee(&self) -> Option<Value> {
        self.call().filter(|info| info.callee == Callee::Value).and(self.args.last().copied())
    }

    /// The operands of a call without its callee.
    pub fn call_args(&self) -> &[Value] {
        &self.args[..self.args.len() - usize::from(self.callee().is_some())]
    }

    /// How the first operand's memory is accessed.
    #[inline]
    pub fn access(&self) -> Option<&Access> {
        match &self.detail {
            Detail::Access(access) | Detail::Rmw(access, _) => Some(access),
            Detail::Exchange(access, _) | Detail::Transfer(access, _) => Some(access),
            _ => None,
        }
    }

    /// As [`access`](Self::access), to change it.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match &mut self.detail {
            Detail::Access(access) | Detail::Rmw(access, _) => Some(access),
            Detail::Exchange(access, _) | Detail::Transfer(access, _) => Some(access),
            _ => None,
        }
    }
}

/// What an opcode needs beyond its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    /// Nothing.
    None,
    /// The condition of an `icmp`.
    IntCond(IntCond),
    /// The condition of an `fcmp`.
    FloatCond(FloatCond),
    /// The bytes that one step of an `offset`'s index stands for.
    Scale(u64),
    /// The index of an aggregate's member.
    Member(u32),
    /// For each lane of a `shuffle`, the lane of its joined operands; `None` gives poison.
    Mask(Arc<[Option<u32>]>),
    /// How memory is accessed.
    Access(Access),
    /// An atomic update.
    Rmw(Access, AtomicOp),
    /// A compare-and-exchange, and its ordering on failure.
    Exchange(Access, Ordering),
    /// A copy's destination, whose aliasing facts hold for the source too, and the source's alignment.
    Transfer(Access, Align),
    /// An alias scope.
    Scope(Scope),
    /// A call.
    Call(Arc<CallInfo>),
}

impl Detail {
    /// The kind of detail that `opcode` takes, with nothing particular in it.
    pub(crate) fn plain(opcode: Opcode) -> Detail {
        use Opcode::*;
        static CALL: LazyLock<Detail> =
            LazyLock::new(|| Detail::Call(CallInfo::new(Signature::new(&[], Type::Void).into()).into()));
        match opcode {
            ICmp => Detail::IntCond(IntCond::Eq),
            FCmp => Detail::FloatCond(FloatCond::EQ),
            Offset => Detail::Scale(1),
            Extract | Insert => Detail::Member(0),
            Shuffle => Detail::Mask([].into()),
            Load | Store | Fence | MemSet | Alloca => Detail::Access(Access::default()),
            AtomicRmw => Detail::Rmw(Access::default(), AtomicOp::Xchg),
            CmpXchg => Detail::Exchange(Access::default(), Ordering::Monotonic),
            MemCopy | MemMove => Detail::Transfer(Access::default(), Align::BYTE),
            DeclareScope => Detail::Scope(Scope { domain: 0, id: 0 }),
            Call | Invoke | CallBr => CALL.clone(),
            _ => Detail::None,
        }
    }
}

bitflags::bitflags! {
    /// Promises and modes of an instruction. A broken promise gives poison unless it says otherwise.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// No unsigned wrap.
        const NUW = 1 << 0;
        /// No signed wrap; on `offset`, LLVM's `nusw`.
        const NSW = 1 << 1;
        /// The division or right shift discards only zeroes.
        const EXACT = 1 << 2;
        /// The operands of an `or` have no set bit in common.
        const DISJOINT = 1 << 3;
        /// The operand of a `zext` or `uitofp` is not negative.
        const NNEG = 1 << 4;
        /// The operands of an `icmp` have the same sign.
        const SAMESIGN = 1 << 5;
        /// An `offset` stays within its object.
        const INBOUNDS = 1 << 6;
        /// The operand of a `ctlz` or `cttz`, or the result of a `load`, is not zero.
        const NONZERO = 1 << 7;
        /// No operand or result is a NaN.
        const NNAN = 1 << 8;
        /// No operand or result is infinite.
        const NINF = 1 << 9;
        /// The sign of a zero does not matter.
        const NSZ = 1 << 10;
        /// Division may multiply by a reciprocal.
        const ARCP = 1 << 11;
        /// Operations may be fused.
        const CONTRACT = 1 << 12;
        /// Functions may be approximated.
        const AFN = 1 << 13;
        /// Operations may be regrouped.
        const REASSOC = 1 << 14;
        /// Behaviour is undefined if the `load` gives `undef` or poison.
        const NOUNDEF = 1 << 15;
        /// Behaviour is undefined if the loaded memory changes while it can be read.
        const INVARIANT = 1 << 16;
        /// The access is itself observable.
        const VOLATILE = 1 << 17;
        /// The access should bypass the cache.
        const NONTEMPORAL = 1 << 18;
        /// The `cmpxchg` may fail for no reason.
        const WEAK = 1 << 19;
        /// The atomic operation synchronises only with signal handlers on its thread.
        const SINGLETHREAD = 1 << 20;
        /// The `switch` is a computed goto: its cases are [labels](crate::LABEL_BASE), and its default is never taken.
        const COMPUTED = 1 << 21;
        /// The `branch` or `select` follows no pattern that a CPU could predict.
        const UNPREDICTABLE = 1 << 22;
    }
}

impl Flags {
    /// The floating-point relaxations.
    pub const FAST_MATH: Flags = Flags::from_bits_retain(0x7f << 8);
    /// The promises that give poison when broken.
    pub const POISON: Flags = Flags::from_bits_retain(0x3ff);
    /// The promises that make behaviour undefined when broken; speculation must drop them.
    pub const UNDEFINED: Flags = Flags::NOUNDEF.union(Flags::INVARIANT);

    /// The promise not to wrap, as a signed or as an unsigned number.
    pub fn no_wrap(is_signed: bool) -> Flags {
        if is_signed { Flags::NSW } else { Flags::NUW }
    }
}

/// How an `icmp` compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum IntCond {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

impl IntCond {
    /// Every condition.
    pub const ALL: [IntCond; 10] = {
        use IntCond::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge]
    };

    /// The condition that holds exactly when this one does not.
    pub fn inverse(self) -> IntCond {
        use IntCond::*;
        [Ne, Eq, Uge, Ugt, Ule, Ult, Sge, Sgt, Sle, Slt][self as usize]
    }

    /// The condition that means the same with the operands exchanged.
    pub fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][self as usize]
    }

    /// Whether the operands are read as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }
}

bitflags::bitflags! {
    /// The outcomes of comparing two floats for which an `fcmp` is true. The bits are LLVM's predicate numbers.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatCond: u8 {
        /// They are equal.
        const EQ = 1;
        /// The first is greater.
        const GT = 2;
        /// The first is less.
        const LT = 4;
        /// One is a NaN.
        const UNORDERED = 8;
    }
}

/// What a profile saw at an instruction. Shares are fractions of its executions, so copies need no scaling.
#[derive(Clone, Debug, PartialEq)]
pub enum Observed {
    /// The share for which a `select` chose its first value.
    Bias(f32),
    /// The commonest callees of a call, or results of anything else, with their shares, largest first.
    Values(Vec<(Constant, f32)>),
    /// The sequence of operands that a `switch` in a loop mostly followed.
    Path(Path),
}

/// A sequence of operands of a `switch`, one for each round of its loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// The operands, zero-extended.
    pub steps: Vec<u32>,
    /// For each step, the whole word that its operand was decoded from; empty if the operand says as much.
    pub words: Vec<u32>,
    /// Whether they are a cycle. If not, they last from entering the loop to leaving it.
    pub repeats: bool,
    /// The share of the switch's executions that belonged to the sequence.
    pub share: f32,
}
