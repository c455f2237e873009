//! Rare operations, each as a call of a small function that another code generator compiles.
//!
//! A helper takes the address of a buffer, loads the operands that are not constants from it, and stores the result.

use samovar_ir::{Align, Asm, Attrs, Constant, Editor, Function, InstData, Intern, Signature, SlotData, Tail, Type};

use super::calls::Destination;
use super::{Outcome, Selector, unsupported};
use crate::RelocationTarget;
use crate::machine::{Kind, Op, Operand};

const CPUID: &[u8] = &[0x0f, 0xa2];

/// The settings that say which instructions a function may use.
const TARGET_SETTINGS: [&str; 4] = ["target-cpu", "target-features", "tune-cpu", "min-legal-vector-width"];
/// What assembly mentions if it may depend on the frame that it runs in.
const FRAME_WORDS: [&str; 8] = ["%rsp", "%rbp", "{rsp}", "{rbp}", "{sp}", "{bp}", "[rsp", "[rbp"];

impl Selector<'_> {
    pub(super) fn helper(&mut self, data: &InstData) -> Outcome<Operand> {
        let mut helper = Editor::new(Function::new(Intern::new(Signature::new(&[Type::PTR], Type::Void))));
        let settings = self.func.attrs.settings.iter().filter(|(key, _)| TARGET_SETTINGS.contains(&key.as_str()));
        helper.set_attrs(Attrs { settings: settings.copied().collect(), ..Attrs::default() });
        let (entry, mut inner) = (helper.entry(), InstData { tag: 0, location: None, observed: None, ..data.clone() });
        if let samovar_ir::Detail::Call(info) = &mut inner.detail {
            std::sync::Arc::make_mut(info).tail = Tail::No;
        }

        let (base, mut build) = (helper.params(entry)[0], helper.at_end(entry));
        let (mut size, mut stored) = (0, Vec::new());
        for arg in &mut inner.args {
            let ty = self.func.ty(*arg);
            *arg = match self.func.as_constant(*arg) {
                Some(constant) => build.constant(Constant::clone(constant)),
                None => {
                    stored.push((*arg, size));
                    let address = build.offset_by(base, size as i64);
                    size += ty.size().next_multiple_of(8);
                    build.load(ty, address, Align::BYTE)
                }
            };
        }
        let result = build.add(inner);
        if data.ty != Type::Void {
            build.store(base, result, Align::BYTE);
        }
        build.ret(None);
        self.helpers.push(helper.finish());

        let buffer = self.aligned_local(SlotData { size: size.max(data.ty.size()), align: Align::new(16) });
        let address = self.pointed(buffer);
        for (value, offset) in stored {
            let operand = self.value(value);
            self.store(self.func.ty(value), address.plus(offset), operand);
        }
        let target = RelocationTarget::Helper(self.helpers.len() as u32 - 1);
        self.plain_call(Destination::Direct(target), &[Type::PTR], Type::Void, &[buffer])?;
        Ok(if data.ty == Type::Void { Operand::None } else { self.load(data.ty, address, false) })
    }

    pub(super) fn asm(&mut self, asm: &Asm, data: &InstData) -> Outcome<Operand> {
        if let Some(result) = self.empty_asm(asm, data) {
            self.effect(Op::bare(Kind::Nothing));
            return Ok(result);
        } else if let Some(result) = self.cpuid(asm, data) {
            return Ok(result);
        } else if FRAME_WORDS.iter().any(|word| asm.text.contains(word) || asm.constraints.contains(word)) {
            return unsupported("its assembly uses the frame");
        }
        self.helper(data)
    }

    /// What an instruction that describes the CPU leaves in `eax`, `ebx`, `ecx` and `edx`.
    pub(super) fn query(&mut self, bytes: &'static &'static [u8], eax: Operand, ecx: Operand) -> [Operand; 4] {
        let place = self.scratch();
        self.effect(Op::new(Kind::Query(bytes), eax, ecx).with(place.offset));
        [0, 4, 8, 12].map(|offset| self.load_bytes(4, place.plus(offset), false))
    }

    /// The result of assembly that is `cpuid`, alone or between the moves that bring `rbx` out through an operand.
    fn cpuid(&mut self, asm: &Asm, data: &InstData) -> Option<Operand> {
        let lines: Vec<&str> = asm.text.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()).collect();
        let is_swap = |line: &str| (line.starts_with("mov") || line.starts_with("xchg")) && line.contains("rbx");
        let is_wrapped = matches!(lines[..], [before, "cpuid", after] if is_swap(before) && is_swap(after));
        (is_wrapped || lines == ["cpuid"]).then_some(())?;
        let (mut outputs, mut inputs, mut args) = (Vec::new(), [Operand::Imm(0); 4], data.args.iter());
        for text in asm.constraints.split(',').filter(|text| !text.starts_with('~')) {
            let name = text.trim_start_matches(['=', '&']);
            let named = ["{ax}", "{bx}", "{cx}", "{dx}"].iter().position(|known| *known == name);
            if text.starts_with('=') {
                outputs.push(named.or((is_wrapped && name == "r").then_some(1))?);
            } else {
                let index = named.or_else(|| outputs.get(name.parse::<usize>().ok()?).copied())?;
                let arg = *args.next().filter(|&&arg| self.func.ty(arg) == Type::I32)?;
                inputs[index] = self.value(arg);
            }
        }
        let is_single = data.ty == Type::I32 && outputs.len() == 1;
        (is_single || data.ty == Type::structure(vec![Type::I32; outputs.len()], false)).then_some(())?;
        let registers = self.query(&CPUID, inputs[0], inputs[2]);
        let results: Vec<Operand> = outputs.into_iter().map(|index| registers[index]).collect();
        Some(if is_single { results[0] } else { self.group(&results) })
    }

    /// The result of assembly that does nothing, if each of its outputs is tied to an input.
    fn empty_asm(&mut self, asm: &Asm, data: &InstData) -> Option<Operand> {
        let is_idle = |line: &str| {
            let is_comment = line.starts_with("/*") && line.find("*/") == Some(line.len() - 2);
            let mut statements = line.split('#').next().unwrap_or_default().split(';');
            let is_padding = |word: &str| matches!(word, ".p2align" | ".align" | ".balign" | "nop" | "pause");
            is_comment || statements.all(|statement| statement.split_whitespace().next().is_none_or(is_padding))
        };
        asm.text.lines().map(str::trim).all(is_idle).then_some(())?;

        // An output in memory has an operand, as each input has.
        let constraints = || asm.constraints.split(',').filter(|text| !text.is_empty() && !text.starts_with('~'));
        let is_result = |text: &str| text.starts_with('=') && !text.contains('*');
        let mut results = Vec::new();
        for (number, _) in constraints().enumerate().filter(|(_, text)| is_result(text)) {
            let tied = constraints().filter(|text| !is_result(text)).position(|text| text.parse() == Ok(number))?;
            results.push(*data.args.get(tied)?);
        }
        let types: Vec<Type> = results.iter().map(|&value| self.func.ty(value)).collect();
        let results = self.values(&results);
        match types[..] {
            [] => (data.ty == Type::Void).then_some(Operand::None),
            [only] => (only == data.ty).then_some(results[0]),
            _ => (Type::structure(types, false) == data.ty).then(|| self.group(&results)),
        }
    }
}
