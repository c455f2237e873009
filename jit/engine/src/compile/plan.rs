//! Where a canonical body counts and polls, and the layout of its table.

use samovar_ir::analysis::TailPosition;
use samovar_ir::instrumentation::Instrumentation;
use samovar_ir::{Editor, FnFlags, Function};
use samovar_opt::LoopEntries;
use samovar_profile::Probes;
use serde::{Deserialize, Serialize};

/// The probes and loop entries of a canonical body. Equal bodies get equal plans, so a plan need not be kept.
pub(crate) struct Plan {
    pub probes: Probes,
    pub entries: LoopEntries,
    pub layout: Layout,
}

/// What must be known of a body that runs. Its table holds the probes' words, the loop entries', and the tripwires'.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// The number of instructions in the canonical body.
    pub size: usize,
    /// The probes' words are the counters, those of the indirect calls, and those that hold the program's values.
    pub counters: usize,
    pub indirect_calls: usize,
    pub probe_words: usize,
    pub entries: usize,
    pub entry_words: usize,
    /// A naked function is all assembly, and has no frame to add anything to.
    pub is_naked: bool,
    /// Whether a frame could never leave its first version.
    pub needs_one_version: bool,
    /// Whether it has both a loop entry and a tail call, which from a continuation would leave the first frame behind.
    pub has_tail_call_past_entry: bool,
}

impl Plan {
    /// Plans for `func`, with marks in place of counters if it `is_sampled`, and with loop entries if it `has_polls`.
    pub fn new(func: &Editor, is_sampled: bool, has_polls: bool) -> Plan {
        let probes = if is_sampled { Probes::plan_sampled(func) } else { Probes::plan_edited(func) };
        let entries = if has_polls { LoopEntries::find(func) } else { LoopEntries::default() };
        let has_tail_call = || func.unordered_insts().any(|(inst, _)| TailPosition::of(func, inst).is_some());
        let layout = Layout {
            size: func.size(),
            counters: probes.counters(),
            indirect_calls: probes.indirect_calls(),
            probe_words: probes.words(),
            entries: entries.entries().len(),
            entry_words: entries.words(),
            is_naked: func.attrs.flags.contains(FnFlags::NAKED),
            needs_one_version: entries.needs_one_version(),
            has_tail_call_past_entry: !entries.entries().is_empty() && has_tail_call(),
        };
        Plan { probes, entries, layout }
    }

    /// The counters and polls of `func`, the planned body.
    pub(super) fn describe(&self, func: &Function) -> Instrumentation {
        let mut instrumentation = self.probes.describe_counters(func);
        self.entries.describe_polls(func, self.layout.probe_words, &mut instrumentation);
        instrumentation
    }
}

impl Layout {
    /// The first of the words that hold the program's values.
    pub fn first_value_word(self) -> usize {
        self.counters + self.indirect_calls * Probes::CALL_WORDS
    }

    pub fn has_value_probes(self) -> bool {
        self.first_value_word() < self.probe_words
    }

    pub(super) fn first_tripwire(self) -> usize {
        self.probe_words + self.entry_words
    }

    /// The length of the table.
    pub fn words(self, has_tripwires: bool) -> usize {
        self.first_tripwire() + if has_tripwires { self.entries + 1 } else { 0 }
    }
}
