//! The table of types. A type refers only to earlier ones, so they are lifted in one pass.

use samovar_ir::{FloatKind, Type};

use super::globals::address_space;
use super::stream::Block;
use super::{Fields, TypeId, narrow};
use crate::error::{deeper, unsupported};
use crate::{Cause, Lifted};

/// The most lanes that a vector may have, and the most bits.
const MAX_LANES: u64 = 1 << 16;
const MAX_VECTOR_BITS: u64 = 1 << 26;
/// LLVM's own limit.
const MAX_INT_BITS: u64 = 1 << 23;

const ENTRY_COUNT: u32 = 1;
const VOID: u32 = 2;
const FLOAT: u32 = 3;
const DOUBLE: u32 = 4;
const LABEL: u32 = 5;
const OPAQUE_STRUCT: u32 = 6;
const INTEGER: u32 = 7;
const HALF: u32 = 10;
const ARRAY: u32 = 11;
const VECTOR: u32 = 12;
const X86_FP80: u32 = 13;
const FP128: u32 = 14;
const PPC_FP128: u32 = 15;
const METADATA: u32 = 16;
const LITERAL_STRUCT: u32 = 18;
const STRUCT_NAME: u32 = 19;
const NAMED_STRUCT: u32 = 20;
const FUNCTION: u32 = 21;
const TOKEN: u32 = 22;
const BFLOAT: u32 = 23;
const X86_AMX: u32 = 24;
const POINTER: u32 = 25;
const TARGET: u32 = 26;

pub struct FunctionType {
    pub result: TypeId,
    pub params: Vec<TypeId>,
    pub is_variadic: bool,
    /// Whether a call gives a value, and whether some parameter is metadata. Decoding a call needs no more.
    pub(super) has_result: bool,
    pub(super) takes_metadata: bool,
}

enum Entry {
    /// With the depth to which it nests.
    Value(Type, u32),
    Function(FunctionType),
    /// It is an error only for the definitions that use it.
    Unsupported(Cause),
}

#[derive(Default)]
pub struct Types(Vec<Entry>);

impl Types {
    pub(super) fn read(mut block: Block) -> Lifted<Types> {
        let (mut types, mut record) = (Types::default(), Vec::new());
        while let Some(start) = block.next_start()? {
            if matches!(start.code, ENTRY_COUNT | STRUCT_NAME) {
                block.skip(start)?;
                continue;
            }
            block.read(start, &mut record)?;
            let entry = match types.entry(start.code, Fields(&record)) {
                Err(cause) if !cause.is_damage() => Entry::Unsupported(cause),
                entry => entry?,
            };
            types.0.push(entry);
        }
        Ok(types)
    }

    fn entry(&self, code: u32, mut record: Fields) -> Lifted<Entry> {
        let mut height = 0;
        let mut member = |id: u64| -> Lifted<Type> {
            let (ty, member_height) = self.with_height(narrow(id))?;
            height = height.max(deeper(member_height)?);
            if matches!(ty, Type::Void | Type::Metadata) { Err(format!("a type holds {ty}").into()) } else { Ok(ty) }
        };
        let ty = match code {
            VOID => Type::Void,
            METADATA => Type::Metadata,
            HALF => Type::Float(FloatKind::F16),
            BFLOAT => Type::Float(FloatKind::Bf16),
            FLOAT => Type::F32,
            DOUBLE => Type::F64,
            X86_FP80 => Type::Float(FloatKind::F80),
            FP128 => Type::Float(FloatKind::F128),
            INTEGER => match record.next()? {
                bits @ 1..=MAX_INT_BITS => Type::Int(bits as u32),
                _ => return Err("an integer's width is out of range".into()),
            },
            POINTER => Type::Ptr(address_space(record.next()?)?),
            VECTOR => vector(record.next()?, member(record.next()?)?, record.optional() != 0)?,
            ARRAY => {
                let len = record.next()?;
                Type::array(member(record.next()?)?, len)
            }
            LITERAL_STRUCT | NAMED_STRUCT => {
                let is_packed = record.next()? != 0;
                Type::structure(record.0.iter().map(|&id| member(id)).collect::<Lifted<_>>()?, is_packed)
            }
            OPAQUE_STRUCT => Type::structure(Vec::new(), false),
            FUNCTION => return self.function_entry(record).map(Entry::Function),
            LABEL => return Err(unsupported("type: label")),
            TOKEN => return Err(unsupported("type: token")),
            PPC_FP128 => return Err(unsupported("type: ppc_fp128")),
            X86_AMX => return Err(unsupported("type: x86_amx")),
            TARGET => return Err(unsupported("type: a target extension type")),
            _ => return Err("a type is of an unknown kind".into()),
        };
        Ok(Entry::Value(ty, height))
    }

    fn function_entry(&self, mut record: Fields) -> Lifted<FunctionType> {
        let is = |id: TypeId, ty: Type| matches!(self.0.get(id as usize), Some(&Entry::Value(found, _)) if found == ty);
        let (is_variadic, result) = (record.next()? != 0, record.index()?);
        let params: Vec<TypeId> = record.0.iter().copied().map(narrow).collect();
        if is(result, Type::Metadata) || params.iter().any(|&param| is(param, Type::Void)) {
            return Err("a function's type is malformed".into());
        }
        let takes_metadata = params.iter().any(|&param| is(param, Type::Metadata));
        Ok(FunctionType { result, params, is_variadic, has_result: !is(result, Type::Void), takes_metadata })
    }

    #[inline]
    fn with_height(&self, id: TypeId) -> Lifted<(Type, u32)> {
        match self.0.get(id as usize) {
            Some(&Entry::Value(ty, height)) => Ok((ty, height)),
            Some(Entry::Unsupported(cause)) => Err(cause.clone()),
            _ => Err("a value's type is not defined".into()),
        }
    }

    #[inline]
    pub fn get(&self, id: TypeId) -> Lifted<Type> {
        self.with_height(id).map(|(ty, _)| ty)
    }

    #[inline]
    pub fn function(&self, id: TypeId) -> Lifted<&FunctionType> {
        match self.0.get(id as usize) {
            Some(Entry::Function(function)) => Ok(function),
            _ => Err("a function's type is not defined".into()),
        }
    }

    pub fn is_function(&self, id: TypeId) -> bool {
        matches!(self.0.get(id as usize), Some(Entry::Function(_)))
    }
}

fn vector(lanes: u64, lane: Type, is_scalable: bool) -> Lifted<Type> {
    if lanes == 0 || !(lane.is_int() || lane.is_float() || lane.is_ptr()) {
        Err("a vector's type is malformed".into())
    } else if is_scalable {
        Err(unsupported(format_args!("type: <vscale x {lanes} x {lane}>")))
    } else if lanes > MAX_LANES || lanes * lane.bits() > MAX_VECTOR_BITS {
        Err(Cause::refusal(format!("a vector has over {MAX_LANES} lanes or {MAX_VECTOR_BITS} bits")))
    } else {
        Ok(Type::vector(lane, lanes as u32))
    }
}
