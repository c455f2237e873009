//! The code cache makes later runs start warm, and nothing that happens to it changes a result.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use samovar_tests::process::{self, AMPLE_SECONDS, Behaviour, Status};
use samovar_tests::product::Stats;

use crate::scene::{Scene, at_each_level, once};

const ROUNDS: &str = "20000";

/// Builds the program with `flags`, as bitcode and natively.
fn build(scene: &Scene, flags: &[&str]) -> Result<()> {
    scene.compile("clang-22", &[flags, &["-c", "-emit-llvm"]].concat(), "divides.c", "divides.bc")?;
    scene.compile("clang-22", flags, "divides.c", "native")
}

fn native(scene: &Scene, divisor: &str) -> Result<Behaviour> {
    Ok(process::run(scene.command(scene.path("native")).args([divisor, ROUNDS]), AMPLE_SECONDS)?.behaviour)
}

/// Runs the program with the default cache, requires the native result, and gives the statistics.
fn run(scene: &Scene, divisor: &str) -> Result<Stats> {
    let stats = tempfile::NamedTempFile::new()?.into_temp_path();
    let outcome = scene.samovar(&["run", "divides.bc", "--stats", &stats.to_string_lossy(), "--", divisor, ROUNDS])?;
    outcome.require_behaviour(&native(scene, divisor)?)?;
    outcome.require(outcome.stderr.is_empty(), "something was reported")?;
    Stats::read(&stats)
}

/// Short runs are repeated until the hot code has been optimised, which must not take many.
fn warm_up(scene: &Scene) -> Result<()> {
    for _ in 0..40 {
        if run(scene, "7")?.count("optimized_functions")? > 0 {
            return Ok(());
        }
    }
    anyhow::bail!("forty runs left the program unoptimised")
}

fn cache_files(scene: &Scene) -> Result<Vec<PathBuf>> {
    let files: Vec<PathBuf> = fs::read_dir(scene.path("cache/samovar"))?.flatten().map(|entry| entry.path()).collect();
    ensure!(!files.is_empty(), "the cache is empty");
    Ok(files)
}

#[test]
fn a_later_run_starts_from_cached_code_and_is_right_for_other_arguments() -> Result<()> {
    at_each_level(|scene| {
        build(scene, &[])?;
        ensure!(run(scene, "7")?.count("cached_functions")? == 0);
        warm_up(scene)?;
        ["7", "8", "1000003", "7"].into_iter().try_for_each(|divisor| {
            ensure!(run(scene, divisor)?.count("cached_functions")? > 0, "nothing came from the cache");
            Ok(())
        })
    })
}

#[test]
fn no_value_of_a_run_is_kept_and_a_warm_run_specialises_again() -> Result<()> {
    const SECRET: u32 = 0x5ec2_e7d1;
    once(|scene| {
        scene.bitcode(&["keyed.c"])?;
        // Runs get longer until one has given the monitor time enough.
        let run_until = |is_done: fn(&Stats) -> Result<bool>| {
            for rounds in (0..10).map(|step| 20_000u64 << step) {
                let args = ["run", "keyed.bc", "--stats", "stats", "--", &SECRET.to_string(), &rounds.to_string()];
                scene.samovar(&args)?.require_status(Status::SUCCESS)?;
                for file in cache_files(scene)? {
                    // The cache writes a number in groups of seven bits.
                    let as_number = [0, 7, 14, 21].map(|shift| (SECRET >> shift) as u8 | 0x80);
                    let is_secret = |word: &[u8]| word == SECRET.to_le_bytes() || word == as_number;
                    ensure!(!fs::read(&file)?.windows(4).any(is_secret), "the value is in {}", file.display());
                }
                if is_done(&Stats::read(&scene.path("stats"))?)? {
                    return Ok(());
                }
            }
            anyhow::bail!("no run was specialised")
        };
        run_until(|stats| Ok(stats.count("specialized_functions")? > 0))?;
        // Now the only code that a run has to make is the specialised one.
        run_until(|stats| {
            let [made, specialized] = ["optimized_functions", "specialized_functions"].map(|name| stats.count(name));
            Ok(stats.count("baseline_functions")? == 0 && matches!((made?, specialized?), (1, 1)))
        })
    })
}

#[test]
fn files_of_the_earlier_format_and_of_killed_runs_are_removed() -> Result<()> {
    once(|scene| {
        build(scene, &[])?;
        run(scene, "7")?;
        let names = [
            "0a.counts.samovar-cache",
            ".tmpAb.samovar-cache",
            ".tmpCd.samovar-partial",
            "notes",
            ".tmpEf.samovar-partial",
        ];
        let paths = names.map(|name| scene.path("cache/samovar").join(name));
        paths.iter().try_for_each(|path| fs::write(path, "password"))?;
        let being_written = File::open(&paths[4])?;
        being_written.lock()?;
        run(scene, "7")?;
        ensure!(paths.map(|path| path.exists()) == [false, false, false, true, true]);
        Ok(())
    })
}

#[test]
fn an_input_replaced_under_the_same_name_and_time_is_not_taken_for_the_old_one() -> Result<()> {
    once(|scene| {
        build(scene, &["-DSALT=3"])?;
        warm_up(scene)?;
        let (before, time) = (native(scene, "7")?, fs::metadata(scene.path("divides.bc"))?.modified()?);
        build(scene, &["-DSALT=5"])?;
        File::options().write(true).open(scene.path("divides.bc"))?.set_modified(time)?;
        ensure!(native(scene, "7")? != before);
        ensure!(run(scene, "7")?.count("cached_functions")? == 0);
        Ok(())
    })
}

#[test]
fn a_changed_header_counts_for_a_source_file() -> Result<()> {
    once(|scene| {
        scene.write("main.c", "#include \"status.h\"\nint main(void) { return STATUS; }\n")?;
        [3, 4].into_iter().try_for_each(|status| {
            scene.write("status.h", format!("#define STATUS {status}\n"))?;
            scene.samovar(&["run", "main.c"])?.require_status(Status::Exited(status))
        })
    })
}

#[test]
fn a_damaged_file_is_passed_over() -> Result<()> {
    once(|scene| {
        build(scene, &[])?;
        warm_up(scene)?;
        let damages: [fn(&mut Vec<u8>); 4] = [
            Vec::clear,
            |bytes| bytes.truncate(bytes.len() / 2),
            |bytes| bytes.iter_mut().skip(40).step_by(7).for_each(|byte| *byte ^= 0x10),
            |bytes| bytes.extend([0; 9]),
        ];
        for (file, damage) in cache_files(scene)?.iter().flat_map(|file| damages.map(|damage| (file, damage))) {
            let whole = fs::read(file)?;
            let mut bytes = whole.clone();
            damage(&mut bytes);
            fs::write(file, bytes)?;
            let mapped = run(scene, "7")?.count("mapped_functions")?;
            ensure!(mapped == 0 || !file.to_string_lossy().contains(".image"), "{}", file.display());
            fs::write(file, whole)?;
        }
        Ok(())
    })
}

#[test]
fn eight_runs_at_once_share_one_cache() -> Result<()> {
    once(|scene| {
        build(scene, &[])?;
        std::thread::scope(|threads| {
            let runs = ["3", "4", "5", "6", "7", "7", "7", "7"]
                .map(|divisor| threads.spawn(move || (0..4).try_for_each(|_| run(scene, divisor).map(drop))));
            runs.into_iter().try_for_each(|thread| thread.join().ok().context("a run panicked")?)
        })?;
        ensure!(run(scene, "7")?.count("cached_functions")? > 0);
        Ok(())
    })
}

#[test]
fn the_cache_is_private_and_code_that_others_could_write_is_not_run() -> Result<()> {
    once(|scene| {
        build(scene, &[])?;
        run(scene, "7")?;
        ensure!(fs::metadata(scene.path("cache/samovar"))?.mode() & 0o077 == 0);
        for file in cache_files(scene)? {
            // A program that has changed its user may still execute itself.
            let for_others = if file.to_string_lossy().contains(".program") { 0o011 } else { 0 };
            ensure!(fs::metadata(&file)?.mode() & 0o077 == for_others);
            fs::set_permissions(file, fs::Permissions::from_mode(0o666))?;
        }
        ensure!(run(scene, "7")?.count("cached_functions")? == 0);
        Ok(())
    })
}

#[test]
fn a_cache_that_cannot_be_written_does_not_fail_a_run() -> Result<()> {
    once(|scene| {
        build(scene, &[])?;
        let mut limited = scene.command("sh");
        limited.args(["-c", "ulimit -S -f 1 && exec \"$0\" run divides.bc -- 7 \"$1\""]);
        limited.arg(scene.samovar_command(&[])?.get_program()).arg(ROUNDS);
        process::run(&mut limited, AMPLE_SECONDS)?.require_behaviour(&native(scene, "7")?)?;

        let _ = fs::remove_dir_all(scene.path("cache"));
        scene.write("cache", "a file where the folder should be")?;
        run(scene, "7").map(drop)
    })
}

#[test]
fn no_cache_leaves_nothing_and_clear_removes_only_the_cache() -> Result<()> {
    once(|scene| {
        build(scene, &[])?;
        scene.samovar(&["run", "--no-cache", "divides.bc", "--", "7", "1"])?.require_status(Status::SUCCESS)?;
        ensure!(!scene.path("cache").exists());
        scene.samovar(&["run", "--cache-dir", ".", "divides.bc", "--", "7", "1"])?.require_status(Status::SUCCESS)?;
        ensure!(scene.samovar(&["cache", "info", "--cache-dir", "."])?.behaviour.stdout.contains(": 5 files"));
        ensure!(scene.samovar(&["cache", "clear", "--cache-dir", "."])?.behaviour.stdout.contains(": 0 files"));
        ensure!(scene.path("divides.bc").exists());
        Ok(())
    })
}
