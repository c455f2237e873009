//! Profile files, which `docs/profiles.md` describes: profiles by function name and hash, and a run's events.

mod constants;
mod hash;
mod labels;
mod record;
mod storage;
mod summary;

use std::collections::BTreeMap;

use samovar_ir::{Function, Module, Symbol};
use serde::{Deserialize, Serialize};

use hash::structural_hash;
use record::FunctionRecord;
pub use storage::{FileError, FileFault};

use crate::{Profile, Values};

/// The profiles of a program's functions, in a form that outlasts the process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProfileFile {
    /// By name and then by hash, as merged files may hold several versions of a function.
    functions: BTreeMap<String, BTreeMap<String, FunctionRecord>>,
    /// What the engine did, in order; for merged files, one run after another.
    pub events: Vec<TieringEvent>,
}

/// Something that the engine did to a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TieringEvent {
    /// When, in microseconds from the start of the run.
    pub at_us: u64,
    /// What, as one word of the engine's choosing, such as `recompiled`.
    pub kind: String,
    /// The function's symbol.
    pub function: String,
}

/// Why a file has no profile for a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    /// No function of that name ran.
    #[error("it is not in the profile")]
    Absent,
    /// The function that ran had another body, which users should be told.
    #[error("it has changed since it was profiled")]
    Changed,
}

impl ProfileFile {
    /// Adds what is known about `func`, the body of `symbol`, unless it never ran.
    ///
    /// `resolve` names the function at an address. Only the declarations of `module` are read.
    pub fn add(
        &mut self,
        module: &Module,
        (symbol, func): (Symbol, &Function),
        profile: &Profile,
        values: &Values,
        resolve: impl Fn(u64) -> Option<Symbol>,
    ) {
        if profile.entries() > 0 {
            let record = FunctionRecord::new(func, profile, values, |address| Some(&module[resolve(address)?].name));
            self.insert(module[symbol].name.clone(), hash_key(func, module), record);
        }
    }

    /// A clone of `func`, the body of `symbol`, [annotated](Profile::annotate) with its profile in this file.
    pub fn annotate(&self, module: &Module, (symbol, func): (Symbol, &Function)) -> Result<Function, Mismatch> {
        let versions = self.functions.get(&module[symbol].name).ok_or(Mismatch::Absent)?;
        let record = versions.get(&hash_key(func, module));
        record.and_then(|record| record.annotate(func, module)).ok_or(Mismatch::Changed)
    }

    /// Annotates every function of `module` that has a profile here, and gives those that have changed since.
    ///
    /// Annotation may add instructions, after which a body is no longer the one that was profiled.
    pub fn annotate_module(&self, module: &mut Module) -> Vec<Symbol> {
        let mut changed = Vec::new();
        for symbol in module.symbols() {
            match module.function(symbol).map(|func| self.annotate(module, (symbol, func))) {
                Some(Ok(func)) => module.define(symbol, samovar_ir::Definition::Function(func)),
                Some(Err(Mismatch::Changed)) => changed.push(symbol),
                Some(Err(Mismatch::Absent)) | None => {}
            }
        }
        changed
    }

    /// The names of the functions that have a profile, in order.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().map(String::as_str)
    }

    /// Adds the counts and events of `other`.
    pub fn merge(&mut self, other: ProfileFile) {
        for (name, versions) in other.functions {
            versions.into_iter().for_each(|(hash, record)| self.insert(name.clone(), hash, record));
        }
        self.events.extend(other.events);
    }

    fn insert(&mut self, name: String, hash: String, record: FunctionRecord) {
        self.functions.entry(name).or_default().entry(hash).and_modify(|sum| sum.add(&record)).or_insert(record);
    }
}

fn hash_key(func: &Function, module: &Module) -> String {
    format!("{:016x}", structural_hash(func, module))
}
