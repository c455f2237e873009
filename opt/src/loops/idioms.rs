//! Idioms: a loop's store that fills or copies consecutive memory becomes one `memset`, `memcpy` or `memmove`.

use samovar_ir::{
    Access, Align, Constant, Detail, Editor, Effects, FnFlags, Function, Inst, InstData, Opcode, Type, Value,
};

use super::indvars::sole_exact_exit;
use super::licm::LoopMemory;
use super::visit::{Candidate, Edit, Verdict, Visit, require, visit_loops};
use crate::analysis::{CountedExit, Induction, Linear, LoopShape, Recurrence};
use crate::ipo::library::supplied;
use crate::{Changed, Context};

/// Replaces the stores of hot loops that fill or copy enough memory.
pub fn recognize_idioms(func: &mut Editor, cx: &mut Context) -> Changed {
    if may_implement_builtin(func, cx) { Changed::No } else { visit_loops(func, cx, Visit::HotInnermost, recognize) }
}

/// The program's own `memset` may call this very loop, and need not do only what the library's does.
fn may_implement_builtin(func: &Function, cx: &Context) -> bool {
    func.attrs.flags.contains(FnFlags::NOBUILTIN)
        || func.attrs.settings.iter().any(|(key, _)| key.starts_with("no-builtin"))
        || ["memset", "memcpy", "memmove", "bzero"].iter().any(|name| supplied(cx.program.symbols(), name).is_some())
}

/// A store to consecutive addresses, and where its bytes come from.
struct Idiom {
    store: Inst,
    to: Recurrence,
    source: Source,
}

enum Source {
    Byte(Value),
    Load(Inst, Recurrence),
}

fn recognize(func: &mut Editor, lp: &Candidate, cx: &mut Context) -> Verdict {
    let mut induction = Induction::new(func, lp);
    let stores: Vec<Inst> = lp.insts(func).filter(|&inst| func[inst].opcode == Opcode::Store).collect();
    let idioms: Vec<Idiom> =
        stores.into_iter().filter_map(|store| Idiom::of(func, lp, store, &mut induction)).collect();
    if idioms.is_empty() {
        return Ok(Edit::None);
    }
    let exit = sole_exact_exit(func, lp, &mut induction).filter(|exit| lp.back_edges == [exit.stay]);
    let exit = exit.ok_or("the trip count is not known on entering the loop")?;
    let goes_on = |inst| func.effects(inst).always_continues() && !func.effects(inst).contains(Effects::ORDERED);
    require(lp.insts(func).all(goes_on) && lp.is_acyclic(func), "the loop may stop or be watched before it ends")?;

    let trips = exit.passes.map_or(lp.expected_trips(func), |n| n as f64 + 1.0);
    let memory = LoopMemory::new(func, lp, Effects::READS | Effects::WRITES, cx);
    let choices: Vec<_> = idioms.iter().map(|idiom| idiom.choose_opcode(func, &memory, trips, cx)).collect();
    for (idiom, opcode) in idioms.iter().zip(&choices) {
        if let Ok(opcode) = *opcode {
            cx.applied(func, lp.header, format_args!("replaced a store by a {}", opcode.name()));
            idiom.replace(func, lp, &exit, opcode);
        }
    }
    choices.iter().find(|choice| choice.is_ok()).unwrap_or(&choices[0]).map(|_| Edit::Values)
}

impl Idiom {
    fn of(func: &mut Editor, lp: &LoopShape, store: Inst, induction: &mut Induction) -> Option<Idiom> {
        let (address, value) = (func[store].args[0], func[store].args[1]);
        let (ty, to) = (func.ty(value), induction.recurrence(func, address)?);
        let is_dense = !ty.is_aggregate() && to.step != 0 && Some(ty.bits()) == to.step.unsigned_abs().checked_mul(8);
        if !is_dense || !lp.always_runs(func, func.block_of(store)) {
            return None;
        }
        let source = if ty == Type::I8 && lp.is_invariant(func, value) {
            Source::Byte(value)
        } else if let Some(constant) = func.as_constant(value) {
            let byte = repeated_byte(constant)?;
            Source::Byte(func.int(Type::I8, byte.into()))
        } else {
            let load = func.as_inst(value).filter(|&load| func[load].opcode == Opcode::Load)?;
            let from = induction.recurrence(func, func[load].args[0]).filter(|from| from.step == to.step)?;
            (func.use_count(value) == 1).then_some(Source::Load(load, from))?
        };
        Some(Idiom { store, to, source })
    }

    fn choose_opcode(
        &self,
        func: &Editor,
        memory: &LoopMemory,
        trips: f64,
        cx: &Context,
    ) -> Result<Opcode, &'static str> {
        let bytes = trips * self.to.step.unsigned_abs() as f64;
        require(bytes >= cx.limits.idiom_bytes, "the loop writes too few bytes to pay for a call")?;
        let place = |inst| memory.aliases.place(func, inst).expect("a load or store has a place");
        let (aliases, target) = (&memory.aliases, place(self.store));
        let load = if let Source::Load(load, _) = self.source { Some(load) } else { None };
        let interferes = |inst| {
            let changes_source = load.is_some_and(|load| aliases.may_write(func, inst, &place(load)));
            inst != self.store && Some(inst) != load && (changes_source || memory.may_touch(func, inst, &target))
        };
        require(!memory.any(interferes), "something else in the loop may touch the same memory")?;
        let Source::Load(load, from) = &self.source else { return Ok(Opcode::MemSet) };
        match from.start.minus(&self.to.start).as_constant() {
            Some(lead) if lead.signum() == from.step.signum() => Ok(Opcode::MemMove),
            None if !aliases.may_overlap(func, &place(*load), &target) => Ok(Opcode::MemCopy),
            _ => Err("the copy may read what it has written"),
        }
    }

    fn replace(&self, func: &mut Editor, lp: &LoopShape, exit: &CountedExit, opcode: Opcode) {
        let align = |inst: Inst| func[inst].access().map_or(Align::BYTE, |access| access.align);
        let detail = match self.source {
            Source::Byte(_) => Detail::Access(Access::aligned(align(self.store))),
            Source::Load(load, _) => Detail::Transfer(Access::aligned(align(self.store)), align(load)),
        };
        let mut at = func.at_end(lp.preheader);
        let passes = exit.build_passes(&mut at);
        let passes = Linear::of(&at, passes);
        let lowest = |range: &Recurrence| if range.step > 0 { range.start.clone() } else { range.at(&passes) };
        let to = lowest(&self.to).build(&mut at, Type::PTR);
        let from = match &self.source {
            Source::Byte(byte) => *byte,
            Source::Load(_, from) => lowest(from).build(&mut at, Type::PTR),
        };
        let length = Linear::from(0).plus_times(&passes.plus(1), self.to.step.abs()).build(&mut at, Type::I64);
        at.add(InstData::new(opcode, Type::Void, &[to, from, length]).with_detail(detail));
        func.remove(self.store);
    }
}

/// The byte of which `constant` consists.
fn repeated_byte(constant: &Constant) -> Option<u8> {
    match constant {
        Constant::Bits(ty, bits) if ty.bits() % 8 == 0 => {
            let bytes = &bits.to_le_bytes()[..ty.store_size() as usize];
            bytes.iter().all(|&byte| byte == bytes[0]).then_some(bytes[0])
        }
        Constant::Members(_, lanes) if lanes.iter().all(|lane| *lane == lanes[0]) => repeated_byte(&lanes[0]),
        _ => None,
    }
}
