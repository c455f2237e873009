//! How Samovar's costs grow with its input: the passes with the size of a function, start-up with that of a module.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use crate::process::{self, AMPLE_SECONDS, Status};
use crate::product::Samovar;
use crate::toolchain::{Level, compile_to_bitcode};

const REPEATS: usize = 3;

/// A C program that can be made at any size, and the command that is timed on it.
struct Shape {
    title: &'static str,
    /// The smaller size. The other is ten times that.
    size: usize,
    source: fn(usize) -> String,
    is_run: bool,
}

const SHAPES: [Shape; 4] = [
    Shape { title: "`opt`, a function of 10,000 instructions", size: 455, source: long_function, is_run: false },
    Shape { title: "`opt`, a switch of 1,000 cases", size: 1000, source: wide_switch, is_run: false },
    Shape { title: "`run`, one function of 10,000 called", size: 10_000, source: many_functions, is_run: true },
    Shape { title: "`run`, a table of 20,000 rows", size: 20_000, source: long_table, is_run: true },
];

/// Each step has a branch, a loop and memory accesses, and is 22 instructions once its slots are promoted.
fn long_function(steps: usize) -> String {
    let mut text = String::from("long work(long *cells, long x, int n) {\n");
    for step in 0..steps {
        let _ = writeln!(
            text,
            "if (x & {}) x = x * {step} + cells[{}]; else cells[{}] ^= x;",
            1 << (step % 9),
            step % 61,
            step % 53
        );
        let _ = writeln!(text, "for (int i = 0; i < n; i++) x = (x ^ cells[i]) + {step};");
    }
    text + "return x; }\n"
}

fn wide_switch(cases: usize) -> String {
    let mut text = String::from("long work(const int *code, long x) {\nfor (;;) switch (*code++) {\n");
    for case in 0..cases {
        let _ = writeln!(text, "case {case}: x = (x ^ x >> {}) * {}; break;", case % 23 + 9, 2 * case + 3);
    }
    text + "default: return x; } }\n"
}

fn many_functions(functions: usize) -> String {
    let mut text = String::new();
    for function in 0..functions {
        let _ = writeln!(text, "long f{function}(long x) {{ return x * {function}; }}");
    }
    text + "int main(void) { return f0(7); }\n"
}

/// Each row has a number, a string of its own and a function.
fn long_table(rows: usize) -> String {
    let mut text = String::from("int check(int key) { return key; }\n");
    text += "struct row { int key; const char *name; int (*action)(int); } table[] = {\n";
    for row in 0..rows {
        let _ = writeln!(text, "{{{row}, \"row {row}\", check}},");
    }
    text + "};\nint main(int argc, char **argv) { return table[argc].action(table[argc].key) - argc; }\n"
}

/// Prints a table of processor time at two sizes.
pub fn run() -> Result<()> {
    let (samovar, scratch) = (Samovar::release()?, tempfile::tempdir()?);
    println!("| Input | Time | Ten times as large | Ratio |\n|---|---|---|---|");
    for shape in SHAPES {
        let [small, large] = [shape.size, shape.size * 10].map(|size| shape.seconds(size, &samovar, scratch.path()));
        let (small, large) = (small?, large?);
        println!("| {} | {small:.3} s | {large:.3} s | {:.1} |", shape.title, large / small);
    }
    Ok(())
}

impl Shape {
    /// The least of a few runs.
    fn seconds(&self, size: usize, samovar: &Samovar, folder: &Path) -> Result<f64> {
        let [source, bitcode, output] = ["input.c", "input.bc", "output.sir"].map(|file| folder.join(file));
        std::fs::write(&source, (self.source)(size))?;
        compile_to_bitcode(&source, &[], Level::O0, &bitcode)?;
        (0..REPEATS).try_fold(f64::INFINITY, |least, _| {
            let mut command = samovar.command(if self.is_run { "run" } else { "opt" });
            if self.is_run {
                command.arg("--no-cache")
            } else {
                command.arg("-o").arg(&output)
            };
            let outcome = process::run(command.arg(&bitcode), AMPLE_SECONDS)?;
            outcome.require_status(Status::SUCCESS)?;
            Ok(least.min(outcome.cpu.as_secs_f64()))
        })
    }
}
