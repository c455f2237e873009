//! Functions, and the statements that call, throw and catch.

use std::sync::Arc;

use super::Arms;
use super::body::{Body, Item, Label};
use super::places::Place;
use super::world::World;
use crate::testing::recipe::Step;
use crate::testing::{Case, Dice, Features, externals};
use crate::{
    Align, Attrs, CallInfo, Clause, Constant, Declaration, Definition, Detail, Effects, Flags, FnFlags, Function,
    Handlers, InstData, IntCond, Intern, Linkage, Memory, Opcode, Param, ParamFlags, Pointee, Signature, Symbol,
    SymbolFlags, SymbolKind, Target, Type, Value,
};

pub const ENTRY_PARAMS: [Type; 3] = [Type::I32, Type::I32, Type::I64];
/// The number of `i32`s behind a pointer parameter.
const POINTEE_LEN: u64 = 8;
/// The most statements that one call site may run in one call of its function.
const MAX_COST: u64 = 200;

/// A function that can be called.
#[derive(Clone, Copy)]
pub struct Routine {
    key: u64,
    symbol: Symbol,
    signature: Intern<Signature>,
    attrs: Intern<Attrs>,
    cost: u64,
    may_stop: bool,
}

/// Where exceptions land, and which do.
#[derive(Clone)]
pub struct Attempt {
    pad: Label,
    handlers: Handlers,
}

/// Adds a function to the module.
pub fn define(world: &mut World, seed: u64, steps: &[Step], is_entry: bool) {
    let mut dice = Dice::new(seed);
    let (name, linkage, signature) = if is_entry {
        (Case::ENTRY.to_owned(), Linkage::Strong, Signature::new(&ENTRY_PARAMS, Type::I32))
    } else {
        let linkage = dice.pick(&[Linkage::Internal, Linkage::Internal, Linkage::Internal, Linkage::Strong]);
        (format!("callee{}", world.routines.len()), linkage, draw_signature(&mut dice, world.features))
    };
    let symbol = world.module.declare_unique(Declaration::new(name, SymbolKind::Function, linkage));
    let mut body = Body::new(world, symbol, Function::new(Intern::new(signature)), dice);
    body.is_quiet = body.dice.one_in(3) && !is_entry;
    body.take_params();
    let end = body.label();
    body.steps_within(&[end], steps);
    if is_entry {
        body.call_unused_routines();
    }
    if body.func.preds(end.block).is_empty() {
        body.func.remove_block(end.block)
    } else {
        body.enter(end)
    }
    body.ret();

    let (cost, has_attrs) = (body.cost * if body.is_recursive { 4 } else { 1 }, body.dice.one_in(2));
    let may_stop = body.may_stop;
    let mut func = body.finish();
    if has_attrs {
        func.attrs = Intern::new(true_attrs(&func, may_stop));
    }
    world.routines.push(Routine { key: seed, symbol, signature: func.signature, attrs: func.attrs, cost, may_stop });
    world.module.define(symbol, Definition::Function(func));
}

/// The first parameter is always an `i32`. Half of all functions share a signature, for indirect calls.
fn draw_signature(dice: &mut Dice, features: Features) -> Signature {
    let or_word = |feature, param| if features.contains(feature) { param } else { Param::new(Type::I32) };
    let pointer = Param::new(Type::PTR);
    let mut signature = Signature::new(&[Type::I32, Type::I32], Type::I32);
    if dice.one_in(2) {
        signature.params.push(or_word(Features::MEMORY, pointer));
        return signature;
    }
    let by_value = Some(Pointee::ByVal(Type::array(Type::I32, POINTEE_LEN)));
    let choices = [
        Param::new(Type::I64),
        Param::new(Type::BOOL),
        Param { flags: ParamFlags::SIGNEXT | ParamFlags::NOUNDEF, ..Param::new(Type::I8) },
        or_word(Features::FLOATS, Param::new(Type::F64)),
        or_word(Features::MEMORY, pointer),
        or_word(Features::MEMORY, Param { flags: ParamFlags::NONNULL, dereferenceable: 4 * POINTEE_LEN, ..pointer }),
        or_word(Features::MEMORY, Param { flags: ParamFlags::NOALIAS, ..pointer }),
        or_word(Features::MEMORY, Param { pointee: by_value, align: Some(Align::new(4)), ..pointer }),
    ];
    signature.params.extend((0..dice.below(4)).map(|_| dice.pick(&choices)));
    let pair = or_word(Features::AGGREGATES, Param::new(Type::structure(vec![Type::I32, Type::I64], false)));
    signature.result = dice.pick(&[Param::new(Type::Void), Param::new(Type::BOOL), Param::new(Type::I64), pair]);
    signature
}

fn true_attrs(func: &Function, may_stop: bool) -> Attrs {
    let effects = func.all_insts().fold(Effects::empty(), |effects, inst| effects | func.effects(inst));
    let mut attrs = Attrs::default();
    attrs.flags.set(FnFlags::WILLRETURN | FnFlags::MUSTPROGRESS, !may_stop);
    attrs.flags.set(FnFlags::NOUNWIND, !effects.contains(Effects::UNWINDS));
    if !effects.intersects(Effects::WRITES | Effects::ORDERED) {
        let has_pointer = func.signature.params.iter().any(|param| param.ty.is_ptr());
        attrs.memory = if effects.contains(Effects::READS) || has_pointer { Memory::READS } else { Memory::empty() };
    }
    attrs
}

pub fn direct(body: &mut Body, _: Arms) {
    match body.routine(|_| true) {
        Some(routine) => body.call_directly(routine),
        None => {
            let input = body.call_external(externals::INPUT, &[], Type::I32, harmless());
            body.consume(input);
        }
    }
}

/// A call through a `select`, a constant table, or a variable that may have been changed.
pub fn indirect(body: &mut Body, arms: Arms) {
    let Some(first) = body.routine(|_| true) else { return direct(body, arms) };
    let second = body.routine(|other| other.signature == first.signature).unwrap_or(first);
    let symbols = [first.symbol, second.symbol];
    let addresses = symbols.map(|symbol| body.address(symbol));
    let (name, align) =
        (format!("{}.{}", body.world.module[first.symbol].name, body.world.module[second.symbol].name), Align::new(8));
    let callee = match body.dice.below(3) {
        0 => {
            let condition = body.condition();
            body.select(condition, addresses[0], addresses[1])
        }
        1 => {
            let table = body.world.addresses(&format!("table.{name}"), SymbolFlags::CONSTANT, &symbols);
            let (table, index) = (body.address(table), body.small(Type::I64, 1));
            let entry = body.at().offset(table, index, 8, Flags::empty());
            body.at().load(Type::PTR, entry, align)
        }
        _ => {
            let hook = body.world.addresses(&format!("hook.{name}"), SymbolFlags::empty(), &symbols[..1]);
            let hook = body.address(hook);
            let callee = body.at().load(Type::PTR, hook, align);
            if body.dice.one_in(2) {
                body.at().store(hook, addresses[1], align);
            }
            callee
        }
    };
    let (cost, may_stop) = (first.cost.max(second.cost), first.may_stop || second.may_stop);
    let routine = Routine { attrs: Intern::default(), cost, may_stop, ..first };
    let result = body.call_routine(routine, callee, None);
    body.consume_result(result);
}

/// A call of the function itself with a smaller first argument, perhaps in tail position.
pub fn recursive(body: &mut Body, _: Arms) {
    if body.repeats > 1 || std::mem::replace(&mut body.is_recursive, true) {
        return;
    }
    let depth = body.op_int(Opcode::And, body.func.params(body.func.entry())[0], 3);
    let (join, is_deepest) = (body.label(), body.compare_int(IntCond::Eq, depth, 0));
    body.leave_if(is_deepest, true, join);
    let (less, callee) = (body.op_int(Opcode::Sub, depth, 1), body.address(body.symbol));
    let routine = Routine {
        key: 0,
        symbol: body.symbol,
        signature: body.func.signature,
        attrs: Intern::default(),
        cost: 0,
        may_stop: false,
    };
    let mut result = body.call_routine(routine, callee, Some(less));
    let ty = body.func.ty(result);
    if body.dice.one_in(3) {
        body.consume_result(result);
        body.jump(join);
    } else {
        if ty == Type::I32 && body.dice.one_in(2) {
            let opcode = body.dice.pick(&[Opcode::Add, Opcode::Mul, Opcode::Sub]);
            result = body.op(opcode, &[result, body.variables[0]]);
        }
        body.at().ret((ty != Type::Void).then_some(result));
    }
    body.bind(join);
}

/// A call that throws for some arguments.
pub fn throw(body: &mut Body, _: Arms) {
    let argument = body.sure(Type::I32);
    body.may_throw(argument, Attrs::default());
}

/// A rare path that ends in a call that always throws.
pub fn bail_out(body: &mut Body, arms: Arms) {
    let stay = body.label();
    body.leave_as_a_rule(stay);
    body.steps(&arms[0]);
    let kind = body.dice.below(externals::TYPE_INFOS.len());
    let argument = body.int(Type::I32, kind as i128);
    body.may_throw(argument, Attrs { flags: FnFlags::NORETURN | FnFlags::COLD, ..Attrs::default() });
    body.at().unreachable();
    body.bind(stay);
}

/// `try`, with a handler for one type or for all, or with a clean-up.
pub fn attempt(body: &mut Body, arms: Arms) {
    let personality = body.world.import("__gxx_personality_v0", SymbolKind::Function);
    body.func.set_personality(Some(personality));
    let (pad, join) = (body.label(), body.label());
    let exception = body.func.add_param(pad.block, Type::exception());
    let name = body.dice.pick(&externals::TYPE_INFOS);
    let type_info = body.world.type_info(name);
    let caught = body.dice.pick(&[None, Some(None), Some(Some(type_info)), Some(Some(type_info))]);
    let outer = body.attempt.clone();
    let mut handlers = outer.as_ref().map(|outer| outer.handlers.clone()).unwrap_or_default();
    handlers.cleanup |= caught.is_none();
    handlers.clauses.splice(0..0, caught.map(Clause::Catch));

    body.attempt = Some(Attempt { pad, handlers });
    body.steps_within(&[join], &arms[0]);
    if let Some(routine) = body.routine(|routine| !routine.attrs.flags.contains(FnFlags::NOUNWIND)) {
        body.call_directly(routine);
    }
    if body.dice.one_in(2) || body.func.preds(pad.block).is_empty() {
        throw(body, arms);
    }
    body.attempt = outer;
    body.jump(join);

    body.bind(pad);
    if let Some(Some(type_info)) = caught {
        let (selector, type_info) = (body.at().extract(exception, 1), body.address(type_info));
        let wanted = body.emit(InstData::new(Opcode::TypeId, Type::I32, &[type_info]));
        let (handler, matches) = (body.label(), body.compare(IntCond::Eq, selector, wanted));
        body.leave_if(matches, true, handler);
        body.rethrow(exception);
        body.bind(handler);
    }
    body.steps(&arms[1]);
    body.observe(body.variables[0]);
    if caught.is_some() {
        body.jump(join)
    } else {
        body.rethrow(exception)
    }
    body.bind(join);
}

/// The attributes of a call that leaves the program's memory alone and always returns.
pub fn harmless() -> Attrs {
    let flags = FnFlags::NOUNWIND | FnFlags::WILLRETURN | FnFlags::NOSYNC | FnFlags::NOFREE | FnFlags::NOCALLBACK;
    Attrs { flags, memory: Memory::READS_HIDDEN | Memory::WRITES_HIDDEN, settings: Vec::new() }
}

impl Body<'_> {
    /// Puts the parameters in scope, and starts the variables: two `i32`s, an `i64`, a truth value, perhaps a float.
    fn take_params(&mut self) {
        let params = self.func.params(self.block).to_vec();
        for &param in &params {
            let is_pointer = self.func.ty(param).is_ptr();
            self.offer_item(if is_pointer {
                Item::Place(Place::behind(param, Type::I32, POINTEE_LEN))
            } else {
                Item::Value(param)
            });
        }
        let float = self.has(Features::FLOATS).then_some(Type::F64);
        for (index, ty) in [Type::I32, Type::I32, Type::I64, Type::BOOL].into_iter().chain(float).enumerate() {
            let param = params.get(index).copied().filter(|&param| self.func.ty(param) == ty && !self.dice.one_in(4));
            let start = param.unwrap_or_else(|| self.constant(ty));
            self.variables.push(start);
        }
        self.assignable = self.variables.len();
    }

    /// Goes to `label` unless some value happens to equal a constant.
    pub fn leave_as_a_rule(&mut self, label: Label) {
        let (any, rare) = (self.sure(Type::I32), self.dice.integer(32));
        let is_rare = self.compare_int(IntCond::Eq, any, rare);
        self.leave_if(is_rare, false, label);
    }

    /// Returns something that depends on the variables.
    pub fn ret(&mut self) {
        if !self.is_quiet {
            let other = self.dice.pick(&self.variables[2..self.assignable]);
            self.observe(other);
        }
        let ty = self.func.signature.result.ty;
        let mixed = self.op(Opcode::Sub, &[self.variables[0], self.variables[1]]);
        let result = match ty {
            Type::Void => None,
            Type::Struct(_) => {
                let (empty, long) = (self.func.constant(Constant::Poison(ty)), self.variables[2]);
                let half = self.at().insert_member(empty, 0, mixed);
                Some(self.at().insert_member(half, 1, long))
            }
            _ if self.dice.one_in(8) => Some(self.constant(ty)),
            _ => Some(self.convert(mixed, ty)),
        };
        self.at().ret(result);
    }

    pub fn address(&mut self, symbol: Symbol) -> Value {
        self.func.constant(Constant::Address(symbol, 0))
    }

    /// Shows `value` to the outside, by a call that carries a tag of its own.
    pub fn observe(&mut self, value: Value) {
        self.world.tags += 1;
        let (tag, ty) = (self.int(Type::I32, self.world.tags), self.func.ty(value));
        let lanes = ty.lanes().map(|lanes| format!("v{lanes}")).unwrap_or_default();
        let letter = if ty.lane().is_float() { 'f' } else { 'i' };
        let name = format!("{}{lanes}{letter}{}", externals::OBSERVE, ty.lane().bits());
        let attrs = if self.dice.one_in(6) { Attrs::default() } else { harmless() };
        self.call_external(&name, &[tag, value], Type::Void, attrs);
    }

    pub fn call_external(&mut self, name: &str, args: &[Value], result: Type, attrs: Attrs) -> Value {
        let symbol = self.world.import(name, SymbolKind::Function);
        let types: Vec<Type> = args.iter().map(|&arg| self.func.ty(arg)).collect();
        let (signature, callee) = (Intern::new(Signature::new(&types, result)), self.address(symbol));
        self.call(CallInfo { attrs: Intern::new(attrs), ..CallInfo::new(signature) }, callee, args)
    }

    /// A `call`, or an `invoke` if the callee may throw and there is a handler.
    fn call(&mut self, info: CallInfo, callee: Value, args: &[Value]) -> Value {
        let Some(attempt) = self.attempt.clone().filter(|_| !info.attrs.flags.contains(FnFlags::NOUNWIND)) else {
            return self.at().call(info, callee, args);
        };
        let (ty, next) = (info.signature.result.ty, self.func.add_block());
        let result = (ty != Type::Void).then(|| self.func.add_param(next, ty));
        let mut unwind = self.target(attempt.pad);
        unwind.args.push(Value::OUTCOME);
        let onward = Target::new(next, result.map(|_| Value::OUTCOME).as_slice());
        let detail = Detail::Call(Arc::new(CallInfo { handlers: attempt.handlers, ..info }));
        let data = InstData::new(Opcode::Invoke, ty, &[args, &[callee]].concat()).with_detail(detail);
        let invoke = self.func.terminate(self.block, data, [onward, unwind]);
        self.continue_in(next);
        result.unwrap_or(self.func.result(invoke))
    }

    pub fn may_throw(&mut self, argument: Value, attrs: Attrs) {
        for name in externals::TYPE_INFOS {
            self.world.type_info(name);
        }
        self.call_external(externals::MAY_THROW, &[argument], Type::Void, attrs);
    }

    fn rethrow(&mut self, exception: Value) {
        match self.attempt.as_ref().map(|outer| outer.pad) {
            Some(pad) => {
                let mut target = self.target(pad);
                target.args.push(exception);
                self.at().jump(target)
            }
            None => self.func.terminate(self.block, InstData::new(Opcode::Resume, Type::Void, &[exception]), []),
        };
    }

    /// An earlier function that `accept` takes and that is cheap enough to call here.
    fn routine(&mut self, accept: impl Fn(&Routine) -> bool) -> Option<Routine> {
        let roll = self.dice.roll();
        let fitting =
            self.world.routines.iter().filter(|routine| routine.cost * self.repeats <= MAX_COST && accept(routine));
        fitting.max_by_key(|routine| Dice::new(routine.key ^ roll).roll()).copied()
    }

    fn call_unused_routines(&mut self) {
        for routine in self.world.routines.clone() {
            let address = self.address(routine.symbol);
            if self.func.use_count(address) == 0 {
                let dice = std::mem::replace(&mut self.dice, Dice::new(!routine.key));
                self.call_directly(routine);
                self.dice = dice;
            }
        }
    }

    fn call_directly(&mut self, routine: Routine) {
        let callee = self.address(routine.symbol);
        let result = self.call_routine(routine, callee, None);
        self.consume_result(result);
    }

    fn call_routine(&mut self, routine: Routine, callee: Value, first: Option<Value>) -> Value {
        self.cost += routine.cost * self.repeats;
        self.may_stop |= routine.may_stop;
        let mut args: Vec<Value> = first.into_iter().collect();
        for param in &routine.signature.params[args.len()..] {
            args.push(self.argument(param));
        }
        self.call(CallInfo { attrs: routine.attrs, ..CallInfo::new(routine.signature) }, callee, &args)
    }

    fn argument(&mut self, param: &Param) -> Value {
        if !param.ty.is_ptr() {
            return self.sure_or_constant(param.ty);
        }
        if param.flags.contains(ParamFlags::NOALIAS) {
            // Nothing else can name a new slot. It is not put in scope, or a later argument might.
            let place = self.new_slot(Type::I32, POINTEE_LEN);
            self.initialize(place);
            return place.base;
        }
        let fits = |place: Place| place.is_writable && !place.is_doubtful && place.element == Type::I32;
        let place = self.place(|place| fits(place) && place.len >= POINTEE_LEN);
        let skipped = self.dice.below(3) as u64;
        self.advance(place, skipped.min(place.len - POINTEE_LEN)).base
    }

    pub fn consume_result(&mut self, result: Value) {
        match self.func.ty(result) {
            Type::Void => {}
            Type::Struct(_) => self.consume_members(result),
            _ => self.consume(result),
        }
    }
}
