//! Turning a source file into bitcode with the installed compiler.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Error, Result};

/// The bitcode of `path`, if it is a C, C++ or Rust source file. The compiler's messages go to standard error.
pub(super) fn compile(path: &Path, c_flags: &[OsString]) -> Result<Option<Vec<u8>>> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let (variable, default, arguments): (_, _, &[&str]) = match extension {
        "c" | "cc" | "cpp" | "cxx" | "C" => ("SAMOVAR_CLANG", "clang-22", &["-O2", "-c", "-emit-llvm"]),
        // Only a linked build has the standard library in its bitcode.
        "rs" => ("RUSTC", "rustc", &["--edition=2021", "-O", "-Clto=fat", "--crate-name=out", "--emit=llvm-bc,link"]),
        _ => return Ok(None),
    };
    let compiler = std::env::var_os(variable).unwrap_or_else(|| default.into());
    let (name, shown) = (path.to_string_lossy(), compiler.to_string_lossy());
    path.metadata().map_err(Error::file(path))?;
    let folder = tempfile::tempdir().map_err(Error::file(std::env::temp_dir()))?;
    let output = folder.path().join("out.bc");

    let mut command = Command::new(&compiler);
    command.args(arguments);
    if extension == "rs" {
        command.arg("--out-dir").arg(folder.path())
    } else {
        command.args(c_flags).arg("-o").arg(&output)
    };
    // A name that starts with a dash or an `@` must not be read as options.
    let is_plain = !name.starts_with(['-', '@']);
    command.arg(if is_plain { path.into() } else { Path::new(".").join(path) });
    let status = command.stdin(Stdio::null()).status().map_err(|cause| {
        Error::input(&name, format!("cannot run {shown}: {cause}; install it, or name another in {variable}"))
    })?;
    if !status.success() {
        return Err(Error::input(&name, format!("{shown} could not compile it")));
    }
    std::fs::read(&output).map(Some).map_err(Error::file(output))
}
