//! Bodies for the external functions of a generated program, so that machine code and the interpreter run the same.

use std::sync::Arc;

use super::Standalone;
use crate::testing::{Case, externals};
use crate::{
    Align, Attrs, Builder, CallInfo, Clause, Constant, Declaration, Definition, Detail, Editor, FloatCond, FnFlags,
    Function, Handlers, InstData, IntCond, Intern, Linkage, Module, Opcode, Signature, Symbol, SymbolKind, Target,
    Type, Value,
};

pub const ALLOCATE_EXCEPTION: &str = "__cxa_allocate_exception";
pub const THROW: &str = "__cxa_throw";
/// The C++ library's type infos for `int` and `long`, which stand in for the program's own.
const TYPE_INFOS: [&str; 2] = ["_ZTIi", "_ZTIl"];

/// Defines the external functions that `module` calls, and [`Standalone::RUN`].
pub fn define(module: &mut Module) {
    for (own, name) in externals::TYPE_INFOS.into_iter().zip(TYPE_INFOS) {
        if let Some(symbol) = module.lookup(own) {
            module.take_definition(symbol);
            module.redeclare(symbol, Declaration::new(name, SymbolKind::Variable, Linkage::Import));
        }
    }
    let calls = module.functions().flat_map(|(_, func)| {
        func.all_insts().filter_map(|inst| Some((func.direct_callee(inst)?, func[inst].call()?.signature)))
    });
    for (symbol, signature) in calls.collect::<Vec<_>>() {
        let declaration = module[symbol].clone();
        if !declaration.linkage.has_definition() && ![externals::MALLOC, externals::FREE].contains(&&*declaration.name)
        {
            let func = external(module, &declaration.name, signature);
            module.redeclare(symbol, Declaration { linkage: Linkage::Strong, ..declaration });
            module.define(symbol, Definition::Function(func));
        }
    }
    let run = run(module);
    let symbol = module.declare_unique(Declaration::new(Standalone::RUN, SymbolKind::Function, Linkage::Strong));
    module.define(symbol, Definition::Function(run));
}

fn import(module: &mut Module, name: &str) -> Symbol {
    module.declare(Declaration::new(name, SymbolKind::Function, Linkage::Import)).unwrap_or_else(|known| known)
}

fn external(module: &mut Module, name: &str, signature: Intern<Signature>) -> Function {
    let mut func = Editor::new(Function::new(signature));
    let (mut block, params, record) =
        (func.entry(), func.params(func.entry()).to_vec(), import(module, Standalone::RECORD));
    let mut result = None;
    match name {
        externals::MAY_EXIT | externals::MAY_STALL => {
            // The run cannot end here, so a call that would end it is left out as undefined.
            let zero = func.int(Type::I32, 0);
            let goes_on = func.at_end(block).icmp(IntCond::Eq, params[0], zero);
            let (onward, end) = (func.add_block(), func.add_block());
            func.at_end(end).unreachable();
            func.at_end(block).branch(goes_on, onward.into(), end.into());
            block = onward;
        }
        externals::MAY_THROW => {
            let kind = func.at_end(block).op_int(Opcode::URem, params[0], 5);
            let cases = [0, 1].map(|index| {
                let thrower = func.add_block();
                throw(module, func.at_end(thrower), TYPE_INFOS[index]);
                Target::from(thrower).with_case(index as u128)
            });
            let onward = func.add_block();
            func.at_end(block).switch(kind, onward.into(), cases);
            block = onward;
        }
        externals::TOUCH | externals::STIR => {
            let words = module.lookup(externals::WORDS).map(|words| func.constant(Constant::Address(words, 0)));
            if let Some(address) = params.first().copied().or(words) {
                let mut build = func.at_end(block);
                let old = build.load(Type::I32, address, Align::BYTE);
                let count = show(&mut build, record, old);
                let new = build.cast(Opcode::Trunc, count, Type::I32);
                build.store(address, new, Align::BYTE);
            }
        }
        externals::KEEP => {}
        externals::INPUT => {
            let mut build = func.at_end(block);
            let zero = build.int(Type::I64, 0);
            let count = show(&mut build, record, zero);
            result = Some(build.cast(Opcode::Trunc, count, Type::I32));
        }
        _ => params.into_iter().for_each(|param| _ = show(&mut func.at_end(block), record, param)),
    }
    func.at_end(block).ret(result);
    func.finish()
}

fn throw(module: &mut Module, mut build: Builder, type_info: &str) {
    let type_info = module.lookup(type_info).expect("a program that throws has both");
    let [size, type_info, null] =
        [Constant::int(Type::I64, 8), Constant::Address(type_info, 0), Constant::zero(Type::PTR)]
            .map(|it| build.constant(it));
    let object =
        build.call_symbol(import(module, ALLOCATE_EXCEPTION), Signature::new(&[Type::I64], Type::PTR), &[size]);
    build.call_symbol(import(module, THROW), Signature::new(&[Type::PTR; 3], Type::Void), &[object, type_info, null]);
    build.unreachable();
}

fn run(module: &mut Module) -> Function {
    let entry = module.lookup(Case::ENTRY).expect("the program has an entry");
    let signature = module.function(entry).expect("the entry has a body").signature;
    let types: Vec<Type> = signature.params.iter().map(|param| param.ty).collect();
    let mut func = Editor::new(Function::new(Intern::new(Signature::new(&types, Type::Void))));
    func.set_personality(Some(import(module, "__gxx_personality_v0")));
    let (start, end) = (func.entry(), func.add_block());
    let (mut args, result) = (func.params(start).to_vec(), func.add_param(end, Type::I32));
    args.push(func.constant(Constant::Address(entry, 0)));
    let (pad, thrown) = (func.add_block(), func.int(Type::I32, -77));
    func.at_end(pad).jump(Target::new(end, &[thrown]));
    let info = CallInfo {
        attrs: Intern::new(Attrs { flags: FnFlags::NOINLINE, ..Attrs::default() }),
        handlers: Handlers { cleanup: false, clauses: vec![Clause::Catch(None)] },
        ..CallInfo::new(signature)
    };
    let invoke = InstData::new(Opcode::Invoke, Type::I32, &args).with_detail(Detail::Call(Arc::new(info)));
    func.terminate(start, invoke, [Target::new(end, &[Value::OUTCOME]), pad.into()]);
    show(&mut func.at_end(end), import(module, Standalone::RECORD), result);
    func.at_end(end).ret(None);
    func.finish()
}

/// Records each word of each lane of `value`, and a one for any NaN. Gives the last result.
fn show(build: &mut Builder, record: Symbol, mut value: Value) -> Value {
    let ty = build.ty(value);
    if let Some(lanes) = ty.lanes() {
        let show_lane = |_, lane: u32| {
            let index = build.int(Type::I64, lane.into());
            let lane = build.add(InstData::new(Opcode::ExtractLane, ty.lane(), &[value, index]));
            show(build, record, lane)
        };
        return (0..lanes).fold(value, show_lane);
    }
    if ty.is_float() {
        let unordered = Detail::FloatCond(FloatCond::UNORDERED);
        let is_nan = build.add(InstData::new(Opcode::FCmp, Type::BOOL, &[value, value]).with_detail(unordered));
        let bits = build.cast(Opcode::Bitcast, value, Type::Int(ty.bits() as u32));
        let one = build.int(Type::Int(ty.bits() as u32), 1);
        value = build.select(is_nan, one, bits);
    } else if ty.bits() > 64 {
        let high = build.op_int(Opcode::LShr, value, 64);
        let high = build.cast(Opcode::Trunc, high, Type::I64);
        show(build, record, high);
    }
    let word = build.resize(Opcode::ZExt, value, Type::I64);
    build.call_symbol(record, Signature::new(&[Type::I64], Type::I64), &[word])
}
