//! Parsing types and constants.

use num_bigint::BigUint;
use rustc_apfloat::{Float, ieee};

use super::lexer::Token;
use super::{Parsed, Parser, split_radix};
use crate::text::words::Keyword;
use crate::text::{MAX_INT_BITS, MAX_NESTING, MAX_SIZE, MAX_SPLAT_LANES, MAX_VECTOR_BITS};
use crate::{Constant, FloatKind, Type};

/// The longest decimal for a float, as converting one takes quadratic time.
const MAX_FLOAT_DIGITS: usize = 1000;

impl Parser<'_> {
    pub fn sees_type(&self) -> bool {
        match self.peek() {
            Token::Word(word) => word == "packed" || type_from_word(word).is_some(),
            Token::Mark("[") => matches!(self.peek_at(1), Token::Number(_)),
            token => matches!(token, Token::Mark("<" | "{")),
        }
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.nested_type(0)
    }

    fn nested_type(&mut self, depth: usize) -> Parsed<Type> {
        let start = self.position;
        if depth > MAX_NESTING {
            return Err(self.fault_at(start, format!("types nest at most {MAX_NESTING} deep")));
        }
        let ty = if self.eat("<") {
            let (lanes, lane) = self.sequence(">", depth)?;
            Type::vector(lane, u32::try_from(lanes).unwrap_or(u32::MAX))
        } else if self.eat("[") {
            let (len, element) = self.sequence("]", depth)?;
            Type::array(element, len)
        } else if self.sees("packed") || self.sees("{") {
            let packed = self.eat("packed");
            Type::structure(self.delimited("{", "}", |parser| parser.nested_type(depth + 1))?, packed)
        } else {
            self.eat_word_with(type_from_word).ok_or_else(|| self.expected("a type"))?
        };
        check_type(ty, depth).map_err(|message| self.fault_at(start, message))
    }

    fn sequence(&mut self, close: &str, depth: usize) -> Parsed<(u64, Type)> {
        let len = self.size()?;
        self.expect("x")?;
        let element = self.nested_type(depth + 1)?;
        self.expect(close).map(|()| (len, element))
    }

    /// Reads a constant, whose type may be left out where it is `implied` or self-evident.
    pub fn constant(&mut self, implied: Option<Type>) -> Parsed<Constant> {
        let ty = match (implied, self.peek()) {
            _ if self.sees_type() => self.ty()?,
            (Some(ty), _) => ty,
            (None, Token::Word("true" | "false")) => Type::BOOL,
            (None, Token::Word("null") | Token::Global(_)) => Type::PTR,
            (None, _) => return Err(self.expected("a value, or a constant with its type such as `i32 1`")),
        };
        self.literal(ty)
    }

    pub fn literal(&mut self, ty: Type) -> Parsed<Constant> {
        match ty {
            Type::Void => Err(self.expected("no constant, as none has type void")),
            _ if self.eat("undef") => Ok(Constant::Undef(ty)),
            _ if self.eat("poison") => Ok(Constant::Poison(ty)),
            Type::Metadata => {
                let is_tuple = self.eat("(");
                let text = self.name()?;
                is_tuple.then(|| self.expect(")")).transpose().map(|_| Constant::Metadata(text, is_tuple))
            }
            Type::Vector(lane, lanes @ ..=MAX_SPLAT_LANES) if !self.sees("(") => {
                Ok(Constant::splat(self.literal(*lane)?, lanes))
            }
            Type::Vector(..) => self.members(ty),
            _ if self.eat("zero") => Ok(Constant::zero(ty)),
            Type::Array(_) | Type::Struct(_) => self.members(ty),
            Type::BOOL if self.eat("true") => Ok(Constant::bool(true)),
            Type::BOOL if self.eat("false") => Ok(Constant::bool(false)),
            Type::Ptr(_) if self.eat("null") => Ok(Constant::zero(ty)),
            Type::PTR if matches!(self.peek(), Token::Global(_)) => {
                self.address().map(|(symbol, offset)| Constant::Address(symbol, offset))
            }
            Type::Float(kind) if !matches!(self.peek(), Token::Number(digits) if digits.starts_with("0x")) => {
                self.decimal_float(kind).map(|bits| Constant::Bits(ty, bits))
            }
            Type::Int(_) | Type::Float(_) | Type::Ptr(_) => self.bits(ty),
        }
    }

    fn members(&mut self, ty: Type) -> Parsed<Constant> {
        let wrong_count = |parser: &Self| parser.refuse(format!("{ty} has {} members", ty.member_count()));
        let mut types = (0..).map_while(|index| ty.member(index));
        let members = self.list(|parser| parser.literal(types.next().ok_or_else(|| wrong_count(parser))?.0))?;
        if types.next().is_some() { Err(wrong_count(self)) } else { Ok(Constant::members(ty, members)) }
    }

    /// Reads a number that fits the bits of the scalar `ty`, as signed or as unsigned.
    fn bits(&mut self, ty: Type) -> Parsed<Constant> {
        let is_negative = self.eat("-");
        let (digits, radix) = split_radix(self.digits()?);
        let width = ty.bits();
        let could_fit = digits.trim_start_matches('0').len() as u64 <= width;
        let magnitude = could_fit.then(|| BigUint::parse_bytes(digits.as_bytes(), radix)).flatten();
        let limit = BigUint::from(1u8) << width;
        let bits = match magnitude {
            Some(magnitude) if !is_negative && magnitude < limit => magnitude,
            Some(magnitude) if is_negative && magnitude <= &limit >> 1 => (&limit - magnitude) % limit,
            _ => return Err(self.refuse(format!("expected a whole number that fits {ty}"))),
        };
        Ok(match u128::try_from(&bits) {
            Ok(bits) if width <= 128 => Constant::Bits(ty, bits),
            _ => Constant::Wide(ty, bits.into()),
        })
    }

    fn decimal_float(&mut self, kind: FloatKind) -> Parsed<u128> {
        let is_negative = self.eat("-");
        let text = self.eat_word_with(|word| matches!(word, "inf" | "nan").then_some(word));
        let text = text.map_or_else(|| self.digits(), Ok)?;
        let convert = match kind {
            FloatKind::F16 => float_bits::<ieee::Half>,
            FloatKind::Bf16 => float_bits::<ieee::BFloat>,
            FloatKind::F32 => float_bits::<ieee::Single>,
            FloatKind::F64 => float_bits::<ieee::Double>,
            FloatKind::F80 => float_bits::<ieee::X87DoubleExtended>,
            FloatKind::F128 => float_bits::<ieee::Quad>,
        };
        let is_decimal = text.len() <= MAX_FLOAT_DIGITS && text.parse::<f64>().is_ok();
        let bits =
            is_decimal.then(|| convert(text)).flatten().ok_or_else(|| self.refuse("expected a decimal number"))?;
        Ok(bits | u128::from(is_negative) << (kind.bits() - 1))
    }
}

fn float_bits<F: Float>(text: &str) -> Option<u128> {
    text.parse().ok().map(F::to_bits)
}

fn type_from_word(word: &str) -> Option<Type> {
    let number_after = |prefix| word.strip_prefix(prefix)?.parse().ok();
    match word {
        "void" => Some(Type::Void),
        "metadata" => Some(Type::Metadata),
        "ptr" => Some(Type::PTR),
        _ => (number_after("i").map(Type::Int))
            .or_else(|| number_after("ptr").map(Type::Ptr))
            .or_else(|| FloatKind::from_word(word).map(Type::Float)),
    }
}

fn check_type(ty: Type, depth: usize) -> Result<Type, String> {
    match ty {
        Type::Void | Type::Metadata if depth > 0 => Err(format!("no member can have type {ty}")),
        Type::Int(bits) if !(1..=MAX_INT_BITS).contains(&bits) => {
            Err(format!("an integer has from 1 to {MAX_INT_BITS} bits"))
        }
        Type::Vector(lane, _) if lane.is_aggregate() || lane.lanes().is_some() => {
            Err("a lane is an integer, a float or a pointer".into())
        }
        Type::Vector(..) if !(1..=MAX_VECTOR_BITS).contains(&ty.bits()) => {
            Err(format!("a vector has from 1 to {MAX_VECTOR_BITS} bits"))
        }
        _ if ty.size() > MAX_SIZE => Err(format!("a type has at most {MAX_SIZE} bytes")),
        _ => Ok(ty),
    }
}
