//! Keeping alias scopes true when code is copied.
//!
//! Each run of a `scope` instruction starts a new instance of its scope, and the accesses that name the scope promise
//! something only within one instance. A scope that is named before it is declared is *open*: its first instance
//! starts with the call.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Dominators, Order};
use crate::{Block, Copies, Detail, Editor, Function, Inst, InstData, Opcode, Scope, Scopes, Type};

impl Function {
    /// The scopes that some access names where no declaration of them dominates it, in rising order.
    pub fn open_scopes(&self) -> Vec<Scope> {
        if self.scope_numbers == 0 {
            return Vec::new();
        }
        let dominators = Dominators::new(self, &Order::new(self));
        let (mut homes, mut open) = (FxHashMap::<Scope, Vec<Block>>::default(), FxHashSet::default());
        for &block in dominators.subtree(self.entry()) {
            for inst in self.insts(block) {
                if let Detail::Scope(scope) = self[inst].detail {
                    homes.entry(scope).or_default().push(block);
                }
                let is_declared = |scope: &Scope| {
                    homes.get(scope).is_some_and(|homes| homes.iter().any(|&home| dominators.dominates(home, block)))
                };
                open.extend(named_scopes(&self[inst]).filter(|scope| !is_declared(scope)));
            }
        }
        let mut open: Vec<Scope> = open.into_iter().collect();
        open.sort_unstable();
        open
    }
}

impl Editor {
    /// Declares the open scopes on entry, as is needed before the body runs more than once in a call.
    pub fn declare_open_scopes(&mut self) {
        for scope in self.open_scopes() {
            let declaration = InstData::new(Opcode::DeclareScope, Type::Void, &[]).with_detail(Detail::Scope(scope));
            self.at_start(self.entry()).add(declaration);
        }
    }

    /// Gives `insts`, the copy of `region`, scopes of their own for those that they declare.
    ///
    /// An access then keeps such a scope only if no path leads to it but from the declaration on its own side.
    pub(super) fn renew_scopes(&mut self, region: &[Block], copies: &Copies, insts: &[Inst]) {
        let mut renewed = FxHashMap::default();
        for &inst in insts {
            if let Detail::Scope(scope) = self[inst].detail {
                renewed.entry(scope).or_insert_with(|| Scope { id: self.new_scope_number(), ..scope });
            }
        }
        if renewed.is_empty() {
            return;
        }
        self.rename_scopes(insts, |scope| renewed.get(&scope).copied().unwrap_or(scope));
        let originals: FxHashSet<Block> = region.iter().copied().collect();
        let copied: FxHashSet<Block> = region.iter().filter_map(|&block| copies.block(block)).collect();
        for (&old, &new) in &renewed {
            self.forget_before_declaration(&originals, old);
            self.forget_before_declaration(&copied, new);
        }
        self.keep_scopes_inside(region);
    }

    /// Takes the scopes that `region` declares from the accesses outside it, as is needed before a path goes round it.
    pub fn keep_scopes_inside(&mut self, region: &[Block]) {
        let declaration = |inst: Inst| if let Detail::Scope(scope) = self[inst].detail { Some(scope) } else { None };
        let insts = region.iter().flat_map(|&block| self.insts(block));
        let declared: FxHashSet<Scope> = insts.filter_map(declaration).collect();
        if declared.is_empty() {
            return;
        }
        let inside: FxHashSet<Block> = region.iter().copied().collect();
        let outside = self.blocks().filter(|block| !inside.contains(block)).flat_map(|block| self.insts(block));
        for inst in outside.collect::<Vec<_>>() {
            self.forget_scopes(inst, |scope| declared.contains(scope));
        }
    }

    /// Takes `scope` from the accesses of `side` that can be reached from outside it without passing a declaration.
    fn forget_before_declaration(&mut self, side: &FxHashSet<Block>, scope: Scope) {
        let is_door = |&block: &Block| self.sources(block).any(|source| !side.contains(&source));
        let mut pending: Vec<Block> = side.iter().copied().filter(is_door).collect();
        let mut seen: FxHashSet<Block> = pending.iter().copied().collect();
        while let Some(block) = pending.pop() {
            let undeclared: Vec<Inst> =
                self.insts(block).take_while(|&inst| self[inst].detail != Detail::Scope(scope)).collect();
            if undeclared.last() == Some(&self.terminator(block)) {
                let targets = self.succs(block).iter().map(|&edge| self.target(edge));
                pending.extend(targets.filter(|target| side.contains(target) && seen.insert(*target)));
            }
            undeclared.into_iter().for_each(|inst| self.forget_scopes(inst, |named| *named == scope));
        }
    }

    fn forget_scopes(&mut self, inst: Inst, is_stale: impl Fn(&Scope) -> bool) {
        if !named_scopes(&self[inst]).any(|scope| is_stale(&scope)) {
            return;
        }
        let access = self.func.insts[inst].data.access_mut().expect("only an access names scopes");
        let Scopes { mut within, mut apart } = Arc::unwrap_or_clone(access.scopes.take().unwrap_or_default());
        // Being within fewer scopes of a domain would promise more, so the whole domain goes.
        let domains: Vec<u32> = within.iter().filter(|scope| is_stale(scope)).map(|scope| scope.domain).collect();
        within.retain(|scope| !domains.contains(&scope.domain));
        apart.retain(|scope| !is_stale(scope));
        access.scopes = (!within.is_empty() || !apart.is_empty()).then(|| Arc::new(Scopes { within, apart }));
    }
}

fn named_scopes(data: &InstData) -> impl Iterator<Item = Scope> {
    let scopes = data.access().and_then(|access| access.scopes.as_deref());
    scopes.into_iter().flat_map(|scopes| scopes.within.iter().chain(&scopes.apart)).copied()
}
