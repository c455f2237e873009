//! Lowering what guides the optimising backend: branch weights, and facts about memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::{
    Block, Edge, Flags, InstData, Intern, Observed, Opcode, Quality, Scope, Scopes, Tbaa, TbaaType, Type,
};

use super::function::Body;
use super::{Lowerer, Purpose};
use crate::sys::{Md, Val};

/// The weight of an edge that is always taken. One that was never seen to be has weight one.
const FULL_WEIGHT: f64 = (1 << 24) as f64;

#[derive(Default)]
pub(super) struct Cache {
    tags: FxHashMap<Intern<Tbaa>, Val>,
    types: FxHashMap<Intern<TbaaType>, Md>,
}

/// The alias scopes of one function.
#[derive(Default)]
pub(super) struct ScopeCache {
    domains: FxHashMap<u32, Md>,
    scopes: FxHashMap<Scope, Md>,
    lists: FxHashMap<*const Scopes, [Option<Val>; 2]>,
}

impl Lowerer {
    pub(super) fn number(&mut self, ty: Type, value: u64) -> Md {
        self.ty(ty).int(value).as_metadata()
    }

    /// A node, in the form that an instruction takes.
    fn attachment(&self, operands: &[Md]) -> Val {
        self.context.metadata_value(self.context.node(operands))
    }

    fn tbaa_tag(&mut self, tag: Intern<Tbaa>) -> Val {
        if let Some(&known) = self.metadata.tags.get(&tag) {
            return known;
        }
        let (base, offset) = if self.keeps_type_paths { (tag.base, tag.offset) } else { (tag.access, 0) };
        let operands = [self.tbaa_type(base), self.tbaa_type(tag.access), self.number(Type::I64, offset)];
        let node = self.attachment(&operands);
        self.metadata.tags.insert(tag, node);
        node
    }

    fn tbaa_type(&mut self, ty: Intern<TbaaType>) -> Md {
        if let Some(&known) = self.metadata.types.get(&ty) {
            return known;
        }
        let mut operands = vec![self.context.string(&ty.name)];
        for &(offset, field) in &ty.fields {
            operands.extend([self.tbaa_type(field), self.number(Type::I64, offset)]);
        }
        *self.metadata.types.entry(ty).or_insert(self.context.node(&operands))
    }

    fn set_weights(&mut self, inst: Val, probabilities: impl Iterator<Item = f64>) {
        let mut operands = vec![self.context.string("branch_weights")];
        operands.extend(probabilities.map(|share| self.number(Type::I32, (share * FULL_WEIGHT).max(1.0) as u64)));
        inst.attach(self.kinds.prof, self.attachment(&operands));
    }

    pub(super) fn set_entry_count(&mut self, function: Val, count: f64) {
        let operands = [self.context.string("function_entry_count"), self.number(Type::I64, count.round() as u64)];
        function.set_global_metadata(self.kinds.prof, self.context.node(&operands));
    }
}

impl Body<'_, '_> {
    /// Weighs the successors of `inst`, which stand for these edges of `block`.
    pub(super) fn weigh(&mut self, inst: Val, block: Block, edges: impl Iterator<Item = Edge> + Clone) {
        if self.purpose == Purpose::Fast {
            return;
        }
        let (mut probabilities, count) = (edges.map(|edge| self.func.probability(edge)), self.func.count(block));
        let all = probabilities.clone();
        let first = probabilities.next();
        // Even odds that nobody measured would only silence LLVM's own guesses.
        let is_known = count.quality != Quality::Guessed && count.value > 0.0;
        if first.is_some() && (is_known || probabilities.any(|probability| Some(probability) != first)) {
            self.unit.lowerer.set_weights(inst, all);
        }
    }

    /// Attaches to `inst` the hints that `data` holds.
    pub(super) fn annotate(&mut self, inst: Val, data: &InstData) {
        let lowerer = &mut *self.unit.lowerer;
        for (flag, kind) in lowerer.kinds.flags(data.opcode).filter(|&(flag, _)| data.flags.contains(flag)) {
            let is_useful = match flag {
                Flags::NONZERO => data.ty.is_ptr(),
                _ => flag != Flags::NOUNDEF || self.purpose == Purpose::AheadOfTime,
            };
            if is_useful {
                let one = (flag == Flags::NONTEMPORAL).then(|| lowerer.number(Type::I32, 1));
                inst.attach(kind, lowerer.attachment(one.as_slice()));
            }
        }
        if let (Opcode::Select, Some(&Observed::Bias(bias))) = (data.opcode, data.observed.as_deref()) {
            lowerer.set_weights(inst, [bias.into(), 1.0 - f64::from(bias)].into_iter());
        }
        let Some(access) = data.access().filter(|_| !matches!(data.opcode, Opcode::Fence | Opcode::Alloca)) else {
            return;
        };
        let kinds = lowerer.kinds;
        if let Some(tag) = access.tbaa {
            inst.attach(kinds.tbaa, lowerer.tbaa_tag(tag));
        }
        if let (Some(range), Opcode::Load, Type::Int(..=64)) = (access.range, data.opcode, data.ty) {
            let bounds = [range.0, range.1].map(|bound| lowerer.number(data.ty, bound));
            if bounds[0] != bounds[1] {
                inst.attach(kinds.range, lowerer.attachment(&bounds));
            }
        }
        if let Some(scopes) = &access.scopes {
            for (kind, list) in [kinds.within, kinds.apart].into_iter().zip(self.scope_lists(scopes)) {
                list.inspect(|&list| inst.attach(kind, list));
            }
        }
    }

    fn scope_lists(&mut self, scopes: &Arc<Scopes>) -> [Option<Val>; 2] {
        if let Some(&known) = self.scopes.lists.get(&Arc::as_ptr(scopes)) {
            return known;
        }
        let lists = [&scopes.within, &scopes.apart].map(|list| (!list.is_empty()).then(|| self.scope_list(list)));
        *self.scopes.lists.entry(Arc::as_ptr(scopes)).or_insert(lists)
    }

    pub(super) fn scope_list(&mut self, list: &[Scope]) -> Val {
        let (ScopeCache { domains, scopes, .. }, context) = (&mut self.scopes, &self.unit.lowerer.context);
        let node = |scope: &Scope| {
            let domain = *domains.entry(scope.domain).or_insert_with(|| context.distinct_node(None));
            *scopes.entry(*scope).or_insert_with(|| context.distinct_node(Some(domain)))
        };
        self.unit.lowerer.attachment(&list.iter().map(node).collect::<Vec<_>>())
    }
}
