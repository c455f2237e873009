//! The engine as a library, without the command's process-wide tricks.

mod compiling;
mod linking;
mod replacing;
mod research;
mod symbols;

use std::sync::{Arc, Mutex};

use samovar_jit::{Engine, Error, Event, EventKind, Link, Options};

type Unary = unsafe extern "C-unwind" fn(i64) -> i64;

/// What adds `text`, which is `.sir` if it starts with that format's version line, and otherwise LLVM's.
fn input(text: &str) -> impl FnOnce(&mut Link) -> Result<(), Error> {
    |link| link.add_bytes("input.ll", text.into())
}

/// Options with which an error in running code is a panic that carries its message.
fn options(stress: bool) -> Options {
    let mut options = Options::default();
    options.stress = stress;
    options.on_fatal = |error| std::panic::resume_unwind(Box::new(error.to_string()));
    options
}

fn engine_of(options: Options, text: &str) -> Engine {
    let engine = Engine::new(options).unwrap();
    engine.link(input(text)).unwrap();
    engine
}

fn engine_with(text: &str, stress: bool) -> Engine {
    engine_of(options(stress), text)
}

fn function(engine: &Engine, name: &str) -> impl Fn(i64) -> i64 + Copy + Send {
    let function = engine.function::<Unary>(name).unwrap();
    // SAFETY: the tests' functions use only their own memory, and the closure borrows the engine.
    move |x| unsafe { function(x) }
}

fn listen(options: &mut Options) -> Arc<Mutex<Vec<Event>>> {
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = events.clone();
    options.listener = Some(Arc::new(move |event| {
        // Whether there are samples depends on the machine.
        if !matches!(event.kind, EventKind::NoSampling(_)) {
            heard.lock().unwrap().push(event.clone());
        }
    }));
    events
}

/// The message with which `call` fails.
fn fatal_error(call: impl FnOnce() -> i64) -> String {
    *std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).unwrap_err().downcast().unwrap()
}

/// A function `@sum(n)` that adds up `@term(i)` for each `i` below `n`.
const SUM: &str = "define i64 @sum(i64 %n) {
    entry: br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]  %sum = phi i64 [0, %entry], [%total, %loop]
      %x = call i64 @term(i64 %i)  %total = add i64 %sum, %x  %next = add i64 %i, 1
      %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done: ret i64 %total
    }";

/// The text of a function `name` that multiplies by `factor`.
fn times(name: &str, factor: i64) -> String {
    format!("define i64 @{name}(i64 %x) {{ %y = mul i64 %x, {factor}  ret i64 %y }}\n")
}
