//! Samovar's reader of bitcode against LLVM's.
//!
//! A file must give the same IR as it does once LLVM has read and written it, which shows that LLVM upgrades nothing
//! on the way. And each body must have the operations that LLVM prints for it, with their flags and source lines.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use samovar_bitcode::Bitcode;
use samovar_ir::{Constant, Detail, Flags, Function, Inst, Module, Ordering, text};

use crate::artifacts::read;
use crate::process::run_tool;

/// The operations that lifting neither adds nor removes, and those that it adds only without flags.
const KEPT: &str = "udiv sdiv urem srem shl lshr ashr and or icmp fcmp fsub fdiv fneg fptosi sitofp fpext freeze \
    store atomicrmw cmpxchg fence resume";
const KEPT_IF_FLAGGED: &str = "add sub mul trunc zext load";
const FLAGS: Flags = Flags::from_bits_retain(0x3f).union(Flags::VOLATILE).union(Flags::WEAK);

/// How often each description of an operation occurs in a function.
type Census = BTreeMap<String, usize>;

/// Every definition of a file of LLVM 22.
pub fn read_whole(name: &str, bytes: Vec<u8>) -> Result<Module, samovar_bitcode::Error> {
    let (bitcode, mut module) = Bitcode::open(name, bytes)?;
    for symbol in module.symbols() {
        if module[symbol].linkage.has_definition() {
            module.define(symbol, bitcode.definition(symbol)?);
        }
    }
    Ok(module)
}

/// Fails unless Samovar reads in `file` what LLVM does.
pub fn check(file: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let through_llvm = |arguments: &[&str]| {
        let output = folder.path().join("output");
        run_tool(Command::new("opt-22").args(arguments).arg(file).arg("-o").arg(&output))?;
        read(&output)
    };
    let direct = read_whole(&file.to_string_lossy(), read(file)?)?;
    let [ours, theirs] = [&direct, &read_whole("rewritten", through_llvm(&[])?)?].map(text::print);
    if ours != theirs {
        let (ours, theirs) = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs).unwrap_or_default();
        bail!("read directly it has\n{ours}\nand after LLVM\n{theirs}");
    }
    // Lifting leaves out unreachable blocks, and LLVM removes them only from functions that it may optimise.
    let pruned = ["-S", "-force-remove-attribute=optnone", "-passes=forceattrs,function(unreachableblockelim)"];
    let listing = String::from_utf8(through_llvm(&pruned)?)?;
    compare_with_listing(&direct, &listing)
}

/// Fails unless `module` has the functions of LLVM's `listing`, each with the same operations.
pub fn compare_with_listing(module: &Module, listing: &str) -> Result<()> {
    let places: HashMap<&str, String> = listing.lines().filter_map(listed_place).collect();
    let bodies: Vec<&str> = listing.split("\ndefine ").skip(1).filter_map(|rest| rest.split("\n}\n").next()).collect();
    ensure!(bodies.len() == module.functions().count(), "LLVM sees {} functions", bodies.len());
    for body in bodies {
        let Some(name) = called_name(body) else { continue };
        let Some(func) = module.lookup(&name).and_then(|symbol| module.function(symbol)) else {
            bail!("`{name}` is missing");
        };
        // An invoke goes on in a second line.
        let body = body.replace("\n          to label", " to label");
        // What was inlined into a function without debug information keeps its lines, but no compiler uses them.
        let has_lines = body.lines().next().is_some_and(|heading| heading.contains(" !dbg "));
        let places = if has_lines { &places } else { &HashMap::new() };
        let theirs = census(body.lines().skip(1).filter_map(|line| listed_operation(line, places)));
        let ours = census(func.all_insts().filter_map(|inst| lifted_operation(func, inst, module)));
        if let Some(operation) = ours.keys().chain(theirs.keys()).find(|&it| ours.get(it) != theirs.get(it)) {
            let [ours, theirs] = [&ours, &theirs].map(|census| census.get(operation).unwrap_or(&0));
            bail!("`{name}` has `{operation}` {ours} times, and for LLVM {theirs} times");
        }
    }
    Ok(())
}

fn census(operations: impl Iterator<Item = String>) -> Census {
    let mut census = Census::new();
    operations.for_each(|operation| *census.entry(operation).or_default() += 1);
    census
}

/// What both sides know of an operation, if it is of a kind that is compared.
fn describe(opcode: &str, mut marks: Vec<String>, number: Option<i128>, place: Option<&str>) -> Option<String> {
    let is_in = |list: &str| list.split_whitespace().any(|listed| listed == opcode);
    let is_compared = is_in(KEPT) || !marks.is_empty() && (is_in(KEPT_IF_FLAGGED) || is_in("call invoke"));
    // The result of an `asm goto` goes through such a store.
    let may_be_added = opcode == "store" && marks.is_empty() && number == Some(1);
    marks.sort();
    (is_compared && !may_be_added).then(|| format!("{opcode} {marks:?} {number:?} at {place:?}"))
}

/// Whether the number that is described is the last operand. Otherwise it is the alignment, if there is one.
fn ends_with_operand(opcode: &str) -> bool {
    !["load", "store", "atomicrmw", "cmpxchg", "call", "invoke"].contains(&opcode)
}

fn lifted_operation(func: &Function, inst: Inst, module: &Module) -> Option<String> {
    let (data, opcode) = (&func[inst], func[inst].opcode.name());
    let mut marks: Vec<String> = (data.flags & FLAGS).iter_names().map(|(name, _)| name.to_lowercase()).collect();
    if let Detail::IntCond(cond) = data.detail {
        marks.push(format!("{cond:?}").to_lowercase());
    }
    if let Some(access) = data.access() {
        marks.extend(access.tbaa.map(|_| "!tbaa".into()));
        let on_failure = matches!(data.detail, Detail::Exchange(_, Ordering::SeqCst));
        marks.extend((access.ordering == Ordering::SeqCst || on_failure).then(|| "seq_cst".into()));
    }
    marks.extend(
        func.direct_callee(inst).map(|callee| module[callee].name.clone()).filter(|it| !it.starts_with("anon.")),
    );
    let number = match ends_with_operand(opcode) {
        true => data
            .args
            .last()
            .and_then(|&last| func.as_constant(last))
            .filter(|it| it.ty().bits() > 1)
            .and_then(Constant::signed),
        false => data.access().map(|access| access.align.bytes().into()),
    };
    describe(opcode, marks, number, data.location.map(|place| format!("{}:{}", place.line, place.column)).as_deref())
}

fn listed_operation(line: &str, places: &HashMap<&str, String>) -> Option<String> {
    let line = line.trim_start();
    let line = if line.starts_with('%') { line.split_once(" = ")?.1 } else { line };
    let words: Vec<&str> = line.split([' ', ',']).filter(|word| !word.is_empty() && !word.ends_with("tail")).collect();
    let after = |mark: &str| words.iter().rposition(|&word| word == mark).and_then(|at| words.get(at + 1).copied());
    let opcode = *words.first()?;
    let is_mark = |word: &&&str| Flags::from_name(&word.to_uppercase()).is_some_and(|flag| FLAGS.contains(flag));
    let leading =
        words[1..].iter().take_while(|&&word| word != "ptr" && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let mut marks: Vec<String> = leading.clone().filter(is_mark).map(|&word| word.into()).collect();
    match opcode {
        "icmp" => marks.push((*leading.clone().find(|word| !is_mark(word))?).into()),
        "call" | "invoke" if words.contains(&"asm") => return None,
        "call" | "invoke" => marks.push(called_name(line).filter(|name| !name.starts_with("llvm."))?),
        _ => marks.extend(["!tbaa", "seq_cst"].into_iter().filter(|mark| words.contains(mark)).map(String::from)),
    }
    let width = words.iter().find_map(|word| word.strip_prefix('i')?.parse::<u32>().ok());
    let is_wide = width.is_some_and(|bits| bits > i128::BITS);
    let number = match opcode {
        "call" | "invoke" => None,
        _ if ends_with_operand(opcode) && is_wide => None,
        _ if ends_with_operand(opcode) => words.iter().copied().take_while(|word| !word.starts_with('!')).last(),
        _ => after("align"),
    };
    let place = after("!dbg").and_then(|node| places.get(node));
    describe(opcode, marks, number.and_then(|number| number.parse().ok()), place.map(String::as_str))
}

/// The node that a line of the listing defines, and its line and column, if it is a location with a line.
fn listed_place(line: &str) -> Option<(&str, String)> {
    let (node, fields) = line.split_once(" = ").filter(|(_, fields)| fields.contains("!DILocation("))?;
    let field = |name: &str| fields.split_once(name).and_then(|(_, rest)| rest.split(',').next()).unwrap_or("0");
    (field("line: ") != "0").then(|| (node, format!("{}:{}", field("line: "), field("column: "))))
}

/// The first name in `text` that a list of arguments follows, unless it is only a number.
fn called_name(text: &str) -> Option<String> {
    let name = text.lines().next()?.split('@').skip(1).find_map(|rest| {
        let (name, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_at(rest.find([' ', ',', '(', ')'])?),
        };
        after.starts_with('(').then_some(name)
    })?;
    name.parse::<u64>().is_err().then(|| name.trim_start_matches("\\01").to_owned())
}
