//! What corresponds to what between our IR and LLVM's.

use std::sync::LazyLock;

use crate::sys;
use inkwell::attributes::Attribute;
use inkwell::context::Context;
use inkwell::llvm_sys::{LLVMGEPFlagInBounds, LLVMGEPFlagNUSW, LLVMGEPFlagNUW};
use inkwell::values::{FastMathFlags, InstructionOpcode, InstructionValue, LLVMTailCallKind};
use inkwell::{AtomicOrdering, AtomicRMWBinOp, FloatPredicate, GlobalVisibility, IntPredicate};
use samovar_ir::{AtomicOp, Flags, FnFlags, IntCond, Memory, Opcode, Ordering, ParamFlags, Tail, Visibility};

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

correspondence!(partial lower_opcode: Opcode = InstructionOpcode {
    Add = Add, Sub = Sub, Mul = Mul, UDiv = UDiv, SDiv = SDiv, URem = URem, SRem = SRem,
    And = And, Or = Or, Xor = Xor, Shl = Shl, LShr = LShr, AShr = AShr,
    FAdd = FAdd, FSub = FSub, FMul = FMul, FDiv = FDiv, FRem = FRem, FNeg = FNeg,
    Trunc = Trunc, ZExt = ZExt, SExt = SExt, FpTrunc = FPTrunc, FpExt = FPExt,
    FpToUi = FPToUI, FpToSi = FPToSI, UiToFp = UIToFP, SiToFp = SIToFP,
    PtrToInt = PtrToInt, IntToPtr = IntToPtr, Bitcast = BitCast, SpaceCast = AddrSpaceCast,
    ICmp = ICmp, FCmp = FCmp, Select = Select, Freeze = Freeze,
    ExtractLane = ExtractElement, InsertLane = InsertElement, Shuffle = ShuffleVector,
    Load = Load, Store = Store, AtomicRmw = AtomicRMW, CmpXchg = AtomicCmpXchg, Fence = Fence,
});

correspondence!(lower_int_cond: IntCond = IntPredicate {
    Eq = EQ, Ne = NE, Ult = ULT, Ule = ULE, Ugt = UGT, Uge = UGE, Slt = SLT, Sle = SLE, Sgt = SGT, Sge = SGE,
});

correspondence!(lower_ordering: Ordering = AtomicOrdering {
    NotAtomic = NotAtomic, Unordered = Unordered, Monotonic = Monotonic, Acquire = Acquire, Release = Release,
    AcqRel = AcquireRelease, SeqCst = SequentiallyConsistent,
});

correspondence!(lower_atomic_op: AtomicOp = AtomicRMWBinOp {
    Xchg = Xchg, Add = Add, Sub = Sub, And = And, Nand = Nand, Or = Or, Xor = Xor,
    Max = Max, Min = Min, UMax = UMax, UMin = UMin,
    FAdd = FAdd, FSub = FSub, FMax = FMax, FMin = FMin, FMaximum = FMaximum, FMinimum = FMinimum,
    UIncWrap = UIncWrap, UDecWrap = UDecWrap, USubCond = USubCond, USubSat = USubSat,
});

correspondence!(lower_tail: Tail = LLVMTailCallKind {
    No = LLVMTailCallKindNone, May = LLVMTailCallKindTail,
    Must = LLVMTailCallKindMustTail, Never = LLVMTailCallKindNoTail,
});

correspondence!(lower_visibility: Visibility = GlobalVisibility {
    Default = Default, Protected = Protected, Hidden = Hidden,
});

/// LLVM's float predicates, indexed by the bits of a `FloatCond`.
pub const FLOAT_PREDICATES: [FloatPredicate; 16] = {
    use FloatPredicate::*;
    [PredicateFalse, OEQ, OGT, OGE, OLT, OLE, ONE, ORD, UNO, UEQ, UGT, UGE, ULT, ULE, UNE, PredicateTrue]
};

/// Gives `inst`, which stands for `opcode`, those of `flags` that it can carry.
pub fn set_flags(inst: InstructionValue, opcode: Opcode, flags: Flags) {
    use Opcode::*;
    for flag in flags - Flags::FAST_MATH {
        // inkwell refuses a flag that the instruction cannot carry.
        match (flag, opcode) {
            (Flags::NUW, _) => _ = inst.set_no_unsigned_wrap_flag(true),
            (Flags::NSW, _) => _ = inst.set_no_signed_wrap_flag(true),
            (Flags::EXACT, _) => _ = inst.set_exact_flag(true),
            (Flags::DISJOINT, _) => _ = inst.set_disjoint_flag(true),
            (Flags::SAMESIGN, _) => _ = inst.set_same_sign_flag(true),
            (Flags::VOLATILE, _) => _ = inst.set_volatile(true),
            (Flags::NNEG, ZExt) => _ = inst.set_non_negative_flag(true),
            (Flags::NNEG, UiToFp) => sys::set_non_negative(inst, true),
            (Flags::WEAK, CmpXchg) => sys::set_weak(inst, true),
            (Flags::SINGLETHREAD, Load | Store | AtomicRmw | CmpXchg | Fence) => sys::set_single_thread(inst, true),
            _ => {}
        }
    }
    if flags.intersects(Flags::FAST_MATH) {
        _ = inst
            .set_fast_math_flags(FAST_MATH.iter().filter(|(ours, _)| flags.contains(*ours)).map(|it| it.1).collect());
    }
}

const FAST_MATH: [(Flags, FastMathFlags); 7] = [
    (Flags::REASSOC, FastMathFlags::AllowReassoc),
    (Flags::NNAN, FastMathFlags::NoNaNs),
    (Flags::NINF, FastMathFlags::NoInfs),
    (Flags::NSZ, FastMathFlags::NoSignedZeros),
    (Flags::ARCP, FastMathFlags::AllowReciprocal),
    (Flags::CONTRACT, FastMathFlags::AllowContract),
    (Flags::AFN, FastMathFlags::ApproxFunc),
];

pub fn lower_offset_flags(flags: Flags) -> u32 {
    let all = [(Flags::INBOUNDS, LLVMGEPFlagInBounds), (Flags::NSW, LLVMGEPFlagNUSW), (Flags::NUW, LLVMGEPFlagNUW)];
    all.iter().filter(|&&(flag, _)| flags.contains(flag)).map(|(_, bit)| bit).sum()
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
        MetadataKinds::look_up(|name| context.get_kind_id(name))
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

pub static ATTRIBUTES: LazyLock<AttributeKinds> =
    LazyLock::new(|| AttributeKinds::look_up(Attribute::get_named_enum_kind_id));

/// Each function flag with its attribute's kind.
pub static FUNCTION_FLAGS: LazyLock<Vec<(FnFlags, u32)>> = LazyLock::new(|| flag_kinds(FnFlags::all().iter_names()));

/// Each parameter flag that is an attribute of the same name, with its kind.
pub static PARAM_FLAGS: LazyLock<Vec<(ParamFlags, u32)>> = LazyLock::new(|| flag_kinds(ParamFlags::all().iter_names()));

fn flag_kinds<F>(flags: impl Iterator<Item = (&'static str, F)>) -> Vec<(F, u32)> {
    let attribute = |flag: &str| flag.to_lowercase().replace("null_is", "null_pointer_is");
    flags
        .map(|(name, flag)| (flag, Attribute::get_named_enum_kind_id(&attribute(name))))
        .filter(|&(_, kind)| kind != 0)
        .collect()
}
