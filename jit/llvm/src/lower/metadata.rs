//! Lowering what guides the optimising backend: branch weights, and facts about memory.

use std::sync::Arc;

use inkwell::values::{BasicMetadataValueEnum, FunctionValue, InstructionValue, MetadataValue};
use rustc_hash::FxHashMap;
use samovar_ir::{
    Block, Edge, Flags, InstData, Intern, Observed, Opcode, Quality, Scope, Scopes, Tbaa, TbaaType, Type,
};

use super::build::built;
use super::function::Body;
use super::{Lowerer, Purpose};
use crate::sys;

/// The weight of an edge that is always taken. One that was never seen to be has weight one.
const FULL_WEIGHT: f64 = (1 << 24) as f64;

#[derive(Default)]
pub(super) struct Cache<'c> {
    tags: FxHashMap<Intern<Tbaa>, MetadataValue<'c>>,
    types: FxHashMap<Intern<TbaaType>, MetadataValue<'c>>,
}

/// The alias scopes of one function.
#[derive(Default)]
pub(super) struct ScopeCache<'c> {
    domains: FxHashMap<u32, MetadataValue<'c>>,
    scopes: FxHashMap<Scope, MetadataValue<'c>>,
    lists: FxHashMap<*const Scopes, [Option<MetadataValue<'c>>; 2]>,
}

impl<'c> Lowerer<'c> {
    fn number(&mut self, ty: Type, value: u64) -> BasicMetadataValueEnum<'c> {
        self.ty(ty).into_int_type().const_int(value, false).into()
    }

    fn string(&self, text: &str) -> BasicMetadataValueEnum<'c> {
        self.context.metadata_string(text).into()
    }

    fn tbaa_tag(&mut self, tag: Intern<Tbaa>) -> MetadataValue<'c> {
        if let Some(&known) = self.metadata.tags.get(&tag) {
            return known;
        }
        let (base, offset) = if self.keeps_type_paths { (tag.base, tag.offset) } else { (tag.access, 0) };
        let operands = [self.tbaa_type(base).into(), self.tbaa_type(tag.access).into(), self.number(Type::I64, offset)];
        let node = self.context.metadata_node(&operands);
        self.metadata.tags.insert(tag, node);
        node
    }

    fn tbaa_type(&mut self, ty: Intern<TbaaType>) -> MetadataValue<'c> {
        if let Some(&known) = self.metadata.types.get(&ty) {
            return known;
        }
        let mut operands = vec![self.string(&ty.name)];
        for &(offset, field) in &ty.fields {
            operands.extend([self.tbaa_type(field).into(), self.number(Type::I64, offset)]);
        }
        *self.metadata.types.entry(ty).or_insert(self.context.metadata_node(&operands))
    }

    fn set_weights(&mut self, inst: InstructionValue<'c>, probabilities: impl Iterator<Item = f64>) {
        let mut operands = vec![self.string("branch_weights")];
        operands.extend(probabilities.map(|share| self.number(Type::I32, (share * FULL_WEIGHT).max(1.0) as u64)));
        attach(inst, self.kinds.prof, self.context.metadata_node(&operands));
    }

    pub(super) fn set_entry_count(&mut self, function: FunctionValue<'c>, count: f64) {
        let operands = [self.string("function_entry_count"), self.number(Type::I64, count.round() as u64)];
        function.as_global_value().set_metadata(self.context.metadata_node(&operands), self.kinds.prof);
    }
}

impl<'c> Body<'_, 'c> {
    /// Weighs the successors of `inst`, which stand for these edges of `block`.
    pub(super) fn weigh(
        &mut self,
        inst: InstructionValue<'c>,
        block: Block,
        edges: impl Iterator<Item = Edge> + Clone,
    ) {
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
    pub(super) fn annotate(&mut self, inst: InstructionValue<'c>, data: &InstData) {
        let lowerer = &mut self.unit.lowerer;
        for (flag, kind) in lowerer.kinds.flags(data.opcode).filter(|&(flag, _)| data.flags.contains(flag)) {
            let is_useful = match flag {
                Flags::NONZERO => data.ty.is_ptr(),
                _ => flag != Flags::NOUNDEF || self.purpose == Purpose::AheadOfTime,
            };
            if is_useful {
                let one = (flag == Flags::NONTEMPORAL).then(|| lowerer.number(Type::I32, 1));
                attach(inst, kind, lowerer.context.metadata_node(one.as_slice()));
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
            attach(inst, kinds.tbaa, lowerer.tbaa_tag(tag));
        }
        if let (Some(range), Opcode::Load, Type::Int(..=64)) = (access.range, data.opcode, data.ty) {
            let bounds = [range.0, range.1].map(|bound| lowerer.number(data.ty, bound));
            if bounds[0] != bounds[1] {
                attach(inst, kinds.range, lowerer.context.metadata_node(&bounds));
            }
        }
        if let Some(scopes) = &access.scopes {
            for (kind, list) in [kinds.within, kinds.apart].into_iter().zip(self.scope_lists(scopes)) {
                list.inspect(|&list| attach(inst, kind, list));
            }
        }
    }

    fn scope_lists(&mut self, scopes: &Arc<Scopes>) -> [Option<MetadataValue<'c>>; 2] {
        if let Some(&known) = self.scopes.lists.get(&Arc::as_ptr(scopes)) {
            return known;
        }
        let lists = [&scopes.within, &scopes.apart].map(|list| (!list.is_empty()).then(|| self.scope_list(list)));
        *self.scopes.lists.entry(Arc::as_ptr(scopes)).or_insert(lists)
    }

    pub(super) fn scope_list(&mut self, list: &[Scope]) -> MetadataValue<'c> {
        let (ScopeCache { domains, scopes, .. }, context) = (&mut self.scopes, self.unit.lowerer.context);
        let node = |scope: &Scope| {
            let domain = *domains.entry(scope.domain).or_insert_with(|| sys::distinct_node(context, None));
            *scopes.entry(*scope).or_insert_with(|| sys::distinct_node(context, Some(domain)))
        };
        context.metadata_node(&list.iter().map(node).map(Into::into).collect::<Vec<_>>())
    }
}

fn attach<'c>(inst: InstructionValue<'c>, kind: u32, node: MetadataValue<'c>) {
    built(inst.set_metadata(node, kind));
}
