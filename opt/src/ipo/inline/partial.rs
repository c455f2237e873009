//! Partial inlining: the hot part of a callee, which calls the original when it meets a path that it left out.
//!
//! That call starts again from the beginning, so a path can be left out only while nothing has happened yet.

use samovar_ir::analysis::reverse_postorder;
use samovar_ir::{
    Attrs, Block, CallInfo, Constant, Edge, Editor, Effects, EntitySet, FnFlags, Function, Inst, Intern, Opcode,
    Pointee, Symbol, Tail, Type,
};

use super::template::{CALL_WORK, Template, block_size};
use crate::Limits;

/// A block that runs in less than this share of the calls is left out.
const COLD: f64 = 0.03;
/// What follows a first effect is kept, however seldom it runs, if it has at most this many instructions.
const SHORT_TAIL: usize = 24;

/// The hot part of `whole`, and the share of calls that stay in it; if that is much smaller, and is most of them.
pub fn hot_part(symbol: Symbol, whole: &Template, limits: &Limits) -> Option<(Editor, f64)> {
    let func = &whole.func;
    let (kept, committed) = choose_blocks(func, limits);
    let harmless = || kept.keys().filter(|&block| kept.contains(block) && !committed.contains(block));
    let edges = harmless().flat_map(|block| func.succs(block)).copied();
    let exits: Vec<Edge> = edges.filter(|&edge| !kept.contains(func.target(edge))).collect();
    let missed: f64 = exits.iter().map(|&edge| func.edge_count(edge).value).sum();
    let repeated: f64 = harmless().map(|block| func.count(block).value * block_size(func, block) as f64).sum();
    let size: usize = func.blocks().filter(|&block| kept.contains(block)).map(|block| block_size(func, block)).sum();
    let is_worth = 1.0 - missed >= limits.partial_inline_coverage
        && missed * repeated < (1.0 - missed) * CALL_WORK / 2.0
        && (size + func.signature.params.len()) * 4 < whole.size * 3;
    is_worth.then(|| (call_original_from(func, &exits, symbol), 1.0 - missed))
}

/// The blocks to keep, and those of them that an effect may have preceded.
fn choose_blocks(func: &Function, limits: &Limits) -> (EntitySet<Block>, EntitySet<Block>) {
    let (mut kept, mut committed, mut seen) = (EntitySet::new(), EntitySet::new(), EntitySet::new());
    let mut pending = vec![func.entry()];
    while let Some(block) = pending.pop() {
        let share = func.count(block).value;
        if !seen.insert(block) || committed.contains(block) || share < COLD {
            continue;
        }
        if func.insts(block).all(|inst| is_harmless(func, inst)) {
            kept.insert(block);
            pending.extend(func.succs(block).iter().map(|&edge| func.target(edge)));
        } else if share > 1.0 - limits.partial_inline_coverage || has_short_tail(func, block) {
            for reached in reverse_postorder(func, [block], |block| committed.insert(block)) {
                kept.insert(reached);
            }
        }
    }
    (kept, committed)
}

fn is_harmless(func: &Function, inst: Inst) -> bool {
    let is_marker = matches!(func[inst].opcode, Opcode::DeclareScope | Opcode::LifetimeStart | Opcode::Assume);
    let is_quiet = (Effects::READS | Effects::TRAPS).contains(func.effects(inst));
    is_marker || is_quiet && func[inst].callee().is_none()
}

fn has_short_tail(func: &Function, block: Block) -> bool {
    let (mut size, mut seen) = (0, Vec::new());
    reverse_postorder(func, [block], |block| {
        let is_new = size <= SHORT_TAIL && !seen.contains(&block);
        if is_new {
            seen.push(block);
            size += block_size(func, block).max(1);
        }
        is_new
    });
    size <= SHORT_TAIL
}

fn call_original_from(body: &Function, exits: &[Edge], symbol: Symbol) -> Editor {
    let mut func = Editor::new(body.clone());
    let (fallback, args) = (func.add_block(), func.params(func.entry()).to_vec());
    let promises = body.attrs.flags & (FnFlags::NOUNWIND | FnFlags::WILLRETURN | FnFlags::NOSYNC | FnFlags::NOFREE);
    let attrs =
        Intern::new(Attrs { flags: promises | FnFlags::NOINLINE, memory: body.attrs.memory, settings: Vec::new() });
    let has_copies = body.signature.params.iter().any(|param| matches!(param.pointee, Some(Pointee::ByVal(_))));
    let info = CallInfo { attrs, tail: if has_copies { Tail::No } else { Tail::May }, ..CallInfo::new(body.signature) };
    let (original, mut at) = (func.constant(Constant::Address(symbol, 0)), func.at_end(fallback));
    let result = at.call(info, original, &args);
    at.ret(Some(result).filter(|_| body.signature.result.ty != Type::Void));
    exits.iter().for_each(|&edge| func.redirect(edge, fallback, &[]));
    func.remove_unreachable_blocks();
    func.rebalance();
    func
}
