//! What a function does with its frame: growing it, sharing it, leaving it early and coming back to it.

use samovar_ir::instrumentation::{Counter, Instrumentation, Site};
use samovar_ir::{Editor, Function, Module};
use samovar_llvm::Effort;
use samovar_x64::{Compiler, Features, MachineCode, Target, Unsupported};

use crate::image::{Image, Plan};
use crate::operations::clobber_registers;
use crate::parse;

/// The result of `@f`, with a counter on every site.
fn run(text: &str, args: &[u64]) -> u64 {
    let instrument = |_, func: &Function| {
        let sites = func.blocks().map(Site::Block).chain(func.edges().map(Site::Edge));
        Instrumentation {
            counters: sites.map(|site| Counter { site, word: 0 }).collect(),
            ..Instrumentation::default()
        }
    };
    let (module, provided) = (parse(text), [("clobber", clobber_registers as *const ())]);
    let image = Image::new(&module, &Plan { instrument: &instrument, provided: &provided, ..Plan::new(1) });
    image.call("f", args)
}

/// The same from LLVM's fast backend, which compiles the functions that the first tier refuses.
fn run_fallback(text: &str, args: &[u64]) -> u64 {
    Image::new(&parse(text), &Plan { by_llvm: &["f", "step"], effort: Effort::Fast, ..Plan::new(1) }).call("f", args)
}

pub fn compile(module: &Module) -> Result<MachineCode, Unsupported> {
    let target = Target { is_near: &|_| true, features: Features::default(), wants_tags: true };
    let func = Editor::new(module.functions().next().unwrap().1.clone());
    Compiler::default().compile(&func, &Instrumentation::default(), &target)
}

#[test]
fn tail_calls_take_no_stack() {
    let text = "function @f(%n: i64) -> i64 {
          %r = call @step(%n, i64 0, i64 0, i64 0, i64 0, i64 0, i64 1, i64 2) -> i64
          return %r
        }
        function @step(%n: i64, %a: i64, %b: i64, %c: i64, %d: i64, %e: i64, %x: i64, %y: i64) -> i64 {
          %s = slot 64
          lifetime.start %s
          %done = icmp eq %n, 0
          branch %done, end(%x), more
        more:
          %less = sub %n, 1
          %r = call tail @step(%less, %b, %c, %d, %e, %a, %y, %x) -> i64
          jump end(%r)
        end(%result: i64):
          lifetime.end %s
          return %result
        }";
    assert_eq!(run(text, &[5_000_001]), 2);
    // LLVM makes no jump of a call that changes arguments on the stack.
    let in_registers = text
        .replace("i64 0, i64 0, i64 0, ", "")
        .replace("%c: i64, %d: i64, %e: i64, ", "")
        .replace("%c, %d, %e, ", "");
    assert_eq!(run_fallback(&in_registers, &[5_000_001]), 2);
}

#[test]
fn slots_with_separate_lifetimes_share_stack() {
    let text = "function @f() -> i64 {
          %a = slot 4096
          %b = slot 4096 [align 256]
          lifetime.start %a
          %first: i64 = ptrtoint %a
          lifetime.end %a
          lifetime.start %b
          %second: i64 = ptrtoint %b
          %apart = xor %first, %second
          %misaligned = and %second, 255
          %r = or %apart, %misaligned
          return %r
        }";
    assert_eq!([run, run_fallback].map(|run| run(text, &[])), [0, 0]);
}

#[test]
fn allocas_are_aligned_kept_apart_from_arguments_and_freed() {
    let text = r#"function @sink(%a: i64, %b: i64, %c: i64, %d: i64, %e: i64, %f: i64, %g: i64) {
          return
        }
        function @f(%size: i64) -> i64 sspstrong "probe-stack"="inline-asm" {
          %large = slot 20000
          store %large, i64 5
          jump loop(0, 0)
        loop(%i: i64, %sum: i64):
          %mark = stacksave
          %p = alloca %size [align 64]
          store %p, i64 1
          call @sink(%i, %i, %i, %i, %i, %i, i64 -1)
          %kept: i64 = load %p
          %address: i64 = ptrtoint %p
          %misaligned = and %address, 63
          stackrestore %mark
          %step = add %kept, %misaligned
          %total = add %sum, %step
          %next = add %i, 1
          %more = icmp ult %next, 1000
          branch %more, loop(%next, %total), done
        done:
          %five: i64 = load %large
          %r = add %total, %five
          return %r
        }"#;
    assert_eq!(run(text, &[100_001]), 1005);
}

#[test]
fn variadic_arguments_reach_the_c_library() {
    let text = r#"function @vsnprintf
        constant variable @format { "%d %g %d %d %d %d %Lg %g\0" }
        function @print(%to: ptr, %first: f64, ...) {
          %list = slot 24
          %copy = slot 24
          va_start %list
          call intrinsic "llvm.va_copy.p0"(%copy, %list)
          %n = call @vsnprintf(%to, i64 64, @format, %copy) -> i32
          return
        }
        function @f(%to: ptr) {
          call @print(%to, f64 9.0, ..., i32 1, f64 2.5, i32 3, i32 4, i32 5, i32 6, f80 7.5, f64 8.0)
          return
        }"#;
    let mut printed = [0u8; 64];
    run(text, &[printed.as_mut_ptr() as u64]);
    assert_eq!(std::ffi::CStr::from_bytes_until_nul(&printed), Ok(c"1 2.5 3 4 5 6 7.5 8"));
}

#[test]
fn values_outlive_a_long_jump() {
    let lines = |line: fn(usize) -> String| (0..20).map(line).collect::<String>();
    let (before, between) =
        (lines(|at| format!("%v{at} = add %n, {at}\n")), lines(|at| format!("%w{at} = mul %n, 7{at}\n")));
    let (stores, sums) =
        (lines(|at| format!("store @sink, %w{at}\n")), lines(|at| format!("%s{} = add %s{at}, %v{at}\n", at + 1)));
    let text = format!(
        "function @_setjmp\nfunction @longjmp\nfunction @clobber\nvariable @sink [size 8] {{}}
        function @f(%n: i64) -> i64 {{
          %buffer = slot 256
          {before}%again = call @_setjmp(%buffer) -> i32 returns_twice
          %is_first = icmp eq %again, 0
          branch %is_first, first, second(0)
        first:
          {between}call @clobber()
          {stores}call @longjmp(%buffer, i32 1)
          unreachable
        second(%s0: i64):
          {sums}return %s20
        }}"
    );
    assert_eq!(run(&text, &[100]), 2190);
}

#[test]
fn exceptions_pass_cleanups_and_filters_and_find_their_clause() {
    let text = "function @__cxa_allocate_exception\nfunction @__cxa_throw\nfunction @__gxx_personality_v0
        function @__cxa_begin_catch\nfunction @__cxa_end_catch\nfunction @clobber
        variable @_ZTIi\nvariable @_ZTIl\nvariable @cleaned [size 8] {}
        function @thrower() {
          call @clobber()
          %object = call @__cxa_allocate_exception(i64 8) -> ptr
          call @__cxa_throw(%object, @_ZTIi, ptr null)
          unreachable
        }
        function @allows() personality @__gxx_personality_v0 {
          invoke @thrower() to done, done [filter (@_ZTIl, @_ZTIi)]
        done:
          return
        }
        function @cleans(%x: f64) personality @__gxx_personality_v0 {
          invoke @allows() to done, pad(outcome) [cleanup, catch @_ZTIl]
        pad(%exception: {ptr, i32}):
          %n: i64 = fptosi %x
          store @cleaned, %n
          resume %exception
        done:
          return
        }
        function @f(%n: i64) -> i64 personality @__gxx_personality_v0 {
          invoke @cleans(f64 40.0) to done(0), pad(outcome) [catch @_ZTIl, catch @_ZTIi, catch any]
        pad(%exception: {ptr, i32}):
          %object = extract %exception [member 0]
          %selector = extract %exception [member 1]
          %thrown = call @__cxa_begin_catch(%object) -> ptr
          call @__cxa_end_catch()
          %int = typeid @_ZTIi
          %is_int = icmp eq %selector, %int
          %cleaned: i64 = load @cleaned
          %sum = add %cleaned, %n
          branch %is_int, done(%sum), done(1)
        done(%r: i64):
          return %r
        }";
    assert_eq!(run(text, &[2]), 42);
}

#[test]
fn frame_pointers_form_a_chain() {
    let text = r#"function @inner() -> ptr {
          %above = call intrinsic "llvm.frameaddress.p0"(i32 2 immarg) -> ptr
          return %above
        }
        function @middle() -> ptr "frame-pointer"="all" {
          %above = call @inner() -> ptr
          return %above
        }
        function @f() -> i64 {
          %own = call intrinsic "llvm.frameaddress.p0"(i32 0 immarg) -> ptr
          %seen = call @middle() -> ptr
          %same = icmp eq %own, %seen
          %r: i64 = zext %same
          return %r
        }"#;
    assert_eq!(run(text, &[]), 1);
}

#[test]
fn only_assembly_that_does_something_needs_a_helper() {
    let text = |asm: &str| {
        format!(
            "function @f(%n: i64) -> i64 {{\n%r = call asm sideeffect \"{asm}\" \"=r,0,~{{memory}}\"(%n) -> i64\nreturn %r\n}}"
        )
    };
    for (asm, helpers, result) in [("", 0, 5), (".p2align 5 # wait; incq $0", 0, 5), ("nop; incq $0", 1, 6)] {
        assert_eq!((compile(&parse(&text(asm))).unwrap().helpers.len(), run(&text(asm), &[5])), (helpers, result));
    }
}

#[test]
fn what_cannot_be_compiled_is_refused_with_its_reason() {
    for (text, reason) in [
        ("function @f() cc 21 {\nreturn\n}", "it uses calling convention 21"),
        ("function @f(%v: <8 x f32>) {\nreturn\n}", "it passes a vector of type <8 x f32>"),
        ("function @f(%p: ptr) {\n%s = slot 4000000000\nstore %p, %s\nreturn\n}", "its frame is too large"),
    ] {
        assert_eq!(compile(&parse(text)).err(), Some(Unsupported(reason.into())));
    }
}

#[test]
fn tags_cover_the_code_of_their_instructions() {
    let mut module = parse("function @f(%p: ptr) {\nstore %p, i8 17\nstore %p, i8 34\nreturn\n}");
    let symbol = module.lookup("f").unwrap();
    let mut func = samovar_ir::Editor::new(module.function(symbol).unwrap().clone());
    func.all_insts().zip([7, 9]).collect::<Vec<_>>().into_iter().for_each(|(inst, tag)| func.set_tag(inst, tag));
    module.take_definition(symbol);
    module.define(symbol, samovar_ir::Definition::Function(func.finish()));
    let code = compile(&module).unwrap();
    let last_bytes: Vec<_> = code.tags.iter().map(|(range, tag)| (*tag, code.bytes[range.end as usize - 1])).collect();
    assert_eq!(last_bytes, [(7, 17), (9, 34)]);
}

#[test]
fn a_load_that_is_folded_reads_no_more_than_its_own_bytes() {
    let text = "function @mmap\nfunction @munmap
        function @f(%n: i32) -> i64 {
          %pages = call @mmap(ptr null, i64 8192, i32 3, i32 34, i32 -1, i64 0) -> ptr
          %end = offset %pages, 4096
          %unmapped = call @munmap(%end, i64 4096) -> i32
          %last = offset %end, -4
          store %last, %n
          %a: i32 = load %last
          %sum: i32 = add 5, %a
          %b: i32 = load %last
          %total = add %b, %sum
          %c: i32 = load %last
          %less = icmp ult %c, %total
          %r = select %less, %total, 0
          %wide: i64 = zext %r
          return %wide
        }";
    assert_eq!(run(text, &[10]), 25);
}
