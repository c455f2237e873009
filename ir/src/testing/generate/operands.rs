//! Choosing operands and conditions, and putting results to use.

use super::body::{Body, Item};
use super::world::float_constant;
use crate::testing::Features;
use crate::{Constant, Detail, Flags, FloatCond, InstData, IntCond, Opcode, Type, Value};

impl Body<'_> {
    pub fn int_type(&mut self) -> Type {
        Type::Int(self.dice.pick(&[32, 32, 32, 32, 32, 32, 32, 32, 64, 64, 64, 64, 8, 8, 8, 8, 16, 1, 5, 128]))
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        let lane = |body: &mut Self| match ty.lane() {
            Type::Int(bits) => Constant::int(ty.lane(), body.dice.integer(bits)),
            lane => float_constant(lane, body.dice.float()),
        };
        let constant = match ty.lanes() {
            None => lane(self),
            Some(lanes) if self.dice.one_in(2) => Constant::splat(lane(self), lanes),
            Some(lanes) => Constant::members(ty, (0..lanes).map(|_| lane(self)).collect()),
        };
        self.func.constant(constant)
    }

    /// A value of an integer, float or vector type that is seldom a constant and, if `is_sure`, seldom poison.
    fn choose(&mut self, ty: Type, is_sure: bool) -> Value {
        let is_sure = is_sure && !self.dice.one_in(24);
        let fits = |body: &Self, value| body.func.ty(value) == ty && !(is_sure && body.doubtful.contains(value));
        let variable = self.dice.pick(&self.variables);
        if fits(self, variable) {
            return variable;
        }
        let found = self.find_value(fits).filter(|_| ty == Type::I32 || !self.dice.one_in(4));
        found.unwrap_or_else(|| {
            let word =
                self.find_value(|body, value| body.func.ty(value) == Type::I32 && !body.doubtful.contains(value));
            self.convert(word.unwrap_or(self.variables[0]), ty)
        })
    }

    pub fn find_value(&mut self, accept: impl Fn(&Self, Value) -> bool) -> Option<Value> {
        self.find(|body, item| if let Item::Value(value) = item { accept(body, value).then_some(value) } else { None })
    }

    /// Any value of the type.
    pub fn value(&mut self, ty: Type) -> Value {
        self.choose(ty, false)
    }

    /// A value that is hardly ever poison.
    pub fn sure(&mut self, ty: Type) -> Value {
        self.choose(ty, true)
    }

    /// As [`sure`](Self::sure), or else a constant.
    pub fn sure_or_constant(&mut self, ty: Type) -> Value {
        if self.dice.one_in(3) { self.constant(ty) } else { self.sure(ty) }
    }

    /// A value from zero to `greatest`: a loop's counter, a constant, or any value cut down to size.
    pub fn small(&mut self, ty: Type, greatest: u64) -> Value {
        let known = self.find_value(|body, value| body.greatest.get(&value).is_some_and(|&most| most <= greatest));
        let value = match (known, self.dice.below(6)) {
            (Some(known), 0..4) => known,
            (_, 0 | 4) => {
                let constant = self.dice.below(greatest as usize + 1);
                return self.int(ty, constant as i128);
            }
            _ => self.cut_down(greatest),
        };
        let extend = self.dice.pick(&[Opcode::ZExt, Opcode::SExt]);
        self.at().resize(extend, value, ty)
    }

    /// An `i32` from zero to `greatest` that is not a constant.
    pub fn cut_down(&mut self, greatest: u64) -> Value {
        let any = self.sure(Type::I32);
        let value = match self.dice.below(4) {
            0 => self.op_int(Opcode::URem, any, i128::from(greatest) + 1),
            1 => self.op_int(Opcode::UMin, any, greatest.into()),
            _ => self.op_int(Opcode::And, any, (1 << (greatest + 1).ilog2()) - 1),
        };
        self.greatest.insert(value, greatest);
        self.offer(value)
    }

    /// An integer, float or vector made from a scalar integer.
    pub fn convert(&mut self, value: Value, ty: Type) -> Value {
        let from = self.func.ty(value);
        let opcode = match ty {
            _ if from == ty => return value,
            Type::Vector(lane, lanes) => {
                let lane = self.convert(value, *lane);
                let splat = self.at().splat(lane, lanes);
                return self.doubt_if(self.doubtful.contains(value), splat);
            }
            Type::Float(_) => self.dice.pick(&[Opcode::SiToFp, Opcode::UiToFp]),
            _ if from.bits() > ty.bits() => Opcode::Trunc,
            _ => self.dice.pick(&[Opcode::ZExt, Opcode::SExt]),
        };
        self.emit(InstData::new(opcode, ty, &[value]))
    }

    /// Some of the promises that `opcode` can make, or more often none.
    pub fn promises(&mut self, opcode: Opcode) -> Flags {
        use Opcode::*;
        let possible = match opcode {
            Add | Sub | Mul | Shl | Trunc => {
                self.dice.pick(&[Flags::NSW, Flags::NSW, Flags::NUW, Flags::NSW | Flags::NUW])
            }
            UDiv | SDiv | LShr | AShr => Flags::EXACT,
            Or => Flags::DISJOINT,
            ZExt => Flags::NNEG,
            ICmp if self.dice.one_in(3) => Flags::SAMESIGN,
            Abs => Flags::NSW,
            Ctlz | Cttz => Flags::NONZERO,
            FAdd | FSub | FMul | FDiv => self.dice.pick(&[Flags::NNAN, Flags::NINF]),
            _ => Flags::empty(),
        };
        if self.dice.one_in(3) && self.has(Features::POISON) { possible } else { Flags::empty() }
    }

    pub fn compare(&mut self, cond: IntCond, left: Value, right: Value) -> Value {
        let ty = self.func.ty(left).with_lane(Type::BOOL);
        self.emit(InstData::new(Opcode::ICmp, ty, &[left, right]).with_detail(Detail::IntCond(cond)))
    }

    pub fn compare_int(&mut self, cond: IntCond, left: Value, right: i128) -> Value {
        let right = self.int(self.func.ty(left), right);
        self.compare(cond, left, right)
    }

    pub fn compare_floats(&mut self, left: Value, right: Value) -> Value {
        let cond = Detail::FloatCond(FloatCond::from_bits_retain(self.dice.below(16) as u8));
        let ty = self.func.ty(left).with_lane(Type::BOOL);
        self.emit(InstData::new(Opcode::FCmp, ty, &[left, right]).with_detail(cond))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(InstData::new(Opcode::Select, self.func.ty(if_true), &[condition, if_true, if_false]))
    }

    /// Something to branch on, often one that an earlier branch has decided or narrowed.
    pub fn condition(&mut self) -> Value {
        let condition = match self.dice.below(12) {
            0 | 1 => return self.sure(Type::BOOL),
            2 => {
                let (first, second) = (self.comparison(), self.comparison());
                let opcode = self.dice.pick(&[Opcode::And, Opcode::Or, Opcode::Xor]);
                self.op(opcode, &[first, second])
            }
            3 => {
                // The second half of `a && b` or `a || b` may be poison where the first decides.
                let (first, second, is_or) = (self.comparison(), self.comparison(), self.dice.one_in(2));
                let decided = self.int(Type::BOOL, is_or.into());
                if is_or { self.select(first, decided, second) } else { self.select(first, second, decided) }
            }
            4 if self.dice.one_in(3) => return self.constant(Type::BOOL),
            _ => self.comparison(),
        };
        self.offer(condition)
    }

    /// A condition that holds on about half of all inputs.
    pub fn toss(&mut self) -> Value {
        let param = self.func.params(self.func.entry())[0];
        let (other, mask) = (self.sure(Type::I32), self.dice.pick(&[1, 2]));
        let mixed = if other == param { param } else { self.op(Opcode::Add, &[param, other]) };
        let (bit, cond) = (self.op_int(Opcode::And, mixed, mask), self.dice.pick(&[IntCond::Eq, IntCond::Ne]));
        self.compare_int(cond, bit, 0)
    }

    fn comparison(&mut self) -> Value {
        let cond = if self.dice.one_in(4) {
            self.dice.pick(&[IntCond::Eq, IntCond::Ne])
        } else {
            self.dice.pick(&IntCond::ALL)
        };
        let earlier = self.find_value(|body, value| {
            let is_comparison = body.func.as_inst(value).is_some_and(|inst| body.func[inst].opcode == Opcode::ICmp);
            is_comparison && body.func.ty(value) == Type::BOOL && !body.doubtful.contains(value)
        });
        let ty = self.int_type();
        let (left, right) = match (earlier.and_then(|value| self.func.as_inst(value)), self.dice.below(8)) {
            (Some(inst), 0..3) => self.related_operands(self.func[inst].args[0], self.func[inst].args[1]),
            (_, 3) => (self.sure(ty), self.sure(ty)),
            (_, 4) => (self.small(Type::I32, 7), self.small(Type::I32, 7)),
            (_, 5) => (self.dice.pick(&self.variables[..2]), self.constant(Type::I32)),
            _ => (self.sure(ty), self.constant(ty)),
        };
        let comparison = self.compare(cond, left, right);
        self.offer(comparison)
    }

    fn related_operands(&mut self, left: Value, right: Value) -> (Value, Value) {
        match self.func.as_constant(right).and_then(Constant::signed) {
            Some(bound) => {
                let nearby = bound.wrapping_add(self.dice.pick(&[-1, 0, 0, 1]));
                (left, self.int(self.func.ty(right), nearby))
            }
            None => self.dice.pick(&[(left, right), (right, left)]),
        }
    }

    /// Lets later statements use `value`, and as a rule makes the program's behaviour depend on it.
    pub fn consume(&mut self, value: Value) {
        self.offer(value);
        let is_doubtful = self.doubtful.contains(value);
        match self.dice.below(8) {
            0 => {}
            _ if is_doubtful && self.is_quiet => {}
            1..4 if !is_doubtful => self.accumulate(value),
            _ if self.is_quiet => self.accumulate(value),
            _ => self.observe(value),
        }
    }

    /// Works `value` into a variable.
    pub fn accumulate(&mut self, value: Value) {
        let (ty, first) = (self.func.ty(value), self.dice.below(self.assignable));
        let matching =
            (first..self.assignable).chain(0..first).find(|&index| self.func.ty(self.variables[index]) == ty);
        let (index, value) = match matching {
            Some(index) => (index, value),
            None if ty.is_int() => (first % 2, self.convert(value, Type::I32)),
            None => return self.observe(value),
        };
        let opcode = self.dice.pick(&[Some(Opcode::Add), Some(Opcode::Add), Some(Opcode::Xor), None]);
        let opcode = opcode.map(|opcode| if ty.is_float() { Opcode::FAdd } else { opcode });
        self.variables[index] = opcode.map_or(value, |opcode| self.op(opcode, &[self.variables[index], value]));
    }
}
