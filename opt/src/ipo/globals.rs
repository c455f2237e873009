//! Whole-program facts about private symbols, from one reading of every definition, and the pass that uses those about
//! arguments.

use rustc_hash::FxHashMap;
use samovar_ir::analysis::Order;
use samovar_ir::{
    Block, Constant, Definition, Editor, Flags, Function, Inst, Intern, Module, Opcode, ParamFlags, SecondaryMap,
    Signature, Symbol, SymbolKind, Type, User, Value,
};

use super::Facts;
use super::site::is_called_as_defined;
use crate::{Changed, Context, Program};

/// How the program uses one symbol.
#[derive(Clone, Default)]
struct Usage {
    is_written: bool,
    /// Whether its address gets anywhere but into accesses in the same block, and direct calls.
    is_pointed_to: bool,
    calls: usize,
    /// The signature of its definition and of its calls, while they agree.
    signature: Option<Intern<Signature>>,
    /// The constant that every call so far gives each parameter.
    arguments: Vec<Option<Constant>>,
}

#[derive(Default)]
struct Survey(SecondaryMap<Symbol, Usage>);

pub fn learn_about_globals(program: &dyn Program, facts: &mut Facts) {
    let (mut survey, symbols) = (Survey::default(), program.symbols());
    if !program.visit_definitions(&mut |symbol, definition| survey.read(symbol, definition, symbols)) {
        return;
    }
    let hooks = symbols.constructors.iter().chain(&symbols.destructors).map(|hook| hook.function);
    hooks.chain(symbols.lookup("main")).chain(symbols.named_in(&symbols.asm)).for_each(|symbol| survey.lose(symbol));
    for symbol in
        symbols.symbols().filter(|&symbol| symbols[symbol].linkage.has_definition() && program.is_private(symbol))
    {
        let usage = std::mem::take(&mut survey.0[symbol]);
        let note = |set: &mut samovar_ir::EntitySet<Symbol>, holds: bool| _ = holds && set.insert(symbol);
        match symbols[symbol].kind {
            SymbolKind::Variable => {
                note(&mut facts.never_written, !usage.is_written);
                note(&mut facts.never_pointed_to, !usage.is_pointed_to);
            }
            SymbolKind::Function if !usage.is_pointed_to => {
                note(&mut facts.used_once, usage.calls == 1);
                facts.arguments[symbol] = usage.arguments;
            }
            _ => {}
        }
    }
}

/// Replaces the parameters that every call gives the same constant.
pub fn propagate_arguments(func: &mut Editor, cx: &mut Context) -> Changed {
    let params = func.params(func.entry()).to_vec();
    // A loop-entry continuation has one pointer parameter, which is not the symbol's.
    if matches!(params[..], [only] if func.ty(only) == Type::PTR) {
        return Changed::No;
    }
    let mut changed = Changed::No;
    for (index, (&param, constant)) in params.iter().zip(&cx.facts.arguments[cx.symbol]).enumerate() {
        let declared = func.signature.params[index];
        let is_replaceable = declared.pointee.is_none() && !declared.flags.contains(ParamFlags::NOALIAS);
        if let Some(constant) = constant.clone().filter(|_| is_replaceable && func.use_count(param) > 0) {
            let constant = func.constant(constant);
            func.replace_uses(param, constant);
            cx.applied(func, func.entry(), format_args!("every call gives parameter {index} the same constant"));
            changed = Changed::Yes;
        }
    }
    changed
}

impl Survey {
    /// Gives up on `symbol`, whose address gets out of sight.
    fn lose(&mut self, symbol: Symbol) {
        (self.0[symbol].is_written, self.0[symbol].is_pointed_to) = (true, true);
    }

    fn read(&mut self, symbol: Symbol, definition: &Definition, symbols: &Module) {
        match definition {
            Definition::Function(func) => {
                self.expect_signature(symbol, func.signature);
                self.read_function(func);
                symbols.named_in_assembly_of(func).for_each(|named| self.lose(named));
            }
            Definition::Variable(data) => {
                let named = data.relocations.iter().flat_map(|address| [Some(address.target), address.minus]);
                named.flatten().for_each(|symbol| self.lose(symbol));
            }
            Definition::Alias(target, _) | Definition::Ifunc(target) => self.lose(*target),
        }
    }

    fn read_function(&mut self, func: &Function) {
        func.personality.inspect(|&symbol| self.lose(symbol));
        let mut derived: FxHashMap<Value, (Symbol, Block)> = FxHashMap::default();
        for &block in Order::new(func).blocks() {
            for user in func.users_in(block) {
                for (index, &operand) in func.operands(user).iter().enumerate() {
                    let (symbol, home) = match (func.as_constant(operand), derived.get(&operand)) {
                        (Some(&Constant::Address(symbol, _)), _) => (symbol, block),
                        (Some(members @ Constant::Members(..)), _) => {
                            members.map_symbols(&mut |symbol| (self.lose(symbol), symbol).1);
                            continue;
                        }
                        (_, Some(&pointer)) => pointer,
                        _ => continue,
                    };
                    // A pointer that outlives its block may be handed to a loop-entry continuation, through memory.
                    self.0[symbol].is_pointed_to |= home != block;
                    match user {
                        User::Inst(inst) if matches!(func[inst].opcode, Opcode::Offset | Opcode::ThreadLocal) => {
                            derived.insert(func.result(inst), (symbol, block));
                        }
                        User::Inst(inst) => self.read_use(func, inst, index, symbol),
                        User::Edge(_) => self.lose(symbol),
                    }
                }
            }
        }
    }

    fn read_use(&mut self, func: &Function, inst: Inst, operand: usize, symbol: Symbol) {
        use Opcode::*;
        let data = &func[inst];
        let passed = data.call().and_then(|call| call.signature.params.get(operand));
        match (data.opcode, operand) {
            _ if data.flags.contains(Flags::VOLATILE) => self.lose(symbol),
            (Load, _) | (MemCopy | MemMove, 1) => {}
            (Store | AtomicRmw | CmpXchg | MemCopy | MemMove | MemSet, 0) => self.0[symbol].is_written = true,
            _ if operand + 1 == data.args.len() && func.direct_callee(inst) == Some(symbol) => {
                self.read_call(func, inst, symbol)
            }
            (ICmp, _) => self.0[symbol].is_pointed_to = true,
            _ if passed.is_some_and(|param| param.flags.contains(ParamFlags::NOCAPTURE | ParamFlags::NOWRITE)) => {
                self.0[symbol].is_pointed_to = true;
            }
            _ => self.lose(symbol),
        }
    }

    fn read_call(&mut self, func: &Function, call: Inst, callee: Symbol) {
        self.expect_signature(callee, func[call].call().expect("the instruction is a call").signature);
        let usage = &mut self.0[callee];
        let given = func[call]
            .call_args()
            .iter()
            .map(|&arg| func.as_constant(arg).filter(|constant| constant.is_well_defined()));
        if usage.calls == 0 {
            usage.arguments = given.map(Option::<&Constant>::cloned).collect();
        } else {
            usage
                .arguments
                .iter_mut()
                .zip(given)
                .for_each(|(known, given)| _ = known.take_if(|known| Some(&*known) != given));
        }
        usage.calls += 1;
    }

    fn expect_signature(&mut self, symbol: Symbol, signature: Intern<Signature>) {
        if !is_called_as_defined(&signature, self.0[symbol].signature.get_or_insert(signature)) {
            self.lose(symbol);
        }
    }
}
