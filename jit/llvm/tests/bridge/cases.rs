//! Runs each file of `tests/cases`, whose comments say what must hold.
//!
//! - `; emits: TEXT` and `; lacks: TEXT`: the module that is lowered again has, or does not have, that text.
//! - `; assembly: COUNT TEXT`: its assembly has the text that many times.
//! - `; run: NAME ARGS... = RESULT`: the function gives that `i64` at each effort, also after a round trip.

use std::path::Path;

use samovar_ir::{Module, verify_module};
use samovar_llvm::{Compiler, Cpu, Effort, Format, emit};

use crate::image::Image;
use crate::lift;

fn text(module: &Module, format: Format) -> String {
    String::from_utf8(emit(module, format, &Cpu::default()).unwrap()).unwrap()
}

fn check(name: &str, source: &str, compilers: &mut [Compiler]) {
    let directives = |kind: &'static str| source.lines().filter_map(move |line| line.strip_prefix(kind));
    let module = lift(name, source).unwrap();
    let again = lift(name, emit(&module, Format::Bitcode, &Cpu::default()).unwrap()).unwrap();
    for module in [&module, &again] {
        verify_module(module).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
    let lowered = text(&module, Format::Text);
    for wanted in directives("; emits: ") {
        assert!(lowered.contains(wanted), "{name}: `{wanted}` is not in\n{lowered}");
    }
    for unwanted in directives("; lacks: ") {
        assert!(!lowered.contains(unwanted), "{name}: `{unwanted}` is in\n{lowered}");
    }
    for (count, wanted) in directives("; assembly: ").map(|line| line.split_once(' ').unwrap()) {
        let assembly = text(&module, Format::Assembly).replace('\t', " ");
        assert_eq!(assembly.matches(wanted).count().to_string(), count, "{name}: `{wanted}` in\n{assembly}");
    }
    if directives("; run: ").next().is_none() {
        return;
    }
    for compiler in compilers {
        for module in [&module, &again] {
            let mut image = Image::new(module, compiler, |_| None);
            for line in directives("; run: ") {
                let mut words = line.split(' ').filter(|&word| word != "=");
                let function = words.next().unwrap();
                let mut numbers: Vec<u64> = words.map(|word| word.parse::<i64>().unwrap() as u64).collect();
                let expected = numbers.pop().unwrap();
                assert_eq!(image.call(function, &numbers) as i64, expected as i64, "{name}: {line}");
            }
        }
    }
}

#[test]
fn every_case_holds() {
    let mut compilers = [Effort::Fast, Effort::Full].map(|effort| Compiler::new(effort, &Cpu::default()).unwrap());
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    for path in paths {
        check(&path.display().to_string(), &std::fs::read_to_string(&path).unwrap(), &mut compilers);
    }
}
