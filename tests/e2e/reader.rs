//! The reader of bitcode, in this process: against LLVM's reader, and on damaged files.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use samovar_bitcode::Bitcode;
use samovar_ir::{Definition, Module, text, verify_module};
use samovar_tests::artifacts::{cached, files_matching, in_cache, in_checkout, in_package, read, stem};
use samovar_tests::conformance::{corruption, reader};
use samovar_tests::process::run_tool;
use samovar_tests::toolchain::{Level, compile_to_bitcode, fingerprint_source};

const DAMAGED_FILES: u64 = 20_000;
/// The samples take some 100 KiB. One damaged type can still be a vector that takes a few MiB.
const MAX_ALLOCATED: usize = 256 << 20;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

/// Adds up what each thread allocates, which stands for both the memory and the time that it takes.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

fn allocated_by<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = ALLOCATED.get();
    (work(), ALLOCATED.get() - before)
}

fn compiled(source: &str, level: Level, flags: &[&str]) -> Result<PathBuf> {
    let (source, flags) = (in_package(source), flags.iter().map(|&flag| flag.to_owned()).collect::<Vec<_>>());
    let target = in_cache(format!("reader/{}-{level}{}.bc", stem(&source), flags.concat()));
    cached(target, fingerprint_source(&source)?, |_, result| compile_to_bitcode(&source, &flags, level, result))
}

fn assembled(source: &Path) -> Result<PathBuf> {
    cached(in_cache(format!("reader/{}.bc", stem(source))), read(source)?, |_, result| {
        run_tool(Command::new("llvm-as-22").arg(source).arg("-o").arg(result)).map(drop)
    })
}

const VIRTUALS: &str = "cases/code/split_thin_lto/virtuals.cpp";

#[test]
fn it_reads_what_llvm_reads() -> Result<()> {
    let sources = [
        ("fixtures/word_count.c", Level::O0),
        ("programs/direct_threading.c", Level::O2),
        ("programs/array_loops.c", Level::O2),
        (VIRTUALS, Level::O2),
    ];
    for (source, level) in sources {
        reader::check(&compiled(source, level, &["-g"])?).context(source)?;
    }
    reader::check(&assembled(&in_package("fixtures/every_record.ll"))?)
}

#[test]
fn the_comparison_sees_a_lost_flag_operand_or_call() -> Result<()> {
    let source = in_package("fixtures/every_record.ll");
    let module = reader::read_whole("sample", read(&assembled(&source)?)?)?;
    let listing = run_tool(Command::new("llvm-dis-22").arg(assembled(&source)?).args(["-o", "-"]))?;
    reader::compare_with_listing(&module, &listing)?;
    for (old, new) in [("lshr exact", "lshr"), ("%sum, 77", "%sum, 78"), ("call void @sink(", "call void @other(")] {
        ensure!(reader::compare_with_listing(&module, &listing.replace(old, new)).is_err(), "{new} passes for {old}");
    }
    Ok(())
}

#[test]
fn threads_that_read_at_once_get_what_one_alone_does() -> Result<()> {
    let bytes = read(&compiled(VIRTUALS, Level::O2, &["-g"])?)?;
    let alone = text::print(&reader::read_whole("alone", bytes.clone())?);
    let (bitcode, interface) = Bitcode::open("shared", bytes)?;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..5).for_each(|_| assert_eq!(text::print(&readable(&bitcode, interface.clone(), "")), alone))
            });
        }
    });
    Ok(())
}

#[test]
fn a_table_is_read_only_on_demand_and_in_linear_memory() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let cost_of = |rows: usize| -> Result<[usize; 2]> {
        let source = folder.path().join(format!("table_{rows}.ll"));
        let cells: Vec<String> = (1..=rows).map(|row| format!("%row {{ i64 {row}, ptr @table }}")).collect();
        std::fs::write(
            &source,
            format!("%row = type {{ i64, ptr }}\n@table = global [{rows} x %row] [{}]", cells.join(",")),
        )?;
        let bytes = read(&assembled(&source)?)?;
        let (opened, opening) = allocated_by(|| Bitcode::open("table", bytes));
        let (bitcode, module) = opened?;
        let (table, reading) = allocated_by(|| bitcode.definition(module.lookup("table").unwrap()));
        ensure!(matches!(table?, Definition::Variable(data) if data.relocations.len() == rows));
        Ok([opening, reading])
    };
    let ([_, small], [opening, large]) = (cost_of(1 << 11)?, cost_of(1 << 14)?);
    ensure!(large < 9 * small, "eight times the rows take {large} bytes, against {small}");
    ensure!(opening < large, "opening takes {opening} bytes, and reading {large}");
    Ok(())
}

/// `module` with each definition that can be read. The error for any other must name the file.
fn readable(bitcode: &Bitcode, mut module: Module, name: &str) -> Module {
    for symbol in module.symbols() {
        match bitcode.definition(symbol) {
            Ok(definition) => module.define(symbol, definition),
            Err(error) => assert!(error.to_string().starts_with(name) && !error.cause.is_empty()),
        }
    }
    module
}

/// Says whether the file could be opened.
fn read_damaged(samples: &[Vec<u8>], seed: u64) -> Result<bool> {
    let mut rng = Rng::with_seed(seed);
    let mut bytes = samples[rng.usize(..samples.len())].clone();
    // Most other damage only makes the rest of its block unreadable, while a bit changes one field.
    for _ in 0..rng.usize(1..=3) {
        let at = rng.usize(..bytes.len());
        bytes[at] ^= 1 << rng.u8(..8);
    }
    if rng.u8(..4) == 0 {
        corruption::damage(&mut bytes, &mut rng);
    }
    let read =
        || Bitcode::open("damaged.bc", bytes).map(|(bitcode, module)| readable(&bitcode, module, "damaged.bc: "));
    let (module, allocated) = allocated_by(|| std::panic::catch_unwind(read));
    ensure!(allocated <= MAX_ALLOCATED, "it allocates {allocated} bytes");
    let Ok(module) = module.ok().context("it panics")? else { return Ok(false) };
    match verify_module(&module) {
        // The linker follows aliases, and reports this itself.
        Err(error) if error.message.ends_with("stands for itself") => Ok(true),
        verdict => Ok(verdict.map(|()| true)?),
    }
}

/// `make soak` runs this at length. `SAMOVAR_CASES` and `SAMOVAR_SEED` say how many files, and from which seed on.
#[test]
fn damage_gives_an_error_or_sound_ir() -> Result<()> {
    let mut sources = files_matching(&in_checkout("jit/llvm/tests/cases"), "*.ll")?;
    sources.extend(["fixtures/every_record.ll", "cases/code/shadow_stack_unwinding/roots.ll"].map(in_package));
    let mut files = sources.iter().map(|source| assembled(source)).collect::<Result<Vec<_>>>()?;
    files.push(compiled(VIRTUALS, Level::O2, &["-flto=thin", "-fwhole-program-vtables"])?);
    let samples = files.iter().map(|file| read(file)).chain([true, false].map(corruption::intact_bitcode));
    let samples = samples.collect::<Result<Vec<_>>>()?;

    let setting = |name, default| std::env::var(name).map_or(Ok(default), |text| text.parse::<u64>());
    let (first, count) = (setting("SAMOVAR_SEED", 0)?, setting("SAMOVAR_CASES", DAMAGED_FILES)?);
    let mut opened = 0;
    for seed in first..first + count {
        opened +=
            u64::from(read_damaged(&samples, seed).with_context(|| format!("SAMOVAR_SEED={seed} SAMOVAR_CASES=1"))?);
    }
    ensure!(count < 100 || (count / 10..count).contains(&opened), "{opened} of {count} files could be opened");
    Ok(())
}
