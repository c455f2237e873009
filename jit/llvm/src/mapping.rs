//! What corresponds to what between our IR and LLVM's. Lifting reads these tables one way and lowering the other.

use std::sync::LazyLock;

use inkwell::llvm_sys::*;
use samovar_ir::{AtomicOp, Flags, FnFlags, IntCond, Memory, Opcode, Ordering, ParamFlags, Tail, Visibility};

use crate::sys::{Context, Val, attribute_kind};

/// Declares the two directions of a one-to-one correspondence; `partial` ones give options.
macro_rules! correspondence {
    ($lift:ident, $lower:ident: $ours:ident = $theirs:ident { $($left:ident = $right:ident,)* }) => {
        pub fn $lift(theirs: $theirs) -> $ours {
            match theirs { $($theirs::$right => $ours::$left,)* }
        }

        pub fn $lower(ours: $ours) -> $theirs {
            match ours { $($ours::$left => $theirs::$right,)* }
        }
    };
    (partial $lift:ident, $lower:ident: $ours:ident = $theirs:ident { $($left:ident = $right:ident,)* }) => {
        pub fn $lift(theirs: $theirs) -> Option<$ours> {
            match theirs { $($theirs::$right => Some($ours::$left),)* _ => None }
        }

        pub fn $lower(ours: $ours) -> Option<$theirs> {
            match ours { $($ours::$left => Some($theirs::$right),)* _ => None }
        }
    };
}

correspondence!(partial lift_opcode, lower_opcode: Opcode = LLVMOpcode {
    Add = LLVMAdd, Sub = LLVMSub, Mul = LLVMMul, UDiv = LLVMUDiv, SDiv = LLVMSDiv, URem = LLVMURem, SRem = LLVMSRem,
    And = LLVMAnd, Or = LLVMOr, Xor = LLVMXor, Shl = LLVMShl, LShr = LLVMLShr, AShr = LLVMAShr,
    FAdd = LLVMFAdd, FSub = LLVMFSub, FMul = LLVMFMul, FDiv = LLVMFDiv, FRem = LLVMFRem, FNeg = LLVMFNeg,
    Trunc = LLVMTrunc, ZExt = LLVMZExt, SExt = LLVMSExt, FpTrunc = LLVMFPTrunc, FpExt = LLVMFPExt,
    FpToUi = LLVMFPToUI, FpToSi = LLVMFPToSI, UiToFp = LLVMUIToFP, SiToFp = LLVMSIToFP,
    PtrToInt = LLVMPtrToInt, IntToPtr = LLVMIntToPtr, Bitcast = LLVMBitCast, SpaceCast = LLVMAddrSpaceCast,
    ICmp = LLVMICmp, FCmp = LLVMFCmp, Select = LLVMSelect, Freeze = LLVMFreeze,
    ExtractLane = LLVMExtractElement, InsertLane = LLVMInsertElement, Shuffle = LLVMShuffleVector,
    Load = LLVMLoad, Store = LLVMStore, AtomicRmw = LLVMAtomicRMW, CmpXchg = LLVMAtomicCmpXchg, Fence = LLVMFence,
});

correspondence!(lift_int_cond, lower_int_cond: IntCond = LLVMIntPredicate {
    Eq = LLVMIntEQ, Ne = LLVMIntNE, Ult = LLVMIntULT, Ule = LLVMIntULE, Ugt = LLVMIntUGT, Uge = LLVMIntUGE,
    Slt = LLVMIntSLT, Sle = LLVMIntSLE, Sgt = LLVMIntSGT, Sge = LLVMIntSGE,
});

correspondence!(lift_ordering, lower_ordering: Ordering = LLVMAtomicOrdering {
    NotAtomic = LLVMAtomicOrderingNotAtomic, Unordered = LLVMAtomicOrderingUnordered,
    Monotonic = LLVMAtomicOrderingMonotonic, Acquire = LLVMAtomicOrderingAcquire, Release = LLVMAtomicOrderingRelease,
    AcqRel = LLVMAtomicOrderingAcquireRelease, SeqCst = LLVMAtomicOrderingSequentiallyConsistent,
});

correspondence!(lift_atomic_op, lower_atomic_op: AtomicOp = LLVMAtomicRMWBinOp {
    Xchg = LLVMAtomicRMWBinOpXchg, Add = LLVMAtomicRMWBinOpAdd, Sub = LLVMAtomicRMWBinOpSub,
    And = LLVMAtomicRMWBinOpAnd, Nand = LLVMAtomicRMWBinOpNand, Or = LLVMAtomicRMWBinOpOr, Xor = LLVMAtomicRMWBinOpXor,
    Max = LLVMAtomicRMWBinOpMax, Min = LLVMAtomicRMWBinOpMin,
    UMax = LLVMAtomicRMWBinOpUMax, UMin = LLVMAtomicRMWBinOpUMin,
    FAdd = LLVMAtomicRMWBinOpFAdd, FSub = LLVMAtomicRMWBinOpFSub,
    FMax = LLVMAtomicRMWBinOpFMax, FMin = LLVMAtomicRMWBinOpFMin,
    FMaximum = LLVMAtomicRMWBinOpFMaximum, FMinimum = LLVMAtomicRMWBinOpFMinimum,
    UIncWrap = LLVMAtomicRMWBinOpUIncWrap, UDecWrap = LLVMAtomicRMWBinOpUDecWrap,
    USubCond = LLVMAtomicRMWBinOpUSubCond, USubSat = LLVMAtomicRMWBinOpUSubSat,
});

correspondence!(lift_tail, lower_tail: Tail = LLVMTailCallKind {
    No = LLVMTailCallKindNone, May = LLVMTailCallKindTail,
    Must = LLVMTailCallKindMustTail, Never = LLVMTailCallKindNoTail,
});

correspondence!(lift_visibility, lower_visibility: Visibility = LLVMVisibility {
    Default = LLVMDefaultVisibility, Protected = LLVMProtectedVisibility, Hidden = LLVMHiddenVisibility,
});

/// LLVM's float predicates, indexed by the bits of a `FloatCond`.
#[rustfmt::skip]
pub const FLOAT_PREDICATES: [LLVMRealPredicate; 16] = {
    use LLVMRealPredicate::*;
    [
        LLVMRealPredicateFalse, LLVMRealOEQ, LLVMRealOGT, LLVMRealOGE, LLVMRealOLT, LLVMRealOLE, LLVMRealONE,
        LLVMRealORD, LLVMRealUNO, LLVMRealUEQ, LLVMRealUGT, LLVMRealUGE, LLVMRealULT, LLVMRealULE, LLVMRealUNE,
        LLVMRealPredicateTrue,
    ]
};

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

/// The flag that the intrinsic of `opcode` takes as a last argument.
pub fn flag_argument(opcode: Opcode) -> Option<Flags> {
    match opcode {
        Opcode::Abs => Some(Flags::NSW),
        Opcode::Ctlz | Opcode::Cttz => Some(Flags::NONZERO),
        Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => Some(Flags::VOLATILE),
        _ => None,
    }
}

/// A flag that LLVM keeps on an instruction itself, with the ways to read and to set it.
pub type FlagAccess = (Flags, fn(&Val) -> bool, fn(&Val));

/// The flags that LLVM's instruction for `opcode` carries, apart from those of fast math.
pub fn carried_flags(opcode: Opcode) -> &'static [FlagAccess] {
    use Opcode::*;
    const VOLATILE: FlagAccess = (Flags::VOLATILE, Val::is_volatile, Val::set_volatile);
    const SINGLETHREAD: FlagAccess = (Flags::SINGLETHREAD, Val::is_single_thread, Val::set_single_thread);
    match opcode {
        Add | Sub | Mul | Shl | Trunc => {
            &[(Flags::NUW, Val::has_nuw, Val::set_nuw), (Flags::NSW, Val::has_nsw, Val::set_nsw)]
        }
        UDiv | SDiv | LShr | AShr => &[(Flags::EXACT, Val::is_exact, Val::set_exact)],
        Or => &[(Flags::DISJOINT, Val::is_disjoint, Val::set_disjoint)],
        ZExt | UiToFp => &[(Flags::NNEG, Val::has_nneg, Val::set_nneg)],
        ICmp => &[(Flags::SAMESIGN, Val::has_samesign, Val::set_samesign)],
        Load | Store | AtomicRmw => &[VOLATILE, SINGLETHREAD],
        CmpXchg => &[VOLATILE, SINGLETHREAD, (Flags::WEAK, Val::is_weak, Val::set_weak)],
        Fence => &[SINGLETHREAD],
        _ => &[],
    }
}

/// Flags that LLVM keeps as the bits of one number.
pub struct FlagBits(&'static [(Flags, u32)]);

pub const FAST_MATH: FlagBits = FlagBits(&[
    (Flags::REASSOC, LLVMFastMathAllowReassoc),
    (Flags::NNAN, LLVMFastMathNoNaNs),
    (Flags::NINF, LLVMFastMathNoInfs),
    (Flags::NSZ, LLVMFastMathNoSignedZeros),
    (Flags::ARCP, LLVMFastMathAllowReciprocal),
    (Flags::CONTRACT, LLVMFastMathAllowContract),
    (Flags::AFN, LLVMFastMathApproxFunc),
]);

pub const OFFSET_FLAGS: FlagBits =
    FlagBits(&[(Flags::INBOUNDS, LLVMGEPFlagInBounds), (Flags::NSW, LLVMGEPFlagNUSW), (Flags::NUW, LLVMGEPFlagNUW)]);

impl FlagBits {
    pub fn lift(&self, bits: u32) -> Flags {
        self.0.iter().filter(|(_, bit)| bits & bit != 0).map(|&(flag, _)| flag).collect()
    }

    pub fn lower(&self, flags: Flags) -> u32 {
        self.0.iter().filter(|&&(flag, _)| flags.contains(flag)).map(|(_, bit)| bit).sum()
    }
}

/// Our kinds of memory, as the shift of their read and write bits, against the same for LLVM's locations: arguments,
/// inaccessible memory, `errno`, other memory, and two kinds of target state.
const MEMORY_LOCATIONS: [(u8, u8); 6] = [(0, 0), (2, 2), (4, 4), (4, 6), (2, 8), (2, 10)];

pub fn lift_memory(bits: u64) -> Memory {
    // x86-64 has no target state.
    let kinds = MEMORY_LOCATIONS[..4].iter().map(|(ours, theirs)| ((bits >> theirs & 3) as u8) << ours);
    kinds.map(Memory::from_bits_retain).collect()
}

pub fn lower_memory(memory: Memory) -> u64 {
    MEMORY_LOCATIONS.iter().map(|(ours, theirs)| u64::from(memory.bits() >> ours & 3) << theirs).sum()
}

/// Declares a structure of numbers that LLVM gives to names.
macro_rules! numbered {
    ($(#[$doc:meta])* $table:ident { $($field:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $table {
            $(pub $field: u32,)*
        }

        impl $table {
            fn look_up(number: impl Fn(&str) -> u32) -> $table {
                $table { $($field: number($name),)* }
            }
        }
    };
}

numbered! {
    /// The kinds of the attributes that are not simply one of our flags.
    AttributeKinds {
        align = "align", dereferenceable = "dereferenceable", captures = "captures",
        readnone = "readnone", readonly = "readonly", writeonly = "writeonly",
        byval = "byval", sret = "sret", elementtype = "elementtype",
        inalloca = "inalloca", preallocated = "preallocated", swifterror = "swifterror",
        memory = "memory", optnone = "optnone", builtin = "builtin", convergent = "convergent",
        uwtable = "uwtable", nonlazybind = "nonlazybind",
    }
}

numbered! {
    /// The kinds of the metadata that is kept.
    MetadataKinds {
        tbaa = "tbaa", prof = "prof", range = "range", within = "alias.scope", apart = "noalias",
        invariant = "invariant.load", nontemporal = "nontemporal", nonnull = "nonnull", noundef = "noundef",
        unpredictable = "unpredictable",
    }
}

impl MetadataKinds {
    pub fn new(context: &Context) -> MetadataKinds {
        MetadataKinds::look_up(|name| context.metadata_kind(name))
    }

    /// The flags that LLVM keeps as attachments of an instruction of `opcode`, with the kind of each.
    pub fn flags(&self, opcode: Opcode) -> impl Iterator<Item = (Flags, u32)> + use<> {
        let all = [
            (Flags::INVARIANT, self.invariant),
            (Flags::NONZERO, self.nonnull),
            (Flags::NOUNDEF, self.noundef),
            (Flags::NONTEMPORAL, self.nontemporal),
            (Flags::UNPREDICTABLE, self.unpredictable),
        ];
        let range = match opcode {
            Opcode::Load => 0..4,
            Opcode::Store => 3..4,
            Opcode::Branch | Opcode::Select => 4..5,
            _ => 0..0,
        };
        range.map(move |index| all[index])
    }
}

pub static ATTRIBUTES: LazyLock<AttributeKinds> = LazyLock::new(|| AttributeKinds::look_up(attribute_kind));

/// Each function flag with its attribute's kind.
pub static FUNCTION_FLAGS: LazyLock<Vec<(FnFlags, u32)>> = LazyLock::new(|| flag_kinds(FnFlags::all().iter_names()));

/// Each parameter flag that is an attribute of the same name, with its kind.
pub static PARAM_FLAGS: LazyLock<Vec<(ParamFlags, u32)>> = LazyLock::new(|| flag_kinds(ParamFlags::all().iter_names()));

fn flag_kinds<F>(flags: impl Iterator<Item = (&'static str, F)>) -> Vec<(F, u32)> {
    let attribute = |flag: &str| flag.to_lowercase().replace("null_is", "null_pointer_is");
    flags.map(|(name, flag)| (flag, attribute_kind(&attribute(name)))).filter(|&(_, kind)| kind != 0).collect()
}
