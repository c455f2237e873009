//! Builds a workload's bitcode and its ahead-of-time peers, each on first demand.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::library::Library;
use super::{Sources, Workload};
use crate::artifacts::{cached, fingerprint, read};
use crate::process::run_tool;
use crate::toolchain::{Level, cargo_without_flags, clang_for, compile_to_bitcode, fingerprint_source, native_linker};

const CLANG_PGO_FLAGS: [&str; 5] = ["-O3", "-march=native", "-ffp-contract=off", "-flto", "-fuse-ld=lld"];
const RUSTC_PGO_FLAGS: [&str; 1] = ["-Ctarget-cpu=native"];

impl Workload {
    /// The whole program as one bitcode file.
    pub fn bitcode(&self, level: Level) -> Result<PathBuf> {
        self.build(&format!("{level}.bc"), self.source_key()?, |scratch, result| match &self.sources {
            Sources::Clang(main, library) => ClangInputs::new(main, library)?.link_bitcode(level, scratch, result),
            Sources::Cargo => {
                let emit = format!("--emit=link,llvm-bc={}", result.display());
                run_tool(self.cargo("rustc", level, scratch).args(["--", &emit])).map(drop)
            }
            Sources::Debian(package) => {
                link_bitcode(package.compile(&format!("-{level} -w -emit-llvm"), scratch)?, result)
            }
        })
    }

    /// The bitcode of `level` through LLVM's backend, linked ahead of time.
    pub fn native(&self, level: Level) -> Result<PathBuf> {
        let bitcode = self.bitcode(level)?;
        let file = if level == Level::O2 { "native" } else { "native-O0" };
        self.build(file, self.source_key()?, |_, result| run_tool(native_linker(level, result).arg(bitcode)).map(drop))
    }

    /// The best ahead-of-time build: for this processor, with LTO, and with a profile of the timed input.
    pub fn pgo(&self) -> Result<PathBuf> {
        let key = fingerprint((self.run_key()?, self.scale, CLANG_PGO_FLAGS, RUSTC_PGO_FLAGS));
        self.build("pgo", key, |scratch, result| {
            let [instrumented, raw, merged] = ["instrumented", "raw", "merged.profdata"].map(|file| scratch.join(file));
            self.build_for_pgo(&format!("profile-generate={}", scratch.display()), scratch, &instrumented)?;
            run_tool(self.command(Command::new(instrumented), self.scale).env("LLVM_PROFILE_FILE", &raw))?;
            run_tool(Command::new("llvm-profdata-22").args(["merge", "-o"]).args([&merged, &raw]))?;
            self.build_for_pgo(&format!("profile-use={}", merged.display()), scratch, result)
        })
    }

    /// A key for everything but the scale that decides what a run does.
    pub(super) fn run_key(&self) -> Result<u64> {
        let inputs = self.parameters.iter().map(|parameter| fs::read(Self::folder().join(parameter)).ok());
        Ok(fingerprint((self.source_key()?, self.parameters, inputs.collect::<Vec<_>>())))
    }

    fn source_key(&self) -> Result<u64> {
        match &self.sources {
            Sources::Clang(main, library) => {
                let version = library.as_ref().map(Library::version).transpose()?;
                Ok(fingerprint((fingerprint_source(&Self::folder().join(main))?, library, version)))
            }
            Sources::Cargo => {
                let files = ["Cargo.toml", "Cargo.lock", "src/main.rs"].iter();
                let contents = files.map(|file| read(&Self::folder().join(self.name).join(file)));
                Ok(fingerprint(contents.collect::<Result<Vec<_>>>()?))
            }
            Sources::Debian(package) => package.key(),
        }
    }

    fn build(&self, file: &str, key: u64, build: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
        cached(self.artifact(file), key, |scratch, result| {
            eprintln!("building {}/{file}", self.name);
            build(scratch, result)
        })
    }

    /// clang and rustc spell `profile_option` alike, but for its prefix.
    fn build_for_pgo(&self, profile_option: &str, scratch: &Path, executable: &Path) -> Result<()> {
        match &self.sources {
            Sources::Clang(main, library) => {
                let inputs = ClangInputs::new(main, library)?;
                let mut clang = clang_for(Path::new(main));
                clang.args(CLANG_PGO_FLAGS).arg(format!("-f{profile_option}")).args(inputs.flags).args(inputs.files);
                run_tool(clang.args(["-lm", "-o"]).arg(executable)).map(drop)
            }
            Sources::Cargo => {
                let flags = format!("{}\x1f-C{profile_option}", RUSTC_PGO_FLAGS.join("\x1f"));
                run_tool(self.cargo("build", Level::O2, scratch).env("CARGO_ENCODED_RUSTFLAGS", flags))?;
                Ok(fs::rename(scratch.join("release").join(self.name), executable)?)
            }
            Sources::Debian(package) => {
                let flags = format!("{} -w -f{profile_option}", CLANG_PGO_FLAGS.join(" "));
                let mut clang = Command::new("clang-22");
                clang.args(CLANG_PGO_FLAGS).arg(format!("-f{profile_option}")).args(package.compile(&flags, scratch)?);
                run_tool(clang.args(["-lm", "-o"]).arg(executable)).map(drop)
            }
        }
    }

    fn cargo(&self, subcommand: &str, level: Level, target_dir: &Path) -> Command {
        let mut cargo = cargo_without_flags();
        cargo.current_dir(Self::folder().join(self.name)).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", level.for_rustc());
        cargo.args([subcommand, "--release", "--locked", "--target-dir"]).arg(target_dir);
        cargo
    }
}

struct ClangInputs {
    files: Vec<PathBuf>,
    flags: Vec<String>,
}

impl ClangInputs {
    fn new(main: &str, library: &Option<Library>) -> Result<Self> {
        let mut inputs = Self { files: vec![Workload::folder().join(main)], flags: Vec::new() };
        if let Some(library) = library {
            inputs.files.extend(library.files()?);
            inputs.flags = library.flags()?;
        }
        Ok(inputs)
    }

    fn link_bitcode(&self, level: Level, scratch: &Path, linked: &Path) -> Result<()> {
        let compile = |(index, file): (usize, &PathBuf)| {
            let bitcode = scratch.join(format!("{index}.bc"));
            compile_to_bitcode(file, &self.flags, level, &bitcode).map(|()| bitcode)
        };
        link_bitcode(self.files.iter().enumerate().map(compile).collect::<Result<_>>()?, linked)
    }
}

fn link_bitcode(files: Vec<PathBuf>, linked: &Path) -> Result<()> {
    run_tool(Command::new("llvm-link-22").args(files).arg("-o").arg(linked)).map(drop)
}
