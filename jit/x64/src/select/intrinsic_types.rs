//! The types of the intrinsics that are selected. The IR's verifier does not know them, and selection relies on them.

use samovar_ir::Type;

use super::intrinsics::maths_routine;

/// Whether a call of `llvm.STEM.REST` has types that selection can take for granted.
pub fn is_well_typed(stem: &str, rest: &str, params: &[Type], result: Type) -> bool {
    use Type::{Int, Ptr, Void};
    let is_vector = |ty: Type, lane: Type, bits: u64| ty.lanes().is_some() && ty.lane() == lane && ty.bits() == bits;
    let is_like = |ty: Type, other: Type| ty.lanes() == other.lanes();
    let (is_float, is_int) = (|ty: Type| ty.lane().is_float(), |ty: Type| ty.lane().is_int());
    match (stem, params) {
        ("trap" | "debugtrap" | "sideeffect", [])
        | ("ubsantrap", [Int(8)])
        | ("va_end", [Ptr(_)])
        | ("prefetch", [Ptr(_), Int(32), Int(32), Int(32)])
        | ("va_copy" | "clear_cache", [Ptr(_), Ptr(_)])
        | ("memcpy", [Ptr(_), Ptr(_), Int(..=64), Int(1)])
        | ("memset", [Ptr(_), Int(8), Int(..=64), Int(1)]) => result == Void,
        ("x86", _) => match (rest, params) {
            ("sse2.mfence" | "sse2.lfence" | "sse.sfence" | "sse2.pause", []) => result == Void,
            ("ssse3.pshuf.b.128", _) => params == [result; 2] && is_vector(result, Type::I8, 128),
            ("avx2.pshuf.b", _) => params == [result; 2] && is_vector(result, Type::I8, 256),
            ("xgetbv", [Int(32)]) => result == Type::I64,
            ("sse2.pmovmskb.128", &[lanes]) => is_vector(lanes, Type::I8, 128) && result == Type::I32,
            ("sse.movmsk.ps", &[lanes]) => is_vector(lanes, Type::F32, 128) && result == Type::I32,
            ("sse2.movmsk.pd", &[lanes]) => is_vector(lanes, Type::F64, 128) && result == Type::I32,
            _ => false,
        },
        ("get", []) => result == Type::I32,
        ("thread" | "addressofreturnaddress", []) | ("frameaddress" | "returnaddress", [Int(32)]) => result.is_ptr(),
        ("modf", &[value]) => result == Type::structure(vec![value; 2], false),
        ("frexp", &[value]) => result == Type::structure(vec![value, Type::I32], false),
        ("vector", &[start, lanes]) => start == result && result.is_float() && lanes.lane() == result,
        ("scmp" | "ucmp", &[a, b]) => a == b && is_int(a) && is_int(result) && is_like(a, result),
        ("ptrmask", &[pointer, mask]) => {
            pointer == result && pointer.lane().is_ptr() && mask == pointer.with_lane(Type::I64)
        }
        ("fptosi" | "fptoui" | "lrint" | "llrint" | "lround" | "llround", _) => {
            matches!(params, &[value] if is_float(value) && is_int(result) && is_like(value, result))
        }
        ("is", &[value, Int(32)]) => is_float(value) && result == value.with_lane(Type::BOOL),
        ("powi", &[value, Int(_)]) => value == result && is_float(value),
        ("ldexp", &[value, power]) => value == result && is_float(value) && is_int(power) && is_like(value, power),
        ("pow" | "atan2", _) => params == [result; 2] && is_float(result),
        _ => maths_routine(stem).is_some() && params == [result] && is_float(result),
    }
}
