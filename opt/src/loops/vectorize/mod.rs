//! Vectorisation: runs many iterations of an innermost counted loop at once, and leaves the rest to the loop itself.
//!
//! The steps are: read the [`body`] as straight-line code, find what is [`carried`], see how far its [`accesses`] can
//! be reordered, [`plan`] the vector operations, choose a width by their [`cost`], and [`emit`] the new loops. Until
//! the last step nothing changes. Floating-point results change only where `REASSOC` allows it.

mod accesses;
mod body;
mod carried;
mod cost;
mod emit;
mod lanes;
mod plan;

use samovar_ir::{Editor, FnFlags, Value};

use self::accesses::Accesses;
use self::body::Body;
use self::carried::{Lag, Reduction};
use self::plan::{NodeId, Plan, Planner};
use super::indvars::users_after;
use super::trips::Trips;
use super::visit::{Candidate, Edit, Verdict, Visit, require, visit_loops};
use crate::analysis::{Induction, Recurrence};
use crate::{Budget, Changed, Context};

/// Vectorises the hot innermost loops that gain from it.
pub fn vectorize_loops(func: &mut Editor, cx: &mut Context) -> Changed {
    if func.attrs.flags.intersects(FnFlags::NOIMPLICITFLOAT | FnFlags::STRICTFP) {
        return Changed::No;
    }
    let mut budget = Budget::for_growth(func, cx.limits.vector_growth);
    visit_loops(func, cx, Visit::HotInnermost, |func, lp, cx| vectorize(func, lp, &mut budget, cx))
}

fn vectorize(func: &mut Editor, lp: &Candidate, budget: &mut Budget, cx: &mut Context) -> Verdict {
    let vector_loop = VectorLoop::of(func, lp, cx)?;
    let schedule = cost::schedule(func, lp, &vector_loop, lp.expected_trips(func), cx.limits)?;
    lp.pay_for_copies(func, budget, schedule.size)?;
    let cost::Width { lanes, iterations } = schedule.widths[0];
    // The vector loop declares no scopes, and may do every iteration.
    func.keep_scopes_inside(lp.blocks());
    cx.applied(func, lp.header, format_args!("vectorised {iterations} iterations at a time, in {lanes} lanes"));
    emit::emit(func, lp, &vector_loop, &schedule);
    Ok(Edit::Graph)
}

/// Everything about a loop that is needed to run it in vectors of any width.
struct VectorLoop {
    trips: Trips,
    accesses: Accesses,
    plan: Plan,
    /// The parameters of the header and the values used after the loop that follow from the iteration's number.
    counters: Vec<(Value, Recurrence)>,
    /// Each reduction, with what it is after an iteration.
    reductions: Vec<(Reduction, NodeId)>,
    /// Each lag, with what is passed on for it.
    lags: Vec<(Lag, NodeId)>,
    /// The other values that are used after the loop.
    results: Vec<(Value, NodeId)>,
    /// The value of each of [`Accesses::stores`].
    stored: Vec<NodeId>,
}

impl VectorLoop {
    fn of(func: &Editor, lp: &Candidate, cx: &Context) -> Result<VectorLoop, &'static str> {
        require(lp.size(func) <= cx.limits.vector_body_size, "the loop is too large to vectorise")?;
        let trips = Trips::of(func, lp)?;
        require(lp.exits.len() == 1 + trips.sides.len(), "an exit depends on more than the iteration's number")?;
        let body = Body::of(func, lp)?;
        let mut induction = Induction::new(func, lp);
        let is_needed = |&value: &Value| {
            func.def_block(value) == Some(lp.header) && func.as_inst(value).is_none()
                || !users_after(func, lp, value).is_empty()
        };
        let (mut counters, mut others) = (Vec::new(), Vec::new());
        for value in lp.values(func).filter(is_needed) {
            match induction.recurrence(func, value) {
                Some(recurrence) => counters.push((value, recurrence)),
                None => others.push(value),
            }
        }
        let accesses = Accesses::of(func, lp, cx)?;
        let carried = carried::classify(func, lp, &body, &mut others)?;

        let mut planner = Planner::new(func, lp, &body, &accesses, &carried, induction);
        let stored = accesses.stores.iter().map(|group| planner.values(&group.values)).collect::<Result<_, _>>()?;
        let results = others.into_iter().map(|value| {
            require(func.ty(value).lanes().is_none(), "a vector is used after the loop")?;
            Ok((value, planner.values(&[value])?))
        });
        let results = results.collect::<Result<_, &str>>()?;
        let totals: Vec<NodeId> =
            carried.reductions.iter().map(|it| planner.values(&it.nexts)).collect::<Result<_, _>>()?;
        let lags =
            carried.lags.iter().map(|&lag| Ok((lag, planner.values(&[lag.next])?))).collect::<Result<_, &str>>()?;
        let (plan, reductions) = (planner.finish(), carried.reductions.into_iter().zip(totals).collect());
        Ok(VectorLoop { trips, accesses, plan, counters, reductions, lags, results, stored })
    }
}
