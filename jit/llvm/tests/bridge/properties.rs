//! Generated programs mean the same after a round trip through LLVM's IR, and when LLVM compiles them.

use samovar_ir::testing::{Checker, Standalone};
use samovar_ir::{EntityRef, Module, Symbol, text};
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
    let stats =
        Checker { keeps_count_sums: false, keeps_count_quality: false, ..Checker::new(200) }.assert(&round_trip);
    assert!(stats.conclusive > stats.cases / 2, "{stats}");
}

#[test]
fn compiled_code_agrees_with_the_interpreter() {
    let mut compilers = [Effort::Fast, Effort::Full].map(|effort| Compiler::new(effort, &Cpu::default()).unwrap());
    let (checker, mut compared) = (Checker::new(60), 0);
    for seed in checker.seeds() {
        let program = Standalone::new(&checker.programs.case(seed), 3);
        let provide = |name: &str| (name == Standalone::RECORD).then_some(Standalone::record as *const () as usize);
        for compiler in &mut compilers {
            let mut image = Image::new(&program.module, compiler, provide);
            // No unwinder knows of an image's frames.
            for call in program.calls.iter().take_while(|call| !call.throws) {
                let outcome = call.check(|args| _ = image.call(Standalone::RUN, &args));
                outcome.unwrap_or_else(|why| panic!("seed {seed}: {why} in\n{}", text::print(&program.module)));
                compared += 1;
            }
        }
    }
    assert!(compared > checker.cases * 2, "only {compared} runs were compared");
}
