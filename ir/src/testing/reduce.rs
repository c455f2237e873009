//! Shrinks a failing case further than its recipe can, by editing the IR itself.
//!
//! No edit changes which object a pointer refers to, so promises about aliasing stay true. An edit that makes the
//! program undefined makes the case inconclusive, and is therefore undone.

use super::Case;
use crate::{Block, Constant, Definition, Editor, EntitySet, Function, Inst, Module, Opcode, Symbol, Type, Value};

/// One way to make a function smaller.
#[derive(Clone, Copy)]
enum Edit {
    /// Takes this edge of a block's terminator always.
    Fold(Block, usize),
    Return(Block),
    Merge(Block),
    Bypass(Block),
    /// Removes an instruction, using this operand or else a constant for its result.
    Remove(Inst, Option<usize>),
    RemoveParam(Block, usize),
}

/// Makes every edit after which `fails` still holds. The last case for which it held is the smallest.
pub fn reduce(mut case: Case, mut fails: impl FnMut(&Case) -> bool) {
    let mut attempt = |case: &mut Case, candidate: Case| fails(&candidate).then(|| *case = candidate).is_some();
    for input in case.inputs.clone() {
        let candidate = Case { inputs: vec![input], ..case.clone() };
        if attempt(&mut case, candidate) {
            break;
        }
    }
    let mut is_shrinking = true;
    while std::mem::take(&mut is_shrinking) {
        let bodies: Vec<_> = case.module.functions().map(|(symbol, func)| (symbol, edits(func))).collect();
        for (symbol, edit) in
            bodies.into_iter().flat_map(|(symbol, edits)| edits.into_iter().map(move |edit| (symbol, edit)))
        {
            let mut func = Editor::new(case.module.function(symbol).expect("it has a body").clone());
            if apply(&mut func, edit).is_some() {
                func.remove_unreachable_blocks();
                let mut candidate = case.clone();
                candidate.module.define(symbol, Definition::Function(func.finish()));
                is_shrinking |= attempt(&mut case, candidate);
            }
        }
    }
    let candidate = Case { module: without_unused_symbols(&case.module), ..case.clone() };
    attempt(&mut case, candidate);
}

fn edits(func: &Function) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in func.blocks() {
        edits.push(Edit::Return(block));
        edits.extend((0..func.succs(block).len()).map(|index| Edit::Fold(block, index)));
    }
    for block in func.blocks().collect::<Vec<_>>().into_iter().rev() {
        edits.extend(
            func.insts_rev(block).skip(1).flat_map(|inst| [None, Some(0), Some(1)].map(|by| Edit::Remove(inst, by))),
        );
        edits.extend((0..func.params(block).len()).rev().map(|index| Edit::RemoveParam(block, index)));
        edits.extend([Edit::Merge(block), Edit::Bypass(block)]);
    }
    edits
}

/// Makes the edit, if it still applies.
fn apply(func: &mut Editor, edit: Edit) -> Option<()> {
    let ending = |func: &Editor, block| func.has_block(block).then(|| func[func.terminator(block)].opcode);
    match edit {
        Edit::Fold(block, index) => {
            let edge = *func.succs(block).get(index).filter(|_| func.succs(block).len() > 1)?;
            (!func.edge_args(edge).contains(&Value::OUTCOME)).then(|| func.fold_branch(edge))
        }
        Edit::Return(block) => {
            ending(func, block).filter(|&opcode| opcode != Opcode::Return)?;
            let ty = func.signature.result.ty;
            let result = (ty != Type::Void).then(|| func.constant(Constant::zero(ty)));
            func.at_end(block).ret(result);
            Some(())
        }
        Edit::Merge(block) => {
            ending(func, block).filter(|&opcode| opcode == Opcode::Jump)?;
            let edge = func.succs(block)[0];
            (func.preds(func.target(edge)) == [edge]).then(|| func.merge_blocks(edge))
        }
        Edit::Bypass(block) => {
            ending(func, block).filter(|&opcode| opcode == Opcode::Jump && block != func.entry())?;
            let onward = func.edge_target(func.succs(block)[0]);
            let is_bare = func.insts(block).count() == 1 && func.params(block).is_empty() && onward.block != block;
            is_bare.then(|| {
                func.preds(block).to_vec().into_iter().for_each(|edge| func.redirect(edge, onward.block, &onward.args))
            })
        }
        Edit::Remove(inst, by) => {
            let result = func.has_inst(inst).then(|| func.result(inst))?;
            // Without its start, a slot's life would be wrong; without its scope, a promise would cover more.
            let is_needed = matches!(func[inst].opcode, Opcode::DeclareScope | Opcode::LifetimeStart);
            let is_used = |&arg: &Value| func.use_count(arg) > 1;
            if is_needed && func[inst].args.iter().all(is_used) {
                return None;
            }
            let replacement = match by {
                Some(index) => func[inst]
                    .args
                    .get(index)
                    .copied()
                    .filter(|&arg| func.ty(arg) == func.ty(result) && !func.ty(arg).is_ptr())?,
                None => stand_in(func, result)?,
            };
            func.replace(inst, replacement);
            Some(())
        }
        Edit::RemoveParam(block, index) => {
            let param = *func.params(block).get(index).filter(|_| func.has_block(block) && block != func.entry())?;
            let replacement = match *func.preds(block) {
                [edge] if func.edge_args(edge)[index] != Value::OUTCOME => func.edge_args(edge)[index],
                _ => stand_in(func, param)?,
            };
            func.replace_uses(param, replacement);
            func.retain_params(block, |other| other != param);
            Some(())
        }
    }
}

fn stand_in(func: &mut Editor, value: Value) -> Option<Value> {
    match func.ty(value) {
        _ if func.use_count(value) == 0 => Some(value),
        ty => (!ty.is_ptr()).then(|| func.constant(Constant::zero(ty))),
    }
}

fn without_unused_symbols(module: &Module) -> Module {
    let definition = |symbol| match module.definition(symbol) {
        Some(Definition::Function(func)) => Some(Definition::Function(func.compacted())),
        other => other.cloned(),
    };
    let (mut used, mut pending) = (EntitySet::new(), Vec::from_iter(module.lookup(Case::ENTRY)));
    while let Some(symbol) = pending.pop() {
        if let Some(mut definition) = used.insert(symbol).then(|| definition(symbol)).flatten() {
            definition.map_symbols(&mut |other| {
                pending.push(other);
                other
            });
        }
    }
    let kept: Vec<Symbol> = module.symbols().filter(|&symbol| used.contains(symbol)).collect();
    let mut smaller = Module::default();
    let renamed: Vec<Symbol> = kept.iter().map(|&symbol| smaller.declare_unique(module[symbol].clone())).collect();
    for (&old, &new) in kept.iter().zip(&renamed) {
        if let Some(mut definition) = definition(old) {
            definition.map_symbols(&mut |other| renamed[kept.binary_search(&other).expect("it is used")]);
            smaller.define(new, definition);
        }
    }
    smaller
}
