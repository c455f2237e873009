//! What a pass has to hand besides its function, and how the outside watches it.

use std::fmt::Arguments;
use std::time::Duration;

use samovar_ir::{Block, Function, Location, Module, Symbol};

use crate::{Changed, Facts, Limits, Program};

/// The surroundings of one function's trip through the pipeline.
pub struct Context<'a> {
    /// The function that is being optimised, or that the loop-entry continuation at hand was cut from.
    pub symbol: Symbol,
    /// The rest of the program.
    pub program: &'a dyn Program,
    /// What is known about the whole program.
    pub facts: &'a Facts,
    /// The thresholds.
    pub limits: &'a Limits,
    pub(crate) observer: &'a mut dyn Observer,
    pub(crate) pass: &'static str,
    pub(crate) passes: &'a [crate::Pass],
    pub(crate) memo: crate::ipo::Memo,
}

/// Something that a pass did, or declined to do.
#[derive(Clone, Copy, Debug)]
pub struct Remark<'a> {
    /// The function.
    pub symbol: Symbol,
    /// The pass.
    pub pass: &'static str,
    /// Whether it was done.
    pub applied: bool,
    /// The block that it concerns.
    pub block: Block,
    /// That block's place in the source.
    pub location: Option<Location>,
    /// What was done, or what was not and why.
    pub message: Arguments<'a>,
}

/// Watches, and may hold back, the passes of a pipeline. `()` does neither.
pub trait Observer {
    /// Sees the program's declarations, before the passes run on a function.
    fn start(&mut self, _symbols: &Module) {}

    /// Sees the function as the first pass will, now that the driver has prepared it.
    fn before_passes(&mut self, _symbol: Symbol, _func: &Function) {}

    /// Whether `pass` may run on `symbol` now.
    fn permit(&mut self, _symbol: Symbol, _pass: &'static str) -> bool {
        true
    }

    /// Sees the function as `pass` left it, and how long that took.
    fn after_pass(&mut self, _symbol: Symbol, _pass: &'static str, _func: &Function, _: Changed, _time: Duration) {}

    /// Hears a remark.
    fn remark(&mut self, _remark: Remark) {}
}

impl Observer for () {}

impl Context<'_> {
    /// Records what the pass did at `block`.
    pub fn applied(&mut self, func: &Function, block: Block, message: Arguments) {
        self.remark(true, func, block, message);
    }

    /// Records what the pass did not do at `block`, and why.
    pub fn declined(&mut self, func: &Function, block: Block, message: Arguments) {
        self.remark(false, func, block, message);
    }

    fn remark(&mut self, applied: bool, func: &Function, block: Block, message: Arguments) {
        let location = func.insts(block).take(8).find_map(|inst| func[inst].location);
        self.observer.remark(Remark { symbol: self.symbol, pass: self.pass, applied, block, location, message });
    }
}
