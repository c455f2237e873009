//! The words through which a piece of optimised code and the engine talk.

use samovar_ir::{Access, CallInfo, Constant, Detail, Editor, Flags, Inst, InstData, Intern, Opcode, Signature, Type};

use crate::image::Table;
use crate::link::{COUNTERS, Link, ONWARD, SUCCESSOR};

/// The words of a version's table.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// The continuation that frames are to move on into, or zero.
    Successor,
    /// The instructions run in blocks that the profile had not seen.
    ColdWork,
    /// The function that gives the continuation at a later loop's entry, and what it takes before the entry's index.
    Onward,
    Context,
    Counters,
}

impl Word {
    pub const COUNT: usize = Word::Counters as usize + 1;

    pub(super) fn place(self, link: &Link) -> Constant {
        Table::word(link.reserved(COUNTERS), self as usize)
    }
}

/// Makes the exits of an optimised continuation use its table. Says whether it asks for a successor.
pub(super) fn lower_exits(link: &Link, func: &mut Editor) -> bool {
    let exits = [SUCCESSOR, ONWARD].map(|name| link.reserved(name));
    let is_exit = |&inst: &Inst| func.direct_callee(inst).is_some_and(|callee| exits.contains(&callee));
    let mut has_successor = false;
    for inst in func.all_insts().filter(is_exit).collect::<Vec<_>>() {
        let index = func[inst].call_args().first().copied();
        let mut at = func.before(inst);
        let mut read = |word: Word| {
            let load = InstData::new(Opcode::Load, Type::PTR, &[at.constant(word.place(link))]);
            at.add(load.with_flags(Flags::VOLATILE).with_detail(Detail::Access(Access::aligned(Type::PTR.align()))))
        };
        let next = match index {
            None => read(Word::Successor),
            Some(index) => {
                let [callee, context, counters] = [Word::Onward, Word::Context, Word::Counters].map(read);
                let signature = Intern::new(Signature::new(&[Type::PTR, Type::PTR, Type::I64], Type::PTR));
                at.call(CallInfo::new(signature), callee, &[context, counters, index])
            }
        };
        func.replace(inst, next);
        has_successor |= index.is_none();
    }
    has_successor
}
