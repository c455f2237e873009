//! Compiling on one of the program's own threads, which waits for the result.

use std::sync::TryLockError;

use samovar_ir::{Definition, Symbol, SymbolKind};
use samovar_llvm::Cpu;

use super::Compilers;
use crate::link::Origin;
use crate::process::{Stack, in_engine, nap};
use crate::runtime::Runtime;
use crate::{Link, Result, lock};

/// What the program's threads take turns to compile with.
pub(crate) struct Foreground {
    stack: Stack,
    compilers: Compilers,
}

impl Foreground {
    pub fn new(cpu: &Cpu) -> Result<Foreground> {
        Ok(Foreground { stack: Stack::new()?, compilers: Compilers::new(cpu) })
    }
}

impl Runtime {
    /// Runs `work` inside the engine and off the program's stack.
    pub fn in_foreground<T>(&self, work: impl FnOnce(&mut Compilers) -> T) -> T {
        in_engine(|| {
            let Foreground { stack, compilers } = &mut *lock(&self.foreground);
            stack.run(|| work(compilers))
        })
    }

    /// Gives the code for a function whose stub was reached unpatched, from a call that returns to `caller`.
    pub fn first_call(&self, symbol: Symbol, caller: usize) -> usize {
        loop {
            let outcome = self.in_foreground(|compilers| {
                let step = self.prepare(&self.link(), symbol, caller, compilers);
                step.unwrap_or_else(|error| (self.options.on_fatal)(&error))
            });
            match outcome {
                Step::Ready(code) => return code,
                Step::Wait => nap(),
                Step::Resolve(resolver) => self.resolve_ifunc(symbol, resolver),
            }
        }
    }

    /// Makes new calls of `symbol`, which has code, wait while `work` runs.
    ///
    /// With one core, the time that the program would spend in the old code is better spent on the new.
    pub fn holding_calls(&self, symbol: Symbol, work: impl FnOnce()) {
        let claim = self.claim(symbol);
        let _claim = lock(&claim);
        self.image().detour(symbol, true);
        work();
        self.image().detour(symbol, false);
    }

    fn prepare(&self, link: &Link, symbol: Symbol, caller: usize, compilers: &mut Compilers) -> Result<Step> {
        // Another thread may have got here first.
        let (known, claim) = (self.image().target(symbol), self.claim(symbol));
        if let Some(code) = known {
            let is_held = matches!(claim.try_lock(), Err(TryLockError::WouldBlock));
            return Ok(if is_held { Step::Wait } else { Step::Ready(code) });
        }
        let imported = if link.is_import(symbol) { self.image().find_import(link, symbol)? } else { None };
        match (imported, link.origin(symbol)) {
            (Some(address), _) | (_, Origin::Host(address)) => self.image().redirect(link, symbol, address)?,
            (_, Origin::Alias(target, offset)) => {
                let address = self.image().address(link, target)?.wrapping_add_signed(offset as isize);
                self.image().redirect(link, symbol, address)?;
            }
            (_, Origin::Unit(..)) if link.symbols()[symbol].kind == SymbolKind::Ifunc => {
                if let Some(Definition::Ifunc(resolver)) = link.definition(symbol)? {
                    return Ok(Step::Resolve(self.image().address(link, resolver)?));
                }
            }
            (_, Origin::Unit(..)) => {
                self.monitor.note_first_call(self);
                self.make_first_version(link, symbol, compilers)?;
            }
            _ => {}
        }
        let image = self.image();
        image.target(symbol).map(Step::Ready).ok_or_else(|| link.missing(symbol, image.function_at(caller)))
    }

    /// The resolver is the program's code, so it runs outside the engine.
    fn resolve_ifunc(&self, ifunc: Symbol, resolver: usize) {
        // SAFETY: the program called the ifunc, and so asked for its resolver, which takes nothing, to be called.
        let chosen = unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(resolver) }();
        let redirected = in_engine(|| self.image().redirect(&self.link(), ifunc, chosen));
        redirected.unwrap_or_else(|error| (self.options.on_fatal)(&error));
    }
}

enum Step {
    Ready(usize),
    /// Better code is on its way.
    Wait,
    /// The function is an ifunc with this resolver.
    Resolve(usize),
}
