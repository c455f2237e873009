//! A profile file as tables for people.

use std::cmp::Reverse;

use super::ProfileFile;
use super::record::CallRecord;

/// The most targets that are shown for one call.
const TARGETS: usize = 4;

impl ProfileFile {
    /// The hottest functions, loops and indirect calls, at most `limit` of each. `readable` demangles a symbol.
    pub fn summary(&self, limit: usize, readable: impl Fn(&str) -> String) -> String {
        let records = self.functions.iter().flat_map(|(name, versions)| versions.values().map(move |it| (name, it)));
        let total = records.clone().map(|(_, record)| record.instructions).fold(0, u64::saturating_add);
        let (mut functions, mut loops, mut calls) = (Vec::new(), Vec::new(), Vec::new());
        for (name, record) in records {
            let (name, share) = (readable(name), percent(record.instructions, total));
            let note = if record.sampled { " (sampled)" } else { "" };
            functions.push((record.instructions, format!("{share:>7} {:>12}  {name}{note}", record.entries)));
            for (block, lp) in &record.loops {
                let (trips, at) = (lp.iterations as f64 / lp.entries.max(1) as f64, at(&lp.source));
                loops.push((lp.iterations, format!("{trips:>20.1}  {name}, block b{block}{at}")));
            }
            for call in record.calls.values() {
                calls.push((call.count, format!(" {name}{}: {}", at(&call.source), targets(call, &readable))));
            }
        }
        let head =
            format!("{} functions ran {total} instructions; {} tiering events\n", functions.len(), self.events.len());
        head + &table("instructions", "  share        calls  function", functions, limit)
            + &table("iterations", "         trips/entry  loop", loops, limit)
            + &table("indirect calls", " caller: targets", calls, limit)
    }
}

fn table(counted: &str, columns: &str, mut rows: Vec<(u64, String)>, limit: usize) -> String {
    rows.sort_by_key(|&(count, _)| Reverse(count));
    let lines: String = rows.iter().take(limit).map(|(count, rest)| format!("{count:>16} {rest}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{counted:>16} {columns}\n{lines}") }
}

fn targets(call: &CallRecord, readable: impl Fn(&str) -> String) -> String {
    let mut targets: Vec<_> = call.targets.iter().collect();
    targets.sort_by_key(|&(_, count)| Reverse(count));
    let shown =
        targets.iter().take(TARGETS).map(|&(name, &n)| format!("{} {}", readable(name), percent(n, call.count)));
    if targets.is_empty() { "outside the program".into() } else { shown.collect::<Vec<_>>().join(", ") }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn at(source: &Option<String>) -> String {
    source.iter().map(|source| format!(" at {source}")).collect()
}
