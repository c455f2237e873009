//! No import between the engine's rooms runs backwards.

use std::fs;
use std::path::{Path, PathBuf};

/// What every file may take from the crate's root.
const COMMON: [&str; 3] = ["Error", "Result", "lock"];

fn files_of(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_of(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The first name of each path in `source` that starts at the crate's root.
fn imports(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_name = |path: &str| path.trim().chars().take_while(|&it| it.is_alphanumeric() || it == '_').collect();
    let names = |path: &str| match path.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(first_name).collect(),
        None => vec![first_name(path)],
    };
    code.split("crate::").skip(1).flat_map(names).collect()
}

#[test]
fn each_room_uses_only_those_that_are_declared_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let rooms: Vec<&str> = root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let mut seen = 0;
    for (rank, room) in rooms.iter().enumerate() {
        for file in files_of(&source.join(room)) {
            for name in imports(&fs::read_to_string(&file).unwrap()) {
                let is_allowed = COMMON.contains(&&*name) || rooms[..=rank].contains(&&*name);
                assert!(is_allowed, "{} uses `crate::{name}`", file.display());
                seen += 1;
            }
        }
    }
    assert!(seen > 100, "the imports were not found");
}
