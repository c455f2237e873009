//! Every operation on every kind of type gives what the interpreter's arithmetic gives.
//!
//! The value of each result is known as its function is generated. Results are stored late, and calls, branches and
//! loops come in between, so that many values are live and many are spilled.

mod control;

use std::collections::BTreeSet;

use samovar_ir::testing::{Checker, Dice};
use samovar_ir::{
    Align, Block, Builder, Constant, Declaration, Definition, Detail, Editor, Flags, FloatCond, Function, InstData,
    IntCond, Intern, Linkage, Module, Opcode, Shape, Signature, Symbol, SymbolKind, Type, Value, fold, text,
};

use crate::image::{Image, Plan};
use crate::values::{append, constant, float_type, int_type, vector_of};

const STEPS: usize = 120;

#[test]
fn operations_agree_with_the_interpreter() {
    let (checker, mut seen) = (Checker::new(150), BTreeSet::new());
    for seed in checker.seeds() {
        let mut module = Module::default();
        let clobber = module.declare_unique(Declaration::new("clobber", SymbolKind::Function, Linkage::Import));
        let mut generator = Generator::new(seed, clobber);
        (0..STEPS).for_each(|_| generator.step());
        generator.store_results(0);
        generator.at().ret(None);
        seen.extend(generator.func.all_insts().map(|inst| generator.func[inst].opcode));
        let symbol = module.declare_unique(Declaration::new("f", SymbolKind::Function, Linkage::Strong));
        module.define(symbol, Definition::Function(generator.func.finish()));
        samovar_ir::verify_module(&module).unwrap();

        let provided = [("clobber", clobber_registers as *const ())];
        let image = Image::new(&module, &Plan { provided: &provided, ..Plan::new(seed) });
        let output = image.transform("f", &generator.input, generator.output.len());
        if let Some(wrong) = output.iter().zip(&generator.output).position(|(found, expected)| found != expected) {
            // Results are listed in the order they were made, so the first wrong one is likely to be the cause.
            let is_wrong = |range: &std::ops::Range<usize>| output[range.clone()] != generator.output[range.clone()];
            let first = generator.stored.iter().filter(|(_, range, _)| is_wrong(range)).min_by_key(|entry| entry.0);
            let (_, range, origin) = first.unwrap();
            panic!(
                "seed {seed}: {origin} gave {:x?}; see byte {wrong} in\n{}",
                &output[range.clone()],
                text::print(&module)
            );
        }
    }
    let missing: Vec<_> =
        Opcode::ALL.iter().filter(|&&opcode| is_computed(opcode) && !seen.contains(&opcode)).collect();
    assert!(checker.cases < 50 || missing.is_empty(), "never generated: {missing:?}");
}

/// Changes every register that a callee may change.
pub extern "C" fn clobber_registers() {
    // SAFETY: it changes only registers that it says it does.
    unsafe {
        std::arch::asm!(
            ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\nmov \\r, -77\n.endr",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\npcmpeqd xmm\\n, xmm\\n\n.endr",
            clobber_abi("C"),
        );
    }
}

fn is_computed(opcode: Opcode) -> bool {
    use Opcode::*;
    match opcode.shape() {
        Shape::Special => (ICmp..=Insert).contains(&opcode) && opcode != ThreadLocal,
        shape => shape != Shape::Terminator && opcode != SpaceCast,
    }
}

#[derive(Clone)]
struct Known {
    value: Value,
    constant: Constant,
    origin: String,
}

struct Generator {
    dice: Dice,
    func: Editor,
    block: Block,
    clobber: Symbol,
    /// The results that have not been stored yet.
    live: Vec<Known>,
    pressure: usize,
    input: Vec<u8>,
    output: Vec<u8>,
    stored: Vec<(Value, std::ops::Range<usize>, String)>,
}

impl Generator {
    fn new(seed: u64, clobber: Symbol) -> Generator {
        let func = Editor::new(Function::new(Intern::new(Signature::new(&[Type::PTR; 2], Type::Void))));
        let (mut dice, (live, input, output, stored)) = (Dice::new(seed), Default::default());
        let (block, pressure) = (func.entry(), dice.pick(&[1, 8, 30, 100]));
        Generator { dice, func, block, clobber, live, pressure, input, output, stored }
    }

    fn at(&mut self) -> Builder<'_> {
        self.func.at_end(self.block)
    }

    fn step(&mut self) {
        match self.dice.below(24) {
            0 => {
                let clobber = self.clobber;
                self.at().call_symbol(clobber, Signature::new(&[], Type::Void), &[]);
            }
            1 => self.rotate_in_loop(),
            2 => self.switch(),
            _ => while self.operation().is_none() {},
        }
        self.store_results(self.pressure);
    }

    fn store_results(&mut self, keep: usize) {
        while self.live.len() > keep {
            let known = self.live.swap_remove(self.dice.below(self.live.len()));
            let (offset, out) = (append(&mut self.output, &known.constant), self.func.params(self.func.entry())[1]);
            let address = self.at().offset_by(out, offset as i64);
            self.at().store(address, known.value, Align::BYTE);
            let origin = format!("{} = {}, which", describe(&known.constant), known.origin);
            self.stored.push((known.value, offset..self.output.len(), origin));
        }
    }

    /// `constant` itself, or loaded; an integer perhaps as the low part of a wider one.
    fn supply(&mut self, constant: Constant) -> Known {
        let ty = constant.ty();
        let value = match (self.dice.below(4), ty) {
            (0, _) => self.func.constant(constant.clone()),
            (1, Type::Int(bits @ ..=120)) => {
                let wide = Type::Int(bits + 8);
                let with_noise = Constant::Bits(wide, constant.unsigned().unwrap() | 0xa5 << bits);
                let wide = self.supply(with_noise).value;
                self.at().cast(Opcode::Trunc, wide, ty)
            }
            _ => {
                let (offset, from) = (append(&mut self.input, &constant), self.func.params(self.func.entry())[0]);
                let address = self.at().offset_by(from, offset as i64);
                self.at().load(ty, address, Align::BYTE)
            }
        };
        Known { value, constant, origin: "input".into() }
    }

    fn operand(&mut self, ty: Type) -> Known {
        let candidates: Vec<&Known> = self.live.iter().filter(|known| known.constant.ty() == ty).collect();
        if !candidates.is_empty() && !self.dice.one_in(3) {
            return self.dice.pick(&candidates).clone();
        }
        let constant = constant(&mut self.dice, ty);
        self.supply(constant)
    }

    /// A type whose lanes are of a kind; often that of a recent result.
    fn ty(&mut self, is_kind: fn(Type) -> bool, lane: fn(&mut Dice) -> Type) -> Type {
        match self.live.last().map(|known| known.constant.ty()) {
            Some(ty) if is_kind(ty.lane()) && self.dice.one_in(2) => ty,
            _ => {
                let lane = lane(&mut self.dice);
                if self.dice.one_in(3) { vector_of(&mut self.dice, lane) } else { lane }
            }
        }
    }

    /// Adds a random operation, unless its result would not be defined.
    fn operation(&mut self) -> Option<()> {
        let opcode = self.dice.pick(&[Opcode::ALL, &[Opcode::ICmp, Opcode::FCmp, Opcode::Select, Opcode::Shuffle]]);
        let opcode = Some(self.dice.pick(opcode)).filter(|&opcode| is_computed(opcode))?;
        let (types, ty, detail) = self.shape(opcode)?;
        let mut args: Vec<Known> = types.iter().map(|&ty| self.operand(ty)).collect();
        let limit = match opcode {
            Opcode::Shl | Opcode::LShr | Opcode::AShr => ty.lane().bits(),
            Opcode::ExtractLane | Opcode::InsertLane => types[0].member_count(),
            _ => 0,
        };
        if limit > 0 {
            let small = Constant::int(types[types.len() - 1], self.dice.below(limit as usize) as i128);
            *args.last_mut()? = self.supply(small);
        } else if opcode == Opcode::Select && self.dice.one_in(2) {
            let compared = self.ty(Type::is_int, int_type).lane();
            let (compared, cond) = (types[0].with_lane(compared), Detail::IntCond(self.dice.pick(&IntCond::ALL)));
            let operands = [self.operand(compared), self.operand(compared)];
            args[0] = self.add(InstData::new(Opcode::ICmp, types[0], &[]).with_detail(cond), &operands)?;
        }
        let is_exact = matches!(opcode, Opcode::UDiv | Opcode::SDiv) && self.dice.one_in(2);
        let flags = if is_exact { Flags::EXACT } else { Flags::empty() };
        let result = self.add(InstData::new(opcode, ty, &[]).with_detail(detail).with_flags(flags), &args)?;
        self.live.push(result);
        Some(())
    }

    fn add(&mut self, mut data: InstData, args: &[Known]) -> Option<Known> {
        data.args = args.iter().map(|known| known.value).collect();
        let constants: Vec<Constant> = args.iter().map(|known| known.constant.clone()).collect();
        let constant = fold::evaluate(&data, &constants).filter(Constant::is_well_defined)?;
        let shown = constants.iter().map(describe);
        let origin = format!("{} {:?} {}", data.opcode.name(), data.detail, shown.collect::<Vec<_>>().join(", "));
        Some(Known { value: self.at().add(data), constant, origin })
    }

    /// The types of the operands and the result, and the detail.
    fn shape(&mut self, opcode: Opcode) -> Option<(Vec<Type>, Type, Detail)> {
        use Opcode::*;
        let (int, float) = (self.ty(Type::is_int, int_type), self.ty(Type::is_float, float_type));
        let dice = &mut self.dice;
        let any = dice.pick(&[int, int, float, float, int.with_lane(Type::PTR)]);
        let (vector, truths) = (vector_of(dice, any.lane()), any.with_lane(Type::BOOL));
        let record = Type::structure(vec![int, Type::array(float, 2), any], dice.one_in(4));
        let (index, member) = (dice.pick(&[Type::I8, Type::I32, Type::I64]), dice.below(3) as u32);
        let plain = |args: &[Type], ty: Type| Some((args.to_vec(), ty, Detail::None));
        match (opcode.shape(), opcode) {
            (_, Bswap) if int.lane().bits() % 16 != 0 => None,
            (Shape::IntUnary, _) => plain(&[int], int),
            (Shape::IntBinary, _) => plain(&[int; 2], int),
            (Shape::IntTernary, _) => plain(&[int; 3], int),
            (Shape::Overflow, _) => plain(&[int; 2], Type::structure(vec![int, int.with_lane(Type::BOOL)], false)),
            (Shape::FloatUnary, _) => plain(&[float], float),
            (Shape::FloatBinary, _) => plain(&[float; 2], float),
            (Shape::FloatTernary, _) => plain(&[float; 3], float),
            (Shape::Reduce, _) => plain(&[vector_of(dice, int.lane())], int.lane()),
            (Shape::Cast, _) => cast_types(dice, opcode, int, float).and_then(|(from, to)| plain(&[from], to)),
            (_, ICmp) if !any.lane().is_float() => {
                Some((vec![any; 2], truths, Detail::IntCond(dice.pick(&IntCond::ALL))))
            }
            (_, FCmp) if any.lane().is_float() => {
                Some((vec![any; 2], truths, Detail::FloatCond(FloatCond::from_bits_retain(dice.below(16) as u8))))
            }
            (_, Select) if dice.one_in(8) => plain(&[Type::BOOL, record, record], record),
            (_, Select) => plain(&[dice.pick(&[Type::BOOL, truths, truths]), any, any], any),
            (_, Freeze) => plain(&[any], any),
            (_, Offset) => {
                let (pointer, scale) = (int.with_lane(Type::PTR), dice.pick(&[0, 1, 1, 2, 4, 8, 12, 40, 1 << 33]));
                Some((vec![pointer, int.with_lane(Type::I64)], pointer, Detail::Scale(scale)))
            }
            (_, ExtractLane) => plain(&[vector, index], vector.lane()),
            (_, InsertLane) => plain(&[vector, vector.lane(), index], vector),
            (_, Shuffle) => {
                let (ty, lanes) = (vector_of(dice, vector.lane()), 2 * vector.member_count() as usize);
                let mask = (0..ty.member_count()).map(|_| Some(dice.below(lanes) as u32)).collect();
                Some((vec![vector; 2], ty, Detail::Mask(mask)))
            }
            (_, Extract) => Some((vec![record], record.member(member.into())?.0, Detail::Member(member))),
            (_, Insert) => Some((vec![record, record.member(member.into())?.0], record, Detail::Member(member))),
            _ => None,
        }
    }
}

fn cast_types(dice: &mut Dice, opcode: Opcode, int: Type, float: Type) -> Option<(Type, Type)> {
    use Opcode::*;
    let (other_int, other_float) = (int.with_lane(int_type(dice)), float.with_lane(float_type(dice)));
    let (from, to) = match opcode {
        Trunc | ZExt | SExt => (int, other_int),
        FpTrunc | FpExt => (float, other_float),
        FpToUi | FpToSi => (float, float.with_lane(int.lane())),
        UiToFp | SiToFp => (int, int.with_lane(float.lane())),
        PtrToInt => (int.with_lane(Type::PTR), int),
        IntToPtr => (int, int.with_lane(Type::PTR)),
        _ => {
            let (from, lane) = (dice.pick(&[int, float]), dice.pick(&[other_int, other_float]).lane());
            let (whole, lanes) = (Type::Int(from.bits() as u32), (from.bits() / lane.bits()).clamp(1, 64) as u32);
            let to = dice.pick(&[whole, lane, Type::vector(lane, lanes)]);
            return (from.bits() == to.bits()).then(|| dice.pick(&[(from, to), (to, from)]));
        }
    };
    let is_valid = match opcode {
        Trunc | FpTrunc => from.bits() > to.bits(),
        ZExt | SExt | FpExt => from.bits() < to.bits(),
        // LLVM would do these, and it is wrong where they overflow.
        UiToFp | SiToFp => from.lane().bits() <= 128,
        _ => true,
    };
    is_valid.then_some((from, to))
}

fn describe(constant: &Constant) -> String {
    format!("{} {}", constant.ty(), text::print_constant(constant, &Module::default()))
}
