//! The two ways to machine code: quickly, and well.

use std::borrow::Cow;

use samovar_ir::instrumentation::Instrumentation;
use samovar_ir::{Editor, Function, Symbol};
use samovar_llvm::{Compiler, Effort, Notes, Symbols};

use super::thread_locals::lower_thread_locals;
use super::{Context, Role};
use crate::Result;
use crate::image::{Code, Contents, Object, is_near};
use crate::journal::LlvmUse;
use crate::link::{Link, Origin, is_placeholder};
use crate::process::with_llvm;

/// The first tier's code generator, whose scratch memory serves one function after another.
#[derive(Default)]
pub(crate) struct FirstTier;

/// Compiles `func` with `instrumentation`. If that takes LLVM, `spell_out` first adds the same as instructions.
pub(super) fn quickly(
    cx: &Context,
    _first_tier: &mut FirstTier,
    (symbol, role): (Symbol, Role),
    mut func: Editor,
    _instrumentation: &Instrumentation,
    spell_out: impl FnOnce(&mut Editor),
) -> Result<(Code, LlvmUse)> {
    spell_out(&mut func);
    Ok((with_llvm_alone(cx, (symbol, role), func)?, LlvmUse::None))
}

/// Has LLVM compile `func`: at full effort if `role` is for optimised code.
pub(super) fn with_llvm_alone(cx: &Context, (symbol, role): (Symbol, Role), mut func: Editor) -> Result<Code> {
    lower_thread_locals(cx, &mut func)?;
    let labels = (cx.label)(&mut func, role);
    let name = cx.link.unused_name(role.code_name(&cx.link.symbols()[symbol].name));
    // Baseline code calls even itself through its stub, so that deep recursion moves on to better code.
    let imports = Imports { link: cx.link, itself: (role == Role::Optimized).then_some(symbol) };
    let whole_of = if role.is_whole() { &[symbol][..] } else { &[] };
    let notes = Notes { whole_of, wants_tags: labels.is_some(), is_debugged: cx.is_debugged };
    let effort = if role.is_optimized() { Effort::Full } else { Effort::Fast };
    let object = compile_object(cx, effort, &[(&name, &func)], &imports, notes)?;
    let map = labels.map(|labels| labels.map(&object.tags)).unwrap_or_default();
    Ok(Code { contents: Contents::Object(Object { bytes: object.bytes, names: vec![name] }), map })
}

/// LLVM is set up for this one object, and its memory is freed afterwards.
fn compile_object(
    cx: &Context,
    effort: Effort,
    functions: &[(&str, &Function)],
    imports: &Imports,
    notes: Notes,
) -> Result<samovar_llvm::Object> {
    with_llvm(|| Ok(Compiler::new(effort, cx.cpu)?.compile(functions, imports, notes)?))
}

/// How one piece of code sees the program's symbols.
struct Imports<'a> {
    link: &'a Link,
    /// The function whose calls can go straight to the code that is being compiled.
    itself: Option<Symbol>,
}

impl Symbols for Imports<'_> {
    fn name(&self, symbol: Symbol) -> &str {
        &self.link.symbols()[symbol].name
    }

    fn object_name(&self, symbol: Symbol) -> Cow<'_, str> {
        self.link.symbols()[symbol].object_name()
    }

    fn is_near(&self, symbol: Symbol) -> bool {
        is_near(self.link, symbol) || self.is_table(symbol)
    }

    fn is_table(&self, symbol: Symbol) -> bool {
        is_placeholder(self.name(symbol))
    }

    fn is_alias(&self, symbol: Symbol) -> bool {
        matches!(self.link.origin(symbol), Origin::Alias(..))
    }

    fn defines(&self, symbol: Symbol) -> Option<usize> {
        (Some(symbol) == self.itself).then_some(0)
    }
}
