//! The code cache: what one run of a program leaves for the next.
//!
//! It holds nothing that the program read or computed: only counts, callees, and code that was made from those alone.
//! Symbols are kept by handle, which is sound because the key covers every input, and linking is deterministic.

mod executables;
mod folder;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

pub use executables::ExecutableKey;
pub use folder::{Cache, CacheUsage};
use samovar_ir::Symbol;
use serde::{Deserialize, Serialize};

use crate::compile::{Compiled, Layout, Role};
use crate::image::Contents;

/// The recent code joins the settled code once it is more than this fraction of that.
const RECENT_SHARE: f64 = 0.2;

/// What a [`Cache`] holds of one program.
pub(crate) struct Store {
    cache: Cache,
    key: String,
    /// Most of the code, and the part that has come since. Only that is written again after most runs.
    settled: CodeFile,
    recent: CodeFile,
    counts: BTreeMap<u32, Counts>,
    has_new_code: bool,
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
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub words: Vec<u64>,
    /// The words that held the address of a function, and now hold its handle.
    pub functions: Vec<usize>,
}

impl Store {
    /// What `cache` holds of this program with these `settings`. `None` if this build cannot be told from others.
    pub fn open(cache: &Cache, mut digest: blake3::Hasher, settings: &str) -> Option<Store> {
        // LLVM is linked statically, so the executable's identity covers its version too.
        let build = std::fs::metadata("/proc/self/exe").ok()?;
        let build = (build.dev(), build.ino(), build.len(), build.ctime(), build.ctime_nsec());
        let key = digest.update(format!("{build:?}{settings}").as_bytes()).finalize().to_hex()[..40].to_string();
        let [settled, recent] = ["code", "recent"].map(|part| cache.read(&format!("{key}.{part}")).unwrap_or_default());
        let counts = cache.read(&format!("{key}.counts")).unwrap_or_default();
        Some(Store { cache: cache.clone(), key, settled, recent, counts, has_new_code: false })
    }

    pub fn layout(&self, symbol: Symbol) -> Option<Layout> {
        self.files().find_map(|file| file.layouts.get(&symbol.as_u32())).copied()
    }

    pub fn counts(&self, symbol: Symbol) -> Option<&Counts> {
        self.counts.get(&symbol.as_u32())
    }

    pub fn version(&self, symbol: Symbol, role: Role) -> Option<&Stored> {
        self.files().find_map(|file| file.versions.get(&(symbol.as_u32(), role)))
    }

    /// Keeps a version of the function `symbol`, which has `layout`.
    pub fn insert(&mut self, (symbol, layout): (Symbol, Layout), role: Role, stored: Stored) {
        self.recent.layouts.insert(symbol.as_u32(), layout);
        self.recent.versions.insert((symbol.as_u32(), role), stored);
        self.has_new_code = true;
    }

    /// Writes what is new, with `counts` in place of the older ones of those functions.
    pub fn save(&mut self, counts: Vec<(Symbol, Counts)>) -> std::io::Result<()> {
        self.write_new(counts).and(self.cache.tidy())
    }

    fn write_new(&mut self, counts: Vec<(Symbol, Counts)>) -> std::io::Result<()> {
        let [code_file, recent_file, counts_file] =
            ["code", "recent", "counts"].map(|part| format!("{}.{part}", self.key));
        let mut has_new_counts = false;
        for (symbol, new) in counts {
            has_new_counts |= self.counts(symbol) != Some(&new);
            self.counts.insert(symbol.as_u32(), new);
        }
        if has_new_counts {
            self.cache.write(&counts_file, &self.counts)?;
        }
        if !std::mem::take(&mut self.has_new_code) {
            return self.cache.touch(&code_file).and_then(|()| self.cache.touch(&recent_file));
        }
        if self.recent.bytes() as f64 > self.settled.bytes() as f64 * RECENT_SHARE {
            let CodeFile { layouts, versions } = std::mem::take(&mut self.recent);
            self.settled.layouts.extend(layouts);
            self.settled.versions.extend(versions);
            self.cache.write(&code_file, &self.settled)?;
        }
        self.cache.write(&recent_file, &self.recent)?;
        self.cache.touch(&code_file)
    }

    /// The newer one comes first. Each stands on its own, as the other may be lost or come from another run.
    fn files(&self) -> impl Iterator<Item = &CodeFile> {
        [&self.recent, &self.settled].into_iter()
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
