//! Printing one instruction: `result = opcode words operands edges [annotations]`.

use super::atoms::{self, annotations, commas, list, quoted, real, spaced};
use super::function::FunctionPrinter;
use crate::text::implied;
use crate::text::words::{Keyword, flag_words};
use crate::{
    Access, Align, CallInfo, Callee, Clause, Detail, Inst, InstData, Location, Observed, Opcode, Ordering, Scope, Tail,
    Type,
};

impl FunctionPrinter<'_> {
    pub fn inst(&self, inst: Inst) -> String {
        let data = &self.func[inst];
        let name = || self.value(self.func.result(inst), None);
        let result = match data.ty {
            ty if ty == Type::Void || data.opcode.is_terminator() => String::new(),
            _ if data.call().is_some() => format!("{} = ", name()),
            ty => format!("{}: {ty} = ", name()),
        };
        let words = spaced(flag_words(data.flags).chain(detail_word(&data.detail)));
        let operands = data.call().map_or_else(|| self.operands(data), |call| self.call(data, call));
        let notes = self.detail_notes(data).into_iter().chain(self.observed(data)).chain(data.location.map(location));
        let rest = spaced(Some(self.with_edges(inst, operands)).filter(|rest| !rest.is_empty()));
        format!("{result}{}{words}{rest}{}", data.opcode.name(), annotations(notes.filter(|_| !self.is_brief)))
    }

    fn operand_type(&self, data: &InstData, index: usize) -> Option<Type> {
        data.args.get(index).and_then(|&value| self.func.values.get(value)).map(|node| node.ty)
    }

    fn operands(&self, data: &InstData) -> String {
        let known = std::array::from_fn(|index| data.args.get(index).and_then(|&value| self.named_type(value)));
        let implied = |index| implied::operand_type(data, index, known, self.func.signature.result.ty);
        let operands = commas(data.args.iter().enumerate().map(|(index, &value)| self.value(value, implied(index))));
        match data.detail {
            Detail::Scale(scale) if scale != 1 => format!("{operands} * {scale}"),
            _ => operands,
        }
    }

    fn call(&self, data: &InstData, call: &CallInfo) -> String {
        let callee = match call.callee {
            Callee::Value => data.callee().map(|callee| self.value(callee, None)).unwrap_or_default(),
            Callee::Intrinsic(name) => format!("intrinsic {}", quoted(&*name)),
            Callee::Asm(asm) => {
                format!("asm{} {} {}", spaced(flag_words(asm.flags)), quoted(&asm.text), quoted(&asm.constraints))
            }
        };
        let args = data.call_args().iter().map(|&arg| self.value(arg, None)).collect();
        callee + &atoms::signature(args, &call.signature, &call.attrs)
    }

    fn with_edges(&self, inst: Inst, operands: String) -> String {
        let data = &self.func[inst];
        if !data.opcode.is_terminator() || !self.func.has_inst(inst) {
            return operands;
        }
        let switched = self.operand_type(data, 0).unwrap_or(Type::Void);
        let edges = self.edges(self.func.block_of(inst), data.opcode, switched);
        let edges = edges.join(if data.opcode == Opcode::Switch { ",\n    " } else { ", " });
        match (operands.is_empty() || edges.is_empty(), data.call()) {
            (true, _) => operands + &edges,
            (false, Some(_)) => format!("{operands} to {edges}"),
            (false, None) => format!("{operands}, {edges}"),
        }
    }

    fn detail_notes(&self, data: &InstData) -> Vec<String> {
        let implied_align = || implied::access_align(data, self.operand_type(data, 1));
        let mut notes = data.access().map(|access| self.access(access, implied_align())).unwrap_or_default();
        match &data.detail {
            Detail::Member(index) => notes.push(format!("member {index}")),
            Detail::Mask(mask) => {
                let lanes = mask.iter().map(|lane| lane.map_or("poison".into(), |lane| lane.to_string()));
                notes.push(format!("mask {}", list(lanes)));
            }
            Detail::Exchange(_, failure) => notes.push(format!("failure {}", failure.word())),
            &Detail::Transfer(_, source) => {
                notes.extend(atoms::align(source, Align::BYTE).map(|a| format!("source_{a}")))
            }
            Detail::Scope(declared) => notes.push(format!("id {}", scope(declared))),
            Detail::Call(call) => {
                notes.extend(call.handlers.cleanup.then(|| "cleanup".into()));
                notes.extend(call.handlers.clauses.iter().map(|clause| self.clause(clause)));
            }
            _ => {}
        }
        notes
    }

    fn access(&self, access: &Access, implied_align: Align) -> Vec<String> {
        let mut notes = Vec::from_iter(atoms::align(access.align, implied_align));
        notes.extend((access.ordering != Ordering::NotAtomic).then(|| access.ordering.word()));
        notes.extend(access.tbaa.map(|tbaa| {
            let (base, scalar) = (self.printer.tbaa_type(tbaa.base), self.printer.tbaa_type(tbaa.access));
            let is_whole = base == scalar && tbaa.offset == 0;
            if is_whole { format!("tbaa {scalar}") } else { format!("tbaa {scalar} in {base} + {}", tbaa.offset) }
        }));
        if let Some(scopes) = &access.scopes {
            let named = [("within", &scopes.within), ("apart", &scopes.apart)].into_iter();
            let present = named.filter(|(_, scopes)| !scopes.is_empty());
            notes.extend(present.map(|(word, scopes)| format!("{word} {}", list(scopes.iter().map(scope)))));
        }
        notes.extend(access.range.map(|range| format!("range ({}, {})", range.0, range.1)));
        notes
    }

    fn clause(&self, clause: &Clause) -> String {
        match clause {
            Clause::Catch(None) => "catch any".into(),
            &Clause::Catch(Some(symbol)) => format!("catch {}", self.printer.symbol(symbol)),
            Clause::Filter(symbols) => format!("filter {}", list(symbols.iter().map(|&s| self.printer.symbol(s)))),
        }
    }

    fn observed(&self, data: &InstData) -> Option<String> {
        Some(match data.observed.as_deref()? {
            Observed::Bias(share) => format!("bias {}", real(share)),
            Observed::Path(path) => {
                let kind = if path.repeats { "cycle" } else { "path" };
                let [steps, words] = [&path.steps, &path.words].map(|numbers| list(numbers.iter().map(u32::to_string)));
                let from = if path.words.is_empty() { String::new() } else { format!(" from {words}") };
                format!("{kind} {steps}{from}: {}", real(path.share))
            }
            Observed::Values(values) => {
                let seen =
                    |(value, share): &(_, f32)| format!("{}: {}", self.printer.constant(value, None), real(share));
                format!("values {}", list(values.iter().map(seen)))
            }
        })
    }
}

fn detail_word(detail: &Detail) -> Option<String> {
    match detail {
        Detail::IntCond(cond) => Some(cond.word()),
        Detail::FloatCond(cond) => Some(cond.word()),
        Detail::Rmw(_, op) => Some(op.word()),
        Detail::Call(call) if call.tail != Tail::No => Some(call.tail.word()),
        _ => None,
    }
}

fn scope(scope: &Scope) -> String {
    format!("{}:{}", scope.domain, scope.id)
}

fn location(Location { file, line, column, .. }: Location) -> String {
    format!("at {}:{line}:{column}", quoted(&*file))
}
