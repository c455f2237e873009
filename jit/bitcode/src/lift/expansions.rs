//! The intrinsics and instructions that become several plain instructions, or a constant.

use samovar_ir::{
    Access, Align, Constant, Def, Detail, Flags, FloatKind, InstData, IntCond, Opcode, SymbolKind, Type, Value,
};

use super::exactly;
use super::function::Body;
use crate::Lifted;
use crate::error::unsupported;
use crate::format::ValueId;

impl Body<'_> {
    /// Lifts an operand that must be a pointer.
    pub fn pointer(&mut self, value: ValueId) -> Lifted<Value> {
        let value = self.value(value)?;
        if self.func.ty(value).is_ptr() { Ok(value) } else { Err("an address is not a pointer".into()) }
    }

    /// Expands `va_arg` as the System V ABI lays it down, for the types that take one register.
    pub fn next_variadic_argument(&mut self, list: ValueId, ty: Type) -> Lifted<Value> {
        let (cursor_field, end_of_registers, register_size) = match ty {
            Type::Int(..=64) | Type::PTR => (0, 48, 8),
            Type::F32 | Type::F64 => (4, 176, 16),
            _ => return Err(unsupported(format_args!("instruction: va_arg of {ty}"))),
        };
        let (list, align) = (self.pointer(list)?, Align::new(4));
        let mut build = self.build();
        let [cursor_at, stack_at, registers_at] = [cursor_field, 8, 16].map(|field| build.offset_by(list, field));
        let cursor = build.load(Type::I32, cursor_at, align);
        let [stack, registers] = [stack_at, registers_at].map(|field| build.load(Type::PTR, field, align));
        let end = build.int(Type::I32, end_of_registers);
        let is_in_register = build.icmp(IntCond::Ult, cursor, end);

        let (next_cursor, next_stack) = (build.op_int(Opcode::Add, cursor, register_size), build.offset_by(stack, 8));
        for (field, if_in_register, otherwise) in [(cursor_at, next_cursor, cursor), (stack_at, stack, next_stack)] {
            let next = build.select(is_in_register, if_in_register, otherwise);
            build.store(field, next, align);
        }
        let index = build.cast(Opcode::ZExt, cursor, Type::I64);
        let register = build.offset(registers, index, 1, Flags::empty());
        let address = build.select(is_in_register, register, stack);
        Ok(build.load(ty, address, align))
    }

    /// Fuses exactly where the native build would, so that the result depends on neither the host nor the tier.
    pub fn multiply_add(&mut self, args: &[ValueId], ty: Type, flags: Flags) -> Lifted<Value> {
        let [left, right, addend] = exactly(args)?;
        let args = [self.value(left)?, self.value(right)?, self.value(addend)?];
        let features = self.func.attrs.setting("target-features").unwrap_or_default();
        let has = |feature| samovar_ir::feature_state(features, feature) == Some(true);
        let is_fused = match ty.lane() {
            Type::F32 | Type::F64 => has("fma") || has("fma4") || has("avx512f"),
            lane => lane == Type::Float(FloatKind::F16) && has("avx512fp16"),
        };
        if is_fused {
            return Ok(self.add(InstData::new(Opcode::Fma, ty, &args).with_flags(flags)));
        }
        let product = self.add(InstData::new(Opcode::FMul, ty, &args[..2]).with_flags(flags));
        Ok(self.add(InstData::new(Opcode::FAdd, ty, &[product, args[2]]).with_flags(flags)))
    }

    pub fn object_size(&mut self, args: &[ValueId], ty: Type) -> Lifted<Value> {
        let [address, wants_least, _, _] = exactly(args)?;
        let (address, unknown) =
            (self.value(address)?, if self.reader.unsigned(wants_least) == Some(0) { -1 } else { 0 });
        let size = self.bytes_left_in_object(address).map_or(unknown, i128::from);
        if ty.is_int() { Ok(self.func.int(ty, size)) } else { Err("an object's size is not an integer".into()) }
    }

    /// The room behind an address that is plainly in a slot or a variable, which is all that `-O0` can tell.
    fn bytes_left_in_object(&mut self, mut address: Value) -> Option<u64> {
        let mut offset = 0i64;
        let size = loop {
            match self.func.def(address) {
                Def::Slot(slot) => break self.func[slot].size,
                Def::Constant(&Constant::Address(symbol, start)) => {
                    let (unit, global) = self.reader.program.global(symbol)?;
                    let is_known = global.kind == SymbolKind::Variable && global.linkage.has_definition();
                    offset = offset.checked_add(start).filter(|_| is_known && !global.may_change_size)?;
                    break unit.types.get(global.ty).ok()?.size();
                }
                Def::Inst(inst) if self.func[inst].detail == Detail::Scale(1) => {
                    offset = offset.checked_add(self.func.as_constant(self.func[inst].args[1])?.signed()? as i64)?;
                    address = self.func[inst].args[0];
                }
                _ => return None,
            }
        };
        Some(size.saturating_sub(offset as u64))
    }

    /// Reads the entry that is `position` bytes into a table of addresses, or of distances from its start.
    pub fn table_entry(&mut self, table: ValueId, position: ValueId, is_relative: bool) -> Lifted<Value> {
        let (table, position) = (self.pointer(table)?, self.value(position)?);
        let mut build = self.build();
        let position = build.resize(Opcode::SExt, position, Type::I64);
        let entry = build.offset(table, position, 1, Flags::empty());
        if !is_relative {
            return Ok(build.load(Type::PTR, entry, Type::PTR.align()));
        }
        let distance = build.load(Type::I32, entry, Align::new(4));
        let distance = build.cast(Opcode::SExt, distance, Type::I64);
        // The result is in another object, so it must not be an offset from the table.
        let start = build.cast(Opcode::PtrToInt, table, Type::I64);
        let address = build.op(Opcode::Add, &[start, distance]);
        Ok(build.cast(Opcode::IntToPtr, address, Type::PTR))
    }

    /// Writes the code that calls a nested function with its parent's frame in the register for `nest`.
    pub fn write_trampoline(&mut self, args: &[ValueId]) -> Lifted<()> {
        let [code, function, frame] = exactly(args)?;
        let (code, function, frame) = (self.pointer(code)?, self.pointer(function)?, self.pointer(frame)?);
        let mut build = self.build();
        // `movabs r11, function`, `movabs r10, frame` and `jmp r11`.
        let [to_r11, to_r10, jump] = [0xbb49, 0xba49, 0xff49].map(|opcode| build.int(Type::Int(16), opcode));
        let through_r11 = build.int(Type::I8, 0xe3);
        for (offset, part) in [(0, to_r11), (2, function), (10, to_r10), (12, frame), (20, jump), (22, through_r11)] {
            // No pass knows that a call reads its callee's bytes, so they must not look unused.
            let store = InstData::new(Opcode::Store, Type::Void, &[self.build().offset_by(code, offset), part]);
            self.add(store.with_detail(Detail::Access(Access::aligned(Align::BYTE))).with_flags(Flags::VOLATILE));
        }
        Ok(())
    }

    /// A virtual function's address, together with the verdict that its table is of the right type.
    pub fn checked_load(&mut self, args: &[ValueId], ty: Type, is_relative: bool) -> Lifted<Value> {
        let [table, position, _] = exactly(args)?;
        let function = self.table_entry(table, position, is_relative)?;
        let mut build = self.build();
        let (blank, passed) = (build.constant(Constant::Poison(ty)), build.constant(Constant::bool(true)));
        let half = build.insert_member(blank, 0, function);
        Ok(build.insert_member(half, 1, passed))
    }
}
