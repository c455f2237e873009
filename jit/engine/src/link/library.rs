//! Libraries: finding `-l` names, reading linker scripts, and noting what shared libraries need from the program.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::{Object, ObjectKind, ObjectSymbol, ReadCache, SymbolKind};

use super::Link;
use crate::{Error, Result};

const SYSTEM_FOLDERS: [&str; 6] =
    ["/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/lib"];
/// GCC keeps `libstdc++.so`, `libatomic.so` and `libgcc.a` in a folder for each target and version below this.
const GCC_FOLDER: &str = "/usr/lib/gcc";
/// Libraries that every program gets, whether or not their development files are installed.
const IMPLIED: [&str; 9] = ["c", "m", "pthread", "dl", "rt", "util", "gcc_s", "stdc++", "atomic"];
/// Those that a program gets if it imports from them, as the loader knows them, in the order of a C++ compiler's link.
pub(crate) const IMPLIED_LIBRARIES: [&str; 6] =
    ["libstdc++.so.6", "libm.so.6", "libatomic.so.1", "libgcc_s.so.1", "libc.so.6", "ld-linux-x86-64.so.2"];
/// How many linker scripts may lead to one another.
const DEEPEST_SCRIPT: usize = 8;

impl Link {
    /// Adds a folder in which later libraries are looked for, before the system's.
    pub fn add_search_folder(&mut self, folder: &Path) {
        self.search_folders.push(folder.into());
    }

    /// Adds `libNAME.so` or `libNAME.a`, or with a leading colon the file of exactly that name, as `-l` does.
    pub fn add_library(&mut self, name: &str) -> Result<()> {
        self.add_named_library(name, 0)?;
        self.finish_adding()
    }

    fn add_named_library(&mut self, name: &str, depth: usize) -> Result<()> {
        let files = match name.strip_prefix(':') {
            Some(file) => vec![file.into()],
            None if self.settings.only_archives => vec![format!("lib{name}.a")],
            None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        };
        let is_implied = IMPLIED.contains(&name);
        match find_in(self.search_folders.iter().cloned(), &files) {
            // A compiler driver names the system's folders too.
            Some(path) if is_implied && is_shared_by_system(&path) => Ok(()),
            Some(path) => self.add_path(&path, depth),
            None if is_implied => Ok(()),
            None => self.add_path(&find_in(system_folders(), &files).ok_or(Error::NoLibrary(name.into()))?, depth),
        }
    }

    /// Adds the compiler's static support library, which has the few routines that its shared one lacks.
    pub(crate) fn add_compiler_support(&mut self) -> Result<()> {
        find_in(system_folders(), &["libgcc.a".into()]).map_or(Ok(()), |path| self.add_file(&path))
    }

    /// Adds the object that LDC's driver gives a program with D's shared runtime, to show that the program's sections.
    pub(super) fn add_d_start_file(&mut self) -> Result<()> {
        let is_runtime =
            |path: &PathBuf| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"libdruntime-ldc"));
        if !self.libraries.iter().any(is_runtime) || self.symbols.lookup("__rt_dso_ref").is_some() {
            return Ok(());
        }
        let folders = self.search_folders.iter().cloned().chain(system_folders());
        find_in(folders, &["ldc_rt.dso.o".into()]).map_or(Ok(()), |path| self.add_file(&path))
    }

    /// Adds `path` if it is a shared library, of which only the symbol table is read.
    pub(super) fn add_if_shared_library(&mut self, path: &Path) -> Result<bool> {
        // Opening a pipe here would lose what is written to it.
        if !path.is_file() {
            return Ok(false);
        }
        let contents = ReadCache::new(File::open(path).map_err(Error::file(path))?);
        let Ok(library) = object::File::parse(&contents) else { return Ok(false) };
        if library.kind() != ObjectKind::Dynamic {
            return Ok(false);
        }
        // A library's own definitions give way to the program's, so they are wanted as much as its imports.
        let names = library.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
        self.wanted_by_libraries.extend(names.map(String::from));
        for (symbol, name) in library.dynamic_symbols().filter_map(|symbol| symbol.name().ok().map(|it| (symbol, it))) {
            match symbol.is_undefined() {
                true => self.archives.required.extend((!symbol.is_weak()).then(|| name.into())),
                false => _ = self.archives.shadowed.insert(name.into()),
            }
        }
        let stem = path.file_name().and_then(|file| file.to_str()?.strip_prefix("lib")?.split(".so").next());
        if stem.is_none_or(|stem| !IMPLIED.contains(&stem)) {
            let defined =
                library.dynamic_symbols().filter(|symbol| !symbol.is_undefined() && symbol.kind() == SymbolKind::Text);
            Arc::make_mut(&mut self.defined_by_libraries)
                .extend(defined.filter_map(|symbol| symbol.name().ok()).map(String::from));
        }
        self.libraries.push(std::path::absolute(path).map_err(Error::file(path))?);
        Ok(true)
    }

    /// Adds the files that the `INPUT` and `GROUP` commands of a linker script list.
    pub(super) fn add_script(&mut self, path: &Path, script: &str, depth: usize) -> Result<()> {
        let files = script_files(script);
        if files.is_empty() || depth == DEEPEST_SCRIPT {
            let cause = "this is neither a library nor a linker script that leads to one";
            return Err(Error::input(&path.to_string_lossy(), cause));
        }
        for file in files {
            let beside = path.with_file_name(&file);
            match file.strip_prefix("-l") {
                Some(name) => self.add_named_library(name, depth + 1)?,
                None if beside.exists() => self.add_path(&beside, depth + 1)?,
                None if Path::new(&file).exists() => self.add_path(Path::new(&file), depth + 1)?,
                None => self.add_named_library(&format!(":{file}"), depth + 1)?,
            }
        }
        Ok(())
    }
}

/// Where the loader is likely to find the library `name`.
pub(crate) fn find_shared_library(name: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let chosen = std::env::split_paths(&chosen).filter(|folder| !folder.as_os_str().is_empty());
    find_in(chosen.chain(SYSTEM_FOLDERS.map(PathBuf::from)), &[name.into()])
}

fn find_in(folders: impl Iterator<Item = PathBuf>, files: &[String]) -> Option<PathBuf> {
    folders.flat_map(|folder| files.iter().map(move |file| folder.join(file))).find(|path| path.is_file())
}

fn is_shared_by_system(library: &Path) -> bool {
    let folder = library.parent().and_then(|folder| folder.canonicalize().ok());
    let is_system = || system_folders().any(|system| system.canonicalize().ok() == folder);
    library.extension().is_some_and(|extension| extension == "so") && is_system()
}

fn system_folders() -> impl Iterator<Item = PathBuf> {
    let children = |folder: PathBuf| {
        let mut paths: Vec<PathBuf> = folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
        paths.sort_by(|first, second| second.cmp(first));
        paths
    };
    let is_host =
        |target: &PathBuf| target.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"x86_64"));
    let gcc = [GCC_FOLDER.into()].into_iter().flat_map(children).filter(is_host).flat_map(children);
    let chosen = std::env::var_os("LIBRARY_PATH").map(|paths| std::env::split_paths(&paths).collect::<Vec<_>>());
    chosen.into_iter().flatten().chain(SYSTEM_FOLDERS.map(PathBuf::from)).chain(gcc)
}

fn script_files(script: &str) -> Vec<String> {
    let mut pieces = script.split("/*");
    let first = pieces.next().into_iter();
    let bare: Vec<&str> = first.chain(pieces.filter_map(|piece| Some(piece.split_once("*/")?.1))).collect();
    let spaced = bare.join(" ").replace('(', " ( ").replace(')', " ) ").replace(',', " ");
    let (mut files, mut commands, mut previous) = (Vec::new(), Vec::new(), "");
    for (word, is_quoted) in words(&spaced) {
        match word {
            "(" if !is_quoted => commands.push(previous),
            ")" if !is_quoted => drop(commands.pop()),
            "AS_NEEDED" => {}
            file if matches!(commands.first(), Some(&"INPUT" | &"GROUP")) => files.push(file.into()),
            _ => {}
        }
        previous = word;
    }
    files
}

/// The words of a script, and whether each stood in quotes.
fn words(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.split('"').zip([false, true].into_iter().cycle()).flat_map(|(piece, is_quoted)| {
        let words = piece.split(move |character: char| !is_quoted && character.is_whitespace());
        words.filter(|word| !word.is_empty()).map(move |word| (word, is_quoted))
    })
}
