//! The program's variables, constructors and destructors, in the sections that a compiler would give them.

use std::borrow::Cow;

use object::elf::*;
use samovar_ir::{Data, Declaration, Definition, EntityRef, Relocation, Symbol, SymbolFlags, SymbolKind};

use super::object::{Object, Place, Target};
use crate::image::is_large;
use crate::link::{Link, Origin, Phase};
use crate::{Error, Result};

/// The section flag for data that code does not reach with 32 bits.
pub(super) const SHF_X86_64_LARGE: u32 = 0x1000_0000;
/// The most bytes of other data, which code and the engine's region must be able to reach across.
const MOST_NEAR_BYTES: u64 = 1 << 30;
/// Half of the address space.
const MOST_BYTES: u64 = 1 << 46;

/// An address in a variable, which can be relocated once every symbol has its place.
pub(super) struct Reference {
    pub owner: Symbol,
    pub relocation: Relocation,
}

/// Places and writes every variable, and gives the addresses in them.
pub(super) fn add(object: &mut Object<'_>, link: &Link) -> Result<Vec<Reference>> {
    let mut references = Vec::new();
    for phase in [Phase::Start, Phase::Exit] {
        for initializer in link.initializers(phase, 0) {
            let (symbol, (name, kind)) = (initializer.symbol, initializer.section());
            let section = object.section(name, kind, SHF_WRITE);
            if !initializer.is_array {
                object.append_address(section, Target::Name(symbol.index()), 0);
            } else if link.defines(symbol, SymbolKind::Variable) {
                add_one(object, link, symbol, Some(section), &mut references)?;
            }
        }
    }
    let is_own = |&symbol: &Symbol| link.defines(symbol, SymbolKind::Variable) || link.origin(symbol) == Origin::Common;
    let mut variables: Vec<Symbol> = link.symbols().symbols().filter(is_own).collect();
    // A program may walk a section of its own, and expects the order of its files.
    variables.sort_by_key(
        |&symbol| if let Origin::Unit(unit, local) = link.origin(symbol) { Some((unit, local)) } else { None },
    );
    for symbol in variables {
        if object.names[symbol.index()].place.is_none() {
            add_one(object, link, symbol, None, &mut references)?;
        }
    }
    let near = object.sections.values().filter(|section| !section.has(SHF_X86_64_LARGE | SHF_TLS));
    if near.fold(0u64, |sum, section| sum.saturating_add(section.size)) > MOST_NEAR_BYTES {
        return Err(Error::input(&link.input_names(), "the variables of up to 4 MiB each take more than 1 GiB"));
    }
    Ok(references)
}

/// Adds `symbol` to `array` if that is given, and else to the section that suits it.
fn add_one(
    object: &mut Object<'_>,
    link: &Link,
    symbol: Symbol,
    array: Option<usize>,
    references: &mut Vec<Reference>,
) -> Result<()> {
    let variable = &link.symbols()[symbol];
    let Some(Definition::Variable(mut data)) = link.definition(symbol)? else {
        return Err(Error::input(
            &variable.name,
            "the symbol is declared as a variable, but defined as something else",
        ));
    };
    data.runs.retain(|(_, bytes)| bytes.iter().any(|&byte| byte != 0));
    let section = array.unwrap_or_else(|| {
        let (name, kind, flags) = section_for(variable, &data);
        object.section(name, kind, flags)
    });
    // Padding would put null pointers among an array's functions.
    let align = if array.is_some() { 8 } else { variable.align.bytes() };
    // Distinct variables have distinct addresses, except in a section that the program lays out itself.
    let place = object.reserve(section, variable.size.max(u64::from(variable.section.is_none())), align);
    if object.sections[section].size > MOST_BYTES {
        return Err(Error::input(&variable.name, "the variable does not fit in the address space"));
    }
    write_contents(object, place, &data);
    object.names[symbol.index()].place = Some(place);
    references.extend(data.relocations.into_iter().map(|relocation| Reference { owner: symbol, relocation }));
    Ok(())
}

fn section_for(variable: &Declaration, data: &Data) -> (Cow<'static, str>, u32, u32) {
    let (has_addresses, is_constant) = (!data.relocations.is_empty(), variable.flags.contains(SymbolFlags::CONSTANT));
    let (is_zero, is_thread_local) =
        (data.runs.is_empty() && !has_addresses, variable.flags.contains(SymbolFlags::THREAD_LOCAL));
    if let Some(name) = &variable.section {
        let is_among =
            |family: &str| name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let is_bss = [".bss", ".tbss", ".lbss"].into_iter().any(is_among);
        let kind = if is_bss {
            SHT_NOBITS
        } else if is_among(".note") {
            SHT_NOTE
        } else {
            SHT_PROGBITS
        };
        let flags = match (is_thread_local, is_constant && !has_addresses) {
            (true, _) => SHF_WRITE | SHF_TLS,
            (_, false) => SHF_WRITE,
            _ if is_among(".text") => SHF_EXECINSTR,
            _ => 0,
        };
        // Such a section has no room for other contents.
        if is_zero || !is_bss {
            return (name.clone().into(), kind, flags);
        }
    }
    let (name, kind, flags) = match (is_thread_local, is_large(variable), is_zero, is_constant) {
        (true, _, true, _) => (".tbss", SHT_NOBITS, SHF_WRITE | SHF_TLS),
        (true, ..) => (".tdata", SHT_PROGBITS, SHF_WRITE | SHF_TLS),
        (_, true, _, true) if !has_addresses => (".lrodata", SHT_PROGBITS, SHF_X86_64_LARGE),
        (_, true, true, _) => (".lbss", SHT_NOBITS, SHF_WRITE | SHF_X86_64_LARGE),
        (_, true, _, false) => (".ldata", SHT_PROGBITS, SHF_WRITE | SHF_X86_64_LARGE),
        (.., true) if has_addresses => (".data.rel.ro", SHT_PROGBITS, SHF_WRITE),
        (.., true) => (".rodata", SHT_PROGBITS, 0),
        (.., true, _) => (".bss", SHT_NOBITS, SHF_WRITE),
        _ => (".data", SHT_PROGBITS, SHF_WRITE),
    };
    (name.into(), kind, flags)
}

/// Writes the runs of `data`, and zeroes where its addresses will be.
fn write_contents(object: &mut Object, place: Place, data: &Data) {
    let mut runs = data.runs.iter().peekable();
    let mut written = 0;
    for relocation in &data.relocations {
        while let Some((offset, bytes)) = runs.next_if(|(offset, _)| *offset <= relocation.offset) {
            object.write(place.plus(*offset), bytes);
            written = offset + bytes.len() as u64;
        }
        // An address may lie over a run.
        let (start, end) = (relocation.offset.max(written), relocation.offset + u64::from(relocation.size));
        if start < end {
            object.write(place.plus(start), &[0; 8][..(end - start) as usize]);
        }
    }
    runs.for_each(|(offset, bytes)| object.write(place.plus(*offset), bytes));
}

/// Has the linker fill in `reference`.
pub(super) fn relocate(object: &mut Object, link: &Link, Reference { owner, relocation }: Reference) -> Result<()> {
    let Relocation { offset, size, target, addend, minus } = relocation;
    let refuse = |cause| Err(Error::input(&link.symbols()[owner].name, cause));
    let place_of = |symbol: Symbol| object.names[symbol.index()].place;
    let place = place_of(owner).expect("the variable has been placed").plus(offset);
    if [Some(target), minus].into_iter().flatten().any(|it| object.names[it.index()].kind == STT_TLS) {
        return refuse("it holds the address of a thread-local variable, which has none that all threads share");
    }
    let width = [8, 4, 2, 1].iter().position(|&width| width == size);
    match (minus.map(place_of), place_of(target), width) {
        (Some(Some(base)), Some(to), _) if base.section == to.section => {
            let distance = to.offset.wrapping_add_signed(addend).wrapping_sub(base.offset);
            object.sections[place.section].overwrite(place.offset, &distance.to_le_bytes()[..size.into()]);
        }
        (Some(Some(base)), to, Some(width)) if base.section == place.section => {
            let is_call = to.is_none() && size == 4 && link.symbols()[target].kind == SymbolKind::Function;
            let kind = if is_call {
                R_X86_64_PLT32
            } else {
                [R_X86_64_PC64, R_X86_64_PC32, R_X86_64_PC16, R_X86_64_PC8][width]
            };
            let addend = addend.wrapping_add(place.offset.wrapping_sub(base.offset) as i64);
            object.relocate(place, kind, Target::Name(target.index()), addend);
        }
        (None, _, Some(width)) => {
            let kind = [R_X86_64_64, R_X86_64_32, R_X86_64_16, R_X86_64_8][width];
            object.relocate(place, kind, Target::Name(target.index()), addend);
        }
        _ => return refuse("it holds an expression of addresses that no linker can work out"),
    }
    Ok(())
}
