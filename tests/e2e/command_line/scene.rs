//! A temporary folder in which a test builds its inputs from `fixtures/` and runs Samovar on them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use samovar_tests::artifacts::{in_package, stem};
use samovar_tests::process::{self, AMPLE_SECONDS, Behaviour, Outcome, Status, run_tool};
use samovar_tests::product::{Mode, Run, Samovar};
use samovar_tests::program::Program;
use samovar_tests::toolchain::{Level, native_linker};
use tempfile::TempDir;

/// What `fixtures/word_count.c` does.
pub fn word_count() -> Behaviour {
    exits(3, "7000 words, 3000 digits, 3.14 letters a word\n")
}

pub fn exits(status: i32, stdout: &str) -> Behaviour {
    Behaviour { status: Status::Exited(status), stdout: stdout.to_owned() }
}

/// Plays `test` once for each level of the front end.
pub fn at_each_level(test: impl Fn(&Scene) -> Result<()>) -> Result<()> {
    Level::ALL.into_iter().try_for_each(|level| Scene::play(level, &test))
}

/// Plays `test` once, with optimised inputs.
pub fn once(test: impl Fn(&Scene) -> Result<()>) -> Result<()> {
    Scene::play(Level::O2, &test)
}

pub struct Scene {
    folder: TempDir,
    level: Level,
}

impl Scene {
    /// The folder outlives a failure, so that the command in the message can be repeated.
    fn play(level: Level, test: &dyn Fn(&Scene) -> Result<()>) -> Result<()> {
        let mut scene = Self { folder: TempDir::with_prefix("samovar-test-")?, level };
        test(&scene).inspect_err(|_| scene.folder.disable_cleanup(true))
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path(file), contents)?)
    }

    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.path(file))?)
    }

    pub fn copy(&self, fixture: &str, file: &str) -> Result<()> {
        self.write(file, fs::read(in_package("fixtures").join(fixture))?)
    }

    /// Compiles `fixture` into `file`.
    pub fn compile(&self, compiler: &str, flags: &[&str], fixture: &str, file: &str) -> Result<()> {
        let mut command = self.command(compiler);
        command.arg(format!("-{}", self.level)).args(flags).arg(in_package("fixtures").join(fixture));
        run_tool(command.args(["-o", file])).map(drop)
    }

    /// Compiles each `NAME.c` or `NAME.cpp` into `NAME.bc`.
    pub fn bitcode(&self, fixtures: &[&str]) -> Result<()> {
        self.compile_each(fixtures, &["-c", "-emit-llvm"], |name| format!("{name}.bc"))
    }

    /// Compiles each into `NAME.ll`.
    pub fn text(&self, fixtures: &[&str]) -> Result<()> {
        self.compile_each(fixtures, &["-S", "-emit-llvm"], |name| format!("{name}.ll"))
    }

    /// Compiles each into `NAME.o`.
    pub fn objects(&self, fixtures: &[&str]) -> Result<()> {
        self.compile_each(fixtures, &["-c"], |name| format!("{name}.o"))
    }

    /// Compiles each into `libNAME.so`.
    pub fn shared_libraries(&self, fixtures: &[&str]) -> Result<()> {
        self.compile_each(fixtures, &["-shared", "-fPIC", "-fuse-ld=lld"], |name| format!("lib{name}.so"))
    }

    fn compile_each(&self, fixtures: &[&str], flags: &[&str], file: fn(String) -> String) -> Result<()> {
        fixtures.iter().try_for_each(|name| self.compile("clang-22", flags, name, &file(stem(Path::new(name)))))
    }

    pub fn archive(&self, file: &str, members: &[&str]) -> Result<()> {
        run_tool(self.command("llvm-ar-22").args(["rcs", file]).args(members)).map(drop)
    }

    /// A command that runs in this folder, away from the user's cache.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("XDG_CACHE_HOME", self.path("cache"));
        command
    }

    pub fn samovar_command(&self, args: &[&str]) -> Result<Command> {
        let mut command = self.command(Samovar::for_tests()?.path());
        command.args(args);
        Ok(command)
    }

    /// Does `samovar ARGS`.
    pub fn samovar(&self, args: &[&str]) -> Result<Outcome> {
        process::run(&mut self.samovar_command(args)?, AMPLE_SECONDS)
    }

    /// Does `samovar ARGS < input`.
    pub fn samovar_reading(&self, input: &str, args: &[&str]) -> Result<Outcome> {
        process::run_with_input(&mut self.samovar_command(args)?, &self.path(input), AMPLE_SECONDS)
    }

    /// Does `samovar run ARGS`, with statistics.
    pub fn run(&self, mode: Mode, args: &[&str]) -> Result<Run> {
        Samovar::for_tests()?.run(mode, self.folder.path(), args)
    }

    /// What the program does when a linker is given `inputs`.
    pub fn native(&self, inputs: &[&str]) -> Result<Behaviour> {
        let mut linker = native_linker(self.level, &self.path("native"));
        run_tool(linker.current_dir(&self.folder).arg("-Wl,-rpath,$ORIGIN").args(inputs))?;
        let outcome = process::run(&mut self.command(self.path("native")), AMPLE_SECONDS)?;
        outcome.require_status(Status::SUCCESS)?;
        Ok(outcome.behaviour)
    }

    /// Fails unless `samovar run ARGS` has the `expected` behaviour, by default and under stress.
    pub fn require_run(&self, args: &[&str], expected: &Behaviour) -> Result<()> {
        Program::MODES.into_iter().try_for_each(|mode| self.run(mode, args)?.require_like(expected))
    }

    /// Fails unless Samovar makes of `inputs` the program that a linker does.
    pub fn require_like_linker(&self, inputs: &[&str]) -> Result<()> {
        self.require_run(inputs, &self.native(inputs)?)
    }
}
