use samovar_ir::{Block, Constant, Editor, Flags, InstData, Opcode};
use samovar_opt::testing::{Checker, Passes};
use samovar_opt::{Changed, Context, Pass, Run};

/// Turns `x - c` into `x + -c`.
fn subtract_by_adding(func: &mut Editor, block: Block, _: &mut Context) -> Changed {
    let mut changed = Changed::No;
    for inst in func.insts(block).collect::<Vec<_>>() {
        let data = func[inst].clone();
        if data.opcode == Opcode::Sub
            && let Some(amount) = func.as_constant(data.args[1]).and_then(Constant::signed)
        {
            let opposite = func.int(data.ty, amount.wrapping_neg());
            let sum = InstData::new(Opcode::Add, data.ty, &[data.args[0], opposite]);
            func.rewrite(inst, sum.with_flags(Flags::empty()));
            changed = Changed::Yes;
        }
    }
    changed
}

const PASS: Pass = Pass {
    name: "subtract-by-adding",
    summary: "adds the opposite of a constant",
    run: Run::Block(subtract_by_adding),
};

#[test]
fn subtracting_by_adding_is_correct() {
    let stats = Checker::new(500).assert(&Passes::from(PASS));
    assert!(stats.changed * 10 > stats.cases, "{stats}");
}
