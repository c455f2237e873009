//! Lowering types and constants.

use std::num::NonZeroU32;

use inkwell::types::{BasicMetadataTypeEnum, BasicType, FunctionType, VectorType};
use inkwell::values::PointerValue;
use samovar_ir::{Constant, FloatKind, Intern, Signature, Symbol, Type};
use smallvec::SmallVec;

use super::build::{Ty, Val, built};
use super::{Lowerer, Unit};
use crate::sys;

impl<'c> Lowerer<'c> {
    #[inline]
    pub(super) fn ty(&mut self, ty: Type) -> Ty<'c> {
        self.types.get(&ty).copied().unwrap_or_else(|| self.new_type(ty))
    }

    fn new_type(&mut self, ty: Type) -> Ty<'c> {
        let context = self.context;
        let lowered = match ty {
            Type::Int(bits) => built(context.custom_width_int_type(built(NonZeroU32::try_from(bits)))).into(),
            Type::Float(FloatKind::F16) => context.f16_type().into(),
            Type::Float(FloatKind::Bf16) => context.bf16_type().into(),
            Type::Float(FloatKind::F32) => context.f32_type().into(),
            Type::Float(FloatKind::F64) => context.f64_type().into(),
            Type::Float(FloatKind::F80) => context.x86_f80_type().into(),
            Type::Float(FloatKind::F128) => context.f128_type().into(),
            Type::Ptr(space) => context.ptr_type(built(space.try_into())).into(),
            Type::Vector(lane, lanes) => match self.ty(*lane) {
                Ty::FloatType(lane) => lane.vec_type(lanes).into(),
                Ty::PointerType(lane) => lane.vec_type(lanes).into(),
                lane => lane.into_int_type().vec_type(lanes).into(),
            },
            Type::Array(array) => sys::array_type(self.ty(array.element), array.len).into(),
            Type::Struct(structure) => {
                let fields: Vec<Ty> = structure.fields.iter().map(|&field| self.ty(field)).collect();
                context.struct_type(&fields, structure.packed).into()
            }
            // Neither takes any room. Signatures have forms of their own for them.
            Type::Void | Type::Metadata => self.bytes(0),
        };
        self.types.insert(ty, lowered);
        lowered
    }

    /// An array of that many bytes.
    pub(super) fn bytes(&self, len: u64) -> Ty<'c> {
        sys::array_type(self.context.i8_type().into(), len).into()
    }

    pub(super) fn function_type(&mut self, signature: Intern<Signature>) -> FunctionType<'c> {
        if let Some(&known) = self.signatures.get(&signature) {
            return known;
        }
        let fixed = signature.params.iter().take(signature.variadic.map_or(usize::MAX, |count| count as usize));
        let lower = |ty| if ty == Type::Metadata { self.context.metadata_type().into() } else { self.ty(ty).into() };
        let params: SmallVec<[BasicMetadataTypeEnum; 8]> = fixed.map(|param| param.ty).map(lower).collect();
        let lowered = match signature.result.ty {
            Type::Void => self.context.void_type().fn_type(&params, signature.variadic.is_some()),
            result => self.ty(result).fn_type(&params, signature.variadic.is_some()),
        };
        *self.signatures.entry(signature).or_insert(lowered)
    }

    /// The scalar of type `ty` with these bits.
    pub(super) fn bits(&mut self, ty: Type, bits: u128) -> Val<'c> {
        let words = [bits as u64, (bits >> 64) as u64];
        match self.ty(ty) {
            lowered if bits == 0 => lowered.const_zero(),
            Ty::FloatType(float) => sys::const_float(float, words).into(),
            Ty::PointerType(pointer) => {
                self.context.i64_type().const_int(words[0], false).const_to_pointer(pointer).into()
            }
            int if ty.bits() <= 64 => int.into_int_type().const_int(words[0], false).into(),
            int => int.into_int_type().const_int_arbitrary_precision(&words).into(),
        }
    }
}

/// Poison, or else `undef`.
pub(super) fn undefined(ty: Ty<'_>, is_poison: bool) -> Val<'_> {
    macro_rules! of_each_kind {
        ($($kind:ident)*) => {
            match ty { $(Ty::$kind(ty) => if is_poison { ty.get_poison().into() } else { ty.get_undef().into() },)* }
        };
    }
    of_each_kind!(ArrayType FloatType IntType PointerType StructType VectorType ScalableVectorType)
}

/// The constant vector, array or structure of type `ty` with these members.
pub(super) fn aggregate<'c>(ty: Ty<'c>, members: &[Val<'c>]) -> Val<'c> {
    match ty {
        Ty::ArrayType(array) => sys::const_array(array.get_element_type(), members).into(),
        Ty::StructType(structure) => structure.const_named_struct(members).into(),
        _ => VectorType::const_vector(members).into(),
    }
}

impl<'c> Unit<'c> {
    pub(super) fn constant(&mut self, constant: &Constant) -> Val<'c> {
        let ty = self.lowerer.ty(constant.ty());
        match *constant {
            Constant::Bits(ty, bits) => self.lowerer.bits(ty, bits),
            Constant::Wide(_, ref bits) if !constant.is_zero() => {
                ty.into_int_type().const_int_arbitrary_precision(&bits.to_u64_digits()).into()
            }
            Constant::Address(symbol, offset) => self.address(symbol, offset).into(),
            Constant::Undef(_) => undefined(ty, false),
            Constant::Poison(_) => undefined(ty, true),
            Constant::Members(_, ref members) => {
                aggregate(ty, &members.iter().map(|member| self.constant(member)).collect::<Vec<_>>())
            }
            // A plain call lowers its metadata itself, and LLVM's verifier refuses it anywhere else.
            Constant::Wide(..) | Constant::Zero(_) | Constant::Metadata(..) => ty.const_zero(),
        }
    }

    pub(super) fn address(&mut self, symbol: Symbol, offset: i64) -> PointerValue<'c> {
        let global = self.global(symbol, None);
        if offset == 0 { global } else { sys::const_offset(self.lowerer.context, global, offset) }
    }
}
