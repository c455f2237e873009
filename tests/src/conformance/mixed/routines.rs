//! The functions that do a program's work. All have one signature, and each calls only earlier ones.

use fastrand::Rng;

use super::sources::File;

/// Roughly the most statements that one call may run.
const MOST_COST: usize = 600;
const MOST_DEPTH: usize = 3;

fn leaf(statements: &str) -> String {
    format!("{{\n  word i = x;\n  {statements}\n  return x;\n}}")
}

/// Writes one routine.
pub struct Writer<'a> {
    file: &'a File,
    /// The cost of each earlier routine.
    callees: &'a [usize],
    rng: &'a mut Rng,
    depth: usize,
    /// How often the present statement runs in one call.
    repeats: usize,
    cost: usize,
}

impl Writer<'_> {
    /// The next routine, for `file`, and its cost.
    pub fn routine(file: &File, callees: &[usize], rng: &mut Rng) -> (String, usize) {
        let mut writer = Writer { file, callees, rng, depth: 0, repeats: 1, cost: 0 };
        let (number, mut pointer) = (callees.len(), "word *");
        // The first are small enough to be inlined into other files, and each is about one promise.
        let body = match number {
            0 | 1 => {
                pointer = "word *__restrict ";
                leaf(&writer.restricted())
            }
            2 => leaf("s->count += x; s->total ^= x;"),
            3 => leaf(&writer.floats()),
            4 => leaf(&writer.throw()),
            5 => leaf("x += routine4(a, b, s, x);"),
            _ => {
                let hot = writer.repetition();
                writer.block("word i = x;", &format!("{hot}\n  return x;"))
            }
        };
        (format!("word routine{number}({pointer}a, {pointer}b, struct State *s, word x) {body}"), writer.cost.max(1))
    }

    /// Accesses for which `restrict` holds in each call, although the arrays may be the same.
    fn restricted(&mut self) -> String {
        let (period, at) = (1 << self.rng.u8(1..8), self.rng.usize(..4));
        match self.rng.u8(..4) {
            // Each call uses only one of the two, and most use neither.
            0 | 1 => format!(
                "if (s->limits[0] > 100 || s->limits[1] > 100) __builtin_trap();
  word y = x + (s->limits[0] * s->limits[1] ^ 5);
  if (x % {period} == 0) {{ if (x & {period}) a[{at}] = x; else y += b[{at}] * 3; }}
  x = y;"
            ),
            // One call writes what the next reads.
            2 => "a[x & 1] = x; x += b[~x & 1];".to_owned(),
            _ => {
                self.cost += 12;
                "for (word k = 0; k < 12; k++) a[2 * k + (x & 1)] += b[2 * k + (~x & 1)] ^ x;".to_owned()
            }
        }
    }

    /// Some statements between `first` and `last`, in braces.
    fn block(&mut self, first: &str, last: &str) -> String {
        let (indent, count) = ("  ".repeat(self.depth), self.rng.usize(1..=4 - self.depth.min(2)));
        self.depth += 1;
        let mut lines = vec![first.to_owned()];
        lines.extend((0..count).map(|_| self.statement()));
        lines.push(last.to_owned());
        self.depth -= 1;
        let lines = lines.iter().filter(|line| !line.is_empty());
        format!("{{\n{}{indent}}}", lines.map(|line| format!("{indent}  {line}\n")).collect::<String>())
    }

    fn statement(&mut self) -> String {
        self.cost += self.repeats;
        match self.rng.u8(if self.depth < MOST_DEPTH { 0..20 } else { 0..11 }) {
            0 => format!("x = x * 3 + {};", self.value()),
            1 => format!("{} {} {};", self.element(), self.pick(&["=", "+=", "^="]), self.value()),
            2..5 => self.call(),
            5 | 6 => self.around_call(),
            7 => format!("{} += {};", self.pick(&["s->count", "s->total", "*s->pointer"]), self.value()),
            8 => self.floats(),
            9 if self.file.has("-fno-strict-aliasing") => {
                format!("((unsigned *)a)[{}] += x; ((unsigned short *)&s->count)[1] ^= i;", self.rng.u8(..8))
            }
            9 | 10 => self.throw(),
            11..15 => self.repetition(),
            15 => {
                let (value, period) = (self.value(), self.pick(&[2, 3, 64, 1000]));
                format!("if ({value} % {period} == 1) {} else {}", self.block("", ""), self.block("", ""))
            }
            16 | 17 if self.file.can_throw() => {
                format!("try {} catch (word thrown) {}", self.block("", ""), self.block("x ^= thrown;", ""))
            }
            16..19 => {
                self.cost += 8 * self.repeats;
                let guard = if self.file.is_cpp() {
                    "Scope scope"
                } else {
                    "__attribute__((cleanup(tidy))) struct Guard guard"
                };
                self.block(&format!("{guard} = {{a, x}};"), "")
            }
            _ => {
                self.cost += 32 * self.repeats;
                let len = self.pick(&["LEN", "LEN + (x & 3)"]);
                let first =
                    format!("word copy[{len}]; for (int k = 0; k < LEN; k++) copy[k] = b[k] + x; word *b = copy;");
                self.block(&first, "x += b[x % LEN];")
            }
        }
    }

    fn throw(&mut self) -> String {
        let period = self.pick(&[499, 1009, 4001]) * self.repeats;
        format!("if ((x + i) % {period} == 17) {}(x);", if self.file.can_throw() { "throw" } else { "fail" })
    }

    /// A loop around a call, and perhaps more.
    fn repetition(&mut self) -> String {
        let trips = self.pick(&[3, 20, 70, 70]).min(MOST_COST.saturating_sub(self.cost) / self.repeats / 4).max(1);
        let end = if self.rng.bool() { trips.to_string() } else { format!("{trips} - (x & 1)") };
        self.repeats *= trips;
        let mut call = if self.rng.bool() { self.call() } else { self.around_call() };
        if self.file.can_throw() && self.rng.bool() {
            call = format!("try {{ {call} }} catch (word thrown) {{ x -= thrown; }}");
        }
        let body = if self.rng.bool() { self.block("", &call) } else { format!("{{ {call} }}") };
        self.repeats /= trips;
        format!("for (word i = 0, end = {end}; i < end; i++) {body}")
    }

    fn call(&mut self) -> String {
        let is_cheap = |&number: &usize| self.cost + self.callees[number] * self.repeats <= MOST_COST;
        let cheap: Vec<usize> = (0..self.callees.len()).filter(is_cheap).collect();
        if cheap.is_empty() {
            return "x += i;".to_owned();
        }
        let (usual, rare) = (self.pick(&cheap), self.pick(&cheap));
        self.cost += self.callees[usual] * self.repeats;
        let callee = if self.rng.u8(..5) == 0 {
            format!("(x % 50 ? routine{usual} : routine{rare})")
        } else {
            format!("routine{usual}")
        };
        format!("x += {callee}({}, s, {});", self.pick(&["a, b", "a, b", "b, a", "a, a"]), self.pick(&["i", "i", "x"]))
    }

    /// A write before a call and a read after it, which the callee may come between.
    fn around_call(&mut self) -> String {
        let place = self.pick(&["s->count", "s->count", "s->total", "a[0]", "b[1]"]);
        format!("{place} = i; {} x += {place};", self.call())
    }

    /// Sums that are exact in any order, or else questions to which fast math gives wrong answers.
    fn floats(&mut self) -> String {
        if self.file.has("-ffast-math") {
            self.cost += 16 * self.repeats;
            return "{ double sum = 0; for (int k = 0; k < 16; k++) sum += (a[k] & 255) * 0.5; x += (word)sum; }"
                .to_owned();
        }
        let question = self.pick(&[
            "__builtin_isnan(u)",
            "__builtin_isinf(u)",
            "u == v",
            "!(u < v)",
            "(u + v) - v == u",
            "1 / (u + 0.0) > 0",
            "u * 0 == 0",
            "(u < v ? u : v) == u",
        ]);
        format!("{{ double u = s->awkward[i & 7], v = s->awkward[x >> 3 & 7]; x += {question}; }}")
    }

    fn element(&mut self) -> String {
        format!("{}[{}]", self.pick(&["a", "b"]), self.pick(&["0", "1", "2", "i % LEN", "i % LEN", "x % LEN"]))
    }

    fn value(&mut self) -> String {
        let left = if self.rng.bool() { self.element() } else { self.pick(&["x", "s->count", "s->total"]).to_owned() };
        format!("({left} {})", self.pick(&["+ i", "^ x", ">> 3", "* 9", "/ (i | 1)", "- 1"]))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }
}
