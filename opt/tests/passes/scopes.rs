//! The driver's check of alias scopes.

use samovar_ir::{Block, Editor, Opcode, text};
use samovar_opt::{Changed, Context, Pass, Pipeline, Run};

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
