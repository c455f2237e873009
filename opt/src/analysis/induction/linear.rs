//! Sums of multiples of values that do not change in a loop. The arithmetic wraps at 64 bits.

use samovar_ir::{Builder, Constant, Flags, Function, Opcode, Symbol, Type, Value};
use smallvec::SmallVec;

/// Something that is not taken apart, as a 64-bit number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A pointer, or an integer widened with its sign.
    Signed(Value),
    /// An integer of less than 64 bits, widened with zeroes.
    Unsigned(Value),
    /// The address of a symbol.
    Symbol(Symbol),
}

/// The variable part of a [`Linear`]: atoms with their factors, sorted.
pub type Terms = SmallVec<[(Atom, i64); 2]>;

/// A constant plus multiples of atoms. Equal sums compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    /// The constant part.
    pub constant: i64,
    /// The variable part.
    pub terms: Terms,
}

impl From<i64> for Linear {
    fn from(constant: i64) -> Linear {
        Linear { constant, terms: Terms::new() }
    }
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Linear {
        Linear { constant: 0, terms: [(atom, 1)].into_iter().collect() }
    }
}

impl Linear {
    /// An integer value, widened with its sign.
    pub fn of(func: &Function, value: Value) -> Linear {
        let constant = func.as_constant(value).and_then(Constant::signed);
        constant.map_or(Atom::Signed(value).into(), |constant| (constant as i64).into())
    }

    /// The sum's value, if it has no variable part.
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// `self + constant`.
    pub fn plus(&self, constant: i64) -> Linear {
        Linear { constant: self.constant.wrapping_add(constant), terms: self.terms.clone() }
    }

    /// `self + other * factor`.
    pub fn plus_times(&self, other: &Linear, factor: i64) -> Linear {
        let mut sum = self.plus(other.constant.wrapping_mul(factor));
        for &(atom, own) in &other.terms {
            let added = own.wrapping_mul(factor);
            match sum.terms.binary_search_by_key(&atom, |&(atom, _)| atom) {
                Ok(place) => sum.terms[place].1 = sum.terms[place].1.wrapping_add(added),
                Err(place) => sum.terms.insert(place, (atom, added)),
            }
        }
        sum.terms.retain(|&mut (_, factor)| factor != 0);
        sum
    }

    /// `self - other`.
    pub fn minus(&self, other: &Linear) -> Linear {
        self.plus_times(other, -1)
    }

    /// Computes the sum, with no promises, as a pointer or as an integer of up to 64 bits.
    pub fn build(&self, at: &mut Builder, ty: Type) -> Value {
        if ty.is_ptr() {
            return self.build_pointer(at);
        }
        let mut sum = None;
        let (added, subtracted) = self.terms.iter().copied().partition::<Terms, _>(|&(_, factor)| factor != -1);
        for (atom, factor) in added {
            let value = build_integer(at, atom, ty);
            let term = if factor == 1 { value } else { at.op_int(Opcode::Mul, value, factor.into()) };
            sum = Some(sum.map_or(term, |sum| at.op(Opcode::Add, &[sum, term])));
        }
        let constant = at.int(ty, self.constant.into());
        let mut sum = match sum {
            Some(sum) if self.constant != 0 => at.op(Opcode::Add, &[sum, constant]),
            _ => sum.unwrap_or(constant),
        };
        for (atom, _) in subtracted {
            let value = build_integer(at, atom, ty);
            sum = at.op(Opcode::Sub, &[sum, value]);
        }
        sum
    }

    fn build_pointer(&self, at: &mut Builder) -> Value {
        let is_pointer = |atom| match atom {
            Atom::Signed(value) | Atom::Unsigned(value) => at.ty(value).is_ptr(),
            Atom::Symbol(_) => true,
        };
        let &(base, _) = self.terms.iter().find(|&&(atom, _)| is_pointer(atom)).expect("an address has a base");
        let (pointer, rest) = (atom_value(at, base), self.minus(&base.into()));
        if let Some(bytes) = rest.as_constant() {
            return at.offset_by(pointer, bytes);
        }
        let bytes = rest.build(at, Type::I64);
        at.offset(pointer, bytes, 1, Flags::empty())
    }
}

fn atom_value(at: &mut Builder, atom: Atom) -> Value {
    match atom {
        Atom::Signed(value) | Atom::Unsigned(value) => value,
        Atom::Symbol(symbol) => at.constant(Constant::Address(symbol, 0)),
    }
}

fn build_integer(at: &mut Builder, atom: Atom, ty: Type) -> Value {
    let value = atom_value(at, atom);
    let value = if at.ty(value).is_ptr() { at.cast(Opcode::PtrToInt, value, Type::I64) } else { value };
    at.resize(if matches!(atom, Atom::Unsigned(_)) { Opcode::ZExt } else { Opcode::SExt }, value, ty)
}
