//! Linking a program object with shared libraries alone, into a position-independent executable.
//!
//! Starting the system's linker takes longer than most short programs run. With one input that was made here, there is
//! little to do: lay the sections out, and tell the loader about imports, exports and addresses.

mod dynamic;
mod headers;
mod layout;
mod symbols;

use object::elf::*;

use super::Linked;
use super::imports::{Imports, section_bound};
use super::object::{Object, Place, Target};
use dynamic::Dynamic;
use layout::Layout;

/// The executable, unless `object` has a relocation that needs the system's linker.
pub(super) fn link<'a>(mut object: Object<'a>, imports: &Imports) -> Option<Linked<'a>> {
    define_section_bounds(&mut object);
    add_thread_offsets(&mut object);
    if !can_link(&object) {
        return None;
    }
    let dynamic = Dynamic::reserve(&mut object, imports);
    let layout = Layout::new(&object, headers::SIZE);
    apply_distances(&mut object, &layout);
    dynamic.fill(&mut object, &layout);
    let (start, end) = headers::build(&object, &layout);
    let mut pieces = vec![(0, start.into())];
    for &index in &layout.order {
        let own = std::mem::take(&mut object.sections[index].pieces);
        pieces.extend(own.into_iter().map(|(start, piece)| (layout.offsets[index] + start, piece)));
    }
    pieces.push((layout.file_size, end.into()));
    Some(Linked { pieces })
}

fn define_section_bounds(object: &mut Object) {
    for name in object.names.iter_mut().filter(|name| name.place.is_none()) {
        if let Some((wanted, is_end)) = section_bound(&name.text)
            && let Some((section, _, contents)) = object.sections.get_full(wanted)
        {
            (name.place, name.binding) =
                (Some(Place { section, offset: if is_end { contents.size } else { 0 } }), STB_LOCAL);
        }
    }
}

/// Gives each instruction that loads a distance from the thread pointer a word to load, which the loader fills in.
fn add_thread_offsets(object: &mut Object) {
    let (text, words) = (object.section(".text", 0, 0), object.section(".got", SHT_PROGBITS, SHF_WRITE));
    let mut relocations = std::mem::take(&mut object.sections[text].relocations);
    for load in relocations.iter_mut().filter(|relocation| relocation.kind == R_X86_64_GOTTPOFF) {
        let word = object.append(words, &[0; 8], 8);
        object.relocate(word, R_X86_64_TPOFF64, load.target, 0);
        (load.kind, load.target) = (R_X86_64_PC32, Target::Place(word));
    }
    object.sections[text].relocations = relocations;
}

fn can_link(object: &Object) -> bool {
    let mut relocations = object.sections.values().flat_map(|section| &section.relocations);
    object.sections.len() < usize::from(SHN_LORESERVE) / 2
        && relocations.all(|relocation| match relocation.kind {
            R_X86_64_64 | R_X86_64_TPOFF64 => true,
            R_X86_64_PC32 | R_X86_64_PLT32 | R_X86_64_PC64 => object.place_of(relocation.target).is_some(),
            _ => false,
        })
}

/// Fills in the relocations that do not depend on where the executable is loaded.
fn apply_distances(object: &mut Object, layout: &Layout) {
    for section in 0..object.sections.len() {
        let relocations = std::mem::take(&mut object.sections[section].relocations);
        for relocation in relocations.iter().filter(|relocation| !dynamic::is_for_loader(relocation)) {
            let to = layout.address(object.place_of(relocation.target).expect("that has been checked"));
            let from = layout.address(Place { section, offset: relocation.offset });
            let distance = to.wrapping_add_signed(relocation.addend).wrapping_sub(from).to_le_bytes();
            let width = if relocation.kind == R_X86_64_PC64 { 8 } else { 4 };
            object.sections[section].overwrite(relocation.offset, &distance[..width]);
        }
        object.sections[section].relocations = relocations;
    }
}
