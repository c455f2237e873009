//! Lifting metadata. It only ever gives hints, so whatever is malformed or unknown is ignored.

use std::iter::successors;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::{InstData, Intern, Location, Name, Observed, Opcode, Scope, Scopes, SourceFrame, Tbaa, TbaaType};

use super::function::Body;
use super::{MAX_NESTING, Reader, deeper, name};
use crate::sys::{Md, Val};

/// What has been lifted from a module's metadata.
#[derive(Default)]
pub(super) struct Cache {
    tags: FxHashMap<Md, Option<Intern<Tbaa>>>,
    /// Each type with the depth to which it nests.
    types: FxHashMap<Val, Option<(Intern<TbaaType>, u32)>>,
    ranges: FxHashMap<Md, Option<Intern<(u64, u64)>>>,
    files: FxHashMap<Md, Name>,
    /// By scope and by the call that it was inlined at.
    frames: FxHashMap<(Md, Option<Md>), Option<Intern<SourceFrame>>>,
}

/// The alias scopes of one function.
#[derive(Default)]
pub(super) struct ScopeCache {
    numbers: FxHashMap<Val, u32>,
    lists: FxHashMap<[Option<Md>; 2], Option<Arc<Scopes>>>,
}

impl Reader {
    fn operands(&self, node: Md) -> Vec<Option<Val>> {
        self.context.metadata_value(node).node_operands()
    }

    pub(super) fn location(&mut self, inst: Val) -> Option<Location> {
        self.place(inst.location().filter(|location| location.line() != 0)?, SourceFrame::MAX_DEPTH)
    }

    /// `location`, with up to `depth` of the calls through which it was inlined.
    fn place(&mut self, location: Md, depth: usize) -> Option<Location> {
        let (scope, call) = (location.scope()?, location.inlined_at().filter(|_| depth > 0));
        let file = scope.file()?;
        let path = *self.metadata.files.entry(file).or_insert_with(|| {
            let [directory, file] = [file.directory(), file.file_name()].map(String::from_utf8_lossy);
            Name::new(Path::new(&*directory).join(&*file).display().to_string())
        });
        let frame = self.metadata.frames.get(&(scope, call)).copied().unwrap_or_else(|| {
            let frame = self.function_around(scope).map(|frame| {
                Intern::new(SourceFrame { call: call.and_then(|call| self.place(call, depth - 1)), ..frame })
            });
            *self.metadata.frames.entry((scope, call)).or_insert(frame)
        });
        Some(Location { file: path, line: location.line(), column: location.column(), frame })
    }

    /// The function that `scope` is part of. A block's operands are a file and a scope, and a function's go on with names.
    fn function_around(&self, scope: Md) -> Option<SourceFrame> {
        let outer = |scope: &Md| match self.operands(*scope)[..] {
            [_, outer] => Some(outer?.as_metadata()),
            _ => None,
        };
        let function = successors(Some(scope), outer).take(MAX_NESTING as usize).last()?;
        let operands = self.operands(function);
        let text = |index: usize| Some(name((*operands.get(index)?)?.metadata_text()?));
        let name = text(2).or(text(3))?;
        Some(SourceFrame { name, symbol: text(3).unwrap_or(name), line: function.declared_line(), call: None })
    }

    /// The weights in a `!prof` node.
    fn weights(&self, node: Md) -> Option<Vec<f64>> {
        let operands = self.operands(node);
        let numbers = operands.iter().flatten().filter_map(|operand| operand.as_small_int());
        ((*operands.first()?)?.metadata_text()? == b"branch_weights").then(|| numbers.map(|n| n as f64).collect())
    }

    fn range(&mut self, node: Md) -> Option<Intern<(u64, u64)>> {
        let context = &self.context;
        *self.metadata.ranges.entry(node).or_insert_with(|| {
            let [Some(start), Some(end)] = context.metadata_value(node).node_operands()[..] else { return None };
            Some((start.as_small_int()?, end.as_small_int()?)).filter(|(start, end)| start != end).map(Intern::new)
        })
    }

    fn tbaa_tag(&mut self, node: Md) -> Option<Intern<Tbaa>> {
        if let Some(&known) = self.metadata.tags.get(&node) {
            return known;
        }
        let mut lift = || {
            let [Some(base), Some(access), Some(offset), ..] = self.operands(node)[..] else { return None };
            let (base, access) = (self.tbaa_type(base, 0)?.0, self.tbaa_type(access, 0)?.0);
            Some(Intern::new(Tbaa { base, access, offset: offset.as_small_int()? }))
        };
        let tag = lift();
        self.metadata.tags.insert(node, tag);
        tag
    }

    fn tbaa_type(&mut self, node: Val, depth: u32) -> Option<(Intern<TbaaType>, u32)> {
        if let Some(&known) = self.metadata.types.get(&node) {
            return known;
        }
        // It stays unknown if anything below fails, and a cycle ends here.
        self.metadata.types.insert(node, None);
        let operands = node.node_operands();
        let (label, members) = operands.split_first()?;
        let (mut lifted, mut height) = (TbaaType { name: name((*label)?.metadata_text()?), fields: Vec::new() }, 0);
        for member in members.chunks(2) {
            let (field, field_height) = self.tbaa_type(member[0]?, deeper(depth).ok()?)?;
            height = height.max(deeper(field_height).ok()?);
            lifted.fields.push((member.get(1).map_or(Some(0), |&offset| offset?.as_small_int())?, field));
        }
        let known = Some((Intern::new(lifted), height));
        self.metadata.types.insert(node, known);
        known
    }
}

impl Body<'_> {
    /// Adds to `data` what the attachments of `inst` say, and gives its branch weights if it has any.
    pub(super) fn read_attachments(&mut self, inst: Val, data: &mut InstData) -> Option<Vec<f64>> {
        let kinds = self.reader.kinds;
        let (mut weights, mut tbaa, mut range, mut lists) = (None, None, None, [None; 2]);
        inst.for_each_attachment(|kind, node| match kind {
            _ if kind == kinds.tbaa => tbaa = self.reader.tbaa_tag(node),
            _ if kind == kinds.range => range = self.reader.range(node),
            _ if kind == kinds.within => lists[0] = Some(node),
            _ if kind == kinds.apart => lists[1] = Some(node),
            _ if kind == kinds.prof => weights = self.reader.weights(node),
            _ => data.flags.extend(kinds.flags(data.opcode).find(|&(_, known)| known == kind).map(|(flag, _)| flag)),
        });
        let is_int_load = data.opcode == Opcode::Load && data.ty.is_int();
        if let Some(access) = data.access_mut() {
            (access.tbaa, access.range) = (tbaa, range.filter(|_| is_int_load));
            access.scopes = if lists == [None; 2] { None } else { self.scopes(lists) };
        }
        if let (Opcode::Select, Some(&[first, second])) = (data.opcode, weights.as_deref())
            && first + second > 0.0
        {
            data.observed = Some(Arc::new(Observed::Bias((first / (first + second)) as f32)));
        }
        weights
    }

    fn scopes(&mut self, lists: [Option<Md>; 2]) -> Option<Arc<Scopes>> {
        if let Some(known) = self.scopes.lists.get(&lists) {
            return known.clone();
        }
        let [within, apart] = lists.map(|list| match list {
            Some(list) => self.scope_list(self.reader.context.metadata_value(list)),
            None => Some(Vec::new()),
        });
        let scopes = within.zip(apart).map(|(within, apart)| Arc::new(Scopes { within, apart }));
        self.scopes.lists.insert(lists, scopes.clone());
        scopes
    }

    pub(super) fn scope_list(&mut self, list: Val) -> Option<Vec<Scope>> {
        let mut number = |node| *self.scopes.numbers.entry(node).or_insert_with(|| self.func.new_scope_number());
        let scope = |node: Option<Val>| {
            let domain = (*node?.node_operands().get(1)?)?;
            Some(Scope { domain: number(domain), id: number(node?) })
        };
        list.node_operands().into_iter().map(scope).collect()
    }
}
