//! Lowering types and constants.

use samovar_ir::{Constant, FloatKind, Intern, Signature, Symbol, Type};
use smallvec::SmallVec;

use super::{Lowerer, Unit};
use crate::sys::{Ty, Val};

impl Lowerer {
    #[inline]
    pub(super) fn ty(&mut self, ty: Type) -> Ty {
        self.types.get(&ty).copied().unwrap_or_else(|| self.new_type(ty))
    }

    fn new_type(&mut self, ty: Type) -> Ty {
        let lowered = match ty {
            Type::Void => self.context.void(),
            Type::Int(bits) => self.context.int(bits),
            Type::Float(FloatKind::F16) => self.context.half(),
            Type::Float(FloatKind::Bf16) => self.context.bfloat(),
            Type::Float(FloatKind::F32) => self.context.float(),
            Type::Float(FloatKind::F64) => self.context.double(),
            Type::Float(FloatKind::F80) => self.context.x87(),
            Type::Float(FloatKind::F128) => self.context.quad(),
            Type::Ptr(space) => self.context.pointer(space),
            Type::Vector(lane, lanes) => self.ty(*lane).vector(lanes),
            Type::Array(array) => self.ty(array.element).array(array.len),
            Type::Struct(structure) => {
                let fields: Vec<Ty> = structure.fields.iter().map(|&field| self.ty(field)).collect();
                self.context.structure(&fields, structure.packed)
            }
            Type::Metadata => self.context.metadata_type(),
        };
        self.types.insert(ty, lowered);
        lowered
    }

    pub(super) fn function_type(&mut self, signature: Intern<Signature>) -> Ty {
        if let Some(&known) = self.signatures.get(&signature) {
            return known;
        }
        let fixed = signature.params.iter().take(signature.variadic.map_or(usize::MAX, |count| count as usize));
        let params: SmallVec<[Ty; 8]> = fixed.map(|param| self.ty(param.ty)).collect();
        let lowered = self.ty(signature.result.ty).function(&params, signature.variadic.is_some());
        self.signatures.insert(signature, lowered);
        lowered
    }

    /// The scalar of type `ty` with these bits.
    pub(super) fn bits(&mut self, ty: Type, bits: u128) -> Val {
        let (lowered, words) = (self.ty(ty), [bits as u64, (bits >> 64) as u64]);
        match ty {
            _ if bits == 0 => lowered.zero(),
            Type::Int(..=64) => lowered.int(words[0]),
            Type::Float(_) => lowered.float(words),
            Type::Ptr(_) => self.ty(Type::I64).int(words[0]).const_to_pointer(lowered),
            _ => lowered.wide_int(&words),
        }
    }
}

impl Unit<'_> {
    pub(super) fn constant(&mut self, constant: &Constant) -> Val {
        match *constant {
            Constant::Bits(ty, bits) => self.lowerer.bits(ty, bits),
            Constant::Wide(ty, _) if constant.is_zero() => self.lowerer.ty(ty).zero(),
            Constant::Wide(ty, ref bits) => self.lowerer.ty(ty).wide_int(&bits.to_u64_digits()),
            Constant::Address(symbol, offset) => self.address(symbol, offset),
            Constant::Undef(ty) => self.lowerer.ty(ty).undef(),
            Constant::Poison(ty) => self.lowerer.ty(ty).poison(),
            Constant::Zero(ty) => self.lowerer.ty(ty).zero(),
            Constant::Members(ty, ref members) => {
                let members: Vec<Val> = members.iter().map(|member| self.constant(member)).collect();
                self.lowerer.ty(ty).aggregate(&members)
            }
            Constant::Metadata(text, is_wrapped) => {
                let context = &self.lowerer.context;
                let string = context.string(&text);
                context.metadata_value(if is_wrapped { context.node(&[string]) } else { string })
            }
        }
    }

    pub(super) fn address(&mut self, symbol: Symbol, offset: i64) -> Val {
        let global = self.global(symbol, None);
        if offset == 0 {
            return global;
        }
        global.const_offset(self.lowerer.ty(Type::I8), self.lowerer.ty(Type::I64).int(offset as u64))
    }
}
