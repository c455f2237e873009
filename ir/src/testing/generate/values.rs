//! Statements that compute values.

use super::Arms;
use super::body::Body;
use super::world::float_constant;
use crate::testing::Features;
use crate::{Constant, Detail, Flags, InstData, IntCond, Opcode, Shape, Type, Value};

/// A small tree of integer operations over few leaves, so that the shapes of algebraic rules come up.
pub fn expression(body: &mut Body, _: Arms) {
    let ty = body.int_type();
    let leaves = match body.dice.below(8) {
        0 => [body.constant(ty), body.constant(ty)],
        _ => [body.value(ty), body.value(ty)],
    };
    let value = body.formula(leaves);
    body.consume(value);
}

/// Logic on truth values, of which the second may be poison where the first decides.
pub fn logic(body: &mut Body, _: Arms) {
    let ty = body.int_type();
    let leaves = [body.value(ty), body.value(ty)];
    let value = body.logic(leaves);
    body.observe(value);
}

/// Computes an earlier value again, perhaps with other promises or with its operands exchanged.
pub fn repetition(body: &mut Body, arms: Arms) {
    if body.dice.one_in(2) {
        let ty = body.int_type();
        let (opcode, args) =
            (body.dice.pick(&[Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Or]), [body.value(ty), body.value(ty)]);
        let fresh = body.promising(InstData::new(opcode, ty, &args));
        body.consume(fresh);
    }
    let is_pure = |body: &Body, value| body.func.as_inst(value).is_some_and(|inst| body.func.effects(inst).is_pure());
    let Some(earlier) = body.find_value(is_pure) else { return expression(body, arms) };
    let inst = body.func.as_inst(earlier).expect("chosen as a result");
    let mut data = body.func[inst].clone();
    let is_exchangeable = data.opcode.is_commutative() || matches!(data.opcode, Opcode::Sub | Opcode::ICmp);
    if is_exchangeable && body.dice.one_in(3) {
        data.args.swap(0, 1);
    }
    if body.dice.one_in(2) {
        data.flags = body.promises(data.opcode);
    }
    let stays_doubtful = body.doubtful.contains(earlier) && body.func[inst].flags.is_empty();
    let value = body.emit(data);
    body.doubt_if(stays_doubtful, value);
    body.consume(value);
}

/// Several statements on the function's parameters, whose values are awkward more often than those derived from them.
pub fn medley(body: &mut Body, arms: Arms) {
    for emit in [repetition, logic, expression, repetition, logic, division] {
        emit(body, arms);
    }
}

/// Sets a variable, or exchanges two.
pub fn assignment(body: &mut Body, _: Arms) {
    let index = body.dice.below(body.assignable);
    if body.dice.one_in(5) { body.variables.swap(0, 1) } else { body.assign(index) }
}

pub fn observation(body: &mut Body, _: Arms) {
    let variable = body.dice.pick(&body.variables);
    let value = if body.func.ty(variable).is_ptr() || body.dice.one_in(2) { body.value(Type::I32) } else { variable };
    body.observe(value);
}

/// A division that is safe because of its divisor, or only because of the branch in front of it.
pub fn division(body: &mut Body, _: Arms) {
    let ty = body.dice.pick(&[Type::I32, Type::I32, Type::I64, Type::I8]);
    let opcode = body.dice.pick(&DIVISIONS);
    let (dividend, any) = (body.sure(ty), body.sure(ty));
    if body.dice.one_in(3) {
        let (divisor, opposite) = (body.safe_divisor(ty), body.op_int(Opcode::Xor, dividend, -1));
        for opcode in DIVISIONS {
            let dividend = body.dice.pick(&[dividend, opposite]);
            let result = body.promising(InstData::new(opcode, ty, &[dividend, divisor]));
            body.consume(result);
        }
        return;
    }
    if body.dice.one_in(4) {
        let odd = body.op_int(Opcode::Or, any, 1);
        let divisor = body.op_int(Opcode::And, odd, 63);
        let result = body.op(opcode, &[dividend, divisor]);
        return body.consume(result);
    }
    let (join, is_signed) = (body.label(), matches!(opcode, Opcode::SDiv | Opcode::SRem));
    let is_safe = body.compare_int(if is_signed { IntCond::Sgt } else { IntCond::Ne }, any, 0);
    body.leave_if(is_safe, false, join);
    let result = body.op(opcode, &[dividend, any]);
    body.accumulate(result);
    body.enter(join);
}

/// Floating-point arithmetic. It never shows the bits of a NaN, which are not determined.
pub fn float(body: &mut Body, _: Arms) {
    let (ty, other) = body.dice.pick(&[(Type::F64, Type::F32), (Type::F32, Type::F64)]);
    let mut leaves = [body.value(ty), body.value(ty)];
    if body.dice.one_in(2) {
        let (condition, special) = (body.condition(), body.dice.pick(&[f64::NAN, f64::NAN, -0.0, f64::INFINITY]));
        let special = body.func.constant(float_constant(ty, special));
        leaves[0] = body.select(condition, special, leaves[0]);
    }
    let value = body.operation(leaves, 2);
    let value = match body.dice.below(6) {
        0 | 3 => {
            let right = body.operand(leaves, 0);
            body.compare_floats(value, right)
        }
        1 if body.has(Features::POISON) => {
            let opcode = body.dice.pick(&[Opcode::FpToSi, Opcode::FpToUi]);
            let converted = body.emit(InstData::new(opcode, Type::I32, &[value]));
            body.doubt_if(true, converted)
        }
        2 => body.emit(InstData::new(if ty == Type::F32 { Opcode::FpExt } else { Opcode::FpTrunc }, other, &[value])),
        _ => value,
    };
    body.consume(value);
}

pub fn vector(body: &mut Body, _: Arms) {
    let (lane, lanes) =
        body.dice.pick(&[(Type::I32, 4), (Type::I32, 4), (Type::I64, 2), (Type::I8, 8), (Type::F32, 4)]);
    let lane = if lane.is_float() && !body.has(Features::FLOATS) { Type::I16 } else { lane };
    let ty = Type::vector(lane, lanes);
    let (base, scalar, index) = (body.value(ty), body.value(lane), body.small(Type::I64, u64::from(lanes) - 1));
    let leaves = [body.op(Opcode::InsertLane, &[base, scalar, index]), body.value(ty)];
    let value = body.operand(leaves, 2);
    let data = match body.dice.below(5) {
        0 => {
            let index = body.small(Type::I64, u64::from(lanes) - 1);
            InstData::new(Opcode::ExtractLane, lane, &[value, index])
        }
        1 if lane.is_int() => InstData::new(body.opcode_of(Shape::Reduce), lane, &[value]),
        2 if lane.is_int() => InstData::new(Opcode::Bitcast, Type::Int(ty.bits() as u32), &[value]),
        3 => {
            let mask = (0..lanes).map(|_| Some(body.dice.below(2 * lanes as usize) as u32)).collect();
            InstData::new(Opcode::Shuffle, ty, &[value, leaves[1]]).with_detail(Detail::Mask(mask))
        }
        _ => return body.consume(value),
    };
    let value = body.emit(data);
    body.consume(value);
}

/// Builds a pair, by hand or by arithmetic that reports overflow, and takes it apart.
pub fn aggregate(body: &mut Body, _: Arms) {
    let ty = body.dice.pick(&[Type::I32, Type::I64, Type::I8]);
    let pair_type = Type::structure(vec![ty, Type::BOOL], false);
    let (left, right) = (body.sure(ty), body.sure_or_constant(ty));
    let opcode = body.opcode_of(Shape::Overflow);
    let mut pair = body.emit(InstData::new(opcode, pair_type, &[left, right]));
    if body.dice.one_in(2) {
        let zero = body.func.constant(Constant::Zero(pair_type));
        let base = body.dice.pick(&[pair, zero]);
        let (built, condition) = (body.at().insert_member(base, 0, right), body.condition());
        pair = if body.dice.one_in(2) { built } else { body.select(condition, built, pair) };
    }
    body.consume_members(pair);
}

pub const DIVISIONS: [Opcode; 4] = [Opcode::UDiv, Opcode::SDiv, Opcode::URem, Opcode::SRem];

impl Body<'_> {
    /// Gives a variable a constant or another value.
    pub fn assign(&mut self, index: usize) {
        let ty = self.func.ty(self.variables[index]);
        self.variables[index] = if self.dice.one_in(2) { self.constant(ty) } else { self.sure(ty) };
    }

    pub fn consume_members(&mut self, pair: Value) {
        for index in 0..2 {
            let member = self.at().extract(pair, index);
            self.consume(member);
        }
    }

    /// An integer or a truth value that is computed from `leaves`.
    pub fn formula(&mut self, leaves: [Value; 2]) -> Value {
        let depth = 1 + self.dice.below(3);
        match self.dice.below(8) {
            0 => self.logic(leaves),
            1 | 2 => self.test_of(leaves, depth),
            _ => self.operation(leaves, depth),
        }
    }

    fn test_of(&mut self, leaves: [Value; 2], depth: usize) -> Value {
        let left = if depth > 0 { self.operation(leaves, depth) } else { leaves[0] };
        let right = self.operand(leaves, depth.saturating_sub(1));
        self.promising_comparison(left, right)
    }

    fn logic(&mut self, leaves: [Value; 2]) -> Value {
        let (first, depth) = (self.test_of(leaves, 0), self.dice.below(2));
        let mut other = leaves;
        if self.dice.one_in(2) && self.has(Features::POISON) {
            other[0] = self.likely_poison(leaves);
        }
        let (second, decided) = (self.test_of(other, depth), self.constant(Type::BOOL));
        match self.dice.pick(&[Opcode::And, Opcode::Or, Opcode::Xor, Opcode::Select, Opcode::Select, Opcode::Select]) {
            Opcode::Select if self.dice.one_in(2) => self.select(first, second, decided),
            Opcode::Select => self.select(first, decided, second),
            opcode => self.op(opcode, &[first, second]),
        }
    }

    /// A value that is poison for about half of all operands.
    fn likely_poison(&mut self, leaves: [Value; 2]) -> Value {
        let (opcode, flags) = self.dice.pick(&[(Opcode::Sub, Flags::NUW), (Opcode::Or, Flags::DISJOINT)]);
        self.emit(InstData::new(opcode, self.func.ty(leaves[0]), &leaves).with_flags(flags))
    }

    fn safe_divisor(&mut self, ty: Type) -> Value {
        let divisor = self.dice.pick(&[1, 2, 2, 3, 4, 4, 7, 8, 10, -2, -4, -5, -1 << (ty.lane().bits() - 1)]);
        self.int(ty, divisor)
    }

    fn opcode_of(&mut self, shape: Shape) -> Opcode {
        let opcodes: Vec<Opcode> = Opcode::ALL.iter().copied().filter(|opcode| opcode.shape() == shape).collect();
        self.dice.pick(&opcodes)
    }

    fn operand(&mut self, leaves: [Value; 2], depth: usize) -> Value {
        let ty = self.func.ty(leaves[0]);
        match self.dice.below(96) {
            0 if self.has(Features::POISON) => {
                let constant = self.dice.pick(&[Constant::Poison(ty), Constant::Undef(ty)]);
                let value = self.func.constant(constant);
                self.doubt_if(true, value)
            }
            1..48 if depth > 0 => self.operation(leaves, depth),
            roll if roll % 5 < 2 => self.constant(ty),
            _ => self.dice.pick(&leaves),
        }
    }

    /// An operation on the type of `leaves`, at most `depth` deep.
    pub fn operation(&mut self, leaves: [Value; 2], depth: usize) -> Value {
        let is_nested = depth > 1 && !self.dice.one_in(4);
        let first = if is_nested { self.operation(leaves, depth - 1) } else { leaves[0] };
        let second = self.operand(leaves, depth - 1);
        let is_spoilt = self.dice.one_in(24) && self.has(Features::POISON) && self.func.ty(first).lane().is_int();
        let second = if is_spoilt { self.likely_poison(leaves) } else { second };
        let (first, second) = if self.dice.one_in(5) { (second, first) } else { (first, second) };
        let value = match self.dice.below(16) {
            0 | 1 => self.choose_between(leaves, first, second),
            2 if self.has(Features::POISON) && self.dice.one_in(2) => self.op(Opcode::Freeze, &[first]),
            _ if self.func.ty(first).lane().is_float() => self.float_operation(first, second, leaves[1]),
            _ => self.int_operation(first, second, leaves[1]),
        };
        self.offer(value)
    }

    fn choose_between(&mut self, leaves: [Value; 2], first: Value, second: Value) -> Value {
        let (left, right) =
            self.dice.pick(&[(first, second), (second, first), (leaves[0], second), (leaves[0], leaves[1])]);
        let condition = match self.dice.below(3) {
            0 => self.condition(),
            _ if self.func.ty(first).lane().is_float() => self.compare_floats(left, right),
            _ => self.promising_comparison(left, right),
        };
        self.select(condition, first, second)
    }

    fn promising_comparison(&mut self, left: Value, right: Value) -> Value {
        let cond = Detail::IntCond(self.dice.pick(&IntCond::ALL));
        let data = InstData::new(Opcode::ICmp, self.func.ty(left).with_lane(Type::BOOL), &[left, right]);
        self.promising(data.with_detail(cond))
    }

    fn promising(&mut self, data: InstData) -> Value {
        let flags = self.promises(data.opcode);
        self.emit(data.with_flags(flags))
    }

    fn float_operation(&mut self, first: Value, second: Value, third: Value) -> Value {
        use Opcode::*;
        let opcode = self.dice.pick(&[FAdd, FAdd, FSub, FSub, FMul, FMul, FDiv, FNeg, FAbs, Sqrt, Floor, FTrunc, Fma]);
        let args = &[first, second, third][..arity(opcode)];
        self.promising(InstData::new(opcode, self.func.ty(first), args))
    }

    fn int_operation(&mut self, first: Value, mut second: Value, third: Value) -> Value {
        use Opcode::*;
        let (ty, bits) = (self.func.ty(first), self.func.ty(first).lane().bits() as usize);
        let opcode = match self.dice.below(16) {
            0 | 1 => return self.through_other_width(first, second),
            2 => self.opcode_of(Shape::IntBinary),
            3 => self.dice.pick(&[
                Abs,
                Ctpop,
                Ctlz,
                Cttz,
                Bitreverse,
                Fshl,
                Fshr,
                if bits % 16 == 0 { Bswap } else { Abs },
            ]),
            4 => self.dice.pick(&DIVISIONS),
            _ => self.dice.pick(&[Add, Add, Add, Sub, Sub, Mul, Mul, And, And, Or, Or, Xor, Xor, Shl, Shl, LShr, AShr]),
        };
        let mut is_doubtful = false;
        match opcode {
            UDiv | SDiv | URem | SRem if bits < 5 => return self.op(Xor, &[first, second]),
            UDiv | SDiv | URem | SRem => second = self.safe_divisor(ty),
            Shl | LShr | AShr => match self.dice.below(8) {
                0 if self.has(Features::POISON) => is_doubtful = true,
                1 | 2 => second = self.op_int(And, second, bits as i128 - 1),
                _ => {
                    let any = self.dice.below(bits);
                    let amount = self.dice.pick(&[1, 2, 3, bits - 1, bits / 2, any]) % bits;
                    second = self.int(ty, amount as i128);
                }
            },
            _ => {}
        }
        let value = self.promising(InstData::new(opcode, ty, &[first, second, third][..arity(opcode)]));
        self.doubt_if(is_doubtful, value)
    }

    /// Converts to another width and back, perhaps with an operation in between.
    fn through_other_width(&mut self, first: Value, second: Value) -> Value {
        let ty = self.func.ty(first);
        let other = ty.with_lane(self.int_type());
        let mut value = self.promising_resize(first, other);
        if self.dice.one_in(2) {
            let second = if self.dice.one_in(2) { self.promising_resize(second, other) } else { self.constant(other) };
            if self.dice.one_in(3) {
                value = self.promising_comparison(value, second);
            } else {
                let opcode = self.dice.pick(&[Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::And, Opcode::Or]);
                value = self.promising(InstData::new(opcode, other, &[value, second]));
            }
        }
        self.promising_resize(value, ty)
    }

    fn promising_resize(&mut self, value: Value, ty: Type) -> Value {
        let opcode = match self.func.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Greater => Opcode::Trunc,
            std::cmp::Ordering::Less => self.dice.pick(&[Opcode::ZExt, Opcode::SExt]),
        };
        self.promising(InstData::new(opcode, ty, &[value]))
    }
}

fn arity(opcode: Opcode) -> usize {
    match opcode.shape() {
        Shape::IntUnary | Shape::FloatUnary => 1,
        Shape::IntTernary | Shape::FloatTernary => 3,
        _ => 2,
    }
}
