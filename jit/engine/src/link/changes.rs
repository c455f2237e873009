//! Replacing and removing what has been linked.
//!
//! No definition ever changes under its handle, so all that was compiled or counted for it stays right. A replaceable
//! function is a symbol without a body, which leads to an internal one that has it; a replacement is a new internal
//! symbol. What is removed keeps its handle and gives up its name.

use samovar_ir::{Declaration, Linkage, Symbol, SymbolKind};

use super::{Link, Origin};
use crate::{Error, Result};

/// The function that the inputs which are being added are to define anew.
#[derive(Clone, Copy)]
pub(super) struct Replacement {
    function: Symbol,
    body: Option<Symbol>,
}

impl Link {
    /// The symbol `name`, if an input or the host defines it for all to see.
    pub(crate) fn visible(&self, name: &str) -> Result<Symbol> {
        let is_visible =
            |&symbol: &Symbol| !self.is_import(symbol) && self.symbols[symbol].linkage != Linkage::Internal;
        self.symbols.lookup(name).filter(is_visible).ok_or_else(|| Error::Undefined { name: name.into(), user: None })
    }

    /// The function in IR that a call of `name` runs.
    pub(crate) fn body_of(&self, name: &str) -> Result<Symbol> {
        let symbol = self.unaliased(self.visible(name)?);
        let body = if let Origin::Replaceable(body) = self.origins[symbol] { body } else { symbol };
        self.defines(body, SymbolKind::Function).then_some(body).ok_or_else(|| Error::not_a(name, "a function in IR"))
    }

    /// The replaceable function `name`.
    pub(crate) fn replaceable(&self, name: &str) -> Result<Symbol> {
        let symbol = self.visible(name)?;
        let is_replaceable = matches!(self.origins[symbol], Origin::Replaceable(_));
        is_replaceable.then_some(symbol).ok_or_else(|| Error::NotReplaceable(name.into()))
    }

    /// The functions that are replaceable, or were until they were removed.
    pub(crate) fn replaceable_functions(&self) -> impl Iterator<Item = Symbol> {
        self.replaceable.iter().copied()
    }

    /// Adds inputs, and makes those of their functions that are in `names` replaceable.
    pub(crate) fn add_replaceable(&mut self, names: &[&str], add: impl FnOnce(&mut Link) -> Result<()>) -> Result<()> {
        let first_unit = self.units.len();
        add(self)?;
        for name in names {
            let symbol = self.visible(name)?;
            let (declaration, origin) = (self.symbols[symbol].clone(), self.origins[symbol]);
            match (origin, declaration.kind) {
                (Origin::Replaceable(_), _) => continue,
                (Origin::Unit(unit, _), SymbolKind::Function) if unit >= first_unit => {}
                // Code that is running may have inlined an earlier input's function.
                _ => return Err(Error::not_a(name, "a function in the IR that is being added")),
            }
            self.origins[symbol] = Origin::Replaceable(self.add_body(declaration.clone(), origin));
            self.replaceable.push(symbol);
            self.symbols.redeclare(symbol, Declaration { linkage: Linkage::Strong, ..declaration });
        }
        Ok(())
    }

    /// Adds inputs that define `function` anew, and gives the new body. Nothing leads to that yet.
    pub(crate) fn add_replacement(
        &mut self,
        function: Symbol,
        add: impl FnOnce(&mut Link) -> Result<()>,
    ) -> Result<Symbol> {
        self.replacement = Some(Replacement { function, body: None });
        add(self)?;
        let body = self.replacement.take().and_then(|replacement| replacement.body);
        body.ok_or_else(|| Error::not_a(&self.symbols[function].name, "a function in the IR that is being added"))
    }

    /// Takes `new`, an input's view of `symbol`, as the replacement that is awaited, and says whether it is that.
    pub(super) fn take_as_replacement(&mut self, symbol: Symbol, new: &Declaration, origin: Origin) -> bool {
        let is_awaited = self.replacement.is_some_and(|it| it.function == symbol && it.body.is_none());
        let is_body =
            matches!(origin, Origin::Unit(..)) && new.kind == SymbolKind::Function && new.linkage != Linkage::Available;
        if is_awaited && is_body {
            self.replacement = Some(Replacement { function: symbol, body: Some(self.add_body(new.clone(), origin)) });
        }
        is_awaited && is_body
    }

    fn add_body(&mut self, declaration: Declaration, origin: Origin) -> Symbol {
        let body = self.symbols.declare_unique(Declaration { linkage: Linkage::Internal, ..declaration });
        self.origins[body] = origin;
        self.exposed.insert(body);
        body
    }

    pub(crate) fn set_body(&mut self, function: Symbol, body: Symbol) {
        self.origins[function] = Origin::Replaceable(body);
    }

    /// Frees the name of `symbol`. What already refers to it still does.
    pub(crate) fn retire(&mut self, symbol: Symbol) {
        self.symbols.redeclare(symbol, Declaration { linkage: Linkage::Internal, ..self.symbols[symbol].clone() });
        self.exposed.insert(symbol);
        self.step_aside_if_internal(symbol);
    }

    /// Retires a replaceable function, and makes its calls an error.
    pub(crate) fn remove(&mut self, function: Symbol) {
        self.removed.insert(function, self.symbols[function].name.clone());
        self.origins[function] = Origin::Removed;
        self.retire(function);
    }

    /// Keeps the handles that `refused` added from being given out again, as the engine may have notes on them.
    pub(crate) fn reserve_handles(&mut self, refused: &Link) {
        for _ in self.symbols.symbols().len()..refused.symbols.symbols().len() {
            let filler = Declaration::new("samovar.refused", SymbolKind::Function, Linkage::Internal);
            let symbol = self.symbols.declare_unique(filler);
            self.origins[symbol] = Origin::Removed;
        }
    }

    /// Why `symbol`, which `user` needs, has no code.
    pub(crate) fn missing(&self, symbol: Symbol, user: Option<Symbol>) -> Error {
        let user = user.map(|user| self.symbols[user].name.clone());
        match self.removed.get(&symbol) {
            Some(name) => Error::Removed { name: name.clone(), user },
            None => Error::Undefined { name: self.symbols[symbol].name.clone(), user },
        }
    }

    /// Lets each symbol that is in use keep what it has in `earlier`. Only a weak definition gives way in silence.
    pub(crate) fn keep_bindings(
        &mut self,
        earlier: &Link,
        is_in_use: impl Fn(Symbol, SymbolKind) -> bool,
    ) -> Result<()> {
        for symbol in earlier.symbols.symbols() {
            let (old, new) = (&earlier.symbols[symbol], &self.symbols[symbol]);
            let has_changed = self.origins[symbol] != earlier.origins[symbol] || new.size > old.size;
            if !has_changed || self.is_import(symbol) || !is_in_use(symbol, new.kind) {
                continue;
            }
            if !matches!(new.linkage, Linkage::Weak | Linkage::Once) {
                let library = || earlier.is_import(symbol).then(|| "the process's libraries".into());
                let first = library().unwrap_or_else(|| earlier.origin_name(earlier.origins[symbol]).to_string());
                let second = self.origin_name(self.origins[symbol]).to_string();
                return Err(Error::Duplicate { name: new.name.clone(), first, second });
            }
            self.origins[symbol] = earlier.origins[symbol];
            self.symbols.redeclare(symbol, old.clone());
        }
        Ok(())
    }
}
