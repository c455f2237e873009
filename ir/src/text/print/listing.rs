//! Text for people who compare a function before and after a change.

use super::atoms::{Printer, list};
use super::function::FunctionPrinter;
use crate::{Block, Function, Inst, Module};

/// Prints the lines of a function briefly, without annotations or probabilities. The text cannot be parsed back.
///
/// Values and blocks are named by their handles, so a line stays the same for as long as its instruction does.
pub struct Listing<'a>(FunctionPrinter<'a>);

impl Listing<'_> {
    /// Calls `read` with the listing of `func`, whose symbols are those of `module`.
    pub fn with<T>(func: &Function, module: &Module, read: impl FnOnce(&Listing) -> T) -> T {
        read(&Listing(FunctionPrinter::new(&Printer::new(Some(module)), func).brief()))
    }

    /// The name and parameters of `block`.
    pub fn label(&self, block: Block) -> String {
        let params = Some(self.0.params(block)).filter(|params| !params.is_empty());
        format!("{}{}:", self.0.block(block), params.map(list).unwrap_or_default())
    }

    /// `inst` on one line.
    pub fn inst(&self, inst: Inst) -> String {
        self.0.inst(inst).replace("\n    ", " ")
    }
}
