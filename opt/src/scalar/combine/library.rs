//! Calls of C library functions whose meaning the standard fixes.

use samovar_ir::Opcode::*;
use samovar_ir::{Access, Align, Detail, Flags, FnFlags, InstData, Memory, Opcode, Tail, Type, Value};
use smallvec::SmallVec;

use super::Site;
use crate::analysis::Patterns;
use crate::ipo::library::library_name;

/// How many bytes of a constant string are read.
const LONGEST_STRING: u64 = 512;

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    let call = data.call()?;
    let is_special = call.attrs.flags.contains(FnFlags::STRICTFP) || call.tail == Tail::Must;
    let name = library_name(at, at.inst, at.findings.program.symbols()).filter(|_| !is_special)?;
    call.signature.variadic.is_none().then_some(())?;
    let (args, sets_errno) = (data.call_args(), call.attrs.memory.intersects(Memory::WRITES));
    let types: SmallVec<[Type; 4]> = args.iter().map(|&arg| at.ty(arg)).collect();
    const PTR: Type = Type::PTR;
    match (name, &types[..], data.ty) {
        ("abs", [Type::I32], Type::I32) | ("labs" | "llabs", [Type::I64], Type::I64) => {
            Some(at.flagged(Abs, args, Flags::NSW))
        }
        ("sqrt", [Type::F64], Type::F64) | ("sqrtf", [Type::F32], Type::F32) if !sets_errno => Some(at.op(Sqrt, args)),
        ("strlen", [PTR], Type::I64) => string_length(at, args[0]).map(|length| at.int(data.ty, length.into())),
        ("strcmp", [PTR, PTR], Type::I32) => compare(at, args, u128::MAX, true),
        ("strncmp", [PTR, PTR, Type::I64], Type::I32) => compare(at, args, at.unsigned(args[2])?, true),
        ("memcmp" | "bcmp", [PTR, PTR, Type::I64], Type::I32) => compare(at, args, at.unsigned(args[2])?, false),
        ("memcpy", [PTR, PTR, Type::I64], PTR) => Some(transfer(at, MemCopy, args)),
        ("memmove", [PTR, PTR, Type::I64], PTR) => Some(transfer(at, MemMove, args)),
        ("memset", [PTR, Type::I32, Type::I64], PTR) => {
            let byte = at.truncate(args[1], Type::I8);
            Some(transfer(at, MemSet, &[args[0], byte, args[2]]))
        }
        ("strcpy", [PTR, PTR], PTR) => {
            let size = string_length(at, args[1])? + 1;
            at.copy_bytes(args[0], args[1], size, Align::BYTE);
            Some(args[0])
        }
        _ => None,
    }
}

fn constant_byte(at: &mut Site, address: Value, offset: u64) -> Option<i128> {
    Some(at.read_constant(address, offset, Type::I8)?.unsigned()? as i128)
}

fn string_length(at: &mut Site, string: Value) -> Option<u64> {
    let mut bytes = (0..LONGEST_STRING).map_while(|offset| constant_byte(at, string, offset));
    bytes.position(|byte| byte == 0).map(|length| length as u64)
}

/// The order of the first `length` bytes at two addresses. Only its sign is specified.
fn compare(at: &mut Site, args: &[Value], length: u128, ends_at_zero: bool) -> Option<Value> {
    if length == 1 {
        let bytes = [args[0], args[1]].map(|address| {
            let byte = at.load(Type::I8, address, Align::BYTE);
            at.cast(ZExt, byte, Type::I32)
        });
        return Some(at.flagged(Sub, &bytes, Flags::NSW));
    }
    for offset in 0..LONGEST_STRING {
        if length == offset.into() {
            return Some(at.int(Type::I32, 0));
        }
        let (left, right) = (constant_byte(at, args[0], offset)?, constant_byte(at, args[1], offset)?);
        if left != right || left == 0 && ends_at_zero {
            return Some(at.int(Type::I32, (left - right).signum()));
        }
    }
    None
}

/// Builds a copy or fill, and gives its destination, as the library's functions do.
fn transfer(at: &mut Site, opcode: Opcode, args: &[Value]) -> Value {
    let access = Access::default();
    let detail = if opcode == MemSet { Detail::Access(access) } else { Detail::Transfer(access, Align::BYTE) };
    at.add(InstData::new(opcode, Type::Void, args).with_detail(detail));
    args[0]
}
