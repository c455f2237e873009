//! Copy forwarding: a copy of bytes that its block has just copied or filled takes them from where they came from.
//!
//! The first copy's destination is then often never read.

use samovar_ir::{Access, Block, Detail, Editor, Effects, Inst, InstData, Opcode, Type};

use crate::analysis::{Aliases, Place};
use crate::{Changed, Context};

pub fn forward_copies(func: &mut Editor, cx: &mut Context) -> Changed {
    let aliases = Aliases::new(func, cx);
    let is_copy = |&inst: &Inst| matches!(func[inst].detail, Detail::Transfer(..)) && is_plain(func, inst);
    let mut changed = Changed::No;
    for copy in func.all_insts().filter(is_copy).collect::<Vec<_>>() {
        let block: Block = func.block_of(copy);
        if forward(func, &aliases, copy, cx.limits.memory_search).is_some() {
            cx.applied(func, block, format_args!("made a copy skip the copy or fill before it"));
            changed = Changed::Yes;
        }
    }
    changed
}

fn is_plain(func: &Editor, inst: Inst) -> bool {
    !func.effects(inst).contains(Effects::ORDERED)
}

fn forward(func: &mut Editor, aliases: &Aliases, copy: Inst, steps: usize) -> Option<()> {
    let bare = |place: Place| Place { tbaa: None, scopes: None, ..place };
    let (to, from) = (bare(aliases.place(func, copy)?), bare(aliases.source(func, copy)?));
    let earlier = || std::iter::successors(func.prev_inst(copy), |&inst| func.prev_inst(inst));
    let writer = earlier().take(steps).find(|&inst| aliases.may_write(func, inst, &from))?;
    let offset = aliases.place(func, writer).filter(|_| is_plain(func, writer))?.offset_of(&from)? as i64;
    let (first, second) = (func[writer].clone(), func[copy].clone());
    let access = Access::aligned(second.access()?.align);
    let (opcode, origin, detail) = match first.detail {
        _ if first.opcode == Opcode::MemSet => (Opcode::MemSet, first.args[1], Detail::Access(access)),
        Detail::Transfer(_, align) if first.opcode == Opcode::MemCopy => {
            let origin = bare(aliases.source(func, writer)?);
            let mut between = earlier().take_while(|&inst| inst != writer);
            if origin.address == from.address || between.any(|inst| aliases.may_write(func, inst, &origin)) {
                return None;
            }
            let opcode = if aliases.may_overlap(func, &to, &origin) { Opcode::MemMove } else { Opcode::MemCopy };
            (
                opcode,
                func.before(copy).offset_by(first.args[1], offset),
                Detail::Transfer(access, align.at_offset(offset)),
            )
        }
        _ => return None,
    };
    func.rewrite(
        copy,
        InstData::new(opcode, Type::Void, &[second.args[0], origin, second.args[2]]).with_detail(detail),
    );
    Some(())
}
