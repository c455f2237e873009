//! File tests: each `.sir` file under `tests/files` names passes, and ends with what they should make of it.
//!
//! ```text
//! ; passes: promote-slots,gvn
//! ; eager                      (optional) use `Limits::eager()`
//! ; entry(1, -2)               (optional, repeatable) `@entry` must also behave as before on these arguments
//! function @entry(...) ...
//!
//! ;> the expected output, which `make bless` writes
//! ```

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use samovar_ir::analysis::check_flow;
use samovar_ir::testing::{Behaviour, Case};
use samovar_ir::{Constant, Module, text, verify_module};
use samovar_opt::{Limits, Pipeline};

use crate::{assert_none, chosen_pass};

const EXPECTED: &str = ";>";

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[test]
fn files_give_their_expected_output() {
    let (files, chosen) = (files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")), chosen_pass());
    assert!(!files.is_empty());
    let failure =
        |path: &PathBuf| run(path, chosen.as_deref()).err().map(|error| format!("{}: {error}", path.display()));
    assert_none(&files.iter().filter_map(failure).collect::<Vec<_>>());
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files = paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "sir")).collect()
}

/// The passes that a file names.
pub fn passes_of(content: &str) -> Outcome<Vec<&str>> {
    let line = content.lines().find_map(|line| line.strip_prefix(';')?.trim().strip_prefix("passes:"));
    Ok(line.ok_or("there is no `; passes:` line")?.split(',').map(str::trim).collect())
}

fn run(path: &Path, chosen: Option<&str>) -> Outcome {
    let content = fs::read_to_string(path)?;
    let (expected, input): (Vec<&str>, Vec<&str>) = content.lines().partition(|line| line.starts_with(EXPECTED));
    let comments: Vec<&str> = input.iter().filter_map(|line| line.strip_prefix(';')).map(str::trim).collect();
    let passes = passes_of(&content)?;
    if chosen.is_some_and(|name| !passes.contains(&name)) {
        return Ok(());
    }

    let source = text::parse(&content)?;
    let result = optimize(&source, &passes, comments.contains(&"eager"))?;
    for arguments in
        comments.iter().filter_map(|line| line.strip_prefix(Case::ENTRY)?.strip_prefix('(')?.strip_suffix(')'))
    {
        compare_runs(&source, &result, arguments).map_err(|error| format!("on ({arguments}), {error}"))?;
    }
    let actual: Vec<String> =
        text::print(&result).lines().map(|line| format!("{EXPECTED} {line}").trim_end().to_owned()).collect();
    if actual == expected {
        Ok(())
    } else if std::env::var_os("SAMOVAR_BLESS").is_some() {
        Ok(fs::write(path, format!("{}\n\n{}\n", input.join("\n").trim_end(), actual.join("\n")))?)
    } else {
        let line = actual.iter().zip(&expected).take_while(|(ours, theirs)| ours == theirs).count() + 1;
        Err(format!(
            "the output differs from its line {line} on. If this is right, run `make bless`:\n{}",
            actual.join("\n")
        )
        .into())
    }
}

pub fn optimize(source: &Module, passes: &[&str], is_eager: bool) -> Outcome<Module> {
    verify_module(source)?;
    let (mut pipeline, mut result) = (Pipeline::named(passes)?, source.clone());
    pipeline.verify_each = true;
    if is_eager {
        pipeline.limits = Limits::eager();
    }
    pipeline.optimize_module(&mut result, &mut ()).map_err(|(_, error)| error)?;
    verify_module(&result)?;
    for (symbol, func) in source.functions() {
        if check_flow(func, 1e-6).is_ok() {
            check_flow(result.function(symbol).ok_or("a function is gone")?, 1e-4)?;
        }
    }
    Ok(result)
}

fn compare_runs(source: &Module, result: &Module, arguments: &str) -> Outcome {
    let entry = source.lookup(Case::ENTRY).and_then(|symbol| source.function(symbol)).ok_or("there is no `@entry`")?;
    let typed = arguments.split(',').zip(&entry.signature.params);
    let input = typed
        .map(|(number, param)| Ok(Constant::int(param.ty, number.trim().parse()?)))
        .collect::<Outcome<Vec<_>>>()?;
    let before = Behaviour::of(source, &input);
    if !before.is_defined() {
        return Err("the input itself does not run to a defined end".into());
    }
    Ok(before.of_transformed(result, &input).refines(&before)?)
}
