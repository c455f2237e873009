//! A piece of optimised code, and the words through which it and the engine talk.

use std::sync::atomic::{AtomicU64, Ordering};

use samovar_ir::{
    Access, CallInfo, Constant, Detail, Editor, Flags, Inst, InstData, Intern, Opcode, Signature, Symbol, Type,
};
use samovar_opt::Exits;

use super::Baseline;
use crate::image::{COUNTERS, Table};
use crate::runtime::Runtime;
use crate::{Job, Link, Result};

/// The functions that a continuation's exits call while it is being optimised. No such call reaches machine code.
pub(crate) const SUCCESSOR: &str = "samovar.successor";
pub(crate) const ONWARD: &str = "samovar.onward";

/// The words of a version's table.
#[derive(Clone, Copy)]
enum Word {
    /// The continuation that frames are to move on into, or zero.
    Successor,
    /// The instructions run in blocks that the profile had not seen.
    ColdWork,
    /// The same by the samples; and the samples of the current batch, with how many of them were cold.
    SampledColdWork,
    Samples,
    ColdSamples,
    /// The address of `onward`, and its first two arguments.
    Onward,
    Runtime,
    Baseline,
}

const WORDS: usize = Word::Baseline as usize + 1;

/// Samples are judged in batches of this many.
const BATCH: u64 = 16;
/// So many cold samples in a batch tell that the program has changed its ways.
const TELLING: u64 = 6;

/// The optimised code that a job made.
pub(crate) struct Version {
    pub job: Job,
    /// How many versions the same job made before.
    pub generation: u32,
    /// The instructions that went to the code generator.
    pub size: usize,
    pub inlined: Vec<Symbol>,
    pub table: Table,
}

impl Version {
    pub fn cold_work(&self) -> u64 {
        self.word(Word::ColdWork).load(Ordering::Relaxed).max(self.word(Word::SampledColdWork).load(Ordering::Relaxed))
    }

    /// Notes a sample in this code, which stands for `work` instructions. A stray one in a cold path means nothing.
    pub fn add_sample(&self, is_cold: bool, work: f64) {
        self.word(Word::ColdSamples).fetch_add(is_cold.into(), Ordering::Relaxed);
        if self.word(Word::Samples).fetch_add(1, Ordering::Relaxed) % BATCH == BATCH - 1
            && let cold @ TELLING.. = self.word(Word::ColdSamples).swap(0, Ordering::Relaxed)
        {
            self.word(Word::SampledColdWork).fetch_add(cold * work as u64, Ordering::Relaxed);
        }
    }

    fn word(&self, word: Word) -> &AtomicU64 {
        &self.table.words()[word as usize]
    }

    /// Sends the frames of a continuation on into another at the same entry, or with zero lets them stay.
    pub fn set_successor(&self, code: usize) {
        self.word(Word::Successor).store(code as u64, Ordering::Release);
    }
}

impl Runtime {
    pub fn new_version_table(&self, baseline: Option<&Baseline>) -> Result<Table> {
        let table = self.image().new_table(WORDS)?;
        let [runtime, baseline] =
            [std::ptr::from_ref(self) as u64, baseline.map_or(0, |it| std::ptr::from_ref(it) as u64)];
        for (word, value) in
            [(Word::Onward, onward as *const () as u64), (Word::Runtime, runtime), (Word::Baseline, baseline)]
        {
            table.words()[word as usize].store(value, Ordering::Relaxed);
        }
        Ok(table)
    }
}

extern "C" fn onward(runtime: &Runtime, baseline: &Baseline, index: usize) -> usize {
    baseline.code_for_entry(index).unwrap_or_else(|| {
        runtime.in_foreground(|compilers| {
            let code = runtime.counting_continuation(baseline, index, compilers);
            code.unwrap_or_else(|error| (runtime.options.on_fatal)(&error))
        })
    })
}

pub(super) fn exits(link: &Link, with_successor: bool) -> Exits {
    let symbols = link.symbols();
    Exits { successor: symbols.lookup(SUCCESSOR).filter(|_| with_successor), onward: symbols.lookup(ONWARD) }
}

fn place(link: &Link, word: Word) -> Constant {
    Table::word(link.symbols().lookup(COUNTERS[0]).expect("every link declares the counters"), word as usize)
}

pub(super) fn count_cold_work(link: &Link, func: &mut Editor) {
    samovar_profile::count_cold_work(func, &place(link, Word::ColdWork));
}

/// Makes the exits of an optimised continuation use its table.
pub(super) fn lower_exits(link: &Link, func: &mut Editor) {
    let Exits { successor, onward } = exits(link, true);
    let is_exit =
        |&inst: &Inst| func.direct_callee(inst).is_some_and(|callee| [successor, onward].contains(&Some(callee)));
    for inst in func.all_insts().filter(is_exit).collect::<Vec<_>>() {
        let index = func[inst].call_args().first().copied();
        let mut at = func.before(inst);
        let mut read = |word| {
            let load = InstData::new(Opcode::Load, Type::PTR, &[at.constant(place(link, word))]);
            at.add(load.with_flags(Flags::VOLATILE).with_detail(Detail::Access(Access::aligned(Type::PTR.align()))))
        };
        let next = match index {
            None => read(Word::Successor),
            Some(index) => {
                let [callee, runtime, baseline] = [Word::Onward, Word::Runtime, Word::Baseline].map(read);
                let signature = Intern::new(Signature::new(&[Type::PTR, Type::PTR, Type::I64], Type::PTR));
                at.call(CallInfo::new(signature), callee, &[runtime, baseline, index])
            }
        };
        func.replace(inst, next);
    }
}
