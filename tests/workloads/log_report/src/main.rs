//! Analyses SCALE batches of a web server's log: `log_report SCALE`.
//!
//! Lines are picked apart with regular expressions, stored as JSON, read back and summarised.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LINES_PER_BATCH: u64 = 2000;

#[derive(Serialize, Deserialize)]
struct Request {
    client: String,
    method: String,
    route: String,
    query: BTreeMap<String, String>,
    status: u16,
    seconds: f64,
    detail: Value,
}

#[derive(Default, Serialize)]
struct RouteSummary {
    requests: u32,
    failures: u32,
    slowest: f64,
    tags: BTreeMap<String, u32>,
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len() as u64) as usize]
    }
}

fn write_batch(random: &mut Random) -> Result<String> {
    const TAGS: [&str; 5] = ["cached", "mobile", "retry", "café", "say \"hi\""];
    let mut log = String::new();
    for line in 0..LINES_PER_BATCH {
        if random.below(20) == 0 {
            writeln!(log, "# worker {} is alive", random.below(8))?;
            continue;
        }
        let method = random.pick(&["GET", "GET", "GET", "POST", "PUT", "DELETE"]);
        let (noun, part) = (random.pick(&["users", "orders", "items"]), random.pick(&["", "/history", "/tags"]));
        write!(log, "10.{}.{}.7 {method} /{noun}/{}{part}", random.below(4), random.below(256), random.below(99999))?;
        if random.below(3) == 0 {
            write!(log, "?page={}&sort={}", random.below(40), random.pick(&["name", "date", "price"]))?;
        }
        let status = random.pick(&["200", "200", "200", "204", "304", "404", "500"]);
        let detail = json!({ "line": line, "tags": [random.pick(&TAGS), random.pick(&TAGS)] });
        writeln!(log, " {status} {:.3}s {detail}", random.below(3000) as f64 / 1000.0)?;
    }
    Ok(log)
}

struct Parser {
    line: Regex,
    parameter: Regex,
    identifier: Regex,
}

impl Parser {
    fn new() -> Result<Self> {
        Ok(Self {
            line: Regex::new(r"(?m)^([0-9.]+) ([A-Z]+) (/[^ ?]*)(\S*) ([0-9]{3}) ([0-9.]+)s (\{.*\})$")?,
            parameter: Regex::new(r"[?&](\w+)=([^&]*)")?,
            identifier: Regex::new(r"/[0-9]+\b")?,
        })
    }

    fn parse(&self, log: &str) -> Result<Vec<Request>> {
        self.line.captures_iter(log).map(|line| self.request(line.extract().1)).collect()
    }

    fn request(&self, [client, method, path, query, status, seconds, detail]: [&str; 7]) -> Result<Request> {
        Ok(Request {
            client: client.to_owned(),
            method: method.to_lowercase(),
            route: self.identifier.replace_all(path, "/:id").into_owned(),
            query: self.parameter.captures_iter(query).map(|pair| (pair[1].to_owned(), pair[2].to_owned())).collect(),
            status: status.parse()?,
            seconds: seconds.parse()?,
            detail: serde_json::from_str(detail)?,
        })
    }
}

fn summarise(requests: &[Request]) -> BTreeMap<String, RouteSummary> {
    let mut routes = BTreeMap::<String, RouteSummary>::new();
    for request in requests {
        let summary = routes.entry(format!("{} {}", request.method, request.route)).or_default();
        summary.requests += 1;
        summary.failures += u32::from(request.status >= 400);
        summary.slowest = summary.slowest.max(request.seconds);
        for tag in request.detail["tags"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            *summary.tags.entry(tag.to_owned()).or_default() += 1;
        }
    }
    routes
}

fn main() -> Result<()> {
    let scale: u64 = std::env::args().nth(1).ok_or("usage: log_report SCALE")?.parse()?;
    let parser = Parser::new()?;
    let (mut random, mut count, mut hash) = (Random(1), 0, 0_u64);
    for _ in 0..scale {
        let stored = serde_json::to_string(&parser.parse(&write_batch(&mut random)?)?)?;
        let requests: Vec<Request> = serde_json::from_str(&stored)?;
        let report = serde_json::to_string_pretty(&summarise(&requests))?;
        count += requests.len();
        hash = report.bytes().fold(hash, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    }
    println!("{count} requests, {hash}");
    Ok(())
}
