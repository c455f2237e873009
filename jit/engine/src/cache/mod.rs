//! The code cache: what one run of a program leaves for the next.
//!
//! It holds nothing that the program read or computed: only counts, callees, and code that was made from those alone.
//! Symbols are kept by handle, which is sound because the key covers every input, and linking is deterministic.

mod executables;
mod folder;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use executables::ExecutableKey;
pub use folder::{Cache, CacheUsage};
use samovar_ir::Symbol;
use serde::{Deserialize, Serialize};

use crate::compile::{Compiled, Layout, Role};
use crate::image::{Contents, Resident};

/// The recent code joins the settled code once it is more than this fraction of that.
const RECENT_SHARE: f64 = 0.2;
const CODE_FILES: [&str; 2] = ["recent", "code"];

/// What a [`Cache`] holds of one program.
pub(crate) struct Store {
    cache: Cache,
    key: String,
    /// The part of its name that tells the image for this executable from those for others of the program.
    image: Option<String>,
    /// The code that has come lately, and all the rest. Only the first is written again after most runs, and a run that
    /// has all that it needs in the image reads neither.
    code: OnceCell<[CodeFile; 2]>,
    counted: CountsFile,
    /// The number of runs before this one, and the processor time that the program took in the last.
    pub earlier_runs: (u32, Duration),
    has_new_code: bool,
    has_new_optimized_code: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct CountsFile {
    runs: (u32, Duration),
    functions: BTreeMap<u32, Counts>,
}

/// Kept apart from the counts, which change with every run.
#[derive(Default, Serialize, Deserialize)]
struct CodeFile {
    layouts: BTreeMap<u32, Layout>,
    versions: BTreeMap<(u32, Role), Stored>,
}

/// What is kept of one version of a function.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// There is none if only specialised code has been made so far.
    pub general: Option<Arc<Compiled>>,
    /// Set if a run could do better than that with its own values.
    pub prospect: Option<Prospect>,
}

/// What it takes to specialise a version.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Prospect {
    /// The number of its instructions.
    pub size: usize,
    /// Whether a frame that runs it can be called out of it.
    pub has_successor: bool,
}

/// The words of a function's counters and indirect calls.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub words: Vec<u64>,
    /// The words that held the address of a function, and now hold its handle.
    pub functions: Vec<usize>,
}

impl Store {
    /// What `cache` holds of this program with these `settings`. `None` if this build cannot be told from others.
    pub fn open(
        cache: &Cache,
        mut digest: blake3::Hasher,
        resident: Option<&Resident>,
        settings: &str,
    ) -> Option<Store> {
        // LLVM is linked statically, so the identity of the engine's file covers its version too.
        let build = resident.map_or(Path::new("/proc/self/exe"), Resident::engine_path).metadata().ok()?;
        let build = (build.dev(), build.ino(), build.len(), build.ctime(), build.ctime_nsec());
        let key = digest.update(format!("{build:?}{settings}").as_bytes()).finalize().to_hex()[..40].to_string();
        let counted: CountsFile = cache.read(&format!("{key}.counts")).unwrap_or_default();
        Some(Store {
            cache: cache.clone(),
            image: resident.map(|it| format!("{:016x}.image", it.layout())),
            key,
            code: OnceCell::new(),
            earlier_runs: counted.runs,
            counted,
            has_new_code: false,
            has_new_optimized_code: false,
        })
    }

    pub fn layout(&self, symbol: Symbol) -> Option<Layout> {
        self.files().iter().find_map(|file| file.layouts.get(&symbol.as_u32())).copied()
    }

    pub fn counts(&self, symbol: Symbol) -> Option<&Counts> {
        self.counted.functions.get(&symbol.as_u32())
    }

    pub fn version(&self, symbol: Symbol, role: Role) -> Option<&Stored> {
        self.files().iter().find_map(|file| file.versions.get(&(symbol.as_u32(), role)))
    }

    pub fn general(&self, symbol: Symbol, role: Role) -> Option<&Arc<Compiled>> {
        self.version(symbol, role)?.general.as_ref()
    }

    /// Each function of which there is a version.
    pub fn functions(&self) -> BTreeMap<Symbol, Layout> {
        let layouts = self.files().iter().flat_map(|file| &file.layouts);
        layouts.map(|(&number, &layout)| (Symbol::from_u32(number), layout)).collect()
    }

    pub fn version_count(&self) -> usize {
        let [recent, settled] = self.files();
        settled.versions.len() + recent.versions.keys().filter(|key| !settled.versions.contains_key(key)).count()
    }

    pub fn is_code_read(&self) -> bool {
        self.code.get().is_some()
    }

    /// Whether any version has been kept since the last [`save`](Self::save).
    pub fn has_new_code(&self) -> bool {
        self.has_new_code
    }

    pub fn has_new_optimized_code(&self) -> bool {
        self.has_new_optimized_code
    }

    /// Keeps a version of the function `symbol`, which has `layout`.
    pub fn insert(&mut self, (symbol, layout): (Symbol, Layout), role: Role, stored: Stored) {
        let [recent, _] = self.files_mut();
        recent.layouts.insert(symbol.as_u32(), layout);
        recent.versions.insert((symbol.as_u32(), role), stored);
        self.has_new_code = true;
        self.has_new_optimized_code |= role.is_optimized();
    }

    /// Puts `counts` in place of the older ones of those functions.
    pub fn set_counts(&mut self, counts: impl IntoIterator<Item = (Symbol, Counts)>) {
        self.counted.functions.extend(counts.into_iter().map(|(symbol, counts)| (symbol.as_u32(), counts)));
    }

    /// The image's code and its description, which are read into the `room` for that many bytes.
    pub fn read_image<'a, T: Deserialize<'a>>(
        &self,
        room: impl FnOnce(usize) -> Option<&'a mut [u8]>,
    ) -> Option<(&'a mut [u8], T)> {
        let (bytes, code_len) = self.cache.read_into(&self.name(self.image.as_ref()?), room)?.split_last_chunk_mut()?;
        let (code, description) = bytes.split_at_mut_checked(usize::from_le_bytes(*code_len))?;
        Some((code, postcard::from_bytes(description).ok()?))
    }

    pub fn write_image(&self, code: &[u8], description: &impl Serialize) -> io::Result<()> {
        let description = postcard::to_stdvec(description).map_err(io::Error::other)?;
        let write = |image| self.cache.write_parts(&self.name(image), &[code, &description, &code.len().to_le_bytes()]);
        self.image.as_deref().map_or(Ok(()), write)
    }

    /// Writes what is new, after a run in which the program `took` so long.
    pub fn save(&mut self, took: Duration) -> io::Result<()> {
        self.counted.runs = (self.earlier_runs.0.wrapping_add(1), took);
        // Tidying looks at every file, which can take longer than a warm run.
        let may_have_grown = self.has_new_code || self.counted.runs.0.is_power_of_two();
        let written = self.cache.write(&self.name("counts"), &self.counted).and_then(|()| self.write_new_code());
        for part in CODE_FILES.into_iter().chain(self.image.as_deref()) {
            // A file that cannot be marked as used is only removed sooner.
            let _ = self.cache.touch(&self.name(part));
        }
        written.and(if may_have_grown { self.cache.tidy() } else { Ok(()) })
    }

    fn write_new_code(&mut self) -> io::Result<()> {
        self.has_new_optimized_code = false;
        if !std::mem::take(&mut self.has_new_code) {
            return Ok(());
        }
        let ([recent_name, settled_name], cache) = (CODE_FILES.map(|part| self.name(part)), self.cache.clone());
        let [recent, settled] = self.files_mut();
        if recent.bytes() as f64 > settled.bytes() as f64 * RECENT_SHARE {
            let CodeFile { layouts, versions } = std::mem::take(recent);
            settled.layouts.extend(layouts);
            settled.versions.extend(versions);
            cache.write(&settled_name, settled)?;
        }
        cache.write(&recent_name, recent)
    }

    fn name(&self, part: &str) -> String {
        format!("{}.{part}", self.key)
    }

    /// The newer one comes first. Each stands on its own, as the other may be lost or come from another run.
    fn files(&self) -> &[CodeFile; 2] {
        self.code.get_or_init(|| CODE_FILES.map(|part| self.cache.read(&self.name(part)).unwrap_or_default()))
    }

    fn files_mut(&mut self) -> &mut [CodeFile; 2] {
        self.files();
        self.code.get_mut().expect("they have just been read")
    }
}

impl CodeFile {
    /// Roughly its size as a file.
    fn bytes(&self) -> usize {
        let versions = self.versions.values().filter_map(|stored| stored.general.as_deref());
        let pieces = versions.flat_map(|version| version.regions.iter().chain([&version.code]));
        let size = |contents: &Contents| match contents {
            Contents::Machine(machine) => machine.bytes.len(),
            Contents::Object(object) => object.bytes.len(),
        };
        pieces.map(|code| size(&code.contents)).sum()
    }
}
