//! Bad input gives an error that names the place and the cause.

use samovar_bitcode::MAX_NESTING;
use samovar_llvm::{Compiler, Cpu, Effort, Format, emit};

use crate::image::compile;
use crate::lift;

#[track_caller]
fn assert_refused(input: impl Into<Vec<u8>>, expected: &str) {
    let message = lift("in put.bc", input).unwrap_err().to_string();
    assert!(message.starts_with("in put.bc: ") && message.contains(expected), "{message}");
}

#[test]
fn unusable_files_are_refused() {
    assert_refused("", "empty");
    assert_refused("\ndefine oops", "line:2:8");
    assert_refused("target triple = \"aarch64-unknown-linux-gnu\"", "aarch64");
    assert_refused("target triple = \"x86_64-apple-macosx\"", "macosx");
    let module = lift("whole.ll", "define void @f() { ret void }").unwrap();
    let bitcode = emit(&module, Format::Bitcode, &Cpu::default()).unwrap();
    assert_refused(&bitcode[..bitcode.len() / 2], "truncated");
}

#[test]
fn invalid_and_unsupported_functions_are_named() {
    assert_refused("define i8 @f() { %a = add i8 %b, 1\n %b = add i8 %a, 1\n ret i8 %b }", "`f`: invalid IR");
    assert_refused("define void @g(<vscale x 2 x i8> %v) { ret void }", "`g`: unsupported type: <vscale");
    assert_refused("define void @h() { call void @h() [\"deopt\"()]\n ret void }", "operand bundle");
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: u32| {
        let levels = (0..depth).map(|level| format!("%t{} = type {{ %t{level} }}\n", level + 1));
        format!("%t0 = type {{}}\n{}@v = global %t{depth} zeroinitializer", levels.collect::<String>())
    };
    lift("deep.ll", nested(MAX_NESTING)).unwrap();
    assert_refused(nested(MAX_NESTING + 1), "nest over");
}

#[test]
fn bad_assembly_is_an_error_and_the_compiler_goes_on() {
    let module = lift("a.ll", "define void @f() { call void asm sideeffect \"bogus\", \"\"()\n ret void }").unwrap();
    for effort in [Effort::Fast, Effort::Full] {
        let mut compiler = Compiler::new(effort, &Cpu::default()).unwrap();
        let message = compile(&module, &mut compiler).unwrap_err().to_string();
        assert!(message.contains("for f:") && message.contains("bogus"), "{message}");
        assert!(compiler.assemble("bogus").unwrap_err().to_string().contains("bogus"));
        assert!(compiler.assemble("nop").unwrap().starts_with(b"\x7fELF"));
    }
}

#[test]
fn a_wrong_call_of_an_intrinsic_never_reaches_the_backend() {
    let module =
        lift("a.ll", "define void @f(ptr %p) { call void @llvm.va_copy.p0(ptr %p, ptr %p)\n ret void }").unwrap();
    let text = samovar_ir::text::print(&module);
    for (name, cause) in [("llvm.prefetch.p0", "ntrinsic"), ("llvm.no.such", "unsupported intrinsic: llvm.no.such")] {
        let module = samovar_ir::text::parse(&text.replace("llvm.va_copy.p0", name)).unwrap();
        let message =
            compile(&module, &mut Compiler::new(Effort::Full, &Cpu::default()).unwrap()).unwrap_err().to_string();
        assert!(message.contains("for f:") && message.contains(cause), "{message}");
    }
}
