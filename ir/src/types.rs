//! Types, and their layout on x86-64 Linux.

use crate::{Align, Intern};

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// No value.
    Void,
    /// An integer of that many bits.
    Int(u32),
    /// A floating-point number.
    Float(FloatKind),
    /// A pointer into that address space.
    Ptr(u32),
    /// That many lanes of an integer, float or pointer type.
    Vector(Intern<Type>, u32),
    /// An array.
    Array(Intern<ArrayType>),
    /// A structure.
    Struct(Intern<StructType>),
    /// The type of [`Constant::Metadata`](crate::Constant::Metadata), which only intrinsics take.
    Metadata,
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    /// IEEE half precision.
    F16,
    /// The upper half of an `F32`.
    Bf16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
    /// x87 extended precision.
    F80,
    /// IEEE quadruple precision.
    F128,
}

impl FloatKind {
    /// The width of the format.
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::F80 => 80,
            Self::F128 => 128,
        }
    }
}

/// The shape of an array.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    /// The type of each element.
    pub element: Type,
    /// The number of elements.
    pub len: u64,
    size: u64,
    align: Align,
}

/// The fields and layout of a structure.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    /// The type of each field.
    pub fields: Vec<Type>,
    /// The byte offset of each field.
    pub offsets: Vec<u64>,
    /// Whether fields follow one another without padding.
    pub packed: bool,
    size: u64,
    align: Align,
}

impl Type {
    /// A truth value.
    pub const BOOL: Type = Type::Int(1);
    /// An 8-bit integer.
    pub const I8: Type = Type::Int(8);
    /// A 16-bit integer.
    pub const I16: Type = Type::Int(16);
    /// A 32-bit integer.
    pub const I32: Type = Type::Int(32);
    /// A 64-bit integer.
    pub const I64: Type = Type::Int(64);
    /// A single-precision float.
    pub const F32: Type = Type::Float(FloatKind::F32);
    /// A double-precision float.
    pub const F64: Type = Type::Float(FloatKind::F64);
    /// An ordinary pointer.
    pub const PTR: Type = Type::Ptr(0);

    /// A vector of `lanes` values of type `lane`.
    pub fn vector(lane: Type, lanes: u32) -> Type {
        Type::Vector(Intern::new(lane), lanes)
    }

    /// An array of `len` values of type `element`.
    pub fn array(element: Type, len: u64) -> Type {
        let (size, align) = (element.size().saturating_mul(len), element.align());
        Type::Array(Intern::new(ArrayType { element, len, size, align }))
    }

    /// A structure laid out as C would, or without padding if `packed`.
    pub fn structure(fields: Vec<Type>, packed: bool) -> Type {
        let (mut end, mut align) = (0, Align::BYTE);
        let mut offsets = Vec::with_capacity(fields.len());
        for field in &fields {
            let field_align = if packed { Align::BYTE } else { field.align() };
            let offset = field_align.round_up(end);
            offsets.push(offset);
            end = offset.saturating_add(field.size());
            align = align.max(field_align);
        }
        Type::Struct(Intern::new(StructType { fields, offsets, packed, size: align.round_up(end), align }))
    }

    /// What an unwind edge carries: the exception object and the selector of the clause that matched.
    pub fn exception() -> Type {
        Type::structure(vec![Type::PTR, Type::I32], false)
    }

    /// The lane type of a vector; any other type itself.
    #[inline]
    pub fn lane(self) -> Type {
        if let Type::Vector(lane, _) = self { *lane } else { self }
    }

    /// The number of lanes, if this is a vector.
    #[inline]
    pub fn lanes(self) -> Option<u32> {
        if let Type::Vector(_, lanes) = self { Some(lanes) } else { None }
    }

    /// `lane`, as a vector of the same length if this is a vector.
    #[inline]
    pub fn with_lane(self, lane: Type) -> Type {
        self.lanes().map_or(lane, |lanes| Type::vector(lane, lanes))
    }

    /// The width, if this is a scalar integer.
    #[inline]
    pub fn int_bits(self) -> Option<u32> {
        if let Type::Int(bits) = self { Some(bits) } else { None }
    }

    /// Whether this is a scalar integer.
    #[inline]
    pub fn is_int(self) -> bool {
        matches!(self, Type::Int(_))
    }

    /// Whether this is a scalar float.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Type::Float(_))
    }

    /// Whether this is a scalar pointer.
    #[inline]
    pub fn is_ptr(self) -> bool {
        matches!(self, Type::Ptr(_))
    }

    /// Whether this is an array or a structure.
    pub fn is_aggregate(self) -> bool {
        matches!(self, Type::Array(_) | Type::Struct(_))
    }

    /// The number of lanes, elements or fields; zero for a scalar.
    #[inline]
    pub fn member_count(self) -> u64 {
        match self {
            Type::Vector(_, lanes) => lanes.into(),
            Type::Array(array) => array.len,
            Type::Struct(structure) => structure.fields.len() as u64,
            _ => 0,
        }
    }

    /// The type and byte offset of a lane, element or field. Lanes narrower than a byte share offsets.
    #[inline]
    pub fn member(self, index: u64) -> Option<(Type, u64)> {
        match self {
            _ if index >= self.member_count() => None,
            Type::Vector(lane, _) => Some((*lane, index * lane.bits() / 8)),
            Type::Array(array) => Some((array.element, index.wrapping_mul(array.element.size()))),
            Type::Struct(structure) => Some((structure.fields[index as usize], structure.offsets[index as usize])),
            _ => None,
        }
    }

    /// The number of bits in a value.
    pub fn bits(self) -> u64 {
        match self {
            Type::Void | Type::Metadata => 0,
            Type::Int(bits) => bits.into(),
            Type::Float(kind) => kind.bits().into(),
            // The address spaces of `__ptr32`.
            Type::Ptr(270 | 271) => 32,
            Type::Ptr(_) => 64,
            Type::Vector(lane, lanes) => lane.bits() * u64::from(lanes),
            Type::Array(_) | Type::Struct(_) => self.size().saturating_mul(8),
        }
    }

    /// The number of bytes that a load or store touches.
    pub fn store_size(self) -> u64 {
        self.bits().div_ceil(8)
    }

    /// The distance in bytes between neighbours in an array.
    pub fn size(self) -> u64 {
        match self {
            Type::Array(array) => array.size,
            Type::Struct(structure) => structure.size,
            _ => self.align().round_up(self.store_size()),
        }
    }

    /// The alignment that the ABI gives the type.
    pub fn align(self) -> Align {
        match self {
            Type::Array(array) => array.align,
            Type::Struct(structure) => structure.align,
            Type::Vector(..) => Align::new(self.store_size()),
            _ => Align::new(self.store_size().min(16)),
        }
    }
}
