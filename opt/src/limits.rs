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
    /// The most pieces that one slot is split into.
    split_pieces: usize = 96, 96;
    /// The size in bytes up to which a slot that is only ever copied becomes integers.
    split_untyped_bytes: u64 = 32, 32;
    /// The fraction by which splitting slots may grow a function.
    split_growth: f64 = 4.0, 4.0;
    /// How many instructions and edges the search for one load's value, or one store's reader, may pass.
    memory_search: usize = 160, 400;
    /// The most paths that get a load of their own, so that the others need none.
    reloads: usize = 3, 8;
    /// The share of the load's executions that those paths may have.
    reload_share: f64 = 0.6, 2.0;
    /// The fraction by which such loads may grow a function.
    reload_growth: f64 = 0.2, 1.0;

    // Across functions.
    /// How many instructions of callees are read, to infer their attributes, for each of the caller's.
    inference_effort: usize = 4, 100;
    /// The most callees that one indirect call tests for.
    promoted_callees: usize = 3, 3;
    /// The share that a callee must have of the calls that earlier tests leave.
    promotion_share: f64 = 0.3, 0.0;
    /// The share that it must have of all calls.
    promotion_least_share: f64 = 0.04, 0.0;
    /// The fraction by which those tests may grow a function.
    promotion_growth: f64 = 0.5, 1.0;
    /// The size, beyond that of the call, up to which a callee is inlined wherever it runs.
    inline_trivial: usize = 8, 8;
    /// The size up to which a callee is inlined when counts are only guessed; more in a loop or with a hint.
    inline_guessed_size: usize = 45, 100;
    /// The size of the largest callee that is inlined.
    inline_size: usize = 800, 800;
    /// The share of the caller's work that each inlined instruction must save.
    inline_gain: f64 = 3e-5, 1e-7;
    /// The fraction by which inlining may grow a function.
    inline_growth: f64 = 0.5, 1.0;
    /// The same for trivial callees and those that ask always to be inlined.
    inline_trivial_growth: f64 = 4.0, 4.0;
    /// The instructions that either kind may add besides.
    inline_least_growth: usize = 1000, 300;
    /// The bytes that inlining may add to a frame.
    inline_frame: usize = 2048, 2048;
    /// How deeply inlined bodies may nest.
    inline_depth: usize = 24, 24;
    /// How many times a recursive function may be inlined into its own inlined body.
    inline_recursion: usize = 1, 2;
    /// The total size of the callees that are tidied and measured for one function.
    inline_effort: usize = 60_000, 60_000;
    /// The share of its calls that the hot part of a callee must answer, to be inlined without the rest.
    partial_inline_coverage: f64 = 0.4, 0.1;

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
