//! Skips the division in `x % n` when `x` is already below `n`, as the index of a ring buffer nearly always is.

use samovar_ir::{Editor, Inst, IntCond, Opcode, Target};
use samovar_opt::{Changed, Context, Pass, Run};

pub const PASS: Pass = Pass {
    name: "skip-remainders",
    summary: "tests before it divides in hot loops",
    run: Run::Function(skip_remainders),
};

/// The odds of skipping a division. No counter has seen the new branch, so this is the pass's own guess.
const ODDS: f64 = 9.0;

fn skip_remainders(func: &mut Editor, cx: &mut Context) -> Changed {
    let (loops, calls) = (func.loops(), func.count(func.entry()).value);
    let hot = func.blocks().filter(|&block| loops.innermost(block).is_some() && func.count(block).value > calls);
    let remainders: Vec<Inst> = hot.flat_map(|block| func.insts(block)).filter(|&inst| is_slow(func, inst)).collect();
    for &remainder in &remainders {
        cx.applied(func, func.block_of(remainder), format_args!("put a test in front of a remainder"));
        guard(func, remainder);
    }
    (!remainders.is_empty()).into()
}

/// A remainder by a constant needs no division in any case.
fn is_slow(func: &Editor, inst: Inst) -> bool {
    let data = &func[inst];
    data.opcode == Opcode::URem && data.ty.is_int() && func.as_constant(data.args[1]).is_none()
}

fn guard(func: &mut Editor, remainder: Inst) {
    let (head, x, n) = (func.block_of(remainder), func[remainder].args[0], func[remainder].args[1]);
    let (rest, slow) = (func.split_block(remainder), func.add_block_after(head));
    // The remainder of poison is only poison, but a branch on it would be undefined behaviour.
    let x = func.at_end(head).op(Opcode::Freeze, &[x]);
    let is_below = func.at_end(head).icmp(IntCond::Ult, x, n);
    // The weights share out the count of `head`, and the other counts follow.
    func.at_end(head).branch(is_below, Target::new(rest, &[x]).with_weight(ODDS), slow.into());
    let reduced = func.at_end(slow).op(Opcode::URem, &[x, n]);
    func.at_end(slow).jump(Target::new(rest, &[reduced]));
    let result = func.add_param(rest, func.ty(x));
    func.replace(remainder, result);
}

#[test]
fn keeps_behaviour_and_counts() {
    let stats = samovar_opt::testing::Checker::new(500).assert(&samovar_opt::testing::Passes::from(PASS));
    assert!(stats.changed >= 5, "the pass found too little work: {stats}");
}
