//! Archives of bitcode or of objects. A member is linked when it defines something that is imported.
//!
//! As with lld, the order of archives and the inputs that need them does not matter.

use std::path::Path;
use std::sync::Arc;

use object::read::archive::ArchiveFile;
use samovar_bitcode::is_bitcode;
use samovar_ir::Linkage;

use super::unit::open_bitcode;
use super::{Link, Origin};
use crate::elf::Relocatable;
use crate::{Error, Result};

/// A member's name and contents.
pub(super) type Member = Arc<(String, Vec<u8>)>;

impl Link {
    pub(super) fn add_archive(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let damaged = |cause| Error::input(name, format!("the archive is damaged: {cause}"));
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
            let member = Arc::new((format!("{name}({file})"), contents));
            for symbol in defined_names(&member)? {
                self.members.entry(symbol).or_insert_with(|| member.clone());
            }
        }
        Ok(())
    }

    /// Links the members that define imports, and those that they need in turn.
    pub(super) fn pull_members(&mut self) -> Result<()> {
        // Whoever starts the program needs `main`, although no input imports it.
        let mut wanted = vec!["main".to_string()];
        while !self.members.is_empty() {
            let imports = self.symbols.symbols().filter(|&symbol| self.is_import(symbol));
            let imports = imports.map(|symbol| &self.symbols[symbol]).filter(|it| it.linkage != Linkage::WeakImport);
            let names = imports.map(|it| &it.name).filter(|&name| self.members.contains_key(name));
            wanted.extend(names.cloned());
            if wanted.is_empty() {
                break;
            }
            for name in std::mem::take(&mut wanted) {
                if let Some(member) = self.members.remove(&name).filter(|_| !self.has_definition_of(&name)) {
                    self.add_contents(&member.0, member.1.clone())?;
                }
            }
        }
        Ok(())
    }

    fn has_definition_of(&self, name: &str) -> bool {
        self.symbols.lookup(name).is_some_and(|symbol| {
            let linkage = self.symbols[symbol].linkage;
            self.origins[symbol] != Origin::Import && !matches!(linkage, Linkage::Available | Linkage::Internal)
        })
    }
}

/// Members that are neither bitcode nor objects, such as an rlib's metadata, define nothing.
fn defined_names((name, contents): &(String, Vec<u8>)) -> Result<Vec<String>> {
    let is_shared =
        |linkage: Linkage| linkage.has_definition() && !matches!(linkage, Linkage::Available | Linkage::Internal);
    let declarations = if is_bitcode(contents) {
        let (_, interface) = open_bitcode(name, contents.clone())?;
        interface.symbols().map(|symbol| interface[symbol].clone()).collect()
    } else if contents.starts_with(&object::elf::ELFMAG) {
        Relocatable::parse(name, contents.clone())?.declarations().map(|(_, declaration)| declaration).collect()
    } else {
        Vec::new()
    };
    Ok(declarations.into_iter().filter(|it| is_shared(it.linkage)).map(|it| it.name).collect())
}
