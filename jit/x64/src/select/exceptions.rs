//! Unwind edges, and the tables of actions and types that tell the personality which exceptions take them.

use gimli::leb128::write::Leb128;
use samovar_ir::{Clause, Constant, Edge, Handlers, Symbol, Value};

use super::{Outcome, Selector, unsupported};
use crate::machine::{Landing, Operand};

/// How many of the latest lists of clauses are looked through for one that is the same.
const REMEMBERED: usize = 16;

/// The lists of clauses so far, each with its first action.
pub type Actions<'a> = Vec<(&'a Handlers, u32)>;

impl<'a> Selector<'a> {
    /// Adds the exit for an unwind edge.
    pub(super) fn landing(&mut self, edge: Edge, handlers: &'a Handlers) -> Outcome<Landing> {
        if self.body.exceptions.personality.is_none() {
            let Some(personality) = self.func.personality else { return unsupported("it has no personality") };
            self.body.exceptions.personality = Some(self.pool_pointers(&[Constant::Address(personality, 0)]));
        }
        let place = self.scratch();
        let exception = [self.at(place), self.at(place.plus(8))];
        let exception = self.group(&exception);
        Ok(Landing { exit: self.exit(edge, exception), action: self.first_action(handlers), place: place.offset })
    }

    fn first_action(&mut self, handlers: &'a Handlers) -> u32 {
        if handlers.clauses.is_empty() {
            return 0;
        } else if let Some(&(_, known)) =
            self.exceptions.iter().rev().take(REMEMBERED).find(|(old, _)| *old == handlers)
        {
            return known;
        }
        let mut filters: Vec<i64> = handlers.clauses.iter().map(|clause| self.filter(clause)).collect();
        filters.extend(handlers.cleanup.then_some(0));
        let actions = &mut self.body.exceptions.actions;
        let first = actions.len() as u32 + 1;
        for (index, &filter) in filters.iter().enumerate() {
            // Each record ends with the distance from there to the next, or with zero.
            actions.extend(Leb128::signed(filter).bytes());
            actions.push(u8::from(index + 1 < filters.len()));
        }
        self.exceptions.push((handlers, first));
        first
    }

    /// The number by which an action names a clause, and which is the selector if that matches.
    fn filter(&mut self, clause: &Clause) -> i64 {
        let infos = match clause {
            Clause::Catch(info) => return self.selector(*info).into(),
            Clause::Filter(infos) => infos,
        };
        let start = self.body.exceptions.filters.len();
        for &info in infos {
            let selector = self.selector(Some(info));
            self.body.exceptions.filters.extend(Leb128::unsigned(selector as u64).bytes());
        }
        self.body.exceptions.filters.push(0);
        -1 - start as i64
    }

    fn selector(&mut self, info: Option<Symbol>) -> i32 {
        let known = self.body.exceptions.types.iter().position(|entry| entry.map(|(symbol, _)| symbol) == info);
        let index = known.unwrap_or_else(|| {
            let entry = info.map(|symbol| (symbol, self.pool_pointers(&[Constant::Address(symbol, 0)])));
            self.body.exceptions.types.push(entry);
            self.body.exceptions.types.len() - 1
        });
        index as i32 + 1
    }

    pub(super) fn type_id(&mut self, info: Value) -> Outcome<Operand> {
        match self.func.as_constant(info) {
            Some(&Constant::Address(symbol, 0)) => Ok(Operand::Imm(self.selector(Some(symbol)))),
            Some(null) if null.is_zero() => Ok(Operand::Imm(self.selector(None))),
            _ => unsupported("it asks for the selector of what is not a type info"),
        }
    }
}
