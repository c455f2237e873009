//! The `printf` family: takes each directive's arguments from the program, and has a library lay out the numbers.

use fish_printf::{Arg, printf_c_locale};

use super::strings::{c_string, write_bytes};
use crate::fold::int::Exact;
use crate::interp::fault::defined;
use crate::interp::{Cause, Datum, External, Machine, Pointer, Stop};
use crate::{FloatKind, Opcode, Type};

/// The greatest width or precision.
const FIELD_LIMIT: u64 = 1 << 24;

/// What follows a format.
pub(super) enum Arguments<'a> {
    /// The arguments of a call, from this one on.
    Passed(&'a External<'a>, usize),
    /// A `va_list`.
    List(Pointer),
}

impl<'a> Arguments<'a> {
    /// Those of `call` whose format is at `index`.
    pub fn after(call: &'a External, index: usize) -> Result<Arguments<'a>, Stop> {
        Ok(if call.name.starts_with('v') {
            Self::List(call.pointer(index + 1)?)
        } else {
            Self::Passed(call, index + 1)
        })
    }

    fn next(&mut self, machine: &mut Machine, ty: Type) -> Result<Datum, Stop> {
        match self {
            Self::Passed(call, index) => {
                *index += 1;
                let (value, passed) = call.arg(*index - 1)?;
                if passed != ty && (passed.is_float() || ty.is_float()) {
                    return Err(Stop::undefined(format!("the format takes {ty}, but is given {passed}")));
                }
                Ok(value.clone())
            }
            Self::List(list) => machine.next_vararg(*list, ty),
        }
    }

    fn bits(&mut self, machine: &mut Machine, ty: Type) -> Result<u64, Stop> {
        Ok(defined(&self.next(machine, ty)?, "a value to print")? as u64)
    }
}

/// A directive, up to its conversion.
struct Directive {
    flags: String,
    width: u64,
    precision: Option<u64>,
    length: String,
}

pub(super) fn to_memory(machine: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
    let (room, index) = match call.name {
        "sprintf" | "vsprintf" => (u64::MAX, 1),
        "snprintf" | "vsnprintf" => (call.bits(1)?, 2),
        _ => return Ok(None),
    };
    let text = format(machine, call.pointer(index)?, Arguments::after(call, index)?)?;
    if room > 0 {
        write_bytes(machine, call.pointer(0)?, &[&text[..text.len().min(room as usize - 1)], &[0]].concat())?;
    }
    Ok(Some(Datum::word(text.len() as u64)))
}

pub(super) fn format(machine: &mut Machine, template: Pointer, mut args: Arguments) -> Result<Vec<u8>, Stop> {
    let template = c_string(machine, template, u64::MAX)?;
    let (mut rest, mut out) = (template.as_slice(), Vec::new());
    while let Some(&byte) = rest.split_off_first() {
        if byte == b'%' {
            let directive = Directive::read(machine, &mut rest, &mut args)?;
            let conversion =
                rest.split_off_first().ok_or_else(|| Stop::undefined("the format ends within a directive"))?;
            out.extend(directive.convert(machine, char::from(*conversion), &mut args)?);
        } else {
            out.push(byte);
        }
    }
    Ok(out)
}

/// Takes the bytes at the start of `rest` that are in `set`.
fn take(rest: &mut &[u8], set: &str) -> String {
    let taken: String = rest.iter().map(|&byte| char::from(byte)).take_while(|&next| set.contains(next)).collect();
    *rest = &rest[taken.len()..];
    taken
}

impl Directive {
    fn read(machine: &mut Machine, rest: &mut &[u8], args: &mut Arguments) -> Result<Directive, Stop> {
        let mut number = |rest: &mut &[u8]| {
            let value = match take(rest, "*0123456789").as_str() {
                "" => 0,
                "*" => i64::from(args.bits(machine, Type::I32)? as i32),
                digits => digits.parse().unwrap_or(i64::MAX),
            };
            let too_wide = || Stop::from(Cause::Limit(format!("a printed field is wider than {FIELD_LIMIT}")));
            (value.unsigned_abs() <= FIELD_LIMIT).then_some(value).ok_or_else(too_wide)
        };
        let mut flags = take(rest, "-+ #0'");
        let width = number(rest)?;
        flags.extend((width < 0).then_some('-'));
        let precision = if take(rest, ".").is_empty() { None } else { u64::try_from(number(rest)?).ok() };
        Ok(Directive { flags, width: width.unsigned_abs(), precision, length: take(rest, "hljztLq") })
    }

    fn convert(mut self, machine: &mut Machine, conversion: char, args: &mut Arguments) -> Result<Vec<u8>, Stop> {
        let width = match self.length.as_str() {
            "hh" => 8,
            "h" => 16,
            "" => 32,
            _ => 64,
        };
        match (conversion, self.length.as_str()) {
            ('%', _) => Ok(vec![b'%']),
            ('c', "") => Ok(self.pad(vec![args.bits(machine, Type::I32)? as u8])),
            ('s', "") => {
                let text = Pointer::of(&args.next(machine, Type::PTR)?)?;
                Ok(self.pad(c_string(machine, text, self.precision.unwrap_or(u64::MAX))?))
            }
            ('p', "") => match args.bits(machine, Type::PTR)? {
                0 => Ok(self.pad(b"(nil)".into())),
                address => Ok(self.pad(format!("{address:#x}").into())),
            },
            ('d' | 'i' | 'u' | 'o' | 'x' | 'X', _) => {
                let bits = i128::from(args.bits(machine, Type::Int(width.max(32)))?).wrap(width);
                let is_signed = matches!(conversion, 'd' | 'i');
                self.flags.retain(|flag| is_signed || !matches!(flag, '+' | ' '));
                self.number(
                    conversion,
                    if is_signed { Arg::SInt(bits.signed(width) as i64, 64) } else { Arg::UInt(bits as u64) },
                )
            }
            ('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', "" | "l") => {
                self.number(conversion, Arg::Float(f64::from_bits(args.bits(machine, Type::F64)?)))
            }
            ('e' | 'E' | 'f' | 'F' | 'g' | 'G', "L") => {
                self.number(conversion, Arg::Float(long_double(machine, args)?))
            }
            _ => Err(self.unknown(conversion)),
        }
    }

    fn unknown(&self, conversion: char) -> Stop {
        Cause::Unsupported(format!("the printf conversion %{}{conversion}", self.length)).into()
    }

    fn number(&self, conversion: char, value: Arg) -> Result<Vec<u8>, Stop> {
        let width = if self.width == 0 { String::new() } else { self.width.to_string() };
        let precision = self.precision.map(|digits| format!(".{digits}")).unwrap_or_default();
        let (directive, mut text) = (format!("%{}{width}{precision}{conversion}", self.flags), String::new());
        printf_c_locale(&mut text, directive.as_str(), &mut [value]).map_err(|_| self.unknown(conversion))?;
        Ok(text.into())
    }

    fn pad(&self, text: Vec<u8>) -> Vec<u8> {
        let spaces = vec![b' '; (self.width as usize).saturating_sub(text.len())];
        if self.flags.contains('-') { [text, spaces] } else { [spaces, text] }.concat()
    }
}

/// The next argument, a `long double`, which can be printed only if a `double` holds it exactly.
fn long_double(machine: &mut Machine, args: &mut Arguments) -> Result<f64, Stop> {
    let ty = Type::Float(FloatKind::F80);
    let value = args.next(machine, ty)?;
    let narrow = machine.cast(Opcode::FpTrunc, &value, ty, Type::F64)?;
    let double = f64::from_bits(defined(&narrow, "a value to print")? as u64);
    if !double.is_nan() && machine.cast(Opcode::FpExt, &narrow, Type::F64, ty)? != value {
        return Err(Cause::Unsupported("a way to print a long double that is not a double".into()).into());
    }
    Ok(double)
}
