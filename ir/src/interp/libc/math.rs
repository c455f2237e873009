//! Mathematical functions of `float` and `double`, and the intrinsics of the same names.
//!
//! The library that the interpreter itself is linked with computes them.

use crate::Type;
use crate::interp::intrinsics::base_name;
use crate::interp::{Datum, External, Machine, Stop};

/// The bits of the function `$name` of the arguments of `$call`, which have the type `$float`.
macro_rules! evaluate {
    ($name:expr, $call:expr, $float:ty) => {{
        let arg = |index| $call.bits(index).map(|bits| <$float>::from_bits(bits as _));
        let result = match $name {
            "sqrt" => arg(0)?.sqrt(),
            "cbrt" => arg(0)?.cbrt(),
            "exp" => arg(0)?.exp(),
            "exp2" => arg(0)?.exp2(),
            "expm1" => arg(0)?.exp_m1(),
            "log" => arg(0)?.ln(),
            "log2" => arg(0)?.log2(),
            "log10" => arg(0)?.log10(),
            "log1p" => arg(0)?.ln_1p(),
            "sin" => arg(0)?.sin(),
            "cos" => arg(0)?.cos(),
            "tan" => arg(0)?.tan(),
            "asin" => arg(0)?.asin(),
            "acos" => arg(0)?.acos(),
            "atan" => arg(0)?.atan(),
            "sinh" => arg(0)?.sinh(),
            "cosh" => arg(0)?.cosh(),
            "tanh" => arg(0)?.tanh(),
            "fabs" => arg(0)?.abs(),
            "floor" => arg(0)?.floor(),
            "ceil" => arg(0)?.ceil(),
            "trunc" => arg(0)?.trunc(),
            "round" => arg(0)?.round(),
            "rint" | "nearbyint" => arg(0)?.round_ties_even(),
            "pow" => arg(0)?.powf(arg(1)?),
            "atan2" => arg(0)?.atan2(arg(1)?),
            "hypot" => arg(0)?.hypot(arg(1)?),
            "fmod" => arg(0)? % arg(1)?,
            "fmin" => arg(0)?.min(arg(1)?),
            "fmax" => arg(0)?.max(arg(1)?),
            "copysign" => arg(0)?.copysign(arg(1)?),
            "fma" => arg(0)?.mul_add(arg(1)?, arg(2)?),
            "lround" | "llround" => return Ok(Some(Datum::word(arg(0)?.round() as i64 as u64))),
            "lrint" | "llrint" => return Ok(Some(Datum::word(arg(0)?.round_ties_even() as i64 as u64))),
            _ => return Ok(None),
        };
        u64::from(result.to_bits())
    }};
}

pub(super) fn call(_: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
    let name = base_name(call.name);
    Ok(Some(Datum::word(match call.signature.params.first().map(|param| param.ty) {
        Some(Type::F64) => evaluate!(name, call, f64),
        Some(Type::F32) => evaluate!(name.strip_suffix('f').unwrap_or(name), call, f32),
        _ => return Ok(None),
    })))
}
