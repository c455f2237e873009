//! Where ORC puts the sections of objects, and showing those to unwinders and debuggers.
//!
//! ORC tells its allocator only a section's name, so each section goes to it under a number. That also hides
//! `.eh_frame`, which it would register with libgcc, where each table slows down every later throw.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, pod};
use samovar_llvm::SectionMemory;

use super::debugger::Listed;
use super::slab::{Area, Slab};
use super::unwind_index::frames_in;
use crate::{Result, lock};

/// The sections of constants that hold addresses, which a loader makes read-only once it has filled those in.
const RELOCATED_CONSTANTS: [&str; 5] =
    [".data.rel.ro", ".data.DW.ref.", ".init_array", ".fini_array", ".gcc_except_table"];
/// ORC's own sections. The stubs of ifuncs write to the table of addresses that is allocated after them.
const IFUNC_STUBS: &str = ".text.__llvm_IFuncStubs";
const ADDRESS_TABLE: &str = ".got";

pub(super) struct Sections {
    slab: Arc<Slab>,
    /// The objects that ORC has been given since all were linked.
    objects: Mutex<Vec<Option<Pending>>>,
    has_ifuncs: AtomicBool,
}

/// An object as a debugger is to see it. Each section header gets its address when it has one.
struct Pending {
    file: Vec<u8>,
    names: Vec<String>,
    is_placed: bool,
}

impl Sections {
    pub fn new(slab: Arc<Slab>) -> Sections {
        Sections { slab, objects: Mutex::default(), has_ifuncs: AtomicBool::new(false) }
    }

    /// Notes a well-formed object, and gives the copy for ORC.
    pub fn number(&self, mut file: Vec<u8>) -> Vec<u8> {
        let header = *FileHeader64::<LE>::parse(&*file).expect("the object has been parsed");
        let table = header.sections(LE, &*file).expect("the object has been parsed");
        let name = |section| String::from_utf8_lossy(table.section_name(LE, section).unwrap_or_default()).into();
        let names: Vec<String> = table.iter().map(name).collect();
        let strings = header.shstrndx(LE, &*file).expect("the object has been parsed") as usize;

        let (mut copy, mut objects) = (file.clone(), lock(&self.objects));
        let old = headers(&mut file)[strings];
        let mut text = old.data(LE, &*file).unwrap_or_default().to_vec();
        for (index, section) in headers(&mut copy).iter_mut().enumerate() {
            if section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0 {
                section.sh_name.set(LE, text.len() as u32);
                text.extend(format!("{} {index}\0", objects.len()).bytes());
            }
        }
        let end = copy.len() as u64;
        headers(&mut copy)[strings].sh_offset.set(LE, end);
        headers(&mut copy)[strings].sh_size.set(LE, text.len() as u64);
        copy.extend(text);
        objects.push(Some(Pending { file, names, is_placed: false }));
        copy
    }

    /// Shows the objects that ORC has linked since the last time.
    pub fn show_linked(&self) -> Result<Vec<Listed>> {
        let mut objects = lock(&self.objects);
        let linked: Vec<Pending> = objects.iter_mut().filter_map(|it| it.take_if(|it| it.is_placed)).collect();
        if objects.iter().all(Option::is_none) {
            objects.clear();
        }
        let (mut frames, mut listed) = (Vec::new(), Vec::new());
        for Pending { mut file, names, .. } in linked {
            for (section, _) in headers(&mut file).iter().zip(names).filter(|(_, name)| name == ".eh_frame") {
                if let (start @ 1.., size) = (section.sh_addr(LE) as usize, section.sh_size(LE) as usize) {
                    // SAFETY: the section has been loaded there.
                    frames.extend(frames_in(unsafe { std::slice::from_raw_parts(start as *const u8, size) }, start)?);
                }
            }
            listed.push(Listed::file(file));
        }
        frames.sort_unstable();
        self.slab.add_frames(frames).map(|()| listed)
    }

    fn allocate(&self, name: &str, mut area: Area, size: usize, align: usize) -> *mut u8 {
        let numbers = name.split_once(' ').and_then(|(object, index)| object.parse().ok().zip(index.parse().ok()));
        let mut objects = lock(&self.objects);
        let home = numbers.and_then(|(object, index): (usize, usize)| Some((objects[object].as_mut()?, index)));
        let is_constant = match &home {
            Some((object, index)) => is_relocated_constant(&object.names[*index]),
            None => name == ADDRESS_TABLE && !self.has_ifuncs.swap(false, Ordering::Relaxed),
        };
        self.has_ifuncs.fetch_or(name == IFUNC_STUBS, Ordering::Relaxed);
        if is_constant && area == Area::Data {
            area = Area::Constants;
        }
        let address = self.slab.allocate_unsealed(area, size, align).unwrap_or(0);
        if let Some((object, index)) = home {
            headers(&mut object.file)[index].sh_addr.set(LE, address as u64);
            object.is_placed = true;
        }
        address as *mut u8
    }
}

// SAFETY: allocations are disjoint parts of the slab, which is smaller than 2 GiB. They stay writable until the image
// is unlocked, by when ORC has returned.
unsafe impl SectionMemory for Sections {
    fn code(&self, name: &str, size: usize, align: usize) -> *mut u8 {
        self.allocate(name, Area::Code, size, align)
    }

    fn data(&self, name: &str, size: usize, align: usize, is_read_only: bool) -> *mut u8 {
        self.allocate(name, if is_read_only { Area::Constants } else { Area::Data }, size, align)
    }
}

pub(super) fn is_relocated_constant(section: &str) -> bool {
    RELOCATED_CONSTANTS.iter().any(|it| section.starts_with(it))
}

fn headers(file: &mut [u8]) -> &mut [SectionHeader64<LE>] {
    let header = *FileHeader64::<LE>::parse(&*file).expect("the object has been parsed");
    let table = &mut file[header.e_shoff(LE) as usize..];
    pod::slice_from_bytes_mut(table, header.e_shnum(LE).into()).expect("the object has been parsed").0
}
