//! The external functions that generated programs call, and the variables that the outside knows.

/// `observe.TYPE(tag, value)` shows a value. Each call site has a tag of its own, which its copies share.
pub const OBSERVE: &str = "observe.";
/// `input()` gives a number that depends on how many events came before.
pub const INPUT: &str = "input";
/// `touch(pointer)` shows an `i32` in memory and changes it.
pub const TOUCH: &str = "touch";
/// `keep(pointer)` remembers the pointer for the next `stir`.
pub const KEEP: &str = "keep";
/// `stir()` touches what was kept, and the first element of `words`.
pub const STIR: &str = "stir";
/// `may_throw(number)` throws, for some numbers, an exception of one of [`TYPE_INFOS`].
pub const MAY_THROW: &str = "may_throw";
/// `may_exit(status)` ends the program unless the status is zero. Exit handlers could read any variable.
pub const MAY_EXIT: &str = "may_exit";
/// `may_stall(number)` never returns unless the number is zero. Nothing reads memory after that.
pub const MAY_STALL: &str = "may_stall";
/// The variables that stand for the types of exceptions.
pub const TYPE_INFOS: [&str; 2] = ["error", "failure"];
/// `malloc(size)` always succeeds, and is no event.
pub const MALLOC: &str = "malloc";
/// `free(pointer)` is no event either.
pub const FREE: &str = "free";
/// `probe(number, value)` tells the profiler of a value, and is no event.
pub const PROBE: &str = "probe";
/// The array that `stir` touches.
pub const WORDS: &str = "words";
/// The array that holds floats.
pub const FLOATS: &str = "reals";
/// The atomic variable by which [`MESSAGE`] passes to another thread and back.
pub const TURN: &str = "turn";
/// The variable that the other thread reads and changes at each access to [`TURN`].
pub const MESSAGE: &str = "message";
