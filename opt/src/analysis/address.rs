//! Addresses as sums: a base, a constant, and multiples of a few indices. The arithmetic wraps at 64 bits.

use samovar_ir::{Builder, Constant, Detail, Flags, Function, Opcode, Symbol, Type, Value};
use smallvec::SmallVec;

/// How many instructions one address is followed through.
const STEPS: usize = 12;

/// What an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Base {
    /// A pointer.
    Value(Value),
    /// The address of a symbol.
    Symbol(Symbol),
}

/// A multiple of an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// The integer.
    pub index: Value,
    /// Whether, if narrower than 64 bits, it is widened with its sign.
    pub is_signed: bool,
    /// The bytes that one step of it stands for.
    pub scale: i64,
}

/// `base + offset + terms`. Equal addresses compare equal however their instructions were grouped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// What it starts from.
    pub base: Base,
    /// The constant part, in bytes.
    pub offset: i64,
    /// The variable part, sorted.
    pub terms: SmallVec<[Term; 2]>,
}

impl Address {
    /// Takes `pointer` apart.
    pub fn of(func: &Function, pointer: Value) -> Address {
        let mut address = Address { base: Base::Value(pointer), offset: 0, terms: SmallVec::new() };
        address.rebase(func, pointer);
        address
    }

    /// The same address with each base or index that `replace` knows put in its place.
    pub fn substitute(&self, func: &Function, replace: impl Fn(Value) -> Option<Value>) -> Address {
        let mut address = Address { terms: SmallVec::new(), ..*self };
        for &term in &self.terms {
            address.add_term(func, Term { index: replace(term.index).unwrap_or(term.index), ..term });
        }
        if let Base::Value(base) = self.base {
            address.rebase(func, replace(base).unwrap_or(base));
        }
        address
    }

    /// The values that the address depends on.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let base = if let Base::Value(base) = self.base { Some(base) } else { None };
        base.into_iter().chain(self.terms.iter().map(|term| term.index))
    }

    /// How many bytes after `start` this lies, if that is a constant.
    pub fn distance_from(&self, start: &Address) -> Option<i64> {
        (self.base == start.base && self.terms == start.terms).then(|| self.offset.wrapping_sub(start.offset))
    }

    /// Computes the address anew, with no promises.
    pub fn build(&self, at: &mut Builder) -> Value {
        let mut pointer = match self.base {
            Base::Value(base) => base,
            Base::Symbol(symbol) => at.constant(Constant::Address(symbol, 0)),
        };
        for term in &self.terms {
            let index = at.resize(if term.is_signed { Opcode::SExt } else { Opcode::ZExt }, term.index, Type::I64);
            let (index, scale) = match u64::try_from(term.scale) {
                Ok(scale) => (index, scale),
                Err(_) => (at.op_int(Opcode::Mul, index, term.scale.into()), 1),
            };
            pointer = at.offset(pointer, index, scale, Flags::empty());
        }
        at.offset_by(pointer, self.offset)
    }

    fn rebase(&mut self, func: &Function, mut pointer: Value) {
        for _ in 0..STEPS {
            let Some(data) = func.as_inst(pointer).map(|inst| &func[inst]) else { break };
            let (Detail::Scale(scale), Type::PTR) = (&data.detail, data.ty) else { break };
            self.add_term(func, Term { index: data.args[1], is_signed: false, scale: *scale as i64 });
            pointer = data.args[0];
        }
        self.base = Base::Value(pointer);
        if let Some(&Constant::Address(symbol, offset)) = func.as_constant(pointer) {
            (self.base, self.offset) = (Base::Symbol(symbol), self.offset.wrapping_add(offset));
        }
    }

    fn add_term(&mut self, func: &Function, mut term: Term) {
        for _ in 0..STEPS {
            let Some((inner, constant)) = peel(func, term) else { break };
            (term, self.offset) = (inner, self.offset.wrapping_add(constant));
        }
        if let Some(constant) = widened_constant(func, term.index, term.is_signed) {
            self.offset = self.offset.wrapping_add(constant.wrapping_mul(term.scale));
            return;
        }
        match self.terms.binary_search_by_key(&(term.index, term.is_signed), |term| (term.index, term.is_signed)) {
            Ok(place) => self.terms[place].scale = self.terms[place].scale.wrapping_add(term.scale),
            Err(place) => self.terms.insert(place, term),
        }
        self.terms.retain(|term| term.scale != 0);
    }
}

/// `term` as a simpler term plus a number of bytes.
fn peel(func: &Function, term: Term) -> Option<(Term, i64)> {
    let data = &func[func.as_inst(term.index)?];
    let inner = Term { index: *data.args.first()?, ..term };
    let is_wide = data.ty == Type::I64;
    let is_exact = is_wide || data.flags.contains(Flags::no_wrap(term.is_signed));
    let constant = || widened_constant(func, data.args[1], term.is_signed);
    let scaled = |factor: i64| term.scale.wrapping_mul(factor);
    match data.opcode {
        Opcode::SExt if is_wide => Some((Term { is_signed: true, ..inner }, 0)),
        Opcode::ZExt if is_wide => Some((inner, 0)),
        Opcode::Add if is_exact => Some((inner, scaled(constant()?))),
        Opcode::Or if data.flags.contains(Flags::DISJOINT) => Some((inner, scaled(constant()?))),
        Opcode::Sub if is_exact => Some((inner, scaled(constant()?).wrapping_neg())),
        Opcode::Mul if is_exact => Some((Term { scale: scaled(constant()?), ..inner }, 0)),
        Opcode::Shl if is_exact => {
            Some((Term { scale: term.scale.checked_shl(constant()?.try_into().ok()?)?, ..inner }, 0))
        }
        _ => None,
    }
}

fn widened_constant(func: &Function, value: Value, is_signed: bool) -> Option<i64> {
    let constant = func.as_constant(value)?;
    Some(if is_signed { constant.signed()? as i64 } else { constant.unsigned()? as i64 })
}
