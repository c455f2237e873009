//! The routines that the code generator calls of its own accord.

const WHOLE_NAMES: &str = "memcpy memmove memset memcmp bcmp _Unwind_Resume __stack_chk_fail fegetround \
    __divti3 __udivti3 __modti3 __umodti3 __multi3 __ashlti3 __ashrti3 __lshrti3 \
    __addtf3 __subtf3 __multf3 __divtf3 __eqtf2 __netf2 __getf2 __gttf2 __letf2 __lttf2 __unordtf2 \
    __extendhfsf2 __extendsftf2 __extenddftf2 __extendxftf2 __truncsfhf2 __truncdfhf2 __trunctfsf2 __trunctfdf2 __trunctfxf2";
/// Each for `double`, `float` and `long double`.
const MATH: &str = "floor ceil trunc round roundeven rint nearbyint lround llround lrint llrint fmod fma fmin fmax sqrt \
    sin cos tan sincos pow exp exp2 exp10 log log2 log10 ldexp frexp modf";
/// Each with the letter of every floating-point format in place of the question mark.
const CONVERSIONS: &str = "__powi?f2 __fix?fti __fixuns?fti __floatti?f __floatunti?f";

/// All but the rarest of them.
pub(super) fn names() -> impl Iterator<Item = String> {
    let math = MATH.split(' ').flat_map(|name| ["", "f", "l"].map(|suffix| format!("{name}{suffix}")));
    let conversions =
        CONVERSIONS.split(' ').flat_map(|name| ["s", "d", "x", "t"].map(|format| name.replace('?', format)));
    WHOLE_NAMES.split(' ').map(String::from).chain(math).chain(conversions)
}
