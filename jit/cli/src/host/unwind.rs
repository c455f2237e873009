//! Finding the unwind table of compiled code by binary search.
//!
//! libgcc would search the objects one after another, under a lock, so that each throw got slower with every function
//! that was compiled. Its look-up and its registration are interposed here.

use std::ffi::{CStr, c_void};
use std::sync::{LazyLock, OnceLock};

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};

use super::heap;

/// One function's frame description.
#[derive(Clone, Copy)]
struct Description {
    start: usize,
    end: usize,
    address: usize,
}

/// By rising start. It only grows, so it can be read without a lock, even in a signal handler.
static DESCRIPTIONS: boxcar::Vec<Description> = boxcar::Vec::new();

/// libgcc's `struct dwarf_eh_bases`.
#[repr(C)]
struct Bases {
    text: usize,
    data: usize,
    function: usize,
}

/// libgcc's own version of a function that is interposed here.
fn original(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) as usize }
}

static FIND: LazyLock<usize> = LazyLock::new(|| original(c"_Unwind_Find_FDE"));

#[unsafe(no_mangle)]
unsafe extern "C" fn _Unwind_Find_FDE(pc: usize, bases: *mut Bases) -> usize {
    let (mut low, mut high) = (0, DESCRIPTIONS.count());
    while low < high {
        let middle = low.midpoint(high);
        match DESCRIPTIONS.get(middle) {
            Some(found) if pc >= found.end => low = middle + 1,
            Some(found) if pc >= found.start => {
                // SAFETY: the unwinder gives a place for the bases.
                unsafe { bases.write(Bases { text: 0, data: 0, function: found.start }) };
                return found.address;
            }
            _ => high = middle,
        }
    }
    // SAFETY: the original has this function's type and contract.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize, *mut Bases) -> usize>(*FIND)(pc, bases) }
}

/// Takes the tables that ORC registers, one object at a time, and leaves any others to libgcc.
#[unsafe(no_mangle)]
unsafe extern "C" fn __register_frame(table: *const c_void) {
    static REGISTER: OnceLock<usize> = OnceLock::new();
    let is_from_engine = heap::use_private(true);
    // Asking the loader now keeps that out of the first throw.
    LazyLock::force(&FIND);
    // SAFETY: the caller gives a table that stays valid.
    let descriptions = is_from_engine.then(|| unsafe { parse(table.cast()) }).flatten();
    heap::use_private(is_from_engine);

    let end = DESCRIPTIONS.count().checked_sub(1).map_or(0, |last| DESCRIPTIONS[last].end);
    match descriptions.filter(|new| new.first().is_none_or(|first| first.start >= end)) {
        Some(descriptions) => descriptions.into_iter().for_each(|description| _ = DESCRIPTIONS.push(description)),
        None => {
            let register = *REGISTER.get_or_init(|| original(c"__register_frame"));
            // SAFETY: the original has this function's type and contract.
            unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(*const c_void)>(register)(table) }
        }
    }
}

/// The descriptions in a table, by rising start. `table` must be a list of records that ends with a length of zero.
unsafe fn parse(table: *const u8) -> Option<Vec<Description>> {
    let mut size = 0;
    // SAFETY: the caller's promise.
    while let length @ 1.. = unsafe { table.add(size).cast::<u32>().read_unaligned() } {
        size += 4 + length as usize;
    }
    // SAFETY: these are the records that were just walked.
    let frames = EhFrame::new(unsafe { std::slice::from_raw_parts(table, size) }, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(table as u64);
    let (mut entries, mut descriptions) = (frames.entries(&bases), Vec::new());
    while let Some(entry) = entries.next().ok()? {
        if let CieOrFde::Fde(partial) = entry {
            let entry = partial.parse(EhFrame::cie_from_offset).ok()?;
            let [start, end] = [entry.initial_address(), entry.end_address()].map(|address| address as usize);
            descriptions.push(Description { start, end, address: table as usize + entry.offset() });
        }
    }
    descriptions.sort_by_key(|description| description.start);
    Some(descriptions)
}
