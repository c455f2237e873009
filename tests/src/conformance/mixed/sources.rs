//! The files of one program, and which function goes into which.

use fastrand::Rng;

use super::routines::Writer;
use crate::toolchain::Level;

const ROUTINES: usize = 13;
/// How many of the routines `main` calls, and how often each.
const DRIVEN: usize = 6;
const ROUNDS: usize = 4000;
const HANDLERS: usize = 4;

#[derive(Hash)]
pub struct Sources {
    /// The declarations that all files share.
    pub header: String,
    pub files: Vec<File>,
}

#[derive(Hash)]
pub struct File {
    pub name: String,
    pub level: Level,
    pub flags: Vec<String>,
    /// The source, unless it is a fixture.
    pub text: Option<String>,
}

impl File {
    fn draw(number: usize, rng: &mut Rng) -> File {
        let is_cpp = number == 1 || number > 1 && rng.bool();
        let odds = [
            ("-ffast-math", 3),
            ("-fno-strict-aliasing", 6),
            ("-fno-pointer-tbaa", 2),
            ("-fno-inline", 8),
            if is_cpp { ("-fno-exceptions", 5) } else { ("-fexceptions", 2) },
        ];
        File {
            name: format!("part{number}.{}", if is_cpp { "cpp" } else { "c" }),
            // The first is always optimised, as only then do buffers share their stack.
            level: if number > 0 && rng.u8(..4) == 0 { Level::O0 } else { Level::O2 },
            flags: odds.into_iter().filter(|&(_, one_in)| rng.u8(..one_in) == 0).map(|(flag, _)| flag.into()).collect(),
            text: Some("#include \"program.h\"\n".to_owned()),
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|other| other == flag)
    }

    pub fn is_cpp(&self) -> bool {
        self.name.ends_with(".cpp")
    }

    pub fn can_throw(&self) -> bool {
        self.is_cpp() && !self.has("-fno-exceptions")
    }

    fn add(&mut self, definition: &str) {
        self.text.get_or_insert_default().extend(["\n", definition, "\n"]);
    }
}

impl Sources {
    pub fn generate(seed: u64) -> Sources {
        let mut rng = Rng::with_seed(seed);
        let mut files: Vec<File> = (0..rng.usize(3..=4)).map(|number| File::draw(number, &mut rng)).collect();
        let mut costs = Vec::new();
        for _ in 0..ROUTINES {
            let home = rng.usize(..files.len());
            let (definition, cost) = Writer::routine(&files[home], &costs, &mut rng);
            files[home].add(&definition);
            costs.push(cost);
        }
        for number in 0..HANDLERS {
            let home = rng.usize(..files.len());
            let definition = handler(number, files[home].level, &mut rng);
            files[home].add(&definition);
        }
        files[0].add(&walk(&mut rng));
        let level = Level::ALL[rng.usize(..2)];
        files.push(File { name: "main.cpp".to_owned(), level, flags: Vec::new(), text: None });
        rng.shuffle(&mut files);
        Sources { header: header(), files }
    }
}

fn header() -> String {
    let list =
        |numbers: std::ops::Range<usize>, name: fn(usize) -> String| numbers.map(name).collect::<Vec<_>>().join(", ");
    let routines = |first| list(first..ROUTINES, |number| format!("routine{number}"));
    format!(
        r#"#include "shared.h"
#define ROUNDS {ROUNDS}
#ifdef __cplusplus
extern "C" {{
#endif
Routine {};
Handler {};
word walk(word depth);
#ifdef __cplusplus
}}
#endif
static Routine *const routines[] = {{{}}};
static const struct Step steps[] = {{{}}};
"#,
        routines(0),
        list(0..HANDLERS, |number| format!("handler{number}")),
        routines(ROUTINES - DRIVEN),
        list(0..HANDLERS, |number| format!("{{handler{number}}}")),
    )
}

/// A handler that goes on to the next, directly or not. The last one starts the next round.
fn handler(number: usize, level: Level, rng: &mut Rng) -> String {
    let is_last = number + 1 == HANDLERS;
    let (next, step) = if is_last { (0, format!("step - {number}")) } else { (number + 1, "step + 1".to_owned()) };
    let ending = if is_last { "if (--rounds == 0) return sound(), x;" } else { "" };
    let mut onward = |x: String| {
        let callee = if rng.bool() { format!("handler{next}") } else { format!("({step})->run") };
        let must = if level == Level::O0 || rng.u8(..4) == 0 { "__attribute__((musttail)) " } else { "" };
        format!("{must}return {callee}({step}, {x}, rounds);")
    };
    let (rare, usual) = (onward(format!("x / 3 + {number}")), onward("x * 5 + rounds".to_owned()));
    format!(
        "word handler{number}(const struct Step *step, word x, word rounds) {{
  {ending}
  if (x % 7 == {number}) {rare}
  {usual}
}}"
    )
}

/// A recursive function with many large buffers, of which one at a time is alive.
fn walk(rng: &mut Rng) -> String {
    let count = rng.usize(10..16);
    let case = |number| {
        format!(
            "  case {number}: {{ char buffer[2048]; x = use(buffer, depth); x += walk(depth - 1) * {}; \
             x += use(buffer, x); break; }}\n",
            rng.u8(2..)
        )
    };
    let cases: String = (0..count).map(case).collect();
    format!(
        "word walk(word depth) {{
  word x = 0;
  if (depth == 0) return sound(), 1;
  switch (depth % {count}) {{
{cases}  }}
  return x;
}}"
    )
}
