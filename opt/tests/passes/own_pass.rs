use samovar_ir::{Block, Constant, Editor, Flags, InstData, Opcode, text};
use samovar_opt::testing::{Checker, Passes};
use samovar_opt::{Changed, Context, Pass, Pipeline, Run};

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

fn drop_declarations(func: &mut Editor, block: Block, _: &mut Context) -> Changed {
    let declarations: Vec<_> = func.insts(block).filter(|&inst| func[inst].opcode == Opcode::DeclareScope).collect();
    declarations.iter().for_each(|&inst| func.remove(inst));
    (!declarations.is_empty()).into()
}

#[test]
fn a_pass_may_not_take_a_scope_from_its_accesses() {
    let source = "function @f(%at: ptr) {\n scope [id 0:1]\n store %at, i8 0 [within (0:1)]\n return\n}\n";
    let pass = Pass { name: "drop-declarations", summary: "removes `scope`", run: Run::Block(drop_declarations) };
    let mut pipeline = Pipeline::new(vec![pass]);
    pipeline.verify_each = true;
    let (_, error) = pipeline.optimize_module(&mut text::parse(source).unwrap(), &mut ()).unwrap_err();
    assert!(error.to_string().ends_with("the scope 0:1 is used where it has not been declared"), "{error}");
}
