//! What the code may assume about the place where it will run.

use samovar_ir::Symbol;

/// The process and CPU that code is compiled for.
pub struct Target<'a> {
    /// Whether a symbol lies within 2 GiB of the code. Any other may be anywhere, or null.
    pub is_near: &'a dyn Fn(Symbol) -> bool,
    /// The extensions that the CPU has.
    pub features: Features,
    /// Whether to fill in [`MachineCode::tags`](crate::MachineCode::tags).
    pub wants_tags: bool,
}

macro_rules! features {
    ($($field:ident $llvm:literal $rust:tt)*) => {
        /// The extensions of x86-64 that the code generator can use. The default has none. No result depends on them.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct Features {
            $(pub(crate) $field: bool,)*
        }

        impl Features {
            /// Those of a list such as `+popcnt,-avx`.
            pub fn from_llvm(features: &str) -> Features {
                let mut found = Features::default();
                for (sign, name) in features.split(',').filter_map(|entry| entry.split_at_checked(1)) {
                    match name {
                        $($llvm => found.$field = sign == "+",)*
                        _ => {}
                    }
                }
                found
            }

            /// Those of the CPU that this runs on.
            pub fn of_host() -> Features {
                Features { $($field: std::arch::is_x86_feature_detected!($rust),)* }
            }
        }
    };
}

features! {
    sse3 "sse3" "sse3"
    ssse3 "ssse3" "ssse3"
    sse41 "sse4.1" "sse4.1"
    sse42 "sse4.2" "sse4.2"
    popcnt "popcnt" "popcnt"
    lzcnt "lzcnt" "lzcnt"
    bmi2 "bmi2" "bmi2"
    fma "fma" "fma"
}
