//! The text form: what it prints, what it accepts, and that nothing makes it panic.

use std::env;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use samovar_ir::analysis::check_flow;
use samovar_ir::testing::{Behaviour, Programs};
use samovar_ir::text::{parse, print};
use samovar_ir::{Module, verify_module};

/// Everything that version 1 can say. Later releases must go on reading it.
const VERSION_1: &str = include_str!("text/version1.sir");
const HAND_WRITTEN: &str = include_str!("text/short.sir");

fn reprint(source: &str) -> String {
    let module = parse(source).unwrap_or_else(|error| panic!("{error} in\n{source}"));
    verify_module(&module).unwrap_or_else(|error| panic!("{error} in\n{source}"));
    print(&module)
}

#[test]
fn version_1_prints_as_it_is() {
    assert_eq!(reprint(VERSION_1), VERSION_1);
    assert_eq!(reprint(&format!("\u{feff}{}", VERSION_1.replace('\n', " ; note\r\n"))), VERSION_1);
}

#[test]
fn what_is_left_out_has_defaults() {
    assert_eq!(reprint(HAND_WRITTEN), include_str!("text/short.printed.sir"));
    parse(HAND_WRITTEN).unwrap().functions().for_each(|(_, func)| check_flow(func, 1e-9).unwrap());
}

#[test]
fn the_manual_s_examples_are_valid() {
    let examples = include_str!("../../docs/ir.md").split("```sir\n").skip(1);
    let printed: Vec<String> = examples.map(|rest| reprint(rest.split("```").next().unwrap())).collect();
    assert!(printed.len() >= 3);
}

#[test]
fn generated_modules_come_back_the_same() {
    let counts = |module: &Module| -> Vec<_> {
        let of_blocks = module.functions().flat_map(|(_, func)| func.blocks().map(|block| func.count(block)));
        let of_edges = module.functions().flat_map(|(_, func)| func.edges().map(|edge| func.edge_count(edge)));
        of_blocks.chain(of_edges).collect()
    };
    for seed in 0..300 {
        let mut case = Programs::default().case(seed);
        let behaviour = Behaviour::of(&case.module, &case.inputs[0]);
        behaviour.counts.apply(&mut case.module);
        let text = print(&case.module);
        assert_eq!(reprint(&text), text);
        let parsed = parse(&text).unwrap();
        assert_eq!(counts(&parsed), counts(&case.module), "{text}");
        if behaviour.is_defined() && behaviour.is_determined() {
            assert_eq!(Behaviour::of(&parsed, &case.inputs[0]).refines(&behaviour), Ok(()), "{text}");
        }
    }
}

/// The words, marks and spaces of `text`.
fn pieces(text: &str) -> Vec<&str> {
    let is_mark = |character: char| !character.is_alphanumeric() && !"._%@!".contains(character);
    let parts = text
        .split_inclusive(is_mark)
        .flat_map(|part| <[_; 2]>::from(part.split_at(part.trim_end_matches(is_mark).len())));
    parts.filter(|piece| !piece.is_empty()).collect()
}

/// `PROPTEST_CASES` sets the length of the run.
#[test]
fn mutated_text_gives_an_error_or_a_module_that_prints() {
    let extremes =
        ["0", "-1", "4294967295", "18446744073709551615", "1e308", "1e-320", "i65536", "void", "é", "\\", ""];
    let sources = [pieces(VERSION_1), pieces(HAND_WRITTEN)];
    let mut words: Vec<&str> = sources.concat().into_iter().chain(extremes).collect();
    words.sort_unstable();
    words.dedup();
    words.extend(samovar_ir::Opcode::ALL.iter().map(|opcode| opcode.name()));
    let cases = env::var("PROPTEST_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let mut runner =
        TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() });
    let mutations = prop::collection::vec((any::<Index>(), any::<Index>(), 0..8), 1..4);
    let outcome = runner.run(&(any::<Index>(), mutations), |(source, mutations)| {
        let mut text = source.get(&sources).clone();
        mutations.into_iter().for_each(|(place, choice, kind)| mutate(&mut text, place, choice, kind, &words));
        if let Ok(module) = parse(&text.concat()) {
            let printed = print(&module);
            if verify_module(&module).is_ok() {
                prop_assert_eq!(&reprint(&printed), &printed);
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

fn mutate<'a>(text: &mut Vec<&'a str>, place: Index, choice: Index, kind: i32, words: &[&'a str]) {
    let at = place.index(text.len());
    // A word of the same sort often still parses, and so reaches the verifier.
    let sort = |word: &str| {
        word.chars().next().map(|c| {
            if c.is_ascii_digit() {
                '0'
            } else if c.is_alphabetic() {
                'a'
            } else {
                c
            }
        })
    };
    let alike: Vec<&str> = words.iter().copied().filter(|word| sort(word) == sort(text[at])).collect();
    match kind {
        0 => text.truncate(at + 1),
        1 => text.insert(at, words[choice.index(words.len())]),
        2 => text[at] = words[choice.index(words.len())],
        3 => text[at] = "",
        _ => text[at] = alike[choice.index(alike.len())],
    }
}
