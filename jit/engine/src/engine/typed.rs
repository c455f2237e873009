//! Rust's function pointer types as signatures of the IR.

use samovar_ir::{Param, ParamFlags, Signature, Type};

/// A type that Rust and the IR pass in the same way: an integer of up to 64 bits, a float, `bool`, a thin raw pointer,
/// or `()` as a result.
pub trait Scalar: sealed::Scalar {}

/// An `unsafe extern "C" fn` or `unsafe extern "C-unwind" fn` of up to twelve [`Scalar`]s.
pub trait FunctionPointer: sealed::FunctionPointer {}

impl<T: sealed::Scalar> Scalar for T {}
impl<F: sealed::FunctionPointer> FunctionPointer for F {}

mod sealed {
    use samovar_ir::{Param, Signature};

    pub trait Scalar {
        fn param() -> Param;
    }

    pub trait FunctionPointer {
        fn signature() -> Signature;
        /// `address` must not be zero.
        unsafe fn at(address: usize) -> Self;
    }
}

macro_rules! scalars {
    ($($(#[$generic:ident])? $rust:ty => $ty:ident $($flag:ident)?),*) => {$(
        impl$(<$generic>)? sealed::Scalar for $rust {
            fn param() -> Param {
                Param { flags: ParamFlags::empty() $(| ParamFlags::$flag)?, ..Param::new(Type::$ty) }
            }
        }
    )*};
}

scalars! {
    () => Void, bool => BOOL ZEROEXT, i8 => I8 SIGNEXT, u8 => I8 ZEROEXT, i16 => I16 SIGNEXT, u16 => I16 ZEROEXT,
    i32 => I32, u32 => I32, i64 => I64, u64 => I64, isize => I64, usize => I64, f32 => F32, f64 => F64,
    #[T] *const T => PTR, #[T] *mut T => PTR
}

macro_rules! function_pointers {
    ($abi:literal: $($arg:ident)*) => {
        impl<R: Scalar, $($arg: Scalar),*> sealed::FunctionPointer for unsafe extern $abi fn($($arg),*) -> R {
            fn signature() -> Signature {
                Signature { params: vec![$($arg::param()),*], result: R::param(), ..Signature::new(&[], Type::Void) }
            }

            unsafe fn at(address: usize) -> Self {
                // SAFETY: the caller's promise. What is at the address matters only to a call, which is unsafe.
                unsafe { std::mem::transmute::<usize, Self>(address) }
            }
        }
    };
    ($($first:ident $($rest:ident)*)?) => {
        function_pointers!("C": $($first $($rest)*)?);
        function_pointers!("C-unwind": $($first $($rest)*)?);
        $(function_pointers!($($rest)*);)?
    };
}

function_pointers!(A B C D E F G H I J K L);
