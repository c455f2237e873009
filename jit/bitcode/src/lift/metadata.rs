//! Lifting what instructions have attached. It only ever gives hints, so whatever is malformed or unknown is ignored.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::{Constant, Flags, InstData, Intern, Observed, Opcode, Scope, Scopes, Tbaa, TbaaType};
use smallvec::SmallVec;

use super::Reader;
use super::function::Body;
use crate::Lifted;
use crate::error::{deeper, unsupported};
use crate::format::code::Instruction;
use crate::format::metadata::{DISTINCT_TUPLE, Node, Nodes, TUPLE, VALUE};
use crate::format::{NodeId, name};

// The kinds of attachment, whose numbers LLVM fixes.
const TBAA: u32 = 1;
const PROFILE: u32 = 2;
const RANGE: u32 = 4;
const INVARIANT: u32 = 6;
const WITHIN: u32 = 7;
const APART: u32 = 8;
const NONTEMPORAL: u32 = 9;
const NONNULL: u32 = 11;
const UNPREDICTABLE: u32 = 15;
const NOUNDEF: u32 = 29;

/// What has been lifted from a module's metadata, by the positions of the nodes.
#[derive(Default)]
pub(super) struct Cache {
    tags: FxHashMap<usize, Option<Intern<Tbaa>>>,
    /// Each type with the depth to which it nests.
    types: FxHashMap<usize, Option<(Intern<TbaaType>, u32)>>,
    ranges: FxHashMap<usize, Option<Intern<(u64, u64)>>>,
}

/// The alias scopes of one function.
#[derive(Default)]
pub(super) struct ScopeCache {
    numbers: FxHashMap<NodeId, u32>,
    scopes: FxHashMap<NodeId, Scope>,
    lists: FxHashMap<[Option<NodeId>; 2], Option<Arc<Scopes>>>,
}

/// The node that a field refers to, if it does.
pub(super) fn reference(field: u64) -> Option<NodeId> {
    field.checked_sub(1)?.try_into().ok()
}

impl<'a> Reader<'a> {
    /// The table that `node` is in, and its place there.
    #[inline]
    fn locate(&self, node: NodeId) -> Option<(&'a Nodes, usize)> {
        let shared = self.unit.metadata().ok()?;
        Some((node as usize).checked_sub(shared.len()).map_or((shared, node as usize), |at| (&self.code.metadata, at)))
    }

    #[inline]
    pub(super) fn position(&self, node: NodeId) -> Option<usize> {
        self.locate(node).and_then(|(table, index)| table.position(index))
    }

    pub(super) fn node(&self, node: NodeId) -> Option<Node> {
        self.locate(node).and_then(|(table, index)| table.node(&self.unit.bytes, index))
    }

    pub(super) fn string(&self, node: NodeId) -> Option<&'a [u8]> {
        self.locate(node).and_then(|(table, index)| table.string(&self.unit.bytes, index))
    }

    fn tuple(&self, node: NodeId) -> Option<SmallVec<[Option<NodeId>; 8]>> {
        let node = self.node(node).filter(|node| matches!(node.code, TUPLE | DISTINCT_TUPLE))?;
        Some(node.fields.iter().copied().map(reference).collect())
    }

    fn number(&self, node: NodeId) -> Option<u64> {
        self.unsigned((*self.node(node).filter(|node| node.code == VALUE)?.fields.get(1)?).try_into().ok()?)
    }

    /// The string, alone or in a tuple of its own, that an intrinsic takes.
    pub(super) fn metadata_operand(&self, node: NodeId) -> Lifted<Constant> {
        let wrapped = if let Some(&[only]) = self.tuple(node).as_deref() { only } else { None };
        let text = self.string(wrapped.unwrap_or(node));
        let text = text.ok_or_else(|| unsupported("metadata operand: it is not a string"))?;
        Ok(Constant::Metadata(name(text), wrapped.is_some()))
    }

    /// The weights in a `!prof` node.
    fn weights(&self, node: NodeId) -> Option<Vec<f64>> {
        let operands = self.tuple(node)?;
        let numbers = operands.iter().flatten().filter_map(|&operand| self.number(operand));
        (self.string((*operands.first()?)?)? == b"branch_weights").then(|| numbers.map(|n| n as f64).collect())
    }

    fn range(&mut self, node: NodeId) -> Option<Intern<(u64, u64)>> {
        let position = self.position(node)?;
        if let Some(&known) = self.cache.hints.ranges.get(&position) {
            return known;
        }
        let lift = || {
            let [Some(start), Some(end)] = self.tuple(node)?[..] else { return None };
            Some((self.number(start)?, self.number(end)?)).filter(|(start, end)| start != end).map(Intern::new)
        };
        let range = lift();
        *self.cache.hints.ranges.entry(position).or_insert(range)
    }

    #[inline]
    fn tbaa_tag(&mut self, node: NodeId) -> Option<Intern<Tbaa>> {
        let position = self.position(node)?;
        if let Some(&known) = self.cache.hints.tags.get(&position) {
            return known;
        }
        let tag = self.new_tbaa_tag(node).map(Intern::new);
        *self.cache.hints.tags.entry(position).or_insert(tag)
    }

    fn new_tbaa_tag(&mut self, node: NodeId) -> Option<Tbaa> {
        let (base, access, offset) = match self.tuple(node)?[..] {
            [Some(base), Some(access), Some(offset), ..] => (base, access, self.number(offset)?),
            // The old form of a tag is the scalar type itself.
            _ => (node, node, 0),
        };
        Some(Tbaa { base: self.tbaa_type(base, 0)?.0, access: self.tbaa_type(access, 0)?.0, offset })
    }

    fn tbaa_type(&mut self, node: NodeId, depth: u32) -> Option<(Intern<TbaaType>, u32)> {
        let position = self.position(node)?;
        if let Some(&known) = self.cache.hints.types.get(&position) {
            return known;
        }
        // It stays unknown if anything below fails, and a cycle ends here.
        self.cache.hints.types.insert(position, None);
        let operands = self.tuple(node)?;
        let (label, members) = operands.split_first()?;
        let (mut lifted, mut height) = (TbaaType { name: name(self.string((*label)?)?), fields: Vec::new() }, 0);
        for member in members.chunks(2) {
            let (field, field_height) = self.tbaa_type(member[0]?, deeper(depth).ok()?)?;
            height = height.max(deeper(field_height).ok()?);
            lifted.fields.push((member.get(1).map_or(Some(0), |&offset| self.number(offset?))?, field));
        }
        let known = Some((Intern::new(lifted), height));
        self.cache.hints.types.insert(position, known);
        known
    }
}

impl Body<'_> {
    /// Adds to `data` what the attachments of `inst` say, and gives its branch weights if it has any.
    pub(super) fn read_attachments(&mut self, inst: &Instruction, data: &mut InstData) -> Option<Vec<f64>> {
        let attachments = Some(self.reader.code.attachments(inst)).filter(|attachments| !attachments.is_empty())?;
        let (mut weights, mut tbaa, mut range, mut lists) = (None, None, None, [None; 2]);
        for &(kind, node) in attachments {
            match (kind, data.opcode) {
                (TBAA, _) => tbaa = self.reader.tbaa_tag(node),
                (RANGE, Opcode::Load) if data.ty.is_int() => range = self.reader.range(node),
                (WITHIN, _) => lists[0] = Some(node),
                (APART, _) => lists[1] = Some(node),
                (PROFILE, _) => weights = self.reader.weights(node),
                (INVARIANT, Opcode::Load) => data.flags |= Flags::INVARIANT,
                (NONNULL, Opcode::Load) => data.flags |= Flags::NONZERO,
                (NOUNDEF, Opcode::Load) => data.flags |= Flags::NOUNDEF,
                (NONTEMPORAL, Opcode::Load | Opcode::Store) => data.flags |= Flags::NONTEMPORAL,
                (UNPREDICTABLE, Opcode::Branch | Opcode::Select) => data.flags |= Flags::UNPREDICTABLE,
                _ => {}
            }
        }
        if let Some(access) = data.access_mut() {
            (access.tbaa, access.range) = (tbaa, range);
            access.scopes = if lists == [None; 2] { None } else { self.scopes(lists) };
        }
        if let (Opcode::Select, Some(&[first, second])) = (data.opcode, weights.as_deref())
            && first + second > 0.0
        {
            data.observed = Some(Arc::new(Observed::Bias((first / (first + second)) as f32)));
        }
        weights
    }

    fn scopes(&mut self, lists: [Option<NodeId>; 2]) -> Option<Arc<Scopes>> {
        if let Some(known) = self.scopes.lists.get(&lists) {
            return known.clone();
        }
        let [within, apart] = lists.map(|list| list.map_or(Some(Vec::new()), |list| self.scope_list(list)));
        let scopes = within.zip(apart).map(|(within, apart)| Arc::new(Scopes { within, apart }));
        self.scopes.lists.insert(lists, scopes.clone());
        scopes
    }

    pub(super) fn scope_list(&mut self, list: NodeId) -> Option<Vec<Scope>> {
        self.reader.tuple(list)?.into_iter().map(|node| self.scope(node?)).collect()
    }

    fn scope(&mut self, node: NodeId) -> Option<Scope> {
        if let Some(&known) = self.scopes.scopes.get(&node) {
            return Some(known);
        }
        let domain = (*self.reader.tuple(node)?.get(1)?)?;
        let mut number = |node| *self.scopes.numbers.entry(node).or_insert_with(|| self.func.new_scope_number());
        let scope = Scope { domain: number(domain), id: number(node) };
        Some(*self.scopes.scopes.entry(node).or_insert(scope))
    }
}
