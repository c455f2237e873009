//! The integers and paths that seemed constant in one function, as they are stored.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use samovar_ir::{Function, Opcode, Path, Type, Value};
use serde::{Deserialize, Serialize};

use super::labels::{restored_steps, stored_steps};
use crate::Values;

/// Both maps are by position among the function's parameters and instructions, in layout order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Constants {
    integers: BTreeMap<usize, IntegerRecord>,
    paths: BTreeMap<usize, PathRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct IntegerRecord {
    count: u64,
    values: BTreeMap<u64, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct PathRecord {
    steps: Vec<u32>,
    words: Vec<u32>,
    repeats: bool,
    percent: u8,
}

impl Constants {
    pub fn new(func: &Function, values: &Values) -> Constants {
        let positions: IndexMap<Value, usize> = definitions(func).zip(0..).collect();
        let integers = values.roots().map(|(root, histogram)| {
            let count = |share: f64| (share * histogram.total()).round() as u64;
            let values = histogram.numbers().map(|(value, share)| (value, count(share))).collect();
            (positions[&root], IntegerRecord { count: count(1.0), values })
        });
        let paths = values.paths().map(|(switch, Path { steps, words, repeats, share })| {
            let steps = stored_steps(func, switch, steps);
            (positions[&func.result(switch)], PathRecord { steps, words, repeats, percent: (share * 100.0) as u8 })
        });
        Constants { integers: integers.collect(), paths: paths.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.integers.is_empty() && self.paths.is_empty()
    }

    /// Puts the records that fit `func` into `values`.
    pub fn restore(&self, func: &Function, values: &mut Values) {
        for (position, value) in definitions(func).enumerate() {
            let opcode = func.as_inst(value).map(|inst| func[inst].opcode);
            let is_integer = matches!(func.ty(value), Type::Int(..=64)) && !opcode.is_some_and(Opcode::is_terminator);
            if let Some(record) = self.integers.get(&position).filter(|_| is_integer) {
                let seen = record.values.iter().map(|(&bits, &count)| (bits, count as f64));
                values.restore_root(value, record.count as f64, seen);
            }
            let switch = func.as_inst(value).filter(|_| opcode == Some(Opcode::Switch));
            if let Some((switch, PathRecord { steps, words, repeats, percent })) =
                switch.zip(self.paths.get(&position).cloned())
            {
                let steps = restored_steps(func, switch, steps);
                values.restore_path(switch, Path { steps, words, repeats, share: f32::from(percent) / 100.0 });
            }
        }
    }

    /// Sums the integers' counts, and keeps the paths on which both agree.
    pub fn add(&mut self, other: &Constants) {
        for (&position, record) in &other.integers {
            let sum = self.integers.entry(position).or_default();
            sum.count = sum.count.saturating_add(record.count);
            for (&value, &count) in &record.values {
                sum.values.entry(value).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
            }
        }
        self.paths.retain(|position, path| {
            other.paths.get(position).is_some_and(|other| (&other.steps, &other.words) == (&path.steps, &path.words))
        });
    }
}

fn definitions(func: &Function) -> impl Iterator<Item = Value> {
    func.blocks()
        .flat_map(|block| func.params(block).iter().copied().chain(func.insts(block).map(|it| func.result(it))))
}
