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

/// What is remembered of one program.
pub(crate) struct Memory {
    cache: Cache,
    key: String,
    code: CodeFile,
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
        let code = cache.read(&format!("{key}.code")).unwrap_or_default();
        let counts = cache.read(&format!("{key}.counts")).unwrap_or_default();
        Some(Memory { cache: cache.clone(), key, code, counts, has_new_code: false, variant: 0 })
    }

    pub fn layout(&self, symbol: Symbol) -> Option<Layout> {
        self.code.layouts.get(&symbol.as_u32()).copied()
    }

    pub fn remember_layout(&mut self, symbol: Symbol, layout: Layout) {
        self.code.layouts.insert(symbol.as_u32(), layout);
    }

    pub fn counts(&self, symbol: Symbol) -> Option<&Counts> {
        self.counts.get(&symbol.as_u32())
    }

    /// The version that was made for these arguments, or else the newest: specialised code keeps its guards.
    pub fn code(&self, symbol: Symbol, role: Role) -> Option<&Compiled> {
        let variants = self.code.objects.get(&(symbol.as_u32(), role))?;
        variants.iter().find(|(variant, _)| *variant == self.variant).or(variants.last()).map(|(_, saved)| saved)
    }

    pub fn remember_code(&mut self, symbol: Symbol, role: Role, saved: Compiled) {
        let variants = self.code.objects.entry((symbol.as_u32(), role)).or_default();
        variants.retain(|(variant, _)| *variant != self.variant);
        variants.push((self.variant, saved));
        variants.drain(..variants.len().saturating_sub(VARIANTS));
        self.has_new_code = true;
    }

    pub fn batch(&self, symbol: Symbol) -> Option<&Batch> {
        self.code.batches.get(*self.code.batched.get(&symbol.as_u32())?)
    }

    pub fn remember_batch(&mut self, batch: Batch) {
        self.code.batched.extend(batch.members.iter().map(|&member| (member, self.code.batches.len())));
        self.code.batches.push(batch);
        self.has_new_code = true;
    }

    /// Writes what is new, with `counts` in place of the older ones of those functions.
    pub fn save(&mut self, counts: Vec<(Symbol, Counts)>) -> std::io::Result<()> {
        let [code_file, counts_file] = ["code", "counts"].map(|part| format!("{}.{part}", self.key));
        let mut has_new_counts = false;
        for (symbol, new) in counts {
            has_new_counts |= self.counts(symbol) != Some(&new);
            self.counts.insert(symbol.as_u32(), new);
        }
        if has_new_counts {
            self.cache.write(&counts_file, &self.counts)?;
        }
        if !std::mem::take(&mut self.has_new_code) {
            return self.cache.touch(&code_file);
        }
        self.cache.write(&code_file, &self.code)?;
        self.cache.trim()
    }
}
