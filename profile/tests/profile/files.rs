//! Profile files.

use std::fs;

use samovar_ir::{Module, text};
use samovar_profile::{Mismatch, ProfileFile, TieringEvent};

use crate::common::{EXAMPLE, Run};

/// What [`file_of`] gave when the format was version 1. Later releases must go on reading it.
const VERSION_1: &str = "tests/profile/version1.json";

fn file_of(run: &Run) -> ProfileFile {
    let (mut file, (profile, values)) = (ProfileFile::default(), run.profile());
    file.add(&run.module, (run.main, run.func()), &profile, &values, |address| run.resolve(address));
    file.events.push(TieringEvent { at_us: 1500, kind: "recompiled".into(), function: "main".into() });
    file
}

fn annotated(file: &ProfileFile, module: &Module, name: &str) -> Result<String, Mismatch> {
    let symbol = module.lookup(name).unwrap();
    let func = file.annotate(module, (symbol, module.function(symbol).unwrap()))?;
    Ok(text::print_function(&func, symbol, module))
}

#[test]
fn a_written_profile_annotates_as_the_run_s_own() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a profilé");
    for fuel in [None, Some(2000)] {
        let run = Run::new(EXAMPLE, 128, fuel);
        file_of(&run).write(&path).unwrap();
        let file = ProfileFile::read(&path).unwrap();
        assert_eq!(file, file_of(&run));
        let counts = |text: &str| text.lines().filter(|line| !line.contains("values")).collect::<String>();
        let own = text::print_function(&run.annotated(), run.main, &run.module);
        assert_eq!(counts(&annotated(&file, &run.module, "main").unwrap()), counts(&own));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_stored_profile_matches_only_the_same_body() {
    let file = ProfileFile::read(VERSION_1.as_ref()).unwrap();
    let moved = text::parse(&format!("variable @new\n{}", EXAMPLE.replace("main.c", "other.c"))).unwrap();
    assert!(annotated(&file, &moved, "main").unwrap().contains("values (@often: 0.75, @rarely: 0.25)"));
    assert_eq!(annotated(&file, &moved, "often"), Err(Mismatch::Absent));
    for (old, new) in [("%i, 3", "%i, 4"), ("icmp eq", "icmp ne"), ("join(@often)", "join(@rarely)")] {
        assert_eq!(annotated(&file, &text::parse(&EXAMPLE.replace(old, new)).unwrap(), "main"), Err(Mismatch::Changed));
    }
}

#[test]
fn merging_adds_counts_and_keeps_versions_apart() {
    let mut file = file_of(&Run::new(EXAMPLE, 100, None));
    file.merge(file_of(&Run::new(EXAMPLE, 20, None)));
    file.merge(file_of(&Run::new(&EXAMPLE.replace("%i, 3", "%i, 1"), 8, None)));
    assert!(annotated(&file, &text::parse(EXAMPLE).unwrap(), "main").unwrap().contains("b3: count 90\n"));
    let summary = file.summary(1, str::to_owned);
    assert!(include_str!("../../../docs/profiles.md").contains(&summary), "{summary}");
}

#[test]
fn bad_files_get_clear_errors() {
    let folder = tempfile::tempdir().unwrap();
    let (path, good) = (folder.path().join("bad"), fs::read_to_string(VERSION_1).unwrap());
    let check = |contents: &str, wanted: &str| {
        fs::write(&path, contents).unwrap();
        let message = ProfileFile::read(&path).unwrap_err().to_string();
        assert!(message.starts_with(path.to_str().unwrap()) && message.contains(wanted), "{message} for {contents}");
    };
    (0..good.trim_end().len()).for_each(|len| check(&good[..len], "truncated"));
    check("\x7fELF", "not a Samovar profile");
    check(r#"{"format": "other", "version": 1}"#, "not a Samovar profile");
    check(&good.replace(r#""version":1"#, r#""version":2"#), "version 2");
    check(&good.replace(r#""entries":1"#, r#""entries":-1"#), "damaged");
    fs::File::create(&path).unwrap().set_len(1 << 40).unwrap();
    assert!(ProfileFile::read(&path).unwrap_err().to_string().contains("at most 256 MiB"));
}
