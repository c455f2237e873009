//! Switches: jump tables for dense runs of cases, and a search among the rest.

use samovar_ir::{Edge, IntCond, Opcode, Value};

use super::Selector;
use crate::machine::{Kind, Label, Op, Operand, Span};
use crate::x86::SUB;

/// The most cases that are compared one by one. Processors predict such branches far better than a table's jump.
const MAX_CHAIN: usize = 6;
/// A table may have this many entries for each of its cases.
const ENTRIES_PER_CASE: u64 = 10;

/// A value of the selector, and the exit for it.
type Case = (u64, u32);

/// What all parts of a search share.
#[derive(Clone, Copy)]
struct Search {
    /// Extended with zeroes.
    selector: Operand,
    /// `None` if one of the cases is sure to match.
    default: Option<u32>,
}

impl Selector<'_> {
    pub(super) fn switch(&mut self, selector: Value, edges: &[Edge], is_computed: bool) {
        let func = self.func;
        let (bits, selector, first) = (func.ty(selector).bits() as u32, self.value(selector), self.body.exits.len());
        for &edge in edges {
            self.exit(edge, Operand::None);
        }
        let cases = edges[1..].iter().map(|&edge| func.case(edge)).zip(first as u32 + 1..);
        if bits > 64 || edges.len() <= MAX_CHAIN + 1 {
            for (case, exit) in cases {
                let case = self.number(bits, case as i128);
                let matches = self.compare(IntCond::Eq, bits, selector, case);
                self.effect(Op::bare(Kind::JumpIf(matches, Label::Exit(exit))));
            }
            return self.effect(Op::bare(Kind::Jump(Label::Exit(first as u32))));
        }
        let mut cases: Vec<Case> = cases.map(|(case, exit)| (case as u64, exit)).collect();
        cases.sort_unstable();
        let start = func.insts(func.target(edges[0])).next();
        let is_complete = is_computed || start.is_some_and(|inst| func[inst].opcode == Opcode::Unreachable);
        let (selector, default) = (self.extend(selector, bits, false), (!is_complete).then_some(first as u32));
        self.search(Search { selector, default }, &cases, true);
    }

    /// Jumps to the one of the sorted `cases` that matches.
    fn search(&mut self, search: Search, cases: &[Case], may_be_uneven: bool) {
        let (lowest, highest) = (cases[0].0, cases[cases.len() - 1].0);
        let compare = |this: &mut Self, cond, value: u64, label| {
            let value = this.integer(value as i64);
            let holds = this.compare(cond, 64, search.selector, value);
            this.effect(Op::bare(Kind::JumpIf(holds, label)));
        };
        if cases.len() <= MAX_CHAIN {
            cases.iter().for_each(|&(case, exit)| compare(self, IntCond::Eq, case, Label::Exit(exit)));
            return self.effect(Op::bare(Kind::Jump(Label::Exit(search.default.unwrap_or(cases[0].1)))));
        } else if highest - lowest < ENTRIES_PER_CASE * cases.len() as u64 {
            return self.jump_table(search, cases);
        }
        // The widest gap parts outliers from a dense run. Every other split is even, which keeps the search shallow.
        let widest = (1..cases.len()).max_by_key(|&index| cases[index].0 - cases[index - 1].0);
        let (below, above) = cases.split_at(widest.filter(|_| may_be_uneven).unwrap_or(cases.len() / 2));
        let upper = self.new_label();
        compare(self, IntCond::Uge, above[0].0, Label::Local(upper));
        self.search(search, below, !may_be_uneven);
        self.effect(Op::bare(Kind::Mark(upper)));
        self.search(search, above, !may_be_uneven);
    }

    fn jump_table(&mut self, Search { selector, default }: Search, cases: &[Case]) {
        let lowest = if cases[0].0 < ENTRIES_PER_CASE { 0 } else { cases[0].0 };
        let (start, len) = (self.body.cases.len(), (cases[cases.len() - 1].0 - lowest) as usize + 1);
        self.body.cases.resize(start + len, Label::Exit(default.unwrap_or(cases[0].1)));
        cases.iter().for_each(|&(case, exit)| self.body.cases[start + (case - lowest) as usize] = Label::Exit(exit));
        let first = self.integer(lowest as i64);
        let index = if lowest == 0 { selector } else { self.alu(&SUB, 64, selector, first) };
        if let Some(default) = default {
            let is_outside = self.compare(IntCond::Uge, 64, index, Operand::Imm(len as i32));
            self.effect(Op::bare(Kind::JumpIf(is_outside, Label::Exit(default))));
        }
        self.effect(Op::of(Kind::JumpTable(Span::new(start, start + len)), index));
    }
}
