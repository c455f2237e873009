//! Runs a case, and writes a true or a skewed profile onto it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::check::edit_each;
use super::{Behaviour, Case, Dice, Profile, externals};
use crate::interp::Datum;
use crate::{
    Block, CallInfo, Constant, Count, Declaration, Editor, Function, Inst, Intern, Linkage, Module, Observed, Opcode,
    Path, Signature, Symbol, SymbolKind, Type, Value,
};

/// How often each instruction gave each value; for a `select`, each condition.
type Histograms = BTreeMap<(Symbol, Inst), BTreeMap<u64, u64>>;
/// The most operands of a switch that make its path.
const LONGEST_PATH: usize = 6;

impl Case {
    /// Runs the program on each input, and gives it the counts and values of its [`profile`](Self::profile).
    pub fn run_and_profile(&mut self) -> Vec<Behaviour> {
        if self.profile == Profile::True {
            return self.measure();
        }
        if let Profile::Skewed(seed) = self.profile {
            let (mut dice, functions) =
                (Dice::new(seed), self.module.functions().map(|(symbol, _)| symbol).collect::<Vec<_>>());
            edit_each(&mut self.module, |_, func| skew(func, &functions, &mut dice));
        }
        self.inputs.iter().map(|input| Behaviour::of(&self.module, input)).collect()
    }

    fn measure(&mut self) -> Vec<Behaviour> {
        let (probed, mut histograms) = (with_probes(&self.module), Histograms::new());
        let mut sequences: BTreeMap<(Symbol, Inst), Vec<u32>> = BTreeMap::new();
        let mut probe = |args: &[Datum]| {
            if let (Some(site), Some(value)) = (args[0].bits(), args[1].bits()) {
                let site = (Symbol::from_u32((site >> 32) as u32), Inst::from_u32(site as u32));
                *histograms.entry(site).or_default().entry(value).or_default() += 1;
                let first = sequences.entry(site).or_default();
                first.extend((first.len() < LONGEST_PATH).then_some(value as u32));
            }
        };
        let runs: Vec<Behaviour> =
            self.inputs.iter().map(|input| Behaviour::probed(&probed, input, &mut probe)).collect();
        edit_each(&mut self.module, |symbol, func| {
            write_counts(func, symbol, &runs);
            for inst in func.all_insts().collect::<Vec<_>>() {
                let observed = match histograms.get(&(symbol, inst)) {
                    Some(_) if func[inst].opcode == Opcode::Switch => Some(path(sequences[&(symbol, inst)].clone())),
                    Some(histogram) => Some(summarize(func, inst, histogram)),
                    None => called(symbol, inst, &runs),
                };
                func.update(inst, |data| data.observed = observed.map(Arc::new));
            }
        });
        runs
    }
}

/// The value that a profile describes at `inst`, if any.
fn profiled_value(func: &Function, inst: Inst) -> Option<Value> {
    let value = match func[inst].opcode {
        Opcode::Select | Opcode::Switch => func[inst].args[0],
        Opcode::Load | Opcode::Call => func.result(inst),
        _ => return None,
    };
    (matches!(func.ty(value), Type::Int(..=64)) && !is_indirect_call(func, inst)).then_some(value)
}

fn is_indirect_call(func: &Function, inst: Inst) -> bool {
    func[inst].callee().is_some() && func.direct_callee(inst).is_none()
}

/// A copy that behaves the same, and has the same handles, but reports each profiled value.
fn with_probes(module: &Module) -> Module {
    let mut probed = module.clone();
    let probe = probed.declare_unique(Declaration::new(externals::PROBE, SymbolKind::Function, Linkage::Import));
    edit_each(&mut probed, |symbol, func| {
        for inst in func.all_insts().collect::<Vec<_>>() {
            if let Some(value) = profiled_value(func, inst) {
                let next = func.next_inst(inst).unwrap_or(inst);
                let site = func.int(Type::I64, i128::from(symbol.as_u32()) << 32 | i128::from(inst.as_u32()));
                let signature = Intern::new(Signature::new(&[Type::I64, func.ty(value)], Type::Void));
                let callee = func.constant(Constant::Address(probe, 0));
                func.before(next).call(CallInfo::new(signature), callee, &[site, value]);
            }
        }
    });
    probed
}

/// Blocks that an exception left get a little more than they ran, as flow must be conserved.
fn write_counts(func: &mut Editor, symbol: Symbol, runs: &[Behaviour]) {
    for block in func.blocks().collect::<Vec<Block>>() {
        let taken = |&edge| runs.iter().map(|run| run.counts.edge(symbol, edge) as f64).sum();
        let weights: Vec<f64> = func.succs(block).iter().map(taken).collect();
        func.set_weights(block, &weights);
        func.set_count(block, Count::measured(runs.iter().map(|run| run.counts.block(symbol, block) as f64).sum()));
    }
    func.set_entry_count(func.count(func.entry()));
}

fn summarize(func: &Function, inst: Inst, histogram: &BTreeMap<u64, u64>) -> Observed {
    if func[inst].opcode == Opcode::Select {
        return Observed::Bias(histogram.get(&1).copied().unwrap_or(0) as f32 / histogram.values().sum::<u64>() as f32);
    }
    shares(histogram.iter().map(|(&bits, &count)| (Constant::Bits(func[inst].ty, bits.into()), count)).collect())
}

/// Whether the steps repeat is left to chance.
fn path(steps: Vec<u32>) -> Observed {
    let repeats = steps.iter().fold(steps.len() as u32, |sum, &step| sum ^ step) % 2 == 1;
    let words = if steps[0].is_multiple_of(2) { steps.clone() } else { Vec::new() };
    Observed::Path(Path { steps, words, repeats, share: 1.0 })
}

fn called(symbol: Symbol, inst: Inst, runs: &[Behaviour]) -> Option<Observed> {
    let mut totals: BTreeMap<Symbol, u64> = BTreeMap::new();
    for (callee, count) in runs.iter().flat_map(|run| run.counts.callees(symbol, inst)) {
        *totals.entry(callee).or_default() += count;
    }
    let counted: Vec<_> = totals.into_iter().map(|(callee, count)| (Constant::Address(callee, 0), count)).collect();
    (!counted.is_empty()).then(|| shares(counted))
}

fn shares(mut counted: Vec<(Constant, u64)>) -> Observed {
    let total: u64 = counted.iter().map(|&(_, count)| count).sum();
    counted.sort_by_key(|&(_, count)| Reverse(count));
    Observed::Values(counted.into_iter().take(4).map(|(value, count)| (value, count as f32 / total as f32)).collect())
}

/// Makes up counts, with edges that were never taken, and values, with callees of the wrong type.
fn skew(func: &mut Editor, functions: &[Symbol], dice: &mut Dice) {
    for block in func.blocks().collect::<Vec<Block>>() {
        let weights: Vec<f64> =
            func.succs(block).iter().map(|_| dice.pick(&[0.0, 1.0, 1.0, 5.0, 30.0, 30.0, 1000.0])).collect();
        func.set_weights(block, &weights);
        func.set_count(block, Count::measured(0.0));
    }
    func.set_entry_count(Count::measured(dice.pick(&[0.0, 1.0, 100.0, 1e4, 1e6, 1e6, 1e9, 1e9])));
    for inst in func.all_insts().collect::<Vec<_>>() {
        let (share, ty) = (dice.pick(&[0.0, 0.5, 0.95, 1.0, 1.0]), func[inst].ty);
        let observed = match profiled_value(func, inst) {
            Some(_) if func[inst].opcode == Opcode::Select => Observed::Bias(share),
            Some(_) if func[inst].opcode == Opcode::Switch => {
                path((0..=dice.below(LONGEST_PATH)).map(|_| dice.below(4) as u32).collect())
            }
            Some(_) => {
                let shares = if share == 0.5 { &[0.5, 0.45][..] } else { &[share.max(0.1)] };
                let value = |&share: &f32| (Constant::int(ty, dice.integer(ty.bits() as u32)), share);
                Observed::Values(shares.iter().map(value).collect())
            }
            None if is_indirect_call(func, inst) => {
                Observed::Values(vec![(Constant::Address(dice.pick(functions), 0), share.max(0.1))])
            }
            None => continue,
        };
        func.update(inst, |data| data.observed = Some(Arc::new(observed)));
    }
    for param in func.params(func.entry()).to_vec() {
        if let Type::Int(bits @ ..=64) = func.ty(param) {
            func.add_note(param, vec![(Constant::int(Type::Int(bits), dice.integer(bits)), 1.0)]);
        }
    }
}
