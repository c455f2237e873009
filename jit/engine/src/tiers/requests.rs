//! Compiling because the embedder asks for it, so that a failure is an error that can be returned.

use rustc_hash::FxHashSet;
use samovar_ir::{Definition, Function, Linkage, Symbol, SymbolKind};

use super::Compilers;
use super::baseline::can_optimize;
use crate::link::Origin;
use crate::process::{Stack, in_engine};
use crate::runtime::Runtime;
use crate::{Job, Link, Result};

impl Runtime {
    /// Gives code to `root` and to every function that it can reach, which must all be defined.
    pub fn compile_reachable(&self, link: &Link, root: Symbol) -> Result<()> {
        let (mut seen, mut pending) = (FxHashSet::from_iter([root]), vec![(root, None)]);
        while let Some((symbol, user)) = pending.pop() {
            // Other threads' first calls get their turn between two functions.
            let definition = self.in_foreground(|compilers| self.make_ready(link, symbol, user, compilers))?;
            let Some(mut definition) = definition else { continue };
            definition.map_symbols(&mut |used| {
                pending.extend(seen.insert(used).then_some((used, Some(symbol))));
                used
            });
        }
        Ok(())
    }

    /// Compiles `symbol` if it is a function, and gives what tells which symbols it leads to.
    fn make_ready(
        &self,
        link: &Link,
        symbol: Symbol,
        user: Option<Symbol>,
        compilers: &mut Compilers,
    ) -> Result<Option<Definition>> {
        let declaration = &link.symbols()[symbol];
        match link.origin(symbol) {
            // A missing variable is found when the code that uses it is linked.
            _ if link.is_import(symbol) => {
                let is_needed = declaration.kind == SymbolKind::Function && declaration.linkage != Linkage::WeakImport;
                let is_missing = is_needed && self.image().find_import(link, symbol)?.is_none();
                if is_missing { Err(link.missing(symbol, user)) } else { Ok(None) }
            }
            Origin::Removed => Err(link.missing(symbol, user)),
            Origin::Replaceable(body) => Ok(Some(Definition::Alias(body, 0))),
            _ if link.defines(symbol, SymbolKind::Function) => {
                self.monitor.note_first_call(self);
                self.make_first_version(link, symbol, compilers)?;
                Ok(Some(Definition::Function(Function::clone(&*self.canonical(link, symbol)?))))
            }
            _ => link.definition(symbol),
        }
    }

    /// Optimises the function `symbol` with the counts so far, and swaps the result in.
    pub fn recompile(&self, link: &Link, symbol: Symbol) -> Result<()> {
        // Otherwise a first call that is under way could put its code in afterwards.
        self.in_foreground(|compilers| self.make_ready(link, symbol, None, compilers))?;
        // A stack and compilers of its own keep first calls from waiting for this.
        in_engine(|| {
            if !can_optimize(&*self.canonical(link, symbol)?) {
                return Ok(());
            }
            Stack::new()?.run(|| self.run_job(Job::Recompile(symbol), &mut Compilers::new(&self.options.cpu)))
        })
    }
}
