//! Printing a function's interface, slots, blocks and edges, with names in layout order.

use std::fmt::Write;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::atoms::{self, Printer, annotations, list, real};
use crate::text::implied;
use crate::text::words::Keyword;
use crate::{Block, Edge, Function, Opcode, Quality, Slot, SlotData, Type, Value};

pub struct FunctionPrinter<'a> {
    pub printer: &'a Printer<'a>,
    pub func: &'a Function,
    /// Whether annotations and probabilities are left out.
    pub is_brief: bool,
    used_slots: Vec<Slot>,
    value_numbers: SecondaryMap<Value, Option<u32>>,
    block_numbers: SecondaryMap<Block, Option<u32>>,
}

impl<'a> FunctionPrinter<'a> {
    pub fn new(printer: &'a Printer<'a>, func: &'a Function) -> Self {
        let operands = func.all_insts().flat_map(|inst| &func[inst].args);
        let uses = operands.chain(func.edges().flat_map(|edge| func.edge_args(edge)));
        let mut used = EntitySet::new();
        used.extend(uses.copied().filter(|&value| func.values.is_valid(value)));
        let used_slots: Vec<Slot> = func.slots().filter(|&slot| used.contains(func.slot_address(slot))).collect();
        let results = |block| {
            let with_result =
                func.insts(block).filter(|&i| func[i].ty != Type::Void && !func[i].opcode.is_terminator());
            with_result.map(|inst| func.result(inst))
        };
        let values = func.blocks().flat_map(|block| func.params(block).iter().copied().chain(results(block)));
        let mut value_numbers: SecondaryMap<_, _> = values.zip((0..).map(Some)).collect();
        used_slots.iter().zip(0..).for_each(|(&slot, number)| value_numbers[func.slot_address(slot)] = Some(number));
        let block_numbers = func.blocks().zip((0..).map(Some)).collect();
        FunctionPrinter { printer, func, is_brief: false, used_slots, value_numbers, block_numbers }
    }

    /// The printer for a [`Listing`](super::Listing).
    pub fn brief(mut self) -> Self {
        self.value_numbers.iter_mut().for_each(|(value, number)| *number = number.map(|_| value.as_u32()));
        self.block_numbers.iter_mut().for_each(|(block, number)| *number = number.map(|_| block.as_u32()));
        FunctionPrinter { is_brief: true, ..self }
    }

    pub fn interface(&self) -> String {
        let func = self.func;
        let personality = func.personality.map(|symbol| format!("personality {}", self.printer.symbol(symbol)));
        atoms::signature(self.params(func.entry()), &func.signature, &func.attrs) + &atoms::spaced(personality)
    }

    pub fn body(&self) -> String {
        let mut out = String::new();
        for &slot in &self.used_slots {
            let SlotData { size, align } = self.func[slot];
            let align = annotations(atoms::align(align, implied::object_align(size)));
            let _ = writeln!(out, "  {} = slot {size}{align}", self.value(self.func.slot_address(slot), None));
        }
        for block in self.func.blocks() {
            let _ = writeln!(out, "{}", self.label(block));
            for inst in self.func.insts(block) {
                let _ = writeln!(out, "  {}", self.inst(inst));
            }
        }
        out
    }

    fn label(&self, block: Block) -> String {
        let (func, count) = (self.func, self.func.count(block));
        let is_entry = block == func.entry();
        let params = if is_entry || func.params(block).is_empty() { String::new() } else { list(self.params(block)) };
        let implied_quality = if is_entry { Quality::Guessed } else { func.count(func.entry()).quality };
        let quality = atoms::spaced((count.quality != implied_quality).then(|| count.quality.word()));
        format!("{}{params}: count {}{quality}", self.block(block), real(count.value))
    }

    pub fn params(&self, block: Block) -> Vec<String> {
        let param = |&param: &Value| format!("{}: {}", self.value(param, None), self.func.ty(param));
        self.func.params(block).iter().map(param).collect()
    }

    pub fn block(&self, block: Block) -> String {
        self.block_numbers[block].map_or_else(|| format!("removed.{block}"), |number| format!("b{number}"))
    }

    /// The type of `value`, if it appears by name.
    pub fn named_type(&self, value: Value) -> Option<Type> {
        self.value_numbers[value].map(|_| self.func.ty(value))
    }

    /// A value's name or, for a constant, its literal with its type unless that is the `implied` one.
    pub fn value(&self, value: Value, implied: Option<Type>) -> String {
        let constant = Some(value).filter(|&value| self.func.values.is_valid(value));
        match (self.value_numbers[value], constant.and_then(|value| self.func.as_constant(value))) {
            (_, Some(constant)) => self.printer.constant(constant, implied),
            (Some(number), _) if self.func.as_slot(value).is_some() => format!("%s{number}"),
            (Some(number), _) => format!("%{number}"),
            _ if value == Value::OUTCOME => "outcome".into(),
            _ => format!("%removed.{value}"),
        }
    }

    /// The edges out of `block`, whose terminator has this opcode and an operand of type `switched`.
    pub fn edges(&self, block: Block, opcode: Opcode, switched: Type) -> Vec<String> {
        let edges = self.func.succs(block);
        let are_even = edges.iter().all(|&edge| self.func.probability(edge) == 1.0 / edges.len() as f64);
        let is_weighted = !are_even && !self.is_brief;
        let print = |(index, &edge): (usize, &Edge)| {
            let probability = atoms::spaced(is_weighted.then(|| format!("prob {}", real(self.func.probability(edge)))));
            let target = self.edge_target(edge) + &probability;
            match opcode {
                Opcode::Switch if index > 0 => format!("{}: {target}", atoms::scalar(switched, self.func.case(edge))),
                _ => target,
            }
        };
        edges.iter().enumerate().map(print).collect()
    }

    fn edge_target(&self, edge: Edge) -> String {
        let (target, args) = (self.func.target(edge), self.func.edge_args(edge));
        let implied = |index: usize| self.func.params(target).get(index).map(|&param| self.func.ty(param));
        let args = args.iter().enumerate().map(|(index, &arg)| self.value(arg, implied(index)));
        if args.len() == 0 { self.block(target) } else { self.block(target) + &list(args) }
    }
}
