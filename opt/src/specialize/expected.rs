//! What the profile expects of integers, and the constants that follow from that.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use samovar_ir::{Constant, Copies, Editor, Function, Inst, Observed, Value, fold};
use smallvec::SmallVec;

/// The share from which a value, or a few together, are taken to be what a root holds.
pub const DOMINANT: f64 = 0.9;
/// The most values of one root that get a version each.
const MOST_VALUES: usize = 3;
/// How many definitions deep a value is evaluated.
const DEPTH: u32 = 16;

/// The integers that the profile saw to have few values: the *roots*.
#[derive(Default)]
pub struct Expected {
    roots: FxHashMap<Value, Root>,
}

#[derive(Clone)]
struct Root {
    /// The fewest values that are dominant together, with their shares.
    values: Vec<(Constant, f64)>,
    /// How often the place ran at which they were seen.
    count: f64,
}

impl Expected {
    /// Reads the notes of `func`, which describe their operands, and the observations of its other instructions.
    pub fn of(func: &Function) -> Expected {
        let mut expected = Expected::default();
        for inst in func.all_insts() {
            let Some(values) = dominant_values(func, inst) else { continue };
            let mut value = func.result(inst);
            while let Some(note) = func.as_inst(value).filter(|&inst| func[inst].is_note()) {
                value = func[note].args[0];
            }
            let count = func.count(func.block_of(inst)).value;
            if func.as_constant(value).is_none() && expected.roots.get(&value).is_none_or(|root| root.count < count) {
                expected.roots.insert(value, Root { values, count });
            }
        }
        expected
    }

    /// Removes the notes of `func`, and says whether it had any.
    pub(super) fn remove_notes(func: &mut Editor) -> bool {
        let notes: Vec<Inst> = func.all_insts().filter(|&inst| func[inst].is_note()).collect();
        notes.iter().for_each(|&note| func.replace(note, func[note].args[0]));
        !notes.is_empty()
    }

    /// Whether there is no root.
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// The common values of `root`, with their shares, largest first. None if it is no root.
    pub fn values(&self, root: Value) -> &[(Constant, f64)] {
        self.roots.get(&root).map_or(&[], |root| &root.values)
    }

    /// The value of `root`, if one alone is dominant.
    pub fn sole_value(&self, root: Value) -> Option<Constant> {
        if let [(value, _)] = self.values(root) { Some(value.clone()) } else { None }
    }

    /// The one value that `value` should have, and the share for which it should.
    pub fn predict(&self, func: &Function, value: Value) -> Option<(Constant, f64)> {
        let mut known = Known::new(func, |root| self.sole_value(root));
        let (constant, roots) = known.value(value)?;
        Some((constant, known.roots(roots).map(|root| self.values(root)[0].1).reduce(f64::min)?))
    }

    /// Expects of copies what is expected of their originals.
    pub(super) fn extend_to(&mut self, copies: &Copies) {
        let copied = self.roots.iter().filter_map(|(&value, root)| Some((copies.value(value)?, root.clone())));
        self.roots.extend(copied.collect::<Vec<_>>());
    }
}

fn dominant_values(func: &Function, inst: Inst) -> Option<Vec<(Constant, f64)>> {
    let data = &func[inst];
    let Observed::Values(seen) = data.observed.as_deref()? else { return None };
    let mut values = Vec::new();
    for (value, share) in seen.iter().take(MOST_VALUES) {
        (value.unsigned().is_some() && value.ty() == data.ty && !data.opcode.is_terminator()).then_some(())?;
        values.push((value.clone(), f64::from(*share).min(1.0)));
        if values.iter().map(|(_, share)| share).sum::<f64>() >= DOMINANT {
            return Some(values);
        }
    }
    None
}

/// A set of the roots that one [`Known`] has met.
pub type Roots = u64;

/// The values that are constant if some roots are.
pub struct Known<'a, F> {
    func: &'a Function,
    assume: F,
    roots: IndexSet<Value>,
    found: FxHashMap<Value, Option<(Constant, Roots)>>,
}

impl<'a, F: Fn(Value) -> Option<Constant>> Known<'a, F> {
    /// `assume` gives the value of each root.
    pub fn new(func: &'a Function, assume: F) -> Self {
        Known { func, assume, roots: IndexSet::new(), found: FxHashMap::default() }
    }

    /// What `value` comes to, and the roots on which that rests.
    pub fn value(&mut self, value: Value) -> Option<(Constant, Roots)> {
        self.within(value, DEPTH)
    }

    /// The members of `set`.
    pub fn roots(&self, set: Roots) -> impl Iterator<Item = Value> {
        self.roots.iter().enumerate().filter(move |(index, _)| set >> index & 1 != 0).map(|(_, &root)| root)
    }

    fn within(&mut self, value: Value, depth: u32) -> Option<(Constant, Roots)> {
        if let Some(constant) = self.func.as_constant(value) {
            return constant.is_well_defined().then(|| (constant.clone(), 0));
        }
        if let Some(found) = self.found.get(&value) {
            return found.clone();
        }
        let found = self.evaluate(value, depth.checked_sub(1)?).or_else(|| self.as_root(value));
        self.found.insert(value, found.clone());
        found
    }

    fn as_root(&mut self, value: Value) -> Option<(Constant, Roots)> {
        let constant = (self.assume)(value).filter(|_| self.roots.len() < Roots::BITS as usize)?;
        Some((constant, 1 << self.roots.insert_full(value).0))
    }

    fn evaluate(&mut self, value: Value, depth: u32) -> Option<(Constant, Roots)> {
        let func = self.func;
        let data = &func[func.as_inst(value).filter(|&inst| func.effects(inst).is_pure() && func[inst].ty.is_int())?];
        let (mut operands, mut roots) = (SmallVec::<[Constant; 3]>::new(), 0);
        for &arg in &data.args {
            let (operand, own) = self.within(arg, depth).filter(|_| func.ty(arg).is_int())?;
            operands.push(operand);
            roots |= own;
        }
        Some((fold::evaluate(data, &operands).filter(Constant::is_well_defined)?, roots))
    }
}
