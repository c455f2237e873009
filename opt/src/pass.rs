//! What a pass is.

use std::ops::{BitOr, BitOrAssign};

use samovar_ir::analysis::Loop;
use samovar_ir::{Block, Editor};

use crate::{Context, Facts, Program};

/// A named transform.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// The name by which it is chosen or switched off.
    pub name: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// The function that does it.
    pub run: Run,
}

/// What a pass is given to work on.
///
/// It starts on a function with no unreachable blocks and with balanced counts, and may leave it without either.
#[derive(Clone, Copy, Debug)]
pub enum Run {
    /// The whole program, to learn facts that later passes use.
    Module(fn(&dyn Program, &mut Facts)),
    /// A function, together with those that it calls.
    CallGraph(fn(&mut Editor, &mut Context) -> Changed),
    /// A function.
    Function(fn(&mut Editor, &mut Context) -> Changed),
    /// Each loop of [`Editor::loops`] that was there at the start, inner ones first.
    Loop(fn(&mut Editor, Loop, &mut Context) -> Changed),
    /// Each block that was there at the start, in reverse postorder.
    Block(fn(&mut Editor, Block, &mut Context) -> Changed),
}

/// Whether a pass changed anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    /// It did not.
    #[default]
    No,
    /// It did.
    Yes,
}

impl From<bool> for Changed {
    fn from(changed: bool) -> Changed {
        if changed { Changed::Yes } else { Changed::No }
    }
}

impl BitOr for Changed {
    type Output = Changed;

    fn bitor(self, other: Changed) -> Changed {
        self.max(other)
    }
}

impl BitOrAssign for Changed {
    fn bitor_assign(&mut self, other: Changed) {
        *self = *self | other;
    }
}
