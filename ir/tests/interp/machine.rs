//! What can be read from a machine after a run.

use samovar_ir::analysis::check_flow;
use samovar_ir::interp::{Byte, Cause, Choice, Datum, Machine, NoHost, Options, Stop};
use samovar_ir::{Constant, Count, Module, Observed};

use super::module;

const LOOP: &str = "
    function @odd() {
      return
    }
    function @even() {
      return
    }
    function @f(%n: i32) {
      jump again(0)
    again(%i: i32):
      %is_odd: i1 = trunc %i
      %callee = select %is_odd, @odd, @even
      call %callee()
      %next = add %i, 1
      %goes_on = icmp ult %next, %n
      branch %goes_on, again(%next), out
    out:
      return
    }";

fn run<'m>(module: &'m Module, options: Options, args: &[Datum]) -> (Machine<'m>, Result<Datum, Stop>) {
    let mut machine = Machine::new(module, options).unwrap();
    let result = machine.call(&mut NoHost, module.lookup("f").unwrap(), args);
    (machine, result)
}

#[test]
fn counts_are_written_onto_the_module() {
    let mut module = module(LOOP);
    let [f, odd, even] = ["f", "odd", "even"].map(|name| module.lookup(name).unwrap());
    let counts = run(&module, Options { count: true, ..Options::default() }, &[Datum::word(5)]).0.counts().clone();
    counts.apply(&mut module);
    let func = module.function(f).unwrap();
    assert_eq!(func.blocks().map(|block| func.count(block)).collect::<Vec<_>>(), [1.0, 5.0, 1.0].map(Count::measured));
    assert_eq!(func.edges().map(|edge| counts.edge(f, edge)).collect::<Vec<_>>(), [1, 4, 1]);
    check_flow(func, 1e-12).unwrap();
    let observed = func.all_insts().find_map(|inst| func[inst].observed.as_deref());
    assert_eq!(
        observed,
        Some(&Observed::Values(vec![(Constant::Address(even, 0), 0.6), (Constant::Address(odd, 0), 0.4)]))
    );
}

#[test]
fn counts_outlast_the_fuel() {
    let module = module(LOOP);
    let (machine, result) =
        run(&module, Options { count: true, fuel: Some(1 + 7 * 10), ..Options::default() }, &[Datum::word(99)]);
    assert!(matches!(result, Err(Stop::Fault(fault)) if fault.cause == Cause::OutOfFuel));
    let f = module.lookup("f").unwrap();
    let blocks = module.function(f).unwrap().blocks();
    assert_eq!(blocks.map(|block| machine.counts().block(f, block)).collect::<Vec<_>>(), [1, 11, 0]);
}

#[test]
fn variables_keep_undef_and_poison() {
    let module =
        module("variable @v [size 3] {}\nfunction @f() {\nstore @v, <3 x i8> (7, undef, poison) [align 1]\nreturn\n}");
    let (machine, _) = run(&module, Options::default(), &[]);
    let bytes = machine.contents(module.lookup("v").unwrap());
    assert_eq!((bytes[0], bytes[1], bytes[2].poison), (Byte::new(7), Byte::UNDEF, 0xff));
    let values = [Datum::word(7), Datum::undef(samovar_ir::Type::I8), Datum::Poison];
    for (a, b) in (0..3).flat_map(|a| (0..3).map(move |b| (a, b))) {
        assert_eq!((bytes[a].refines(bytes[b]), values[a].refines(&values[b])), (a <= b, a <= b));
    }
    assert!(!Byte::new(6).refines(bytes[0]) && !Datum::word(6).refines(&values[0]));
}

#[test]
fn choices_are_reported_and_follow_the_seed() {
    for (ty, inst, choice) in [
        ("i32", "freeze poison", Choice::FREEZE),
        ("i32", "select i1 undef, 1, 2", Choice::UNDEF),
        ("f64", "fdiv 0.0, 0.0", Choice::FLOAT),
        ("i1", "icmp ult @a, @b", Choice::ADDRESS),
        ("i64", "ptrtoint @a", Choice::ADDRESS),
        ("i32", "freeze 3", Choice::empty()),
        ("i1", "icmp eq @a, @b", Choice::empty()),
        ("i1", "icmp eq @a + 4, null", Choice::empty()),
        ("i1", "icmp ult @a, @a + 4", Choice::empty()),
    ] {
        let function = format!("function @f() -> {ty} {{\n%r: {ty} = {inst}\nreturn %r\n}}");
        let module = module(&format!("variable @a [size 4] {{}}\nvariable @b [size 4] {{}}\n{function}"));
        let runs: Vec<_> = (0..16).map(|seed| run(&module, Options { seed, ..Options::default() }, &[])).collect();
        assert!(runs.iter().all(|(machine, _)| machine.choices() == choice), "{inst}");
        assert_eq!(runs.iter().all(|(_, result)| *result == runs[0].1), choice.is_empty(), "{inst}");
    }
}
