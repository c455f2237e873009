//! The code cache: what one run of a program leaves for the next.
//!
//! Code is kept as the relocatable objects that the code generator made, so every address is bound anew in each run.
//! Symbols are kept by handle, which is sound because the key covers every input, and linking is deterministic.

mod folder;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

pub use folder::{Cache, CacheUsage};
use samovar_ir::Symbol;
use serde::{Deserialize, Serialize};

use crate::tiers::{Batch, Compiled, Layout, Role};
use crate::{Link, Options};

/// How many command lines get optimised code of their own for one function.
const VARIANTS: usize = 4;
/// The recent code joins the settled code once it is more than this fraction of that.
const RECENT_SHARE: f64 = 0.2;

/// What is remembered of one program.
pub(crate) struct Memory {
    cache: Cache,
    key: String,
    /// Most of the code, and the part that has come since. Only that is written again after most runs.
    settled: CodeFile,
    recent: CodeFile,
    counts: BTreeMap<u32, Counts>,
    has_new_code: bool,
    /// Stands for the program's arguments.
    pub variant: u64,
}

/// Kept apart from the counts, which change with every run.
#[derive(Default, Serialize, Deserialize)]
struct CodeFile {
    layouts: BTreeMap<u32, Layout>,
    /// Each with the variant that it was made for, newest last.
    objects: BTreeMap<(u32, Role), Vec<(u64, Compiled)>>,
    batches: Vec<Batch>,
    /// The place among those of each function that is in one.
    batched: BTreeMap<u32, usize>,
}

/// The words of a function's probes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub words: Vec<u64>,
    /// The words that held the address of a function, and now hold its handle.
    pub functions: Vec<usize>,
}

impl Memory {
    /// What `cache` holds of this program, built this way. `None` if this build of the engine cannot be told from others.
    pub fn recall(cache: &Cache, link: &Link, options: &Options) -> Option<Memory> {
        // LLVM is linked statically, so the executable's identity covers its version too.
        let build = std::fs::metadata("/proc/self/exe").ok()?;
        let build = (build.dev(), build.ino(), build.len(), build.ctime(), build.ctime_nsec());
        let passes: Vec<&str> = options.pipeline.passes().iter().map(|pass| pass.name).collect();
        let cpu = (options.cpu.name(), options.cpu.features());
        let settings = format!("{:?}", (build, cpu, options.tier, options.profiler, passes, &options.pipeline.limits));
        let key = link.digest().update(settings.as_bytes()).finalize().to_hex()[..40].to_string();
        let [settled, recent] = ["code", "recent"].map(|part| cache.read(&format!("{key}.{part}")).unwrap_or_default());
        let counts = cache.read(&format!("{key}.counts")).unwrap_or_default();
        Some(Memory { cache: cache.clone(), key, settled, recent, counts, has_new_code: false, variant: 0 })
    }

    pub fn layout(&self, symbol: Symbol) -> Option<Layout> {
        self.files().find_map(|file| file.layouts.get(&symbol.as_u32())).copied()
    }

    pub fn remember_layout(&mut self, symbol: Symbol, layout: Layout) {
        self.recent.layouts.insert(symbol.as_u32(), layout);
    }

    pub fn counts(&self, symbol: Symbol) -> Option<&Counts> {
        self.counts.get(&symbol.as_u32())
    }

    /// The version that was made for these arguments, or else the newest: specialised code keeps its guards.
    pub fn code(&self, symbol: Symbol, role: Role) -> Option<&Compiled> {
        let lists = self.files().filter_map(|file| file.objects.get(&(symbol.as_u32(), role)));
        let mut newest_first = lists.flat_map(|variants| variants.iter().rev());
        let own = newest_first.clone().find(|(variant, _)| *variant == self.variant);
        own.or_else(|| newest_first.next()).map(|(_, saved)| saved)
    }

    pub fn remember_code(&mut self, symbol: Symbol, role: Role, saved: Compiled) {
        self.recent.add_object((symbol.as_u32(), role), self.variant, saved);
        self.has_new_code = true;
    }

    pub fn batch(&self, symbol: Symbol) -> Option<&Batch> {
        self.files().find_map(|file| file.batches.get(*file.batched.get(&symbol.as_u32())?))
    }

    pub fn remember_batch(&mut self, batch: Batch) {
        self.recent.add_batch(batch);
        self.has_new_code = true;
    }

    /// Writes what is new, with `counts` in place of the older ones of those functions.
    pub fn save(&mut self, counts: Vec<(Symbol, Counts)>) -> std::io::Result<()> {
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
            self.settled.absorb(std::mem::take(&mut self.recent));
            self.cache.write(&code_file, &self.settled)?;
        }
        self.cache.write(&recent_file, &self.recent)?;
        self.cache.touch(&code_file).and(self.cache.trim())
    }

    /// The newer one comes first. Each stands on its own, as the other may be lost or come from another run.
    fn files(&self) -> impl Iterator<Item = &CodeFile> + Clone {
        [&self.recent, &self.settled].into_iter()
    }
}

impl CodeFile {
    fn add_object(&mut self, key: (u32, Role), variant: u64, saved: Compiled) {
        let variants = self.objects.entry(key).or_default();
        variants.retain(|(other, _)| *other != variant);
        variants.push((variant, saved));
        variants.drain(..variants.len().saturating_sub(VARIANTS));
    }

    fn add_batch(&mut self, batch: Batch) {
        self.batched.extend(batch.members.iter().map(|&member| (member, self.batches.len())));
        self.batches.push(batch);
    }

    fn absorb(&mut self, newer: CodeFile) {
        self.layouts.extend(newer.layouts);
        for (key, variants) in newer.objects {
            variants.into_iter().for_each(|(variant, saved)| self.add_object(key, variant, saved));
        }
        newer.batches.into_iter().for_each(|batch| self.add_batch(batch));
    }

    /// Roughly its size as a file.
    fn bytes(&self) -> usize {
        let objects = self.objects.values().flatten().map(|(_, saved)| saved.object.len() + saved.unseen.len());
        objects.chain(self.batches.iter().map(|batch| batch.object.len())).sum()
    }
}
