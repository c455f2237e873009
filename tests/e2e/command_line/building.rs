//! Executables from ordinary builds: `samovar cc` and `samovar link`. The manual's recipes are tested as its sessions.

use anyhow::Result;

use crate::manual::{play, settle_in};
use crate::scene::once;

/// Plays `session` in a copy of `fixtures/building`. There, `compiled COMMAND` fails unless Samovar compiles for it.
fn session(session: &str) -> Result<()> {
    const COMPILED: &str = r#"$ compiled() { rm -f *.json; SAMOVAR_OPTIONS="--no-cache --stats '$PWD/%p.json'" "$@" \
        && grep -q '"baseline_functions": [1-9]' *.json; }"#;
    let lines: Vec<&str> = session.lines().map(str::trim_start).collect();
    once(|scene| settle_in(scene, "building").and_then(|()| play(scene, &format!("{COMPILED}\n{}", lines.join("\n")))))
}

#[test]
fn an_installed_program_is_itself_and_finds_its_library() -> Result<()> {
    session(
        "$ CC='samovar cc' CFLAGS='-O2 -Werror' cmake -B build && cmake --build build
        $ cmake --install build --strip --prefix first && rm -r build && mv first moved
        $ compiled moved/bin/self
        moved/bin/self is self, and has 42
        again is self, and has 42
        $ SAMOVAR_OPTIONS=--log moved/bin/self once 2>&1 | grep 'libshared.so runs natively'",
    )
}

#[test]
fn cargo_tests_a_crate_with_a_build_scripts_archive() -> Result<()> {
    session(
        "$ ln -s samovar bin/samovar-link
        $ export CC='samovar cc' RUSTFLAGS='-Clinker=samovar-link -Clinker-plugin-lto'
        $ compiled cargo test --lib --target x86_64-unknown-linux-gnu | cut -d ';' -f 1
        test result: ok. 2 passed
        $ SAMOVAR_OPTIONS=--log $(find target -name 'answer-*' -type f -executable) 2>log >/dev/null
        $ ! grep 'answer.* runs natively' log && grep -c 'libstd-.* runs natively' log
        1",
    )
}

#[test]
fn link_flags_do_what_they_do_natively() -> Result<()> {
    session(
        "$ samovar cc -O2 -c flags.c answer.c registrar.c wrapper.c && ar rcsT libparts.a answer.o registrar.o
        $ samovar link flags.o -L. -lparts -pthread -o plain && compiled ./plain
        none: answer 42, registered 0, shown 0, veiled 0
        $ echo \"-Wl,--whole-archive 'libparts.a' -Xlinker --no-whole-archive -Wl,--version-script=exports.map\" >words
        $ samovar link flags.o @words -rdynamic -no-pie -Wl,-z,now,--gc-sections -o whole && compiled ./whole
        none: answer 42, registered 1, shown 1, veiled 0
        $ samovar link flags.o wrapper.o -u enrol -Wl,--wrap=answer,-\\(,-Bstatic,-L.,-lparts,-Bdynamic,-\\) && compiled ./a.out
        none: answer 43, registered 1, shown 0, veiled 0
        $ samovar run -DWORD='\"run\"' -I . -pthread flags.c @words -no-pie
        run: answer 42, registered 1, shown 1, veiled 0
        $ samovar run flags.o wrapper.o -Wl,--wrap,answer -L. -lparts
        none: answer 43, registered 0, shown 1, veiled 1",
    )
}

#[test]
fn a_linkers_own_line_and_plain_bitcode_are_taken() -> Result<()> {
    session(
        "$ clang-22 -O2 -c -emit-llvm flags.c && clang-22 -O2 -c -flto=thin answer.c
        $ clang-22 -### answer.o -Wl,flags.bc -o direct 2>&1 | tail -n 1 | cut -d ' ' -f 3- >words
        $ samovar link @words && compiled ./direct
        none: answer 42, registered 0, shown 0, veiled 0",
    )
}

#[test]
fn what_is_no_dynamic_executable_is_left_to_the_native_tools() -> Result<()> {
    session(
        "$ samovar cc -Werror -S answer.c && grep -q '^answer:' answer.s && ! grep -q llvm.lto answer.s
        $ samovar cc -Werror -O2 -fsanitize=address -c answer.c && samovar cc -Werror -M answer.c
        answer.o: answer.c
        $ diff <(samovar cc --version) <(clang-22 --version) && samovar cc -Wl,--version | grep LLD
        $ samovar cc -O2 -static self.c shared.c -o static && ./static once && ! compiled ./static once
        ./static is static, and has 42
        $ samovar cc -O2 -c flags.c answer.c registrar.c && ld -r answer.o registrar.o -o both.o
        $ samovar cc flags.o both.o -o joined && compiled ./joined
        none: answer 42, registered 1, shown 0, veiled 0",
    )
}

#[test]
fn only_a_program_with_trampolines_has_an_executable_stack() -> Result<()> {
    session(
        "$ stack() { readelf -lW $1 | awk -v name=$1 '/GNU_STACK/ { print name, $7 }'; }
        $ samovar link trampoline.ll -o nested && stack nested && { ./nested; echo status $?; }
        nested RWE
        status 7
        $ samovar run --tier optimized trampoline.ll; echo status $?
        status 7
        $ samovar cc flags.c answer.c -o plain && stack plain
        plain RW",
    )
}

#[test]
fn a_symbol_that_nothing_live_uses_need_not_be_defined() -> Result<()> {
    session(
        "$ echo '.globl unused' | samovar cc -x assembler -c - -o unused.o && samovar cc -c flags.c answer.c wrapper.c
        $ ! samovar cc flags.o answer.o wrapper.o && ! samovar cc flags.o wrapper.o -Wl,--gc-sections
        $ samovar cc flags.o answer.o wrapper.o unused.o -Wl,--gc-sections,--icf=all && compiled ./a.out
        none: answer 42, registered 0, shown 0, veiled 0",
    )
}

#[test]
fn a_bad_link_says_why_and_leaves_no_file() -> Result<()> {
    session(
        "$ refused() { ! samovar link -o bad \"${@:2}\" 2>messages && grep -Fe \"$1\" messages && [ ! -e bad ]; }
        $ samovar cc -c flags.c answer.c && cp answer.o twin.o && echo @loop >loop && head -c 900 flags.o >cut.o
        $ refused 'undefined symbol: answer' flags.o
        $ refused 'duplicate symbol `answer`: defined in both answer.o and twin.o' flags.o answer.o twin.o
        $ refused 'cannot find the library -lnothing' flags.o -lnothing
        $ refused 'cut.o: the object file is damaged' cut.o
        $ refused 'loop: the response file includes itself' @loop
        $ refused --frobnicate flags.o answer.o -Wl,--frobnicate
        $ SAMOVAR_LLD=no-such-lld refused 'name another in SAMOVAR_LLD' flags.o answer.o",
    )
}
