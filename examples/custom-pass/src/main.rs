//! Runs a program in an engine whose pipeline has one more pass, and shows that pass's remarks.

mod pass;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use samovar_jit::{Engine, Error, Options};
use samovar_opt::{Observer, Remark};

#[derive(Default)]
struct Remarks(BTreeSet<String>);

impl Observer for Remarks {
    fn remark(&mut self, remark: Remark) {
        if remark.pass == pass::PASS.name {
            self.0.insert(format!("{}: {}", remark.pass, remark.message));
        }
    }
}

fn main() -> Result<(), Error> {
    let remarks = Arc::new(Mutex::new(Remarks::default()));
    let mut options = Options::default();
    options.pipeline.insert_after("inline", pass::PASS)?;
    options.observer = Some(remarks.clone());
    // The program waits for each recompilation, which makes the run repeatable.
    options.stress = true;

    let engine = Engine::new(options)?;
    engine.link(|link| link.add_bytes("ring.sir", include_bytes!("ring.sir").into()))?;
    let walk: unsafe extern "C" fn(u64, u64) -> u64 = engine.function("walk")?;
    for size in [10, 100, 1000] {
        // SAFETY: `@walk` only computes, its divisor is not zero, and the engine is alive.
        println!("walk({size}, 1000) = {}", unsafe { walk(size, 1000) });
    }
    remarks.lock().expect("the observer does not panic").0.iter().for_each(|remark| println!("{remark}"));
    Ok(())
}
