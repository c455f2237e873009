//! Pictures of a program: one self-contained HTML page about a profile, and control-flow graphs as DOT.
//!
//! The page is a fixed shell, the scripts in `page/`, and data as JSON. Nothing that comes from the program is ever
//! written as markup. `page/types.d.ts` describes the data from the scripts' side.

mod dot;
mod graphs;
mod history;
mod overview;
mod sources;

pub use dot::to_dot;
use samovar_ir::Module;
use samovar_jit::demangle;
use samovar_opt::Pipeline;
use samovar_profile::ProfileFile;
use serde::Serialize;

use history::History;
use overview::Overview;
pub use overview::Ranking;

/// The page's modules, each after those that it imports.
const SCRIPTS: [&str; 9] = [
    include_str!("page/dom.js"),
    include_str!("page/route.js"),
    include_str!("page/layout.js"),
    include_str!("page/graph.js"),
    include_str!("page/timeline.js"),
    include_str!("page/overview.js"),
    include_str!("page/code.js"),
    include_str!("page/function.js"),
    include_str!("page/main.js"),
];

/// The page about `module`, whose bodies carry the counts of `profile`.
///
/// The `top` hottest functions go through `pipeline`. Gives `None` if no function has counts.
pub fn to_html(
    title: &str,
    module: &Module,
    profile: &ProfileFile,
    ranking: &Ranking,
    pipeline: &Pipeline,
    top: usize,
) -> Option<String> {
    let hottest = &ranking.hottest;
    if hottest.is_empty() {
        return None;
    }
    let mut data = data_element("overview", &Overview::new(title, module, profile, ranking));
    let facts = pipeline.learn_facts(module);
    for (index, &(symbol, func)) in hottest.iter().take(top).enumerate() {
        data += &data_element(&format!("history-{index}"), &History::record(module, &facts, pipeline, symbol, func));
    }
    let (style, script) = (include_str!("page/style.css"), script());
    Some(format!(include_str!("page/shell.html"), style = style, data = data, script = script))
}

/// JSON that the page parses when it first needs it. Without a `<`, no text can end the element.
fn data_element(id: &str, data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).expect("the data has only names, numbers and lists").replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n")
}

/// The modules as one, in which they need no imports.
fn script() -> String {
    SCRIPTS.iter().flat_map(|text| text.split_inclusive('\n')).filter(|line| !line.starts_with("import ")).collect()
}

/// `count` as it is shown. Only what never ran is zero.
fn whole(count: f64) -> u64 {
    (count.round() as u64).max(u64::from(count > 0.0))
}

/// `text` with its symbols demangled, cut to `width` characters.
fn readable(text: &str, width: usize) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c);
    let words = text.split_inclusive(is_separator).map(|piece| {
        let word = piece.trim_end_matches(is_separator);
        demangle(word) + &piece[word.len()..]
    });
    let text: String = words.collect();
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
