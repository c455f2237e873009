//! The benchmark's programs: what they are, how to call them, and what they must print.
//!
//! Each takes a scale as its last argument and runs in the `workloads` folder.

mod build;
mod debian;
mod library;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use self::debian::SourcePackage;
pub(crate) use self::debian::debian_sources;
use self::library::Library;
use crate::artifacts::{cached_value, in_cache, in_package};
use crate::process::{self, AMPLE_SECONDS, Behaviour, Status};
use crate::toolchain::Level;

/// Results are reported for each group apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// Programs of real size.
    Applications,
    /// More of them, which no threshold or pass was tuned to.
    MoreApplications,
    /// Small loops whose parameters are fixed only at run time.
    Kernels,
    /// Kernels of other shapes, in C, C++ and Rust.
    MoreKernels,
    /// Plain loops over arrays, which need vectors and nothing else.
    Numeric,
    /// Programs whose parameters only look fixed.
    Changing,
}

impl Group {
    /// Every group, with its name in tables.
    pub const ALL: [(Group, &str); 6] = [
        (Group::Applications, "applications"),
        (Group::MoreApplications, "more-applications"),
        (Group::Kernels, "kernels"),
        (Group::MoreKernels, "more-kernels"),
        (Group::Numeric, "numeric"),
        (Group::Changing, "changing"),
    ];

    /// Whether its programs are of real size.
    pub fn is_of_applications(self) -> bool {
        matches!(self, Group::Applications | Group::MoreApplications)
    }
}

#[derive(Debug)]
enum Sources {
    /// A C or C++ file, and the library that it calls.
    Clang(&'static str, Option<Library>),
    /// The Cargo package in the folder of the workload's name.
    Cargo,
    /// A whole program from Debian.
    Debian(SourcePackage),
}

/// A program of the benchmark.
#[derive(Debug)]
pub struct Workload {
    /// Its name on the command line and in tables.
    pub name: &'static str,
    /// Its group.
    pub group: Group,
    /// The scale at which it takes about a second natively.
    pub scale: u32,
    parameters: &'static [&'static str],
    sources: Sources,
}

const fn application(name: &'static str, scale: u32, sources: Sources) -> Workload {
    Workload { name, group: Group::Applications, scale, parameters: &[], sources }
}

const fn kernel(name: &'static str, file: &'static str, parameters: &'static [&'static str], scale: u32) -> Workload {
    Workload { name, group: Group::Kernels, scale, parameters, sources: Sources::Clang(file, None) }
}

const fn rust_program(name: &'static str, parameters: &'static [&'static str], scale: u32) -> Workload {
    Workload { name, group: Group::MoreKernels, scale, parameters, sources: Sources::Cargo }
}

/// Every workload.
pub static WORKLOADS: [Workload; 24] = [
    lua("lua", &["mixed.lua"], 190),
    application("sqlite", 100, Sources::Clang("sqlite_main.c", Some(library::SQLITE))),
    application("bzip2", 100, Sources::Clang("bzip2_main.c", Some(library::BZIP2))),
    application("zstd", 110, Sources::Clang("zstd_main.c", Some(library::ZSTD))),
    application("syntax_tree", 100, Sources::Clang("syntax_tree.cpp", None)),
    application("log_report", 180, Sources::Cargo),
    from_debian("python", PYTHON, &["-I", "mixed.py"], 170),
    from_debian("gawk", "gawk", &["-f", "visits.awk"], 150),
    rust_program("rust_printer", &["log_report/src/main.rs", "histogram/src/main.rs"], 150)
        .among(Group::MoreApplications),
    kernel("cache_model", "cache_model.c", &["64", "4", "64"], 150),
    kernel("box_filter", "box_filter.c", &["1", "3"], 110),
    kernel("rule_machine", "rule_machine.c", &["ab*c+7^da-3*+bc<+"], 120),
    kernel("hash_table", "hash_table.c", &["4093"], 130).among(Group::MoreKernels),
    kernel("matrix_product", "matrix_product.cpp", &["4"], 140).among(Group::MoreKernels),
    kernel("table_matcher", "table_matcher.c", &["AA-9999/aa?99"], 180).among(Group::MoreKernels),
    kernel("sound_mixer", "sound_mixer.c", &["-g80", "-q12", "-c20000"], 100).among(Group::MoreKernels),
    kernel("fir_filter", "fir_filter.cpp", &["5", "2"], 150).among(Group::MoreKernels),
    rust_program("check_digits", &["10", "9", "11"], 120),
    rust_program("histogram", &["3", "100"], 100),
    kernel("dot_product", "dot_product.c", &["2000"], 170).among(Group::Numeric),
    kernel("saxpy", "saxpy.c", &["2000"], 170).among(Group::Numeric),
    kernel("stencil", "stencil.c", &["130"], 140).among(Group::Numeric),
    kernel("often_changing", "changing_settings.c", &["often"], 170).among(Group::Changing),
    kernel("late_changing", "changing_settings.c", &["late"], 170).among(Group::Changing),
];

const PYTHON: &str = "python3.11";

/// The Python workload's build, starting and stopping at once.
pub static PYTHON_START: Workload = from_debian("python", PYTHON, &["-c", "pass"], 0);

const fn from_debian(
    name: &'static str,
    package: &'static str,
    parameters: &'static [&'static str],
    scale: u32,
) -> Workload {
    Workload {
        name,
        group: Group::MoreApplications,
        scale,
        parameters,
        sources: Sources::Debian(SourcePackage(package)),
    }
}

const fn lua(name: &'static str, script: &'static [&'static str], scale: u32) -> Workload {
    Workload { parameters: script, ..application(name, scale, Sources::Clang("lua_main.c", Some(library::LUA))) }
}

const fn router(name: &'static str, customers: &'static [&'static str]) -> Workload {
    kernel(name, "event_router.c", customers, 150).among(Group::Changing)
}

/// Programs with the inputs of two users, who heat different code.
pub static USERS: [[Workload; 2]; 2] = [
    [lua("lua_orbits", &["orbits.lua"], 150), lua("lua_words", &["words.lua"], 150)],
    [router("sensors", &["s"]), router("messages", &["m"])],
];

/// Runs that change halfway, each with the run that has only its second half.
pub static PHASED: [(Workload, &Workload); 2] = [
    (router("sensors_then_messages", &["sm"]), &USERS[1][1]),
    (router("messages_then_sensors", &["ms"]), &USERS[1][0]),
];

impl Workload {
    const fn among(mut self, group: Group) -> Workload {
        self.group = group;
        self
    }

    /// The workload called `name`.
    pub fn named(name: &str) -> Result<&'static Self> {
        WORKLOADS.iter().find(|workload| workload.name == name).with_context(|| {
            format!("the workloads are {}", WORKLOADS.each_ref().map(|workload| workload.name).join(", "))
        })
    }

    /// The folder that workloads run in.
    pub fn folder() -> PathBuf {
        in_package("workloads")
    }

    /// Whether it is built soon enough for the tests to run it too.
    pub fn builds_quickly(&self) -> bool {
        matches!(self.sources, Sources::Clang(..))
    }

    /// Whether it has a [`pgo`](Self::pgo) build. Python's would take longer than the rest of the benchmark's builds.
    pub fn has_pgo(&self) -> bool {
        !matches!(self.sources, Sources::Debian(SourcePackage(PYTHON)))
    }

    /// A hundredth of the scale.
    pub fn short_scale(&self) -> u32 {
        self.scale / 100
    }

    /// The program's arguments for a run at `scale`.
    pub fn arguments(&self, scale: u32) -> Vec<String> {
        self.parameters.iter().map(ToString::to_string).chain([scale.to_string()]).collect()
    }

    /// Completes `launcher`, a command that starts the program, to a run at `scale`.
    pub fn command(&self, mut launcher: Command, scale: u32) -> Command {
        launcher.current_dir(Self::folder()).args(self.arguments(scale));
        launcher
    }

    /// What the native build from bitcode of `level` does at `scale`.
    pub fn expected(&self, level: Level, scale: u32) -> Result<Behaviour> {
        cached_value(self.artifact(&format!("expected/{level}-{scale}.json")), self.run_key()?, |_| {
            let outcome = process::run(&mut self.command(Command::new(self.native(level)?), scale), AMPLE_SECONDS)?;
            outcome.require_status(Status::SUCCESS)?;
            Ok(outcome.behaviour)
        })
    }

    fn artifact(&self, file: &str) -> PathBuf {
        in_cache("workloads").join(self.name).join(file)
    }
}
