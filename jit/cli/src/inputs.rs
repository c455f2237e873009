//! The inputs that every command takes.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use samovar_ir::{Module, Symbol};
use samovar_jit::{Error, Link, Result, demangle};
use samovar_profile::ProfileFile;

use crate::say;
use crate::system_link::line::Line;
use crate::system_link::{needs_system_linker, response_files};

/// Marks an input as a word for the linker. No real argument can hold this byte.
const LINKER_WORD: u8 = 0;
/// A compiler driver's flags that ask for what `samovar run` does anyway, or for what would make no difference.
const IDLE_FLAGS: [&str; 8] =
    ["-rdynamic", "-pie", "-s", "-m64", "-static-libgcc", "-flto", "-ffat-lto-objects", "-fuse-ld"];

#[derive(clap::Args, Default)]
pub struct Inputs {
    /// .bc, .ll, .sir, .a, .o, .so, .c, .cpp or .rs files, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    pub files: Vec<PathBuf>,
    /// Link with libNAME.so or libNAME.a
    #[arg(short = 'l', value_name = "NAME")]
    pub libraries: Vec<String>,
    /// Look for libraries in DIR first
    #[arg(short = 'L', value_name = "DIR")]
    pub folders: Vec<PathBuf>,
    /// Define a macro for C and C++ sources
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    macros: Vec<OsString>,
    /// Look for the headers of C and C++ sources in DIR first
    #[arg(short = 'I', value_name = "DIR")]
    header_folders: Vec<OsString>,
    #[arg(long = "compiler-flag", hide = true)]
    compiler_flags: Vec<OsString>,
}

impl Inputs {
    /// The inputs as a linker's command line.
    pub fn line(&self) -> anyhow::Result<Line> {
        let files = self.files.iter().map(|file| match file.as_os_str().as_bytes() {
            [LINKER_WORD, word @ ..] => OsStr::from_bytes(word).into(),
            [b'-', _, ..] => Path::new(".").join(file).into(),
            _ => file.into(),
        });
        let folders = self.folders.iter().flat_map(|folder| ["-L".into(), folder.into()]);
        let libraries = self.libraries.iter().flat_map(|library| ["-l".into(), library.into()]);
        Line::parse(folders.chain(files).chain(libraries))
    }

    /// Whether the flags ask for something that only the system's linker does.
    pub fn needs_system_linker(&self) -> bool {
        self.line().is_ok_and(|line| line.meanings().any(needs_system_linker))
    }

    pub fn add_to(&self, link: &mut Link) -> Result<()> {
        let flagged = |flag: &'static str, values: &[OsString]| -> Vec<OsString> {
            values.iter().flat_map(|value| [flag.into(), value.clone()]).collect()
        };
        link.settings().source_flags =
            [flagged("-D", &self.macros), flagged("-I", &self.header_folders), self.compiler_flags.clone()].concat();
        let line =
            self.line().map_err(|cause| Error::Input { name: "linker flags".into(), cause: cause.to_string() })?;
        line.add_to(link, |link, file| {
            if file != Path::new("-") {
                return link.add_file(file);
            }
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes).map_err(Error::file("standard input"))?;
            link.add_bytes("standard input", bytes)
        })
    }

    /// All of the inputs, linked.
    pub fn link(&self) -> Result<Link> {
        let mut link = Link::default();
        self.add_to(&mut link).map(|()| link)
    }

    /// What the program is told that it is called.
    pub fn program_name(&self) -> OsString {
        let file = self.files.iter().find(|file| !file.as_os_str().as_bytes().starts_with(&[LINKER_WORD]));
        file.map_or_else(|| "a.out".into(), OsString::from)
    }
}

/// Rewrites a compiler driver's flags among the words of `samovar run`, so that clap takes them.
///
/// The linker's words become marked inputs, since they mean something only in their order among the files.
pub fn accept_driver_flags(words: &[OsString]) -> anyhow::Result<Vec<OsString>> {
    let (own, arguments) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let own = response_files::expand(own)?;
    let is_ordered = own.iter().any(|word| word == "-Xlinker" || word.as_bytes().starts_with(b"-Wl,"));
    let marked = |word: &[u8]| OsString::from_vec([&[LINKER_WORD], word].concat());
    let (mut rewritten, mut own) = (Vec::new(), own.iter().map(|word| word.as_bytes()));
    while let Some(word) = own.next() {
        let mut value = || own.next().with_context(|| format!("{} needs a value", word.escape_ascii()));
        match word {
            [b'-', b'W', b'l', b',', list @ ..] => {
                rewritten.extend(list.split(|&byte| byte == b',').filter(|word| !word.is_empty()).map(marked));
            }
            b"-Xlinker" => rewritten.push(marked(value()?)),
            b"-z" | b"-u" => rewritten.extend([word, value()?].map(marked)),
            b"-l" if is_ordered => rewritten.extend([word, value()?].map(marked)),
            [b'-', b'l', ..] if is_ordered => rewritten.push(marked(word)),
            b"-no-pie" | [b'-', b'z' | b'u', ..] => rewritten.push(marked(word)),
            b"-pthread" | b"-fPIC" | b"-fPIE" | b"-g" | [b'-', b'O', _] => {
                rewritten.push(OsString::from_vec([b"--compiler-flag=", word].concat()));
            }
            _ if IDLE_FLAGS.iter().any(|flag| word.split(|&byte| byte == b'=').next() == Some(flag.as_bytes())) => {}
            _ => rewritten.push(OsStr::from_bytes(word).into()),
        }
    }
    Ok([&rewritten, arguments].concat())
}

/// Writes the counts in the file at `path` onto `module`, and says and gives the functions that they no longer fit.
pub fn apply_profile(path: &Path, link: &Link, module: &mut Module) -> anyhow::Result<(ProfileFile, Vec<Symbol>)> {
    let profile = ProfileFile::read(path)?;
    let changed = link.annotate_module(&profile, module);
    for &symbol in &changed {
        let name = demangle(&module[symbol].name);
        say(format_args!("{name} has changed since it was profiled; its counts are skipped"));
    }
    Ok((profile, changed))
}
