//! The last step for a module that is written out: which functions it keeps, and which the linker puts together.

use samovar_ir::{Declaration, Definition, EntitySet, Function, Linkage, Module, Quality, Symbol, Visibility};

use super::inline::work;
use crate::Program;

/// The hottest functions that together do this share of the work are hot.
const HOT_SHARE: f64 = 0.999;

/// Drops the private functions that nothing refers to any more. With a profile, also puts the hot functions, and those
/// that never ran, in the sections that linkers gather apart from other code.
pub fn arrange_functions(module: &mut Module) {
    drop_unused(module);
    let is_counted = |func: &Function| func.count(func.entry()).quality != Quality::Guessed;
    let counted = module.functions().filter(|(_, func)| is_counted(func));
    let mut by_work: Vec<(Symbol, f64)> = counted.map(|(symbol, func)| (symbol, work(func))).collect();
    by_work.sort_by(|first, second| second.1.total_cmp(&first.1));
    let mut hot_work = by_work.iter().map(|&(_, work)| work).sum::<f64>() * HOT_SHARE;
    for (symbol, work) in by_work {
        let section = if work == 0.0 { Some(".text.unlikely") } else { (hot_work > 0.0).then_some(".text.hot") };
        hot_work -= work;
        // A function that may be merged with its copies in other modules needs a section of its own.
        let declaration = &module[symbol];
        if declaration.section.is_none() && matches!(declaration.linkage, Linkage::Internal | Linkage::Strong) {
            module.redeclare(symbol, Declaration { section: section.map(String::from), ..declaration.clone() });
        }
    }
}

fn drop_unused(module: &mut Module) {
    let is_optional = |module: &Module, symbol| module.function(symbol).is_some() && module.is_private(symbol);
    let hooks = module.constructors.iter().chain(&module.destructors).map(|hook| hook.function);
    let roots = Module::symbols(module).filter(|&symbol| !is_optional(module, symbol));
    let mut pending: Vec<Symbol> = roots.chain(hooks).chain(module.named_in(&module.asm)).collect();
    let mut used = EntitySet::new();
    while let Some(symbol) = pending.pop() {
        if used.insert(symbol)
            && let Some(mut definition) = module.take_definition(symbol)
        {
            if let Definition::Function(func) = &definition {
                pending.extend(module.named_in_assembly_of(func));
            }
            definition.map_symbols(&mut |named| (pending.push(named), named).1);
            module.define(symbol, definition);
        }
    }
    for symbol in Module::symbols(module).filter(|&symbol| !used.contains(symbol)) {
        module.take_definition(symbol);
        let (linkage, visibility) = (Linkage::Import, Visibility::Default);
        module.redeclare(symbol, Declaration { linkage, visibility, ..module[symbol].clone() });
    }
}

#[cfg(test)]
mod tests {
    use samovar_ir::{text, verify_module};

    use super::*;

    #[test]
    fn drops_unused_cycles_and_separates_hot_from_cold() {
        let function = |head: &str, count: u32, callee: &str| {
            format!("{head}() {{\nstart: count {count} measured\n  call @{callee}()\n  return\n}}\n")
        };
        let source = [
            "function @outside\n".to_owned(),
            function("internal function @unused", 0, "unused"),
            function("internal function @hot", 1_000_000, "outside"),
            function("function @main", 1, "hot"),
            function("function @cold", 0, "outside"),
        ];
        let mut module = text::parse(&source.concat()).unwrap();
        arrange_functions(&mut module);
        verify_module(&module).unwrap();
        let kept: Vec<_> = module
            .functions()
            .map(|(symbol, _)| (&module[symbol].name[..], module[symbol].section.as_deref()))
            .collect();
        assert_eq!(kept, [("hot", Some(".text.hot")), ("main", None), ("cold", Some(".text.unlikely"))]);
    }
}
