//! The verifier: structure, types and dominance, in linear time.
//!
//! Unreachable blocks are allowed, and exempt from dominance alone. Whether counts add up is a separate question,
//! which [`check_flow`](crate::analysis::check_flow) answers.

mod module;
mod operations;
mod structure;
mod values;

use std::fmt;

pub use module::verify_module;

use crate::{Block, Function, Inst, Module, Scope, text};

/// The first broken rule that the verifier found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    /// The name of the symbol at fault, if a module was verified.
    pub symbol: Option<String>,
    /// The block at fault, if the fault lies in one.
    pub block: Option<Block>,
    /// The instruction at fault; for an edge, its terminator.
    pub inst: Option<Inst>,
    /// The rule that is broken.
    pub message: String,
    /// The block and instruction as the text form shows them.
    place: Vec<String>,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.symbol.iter().try_for_each(|name| write!(f, "@{name}: "))?;
        self.place.iter().try_for_each(|part| write!(f, "{part}: "))?;
        f.write_str(&self.message)
    }
}

impl std::error::Error for VerifyError {}

/// Checks that `func` is well formed. Symbols are checked only by [`verify_module`].
pub fn verify(func: &Function) -> Result<(), VerifyError> {
    check_function(func).map_err(|fault| fault.describe(func, None))
}

/// Checks the types, detail and edges of one instruction, for a front end that makes sure of all other rules itself.
pub fn verify_inst(func: &Function, inst: Inst) -> Result<(), VerifyError> {
    let verdict = operations::check(func, inst).and_then(|()| structure::check_control(func, inst));
    verdict.map_err(|message| Fault::Inst(inst, message).describe(func, None))
}

/// Checks that an edit has left no access in an alias scope without its declaration in front.
///
/// A function may have such [open scopes](Function::open_scopes) from the start, so only new ones are faults.
pub fn verify_scopes(func: &Function, open_before: &[Scope]) -> Result<(), VerifyError> {
    let is_new = |scope: &Scope| open_before.iter().all(|old| old.domain != scope.domain);
    let Some(Scope { domain, id }) = func.open_scopes().into_iter().find(is_new) else { return Ok(()) };
    Err(Fault::Whole(format!("the scope {domain}:{id} is used where it has not been declared")).describe(func, None))
}

fn check_function(func: &Function) -> Result<(), Fault> {
    structure::check_interface(func).map_err(Fault::Whole)?;
    for block in func.blocks() {
        structure::check_block(func, block).map_err(|message| Fault::Block(block, message))?;
    }
    values::check_constants(func).map_err(Fault::Whole)?;
    let definitions = values::Definitions::new(func);
    check_insts(func, |inst| {
        definitions.check_uses(inst)?;
        operations::check(func, inst)?;
        structure::check_control(func, inst)
    })
}

fn check_insts(func: &Function, check: impl Fn(Inst) -> Check) -> Result<(), Fault> {
    func.all_insts().try_for_each(|inst| check(inst).map_err(|message| Fault::Inst(inst, message)))
}

/// Success, or the rule that is broken.
type Check = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
use ensure;

/// A broken rule, and where in a function it is broken.
enum Fault {
    Whole(String),
    Block(Block, String),
    Inst(Inst, String),
}

impl Fault {
    fn describe(self, func: &Function, module: Option<&Module>) -> VerifyError {
        let (block, inst, message) = match self {
            Fault::Whole(message) => (None, None, message),
            Fault::Block(block, message) => (Some(block), None, message),
            Fault::Inst(inst, message) => (Some(func.block_of(inst)), Some(inst), message),
        };
        let mut place = Vec::new();
        place.extend(block.map(|block| text::print_block_name(func, block)));
        place.extend(inst.map(|inst| format!("`{}`", text::print_inst(func, inst, module))));
        VerifyError { symbol: None, block, inst, message, place }
    }
}
