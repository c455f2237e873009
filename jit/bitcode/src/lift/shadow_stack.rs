//! Lowering `gc "shadow-stack"` to plain loads and stores, with the layout that LLVM gives it.
//!
//! A function's roots become fields of one slot, which is on the list at `llvm_gc_root_chain` while it runs:
//!
//! ```c
//! struct StackEntry { struct StackEntry *next; const struct FrameMap *map; void *roots[]; };
//! struct FrameMap { int32_t root_count; int32_t described_count; const void *descriptions[]; };
//! ```

use rustc_hash::FxHashSet;
use samovar_ir::{
    Align, Block, Builder, Callee, Constant, Data, Declaration, FnFlags, Inst, InstData, Linkage, Module, Opcode,
    SlotData, Symbol, SymbolFlags, SymbolKind, Tail, Target, Type, User, Value,
};

use super::function::Body;
use super::intrinsics::Treatment;
use super::soundness::invalid;
use super::{Cache, Origin, Program, Reader, Role, exactly};
use crate::error::unsupported;
use crate::format::globals::{BodyHeader, Contents};
use crate::format::operations::Op;
use crate::format::{Unit, ValueId};
use crate::{Cause, Lifted};

const STRATEGY: &str = "shadow-stack";
const WORD: u64 = 8;

/// What the code of a function with roots refers to.
#[derive(Clone, Copy)]
pub(super) struct Symbols {
    chain: Symbol,
    /// For a function that has none of its own.
    personality: Symbol,
}

struct Root {
    alloca: ValueId,
    ty: Type,
    description: Option<ValueId>,
}

fn strategy(unit: &Unit, function: ValueId) -> Option<&str> {
    let Contents::Body(BodyHeader { collector, .. }) = unit.globals[function as usize].contents else { return None };
    unit.collectors.get(collector? as usize).map(String::as_str)
}

impl Program {
    /// Declares the head of the list, and a frame map for each function that has roots.
    pub(super) fn declare_shadow_stack(&mut self, module: &mut Module) -> Lifted<()> {
        let variable = |name: String, linkage, size| Declaration {
            size,
            align: Align::new(WORD),
            ..Declaration::new(name, SymbolKind::Variable, linkage)
        };
        for index in 0..self.parts.len() {
            let unit = &self.parts[index].unit;
            let ids = 0..if unit.collectors.is_empty() { 0 } else { unit.globals.len() as ValueId };
            for function in ids.filter(|&id| strategy(unit, id) == Some(STRATEGY)).collect::<Vec<_>>() {
                let chain = variable("llvm_gc_root_chain".into(), Linkage::Weak, WORD);
                let personality = Declaration::new("__gcc_personality_v0", SymbolKind::Function, Linkage::Import);
                self.shadow_stack = Some(Symbols {
                    chain: self.declare(module, chain, Origin::RootChain)?,
                    personality: self.declare(module, personality, Origin::Implied)?,
                });
                // A body that cannot be read is reported when it is asked for.
                let part = &self.parts[index];
                let roots =
                    part.body_of(function).and_then(|code| self.reader(part, &code, &mut Cache::default()).roots());
                let Some(roots) = roots.ok().filter(|roots| !roots.is_empty()) else { continue };
                let name = String::from_utf8_lossy(part.unit.name(&part.unit.globals[function as usize]));
                let described = roots.iter().filter(|root| root.description.is_some()).count() as u64;
                let map = variable(format!("__gc_{name}"), Linkage::Internal, WORD * (1 + described));
                let map = module.declare_unique(Declaration { flags: SymbolFlags::CONSTANT, ..map });
                self.origins.push(Origin::FrameMap(index as u32, function));
                self.parts[index].frame_maps.insert(function, map);
            }
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn unsupported_collector(&self, function: ValueId) -> Cause {
        let strategy = strategy(self.unit, function).unwrap_or_default();
        unsupported(format_args!("garbage collection strategy \"{strategy}\"; only \"{STRATEGY}\" is supported"))
    }

    /// The roots of the body, with those that have a description first.
    fn roots(&mut self) -> Lifted<Vec<Root>> {
        let (code, mut roots, mut seen) = (self.code, Vec::new(), FxHashSet::default());
        for call in code.instructions.iter().filter(|inst| matches!(inst.op, Op::Call(_))) {
            if !matches!(self.role(code.operands(call)[0]), Some(Role::Intrinsic(Treatment::Root))) {
                continue;
            }
            let [_, alloca, description] = exactly(code.operands(call))?;
            let Some(Op::Alloca { ty, .. }) = code.definition(alloca).map(|inst| inst.op) else {
                return Err("a root is not an alloca".into());
            };
            if self.constant_type(description)? != Type::PTR {
                return Err("a root's description is not a pointer".into());
            } else if seen.insert(alloca) {
                let description = Some(description).filter(|&description| !self.is_blank(description));
                roots.push(Root { alloca, ty: self.ty(ty)?, description });
            }
        }
        roots.sort_by_key(|root| root.description.is_none());
        Ok(roots)
    }

    pub(super) fn frame_map(&mut self) -> Lifted<Data> {
        let roots = self.roots()?;
        let descriptions: Vec<ValueId> = roots.iter().filter_map(|root| root.description).collect();
        let counts = [roots.len(), descriptions.len()].map(|count| (count as u32).to_le_bytes()).concat();
        let mut data = Data { runs: vec![(0, counts)], relocations: Vec::new() };
        for (description, position) in descriptions.into_iter().zip(1..) {
            self.write_constant(&mut data, position * WORD, description)?;
        }
        Ok(data)
    }
}

impl Body<'_> {
    /// Moves the function's roots, if it has any, into an entry that is on the list until it returns or unwinds.
    pub fn link_roots(&mut self, header: &BodyHeader) -> Lifted<()> {
        let roots = if header.collector.is_some() { self.reader.roots()? } else { Vec::new() };
        if roots.is_empty() {
            return Ok(());
        }
        let symbols = self.reader.program.shadow_stack.zip(self.reader.part.frame_maps.get(&self.source));
        let (Symbols { chain, personality }, &map) =
            symbols.ok_or_else(|| self.reader.unsupported_collector(self.source))?;
        let layout =
            Type::structure([Type::PTR; 2].into_iter().chain(roots.iter().map(|root| root.ty)).collect(), false);
        let entry = self.func.add_slot(SlotData { size: layout.size(), align: layout.align() });
        let [chain, map] = [chain, map].map(|symbol| self.func.constant(Constant::Address(symbol, 0)));
        self.push_entry(entry, layout, &roots, [chain, map])?;
        self.catch_exceptions(personality);
        for block in self.func.blocks().collect::<Vec<_>>() {
            let end = self.func.terminator(block);
            if matches!(self.func[end].opcode, Opcode::Return | Opcode::Resume) {
                let last_call = self.func.prev_inst(end).filter(|&last| self.tail_of(last) == Some(Tail::Must));
                copy_word(&mut self.func.before(last_call.unwrap_or(end)), chain, entry);
            }
        }
        samovar_ir::verify(&self.func).map_err(invalid)
    }

    fn push_entry(&mut self, entry: Value, layout: Type, roots: &[Root], [chain, map]: [Value; 2]) -> Lifted<()> {
        let (mut build, align) = (self.func.at_start(self.blocks[0].block), Align::new(WORD));
        for (root, (ty, offset)) in roots.iter().zip((2..).map_while(|index| layout.member(index))) {
            let slot = self.values.get(root.alloca).map(|(slot, _)| slot).filter(|&slot| build.as_slot(slot).is_some());
            let slot = slot.ok_or_else(|| unsupported("root: its alloca is not a fixed one of the entry block"))?;
            // The collector may look at a root before the function has set it.
            let (field, zero) = (build.offset_by(entry, offset as i64), build.constant(Constant::zero(ty)));
            build.store(field, zero, ty.align());
            build.replace_uses(slot, field);
        }
        let map_field = build.offset_by(entry, WORD as i64);
        build.store(map_field, map, align);
        copy_word(&mut build, entry, chain);
        build.store(chain, entry, align);
        for user in self.func.blocks().flat_map(|block| self.func.users_in(block)).collect::<Vec<_>>() {
            let User::Inst(inst) = user else { continue };
            if self.func[inst].opcode.is_lifetime_marker() && self.func.as_slot(self.func[inst].args[0]).is_none() {
                self.func.remove(inst);
            } else if self.tail_of(inst) == Some(Tail::May) {
                // Any callee may now reach this frame.
                self.func.update_call(inst, |call| call.tail = Tail::No);
            }
        }
        Ok(())
    }

    fn tail_of(&self, inst: Inst) -> Option<Tail> {
        self.func[inst].call().map(|call| call.tail)
    }

    /// Leads each exception that would leave the function to a `resume`.
    fn catch_exceptions(&mut self, personality: Symbol) {
        let may_throw = |&inst: &Inst| {
            self.func[inst].call().is_some_and(|call| {
                call.callee == Callee::Value && call.tail != Tail::Must && !call.attrs.flags.contains(FnFlags::NOUNWIND)
            })
        };
        let calls: Vec<Inst> = self.func.all_insts().filter(may_throw).collect();
        let mut pad: Option<Block> = None;
        // From the last, so that no instruction moves to a new block twice.
        for call in calls.into_iter().rev() {
            self.func.update_call(call, |call| call.handlers.cleanup = true);
            if self.func[call].opcode == Opcode::Call {
                let pad = *pad.get_or_insert_with(|| self.resuming_block(personality));
                self.make_invoke(call, pad);
            }
        }
    }

    fn resuming_block(&mut self, personality: Symbol) -> Block {
        self.func.set_personality(self.func.personality.or(Some(personality)));
        let block = self.func.add_block();
        let exception = self.func.add_param(block, Type::exception());
        self.func.terminate(block, InstData::new(Opcode::Resume, Type::Void, &[exception]), []);
        block
    }

    fn make_invoke(&mut self, call: Inst, pad: Block) {
        let (block, data) = (self.func.block_of(call), InstData { opcode: Opcode::Invoke, ..self.func[call].clone() });
        let mut normal = Target::from(self.func.split_block(call));
        if data.ty == Type::Void {
            self.func.remove(call);
        } else {
            normal.args.push(Value::OUTCOME);
            let result = self.func.add_param(normal.block, data.ty);
            self.func.replace(call, result);
        }
        self.func.terminate(block, data, [normal, Target::new(pad, &[Value::OUTCOME]).with_weight(0.0)]);
    }
}

fn copy_word(build: &mut Builder, to: Value, from: Value) {
    let word = build.load(Type::PTR, from, Align::new(WORD));
    build.store(to, word, Align::new(WORD));
}
