//! Linking a program object with the system's linker, which is always lld.
//!
//! A [`Link`](samovar_jit::Link) has chosen the archive members by then. So the linker gets the program object and the
//! native objects that were chosen, in place of all the objects on the command line.

pub mod line;
pub mod response_files;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use samovar_jit::{Error, Executable, FAILURE_STATUS};
use tempfile::TempDir;

use crate::inputs::Inputs;
use line::{Line, Meaning};

/// The libraries that `run` and `link` add if the program needs them. Their development files need not be installed.
pub const USUAL_LIBRARIES: [&str; 5] =
    ["-Wl,--push-state,--as-needed,-Bdynamic", "-lm", "-l:libstdc++.so.6", "-l:libatomic.so.1", "-Wl,--pop-state"];
/// Builds are written for GNU ld, which behaves so unasked.
pub const AS_GNU_LD: [&str; 3] = ["--undefined-version", "-z", "nostart-stop-gc"];

/// A program of the system's toolchain.
pub struct Tool {
    variable: &'static str,
    default: &'static str,
}

pub const CLANG: Tool = Tool { variable: "SAMOVAR_CLANG", default: "clang-22" };
pub const LLD: Tool = Tool { variable: "SAMOVAR_LLD", default: "ld.lld-22" };

impl Tool {
    fn name(&self) -> OsString {
        std::env::var_os(self.variable).unwrap_or_else(|| self.default.into())
    }

    pub fn command(&self) -> Command {
        Command::new(self.name())
    }

    /// Runs `command`, which is this tool's, and gives its status.
    pub fn run(&self, command: &mut Command) -> Result<i32> {
        command.status().map(status_code).map_err(|cause| self.failure(cause))
    }

    pub fn failure(&self, cause: std::io::Error) -> anyhow::Error {
        anyhow::anyhow!(
            "cannot run {}: {cause}; install it, or name another in {}",
            self.name().display(),
            self.variable
        )
    }
}

/// The status as a shell would show it.
pub fn status_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(FAILURE_STATUS)
}

/// The options that make clang link with the lld at `path`.
pub fn linker_choice(path: &OsStr) -> [OsString; 2] {
    ["-fuse-ld=lld".into(), [OsStr::new("--ld-path="), path].into_iter().collect()]
}

pub fn scratch_folder() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("samovar").tempdir().map_err(Error::file(std::env::temp_dir()))?)
}

/// The objects of `executable` for a linker's command line. They are written to `scratch`.
pub fn objects(executable: &Executable, line: &Line, scratch: &Path) -> Result<Vec<OsString>> {
    let write = |name: &str, bytes: &[u8]| {
        let path = scratch.join(name);
        fs::write(&path, bytes).map_err(Error::file(&path)).map(|()| path)
    };
    let (mut paths, mut first): (Vec<PathBuf>, Vec<PathBuf>) = Default::default();
    for (index, (name, bytes)) in executable.natives().enumerate() {
        let short: String = name.rsplit('/').next().unwrap_or(name).chars().take(60).collect();
        // A sanitizer must have started before the loader allocates for the engine.
        let list = if executable.runs_before_libraries(index) { &mut first } else { &mut paths };
        list.push(write(&format!("{index}-{short}.o"), &bytes)?);
    }
    // Constructors run in the order of their objects.
    let earlier =
        executable.natives().zip(line.files()).take_while(|((name, _), file)| Path::new(name) == *file).count();
    paths.insert(earlier.min(paths.len()), write("bitcode.o", &executable.object()?)?);
    let stack = executable.needs_executable_stack().then_some(["-z", "execstack"]).into_iter().flatten();
    Ok(first.into_iter().chain(paths).map(OsString::from).chain(stack.map(OsString::from)).collect())
}

/// The executable that `samovar run` starts, when that takes the system's linker.
pub fn for_run(executable: &Executable, inputs: &Inputs) -> Result<Vec<u8>> {
    let (scratch, line) = (scratch_folder()?, inputs.line()?);
    let output = scratch.path().join("program");
    let mut words: Vec<OsString> = AS_GNU_LD.map(OsString::from).into();
    words.extend(objects(executable, &line, scratch.path())?);
    for library in executable.libraries() {
        // The loader looks for a library by its soname.
        words.extend([library.into(), "-rpath".into(), library.parent().unwrap_or(library).into()]);
    }
    let options = line.0.iter().filter(|argument| needs_system_linker(&argument.meaning));
    words.extend(options.flat_map(|argument| argument.words.iter().cloned()));

    let mut clang = CLANG.command();
    clang.args(linker_choice(&LLD.name())).args(["-rdynamic", "-Wl,--allow-shlib-undefined"]);
    clang.args(line.has(&Meaning::FixedAddress).then_some("-no-pie"));
    let words = words.into_iter().flat_map(|word| ["-Xlinker".into(), word]).collect::<Vec<_>>();
    clang.arg(response_files::write(&scratch.path().join("arguments"), &words)?);
    clang.args(USUAL_LIBRARIES).arg("-o").arg(&output).stdin(Stdio::null());
    let linked = clang.output().map_err(|cause| CLANG.failure(cause))?;
    let messages = String::from_utf8_lossy(&linked.stderr);
    let messages: Vec<&str> = messages.lines().filter(|line| !line.contains("linker command failed")).collect();
    ensure!(linked.status.success(), "{} cannot be linked:\n{}", inputs.program_name().display(), messages.join("\n"));
    let mut bytes = fs::read(&output).context("the linker wrote no executable")?;
    executable.finish(&mut bytes)?;
    Ok(bytes)
}

/// Whether an argument of `samovar run` asks for something that only the system's linker does.
pub fn needs_system_linker(meaning: &Meaning) -> bool {
    use Meaning::{AllowDuplicates, BinaryFormat, FixedAddress, Loader, Other, Root, Script};
    matches!(meaning, Root(_) | AllowDuplicates | Loader | FixedAddress | BinaryFormat(_) | Script | Other)
}
