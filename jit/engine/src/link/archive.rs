//! Archives of bitcode or of objects. A member is linked when it defines something that is imported.
//!
//! As with lld, the order of archives and the inputs that need them does not matter. Of several archives and shared
//! libraries that define a name, the first counts.

use std::path::Path;
use std::sync::Arc;

use object::read::archive::ArchiveFile;
use rustc_hash::{FxHashMap, FxHashSet};
use samovar_bitcode::is_bitcode;
use samovar_ir::{Declaration, Linkage, is_routine};

use super::assembly::assemble_text;
use super::unit::open_bitcode;
use super::versions::take_versions;
use super::{Link, Origin};
use crate::elf::Relocatable;
use crate::{Error, Result};

/// The compiler's support library, whose shared form has the routines that generated code calls.
const COMPILER_SUPPORT: &str = "libgcc.a";

/// What archives can still add to a link.
#[derive(Clone, Default)]
pub(super) struct Archives {
    /// The members that are not linked yet, by the symbols they define.
    members: FxHashMap<String, Arc<Member>>,
    /// The support routines among those symbols, in the order of their members.
    routines: Vec<String>,
    /// What is needed although no input imports it: by the command line, or by shared libraries.
    pub required: Vec<String>,
    /// What shared libraries define, and later archives therefore do not.
    pub shadowed: FxHashSet<String>,
}

struct Member {
    name: String,
    contents: Vec<u8>,
    definitions: Vec<Declaration>,
}

impl Link {
    /// Links the archive member that defines `name`, now or when its archive is added, as `-u` does.
    pub fn require(&mut self, name: &str) -> Result<()> {
        self.archives.required.push(name.into());
        self.finish_adding()
    }

    pub(super) fn add_archive(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let damaged = |cause| Error::input(name, format!("the archive is damaged: {cause}"));
        let offers_routines = !Path::new(name).ends_with(COMPILER_SUPPORT);
        // The archive's own index is not used, as `ar` leaves bitcode out of it unless it has LLVM's plug-in.
        for member in ArchiveFile::parse(&*bytes).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            let file = String::from_utf8_lossy(member.name());
            let contents = if member.is_thin() {
                let path = Path::new(name).with_file_name(&*file);
                std::fs::read(&path).map_err(Error::file(path))?
            } else {
                member.data(&*bytes).map_err(damaged)?.to_vec()
            };
            let name = format!("{name}({file})");
            // Other members, such as an rlib's metadata, hold no code.
            if !is_bitcode(&contents) && !contents.starts_with(&object::elf::ELFMAG) {
                continue;
            } else if self.settings.whole_archives {
                self.add_contents(&name, contents)?;
            } else {
                let definitions = definitions(&name, &contents)?;
                self.archives.offer(Arc::new(Member { name, contents, definitions }), offers_routines);
            }
        }
        Ok(())
    }

    /// Links the members that define imports, and those that they need in turn.
    pub(super) fn pull_members(&mut self) -> Result<()> {
        while !self.archives.members.is_empty() {
            let imports = self.symbols.symbols().filter(|&symbol| self.is_import(symbol));
            let imports = imports.map(|symbol| &self.symbols[symbol]).filter(|it| it.linkage != Linkage::WeakImport);
            let required = self.archives.required.iter().map(String::as_str);
            let names = self.implied_roots().chain(required).chain(imports.map(|it| it.name.as_str()));
            let wanted: Vec<String> =
                names.filter(|&name| self.archives.members.contains_key(name)).map(String::from).collect();
            if wanted.is_empty() {
                break;
            }
            wanted.iter().try_for_each(|name| self.pull(name))?;
        }
        Ok(())
    }

    /// Links the members that define support routines, as no import shows which of those generated code will call.
    pub(super) fn pull_routines(&mut self) -> Result<()> {
        let count = self.units.len() + self.objects.len();
        for name in std::mem::take(&mut self.archives.routines) {
            let clashes = |it: &Declaration| it.linkage == Linkage::Strong && self.has_definition_of(&it.name);
            if self.archives.members.get(&name).is_some_and(|member| !member.definitions.iter().any(clashes)) {
                self.pull(&name)?;
            }
        }
        if self.units.len() + self.objects.len() > count { self.finish_adding() } else { Ok(()) }
    }

    fn pull(&mut self, name: &str) -> Result<()> {
        let Some(member) = self.archives.members.remove(name).filter(|_| !self.has_definition_of(name)) else {
            return Ok(());
        };
        self.add_contents(&member.name, member.contents.clone())
    }

    /// What a compiler driver's command line would ask for: `main`, and the runtime of code that clang has instrumented.
    fn implied_roots(&self) -> impl Iterator<Item = &str> {
        const PROFILE_RUNTIME: &str = "__llvm_profile_runtime";
        let has_counters = self.archives.members.contains_key(PROFILE_RUNTIME)
            && self.symbols.symbols().any(|it| self.symbols[it].section.as_deref() == Some("__llvm_prf_cnts"));
        ["main"].into_iter().chain(has_counters.then_some(PROFILE_RUNTIME))
    }

    fn has_definition_of(&self, name: &str) -> bool {
        self.symbols.lookup(name).is_some_and(|symbol| {
            let linkage = self.symbols[symbol].linkage;
            self.origins[symbol] != Origin::Import && !matches!(linkage, Linkage::Available | Linkage::Internal)
        })
    }
}

impl Archives {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    fn offer(&mut self, member: Arc<Member>, offers_routines: bool) {
        for Declaration { name, .. } in &member.definitions {
            if !self.shadowed.contains(name) && !self.members.contains_key(name) {
                self.members.insert(name.clone(), member.clone());
                self.routines.extend((offers_routines && is_routine(name)).then(|| name.clone()));
            }
        }
    }
}

/// What a member defines for other inputs. For a fat object its machine code tells, which is quicker to read.
fn definitions(name: &str, contents: &[u8]) -> Result<Vec<Declaration>> {
    let (mut declarations, object) = if is_bitcode(contents) {
        let (_, mut interface) = open_bitcode(name, contents.to_vec())?;
        let aliases = take_versions(&mut interface).into_iter().map(|versioned| versioned.alias);
        let own = interface.symbols().map(|symbol| interface[symbol].clone());
        (own.chain(aliases).collect(), assemble_text(name, &interface.asm)?)
    } else {
        (Vec::new(), Some(Relocatable::parse(name, contents.to_vec())?))
    };
    declarations.extend(object.iter().flat_map(Relocatable::declarations).map(|(_, declaration)| declaration));
    declarations
        .retain(|it| it.linkage.has_definition() && !matches!(it.linkage, Linkage::Available | Linkage::Internal));
    Ok(declarations)
}
