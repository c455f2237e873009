//! `@FILE` arguments, which stand for the words in a file, quoted as for GNU's tools.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// `words`, with each `@FILE` replaced by its words. As with GCC, it stays as it is if there is no such file.
pub fn expand(words: &[OsString]) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    expand_into(words.to_vec(), &mut Vec::new(), &mut expanded).map(|()| expanded)
}

/// `open` has the files that led to these words.
fn expand_into(words: Vec<OsString>, open: &mut Vec<PathBuf>, expanded: &mut Vec<OsString>) -> Result<()> {
    for word in words {
        let path = word.as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name)));
        let Some((path, text)) = path.and_then(|path| Some((path, std::fs::read(path).ok()?))) else {
            expanded.push(word);
            continue;
        };
        ensure!(!open.iter().any(|outer| outer == path), "{}: the response file includes itself", path.display());
        ensure!(!text.contains(&0), "{}: the response file is not text", path.display());
        open.push(path.into());
        expand_into(split(&text), open, expanded)?;
        open.pop();
    }
    Ok(())
}

/// The words of `text`, in which quotes and backslashes keep white space within a word.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote, mut bytes) = (Vec::new(), None::<Vec<u8>>, None, text.iter().copied());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => (quote, _) = (Some(byte), word.get_or_insert_default()),
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// Writes `words` to a file at `path`, and gives the argument that stands for them.
pub fn write(path: &Path, words: &[OsString]) -> Result<OsString> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    std::fs::write(path, text).map_err(samovar_jit::Error::file(path))?;
    Ok([OsStr::new("@"), path.as_os_str()].into_iter().collect())
}
