//! `samovar report`, as headless Chromium shows it, and the graphs of `samovar opt` as Graphviz draws them.

use std::fs;

use anyhow::{Context, Result, ensure};
use samovar_tests::process::{self, AMPLE_SECONDS, Status, run_tool};

use crate::scene::{Scene, once};

/// `markup.cpp` is compiled under this name, and has a function with the next. The third is how a browser writes that.
const SOURCE: &str = "</script><b id=planted>é.cpp";
const ODD_NAME: &str = "</script><b id=planted>\"];<!--<script>";
const ODD_TEXT: &str = "&lt;/script&gt;&lt;b id=planted&gt;\"];&lt;!--&lt;script&gt;";
const PROGRAM: &str = "</script><b id=planted>.bc";

fn succeed(scene: &Scene, args: &[&str]) -> Result<()> {
    scene.samovar(args)?.require_status(Status::SUCCESS)
}

/// Makes `PROGRAM` and its `profile`.
fn profile(scene: &Scene, mode: &str) -> Result<()> {
    fs::create_dir(scene.path("<"))?;
    scene.copy("markup.cpp", SOURCE)?;
    run_tool(scene.command("clang-22").args(["-O1", "-g", "-c", "-emit-llvm", SOURCE, "-o", PROGRAM]))?;
    succeed(scene, &["run", PROGRAM, mode, "--no-cache", "--profile-out", "profile"])
}

fn report(scene: &Scene, options: &[&str]) -> Result<()> {
    succeed(scene, &[&["report", PROGRAM, "--profile-in", "profile", "-o", "page.html"], options].concat())
}

/// The markup of what `page.html#route` shows, without its scripts. Any message on the console is a failure.
fn browse(scene: &Scene, route: &str) -> Result<String> {
    let mut chromium = scene.command("chromium");
    chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--enable-logging=stderr", "--dump-dom"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
    chromium.args(["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    // SAFETY: the call has no conditions.
    if unsafe { libc::geteuid() } == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", scene.path("browser").display()));
    chromium.arg(format!("file://{}#{route}", scene.path("page.html").display()));
    let outcome = process::run(&mut chromium, AMPLE_SECONDS)?;
    outcome.require_status(Status::SUCCESS)?;
    let complaint = outcome.stderr.lines().find(|line| line.contains(":CONSOLE"));
    outcome.require(complaint.is_none(), complaint.unwrap_or_default())?;
    let page = &outcome.behaviour.stdout;
    outcome.require(!page.contains("<b id=\"planted\""), "the program's text became markup")?;
    Ok(between(page, "<nav", "</main>")?.to_owned())
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Result<&'a str> {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.map(|(inside, _)| inside).with_context(|| format!("there is no {start}…{end} in\n{text}"))
}

fn section<'a>(page: &'a str, id: &str) -> Result<&'a str> {
    between(page, &format!("<section id=\"{id}\""), "</section>")
}

fn require_all(text: &str, wanted: &[&str]) -> Result<()> {
    wanted.iter().try_for_each(|piece| {
        ensure!(text.contains(piece), "{piece} is not in\n{text}");
        Ok(())
    })
}

/// The position among the hottest of the function whose entry in the list has `name`.
fn position(page: &str, name: &str) -> Result<usize> {
    let mut entries = between(page, "", "</nav>")?.split(" title=\"").skip(1);
    entries.position(|entry| entry.starts_with(name)).with_context(|| format!("{name} is not listed"))
}

#[test]
fn the_overview_shows_functions_events_and_calls_as_text() -> Result<()> {
    once(|scene| {
        profile(scene, "--stress")?;
        report(scene, &[])?;
        let page = browse(scene, "")?;
        require_all(&page, &["<h2>&lt;/script&gt;&lt;b id=planted&gt;.bc</h2>"])?;
        position(&page, "int tea::brew")?;
        require_all(
            section(&page, "timeline")?,
            &["event baseline", "main: loop entry", &format!("{ODD_TEXT}: recompiled")],
        )?;
        require_all(section(&page, "calls")?, &["link indirect", ODD_TEXT, ">int tea::brew&lt;int&gt;(int)<"])
    })
}

#[test]
fn a_function_is_shown_before_and_after_each_pass() -> Result<()> {
    once(|scene| {
        profile(scene, "--tier=baseline")?;
        report(scene, &[])?;
        let main = position(&browse(scene, "")?, "main")?;
        let page = browse(scene, &format!("function={main}"))?;
        require_all(section(&page, "graph-before")?, &["As profiled", "ran 1,000 times", "link back"])?;
        require_all(section(&page, "graph-after")?, &["After all passes", "class=\"trace\"", "class=\"superblock\""])?;
        require_all(
            section(&page, "remarks")?,
            &["<b>promote-calls</b>", "<b>inline declined</b>", ODD_TEXT, "é.cpp:"],
        )?;
        require_all(section(&page, "source")?, &["// &lt;/script&gt;&lt;b id=planted&gt; &amp; \"quotes\" {data}"])?;

        let mut steps = section(&page, "steps")?.split("<a ").skip(1);
        let step = steps.position(|link| link.contains(">promote-calls<")).context("the pass is not listed")?;
        let page = browse(scene, &format!("function={main}&step={step}"))?;
        let [before, after] = [section(&page, "graph-before")?, section(&page, "graph-after")?];
        require_all(after, &["After promote-calls", "●"])?;
        ensure!(before.matches("class=\"node").count() < after.matches("class=\"node").count(), "there is no guard");
        require_all(section(&page, "code-after")?, &["only-after"])
    })
}

#[test]
fn blocks_that_never_ran_are_folded_until_asked_for() -> Result<()> {
    once(|scene| {
        profile(scene, "--tier=baseline")?;
        fs::remove_file(scene.path(SOURCE))?;
        report(scene, &[])?;
        let brew = position(&browse(scene, "")?, "int tea::brew")?;
        let folded = browse(scene, &format!("function={brew}"))?;
        require_all(section(&folded, "graph-before")?, &["(1 folded)", ">+1<"])?;
        require_all(section(&folded, "source")?, &["could not be read"])?;
        ensure!(!folded.contains("node cold"), "a block that never ran is drawn");
        require_all(&browse(scene, &format!("function={brew}&cold=1"))?, &["node cold"])
    })
}

#[test]
fn the_list_is_searched_and_colder_functions_have_no_passes() -> Result<()> {
    const TYPE: &str = "<script type=module>const field = document.querySelector('input');
        field.value = 'TEA::'; field.dispatchEvent(new Event('input'));</script>";
    once(|scene| {
        profile(scene, "--tier=baseline")?;
        report(scene, &["--top", "1"])?;
        scene.write("page.html", [&scene.read("page.html")?, TYPE.as_bytes()].concat())?;
        let page = browse(scene, "function=2&step=99")?;
        let found: Vec<&str> = page.split("class=\"entry").skip(1).filter(|row| !row.contains("hidden=")).collect();
        ensure!(matches!(found[..], [only] if only.contains("tea::brew")), "the search found {found:?}");
        require_all(&page, &["--top 3", "Callers and callees"])
    })
}

#[test]
fn a_profile_of_another_program_is_refused() -> Result<()> {
    once(|scene| {
        profile(scene, "--tier=baseline")?;
        scene.bitcode(&["word_count.c"])?;
        let outcome = scene.samovar(&["report", "word_count.bc", "--profile-in", "profile", "-o", "page.html"])?;
        outcome.require_status(Status::REFUSED)?;
        require_all(&outcome.stderr, &["main has changed", "profile: it has no counts for word_count.bc"])?;
        outcome.require(!scene.path("page.html").exists(), "a page was left behind")
    })
}

#[test]
fn functions_that_are_left_out_are_named() -> Result<()> {
    once(|scene| {
        profile(scene, "--tier=baseline")?;
        let mut file: serde_json::Value = serde_json::from_slice(&scene.read("profile")?)?;
        let record = file["functions"]["main"].as_object().and_then(|it| it.values().next()).context("no main")?;
        let stale = serde_json::json!({ "0000000000000000": record });
        (file["functions"]["main"], file["functions"]["gone"]) = (stale.clone(), stale);
        scene.write("profile", file.to_string())?;
        let outcome = scene.samovar(&["report", PROGRAM, "--profile-in", "profile", "-o", "page.html"])?;
        require_all(&outcome.stderr, &["main has changed", "lack 1 of the profile's functions, such as gone"])?;
        require_all(&browse(scene, "")?, &["as changed since the run: main<", "as not in these inputs: gone<"])
    })
}

#[test]
fn graphviz_reads_the_graphs_of_opt() -> Result<()> {
    once(|scene| {
        profile(scene, "--tier=baseline")?;
        succeed(scene, &["opt", PROGRAM, "--profile-in", "profile", "-o", "graphs.dot", "--passes"])?;
        let drawing: serde_json::Value =
            serde_json::from_str(&run_tool(scene.command("dot").args(["-Tjson", "graphs.dot"]))?)?;
        let drawn = |items: &str| -> Vec<&str> {
            let items = drawing[items].as_array().into_iter().flatten();
            items.filter_map(|item| item["_ldraw_"].as_array()).flatten().filter_map(|op| op["text"].as_str()).collect()
        };
        require_all(&drawn("objects").join("\n"), &[ODD_NAME, "int tea::brew<int>(int)", "count 1000"])?;
        ensure!(drawn("edges").contains(&"999"), "the loop's back edge has no count");
        Ok(())
    })
}
