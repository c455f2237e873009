//! What comes before and after the passes: cutting a continuation out of a body, and generating its code.

use samovar_ir::{Editor, Function};
use samovar_opt::{Exits, Limits, Optimized, outline_unseen};

use super::version_table::lower_exits;
use super::{Compiled, Context, FirstTier, Job, Plan, Role, Word, generate};
use crate::Result;
use crate::link::{Link, ONWARD, REGIONS, SUCCESSOR};

/// The rest of `body` from the loop entry `index` on. If it `asks_for_successor`, it does so each time round.
pub(crate) fn continuation(
    link: &Link,
    body: &Function,
    plan: &Plan,
    index: usize,
    asks_for_successor: bool,
) -> Function {
    let successor = asks_for_successor.then(|| link.reserved(SUCCESSOR));
    plan.entries.continuation(body, index, Exits { successor, onward: Some(link.reserved(ONWARD)) })
}

/// Generates the code of `job` from what the passes gave, and says whether a running frame can be called out of it.
///
/// If it is `watched`, its cold paths show when they become hot, and so can be outlined within those limits.
pub(crate) fn optimized_code(
    cx: &Context,
    job: Job,
    Optimized { function, inlined, .. }: Optimized,
    watched: Option<&Limits>,
) -> Result<(Compiled, bool)> {
    let (mut func, mut first_tier) = (Editor::new(function), FirstTier::default());
    let has_successor = lower_exits(cx.link, &mut func);
    let unseen = watched.map(|limits| {
        samovar_profile::count_cold_work(&mut func, &Word::ColdWork.place(cx.link));
        outline_unseen(&mut func, cx.link.reserved(REGIONS), limits)
    });
    let mut regions = Vec::new();
    for (index, region) in unseen.into_iter().flatten().enumerate() {
        let (key, region) = ((job.symbol(), Role::Unseen(index)), Editor::new(region));
        regions.push(generate::quickly(cx, &mut first_tier, key, region, &Default::default(), |_| ())?.0);
    }
    let (size, inlined) = (func.size(), inlined.iter().map(|callee| callee.as_u32()).collect());
    let code = generate::with_llvm_alone(cx, (job.symbol(), job.into()), func)?;
    Ok((Compiled { code, regions, size, inlined }, has_successor))
}
