//! Scalar promotion: keeps a place that a loop updates in a value, read before the loop and written on leaving it.
//!
//! Nothing else in the loop may touch the place. No store appears on a path that had none, unless only this frame can
//! see the place.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use samovar_ir::{Access, Block, Detail, Editor, Effects, Function, Inst, InstData, Opcode, Type, Value};

use super::licm::{LoopMemory, certain_to_run};
use super::visit::{Candidate, Edit, Verdict, Visit, require, visit_loops};
use crate::analysis::LoopShape;
use crate::{Changed, Context};

/// Promotes the places with invariant addresses that loops write.
pub fn promote_in_loops(func: &mut Editor, cx: &mut Context) -> Changed {
    visit_loops(func, cx, Visit::Warm, promote_places)
}

/// The plain loads and stores of one type at one address, in the order of the loop's blocks.
struct Variable {
    address: Value,
    ty: Type,
    accesses: Vec<Inst>,
}

fn promote_places(func: &mut Editor, lp: &Candidate, cx: &mut Context) -> Verdict {
    let mut variables = written_variables(func, lp);
    if variables.is_empty() {
        return Ok(Edit::None);
    }
    require(!lp.exits.is_empty() && lp.exits.len() <= cx.limits.promote_exits, "the loop has no exit, or too many")?;
    let is_unseen_exit =
        |inst: Inst| func[inst].opcode == Opcode::Call && func.effects(inst).contains(Effects::UNWINDS);
    require(!lp.insts(func).any(is_unseen_exit), "a call in the loop may throw")?;

    let (memory, certain) = (LoopMemory::new(func, lp, Effects::READS | Effects::WRITES, cx), certain_to_run(func, lp));
    let mut verdict = Ok(Edit::None);
    variables.retain(|variable| variable.check(func, lp, &memory, &certain).map_err(|why| verdict = Err(why)).is_ok());
    if variables.is_empty() {
        return verdict;
    }
    cx.applied(func, lp.header, format_args!("kept {} places in values during the loop", variables.len()));
    let exits: Vec<Block> = lp.exits.iter().map(|&exit| func.split_edge(exit)).collect();
    variables.iter().for_each(|variable| variable.promote(func, lp, &exits, &certain));
    Ok(Edit::Graph)
}

fn written_variables(func: &Function, lp: &LoopShape) -> Vec<Variable> {
    let mut found: IndexMap<(Value, Type), Vec<Inst>, FxBuildHasher> = IndexMap::default();
    for inst in lp.insts(func).filter(|&inst| !func.effects(inst).contains(Effects::ORDERED)) {
        let ty = match func[inst].opcode {
            Opcode::Load => func[inst].ty,
            Opcode::Store => func.ty(func[inst].args[1]),
            _ => continue,
        };
        if lp.is_invariant(func, func[inst].args[0]) && !ty.is_aggregate() {
            found.entry((func[inst].args[0], ty)).or_default().push(inst);
        }
    }
    let variables = found.into_iter().map(|((address, ty), accesses)| Variable { address, ty, accesses });
    variables.filter(|variable| variable.stores(func).next().is_some()).collect()
}

impl Variable {
    fn stores(&self, func: &Function) -> impl Iterator<Item = Inst> {
        self.accesses.iter().copied().filter(|&inst| func[inst].opcode == Opcode::Store)
    }

    /// What all the accesses promise.
    fn common_access(&self, func: &Function) -> Access {
        let all = self.accesses.iter().filter_map(|&inst| func[inst].access());
        let mut common = all.clone().next().cloned().expect("a variable is accessed");
        for access in all {
            common.align = common.align.min(access.align);
            common.tbaa.take_if(|tbaa| access.tbaa != Some(*tbaa));
            common.scopes.take_if(|scopes| access.scopes.as_ref() != Some(scopes));
        }
        Access { range: None, ..common }
    }

    fn check(
        &self,
        func: &Editor,
        lp: &LoopShape,
        memory: &LoopMemory,
        certain: &FxHashSet<Inst>,
    ) -> Result<(), &'static str> {
        let mut place = memory.aliases.place_at(func, self.address, Some(self.ty.store_size()));
        let is_accessed = self.accesses.iter().any(|inst| certain.contains(inst));
        let is_written = self.stores(func).any(|store| lp.precedes(func, func.block_of(store), &lp.exits));
        let (is_readable, is_private) =
            (memory.aliases.is_dereferenceable(func, &place), memory.aliases.is_private(func, place.object));
        require(is_accessed || is_readable, "a place that the loop writes may not be there before it")?;
        require(is_written || is_private && is_readable, "the loop may end without having written a place")?;
        if is_written {
            Access { tbaa: place.tbaa, scopes: place.scopes, .. } = self.common_access(func);
        }
        let count: f64 = self.accesses.iter().map(|&inst| func.count(func.block_of(inst)).value).sum();
        require(count >= 2.0 * func.count(lp.preheader).value, "the loop hardly uses a place that it writes")?;
        let is_shared = memory.any(|inst| !self.accesses.contains(&inst) && memory.may_touch(func, inst, &place));
        require(!is_shared, "something else in the loop may touch a place that it writes")
    }

    fn promote(&self, func: &mut Editor, lp: &LoopShape, exits: &[Block], certain: &FxHashSet<Inst>) {
        let mut access = Access { scopes: None, ..self.common_access(func) };
        if !self.stores(func).any(|store| lp.precedes(func, func.block_of(store), &lp.exits)) {
            access = Access::default();
        }
        let with_access =
            |opcode, ty, args: &[Value]| InstData::new(opcode, ty, args).with_detail(Detail::Access(access.clone()));
        let mut load = with_access(Opcode::Load, self.ty, &[self.address]);
        if !self.accesses.iter().any(|inst| certain.contains(inst)) {
            load.drop_conditional_promises();
        }
        let first = func.at_end(lp.preheader).add(load);
        for &exit in exits {
            // A load stands for the variable at the exit until all loads are resolved.
            let mut at = func.at_start(exit);
            let last = at.add(with_access(Opcode::Load, self.ty, &[self.address]));
            at.add(with_access(Opcode::Store, Type::Void, &[self.address, last]));
        }
        let at_exits = exits.iter().map(|&exit| func.insts(exit).next().expect("the load was just added"));
        let accesses: Vec<Inst> = self.accesses.iter().copied().chain(at_exits).collect();

        let mut latest: FxHashMap<Block, Value> = FxHashMap::from_iter([(lp.preheader, first)]);
        let mut open_loads = Vec::new();
        for inst in accesses {
            let block = func.block_of(inst);
            if func[inst].opcode == Opcode::Store {
                latest.insert(block, func[inst].args[1]);
                func.remove(inst);
            } else if let Some(&value) = latest.get(&block) {
                func.replace(inst, value);
            } else {
                open_loads.push(inst);
            }
        }
        let blocks: Vec<Block> = open_loads.iter().map(|&load| func.block_of(load)).collect();
        let mut values = func.values_on_entry(self.ty, |block| latest.get(&block).copied(), &blocks);
        for (index, &load) in open_loads.iter().enumerate() {
            let (old, new) = (func.result(load), values[index]);
            func.replace(load, new);
            values[index..].iter_mut().filter(|value| **value == old).for_each(|value| *value = new);
        }
    }
}
