//! A shop whose checkout is LLVM IR, and whose discount is built in memory and replaced while the shop is open.

use std::alloc::Layout;

use samovar_ir::{Declaration, Definition, FunctionBuilder, Linkage, Module, Opcode, Signature, SymbolKind, Type};
use samovar_jit::{Engine, Error, Options};

const PRICES: [i64; 3] = [100, 300, 600];

extern "C" fn print_receipt(total: i64) {
    println!("paid {total}");
}

/// A module with the function `discount`, which gives that share of a price of type `ty`.
fn discount(percent: i128, ty: Type) -> Module {
    let mut func = FunctionBuilder::new(Signature::new(&[ty], ty));
    let price = func.params()[0];
    let scaled = func.ins().op_int(Opcode::Mul, price, percent);
    let share = func.ins().op_int(Opcode::SDiv, scaled, 100);
    func.ins().ret(Some(share));

    let mut module = Module::default();
    let symbol = module.declare_unique(Declaration::new("discount", SymbolKind::Function, Linkage::Strong));
    module.define(symbol, Definition::Function(func.finish().expect("the function is well formed")));
    module
}

fn main() -> Result<(), Error> {
    let engine = Engine::new(Options::default())?;
    let takings = engine.create_global("takings", Layout::new::<i64>())?.cast::<i64>();
    engine.link_replaceable(&["discount"], |link| {
        link.define_host_symbol("print_receipt", SymbolKind::Function, print_receipt as *const () as usize)?;
        link.add_bytes("checkout.ll", include_bytes!("checkout.ll").into())?;
        link.add_module("full price", discount(0, Type::I64))
    })?;
    // Without this, each function would be compiled at its first call.
    engine.compile("checkout")?;

    let checkout = engine.function::<unsafe extern "C" fn(*const i64, usize)>("checkout")?;
    // SAFETY: the function reads only that many prices, and the engine outlives every call.
    let buy = || unsafe { checkout(PRICES.as_ptr(), PRICES.len()) };
    buy();

    // Optimised code follows a replacement too, on any thread.
    engine.recompile("checkout")?;
    engine.replace("discount", |link| link.add_module("sale", discount(25, Type::I64)))?;
    std::thread::scope(|threads| _ = [threads.spawn(buy), threads.spawn(buy)]);
    // SAFETY: the variable has this type, and no code is running.
    println!("took {} in all", unsafe { *takings });

    if let Err(error) = engine.replace("discount", |link| link.add_module("mistake", discount(50, Type::I32))) {
        println!("refused: {error}");
    }
    engine.remove_function("discount")?;
    if let Err(error) = engine.compile("checkout") {
        println!("closed: {error}");
    }
    Ok(())
}
