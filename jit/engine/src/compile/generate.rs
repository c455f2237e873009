//! The two ways to machine code: quickly, and well.

use std::borrow::Cow;

use samovar_ir::instrumentation::Instrumentation;
use samovar_ir::{Editor, Function, Symbol};
use samovar_llvm::{Compiler, Effort, Notes, Symbols};
use samovar_x64::Unsupported;

use super::single_pass::{self, FirstTier};
use super::thread_locals::lower_thread_locals;
use super::{Context, Role};
use crate::Result;
use crate::image::{Code, Contents, Object, is_near};
use crate::journal::LlvmUse;
use crate::link::{Link, Origin, is_placeholder};
use crate::process::with_llvm;

/// Compiles `func` with `instrumentation`. If that takes LLVM, `spell_out` first adds the same as instructions.
pub(super) fn quickly(
    cx: &Context,
    first_tier: &mut FirstTier,
    (symbol, role): (Symbol, Role),
    mut func: Editor,
    instrumentation: &Instrumentation,
    spell_out: impl FnOnce(&mut Editor),
) -> Result<(Code, LlvmUse)> {
    let cause = if cx.is_debugged {
        "a debugger is attached".into()
    } else {
        lower_thread_locals(cx, &mut func)?;
        let labels = (cx.label)(&mut func, role);
        match single_pass::compile(cx, first_tier, &func, instrumentation, labels.is_some()) {
            Ok(code) => {
                let map = labels.map(|labels| labels.map(&code.tags)).unwrap_or_default();
                let llvm =
                    Some(code.helpers.len()).filter(|&count| count > 0).map_or(LlvmUse::None, LlvmUse::Operations);
                let helpers = compile_helpers(cx, symbol, &code.helpers)?;
                return Ok((
                    Code { contents: Contents::Machine(single_pass::portable(cx.link, code, helpers)), map },
                    llvm,
                ));
            }
            Err(Unsupported(cause)) => cause,
        }
    };
    spell_out(&mut func);
    Ok((with_llvm_alone(cx, (symbol, role), func)?, LlvmUse::Whole(cause)))
}

/// One object for all the rare operations of a piece of `symbol`.
fn compile_helpers(cx: &Context, symbol: Symbol, helpers: &[Function]) -> Result<Option<Object>> {
    if helpers.is_empty() {
        return Ok(None);
    }
    let name = |index| cx.link.unused_name(format!("{}.operation.{index}", cx.link.symbols()[symbol].name));
    let names: Vec<String> = (0..helpers.len()).map(name).collect();
    let named: Vec<(&str, &Function)> = names.iter().map(String::as_str).zip(helpers).collect();
    let object = compile_object(cx, Effort::Fast, &named, &Imports { link: cx.link, itself: None }, Notes::default())?;
    Ok(Some(Object { bytes: object.bytes, names }))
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
