//! Giving a guest's program the names of its functions.
//!
//! Compiled code has no ELF symbols, but each function's stub has one. So where the program imports a function that
//! leads to a name, it gets a wrapper that turns an address in compiled code into one just inside the stub.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::start::running;
use crate::process::{Loaded, call_program, in_engine, is_inside};

/// Readers of backtraces take one from a return address.
const INSIDE_STUB: usize = 5;

/// The callbacks that have been given to `_Unwind_Backtrace`. A program has one or two.
static CALLBACKS: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];

thread_local! {
    /// The frame that `_Unwind_Backtrace` is showing. Any other is a personality routine's, which needs the truth.
    static SHOWN: Cell<usize> = const { Cell::new(0) };
}

/// The wrapper that stands for `name`, if the program's libraries have such a function.
pub(super) fn wrapper(name: &str) -> Option<usize> {
    let wrapper = match name {
        "_Unwind_Backtrace" => walk as *const (),
        "_Unwind_GetIP" => address_of_frame as *const (),
        "backtrace_symbols" => backtrace_symbols as *const (),
        "backtrace_symbols_fd" => backtrace_symbols_fd as *const (),
        "dladdr" => dladdr as *const (),
        _ => return None,
    };
    (original(name) != 0).then_some(wrapper as usize)
}

fn original(name: &str) -> usize {
    Loaded::of_program().find_in_program(name).unwrap_or(0)
}

/// Must be called inside the engine.
fn named(addresses: &[usize]) -> Vec<usize> {
    let core = running().expect("a guest has a program");
    let (link, mut image) = (core.link(), core.image());
    let mut stub = |address| image.function_at(address).and_then(|function| image.place(&link, function).ok());
    addresses.iter().map(|&address| stub(address).map_or(address, |stub| stub + INSIDE_STUB)).collect()
}

/// Runs `call`, which is the program's, with an address that has a symbol in place of each of `addresses`.
fn with_names(addresses: &[usize], call: impl FnOnce(&[usize]) -> usize) -> usize {
    // The handler of a crash in the engine could meet its locks held.
    if is_inside() {
        return call(addresses);
    }
    let named = in_engine(|| named(addresses));
    let result = call(&named);
    in_engine(|| drop(named));
    result
}

/// Goes on with a jump, so that the walk meets no frame of the engine.
#[unsafe(naked)]
unsafe extern "C" fn walk() {
    naked_asm!("push rsi", "call {}", "pop rsi", "mov rdi, rax", "jmp rdx", sym prepare_walk)
}

#[repr(C)]
struct Walk {
    callback: usize,
    function: usize,
}

extern "C" fn prepare_walk(callback: usize) -> Walk {
    let claim = |slot: &AtomicUsize| {
        slot.compare_exchange(0, callback, Ordering::Relaxed, Ordering::Relaxed).err().is_none_or(|it| it == callback)
    };
    let visits = [visit::<0>, visit::<1>, visit::<2>, visit::<3>];
    let callback = CALLBACKS.iter().position(claim).map_or(callback, |index| visits[index] as usize);
    Walk { callback, function: original("_Unwind_Backtrace") }
}

unsafe extern "C" fn visit<const INDEX: usize>(frame: usize, argument: usize) -> usize {
    let outer = SHOWN.replace(frame);
    // SAFETY: the program asked for this call.
    let result = unsafe { call_program([frame, argument, 0], CALLBACKS[INDEX].load(Ordering::Relaxed)) };
    SHOWN.set(outer);
    result
}

unsafe extern "C" fn address_of_frame(frame: usize) -> usize {
    // SAFETY: the program has made the promises of the function that this stands for.
    let address = unsafe { call_program([frame, 0, 0], original("_Unwind_GetIP")) };
    if SHOWN.get() == frame { with_names(&[address], |named| named[0]) } else { address }
}

unsafe extern "C" fn backtrace_symbols(addresses: *const usize, count: c_int) -> usize {
    // SAFETY: the program has made the promises of the function that this stands for.
    unsafe { describe("backtrace_symbols", addresses, count, 0) }
}

unsafe extern "C" fn backtrace_symbols_fd(addresses: *const usize, count: c_int, descriptor: usize) -> usize {
    // SAFETY: the program has made the promises of the function that this stands for.
    unsafe { describe("backtrace_symbols_fd", addresses, count, descriptor) }
}

/// `function` must take `count` `addresses`, and perhaps `third`.
unsafe fn describe(function: &str, addresses: *const usize, count: c_int, third: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let addresses = if count > 0 { std::slice::from_raw_parts(addresses, count as usize) } else { &[] };
        with_names(addresses, |named| {
            call_program([named.as_ptr() as usize, count as usize, third], original(function))
        })
    }
}

unsafe extern "C" fn dladdr(address: usize, description: usize) -> usize {
    // SAFETY: the program has made the promises of the function that this stands for.
    with_names(&[address], |named| unsafe { call_program([named[0], description, 0], original("dladdr")) })
}
