//! Turning one region into a function, and its place into a call.
//!
//! The function takes a buffer and the first few inputs, finds further inputs in the buffer, leaves its outputs there,
//! and returns the number of the exit that it took.

use indexmap::{IndexMap, IndexSet};
use samovar_ir::{
    Align, Attrs, Block, CallInfo, Constant, Copies, Def, Edge, Editor, FnFlags, Function, Intern, Memory, Signature,
    SlotData, Target, Type, Value,
};

use crate::entry::drop_lifetime_markers;

/// With the buffer, as many as the C convention has registers for.
const REGISTER_INPUTS: usize = 5;
const WORD: u64 = 8;

/// Outlines `blocks`, which only the first is entered by, to be called at the address that lies at `word`.
///
/// `buffer` is the slot that all regions of `func` share, once there is one.
pub(super) fn extract(func: &mut Editor, blocks: Vec<Block>, buffer: &mut Option<Value>, word: Constant) -> Function {
    let (root, mut region): (Block, IndexSet<Block>) = (blocks[0], blocks.into_iter().collect());
    drop_markers_in(func, &region);
    let entering: Vec<Edge> =
        func.preds(root).iter().copied().filter(|&edge| !region.contains(&func.source(edge))).collect();
    let (site, start) = (func.funnel(&entering), func.add_block());
    let into_root = func.edge_target(func.succs(site)[0]);
    func.at_end(start).jump(into_root);
    region.shift_insert(0, start);
    let exits = end_at_exits(func, &mut region);

    let (inputs, outputs) = (inputs_of(func, &region), outputs_of(func, &region));
    let is_in_register = |&value: &Value| matches!(func.ty(value), Type::PTR | Type::I64 | Type::I32);
    let in_registers: Vec<Value> = inputs.iter().copied().filter(is_in_register).take(REGISTER_INPUTS).collect();
    let in_buffer: Vec<Value> = inputs.into_iter().filter(|input| !in_registers.contains(input)).collect();
    let (mut offsets, mut size) = (IndexMap::new(), 0);
    for &value in in_buffer.iter().chain(&outputs) {
        offsets.insert(value, size as i64);
        size += func.ty(value).size().next_multiple_of(WORD);
    }
    let passing = Passing { in_registers, in_buffer, outputs, offsets };
    let blocks: Vec<Block> = region.into_iter().collect();
    let outlined = passing.build_callee(func, &blocks);

    let buffer = *buffer.get_or_insert_with(|| func.add_slot(SlotData { size: WORD, align: Align::new(WORD) }));
    let slot = func.as_slot(buffer).expect("the buffer is a slot");
    func.set_slot(slot, SlotData { size: size.max(func[slot].size), ..func[slot] });
    func.at_end(site).unreachable();
    blocks.iter().for_each(|&block| func.remove_block(block));
    passing.build_call(func, site, (buffer, word), &outlined, exits);
    outlined
}

/// A marker cannot name another frame's slot, and without it the slot's other markers would be wrong.
fn drop_markers_in(func: &mut Editor, region: &IndexSet<Block>) {
    let insts = region.iter().flat_map(|&block| func.insts(block));
    let markers = insts.filter(|&inst| func[inst].opcode.is_lifetime_marker());
    for slot in markers.map(|marker| func[marker].args[0]).collect::<IndexSet<Value>>() {
        drop_lifetime_markers(func, slot);
    }
}

/// Makes the region return a number for each block that it leads to, and gives a block outside that goes on there.
fn end_at_exits(func: &mut Editor, region: &mut IndexSet<Block>) -> Vec<Block> {
    let mut leaving: IndexMap<Block, Vec<Edge>> = IndexMap::new();
    for &edge in
        region.iter().flat_map(|&block| func.succs(block)).filter(|&&edge| !region.contains(&func.target(edge)))
    {
        leaving.entry(func.target(edge)).or_default().push(edge);
    }
    let mut exits = Vec::new();
    for edges in leaving.into_values() {
        let inner = func.funnel(&edges);
        for (index, param) in func.params(inner).to_vec().into_iter().enumerate() {
            let first = func.edge_args(edges[0])[index];
            if first != Value::OUTCOME && edges.iter().all(|&edge| func.edge_args(edge)[index] == first) {
                func.replace_uses(param, first);
            }
        }
        let used: Vec<Value> = func.params(inner).iter().copied().filter(|&param| func.use_count(param) > 0).collect();
        func.retain_params(inner, |param| used.contains(&param));
        let outer = func.split_edge(func.succs(inner)[0]);
        let number = func.int(Type::I32, exits.len() as i128);
        func.at_end(inner).ret(Some(number));
        region.insert(inner);
        exits.push(outer);
    }
    exits
}

fn inputs_of(func: &Function, region: &IndexSet<Block>) -> IndexSet<Value> {
    let is_foreign = |&value: &Value| match func.def(value) {
        Def::Slot(_) => true,
        _ => func.def_block(value).is_some_and(|home| !region.contains(&home)),
    };
    region
        .iter()
        .flat_map(|&block| func.users_in(block))
        .flat_map(|user| func.operands(user))
        .copied()
        .filter(is_foreign)
        .collect()
}

fn outputs_of(func: &Editor, region: &IndexSet<Block>) -> Vec<Value> {
    let is_used_outside =
        |&value: &Value| func.users(value).iter().any(|&user| !region.contains(&func.user_block(user)));
    region.iter().flat_map(|&block| func.defined_in(block)).filter(is_used_outside).collect()
}

/// How values get into and out of one region.
struct Passing {
    in_registers: Vec<Value>,
    in_buffer: Vec<Value>,
    outputs: Vec<Value>,
    offsets: IndexMap<Value, i64>,
}

impl Passing {
    fn build_callee(&self, func: &Function, blocks: &[Block]) -> Function {
        let params: Vec<Type> =
            [Type::PTR].into_iter().chain(self.in_registers.iter().map(|&input| func.ty(input))).collect();
        let mut callee = Editor::new(Function::new(Intern::new(Signature::new(&params, Type::I32))));
        let kept = FnFlags::NOUNWIND
            | FnFlags::STRICTFP
            | FnFlags::NULL_IS_VALID
            | FnFlags::NOREDZONE
            | FnFlags::NOIMPLICITFLOAT;
        callee.set_attrs(Attrs {
            flags: func.attrs.flags & kept,
            memory: Memory::all(),
            settings: func.attrs.settings.clone(),
        });
        callee.set_personality(func.personality);
        let (entry, mut copies) = (callee.entry(), Copies::default());
        let params = callee.params(entry).to_vec();
        self.in_registers.iter().zip(&params[1..]).for_each(|(&input, &param)| copies.substitute(input, param));
        let mut at = callee.at_end(entry);
        for input in &self.in_buffer {
            let place = at.offset_by(params[0], self.offsets[input]);
            copies.substitute(*input, at.load(func.ty(*input), place, Align::new(WORD)));
        }
        callee.import(func, blocks, entry, &mut copies);
        callee.at_end(entry).jump(Target::new(copies.block(blocks[0]).expect("imported"), &[]));
        for output in &self.outputs {
            let copy = copies.value(*output).expect("imported");
            let mut at = callee.after_definition(copy);
            let place = at.offset_by(params[0], self.offsets[output]);
            at.store(place, copy, Align::new(WORD));
        }
        callee.finish_as_counted()
    }

    fn build_call(
        &self,
        func: &mut Editor,
        site: Block,
        (buffer, word): (Value, Constant),
        callee: &Function,
        exits: Vec<Block>,
    ) {
        let mut at = func.at_end(site);
        for input in &self.in_buffer {
            let place = at.offset_by(buffer, self.offsets[input]);
            at.store(place, *input, Align::new(WORD));
        }
        let (word, args) = (at.constant(word), [&[buffer], &self.in_registers[..]].concat());
        let address = at.load(Type::PTR, word, Align::new(WORD));
        let taken = at.call(CallInfo::new(callee.signature), address, &args);
        // An output that this exit does not define is read too, and then not used.
        for &output in &self.outputs {
            let (place, ty) = (at.offset_by(buffer, self.offsets[&output]), at.ty(output));
            let loaded = at.load(ty, place, Align::new(WORD));
            at.replace_uses(output, loaded);
        }
        let mut targets = exits.into_iter().zip(0..).map(|(exit, number)| Target::new(exit, &[]).with_case(number));
        match (targets.next(), targets.size_hint().0) {
            (None, _) => at.unreachable(),
            (Some(only), 0) => at.jump(only),
            (Some(first), _) => at.switch(taken, first, targets),
        };
    }
}
