//! `samovar link`: an executable from a linker's command line, or from a compiler driver's, which clang turns into one.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use samovar_jit::{Error, Executable, Launch, Link};

use super::cc::{self, Language};
use crate::system_link::line::{Argument, Line, Meaning};
use crate::system_link::{AS_GNU_LD, LLD, USUAL_LIBRARIES, objects, response_files, scratch_folder, status_code};

/// Clang would compile files of these kinds again.
const IR_EXTENSIONS: [&str; 3] = ["bc", "ll", "sir"];
const WITHOUT_LIBRARIES: [&str; 5] = ["-static", "-static-pie", "-nostdlib", "-nodefaultlibs", "-r"];

pub fn run(words: &[OsString]) -> Result<i32> {
    let words = response_files::expand(words)?;
    if words.iter().any(|word| word == "elf_x86_64" || word == "-melf_x86_64" || is_start_file(Path::new(word)))
        && !words.iter().any(|word| word == "-nostartfiles" || word == "-nostdlib")
    {
        return run_as_linker(&words);
    }
    let mut driver_words = Vec::new();
    for word in &words {
        let is_value = driver_words.last().is_some_and(|last| last == "-o" || last == "-Xlinker");
        driver_words.extend((is_ir(Path::new(word)) && !is_value).then(|| "-Xlinker".into()));
        driver_words.push(word.clone());
    }
    if !words.iter().any(|word| WITHOUT_LIBRARIES.iter().any(|option| word == option)) {
        driver_words.extend(USUAL_LIBRARIES.map(OsString::from));
    }
    let scratch = scratch_folder()?;
    cc::run(Language::C, &[response_files::write(&scratch.path().join("arguments"), &driver_words)?])
}

pub fn run_as_linker(words: &[OsString]) -> Result<i32> {
    let line = Line::parse(response_files::expand(words)?)?;
    let scratch = scratch_folder()?;
    let linker = |words: &[OsString]| -> Result<Command> {
        let mut command = LLD.command();
        command.args(AS_GNU_LD).arg(response_files::write(&scratch.path().join("arguments"), words)?);
        Ok(command)
    };
    let words_of = |is_kept: fn(&Meaning) -> bool| {
        line.0.iter().filter(move |it| is_kept(&it.meaning)).flat_map(|Argument { words, .. }| words.iter().cloned())
    };
    let Some(mut link) = read_inputs(&line)? else {
        return LLD
            .run(&mut linker(&words_of(|_| true).filter(|word| word != "--fat-lto-objects").collect::<Vec<_>>())?);
    };
    let prepare = |link: Link| -> Result<(Executable, Vec<OsString>)> {
        let launch =
            Launch { engine: std::env::current_exe()?, settings: None, entry: "main".into(), is_lenient: false };
        let executable = link.into_executable(launch)?;
        let words = objects(&executable, &line, scratch.path())?.into_iter().chain(words_of(is_passed_on)).collect();
        Ok((executable, words))
    };
    let (mut executable, mut words) = prepare(link.clone())?;
    let first = linker(&words)?.output().map_err(|cause| LLD.failure(cause))?;
    // Perhaps nothing needs what is undefined. Finding that out reads every body, so it is done only now.
    let status = if !first.status.success() && link.weaken_unused_imports(line.has(&Meaning::CollectSections))? {
        // A library must not go for having only weak imports left.
        (executable, words) = prepare(link)?;
        words.retain(|word| word != "--as-needed" && word != "-as-needed");
        LLD.run(&mut linker(&words)?)?
    } else {
        crate::print(first.stdout)?;
        let _ = std::io::stderr().write_all(&first.stderr);
        status_code(first.status)
    };
    let output = line.meanings().rev().find_map(|it| if let Meaning::Output(path) = it { Some(&**path) } else { None });
    let output = output.unwrap_or(Path::new("a.out"));
    // A probe may link to /dev/null.
    if status == 0 && output.is_file() {
        finish(&executable, &line, output).inspect_err(|_| drop(fs::remove_file(output)))?;
    }
    Ok(status)
}

/// What `line` links, if that is a dynamic executable with the C library's start-up code, and has any IR.
fn read_inputs(line: &Line) -> Result<Option<Link>> {
    if line.has(&Meaning::NoExecutable) || !line.has(&Meaning::Loader) || !line.files().any(is_start_file) {
        return Ok(None);
    }
    let mut link = Link::default();
    line.add_to(&mut link, |link, path| if kind(path) == Kind::Script { Ok(()) } else { link.add_file(path) })?;
    if line.has(&Meaning::Script) || line.files().any(|path| kind(path) == Kind::Script) {
        link.expect_unseen_inputs();
    }
    Ok(Some(link).filter(Link::has_ir))
}

/// Whether the system's linker gets an argument, given that the link has taken the objects and carried out `--wrap`.
fn is_passed_on(meaning: &Meaning) -> bool {
    match meaning {
        Meaning::File(path) => kind(path) != Kind::Object,
        Meaning::WholeArchives(_) | Meaning::Wrap(_) | Meaning::Superseded | Meaning::Dependencies(_) => false,
        _ => true,
    }
}

fn finish(executable: &Executable, line: &Line, output: &Path) -> Result<()> {
    let mut bytes = fs::read(output).map_err(Error::file(output))?;
    executable.finish(&mut bytes)?;
    fs::write(output, bytes).map_err(Error::file(output))?;
    // The linker's own list would name temporary files.
    for meaning in line.meanings() {
        if let Meaning::Dependencies(path) = meaning {
            let escaped =
                |path: &Path| path.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
            let inputs = line.files().chain(executable.libraries().iter().map(PathBuf::as_path));
            let inputs: String = inputs.map(|input| format!(" \\\n {}", escaped(input))).collect();
            fs::write(path, format!("{}:{inputs}\n", escaped(output))).map_err(Error::file(path))?;
        }
    }
    Ok(())
}

#[derive(PartialEq)]
enum Kind {
    /// An object or IR, or a file that cannot be read.
    Object,
    Library,
    /// Text that only the system's linker understands.
    Script,
}

fn kind(path: &Path) -> Kind {
    /// Where an ELF header has the type of the file, and the type of a shared library.
    const ELF_TYPE: usize = 16;
    const SHARED: u8 = 3;
    let mut start = [0; ELF_TYPE + 1];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read(&mut start)).is_ok();
    match start {
        _ if !is_read || is_ir(path) => Kind::Object,
        [0x7f, b'E', b'L', b'F', .., SHARED] | [b'!', b'<', ..] => Kind::Library,
        [0x7f, b'E', b'L', b'F', ..] | [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Kind::Object,
        _ if has_extension(path, &["o"]) => Kind::Object,
        _ if has_extension(path, &["so", "a"]) => Kind::Library,
        _ => Kind::Script,
    }
}

fn is_ir(path: &Path) -> bool {
    has_extension(path, &IR_EXTENSIONS) && !path.as_os_str().as_encoded_bytes().starts_with(b"-")
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

fn is_start_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().ends_with(b"crt1.o"))
}
