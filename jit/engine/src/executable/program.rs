//! Building the program object.

use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;

use object::elf::*;
use samovar_ir::{Declaration, EntityRef, Linkage, Symbol, SymbolFlags, SymbolKind, Visibility};

use super::Launch;
use super::boot::Boot;
use super::imports::Imports;
use super::object::{Name, Object, PAGE, Place, Target, Usual};
use super::stand_ins;
use super::variables::{self, Reference};
use crate::image::{BootPage, Bytes, Header, Kind, Manifest, REGION_SIZE, is_large};
use crate::link::{Link, Origin, is_placeholder};
use crate::process::hooks;
use crate::{Error, Result};

pub(super) const REGION: &str = ".samovar.region";
/// The region's last byte. It is a section of its own, so that `strip` keeps all of that in the segment.
pub(super) const REGION_END: &str = ".samovar.region_end";
pub(super) const STUBS: &str = ".samovar.stubs";
/// The header has a section to itself, by which it is found in the linker's output.
pub(super) const HEADER: &str = ".samovar.header";
/// The entry point, for a link without the C library's start files.
pub(super) const START: &str = "samovar.start";
/// What the boot code calls, and where the header holds each.
pub(super) const BOOT_IMPORTS: [(&str, usize); 5] = [
    ("dlmopen", offset_of!(Header, dlmopen)),
    ("dlsym", offset_of!(Header, dlsym)),
    ("dlerror", offset_of!(Header, dlerror)),
    ("dprintf", offset_of!(Header, dprintf)),
    ("__libc_start_main", offset_of!(Header, libc_start_main)),
];

const STUB_BYTES: u64 = 16;
/// `mov rax, [rip + offset]` and `ret`.
const LOAD_OFFSET: [u8; 8] = [0x48, 0x8b, 0x05, 0, 0, 0, 0, 0xc3];
/// `call boot.hook` and `jmp [rip + wrapper]`.
const HOOK: [u8; 11] = [0xe8, 0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0];

struct Builder<'a> {
    link: &'a Link,
    imports: Option<&'a Imports>,
    object: Object<'a>,
    usual: Usual,
    header: Place,
    boot: Boot,
}

/// With `imports`, a function that they lack gets a stub, whose first call fails.
pub(super) fn build<'a>(link: &'a Link, launch: &Launch, imports: Option<&'a Imports>) -> Result<Object<'a>> {
    let mut object =
        Object { names: link.symbols().symbols().map(|symbol| name(link, symbol)).collect(), ..Object::default() };
    object.needs_executable_stack = link.needs_executable_stack();
    let (usual, section) = (Usual::add_to(&mut object), object.section(HEADER, SHT_PROGBITS, SHF_WRITE));
    let header = object.append(section, &[0; size_of::<Header>()], 8);
    let boot = Boot::add_to(&mut object, usual, header);
    let mut builder = Builder { link, imports, object, usual, header, boot };

    let references = variables::add(&mut builder.object, link)?;
    builder.add_stubs();
    builder.add_aliases();
    references.into_iter().try_for_each(|reference| builder.relocate(reference))?;
    builder.add_table();
    builder.add_start(launch);
    builder.add_manifest(launch);
    Ok(builder.object)
}

/// The ELF symbol for `symbol`, as yet without a place.
fn name(link: &Link, symbol: Symbol) -> Name<'_> {
    let declaration @ Declaration { linkage, size, flags, .. } = &link.symbols()[symbol];
    let kind = match link.symbols()[link.alias_target(symbol).0].kind {
        _ if flags.contains(SymbolFlags::THREAD_LOCAL) => STT_TLS,
        SymbolKind::Variable => STT_OBJECT,
        _ => STT_FUNC,
    };
    let binding = match linkage {
        // A sanitizer calls these while it starts, which is too early to load the engine.
        _ if link.is_forwarder(symbol) => STB_LOCAL,
        // Its file's assembly is an object of its own.
        Linkage::Internal if !link.is_named_by_native_code(symbol) => STB_LOCAL,
        Linkage::Weak | Linkage::Once if matches!(link.origin(symbol), Origin::Unit(..) | Origin::Alias(..)) => {
            STB_WEAK
        }
        Linkage::WeakImport => STB_WEAK,
        // If no library has the function, the engine compiles the program's copy.
        Linkage::Available if kind == STT_FUNC => STB_WEAK,
        _ => STB_GLOBAL,
    };
    let visibility = match declaration.visibility {
        _ if *linkage == Linkage::Internal => STV_HIDDEN,
        Visibility::Hidden if !link.is_import(symbol) => STV_HIDDEN,
        Visibility::Protected if !link.is_import(symbol) => STV_PROTECTED,
        _ => STV_DEFAULT,
    };
    Name { text: declaration.object_name(), place: None, size: *size, binding, kind, visibility }
}

impl<'a> Builder<'a> {
    fn is_missing(&self, symbol: Symbol) -> bool {
        self.imports.is_some_and(|imports| imports.lacks(symbol))
    }

    fn has_stub(&self, symbol: Symbol) -> bool {
        let Declaration { kind, linkage, .. } = self.link.symbols()[symbol];
        let is_function = matches!(kind, SymbolKind::Function | SymbolKind::Ifunc);
        is_function && (self.link.defines(symbol, kind) || self.is_missing(symbol) && linkage != Linkage::WeakImport)
    }

    fn add_stubs(&mut self) {
        for symbol in self.link.symbols().symbols() {
            let declaration = &self.link.symbols()[symbol];
            if self.has_stub(symbol) {
                // Only a section with bounds can be told from others. Linkers would spread the rest about.
                let section = match declaration.section.as_ref().filter(|name| !name.starts_with('.')) {
                    Some(name) => self.object.section(name, SHT_PROGBITS, SHF_EXECINSTR),
                    None => self.object.section(STUBS, SHT_PROGBITS, SHF_EXECINSTR),
                };
                let place = self.object.reserve(section, STUB_BYTES, STUB_BYTES.max(declaration.align.bytes()));
                let [a, b, c, d] = symbol.as_u32().to_le_bytes();
                self.object.write(place, &[0xe9, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0, a, b, c, d]);
                self.object.displace(place.plus(6), self.boot.first_call());
                let name = &mut self.object.names[symbol.index()];
                (name.place, name.size) = (Some(place), STUB_BYTES);
                if self.link.is_import(symbol) {
                    name.binding = STB_LOCAL;
                }
            } else if self.is_missing(symbol) {
                self.object.names[symbol.index()].binding = STB_WEAK;
            }
        }
    }

    fn add_aliases(&mut self) {
        for symbol in self.link.symbols().symbols() {
            if let Origin::Alias(target, offset) = self.link.origin(symbol) {
                let Name { place, size, .. } = self.object.names[target.index()];
                let name = &mut self.object.names[symbol.index()];
                (name.place, name.size) =
                    (place.map(|place| place.plus(offset)), if offset == 0 { size } else { name.size });
            }
        }
    }

    fn relocate(&mut self, mut reference: Reference) -> Result<()> {
        let (target, offset) = self.link.alias_target(reference.relocation.target);
        let declaration = &self.link.symbols()[target];
        if self.is_missing(target) && !self.has_stub(target) && declaration.linkage != Linkage::WeakImport {
            let user = Some(self.link.symbols()[reference.owner].name.clone());
            return Err(Error::Undefined { name: declaration.name.clone(), user });
        }
        if declaration.linkage == Linkage::Available && !self.has_stub(target) {
            self.object.names[target.index()].binding = STB_GLOBAL;
        }
        (reference.relocation.target, reference.relocation.addend) =
            (target, reference.relocation.addend.wrapping_add(offset));
        variables::relocate(&mut self.object, self.link, reference)
    }

    /// Adds the table in which the engine finds each symbol.
    fn add_table(&mut self) {
        let count = self.link.symbols().symbols().len();
        let places = self.object.append(self.usual.constants, vec![0; 4 * count], 4);
        let (mut kinds, wanted) = (Vec::with_capacity(count), self.link.within_reach_of_ir());
        for symbol in self.link.symbols().symbols() {
            let (kind, target) = if wanted[symbol] { self.entry(symbol) } else { (Kind::Absent, None) };
            kinds.push(kind as u8);
            target.inspect(|&target| self.object.relocate(places.plus(4 * symbol.index()), R_X86_64_PC32, target, 0));
        }
        let kinds = self.object.append(self.usual.constants, kinds, 1);
        self.set_address(offset_of!(Header, places), Target::Place(places));
        self.set_address(offset_of!(Header, kinds), Target::Place(kinds));
        self.set_number(offset_of!(Header, symbol_count), count as u64);
    }

    fn entry(&mut self, symbol: Symbol) -> (Kind, Option<Target>) {
        let (home, offset) = self.link.alias_target(symbol);
        let (declaration, target) = (&self.link.symbols()[home], Target::Name(home.index()));
        let is_nowhere = matches!(self.link.origin(home), Origin::Section(..)) || is_placeholder(&declaration.name);
        if is_nowhere {
            (Kind::Absent, None)
        } else if declaration.flags.contains(SymbolFlags::THREAD_LOCAL) {
            if symbol != home || self.is_missing(symbol) {
                return (Kind::Absent, None);
            }
            // Every linker knows this way of asking, for the program's variables and for those of its libraries.
            let code = self.object.append(self.usual.text, &LOAD_OFFSET, 1);
            self.object.relocate(code.plus(3), R_X86_64_GOTTPOFF, target, -4);
            (Kind::ThreadLocal, Some(Target::Place(code)))
        } else if self.object.names[symbol.index()].place.is_some() && !is_large(declaration) {
            (if self.has_stub(symbol) { Kind::Stub } else { Kind::Data }, Some(Target::Name(symbol.index())))
        } else {
            (Kind::Import, Some(Target::Place(self.object.append_address(self.usual.relocated, target, offset))))
        }
    }

    /// Gives the boot code what it needs.
    fn add_start(&mut self, launch: &Launch) {
        let path = [launch.engine.as_os_str().as_bytes(), b"\0"].concat();
        let path = self.object.append(self.usual.constants, path, 1);
        self.set_address(offset_of!(Header, engine_path), Target::Place(path));
        self.set_number(offset_of!(Header, format), Header::FORMAT);
        self.set_address(offset_of!(Header, first_call_site), Target::Place(self.boot.first_call().plus(1)));
        let region = self.object.section(REGION, SHT_NOBITS, SHF_EXECINSTR);
        let region = self.object.reserve(region, REGION_SIZE as u64 - 1, PAGE);
        self.set_address(offset_of!(Header, region), Target::Place(region));
        let end = self.object.section(REGION_END, SHT_NOBITS, SHF_EXECINSTR | SHF_GNU_RETAIN);
        self.object.reserve(end, 1, 1);
        for (name, field) in BOOT_IMPORTS {
            let name = self.global(name);
            self.set_address(field, Target::Name(name));
        }
        self.object.add_name(Name {
            text: START.into(),
            place: Some(self.boot.start()),
            kind: STT_FUNC,
            ..Name::default()
        });

        let entry = self.link.symbols().lookup(&launch.entry).expect("the link has the entry function").index();
        self.set_address(offset_of!(Header, main), Target::Name(entry));
        if launch.entry != "main" {
            // The C library's start files know only that name.
            self.link.symbols().lookup("main").inspect(|main| self.object.names[main.index()].binding = STB_LOCAL);
            let jump = self.object.append(self.usual.text, &[0xe9, 0, 0, 0, 0], 1);
            self.object.relocate(jump.plus(1), R_X86_64_PLT32, Target::Name(entry), -4);
            let main =
                Name { text: "main".into(), place: Some(jump), binding: STB_WEAK, kind: STT_FUNC, ..Name::default() };
            self.object.add_name(main);
        }
    }

    /// Defines the hooks, but for those that the program defines itself.
    fn add_hooks(&mut self) {
        let page = self.object.reserve(self.usual.zeroes, size_of::<BootPage>() as u64, PAGE);
        self.set_address(offset_of!(Header, boot_page), Target::Place(page));
        for (index, name) in hooks::NAMES.iter().enumerate() {
            if self.link.routine(name).is_none_or(|symbol| self.link.is_import(symbol)) {
                let code = self.object.append(self.usual.text, [&HOOK, name.as_bytes(), b"\0"].concat(), STUB_BYTES);
                self.object.displace(code.plus(1), self.boot.hook());
                self.object.displace(code.plus(7), page.plus(offset_of!(BootPage, hooks) + 8 * index));
                let name = self.global(name);
                let name = &mut self.object.names[name];
                (name.place, name.size, name.binding) = (Some(code), HOOK.len() as u64, STB_WEAK);
            }
        }
    }

    /// Adds all that the engine reads: the manifest, the link, and the inputs.
    fn add_manifest(&mut self, launch: &Launch) {
        self.add_hooks();
        let link = self.link;
        let stood_in_for = stand_ins::add(&mut self.object, link, self.usual, self.boot);
        let manifest = Manifest {
            version: env!("CARGO_PKG_VERSION").into(),
            digest: link.digest().finalize().into(),
            settings: launch.settings.clone(),
            native_parts: link.native_parts(),
            hooks: hooks::NAMES.iter().map(|&name| name.into()).collect(),
            stood_in_for: stood_in_for.into_iter().map(Symbol::as_u32).collect(),
            has_ifuncs: link.symbols().symbols().any(|symbol| link.defines(symbol, SymbolKind::Ifunc)),
        };
        let (manifest, (stored, files)) =
            (postcard::to_stdvec(&manifest).expect("plain data can be serialised"), link.store());
        let section = self.object.section(".samovar.program", SHT_PROGBITS, 0);
        let parts = [
            (offset_of!(Header, manifest), vec![manifest.into()]),
            (offset_of!(Header, link), vec![stored.into()]),
            (offset_of!(Header, files), files.contents),
        ];
        for (field, pieces) in parts {
            let start = self.object.reserve(section, 0, 1);
            pieces.into_iter().for_each(|piece| _ = self.object.append(section, piece, 1));
            self.set_address(field + offset_of!(Bytes, start), Target::Place(start));
            self.set_number(field + offset_of!(Bytes, len), self.object.sections[section].size - start.offset);
        }
    }

    /// The name of the function `text` that other objects see, which is added if the program has none.
    fn global(&mut self, text: &'a str) -> usize {
        self.link.routine(text).map_or_else(
            || self.object.add_name(Name { text: text.into(), binding: STB_GLOBAL, kind: STT_FUNC, ..Name::default() }),
            Symbol::index,
        )
    }

    fn set_address(&mut self, field: usize, target: Target) {
        self.object.relocate(self.header.plus(field), R_X86_64_64, target, 0);
    }

    fn set_number(&mut self, field: usize, number: u64) {
        self.object.sections[self.header.section].overwrite(self.header.plus(field).offset, &number.to_le_bytes());
    }
}
