//! Turns a panic into a message, without the noise of the thousands that shrinking may cause.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// Where the message goes while this thread is in [`catch`].
    static CAUGHT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `run`, and gives its panic's message and place as the error. Other panics are reported as before.
pub fn catch<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if CAUGHT.with_borrow_mut(|caught| caught.as_mut().map(|message| *message = info.to_string())).is_none() {
                previous(info);
            }
        }));
    });
    let outer = CAUGHT.replace(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(run));
    let message = CAUGHT.replace(outer);
    result.map_err(|_| message.unwrap_or_default())
}
