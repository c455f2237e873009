//! What corresponds to what between our IR and LLVM's.

use std::sync::LazyLock;

use inkwell::llvm_sys::*;
use samovar_ir::{AtomicOp, Flags, FnFlags, IntCond, Memory, Opcode, Ordering, ParamFlags, Tail, Visibility};

use crate::sys::{Context, Val, attribute_kind};

/// Declares a function from our values to LLVM's; a `partial` one gives an option.
macro_rules! correspondence {
    ($lower:ident: $ours:ident = $theirs:ident { $($left:ident = $right:ident,)* }) => {
        pub fn $lower(ours: $ours) -> $theirs {
            match ours { $($ours::$left => $theirs::$right,)* }
        }
    };
    (partial $lower:ident: $ours:ident = $theirs:ident { $($left:ident = $right:ident,)* }) => {
        pub fn $lower(ours: $ours) -> Option<$theirs> {
            match ours { $($ours::$left => Some($theirs::$right),)* _ => None }
        }
    };
}

correspondence!(partial lower_opcode: Opcode = LLVMOpcode {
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

correspondence!(lower_int_cond: IntCond = LLVMIntPredicate {
    Eq = LLVMIntEQ, Ne = LLVMIntNE, Ult = LLVMIntULT, Ule = LLVMIntULE, Ugt = LLVMIntUGT, Uge = LLVMIntUGE,
    Slt = LLVMIntSLT, Sle = LLVMIntSLE, Sgt = LLVMIntSGT, Sge = LLVMIntSGE,
});

correspondence!(lower_ordering: Ordering = LLVMAtomicOrdering {
    NotAtomic = LLVMAtomicOrderingNotAtomic, Unordered = LLVMAtomicOrderingUnordered,
    Monotonic = LLVMAtomicOrderingMonotonic, Acquire = LLVMAtomicOrderingAcquire, Release = LLVMAtomicOrderingRelease,
    AcqRel = LLVMAtomicOrderingAcquireRelease, SeqCst = LLVMAtomicOrderingSequentiallyConsistent,
});

correspondence!(lower_atomic_op: AtomicOp = LLVMAtomicRMWBinOp {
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

correspondence!(lower_tail: Tail = LLVMTailCallKind {
    No = LLVMTailCallKindNone, May = LLVMTailCallKindTail,
    Must = LLVMTailCallKindMustTail, Never = LLVMTailCallKindNoTail,
});

correspondence!(lower_visibility: Visibility = LLVMVisibility {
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

/// A flag that LLVM keeps on an instruction itself, with the way to set it.
pub type FlagAccess = (Flags, fn(&Val));

/// The flags that LLVM's instruction for `opcode` carries, apart from those of fast math.
pub fn carried_flags(opcode: Opcode) -> &'static [FlagAccess] {
    use Opcode::*;
    const VOLATILE: FlagAccess = (Flags::VOLATILE, Val::set_volatile);
    const SINGLETHREAD: FlagAccess = (Flags::SINGLETHREAD, Val::set_single_thread);
    match opcode {
        Add | Sub | Mul | Shl | Trunc => &[(Flags::NUW, Val::set_nuw), (Flags::NSW, Val::set_nsw)],
        UDiv | SDiv | LShr | AShr => &[(Flags::EXACT, Val::set_exact)],
        Or => &[(Flags::DISJOINT, Val::set_disjoint)],
        ZExt | UiToFp => &[(Flags::NNEG, Val::set_nneg)],
        ICmp => &[(Flags::SAMESIGN, Val::set_samesign)],
        Load | Store | AtomicRmw => &[VOLATILE, SINGLETHREAD],
        CmpXchg => &[VOLATILE, SINGLETHREAD, (Flags::WEAK, Val::set_weak)],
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
    pub fn lower(&self, flags: Flags) -> u32 {
        self.0.iter().filter(|&&(flag, _)| flags.contains(flag)).map(|(_, bit)| bit).sum()
    }
}

/// Our kinds of memory, as the shift of their read and write bits, against the same for LLVM's locations: arguments,
/// inaccessible memory, `errno`, other memory, and two kinds of target state.
const MEMORY_LOCATIONS: [(u8, u8); 6] = [(0, 0), (2, 2), (4, 4), (4, 6), (2, 8), (2, 10)];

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
        memory = "memory", convergent = "convergent",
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
