//! The stack of frames: calling, returning and unwinding, and the promises made at each.

use smallvec::SmallVec;

use super::fault::require;
use super::objects::{Kind, Object};
use super::step::{Pause, first_inst};
use super::{Cause, Datum, Exception, External, Host, Machine, Place, Pointer, Stop};
use crate::text::{print_block_name, print_inst};
use crate::{
    Align, Attrs, CallInfo, Callee, Clause, Definition, EntityRef, FnFlags, Function, Handlers, Inst, Memory, Opcode,
    Param, ParamFlags, Pointee, Signature, Symbol, Type,
};

/// How deeply hosts may call back into the machine; unlike other calls, these use the interpreter's own stack.
const NESTING_LIMIT: usize = 32;
/// How many values and slots all frames together may have.
const REGISTER_LIMIT: usize = 1 << 25;

/// A frame's instruction, and where its values and slots start.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'m> {
    pub symbol: Symbol,
    pub func: &'m Function,
    pub inst: Inst,
    pub registers: usize,
    pub slots: usize,
}

pub(super) struct Frame<'m> {
    at: Cursor<'m>,
    /// The lengths that these stacks of the machine had when the frame began.
    frame_objects: usize,
    allocas: usize,
    permissions: usize,
    /// The arguments beyond the fixed ones.
    pub varargs: Pointer,
}

/// What an unwind edge and `typeid` give for a clause that catches this type, or for one that catches all.
pub(super) fn selector(type_info: Option<Symbol>) -> i128 {
    type_info.map_or(1, |symbol| symbol.index() as i128 + 2)
}

impl<'m> Machine<'m> {
    /// Calls `function`, which the module defines, with a value of the right type for each parameter.
    pub fn call(&mut self, host: &mut dyn Host, function: Symbol, args: &[Datum]) -> Result<Datum, Stop> {
        let (function, name) = (self.resolve(host, self.address(function))?, &self.module[function].name);
        let func = self.module.function(function).ok_or_else(|| Cause::BadCall(format!("@{name} has no body")))?;
        if args.len() != func.signature.params.len() {
            return Err(Cause::BadCall(format!(
                "@{name} takes {} arguments, not {}",
                func.signature.params.len(),
                args.len()
            ))
            .into());
        }
        if let Some((_, param)) = args.iter().zip(&func.signature.params).find(|(arg, param)| !arg.has_type(param.ty)) {
            return Err(Cause::BadCall(format!("an argument of @{name} is not of type {}", param.ty)).into());
        }
        if self.nesting >= NESTING_LIMIT {
            return Err(Cause::Limit(format!("callbacks are nested {NESTING_LIMIT} deep")).into());
        }
        let floor = self.frames.len();
        self.nesting += 1;
        let entered = self.enter(function, func, &CallInfo::new(func.signature), &mut args.to_vec());
        let mut outcome = entered.and_then(|()| self.run(host, floor));
        self.nesting -= 1;
        if let Err(Stop::Fault(fault)) = &mut outcome {
            fault.place = fault.place.take().or_else(|| self.place());
        }
        while self.frames.len() > floor {
            self.leave();
        }
        outcome
    }

    /// The function that starts at `address`; for an ifunc, the one that its resolver picks.
    pub fn resolve(&mut self, host: &mut dyn Host, mut address: Pointer) -> Result<Symbol, Stop> {
        for _ in 0..NESTING_LIMIT {
            let object = self.objects.get(address).filter(|object| object.base == address.address);
            let Some(Kind::Code(symbol)) = object.map(|object| object.kind) else { break };
            let Some(&Definition::Ifunc(resolver)) = self.module.definition(symbol) else { return Ok(symbol) };
            require(self.module.function(resolver).is_some(), "an ifunc's resolver is not a function of the module")?;
            address = Pointer::of(&self.call(host, resolver, &[])?)?;
        }
        Err(Stop::undefined(format!("the callee, at {:#x}, is not a function", address.address)))
    }

    fn place(&self) -> Option<Box<Place>> {
        let Cursor { symbol, func, inst, .. } = self.frames.last()?.at;
        let (function, text) = (self.module[symbol].name.clone(), print_inst(func, inst, Some(self.module)));
        let block = print_block_name(func, func.block_of(inst));
        Some(Box::new(Place { function, block, inst, text, location: func[inst].location }))
    }

    pub(super) fn top(&mut self) -> &mut Frame<'m> {
        self.frames.last_mut().expect("a frame is running")
    }

    /// Runs until only `floor` frames are left.
    fn run(&mut self, host: &mut dyn Host, floor: usize) -> Result<Datum, Stop> {
        loop {
            let mut at = self.top().at;
            let pause = self.run_frame(host, &mut at);
            self.top().at = at;
            let progress = match pause {
                Ok(Pause::Call) => self.start_call(host, &at),
                Ok(Pause::Return(mut result)) => {
                    self.check_result(&at.func.signature, &at.func.attrs, &mut result)?;
                    self.leave();
                    if self.frames.len() == floor {
                        return Ok(result);
                    }
                    self.finish_call(result)
                }
                Err(stop) => Err(stop),
            };
            match progress {
                Err(Stop::Throw(exception)) => self.unwind(host, exception, floor)?,
                Err(Stop::Exit(_)) if self.must_return() => {
                    return Err(Stop::undefined("the program ends within a willreturn call"));
                }
                other => other?,
            }
        }
    }

    /// Whether a running function or call has promised to return or throw.
    fn must_return(&self) -> bool {
        self.frames.iter().any(|Frame { at, .. }| {
            let of_call = at.func[at.inst].call().map_or(FnFlags::empty(), |call| call.attrs.flags);
            (at.func.attrs.flags | of_call).contains(FnFlags::WILLRETURN)
        })
    }

    fn start_call(&mut self, host: &mut dyn Host, at: &Cursor<'m>) -> Result<(), Stop> {
        let inst = &at.func[at.inst];
        let info = inst.call().expect("a call has its description");
        let mut args = self.operands(at, inst.call_args())?;
        self.check_args(&info.signature, &mut args)?;
        let name = match info.callee {
            Callee::Asm(asm) if asm.text.trim().is_empty() && inst.ty == Type::Void => {
                return self.finish_call(Datum::VOID);
            }
            Callee::Asm(asm) => return Err(Cause::Unsupported(format!("the inline assembly {:?}", asm.text)).into()),
            Callee::Intrinsic(name) => name.as_ref(),
            Callee::Value => {
                let address = Pointer::of(&self.operand(at, inst.args[args.len()])?)?;
                let callee = self.resolve(host, address)?;
                if self.options.count && at.func.direct_callee(at.inst).is_none() {
                    *self.counts.functions[at.symbol].callees.entry(at.inst).or_default().entry(callee).or_default() +=
                        1;
                }
                match self.module.function(callee) {
                    Some(func) => return self.enter(callee, func, info, &mut args),
                    None => &self.module[callee].name,
                }
            }
        };
        let call = External { name, signature: &info.signature, args: &args };
        let mark = self.permissions.mark();
        self.restrict(self.objects.next_serial, info.attrs.memory, &args, |index| info.signature.params[index].flags);
        let result = if info.callee == Callee::Value { host.call(self, &call) } else { self.intrinsic(host, &call) };
        self.permissions.restore(mark);
        match result? {
            result if inst.ty == Type::Void || result.has_type(inst.ty) => self.finish_call(result),
            _ => Err(Stop::undefined(format!("{name} does not return {}", inst.ty))),
        }
    }

    /// Goes on after the call that the top frame is at.
    fn finish_call(&mut self, mut result: Datum) -> Result<(), Stop> {
        let mut at = self.top().at;
        let inst = &at.func[at.inst];
        let info = inst.call().expect("the frame is at a call");
        self.check_result(&info.signature, &info.attrs, &mut result)?;
        if inst.opcode == Opcode::Call {
            self.complete(&mut at, result);
        } else {
            let edge = at.func.succs(at.func.block_of(at.inst))[0];
            self.follow(&mut at, edge, &result)?;
        }
        self.top().at = at;
        Ok(())
    }

    fn enter(&mut self, symbol: Symbol, func: &'m Function, call: &CallInfo, args: &mut [Datum]) -> Result<(), Stop> {
        require(is_compatible(&call.signature, &func.signature), "the call does not match its callee's signature")?;
        let is_recursive = self.functions[symbol].running > 0;
        require(!is_recursive || !func.attrs.flags.contains(FnFlags::NORECURSE), "a norecurse function recurses")?;
        self.check_args(&func.signature, args)?;
        let registers = self.frames.last().map_or(0, |frame| frame.at.registers + frame.at.func.value_limit());
        if self.frames.len() >= self.options.max_depth || registers + func.value_limit() > REGISTER_LIMIT {
            return Err(Cause::Limit(format!("the stack is full, at {} calls", self.frames.len())).into());
        }
        let (frame_objects, first_own) = (self.frame_objects.len(), self.objects.next_serial);
        let varargs = self.pass_in_memory(call, &func.signature, args)?;
        let at = Cursor { symbol, func, inst: first_inst(func, func.entry()), registers, slots: self.slots.len() };
        self.frames.push(Frame {
            at,
            frame_objects,
            allocas: self.allocas.len(),
            permissions: self.permissions.mark(),
            varargs,
        });
        let flags = |index: usize| {
            call.signature.params[index].flags
                | func.signature.params.get(index).map_or(ParamFlags::empty(), |param| param.flags)
        };
        self.restrict(first_own, call.attrs.memory & func.attrs.memory, args, flags);
        self.registers.resize(self.registers.len().max(registers + func.value_limit()), Datum::VOID);
        self.slots.resize(at.slots + func.slots().len(), Pointer::NULL);
        for (param, arg) in func.params(func.entry()).iter().zip(args) {
            self.registers[registers + param.index()] = arg.clone();
        }
        self.functions[symbol].running += 1;
        if self.options.count {
            self.counts.functions[symbol].blocks[func.entry()] += 1;
        }
        Ok(())
    }

    /// Copies `byval` arguments, and lays out the variadic ones.
    fn pass_in_memory(&mut self, call: &CallInfo, callee: &Signature, args: &mut [Datum]) -> Result<Pointer, Stop> {
        for (param, arg) in callee.params.iter().zip(&mut *args) {
            if let Some(Pointee::ByVal(ty)) = param.pointee {
                let copy = self.allocate_in_frame(ty.size(), param.align.unwrap_or(ty.align()))?;
                self.copy(copy, Pointer::of(arg)?, ty.size(), false)?;
                *arg = copy.into();
            }
        }
        let fixed = callee.params.len();
        match callee.variadic {
            Some(_) => self.lay_out_varargs(&call.signature.params[fixed..], &args[fixed..]),
            None => Ok(Pointer::NULL),
        }
    }

    pub(super) fn allocate_in_frame(&mut self, size: u64, align: Align) -> Result<Pointer, Cause> {
        let address = self.objects.allocate(Kind::Stack, size, align)?;
        self.frame_objects.push(address);
        Ok(address)
    }

    fn leave(&mut self) {
        let frame = self.frames.pop().expect("a frame is running");
        for object in self.frame_objects.drain(frame.frame_objects..).chain(self.allocas.drain(frame.allocas..)) {
            self.objects.release(object);
        }
        self.slots.truncate(frame.at.slots);
        self.permissions.restore(frame.permissions);
        self.functions[frame.at.symbol].running -= 1;
    }

    /// Frees what `alloca` made since there were `mark` such objects.
    pub(super) fn restore_stack(&mut self, mark: usize) -> Result<(), Stop> {
        require((self.top().allocas..=self.allocas.len()).contains(&mark), "the saved stack is not one of this frame")?;
        self.allocas.drain(mark..).for_each(|object| self.objects.release(object));
        Ok(())
    }

    /// Leaves frames until one takes the exception. It is thrown on if none above `floor` does.
    fn unwind(&mut self, host: &mut dyn Host, exception: Exception, floor: usize) -> Result<(), Stop> {
        while self.frames.len() > floor {
            let mut at = self.top().at;
            let inst = &at.func[at.inst];
            if let Some(info) = inst.call() {
                require(!info.attrs.flags.contains(FnFlags::NOUNWIND), "an exception leaves a nounwind call")?;
                if inst.opcode == Opcode::Invoke
                    && let Some(selector) = select_handler(host, &info.handlers, exception)
                {
                    self.caught.insert(exception.object.address, exception.type_info);
                    let outcome = [exception.object.into(), Datum::int(Type::I32, selector)].into_iter().collect();
                    let edge = at.func.succs(at.func.block_of(at.inst))[1];
                    self.follow(&mut at, edge, &outcome)?;
                    self.top().at = at;
                    return Ok(());
                }
            }
            require(!at.func.attrs.flags.contains(FnFlags::NOUNWIND), "an exception leaves a nounwind function")?;
            self.leave();
        }
        Err(Stop::Throw(exception))
    }

    fn restrict(&mut self, first_own: u32, memory: Memory, args: &[Datum], flags: impl Fn(usize) -> ParamFlags) {
        if memory == Memory::all() {
            return;
        }
        let mut pointers = SmallVec::<[_; 6]>::new();
        for (index, arg) in args.iter().enumerate() {
            let lanes =
                arg.members().iter().filter_map(|lane| Some(Pointer { address: lane.bits()?, origin: lane.origin() }));
            pointers.extend(lanes.filter_map(|lane| Some((self.objects.get(lane)?.serial, flags(index)))));
        }
        self.permissions.restrict(memory, first_own, &pointers);
    }

    fn check_args(&self, signature: &Signature, args: &mut [Datum]) -> Result<(), Stop> {
        signature.params.iter().zip(args).try_for_each(|(param, arg)| self.check_param(param, arg, "an argument"))
    }

    fn check_result(&self, signature: &Signature, attrs: &Attrs, result: &mut Datum) -> Result<(), Stop> {
        require(!attrs.flags.contains(FnFlags::NORETURN), "a noreturn function returns")?;
        self.check_param(&signature.result, result, "the result")
    }

    /// Makes `value` poison, or behaviour undefined, if it breaks the promises of `param`.
    fn check_param(&self, param: &Param, value: &mut Datum, what: &str) -> Result<(), Stop> {
        // The alignment of a `byval` argument is that of its copy.
        let align = param.align.filter(|_| !matches!(param.pointee, Some(Pointee::ByVal(_))));
        if let Some(address) = value.bits() {
            let is_misaligned = align.is_some_and(|align| !address.is_multiple_of(align.bytes()));
            if is_misaligned || address == 0 && param.flags.contains(ParamFlags::NONNULL) {
                *value = Datum::Poison;
            }
        }
        if param.flags.contains(ParamFlags::NOUNDEF) && !value.is_well_defined() {
            return Err(Stop::undefined(format!("{what} is noundef, but undef or poison")));
        }
        if param.dereferenceable > 0 {
            let at = Pointer::of(value)?;
            let is_readable = |object: &Object| {
                matches!(object.kind, Kind::Missing(_)) || object.covers(at.address, param.dereferenceable)
            };
            if !self.objects.get(at).is_some_and(is_readable) {
                return Err(Stop::undefined(format!("{what} does not point to {} bytes", param.dereferenceable)));
            }
        }
        Ok(())
    }
}

/// Whether a call can reach a callee. As in C without prototypes, it may pass more arguments and ignore the result.
fn is_compatible(call: &Signature, callee: &Signature) -> bool {
    let is_by_value = |param: &Param| matches!(param.pointee, Some(Pointee::ByVal(_)));
    call.convention == callee.convention
        && (call.result.ty == callee.result.ty || call.result.ty == Type::Void)
        && call.params.len() >= callee.params.len()
        && call.params.iter().zip(&callee.params).all(|(a, b)| a.ty == b.ty && is_by_value(a) == is_by_value(b))
}

/// The selector with which `exception` takes an unwind edge, if it does.
fn select_handler(host: &mut dyn Host, handlers: &Handlers, exception: Exception) -> Option<i128> {
    let mut is_a = |caught| exception.type_info.is_some_and(|thrown| host.catches(caught, thrown));
    let matched = handlers.clauses.iter().find_map(|clause| match clause {
        &Clause::Catch(caught) => caught.is_none_or(&mut is_a).then(|| selector(caught)),
        Clause::Filter(allowed) => (!allowed.iter().copied().any(&mut is_a)).then_some(-1),
    });
    matched.or(handlers.cleanup.then_some(0))
}
