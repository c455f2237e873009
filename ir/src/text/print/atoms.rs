//! Printing what stands inside a line: types, constants, names and attributes.

use std::cell::RefCell;
use std::fmt::{self, Write};

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::text::MAX_SPLAT_LANES;
use crate::text::words::{Keyword, flag_words, is_name_byte};
use crate::{
    Align, Attrs, Constant, Convention, Intern, Memory, Module, Param, Pointee, Signature, Symbol, TbaaType, Type,
};

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Void => f.write_str("void"),
            Type::Metadata => f.write_str("metadata"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(kind) => f.write_str(&kind.word()),
            Type::Ptr(0) => f.write_str("ptr"),
            Type::Ptr(space) => write!(f, "ptr{space}"),
            Type::Vector(lane, lanes) => write!(f, "<{lanes} x {lane}>"),
            Type::Array(array) => write!(f, "[{} x {}]", array.len, array.element),
            Type::Struct(structure) => {
                let fields = commas(structure.fields.iter().map(Type::to_string));
                write!(f, "{}{{{fields}}}", if structure.packed { "packed " } else { "" })
            }
        }
    }
}

/// What is shared by all that is printed of one module.
pub struct Printer<'a> {
    module: Option<&'a Module>,
    tbaa_numbers: RefCell<FxHashMap<Intern<TbaaType>, usize>>,
    tbaa_definitions: RefCell<String>,
}

impl<'a> Printer<'a> {
    pub fn new(module: Option<&'a Module>) -> Self {
        Printer { module, tbaa_numbers: RefCell::default(), tbaa_definitions: RefCell::default() }
    }

    pub fn symbol(&self, symbol: Symbol) -> String {
        match self.module.filter(|module| symbol.index() < module.symbols().len()).map(|module| &module[symbol].name) {
            Some(name) if !name.is_empty() && name.bytes().all(is_name_byte) => format!("@{name}"),
            Some(name) => format!("@{}", quoted(name)),
            None => format!("@{symbol}"),
        }
    }

    /// A constant, with its type unless that is the `implied` one.
    pub fn constant(&self, constant: &Constant, implied: Option<Type>) -> String {
        let (ty, literal) = (constant.ty(), self.literal(constant));
        let is_self_evident = matches!(constant, Constant::Bits(Type::BOOL, _) | Constant::Bits(Type::PTR, 0))
            || matches!(constant, Constant::Address(..));
        if implied.map_or(is_self_evident, |implied| implied == ty) { literal } else { format!("{ty} {literal}") }
    }

    fn literal(&self, constant: &Constant) -> String {
        match constant {
            &Constant::Bits(ty, bits) => scalar(ty, bits),
            Constant::Wide(_, value) => format!("{:#x}", **value),
            &Constant::Address(symbol, bytes) => self.symbol(symbol) + &offset(bytes),
            Constant::Undef(_) => "undef".into(),
            Constant::Poison(_) => "poison".into(),
            Constant::Zero(_) => "zero".into(),
            Constant::Members(Type::Vector(_, ..=MAX_SPLAT_LANES), lanes) if is_splat(lanes) => self.literal(&lanes[0]),
            Constant::Members(_, members) => list(members.iter().map(|member| self.literal(member))),
            Constant::Metadata(text, false) => quoted(text.as_str()),
            Constant::Metadata(text, true) => list([quoted(text.as_str())]),
        }
    }

    /// The name of a TBAA type. Its definition, after those of its fields, waits to be taken.
    pub fn tbaa_type(&self, root: Intern<TbaaType>) -> String {
        let mut numbers = self.tbaa_numbers.borrow_mut();
        let mut pending = vec![(root, false)];
        while let Some((ty, has_fields_numbered)) = pending.pop() {
            let number = numbers.len();
            if has_fields_numbered {
                let fields = list(ty.fields.iter().map(|(offset, field)| format!("{offset}: !{}", numbers[field])));
                let _ = writeln!(self.tbaa_definitions.borrow_mut(), "!{number} = tbaa {} {fields}", quoted(&*ty.name));
                numbers.insert(ty, number);
            } else if !numbers.contains_key(&ty) {
                pending.push((ty, true));
                pending.extend(ty.fields.iter().rev().map(|&(_, field)| (field, false)));
            }
        }
        format!("!{}", numbers[&root])
    }

    pub fn take_tbaa_definitions(&self) -> String {
        self.tbaa_definitions.take()
    }
}

fn is_splat(lanes: &[Constant]) -> bool {
    matches!(lanes.first(), Some(Constant::Bits(..))) && lanes.iter().all(|lane| *lane == lanes[0])
}

pub fn scalar(ty: Type, bits: u128) -> String {
    let fits = bits.unbounded_shr(ty.bits() as u32) == 0;
    match ty {
        Type::BOOL if fits => (bits == 1).to_string(),
        Type::Int(width @ 2..=128) if fits => ((bits as i128) << (128 - width) >> (128 - width)).to_string(),
        Type::F32 if f32::from_bits(bits as u32).is_finite() => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 if f64::from_bits(bits as u64).is_finite() => format!("{:?}", f64::from_bits(bits as u64)),
        Type::Ptr(_) if bits == 0 => "null".into(),
        _ => format!("{bits:#x}"),
    }
}

/// The shortest decimal that reads back as `value`.
pub fn real(value: impl fmt::Debug) -> String {
    format!("{value:?}").trim_end_matches(".0").into()
}

pub fn offset(bytes: i64) -> String {
    match bytes {
        0 => String::new(),
        1.. => format!(" + {bytes}"),
        _ => format!(" - {}", bytes.unsigned_abs()),
    }
}

pub fn quoted(text: impl AsRef<[u8]>) -> String {
    format!("\"{}\"", text.as_ref().escape_ascii())
}

pub fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("({})", commas(items))
}

/// Each of `words` after a space.
pub fn spaced(words: impl IntoIterator<Item = String>) -> String {
    words.into_iter().fold(String::new(), |text, word| text + " " + &word)
}

pub fn annotations(items: impl IntoIterator<Item = String>) -> String {
    let items = commas(items);
    if items.is_empty() { items } else { format!(" [{items}]") }
}

pub fn align(align: Align, implied: Align) -> Option<String> {
    (align != implied).then(|| format!("align {}", align.bytes()))
}

fn param_attributes(param: &Param) -> String {
    let align = param.align.map(|align| format!("align {}", align.bytes()));
    let dereferenceable = (param.dereferenceable != 0).then(|| format!("dereferenceable {}", param.dereferenceable));
    let pointee = param.pointee.map(|pointee| match pointee {
        Pointee::ByVal(ty) => format!("byval({ty})"),
        Pointee::StructReturn(ty) => format!("sret({ty})"),
        Pointee::Element(ty) => format!("element({ty})"),
    });
    spaced(flag_words(param.flags).chain(align).chain(dereferenceable).chain(pointee))
}

/// The parameters or arguments `items` with their attributes, then the result and the function's attributes.
pub fn signature(mut items: Vec<String>, signature: &Signature, attrs: &Attrs) -> String {
    items.iter_mut().zip(&signature.params).for_each(|(item, param)| *item += &param_attributes(param));
    if let Some(fixed) = signature.variadic {
        items.insert(items.len().min(fixed as usize), "...".into());
    }
    let result = Some(&signature.result).filter(|&&result| result != Param::new(Type::Void));
    let result = result.map(|result| format!("-> {}{}", result.ty, param_attributes(result)));
    let convention = (signature.convention != Convention::C).then(|| format!("cc {}", signature.convention.0));
    let memory = (attrs.memory != Memory::all()).then(|| format!("memory{}", list(flag_words(attrs.memory))));
    let settings = attrs.settings.iter().map(|(key, value)| format!("{}={}", quoted(&**key), quoted(&**value)));
    list(items)
        + &spaced(result.into_iter().chain(convention).chain(flag_words(attrs.flags)).chain(memory).chain(settings))
}
