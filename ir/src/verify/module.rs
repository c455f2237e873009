//! The rules for symbols, their definitions and the references between them.

use cranelift_entity::EntityRef;

use super::{Check, VerifyError, check_function, ensure};
use crate::{Data, Definition, Module, Symbol, SymbolKind};

/// Checks every definition of `module`, and that each refers only to symbols that it declares.
pub fn verify_module(module: &Module) -> Result<(), VerifyError> {
    let outside_code = |message| VerifyError { symbol: None, block: None, inst: None, message, place: Vec::new() };
    for symbol in module.symbols() {
        let named = |error| VerifyError { symbol: Some(module[symbol].name.clone()), ..error };
        check_symbol(module, symbol).map_err(outside_code).map_err(named)?;
        if let Some(func) = module.function(symbol) {
            check_function(func).map_err(|fault| named(fault.describe(func, Some(module))))?;
        }
    }
    check_hooks(module).map_err(outside_code)?;
    check_alias_chains(module).map_err(outside_code)
}

fn is_declared(module: &Module, symbol: Symbol) -> bool {
    symbol.index() < module.symbols().len()
}

fn check_symbol(module: &Module, symbol: Symbol) -> Check {
    let declaration = &module[symbol];
    let Some(definition) = module.definition(symbol) else { return Ok(()) };
    ensure!(declaration.linkage.has_definition(), "an import has a definition");
    let kind = match definition {
        Definition::Function(_) => SymbolKind::Function,
        Definition::Variable(data) => check_data(data, declaration.size).map(|()| SymbolKind::Variable)?,
        Definition::Alias(..) => SymbolKind::Alias,
        Definition::Ifunc(_) => SymbolKind::Ifunc,
    };
    ensure!(kind == declaration.kind, "the definition is not of the declared kind");
    ensure!(refers_to_declared(module, definition), "the definition refers to a symbol that is not declared");
    Ok(())
}

fn refers_to_declared(module: &Module, definition: &Definition) -> bool {
    let mut are_declared = true;
    definition.clone().map_symbols(&mut |symbol| {
        are_declared &= is_declared(module, symbol);
        symbol
    });
    are_declared
}

fn check_data(data: &Data, size: u64) -> Check {
    ensure!(data.relocations.iter().all(|r| (1..=8).contains(&r.size)), "an address takes from one to eight bytes");
    check_spans(data.runs.iter().map(|(offset, bytes)| (*offset, bytes.len() as u64)), size)?;
    check_spans(data.relocations.iter().map(|relocation| (relocation.offset, relocation.size.into())), size)
}

fn check_spans(spans: impl Iterator<Item = (u64, u64)>, size: u64) -> Check {
    let mut end = 0;
    for (offset, len) in spans {
        ensure!(offset >= end, "the contents at offset {offset} overlap or precede earlier ones");
        ensure!(offset <= size && len <= size - offset, "the contents at offset {offset} pass the size of {size}");
        end = offset + len;
    }
    Ok(())
}

fn check_hooks(module: &Module) -> Check {
    let is_code = |symbol| is_declared(module, symbol) && module[symbol].kind != SymbolKind::Variable;
    let mut hooks = module.constructors.iter().chain(&module.destructors);
    ensure!(hooks.all(|hook| is_code(hook.function)), "a constructor or destructor is not a function");
    Ok(())
}

fn check_alias_chains(module: &Module) -> Check {
    let mut first_reached_from = vec![None; module.symbols().len()];
    for start in module.symbols() {
        let mut symbol = start;
        while let Some(&Definition::Alias(target, _)) = module.definition(symbol) {
            let earlier = first_reached_from[symbol.index()].replace(start);
            ensure!(earlier != Some(start), "the alias @{} stands for itself", module[symbol].name);
            if earlier.is_some() {
                break;
            }
            symbol = target;
        }
    }
    Ok(())
}
