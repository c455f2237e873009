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
    /// The largest block that is copied to lead an edge past its branch.
    thread_size: usize = 6, 20;
    /// The same for edges that were seen to be hot.
    thread_hot_size: usize = 24, 60;
    /// How often edges must be taken for each call to count as hot there.
    thread_hot_share: f64 = 0.1, 0.0;
    /// The fraction by which jump threading may grow a function.
    thread_growth: f64 = 0.15, 1.0;
    /// The most instructions, selects included, that run unconditionally in place of one branch.
    select_cost: usize = 5, 12;
    /// A branch that goes one way at least this often stays a branch.
    select_bias: f64 = 0.95, 0.99;
    /// A select that goes one way at least this often becomes a branch.
    branch_bias: f64 = 0.99, 0.7;
    /// The share of a switch's flow above which a case is tested first.
    peeled_case_share: f64 = 0.6, 0.3;
    /// The most cases of one switch that are tested first.
    peeled_cases: usize = 2, 3;
    /// An instruction sinks only into a block that runs less than this share of the times that its own does.
    sink_share: f64 = 0.6, 1.0;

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
    /// How many instructions, by the counts so far, each inlined one must save to repay compiling it.
    inline_least_saving: f64 = 400.0, 0.0;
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
    /// The count of its header below which a loop is left alone.
    warm_loop_count: f64 = 0.01, 0.0;
    /// The fraction of the function's highest count from which a loop is hot enough to be copied.
    hot_loop_share: f64 = 0.005, 0.0;
    /// The fraction by which each pass that copies loops may grow a function.
    loop_growth: f64 = 1.0, 4.0;
    /// The most memory accesses in a loop that are each compared with another.
    loop_accesses: usize = 100, 100;
    /// The largest header that rotation copies.
    rotate_header_size: usize = 20, 50;
    /// How many times as often as the preheader an instruction must run to be moved there.
    hoist_ratio: f64 = 1.01, 0.0;
    /// The largest loop that is copied so that loads can be hoisted behind overlap checks.
    checked_hoist_size: usize = 100, 200;
    /// The least average trip count of such a loop.
    checked_hoist_trips: f64 = 16.0, 0.0;
    /// The most exits on which a promoted place is written back.
    promote_exits: usize = 8, 8;
    /// The largest loop that is unswitched.
    unswitch_size: usize = 120, 200;
    /// The least share of a loop's executed instructions that an invariant branch must be.
    unswitch_share: f64 = 0.02, 0.0;
    /// The least average trip count of a loop that is unswitched.
    unswitch_trips: f64 = 2.5, 0.0;
    /// The least average number of bytes for which a loop becomes a `memset` or `memcpy`.
    idiom_bytes: f64 = 64.0, 0.0;
    /// The most iterations that are unrolled fully.
    full_unroll_trips: u64 = 16, 16;
    /// The largest result of unrolling a loop fully.
    full_unroll_size: usize = 320, 320;
    /// The highest average trip count at which a loop is peeled.
    peel_trips: f64 = 2.5, 4.0;
    /// The fraction by which peeling may grow a function, beyond one loop's worth.
    peel_growth: f64 = 0.02, 4.0;
    /// The most instructions that peeling copies from one loop.
    peel_size: usize = 50, 200;
    /// The least average trip count of a loop that is unrolled with a remainder.
    unroll_trips: f64 = 24.0, 0.0;
    /// The largest body that unrolling with a remainder makes.
    unroll_size: usize = 40, 160;
    /// The width of the vectors of the CPU that will run the code.
    vector_bits: u32 = 128, 256;
    /// The fraction by which vectorisation may grow a function.
    vector_growth: f64 = 4.0, 20.0;
    /// The largest loop that is vectorised.
    vector_body_size: usize = 400, 400;
    /// The most pairs of pointers that are checked for overlap on entering a loop.
    overlap_checks: usize = 12, 12;
    /// The trip count that is assumed of a loop whose counts show less.
    vector_least_trips: f64 = 0.0, 8.0;
    /// The cost up to which a vector loop's body is repeated.
    vector_interleaved_size: f64 = 40.0, 40.0;
    /// How many times faster a vector loop must be expected to be.
    vector_speedup: f64 = 1.3, 0.0;

    // Outlining.
    /// The smallest region that is worth a call.
    outline_size: usize = 20, 2;
    /// The least that the outlined regions of a function must add up to, to be worth a second object.
    outline_total: usize = 200, 2;
    /// The size of the smallest function whose outlined regions may have loops.
    outline_loops_from: usize = 3000, 2;
    /// How often a loop around such a region must have gone round.
    outline_loop_rounds: f64 = 10_000.0, 0.0;

    // Specialisation.
    /// The share of a function's executed instructions that a version must save.
    special_function_gain: f64 = 0.02, 0.0;
    /// The share of its loop's executed instructions that each version for constants must save.
    special_loop_gain: f64 = 0.1, 0.0;
    /// How much the guards of a version count against it.
    special_guard_weight: f64 = 1.0, 0.0;
    /// The largest loop that gets a version.
    special_size: usize = 1500, 400;
    /// The instructions that versions for constants may add to a function; likewise the copies that hoist guards.
    special_growth: usize = 3000, 800;
    /// The share of a loop's executed instructions that hoisting its guards must save.
    guard_gain: f64 = 0.15, 0.0;
    /// The least average trip count of a loop whose guards are hoisted.
    guard_trips: f64 = 8.0, 0.0;
    /// The most paths that are laid out in one function.
    paths: usize = 8, 8;
    /// The instructions that they may add.
    path_growth: usize = 2500, 800;
    /// The fewest cases of a path.
    path_steps: usize = 2, 1;
    /// The share of the instructions that it runs which a path must save.
    path_gain: f64 = 0.2, 0.0;
    /// How many divisions a reciprocal must serve.
    reciprocal_uses: f64 = 12.0, 0.0;

    // Traces.
    /// The fraction by which tail duplication may grow a function.
    superblock_growth: f64 = 0.2, 1.0;
    /// The most that is copied for one trace.
    superblock_tail: usize = 60, 200;
    /// The fraction by which enlarging superblocks may grow a function.
    enlargement_growth: f64 = 0.1, 1.0;
    /// The most that is copied to enlarge one superblock.
    enlargement_size: usize = 24, 200;
    /// The share of a function's executed instructions that lies in the blocks which count as hot.
    trace_coverage: f64 = 0.95, 1.0;
    /// The least probability of an edge that a superblock follows.
    trace_bias: f64 = 0.8, 0.0;
    /// A block that runs less often than this for each call is laid out with the cold ones.
    cold_share: f64 = 0.001, 0.3;
}
