//! Lifting types.

use inkwell::llvm_sys::LLVMTypeKind::*;
use samovar_ir::{FloatKind, Type};

use super::{Lifted, MAX_LANES, Reader, deeper, unsupported};
use crate::sys::Ty;

impl Reader {
    #[inline]
    pub(super) fn ty(&mut self, ty: Ty) -> Lifted<Type> {
        match self.types.get(&ty) {
            Some(&(lifted, _)) => Ok(lifted),
            None => Ok(self.nested_type(ty, 0)?.0),
        }
    }

    /// The type, which was met `depth` levels into another, and how deeply it nests itself.
    fn nested_type(&mut self, ty: Ty, depth: u32) -> Lifted<(Type, u32)> {
        if let Some(&known) = self.types.get(&ty) {
            return Ok(known);
        }
        let mut height = 0;
        let mut member = |member: Ty| -> Lifted<Type> {
            let (lifted, member_height) = self.nested_type(member, deeper(depth)?)?;
            height = height.max(deeper(member_height)?);
            Ok(lifted)
        };
        let lifted = match ty.kind() {
            LLVMVoidTypeKind => Type::Void,
            LLVMIntegerTypeKind => Type::Int(ty.width()),
            LLVMHalfTypeKind => Type::Float(FloatKind::F16),
            LLVMBFloatTypeKind => Type::Float(FloatKind::Bf16),
            LLVMFloatTypeKind => Type::F32,
            LLVMDoubleTypeKind => Type::F64,
            LLVMX86_FP80TypeKind => Type::Float(FloatKind::F80),
            LLVMFP128TypeKind => Type::Float(FloatKind::F128),
            LLVMPointerTypeKind => Type::Ptr(ty.address_space()),
            LLVMMetadataTypeKind => Type::Metadata,
            LLVMVectorTypeKind if ty.lanes() > MAX_LANES => return Err(format!("a vector has over {MAX_LANES} lanes")),
            LLVMVectorTypeKind => Type::vector(member(ty.element())?, ty.lanes()),
            LLVMArrayTypeKind => Type::array(member(ty.element())?, ty.array_len()),
            LLVMStructTypeKind => {
                let fields = (0..ty.field_count()).map(|index| member(ty.field(index)));
                Type::structure(fields.collect::<Lifted<_>>()?, ty.is_packed())
            }
            _ => return Err(unsupported("type", &ty.describe())),
        };
        self.types.insert(ty, (lifted, height));
        Ok((lifted, height))
    }
}
