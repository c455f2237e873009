//! The `mem` and `str` families, and reading numbers from text. Each reads no further than it must.

use crate::interp::{Byte, Datum, External, Machine, Pointer, Stop};
use crate::{Align, Type};

fn known(byte: Byte) -> Result<u8, Stop> {
    byte.defined().ok_or_else(|| Stop::undefined("the C library is given a byte that is undef or poison"))
}

fn byte_at(machine: &mut Machine, text: Pointer, index: u64) -> Result<u8, Stop> {
    known(machine.read(text.plus(index), 1)?[0])
}

pub(super) fn defined_bytes(machine: &mut Machine, from: Pointer, size: u64) -> Result<Vec<u8>, Stop> {
    machine.read(from, size)?.iter().copied().map(known).collect()
}

pub(super) fn write_bytes(machine: &mut Machine, to: Pointer, bytes: &[u8]) -> Result<(), Stop> {
    machine.write(to, bytes.len() as u64)?.iter_mut().zip(bytes).for_each(|(byte, &bits)| *byte = Byte::new(bits));
    Ok(())
}

/// The index of the first byte for which `stops` holds; `limit` if none before that does.
fn scan(machine: &mut Machine, text: Pointer, limit: u64, mut stops: impl FnMut(u8) -> bool) -> Result<u64, Stop> {
    let mut index = 0;
    while index < limit && !stops(byte_at(machine, text, index)?) {
        index += 1;
    }
    Ok(index)
}

/// The bytes before the first zero, and at most `limit` of them.
pub(super) fn c_string(machine: &mut Machine, text: Pointer, limit: u64) -> Result<Vec<u8>, Stop> {
    let length = scan(machine, text, limit, |byte| byte == 0)?;
    defined_bytes(machine, text, length)
}

/// The difference of the first bytes that differ, among the first `limit`.
fn difference(machine: &mut Machine, call: &External, limit: u64, ends_at_zero: bool) -> Result<Datum, Stop> {
    let (left, right) = (call.pointer(0)?, call.pointer(1)?);
    for index in 0..limit {
        let (a, b) = (byte_at(machine, left, index)?, byte_at(machine, right, index)?);
        if a != b || a == 0 && ends_at_zero {
            return Ok(Datum::word(u64::from(a).wrapping_sub(b.into())));
        }
    }
    Ok(Datum::word(0))
}

fn found(text: Pointer, index: Option<u64>) -> Datum {
    index.map_or(Pointer::NULL, |index| text.plus(index)).into()
}

pub(super) fn memory(machine: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
    Ok(Some(match call.name {
        "memcpy" | "memmove" | "mempcpy" => {
            machine.copy(call.pointer(0)?, call.pointer(1)?, call.bits(2)?, call.name == "memmove")?;
            call.pointer(0)?.plus(if call.name == "mempcpy" { call.bits(2)? } else { 0 }).into()
        }
        "memset" => {
            machine.write(call.pointer(0)?, call.bits(2)?)?.fill(Byte::new(call.bits(1)? as u8));
            call.pointer(0)?.into()
        }
        "memcmp" | "bcmp" => difference(machine, call, call.bits(2)?, false)?,
        "memchr" => {
            let (text, wanted, size) = (call.pointer(0)?, call.bits(1)? as u8, call.bits(2)?);
            found(text, Some(scan(machine, text, size, |byte| byte == wanted)?).filter(|&index| index < size))
        }
        _ => return Ok(None),
    }))
}

pub(super) fn text(machine: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
    let whole = |machine: &mut Machine, index| c_string(machine, call.pointer(index)?, u64::MAX);
    Ok(Some(match call.name {
        "strlen" => Datum::word(whole(machine, 0)?.len() as u64),
        "strnlen" => Datum::word(scan(machine, call.pointer(0)?, call.bits(1)?, |byte| byte == 0)?),
        "strcmp" => difference(machine, call, u64::MAX, true)?,
        "strncmp" => difference(machine, call, call.bits(2)?, true)?,
        "strcpy" | "stpcpy" | "strcat" | "strncat" => {
            let start = if call.name.ends_with("cat") { whole(machine, 0)?.len() } else { 0 };
            let limit = if call.name == "strncat" { call.bits(2)? } else { u64::MAX };
            let source = c_string(machine, call.pointer(1)?, limit)?;
            write_bytes(machine, call.pointer(0)?.plus(start as u64), &[&source[..], &[0]].concat())?;
            call.pointer(0)?.plus(if call.name == "stpcpy" { source.len() as u64 } else { 0 }).into()
        }
        "strncpy" => {
            let source = c_string(machine, call.pointer(1)?, call.bits(2)?)?;
            machine.write(call.pointer(0)?, call.bits(2)?)?.fill(Byte::new(0));
            write_bytes(machine, call.pointer(0)?, &source)?;
            call.pointer(0)?.into()
        }
        "strchr" => {
            let (text, wanted) = (call.pointer(0)?, call.bits(1)? as u8);
            let index = scan(machine, text, u64::MAX, |byte| byte == wanted || byte == 0)?;
            found(text, (byte_at(machine, text, index)? == wanted).then_some(index))
        }
        "strrchr" => {
            let (text, wanted) = ([whole(machine, 0)?, vec![0]].concat(), call.bits(1)? as u8);
            found(call.pointer(0)?, text.iter().rposition(|&byte| byte == wanted).map(|index| index as u64))
        }
        "strstr" => {
            let (text, wanted) = (whole(machine, 0)?, whole(machine, 1)?);
            found(call.pointer(0)?, (0..=text.len() as u64).find(|&index| text[index as usize..].starts_with(&wanted)))
        }
        "strspn" | "strcspn" | "strpbrk" => {
            let (text, set, stops_within) = (call.pointer(0)?, whole(machine, 1)?, call.name != "strspn");
            let index = scan(machine, text, u64::MAX, |byte| byte == 0 || set.contains(&byte) == stops_within)?;
            match call.name {
                "strpbrk" => found(text, (byte_at(machine, text, index)? != 0).then_some(index)),
                _ => Datum::word(index),
            }
        }
        _ => return Ok(None),
    }))
}

pub(super) fn numbers(machine: &mut Machine, call: &External) -> Result<Option<Datum>, Stop> {
    let name = call.name.strip_prefix("__isoc23_").unwrap_or(call.name);
    let (end, radix) = match name {
        "abs" => return Ok(Some(Datum::word((call.bits(0)? as i32).unsigned_abs().into()))),
        "labs" | "llabs" => return Ok(Some(Datum::word((call.bits(0)? as i64).unsigned_abs()))),
        "atoi" | "atol" | "atoll" => (Pointer::NULL, 10),
        "strtol" | "strtoll" | "strtoul" | "strtoull" => (call.pointer(1)?, call.bits(2)? as u32),
        _ => return Ok(None),
    };
    let (value, length) = read_integer(machine, call.pointer(0)?, radix)?;
    if !end.is_null() {
        machine.store(end, &call.pointer(0)?.plus(length).into(), Type::PTR, Align::BYTE)?;
    }
    let clamped = match name.starts_with("strtou") {
        true if value.unsigned_abs() > u64::MAX.into() => u64::MAX,
        true => value as u64,
        false => value.clamp(i64::MIN.into(), i64::MAX.into()) as u64,
    };
    Ok(Some(Datum::word(clamped)))
}

/// The number at the start of `text` as `strtol` reads it, saturated, and how many bytes it takes.
fn read_integer(machine: &mut Machine, text: Pointer, radix: u32) -> Result<(i128, u64), Stop> {
    let mut start = scan(machine, text, u64::MAX, |byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
    let sign = byte_at(machine, text, start)?;
    start += u64::from(matches!(sign, b'+' | b'-'));
    let has_zero = byte_at(machine, text, start)? == b'0';
    let has_x = has_zero && byte_at(machine, text, start + 1)?.eq_ignore_ascii_case(&b'x');
    let radix = match radix {
        0 | 16 if has_x && byte_at(machine, text, start + 2)?.is_ascii_hexdigit() => {
            start += 2;
            16
        }
        0 if has_zero => 8,
        0 => 10,
        2..=36 => radix,
        _ => return Ok((0, 0)),
    };
    let mut value = 0i128;
    let digits = scan(machine, text.plus(start), u64::MAX, |byte| {
        let digit = char::from(byte).to_digit(radix);
        value = digit.map_or(value, |digit| value.saturating_mul(radix.into()).saturating_add(digit.into()));
        digit.is_none()
    })?;
    Ok((if sign == b'-' { -value } else { value }, if digits == 0 { 0 } else { start + digits }))
}
