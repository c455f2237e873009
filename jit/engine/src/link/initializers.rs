//! What runs before `main` and at exit, in the order that a linker would give it.

use object::elf::{SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_PREINIT_ARRAY};
use samovar_ir::{Hook, Symbol};

use super::Link;

const DEFAULT_PRIORITY: i64 = 65535;

/// When an initializer runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Start,
    Exit,
}

/// A constructor or destructor, or an array of their addresses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Initializer {
    pub symbol: Symbol,
    pub is_array: bool,
    phase: Phase,
    priority: i64,
}

impl Initializer {
    /// The name and type of the section that lists it in an executable.
    pub fn section(&self) -> (String, u32) {
        let (name, kind) = match self.phase {
            Phase::Start if self.priority < 0 => return (".preinit_array".into(), SHT_PREINIT_ARRAY),
            Phase::Start => (".init_array", SHT_INIT_ARRAY),
            Phase::Exit => (".fini_array", SHT_FINI_ARRAY),
        };
        (
            if self.priority < DEFAULT_PRIORITY { format!("{name}.{:05}", self.priority.max(0)) } else { name.into() },
            kind,
        )
    }
}

/// The phase and priority of the functions listed in a section of that name.
pub(super) fn classify_section(name: &str) -> Option<(Phase, i64)> {
    let (kind, number) = name.strip_prefix('.')?.split_once('.').unwrap_or((&name[1..], ""));
    let number: Option<i64> = number.parse().ok();
    // The older sections number their priorities the other way round.
    let reversed = number.map(|number| DEFAULT_PRIORITY.saturating_sub(number));
    let (phase, priority) = match kind {
        "preinit_array" => (Phase::Start, Some(-1)),
        "init_array" => (Phase::Start, number),
        "fini_array" => (Phase::Exit, number),
        "ctors" => (Phase::Start, reversed),
        "dtors" => (Phase::Exit, reversed),
        _ => return None,
    };
    Some((phase, priority.unwrap_or(DEFAULT_PRIORITY)))
}

impl Link {
    pub(super) fn add_hook(&mut self, phase: Phase, hook: Hook) {
        let symbol = self.unaliased(hook.function);
        self.initializers.push(Initializer { symbol, is_array: false, phase, priority: hook.priority.into() });
        match phase {
            Phase::Start => self.symbols.constructors.push(hook),
            Phase::Exit => self.symbols.destructors.push(hook),
        }
    }

    /// Records `symbol` if its section makes it an array of initializers.
    pub(super) fn note_initializer_array(&mut self, symbol: Symbol) {
        if let Some((phase, priority)) = self.symbols[symbol].section.as_deref().and_then(classify_section) {
            self.initializers.push(Initializer { symbol, is_array: true, phase, priority });
        }
    }

    pub(crate) fn initializer_count(&self) -> usize {
        self.initializers.len()
    }

    /// The initializers of `phase` from the `first` on, as a linker would lay them out. Those for exit run backwards.
    pub(crate) fn initializers(&self, phase: Phase, first: usize) -> Vec<Initializer> {
        let mut chosen: Vec<Initializer> =
            self.initializers[first..].iter().copied().filter(|it| it.phase == phase).collect();
        chosen.sort_by_key(|initializer| initializer.priority);
        chosen
    }
}
