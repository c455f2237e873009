//! Every threshold of the optimiser, by name.

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $ty:ty = $default:expr, $eager:expr;)*) => {
        /// The thresholds that decide how far passes go. Sizes are in instructions.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct Limits {
            $($(#[$doc])* pub $name: $ty,)*
        }

        impl Default for Limits {
            fn default() -> Limits {
                Limits { $($name: $default,)* }
            }
        }

        impl Limits {
            /// Thresholds that make passes act on code that has hardly run, for testing them.
            pub fn eager() -> Limits {
                Limits { $($name: $eager,)* }
            }
        }
    };
}

// Each line gives the default, then the eager value.
limits! {
    // Scalar passes.

    // Memory.

    // Across functions.

    // Loops.

    // Traces.
    /// The fraction by which tail duplication may grow a function.
    superblock_growth: f64 = 0.2, 1.0;
    /// The most that is copied for one trace.
    superblock_tail: usize = 60, 200;
    /// The share of a function's executed instructions that lies in the blocks which count as hot.
    trace_coverage: f64 = 0.95, 1.0;
    /// The least probability of an edge that a superblock follows.
    trace_bias: f64 = 0.8, 0.0;
    /// A block that runs less often than this for each call is laid out with the cold ones.
    cold_share: f64 = 0.001, 0.3;
}
