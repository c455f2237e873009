//! Generated programs mean the same after a round trip through LLVM's IR, and when LLVM compiles them.

use std::cell::RefCell;

use samovar_ir::interp::{Choice, Datum, External, Host, Machine, Options, Stop};
use samovar_ir::testing::{Case, Checker};
use samovar_ir::{
    Align, Builder, CallInfo, Constant, Declaration, Definition, Detail, Editor, EntityRef, FloatCond, Function,
    InstData, Intern, Linkage, Module, Opcode, Signature, Symbol, SymbolKind, Type, Value,
};
use samovar_llvm::{Compiler, Cpu, Effort, Format, emit};

use crate::image::Image;
use crate::lift;

#[test]
fn lifting_undoes_lowering() {
    let round_trip = |module: &mut Module| {
        let mut lifted = lift("case.bc", emit(module, Format::Bitcode, &Cpu::default()).unwrap()).unwrap();
        // The symbols keep their order, on which the interpreter's addresses depend.
        let original = |symbol: Symbol| module.declare(lifted[symbol].clone()).unwrap_or_else(|taken| taken);
        let originals: Vec<Symbol> = lifted.symbols().map(original).collect();
        for (symbol, &original) in lifted.symbols().zip(&originals) {
            module.redeclare(original, lifted[symbol].clone());
            module.take_definition(original);
            if let Some(mut definition) = lifted.take_definition(symbol) {
                definition.map_symbols(&mut |symbol| originals[symbol.index()]);
                module.define(original, definition);
            }
        }
    };
    let stats = Checker { keeps_count_sums: false, ..Checker::new(200) }.assert(&round_trip);
    assert!(stats.conclusive > stats.cases / 2, "{stats}");
}

#[test]
fn compiled_code_agrees_with_the_interpreter() {
    let mut compilers = [Effort::Fast, Effort::Full].map(|effort| Compiler::new(effort, &Cpu::default()).unwrap());
    let (checker, mut compared) = (Checker::new(60), 0);
    for seed in checker.seeds() {
        let mut case = checker.programs.case(seed);
        define_externals(&mut case.module);
        let provide = |name: &str| (name == RECORD).then_some(record as *const () as usize);
        for (input, expected) in
            case.inputs.iter().filter_map(|input| Some((input, interpret(&case.module, input)?))).take(2)
        {
            let args: Vec<u64> = input.iter().map(|arg| arg.unsigned().unwrap() as u64).collect();
            for compiler in &mut compilers {
                let result = Image::new(&case.module, compiler, provide).call(Case::ENTRY, &args);
                let mut seen = RECORDED.take();
                let width =
                    case.module.function(case.module.lookup(Case::ENTRY).unwrap()).unwrap().signature.result.ty.bits();
                seen.push(result & u64::MAX >> (64 - width));
                let agree = |(seen, expected): (&u64, &Option<u64>)| expected.is_none_or(|expected| expected == *seen);
                let is_same = seen.len() == expected.len() && seen.iter().zip(&expected).all(agree);
                assert!(is_same, "seed {seed}, input {args:?}: {seen:?} should be {expected:?} in\n{case:?}");
            }
            compared += 1;
        }
    }
    assert!(compared > checker.cases, "only {compared} runs were compared");
}

/// The one external function that is left: it shows a number, and gives how many were shown before.
const RECORD: &str = "record";

thread_local! {
    static RECORDED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn record(number: u64) -> u64 {
    RECORDED.with_borrow_mut(|numbers| {
        numbers.push(number);
        numbers.len() as u64 - 1
    })
}

/// The numbers that were shown, with `None` for one that may be anything.
struct Recorder(Vec<Option<u64>>);

impl Host for Recorder {
    fn call(&mut self, machine: &mut Machine, call: &External) -> Result<Datum, Stop> {
        match call.name {
            RECORD => {
                self.0.push(call.args[0].bits());
                Ok(Datum::word(self.0.len() as u64 - 1))
            }
            "malloc" => Ok(machine.allocate(call.bits(0)?, Align::new(16))?.into()),
            "free" => machine.free(call.pointer(0)?).map(|()| Datum::VOID),
            _ => Err(call.unknown()),
        }
    }
}

/// What a run shows and then returns, if it is defined and could go no other way.
fn interpret(module: &Module, input: &[Constant]) -> Option<Vec<Option<u64>>> {
    let mut machine = Machine::new(module, Options { fuel: Some(200_000), ..Options::default() }).unwrap();
    let args: Vec<Datum> = input.iter().map(|arg| machine.value(arg).unwrap()).collect();
    let mut recorder = Recorder(Vec::new());
    let result = machine.call(&mut recorder, module.lookup(Case::ENTRY)?, &args).ok()?;
    recorder.0.push(result.bits());
    Choice::FLOAT.contains(machine.choices()).then_some(recorder.0)
}

/// Gives the generator's external functions bodies, so that both sides run the same ones.
fn define_externals(module: &mut Module) {
    let calls = module.functions().flat_map(|(_, func)| {
        func.all_insts().filter_map(|inst| Some((func.direct_callee(inst)?, func[inst].call()?.signature)))
    });
    let calls: Vec<_> = calls.collect();
    let record = module.declare_unique(Declaration::new(RECORD, SymbolKind::Function, Linkage::Import));
    for (symbol, signature) in calls {
        let declaration = module[symbol].clone();
        if declaration.linkage.has_definition() || ["malloc", "free"].contains(&declaration.name.as_str()) {
            continue;
        }
        let mut func = Editor::new(Function::new(signature));
        let (entry, params) = (func.entry(), func.params(func.entry()).to_vec());
        let mut build = func.at_end(entry);
        let zero = build.int(Type::I64, 0);
        let count = show(&mut build, record, zero);
        for param in params {
            if declaration.name == "touch" {
                let (old, new) =
                    (build.load(Type::I32, param, Align::BYTE), build.cast(Opcode::Trunc, count, Type::I32));
                show(&mut build, record, old);
                build.store(param, new, Align::BYTE);
            } else if !build.ty(param).is_ptr() {
                show(&mut build, record, param);
            }
        }
        let result = signature.result.ty.is_int().then(|| build.cast(Opcode::Trunc, count, signature.result.ty));
        build.ret(result);
        module.redeclare(symbol, Declaration { linkage: Linkage::Strong, ..declaration });
        module.define(symbol, Definition::Function(func.finish()));
    }
}

/// Records the low bits of each lane of `value`, and zero for any NaN.
fn show(build: &mut Builder, record: Symbol, mut value: Value) -> Value {
    let ty = build.ty(value);
    if let Some(lanes) = ty.lanes() {
        for lane in 0..lanes {
            let index = build.int(Type::I64, lane.into());
            let lane = build.add(InstData::new(Opcode::ExtractLane, ty.lane(), &[value, index]));
            show(build, record, lane);
        }
        return value;
    }
    if ty.is_float() {
        let unordered = Detail::FloatCond(FloatCond::UNORDERED);
        let is_nan = build.add(InstData::new(Opcode::FCmp, Type::BOOL, &[value, value]).with_detail(unordered));
        let zero = build.constant(Constant::zero(ty));
        let number = build.select(is_nan, zero, value);
        value = build.cast(Opcode::Bitcast, number, Type::Int(ty.bits() as u32));
    }
    let (word, callee) = (build.resize(Opcode::ZExt, value, Type::I64), build.constant(Constant::Address(record, 0)));
    build.call(CallInfo::new(Intern::new(Signature::new(&[Type::I64], Type::I64))), callee, &[word])
}
