//! A linker's command line: what each argument means for the choice of inputs and symbols.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use samovar_jit::Link;

/// The options that take a value, which may be the next word.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "A", "F", "G", "I", "L", "Map", "O", "R", "T", "Tbss", "Tdata", "Ttext", "Ttext-segment", "a", "audit", "auxiliary",
    "b", "call-graph-ordering-file", "compress-debug-sections", "default-script", "defsym", "depaudit",
    "dependency-file", "dynamic-linker", "dynamic-list", "e", "entry", "error-limit", "exclude-libs",
    "export-dynamic-symbol", "export-dynamic-symbol-list", "f", "filter", "fini", "format", "h", "hash-style", "icf",
    "image-base", "init", "just-symbols", "keep-unique", "l", "library", "library-path", "m", "mllvm", "o", "oformat",
    "orphan-handling", "output", "plugin", "plugin-opt", "reproduce", "require-defined", "retain-symbols-file", "rpath",
    "rpath-link", "script", "section-start", "soname", "sort-section", "symbol-ordering-file", "sysroot", "threads",
    "trace-symbol", "u", "undefined", "undefined-glob", "unresolved-symbols", "version-script", "wrap", "y", "z",
];
/// The long options that begin as `-u` and `-o` do, and may have one dash.
const LOOKALIKES: [&str; 4] = ["undefined-version", "unique", "use-android-relr-tags", "omagic"];

/// An option with its value, or an input.
pub struct Argument {
    pub meaning: Meaning,
    /// How it was written.
    pub words: Vec<OsString>,
}

#[derive(PartialEq)]
pub enum Meaning {
    File(PathBuf),
    Library(String),
    Folder(PathBuf),
    Output(PathBuf),
    /// Where to list the inputs for a build system.
    Dependencies(PathBuf),
    WholeArchives(bool),
    OnlyArchives(bool),
    PushState,
    PopState,
    /// A symbol that the program needs although no input may import it.
    Root(String),
    Wrap(String),
    AllowDuplicates,
    /// The name of the dynamic loader, which only a dynamic executable has.
    Loader,
    /// The output is a shared library or an object, or there is none.
    NoExecutable,
    FixedAddress,
    /// A linker script, which may name inputs and symbols.
    Script,
    CollectSections,
    /// Whether the files that follow are plain data.
    BinaryFormat(bool),
    /// An option that would have the system's linker choose among objects, or generate code.
    Superseded,
    /// An option that changes nothing for `samovar run`.
    Harmless,
    Other,
}

pub struct Line(pub Vec<Argument>);

impl Line {
    pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Line> {
        let (mut words, mut arguments, mut is_data) = (words.into_iter(), Vec::new(), false);
        while let Some(word) = words.next() {
            let mut argument = Argument { meaning: Meaning::Other, words: vec![word.clone()] };
            if let Some((name, value)) = split_option(&word) {
                if value.is_none() && WITH_VALUE.contains(&name) {
                    argument.words.push(words.next().with_context(|| format!("{} needs a value", word.display()))?);
                }
                let value = value.or(argument.words.get(1).map(OsString::as_os_str));
                argument.meaning = meaning(name, value.unwrap_or_default());
            } else if !is_data {
                argument.meaning = Meaning::File(word.into());
            }
            if let Meaning::BinaryFormat(is_binary) = argument.meaning {
                is_data = is_binary;
            }
            arguments.push(argument);
        }
        Ok(Line(arguments))
    }

    pub fn meanings(&self) -> impl DoubleEndedIterator<Item = &Meaning> {
        self.0.iter().map(|argument| &argument.meaning)
    }

    pub fn has(&self, meaning: &Meaning) -> bool {
        self.meanings().any(|own| own == meaning)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.meanings().filter_map(|meaning| if let Meaning::File(path) = meaning { Some(&**path) } else { None })
    }

    /// Adds the libraries to `link`, and has `add_file` add the files, each with the settings that hold at its place.
    pub fn add_to(
        &self,
        link: &mut Link,
        add_file: impl Fn(&mut Link, &Path) -> samovar_jit::Result<()>,
    ) -> samovar_jit::Result<()> {
        // These hold for the whole line, wherever they stand.
        for meaning in self.meanings() {
            match meaning {
                Meaning::Folder(folder) => link.add_search_folder(folder),
                Meaning::Root(name) => link.require(name)?,
                Meaning::Wrap(name) => link.settings().wrapped.push(name.clone()),
                Meaning::AllowDuplicates => link.settings().allows_duplicates = true,
                _ => {}
            }
        }
        let mut states = Vec::new();
        for meaning in self.meanings() {
            match meaning {
                Meaning::File(path) => add_file(link, path)?,
                Meaning::Library(name) => link.add_library(name)?,
                Meaning::WholeArchives(is_on) => link.settings().whole_archives = *is_on,
                Meaning::OnlyArchives(is_on) => link.settings().only_archives = *is_on,
                Meaning::PushState => states.push(link.settings().clone()),
                Meaning::PopState => states.pop().into_iter().for_each(|state| *link.settings() = state),
                _ => {}
            }
        }
        Ok(())
    }
}

/// The name of the option `word`, and the value that is joined to it. Long names take one dash or two.
fn split_option(word: &OsStr) -> Option<(&str, Option<&OsStr>)> {
    let option = word.as_bytes().strip_prefix(b"-").filter(|option| !option.is_empty())?;
    let long = option.strip_prefix(b"-");
    let mut parts = long.unwrap_or(option).splitn(2, |&byte| byte == b'=');
    let name = parts.next().and_then(|name| str::from_utf8(name).ok()).unwrap_or_default();
    let is_long = long.is_some() || WITH_VALUE.contains(&name) || LOOKALIKES.contains(&name);
    Some(match ["l", "L", "u", "o", "z"].into_iter().find(|short| option.starts_with(short.as_bytes())) {
        Some(short) if !is_long => (short, Some(OsStr::from_bytes(&option[1..]))),
        _ => (name, parts.next().map(OsStr::from_bytes)),
    })
}

fn meaning(name: &str, value: &OsStr) -> Meaning {
    let text = value.to_string_lossy().into_owned();
    match name {
        "l" | "library" => Meaning::Library(text),
        "L" | "library-path" => Meaning::Folder(value.into()),
        "o" | "output" => Meaning::Output(value.into()),
        "dependency-file" => Meaning::Dependencies(value.into()),
        "whole-archive" => Meaning::WholeArchives(true),
        "no-whole-archive" => Meaning::WholeArchives(false),
        "Bstatic" | "dn" | "non_shared" | "static" => Meaning::OnlyArchives(true),
        "Bdynamic" | "dy" | "call_shared" => Meaning::OnlyArchives(false),
        "push-state" => Meaning::PushState,
        "pop-state" => Meaning::PopState,
        "u" | "undefined" | "require-defined" | "e" | "entry" | "init" | "fini" => Meaning::Root(text),
        "defsym" => Meaning::Root(text.split(['=', '+', '-']).nth(1).unwrap_or_default().trim().into()),
        "wrap" => Meaning::Wrap(text),
        "allow-multiple-definition" => Meaning::AllowDuplicates,
        "z" if text == "muldefs" => Meaning::AllowDuplicates,
        "dynamic-linker" | "I" => Meaning::Loader,
        "shared" | "Bshareable" | "r" | "relocatable" | "version" | "help" => Meaning::NoExecutable,
        "T" | "script" => Meaning::Script,
        "no-pie" => Meaning::FixedAddress,
        "b" | "format" => Meaning::BinaryFormat(text == "binary"),
        "start-lib" | "end-lib" | "fat-lto-objects" | "plugin" | "plugin-opt" => Meaning::Superseded,
        // lld crashes when it compares code sections and meets one without contents, such as the engine's region.
        "icf" => Meaning::Superseded,
        "gc-sections" => Meaning::CollectSections,
        "(" | ")" | "start-group" | "end-group" | "as-needed" | "no-as-needed" | "E" | "export-dynamic" => {
            Meaning::Harmless
        }
        _ => Meaning::Other,
    }
}
