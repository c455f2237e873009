//! The optimiser's view of everything but the function that it is changing.

use std::sync::Arc;

use samovar_ir::{Data, Declaration, Definition, Function, Linkage, Module, Symbol, SymbolFlags};

/// A linked program. Bodies and data may be loaded on demand, so asking for them has a cost.
pub trait Program {
    /// Every symbol's declaration, and the constructors and destructors. Definitions may be left out.
    fn symbols(&self) -> &Module;

    /// The body of a function with the best counts known, unless the code that will run may be another.
    fn body(&self, symbol: Symbol) -> Option<Arc<Function>>;

    /// The first contents of a variable, unless those that it will have may be others.
    fn data(&self, symbol: Symbol) -> Option<Arc<Data>>;

    /// Shows every definition that can run or be read, replaceable or not. This is slow: it loads them all.
    ///
    /// Gives `false` if some could not be shown, so that nothing may be concluded from the rest.
    fn visit_definitions(&self, visit: &mut dyn FnMut(Symbol, &Definition)) -> bool;

    /// Whether only the definitions that [`visit_definitions`](Self::visit_definitions) shows can name `symbol`.
    fn is_private(&self, symbol: Symbol) -> bool;
}

/// A module on its own, which may yet be linked with others.
impl Program for Module {
    fn symbols(&self) -> &Module {
        self
    }

    fn body(&self, symbol: Symbol) -> Option<Arc<Function>> {
        self.function(symbol).filter(|_| is_final(&self[symbol])).cloned().map(Arc::new)
    }

    fn data(&self, symbol: Symbol) -> Option<Arc<Data>> {
        let Definition::Variable(data) = self.definition(symbol)? else { return None };
        is_final(&self[symbol]).then(|| Arc::new(data.clone()))
    }

    fn visit_definitions(&self, visit: &mut dyn FnMut(Symbol, &Definition)) -> bool {
        for symbol in Module::symbols(self) {
            self.definition(symbol).inspect(|definition| visit(symbol, definition));
        }
        true
    }

    fn is_private(&self, symbol: Symbol) -> bool {
        let declaration = &self[symbol];
        let is_named_elsewhere = declaration.flags.contains(SymbolFlags::USED) || declaration.section.is_some();
        declaration.linkage == Linkage::Internal && !is_named_elsewhere
    }
}

fn is_final(declaration: &Declaration) -> bool {
    !matches!(declaration.linkage, Linkage::Weak | Linkage::Common)
}
