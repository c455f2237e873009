//! Printing. It copes with invalid IR too, as that is when a dump is needed most.

mod atoms;
mod function;
mod inst;
mod listing;

use std::fmt::Write;

use atoms::{Printer, annotations, offset, quoted};
use function::FunctionPrinter;
pub use listing::Listing;

use super::words::{Keyword, flag_words};
use super::{VERSION, implied};
use crate::{Block, Constant, Data, Definition, Function, Hook, Inst, Module, Relocation, Symbol, Visibility};

/// The whole of `module` as text.
pub fn print(module: &Module) -> String {
    let printer = Printer::new(Some(module));
    let mut out = format!("sir {VERSION}\n");
    let mut needs_gap = true;
    let symbols = module.symbols().map(|symbol| printer.item(module, symbol));
    let asm = module.asm.split_inclusive('\n').map(|line| format!("asm {}", quoted(line)));
    let constructors = module.constructors.iter().map(|hook| printer.hook("constructor", hook));
    let destructors = module.destructors.iter().map(|hook| printer.hook("destructor", hook));
    for item in symbols.chain(asm).chain(constructors).chain(destructors) {
        let is_long = item.contains('\n');
        let _ = writeln!(out, "{}{item}", if needs_gap || is_long { "\n" } else { "" });
        needs_gap = is_long;
    }
    out
}

/// `func` as text, as if it were the definition of `symbol` in `module`.
pub fn print_function(func: &Function, symbol: Symbol, module: &Module) -> String {
    Printer::new(Some(module)).function(module, symbol, func) + "\n"
}

/// One instruction as [`print_function`] would show it, which takes time in proportion to the function.
///
/// Without a module, symbols appear as their handles.
pub(crate) fn print_inst(func: &Function, inst: Inst, module: Option<&Module>) -> String {
    FunctionPrinter::new(&Printer::new(module), func).inst(inst).replace("\n    ", " ")
}

/// `constant` as text, without its type; [`parse_constant`](super::parse_constant) reads it back.
pub fn print_constant(constant: &Constant, module: &Module) -> String {
    Printer::new(Some(module)).constant(constant, Some(constant.ty()))
}

/// The name that [`print_function`] gives `block`, which takes time in proportion to the function.
pub(crate) fn print_block_name(func: &Function, block: Block) -> String {
    FunctionPrinter::new(&Printer::new(None), func).block(block)
}

impl Printer<'_> {
    fn item(&self, module: &Module, symbol: Symbol) -> String {
        let rest = match module.definition(symbol) {
            None => String::new(),
            Some(Definition::Function(func)) => return self.function(module, symbol, func),
            Some(Definition::Variable(data)) => self.data(data),
            Some(&Definition::Alias(target, bytes)) => format!(" = {}{}", self.symbol(target), offset(bytes)),
            Some(&Definition::Ifunc(resolver)) => format!(" = {}", self.symbol(resolver)),
        };
        format!("{}{}{rest}", self.head(module, symbol, !rest.is_empty()), placement(module, symbol))
    }

    fn function(&self, module: &Module, symbol: Symbol, func: &Function) -> String {
        let printer = FunctionPrinter::new(self, func);
        let (head, interface, body) = (self.head(module, symbol, true), printer.interface(), printer.body());
        format!("{}{head}{interface}{} {{\n{body}}}", self.take_tbaa_definitions(), placement(module, symbol))
    }

    /// A declaration up to the symbol's name.
    fn head(&self, module: &Module, symbol: Symbol, is_defined: bool) -> String {
        let declaration = &module[symbol];
        let mut words = Vec::new();
        words.extend((declaration.linkage != implied::linkage(is_defined)).then(|| declaration.linkage.word()));
        words.extend((declaration.visibility != Visibility::Default).then(|| declaration.visibility.word()));
        words.extend(flag_words(declaration.flags));
        words.extend([declaration.kind.word(), self.symbol(symbol)]);
        words.join(" ")
    }

    fn data(&self, data: &Data) -> String {
        let runs = data.runs.iter().map(|(at, bytes)| format!("\n  {at}: {}", quoted(bytes)));
        let relocations = data.relocations.iter().map(|relocation| self.relocation(relocation));
        let lines: String = runs.chain(relocations).collect();
        if lines.is_empty() { " {}".into() } else { format!(" {{{lines}\n}}") }
    }

    fn relocation(&self, &Relocation { offset: at, size, target, addend, minus }: &Relocation) -> String {
        let minus: String = minus.iter().map(|&symbol| format!(" - {}", self.symbol(symbol))).collect();
        let size = annotations((size != 8).then(|| format!("size {size}")));
        format!("\n  {at}: {}{}{minus}{size}", self.symbol(target), offset(addend))
    }

    fn hook(&self, word: &str, hook: &Hook) -> String {
        let priority = (hook.priority != implied::PRIORITY).then(|| format!("priority {}", hook.priority));
        format!("{word} {}{}", self.symbol(hook.function), annotations(priority))
    }
}

fn placement(module: &Module, symbol: Symbol) -> String {
    let declaration = &module[symbol];
    let size = (declaration.size != 0).then(|| format!("size {}", declaration.size));
    let align = atoms::align(declaration.align, implied::object_align(declaration.size));
    let section = declaration.section.as_ref().map(|section| format!("section {}", quoted(section)));
    annotations([size, align, section].into_iter().flatten())
}
