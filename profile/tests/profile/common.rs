//! What the tests share: an example program, and ways to instrument and run a module.

use samovar_ir::interp::{Byte, Datum, Machine, NoHost, Options};
use samovar_ir::{
    Align, Block, Data, Declaration, Definition, Editor, Function, Linkage, Module, Symbol, SymbolKind, Type, text,
};
use samovar_profile::{Probes, Profile, Values};

/// `main(n)` runs two nested loops, the inner of `n` trips with an indirect call, and then a third loop.
pub const EXAMPLE: &str = r#"
function @often() { return }
function @rarely() { return }
function @main(%n: i64) {
  jump outer(0)
outer(%i: i64):
  %go = icmp ult %i, 3
  branch %go, inner(0), after(0)
inner(%j: i64):
  %low = and %j, 3 [at "main.c":7]
  %rare = icmp eq %low, 0
  branch %rare, seldom, join(@often)
seldom:
  jump join(@rarely)
join(%callee: ptr):
  call %callee() [at "main.c":9]
  %j1 = add %j, 1
  %more = icmp ult %j1, %n
  branch %more, inner(%j1), latch
latch:
  %i1 = add %i, 1
  jump outer(%i1)
after(%k: i64):
  %k1 = add %k, 1
  %again = icmp ult %k1, 5
  branch %again, after(%k1), done
done:
  return
}"#;

/// Instruments the function `symbol`, with a table of its own.
pub fn instrument(module: &mut Module, symbol: Symbol) -> (Probes, Symbol) {
    let mut func = Editor::new(module.function(symbol).unwrap().clone());
    let probes = Probes::plan(&func);
    let declaration = Declaration::new(format!("table.{symbol}"), SymbolKind::Variable, Linkage::Strong);
    let table = module.declare(Declaration { size: probes.words() as u64 * 8, align: Align::new(8), ..declaration });
    let table = table.unwrap();
    module.define(table, Definition::Variable(Data::default()));
    probes.instrument(&mut func, table);
    module.define(symbol, Definition::Function(func.finish()));
    (probes, table)
}

pub fn words(bytes: &[Byte]) -> Vec<u64> {
    bytes.chunks(8).map(|word| u64::from_le_bytes(std::array::from_fn(|index| word[index].bits))).collect()
}

/// A run of `main` with probes, which may have been stopped early.
pub struct Run {
    pub module: Module,
    pub main: Symbol,
    pub probes: Probes,
    pub table: Vec<u64>,
    addresses: Vec<(u64, Symbol)>,
}

impl Run {
    pub fn new(source: &str, argument: i128, fuel: Option<u64>) -> Run {
        let module = text::parse(source).unwrap();
        let (main, mut counting) = (module.lookup("main").unwrap(), module.clone());
        let (probes, table) = instrument(&mut counting, main);
        let mut machine = Machine::new(&counting, Options { fuel, ..Options::default() }).unwrap();
        let outcome = machine.call(&mut NoHost, main, &[Datum::int(Type::I64, argument)]);
        assert_eq!(outcome.is_ok(), fuel.is_none(), "{outcome:?}");
        let addresses = module.symbols().map(|it| (Datum::from(machine.address(it)).bits().unwrap(), it)).collect();
        Run { main, probes, table: words(machine.contents(table)), addresses, module }
    }

    pub fn func(&self) -> &Function {
        self.module.function(self.main).unwrap()
    }

    pub fn block(&self, position: usize) -> Block {
        self.func().blocks().nth(position).unwrap()
    }

    pub fn resolve(&self, address: u64) -> Option<Symbol> {
        self.addresses.iter().find(|&&(at, _)| at == address).map(|&(_, symbol)| symbol)
    }

    pub fn profile(&self) -> (Profile, Values) {
        let mut values = Values::default();
        self.probes.sample_values(&self.table, &mut values);
        (self.probes.recover(self.func(), &self.table), values)
    }

    pub fn annotated(&self) -> Function {
        let (profile, values) = self.profile();
        profile.annotate(self.func(), &values, |address| self.resolve(address))
    }
}
