//! Whole programs over the C library.

use std::io::sink;

use samovar_ir::interp::{Ending, run_function, run_main};
use samovar_ir::{Constant, Type};

use super::module;

/// The output and ending of a `main` with this body. `"text"` stands for a C string, and `@name` is declared for it.
fn run(definitions: &str, body: &str) -> (String, Result<i32, String>) {
    let mut source = format!("variable @stdout [size 8]\n{definitions}\n");
    let mut main = String::new();
    for (index, part) in body.split('"').enumerate() {
        if index % 2 == 1 {
            source += &format!("constant variable @text{index} [size {}] {{\n0: \"{part}\"\n}}\n", part.len() + 1);
            main += &format!("@text{index}");
            continue;
        }
        main += part;
        for name in part.split("call @").skip(1).filter_map(|rest| rest.split('(').next()) {
            if !source.contains(&format!("function @{name}\n")) {
                source += &format!("function @{name}\n");
            }
        }
    }
    let module = module(&format!("{source}function @main(%argc: i32, %argv: ptr) -> i32 {{\n{main}\n}}"));
    let mut output = Vec::new();
    let status = run_main(&module, &["name", " -0x1fz"], &mut output, &mut sink());
    (String::from_utf8(output).unwrap(), status.map_err(|fault| fault.cause.to_string()))
}

#[test]
fn printf_follows_c() {
    for (args, expected) in [
        (r#""%5d|%-5d|%+03d", i32 -4, i32 4, i32 4"#, "   -4|4    |+04"),
        (r#""%hhd %hu %lx %#o %X", i32 255, i32 -1, i64 -1, i32 8, i32 -2"#, "-1 65535 ffffffffffffffff 010 FFFFFFFE"),
        (r#""%*d|%.*s|%3c|%%|%p", i32 -3, i32 1, i32 2, "abc", i32 120, null"#, "1  |ab|  x|%|(nil)"),
        (
            r#""%.2f %e %g %a %5.1f", f64 2.675, f64 1e10, f64 1e-5, f64 1.0, f64 -inf"#,
            "2.67 1.000000e+10 1e-05 0x1p+0  -inf",
        ),
        (r#""%.1Lf %.0d|%zu", f80 0x3fffc000000000000000, i32 0, i64 -1"#, "1.5 |18446744073709551615"),
    ] {
        let ending = Ok(expected.len() as i32);
        assert_eq!(run("", &format!("%r = call @printf({args}) -> i32\nreturn %r")), (expected.into(), ending));
    }
}

#[test]
fn strings_and_the_heap() {
    let body = r#"
        %a = call @calloc(i64 2, i64 2) -> ptr
        call @strcpy(%a, "abc")
        %b = call @realloc(%a, i64 16) -> ptr
        call @strncat(%b, "defg", i64 2)
        %c = call @strstr(%b, "cd") -> ptr
        call @puts(%c)
        %length = call @snprintf(%b, i64 3, "%d", i32 12345) -> i32
        %file: ptr = load @stdout
        call @fputs(%b, %file)
        %second = offset %argv, 1 * 8
        %text: ptr = load %second
        %number = call @strtol(%text, %b, i32 0) -> i64
        %rest: ptr = load %b
        %order = call @strcmp("a", "c") -> i32
        %power = call @powf(f32 2.0, f32 3.0) -> f32
        %double: f64 = fpext %power
        call @printf(" %d %ld %s %d %g", %length, %number, %rest, %order, %double)
        call @free(%b)
        return %argc"#;
    assert_eq!(run("", body), ("cde\n12 5 -31 z -2 8".into(), Ok(2)));
}

#[test]
fn sorting_calls_back() {
    let compare = "function @compare(%a: ptr, %b: ptr) -> i32 {\n%x: i8 = load %a\n%y: i8 = load %b\n%d = sub %x, %y\n%r: i32 = sext %d\nreturn %r\n}";
    let body =
        "%s = call @strdup(\"samovar\") -> ptr\ncall @qsort(%s, i64 7, i64 1, @compare)\ncall @puts(%s)\nreturn 0";
    assert_eq!(run(compare, body).0, "aamorsv\n");
}

#[test]
fn hooks_run_in_order() {
    let hooks: String =
        (1..=5).map(|n| format!("function @say{n}() {{\ncall @putchar(i32 {})\nreturn\n}}\n", 48 + n)).collect();
    let order =
        "constructor @say2\nconstructor @say1 [priority 101]\ndestructor @say5 [priority 101]\ndestructor @say4";
    let body = "call @atexit(@say3)\ncall @exit(i32 7)\nunreachable";
    assert_eq!(run(&format!("function @putchar\n{hooks}{order}"), body), ("12345".into(), Ok(7)));
}

#[test]
fn misuse_is_named() {
    for (body, expected) in [
        ("%p = call @malloc(i64 1) -> ptr\ncall @free(%p)\ncall @free(%p)", "not the start of a live heap object"),
        ("%p = call @malloc(i64 1) -> ptr\ncall @puts(%p)", "a byte that is undef"),
        ("%p = call @malloc(i64 1) -> ptr\ncall @strcpy(%p, \"a\")", "out of bounds"),
        ("call @malloc(i64 1000000000000)", "no memory is left"),
        ("call @printf(\"%d\")", "too few arguments"),
        ("call @puts(\"a\") memory(reads_args)", "memory attribute"),
        ("call @__assert_fail(\"x > 0\")", "the assertion `x > 0` failed"),
        ("call @fork()", "does not have the function fork"),
    ] {
        let fault = run("", &format!("{body}\nreturn 0")).1.unwrap_err();
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn one_function_takes_arguments_as_text() {
    let module = module("function @f(%v: <2 x i8>, %i: i32) -> i8 {\n%r = extractlane %v, %i\nreturn %r\n}");
    let run = |name, args: &[&str]| {
        run_function(&module, name, args, &mut sink(), &mut sink()).map_err(|fault| fault.to_string())
    };
    assert_eq!(run("f", &["(1, -2)", "1"]), Ok(Ending::Returned(Some(Constant::int(Type::I8, -2)))));
    assert!(run("f", &["(1, -2)", "1 1"]).unwrap_err().contains("`1 1` is not a constant of type i32"));
    assert!(run("f", &["1", ""]).unwrap_err().contains("is not a constant"));
    assert_eq!(run("f", &[]).unwrap_err(), "@f takes 2 arguments, not 0");
    assert_eq!(run("g", &[]).unwrap_err(), "the module does not define a function @g");
}
