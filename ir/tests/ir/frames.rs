//! Tail positions and shared slots, against known answers.

use samovar_ir::Function;
use samovar_ir::analysis::{FrameLayout, TailPosition};

fn function(header: &str, body: &str) -> Function {
    let text = format!("function @g\nfunction @f(%c: i1, %p: ptr) {header} {{\n{body}\n}}");
    let module = samovar_ir::text::parse(&text).unwrap();
    samovar_ir::verify_module(&module).unwrap();
    module.functions().next().unwrap().1.clone()
}

/// The number of jumps after the function's first call, and whether its result is returned.
fn tail_position(header: &str, body: &str) -> Option<(usize, bool)> {
    let func = function(header, body);
    let call = func.all_insts().find(|&inst| func[inst].call().is_some()).unwrap();
    TailPosition::of(&func, call).map(|position| (position.edges.len(), position.returns_result))
}

#[test]
fn a_tail_call_is_followed_through_jumps_and_hints() {
    let through = "%s = slot 4\n%r = call tail @g() -> i64\njump a(%r)
        a(%x: i64):\nlifetime.end %s\n%y: i32 = trunc %x\njump b(%y)\nb(%z: i32):\nreturn %z";
    assert_eq!(tail_position("-> i32", through), Some((2, true)));
    assert_eq!(tail_position("", "%r = call tail @g() -> i64\nreturn"), Some((0, false)));
    assert_eq!(tail_position("-> ptr", "%r = call tail @g(%p returned) -> ptr\nreturn %p"), Some((0, true)));
}

#[test]
fn other_calls_are_not_in_tail_position() {
    for (header, body) in [
        ("-> i64", "%r = call @g() -> i64\nreturn %r"),
        ("-> i64", "%r = call tail @g() -> i64\n%s = add %r, 1\nreturn %s"),
        ("-> i64", "%r = call tail @g() -> i64\nstore %p, %r\nreturn %r"),
        ("-> i64", "%r = call tail @g() -> i64\njump a(0)\na(%x: i64):\nreturn %x"),
        ("-> i8 signext", "%r = call tail @g() -> i8\nreturn %r"),
        ("", "call tail @g()\njump a\na:\njump a"),
    ] {
        assert_eq!(tail_position(header, body), None, "{body}");
    }
}

/// The size of each place, in a function with the slots `%a`, `%b` and `%always`.
fn places(body: &str) -> Vec<u64> {
    let func = function("", &format!("%a = slot 8\n%b = slot 64\n%always = slot 1\n{body}"));
    FrameLayout::new(&func).places().iter().map(|place| place.size).collect()
}

#[test]
fn slots_share_only_if_their_lifetimes_are_apart() {
    assert_eq!(places("lifetime.start %a\nlifetime.end %a\nlifetime.start %b\nreturn"), [64, 1]);
    assert_eq!(places("branch %c, x, y\nx:\nlifetime.start %a\nreturn\ny:\nlifetime.start %b\nreturn"), [64, 1]);
    assert_eq!(places("lifetime.start %a\nlifetime.start %b\nreturn"), [64, 8, 1]);
    assert_eq!(places("lifetime.start %b\nlifetime.start %a\nreturn"), [64, 8, 1]);
    let around_a_loop = "jump x\nx:\nlifetime.start %a\nlifetime.end %a\njump y\ny:\nlifetime.start %b\njump x";
    assert_eq!(places(around_a_loop), [64, 8, 1]);
}
