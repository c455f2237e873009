//! Writing new instructions at one place in a function.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::{
    Access, Align, Block, CallInfo, Constant, Def, Detail, Editor, Flags, Inst, InstData, IntCond, Intern, Location,
    Opcode, Signature, Symbol, Target, Type, Value,
};

/// Adds instructions, one after another, at a place in a function. It also reads as the [`Editor`].
pub struct Builder<'a> {
    func: &'a mut Editor,
    block: Block,
    before: Option<Inst>,
    location: Option<Location>,
}

impl Editor {
    /// Builds in front of `inst`, with its source location.
    pub fn before(&mut self, inst: Inst) -> Builder<'_> {
        Builder { block: self.block_of(inst), before: Some(inst), location: self[inst].location, func: self }
    }

    /// Builds just after the definition of `value`, which is a result or a parameter.
    pub fn after_definition(&mut self, value: Value) -> Builder<'_> {
        match self.def(value) {
            Def::Inst(inst) => self.before(self.next_inst(inst).expect("a terminator's result travels on an edge")),
            Def::Param(block, _) => self.at_start(block),
            Def::Constant(_) | Def::Slot(_) | Def::Outcome => panic!("{value} is defined in no block"),
        }
    }

    /// Builds at the start of `block`.
    pub fn at_start(&mut self, block: Block) -> Builder<'_> {
        let before = self.insts(block).next();
        Builder { block, before, location: None, func: self }
    }

    /// Builds at the end of `block`, in front of its terminator if it has one.
    pub fn at_end(&mut self, block: Block) -> Builder<'_> {
        Builder { block, before: self.try_terminator(block), location: None, func: self }
    }
}

impl Builder<'_> {
    pub(crate) fn with_location(self, location: Option<Location>) -> Self {
        Builder { location, ..self }
    }

    /// Adds any instruction but a terminator, and gives its result.
    pub fn add(&mut self, mut data: InstData) -> Value {
        data.location = data.location.or(self.location);
        let inst = self.func.insert(data, self.block, self.before);
        self.result(inst)
    }

    /// Adds an operation whose result has the type of its first operand.
    pub fn op(&mut self, opcode: Opcode, args: &[Value]) -> Value {
        self.add(InstData::new(opcode, self.ty(args[0]), args))
    }

    /// Adds an operation on `value` and an integer constant of its type.
    pub fn op_int(&mut self, opcode: Opcode, value: Value, constant: i128) -> Value {
        let constant = self.func.int(self.func.ty(value), constant);
        self.op(opcode, &[value, constant])
    }

    /// Converts `value` to `ty`, unless it has that type.
    pub fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.add(InstData::new(opcode, ty, &[value])) }
    }

    /// Truncates an integer to `ty`, or widens it by `extend`.
    pub fn resize(&mut self, extend: Opcode, value: Value, ty: Type) -> Value {
        self.cast(if self.ty(value).bits() > ty.bits() { Opcode::Trunc } else { extend }, value, ty)
    }

    /// Compares integers or pointers.
    pub fn icmp(&mut self, cond: IntCond, left: Value, right: Value) -> Value {
        let ty = self.ty(left).with_lane(Type::BOOL);
        self.add(InstData::new(Opcode::ICmp, ty, &[left, right]).with_detail(Detail::IntCond(cond)))
    }

    /// Chooses between two values.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.add(InstData::new(Opcode::Select, self.ty(if_true), &[condition, if_true, if_false]))
    }

    /// The address `index * scale` bytes from `base`.
    pub fn offset(&mut self, base: Value, index: Value, scale: u64, flags: Flags) -> Value {
        let data = InstData::new(Opcode::Offset, self.ty(base), &[base, index]);
        self.add(data.with_detail(Detail::Scale(scale)).with_flags(flags))
    }

    /// The address a fixed number of bytes from `base`; with no instruction where that is `base` or a constant.
    pub fn offset_by(&mut self, base: Value, bytes: i64) -> Value {
        match self.as_constant(base) {
            _ if bytes == 0 => base,
            Some(&Constant::Address(symbol, offset)) => {
                self.constant(Constant::Address(symbol, offset.wrapping_add(bytes)))
            }
            _ => {
                let index = self.func.int(self.func.ty(base).with_lane(Type::I64), bytes.into());
                self.offset(base, index, 1, Flags::empty())
            }
        }
    }

    /// Reads memory.
    pub fn load(&mut self, ty: Type, address: Value, align: Align) -> Value {
        self.add(InstData::new(Opcode::Load, ty, &[address]).with_detail(Detail::Access(Access::aligned(align))))
    }

    /// Writes memory.
    pub fn store(&mut self, address: Value, value: Value, align: Align) {
        let data = InstData::new(Opcode::Store, Type::Void, &[address, value]);
        self.add(data.with_detail(Detail::Access(Access::aligned(align))));
    }

    /// Adds `amount` to the 64-bit counter at `address`, without synchronisation, and gives what it held before.
    pub fn count(&mut self, address: Constant, amount: u64) -> Value {
        let (address, align) = (self.constant(address), Type::I64.align());
        let before = self.load(Type::I64, address, align);
        let after = self.op_int(Opcode::Add, before, amount.into());
        self.store(address, after, align);
        before
    }

    /// Copies a fixed number of bytes between places that do not overlap, both aligned to `align`.
    pub fn copy_bytes(&mut self, to: Value, from: Value, size: u64, align: Align) {
        let size = self.int(Type::I64, size.into());
        let data = InstData::new(Opcode::MemCopy, Type::Void, &[to, from, size]);
        self.add(data.with_detail(Detail::Transfer(Access::aligned(align), align)));
    }

    /// Reads a member of an array or structure.
    pub fn extract(&mut self, aggregate: Value, index: u32) -> Value {
        let (ty, _) = self.ty(aggregate).member(index.into()).expect("the aggregate has that member");
        self.add(InstData::new(Opcode::Extract, ty, &[aggregate]).with_detail(Detail::Member(index)))
    }

    /// Replaces a member of an array or structure.
    pub fn insert_member(&mut self, aggregate: Value, index: u32, member: Value) -> Value {
        let data = InstData::new(Opcode::Insert, self.ty(aggregate), &[aggregate, member]);
        self.add(data.with_detail(Detail::Member(index)))
    }

    /// A vector with `lane` in each of its `lanes`.
    pub fn splat(&mut self, lane: Value, lanes: u32) -> Value {
        if let Some(constant) = self.as_constant(lane).cloned() {
            return self.constant(Constant::splat(constant, lanes));
        }
        let ty = Type::vector(self.ty(lane), lanes);
        let (poison, zero) = (self.constant(Constant::Poison(ty)), self.int(Type::I64, 0));
        let first = self.op(Opcode::InsertLane, &[poison, lane, zero]);
        let mask = Detail::Mask(vec![Some(0); lanes as usize].into());
        self.add(InstData::new(Opcode::Shuffle, ty, &[first, poison]).with_detail(mask))
    }

    /// Calls the address `callee`.
    pub fn call(&mut self, info: CallInfo, callee: Value, args: &[Value]) -> Value {
        let mut data = InstData::new(Opcode::Call, info.signature.result.ty, args);
        data.args.push(callee);
        self.add(data.with_detail(Detail::Call(Arc::new(info))))
    }

    /// Calls the function `callee`, which has that signature.
    pub fn call_symbol(&mut self, callee: Symbol, signature: Signature, args: &[Value]) -> Value {
        let callee = self.constant(Constant::Address(callee, 0));
        self.call(CallInfo::new(Intern::new(signature)), callee, args)
    }

    /// Ends the block with a jump. Like the other terminators, this replaces any that the block has.
    pub fn jump(self, target: Target) -> Inst {
        self.end(Opcode::Jump, &[], [target])
    }

    /// Ends the block with a two-way branch.
    pub fn branch(self, condition: Value, if_true: Target, if_false: Target) -> Inst {
        self.end(Opcode::Branch, &[condition], [if_true, if_false])
    }

    /// Ends the block with a many-way branch.
    pub fn switch(self, value: Value, default: Target, cases: impl IntoIterator<Item = Target>) -> Inst {
        self.end(Opcode::Switch, &[value], [default].into_iter().chain(cases))
    }

    /// Ends the block with a return.
    pub fn ret(self, value: Option<Value>) -> Inst {
        self.end(Opcode::Return, value.as_slice(), [])
    }

    /// Ends the block as one that never runs to its end.
    pub fn unreachable(self) -> Inst {
        self.end(Opcode::Unreachable, &[], [])
    }

    fn end(self, opcode: Opcode, args: &[Value], targets: impl IntoIterator<Item = Target>) -> Inst {
        let data = InstData { location: self.location, ..InstData::new(opcode, Type::Void, args) };
        self.func.terminate(self.block, data, targets)
    }
}

impl Deref for Builder<'_> {
    type Target = Editor;

    #[inline]
    fn deref(&self) -> &Editor {
        self.func
    }
}

impl DerefMut for Builder<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Editor {
        self.func
    }
}
