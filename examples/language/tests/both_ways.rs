//! Programs do the same in the engine and as executables, and mistakes are reported with their lines.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The exit status, and the output followed by any complaint.
type Behaviour = (Option<i32>, String);

fn behaviour(folder: &Path, program: impl AsRef<Path>, args: &[&str]) -> Behaviour {
    let output = Command::new(program.as_ref()).args(args).current_dir(folder).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn check(source: &str, status: i32, output: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.tiny"), source).unwrap();
    let tiny = |args: &[&str]| behaviour(folder.path(), env!("CARGO_BIN_EXE_tiny"), args);
    let built = match tiny(&["build", "a.tiny", "a"]) {
        (Some(0), _) => behaviour(folder.path(), folder.path().join("a"), &[]),
        refusal => refusal,
    };
    let expected = (Some(status), output.to_owned());
    assert_eq!([tiny(&["run", "a.tiny"]), built], [expected.clone(), expected], "{source}");
}

#[test]
fn arithmetic_has_precedence_and_wraps() {
    check(
        "fn main() { print 2 + 3 * -4 - 1; print (1 < 2) + (2 <= 1); print -7 / 2; print -7 % 2; }",
        0,
        "-11\n1\n-3\n-1\n",
    );
    let least = "fn main() { let least = 9223372036854775807 + 1; print least / -1; print least % -1; }";
    check(least, 0, "-9223372036854775808\n0\n");
}

#[test]
fn variables_follow_blocks_and_branches() {
    let source = "fn main() {\r\n let x = 1; let y = 2; let n = 3;
        while n { let old = x; x = y; y = old; n = n - 1; }
        if x == 1 { print 0; } else if x == 2 { let x = 7; print x; }
        print x; print y; }";
    check(source, 0, "7\n2\n1\n");
}

#[test]
fn functions_recurse_and_main_gives_the_status() {
    let source = "fn main() { return exit(10); print 1; }
        fn exit(n) { if n < 2 { return n; } else { return exit(n - 1) + exit(n - 2); } }";
    check(source, 55, "");
}

#[test]
fn mistakes_name_their_lines() {
    for (source, complaint) in [
        ("fn main() {\n print 1 / 0; }", "2: division by zero"),
        ("fn main() {\n if 1 { let x = 1; }\n print x; }", "3: there is no variable `x`"),
        ("fn main() {\n f(); }", "2: there is no function `f`"),
        ("fn main() {\n main(1); }", "2: `main` takes 0 arguments, not 1"),
        ("fn main() {}\nfn main() {}", "2: the function `main` is already defined"),
        ("fn f(a, a) {}", "1: two parameters are called `a`"),
        ("fn main() {\n print 1 € 2; }", "2: expected `;`, but found `€`"),
        ("fn main() {\n print 1;", "2: expected `}`, but the file ends"),
        ("fn main() { print 9223372036854775808; }", "1: `9223372036854775808` is not a 64-bit integer"),
        (&format!("fn main() {{ print {}", "(".repeat(100_000)), "1: this is nested more than 200 deep"),
        ("", "1: there is no `fn main()`"),
    ] {
        check(source, 1, &format!("a.tiny:{complaint}\n"));
    }
}
