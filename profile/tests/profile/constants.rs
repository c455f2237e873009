//! Probes for the integers and paths that may be constant.

use samovar_ir::text;
use samovar_profile::ProfileFile;

use crate::common::Run;

/// `main(n)` runs the program in `@code` ten times. It divides by `n + 1`, by one of two numbers, and by a counter.
const MACHINE: &str = r#"
constant variable @code [size 4] { 0: "\x01\x02\x01" }
function @main(%n: i64) {
  %fixed = add %n, 1
  jump outer(1)
outer(%i: i64):
  %odd = and %i, 1
  %is_odd = icmp eq %odd, 1
  branch %is_odd, start(3), start(5)
start(%either: i64):
  jump fetch(@code)
fetch(%pc: ptr):
  %op: i8 = load %pc
  switch %op, done, 1: one, 2: two, 3: next
one:
  %a = udiv 100, %fixed
  jump next
two:
  %b = udiv 100, %either
  %c = udiv 100, %i
  jump next
next:
  %pc1 = offset %pc, 1
  jump fetch(%pc1)
done:
  %i1 = add %i, 1
  %more = icmp ule %i1, 10
  branch %more, outer(%i1), end
end:
  return
}"#;

fn observations(printed: &str) -> Vec<&str> {
    printed.lines().filter_map(|line| line.split_once(" [")?.1.strip_suffix(']')).collect()
}

#[test]
fn roots_and_paths_are_seen_and_outlast_a_file() {
    let run = Run::new(MACHINE, 6, None);
    let expected = ["values (i64 6: 1)", "values (i64 5: 0.5, i64 3: 0.5)", "path (1, 2, 1, 0): 1"];
    let printed = text::print_function(&run.annotated(), run.main, &run.module);
    assert_eq!(observations(&printed), expected);

    let (mut file, (profile, values)) = (ProfileFile::default(), run.profile());
    file.add(&run.module, (run.main, run.func()), &profile, &values, |_| None);
    let restored = file.annotate(&run.module, (run.main, run.func())).unwrap();
    assert_eq!(text::print_function(&restored, run.main, &run.module), printed);
}

#[test]
fn a_number_that_may_be_an_address_is_not_passed_on() {
    let run = Run::new(MACHINE, 0x7ffc_0000_1000, None);
    assert_eq!(observations(&text::print_function(&run.annotated(), run.main, &run.module)).len(), 2);
}
