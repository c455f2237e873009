//! The text form: what it prints, what it accepts and what it refuses.

use samovar_ir::text::{parse, print};
use samovar_ir::verify_module;

/// Everything that version 1 can say. Later releases must go on reading it.
const VERSION_1: &str = include_str!("text/version1.sir");

#[test]
fn version_1_parses_verifies_and_prints_as_it_is() {
    for source in [VERSION_1.to_string(), format!("\u{feff}{}", VERSION_1.replace('\n', " ; note\r\n"))] {
        let module = parse(&source).unwrap();
        verify_module(&module).unwrap();
        for (printed, written) in print(&module).lines().zip(VERSION_1.lines()) {
            assert_eq!(printed, written);
        }
    }
}
