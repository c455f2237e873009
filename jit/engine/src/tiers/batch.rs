//! Compiling baseline code before it is called, with small functions sharing an object.
//!
//! Making and linking an object costs as much as compiling a hundred instructions, and most functions have fewer.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use samovar_ir::{Callee, Editor, Inst, Symbol};
use serde::{Deserialize, Serialize};

use super::baseline::can_optimize;
use super::{Baseline, Compilers, Role};
use crate::image::COUNTERS;
use crate::monitor::Guess;
use crate::runtime::Runtime;
use crate::{Event, EventKind, Link, Result, lock};

/// The size of the largest function that joins others. They would have to wait too long for a larger one.
const LARGEST_MEMBER: usize = 150;
/// The size at which a batch is full.
const FULL: usize = 400;

/// The baseline code of several functions. It is all that the cache keeps of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub members: Vec<u32>,
    #[serde(with = "serde_bytes")]
    pub object: Vec<u8>,
}

/// A baseline that has no code yet, with a copy of its canonical body.
pub(super) type Member = (Arc<Baseline>, Editor);

impl Runtime {
    /// Compiles the likeliest callee if it has at least the chance `least`, and says whether there was one.
    pub fn compile_likeliest(&self, least: f64, compilers: &mut Compilers) -> bool {
        let Some(guess) = self.next_guess(least, true) else { return false };
        // A function that cannot be compiled is an error only when it is called.
        let _ = self.add_guess(guess, Vec::new(), least, compilers);
        true
    }

    /// Gives code to `members`, whose claims are held, and to small callees that have at least the chance `least`.
    ///
    /// An error may be due to any of them, and leaves them all without code.
    pub(super) fn fill_batch(&self, members: Vec<Member>, least: f64, compilers: &mut Compilers) -> Result<()> {
        let has_room =
            members.len() < COUNTERS.len() && members.iter().map(|(_, func)| func.size()).sum::<usize>() < FULL;
        // An address map covers one function, and assembly may define names or change sections.
        let can_share = !self.wants_address_map(false) && members.iter().all(|(_, func)| is_sociable(func));
        match (has_room && can_share).then(|| self.next_guess(least, false)).flatten() {
            Some(guess) => self.add_guess(guess, members, least, compilers),
            None => self.compile_batch(members, compilers),
        }
    }

    /// The claim on `guess` lasts until the batch is compiled, which is why this and `fill_batch` call each other.
    fn add_guess(&self, guess: Guess, mut members: Vec<Member>, least: f64, compilers: &mut Compilers) -> Result<()> {
        let claim = self.claim(guess.symbol);
        let held = claim.try_lock();
        match held.is_ok().then(|| self.prepare_guess(guess, members.is_empty())) {
            Some(Ok(Some(member))) => members.push(member),
            _ => {
                drop(held);
                return self.compile_batch(members, compilers);
            }
        }
        self.fill_batch(members, least, compilers)
    }

    /// `None` if `guess` has a baseline already, needs more than baseline code, or is not to join others.
    fn prepare_guess(&self, guess: Guess, is_first: bool) -> Result<Option<Member>> {
        let (link, symbol) = (self.link(), guess.symbol);
        if self.image().target(symbol).is_some() || self.baseline(&link, symbol)?.is_some() {
            return Ok(None);
        }
        let func = self.first_editable(&link, symbol)?;
        if !is_first && (func.size() > LARGEST_MEMBER || !is_sociable(&func)) {
            self.put_aside(symbol, func);
            self.put_back(guess);
            return Ok(None);
        }
        let baseline = self.new_baseline(&link, symbol, &func)?;
        self.guess_from_guess(guess, &baseline, &func);
        Ok((!baseline.plan().entries.needs_one_version()).then_some((baseline, func)))
    }

    fn compile_batch(&self, mut members: Vec<Member>, compilers: &mut Compilers) -> Result<()> {
        let (link, started) = (self.link(), Instant::now());
        if members.len() < 2 {
            let Some((baseline, func)) = members.pop() else { return Ok(()) };
            let code = self.baseline_code(&link, &baseline, Some(func), compilers)?;
            return self.image().redirect(&link, baseline.symbol, code);
        }
        let (baselines, bodies): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let symbols: Vec<Symbol> = baselines.iter().map(|baseline| baseline.symbol).collect();
        let instrument =
            |((baseline, func), table): ((&Arc<Baseline>, _), _)| self.instrumented(&link, baseline, func, table, None);
        let bodies: Vec<Editor> = baselines.iter().zip(bodies).zip(COUNTERS).map(instrument).collect();
        let sizes: Vec<usize> = bodies.iter().map(|func| func.size()).collect();
        let (object, _) = self.generate(&link, &symbols, Role::Baseline, bodies, compilers)?;
        let batch = Batch { members: symbols.iter().map(|symbol| symbol.as_u32()).collect(), object };
        let lengths = self.link_batch(&link, &baselines, batch.object.clone())?;
        self.memorize(|memory| {
            baselines.iter().for_each(|baseline| memory.remember_layout(baseline.symbol, baseline.layout));
            memory.remember_batch(batch);
        });
        let share = started.elapsed() / symbols.len() as u32;
        for ((baseline, instructions), code_bytes) in baselines.iter().zip(sizes).zip(lengths) {
            self.image().redirect(&link, baseline.symbol, baseline.code.load(Ordering::Acquire))?;
            let event = Event::new(EventKind::Baseline, &link.symbols()[baseline.symbol].name);
            self.record(Event { instructions, code_bytes, codegen_took: share, ..event }, Instant::now() - share);
        }
        Ok(())
    }

    /// Links the cached batch that holds the baseline code of `symbol`, if there is one.
    pub(super) fn restore_batch(&self, link: &Link, symbol: Symbol) -> Option<()> {
        let Batch { members, object } = self.recollect(|memory| memory.batch(symbol).cloned())?;
        let baseline = |member| self.baseline(link, Symbol::from_u32(member)).ok()?;
        let baselines: Vec<_> = members.into_iter().map(baseline).collect::<Option<_>>()?;
        self.link_batch(link, &baselines, object).ok()?;
        lock(&self.stats).cached_functions += baselines.len() as u64;
        Some(())
    }

    /// Gives each of `baselines` its code in `object`, and gives the lengths of that.
    fn link_batch(&self, link: &Link, baselines: &[Arc<Baseline>], object: Vec<u8>) -> Result<Vec<usize>> {
        let (symbols, tables): (Vec<_>, Vec<_>) = baselines.iter().map(|it| (it.symbol, it.table.address())).unzip();
        let pieces = self.link_object(link, &symbols, Role::Baseline, object, &tables, 0)?;
        baselines.iter().zip(&pieces).for_each(|(baseline, piece)| baseline.code.store(piece.start, Ordering::Release));
        Ok(pieces.iter().map(|piece| piece.len()).collect())
    }
}

fn is_sociable(func: &Editor) -> bool {
    let is_assembly = |inst: Inst| func[inst].call().is_some_and(|call| matches!(call.callee, Callee::Asm(_)));
    can_optimize(func) && !func.all_insts().any(is_assembly)
}
