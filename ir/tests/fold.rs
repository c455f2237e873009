//! The folder against Rust's own arithmetic, and against enumerating every value of `undef`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use samovar_ir::Opcode::{self, *};
use samovar_ir::{
    Constant, Data, Detail, Flags, FloatCond, FloatKind, InstData, IntCond, Relocation, Symbol, Type, fold, text,
};

fn flagged(opcode: Opcode, flags: Flags, ty: Type, args: &[Constant]) -> Option<Constant> {
    fold::evaluate(&InstData::new(opcode, ty, &[]).with_flags(flags), args)
}

fn plain(opcode: Opcode, ty: Type, args: &[Constant]) -> Option<Constant> {
    flagged(opcode, Flags::empty(), ty, args)
}

/// Checks every integer opcode at the width of these two types.
macro_rules! check_integers {
    ($unsigned:ty, $signed:ty, $a:expr, $b:expr) => {{
        let (ty, a, b) = (Type::Int(<$unsigned>::BITS), $a as $unsigned, $b as $unsigned);
        let (sa, sb, shift) = (a as $signed, b as $signed, (b as u32) % <$unsigned>::BITS);
        let int = |value: $unsigned| Constant::Bits(ty, value.into());
        let signed = |value: $signed| int(value as $unsigned);
        let or_poison = |value: Option<Constant>| Some(value.unwrap_or(Constant::Poison(ty)));
        let (both, shifted) = ([int(a), int(b)], [int(a), int(shift as $unsigned)]);
        for (opcode, expected) in [
            (Add, Some(int(a.wrapping_add(b)))),
            (Sub, Some(int(a.wrapping_sub(b)))),
            (Mul, Some(int(a.wrapping_mul(b)))),
            (UDiv, a.checked_div(b).map(int)),
            (URem, a.checked_rem(b).map(int)),
            (SDiv, sa.checked_div(sb).map(signed)),
            (SRem, sa.checked_rem(sb).map(signed)),
            (And, Some(int(a & b))),
            (Or, Some(int(a | b))),
            (Xor, Some(int(a ^ b))),
            (Shl, or_poison(u32::try_from(b).ok().and_then(|b| a.checked_shl(b)).map(int))),
            (UMin, Some(int(a.min(b)))),
            (UMax, Some(int(a.max(b)))),
            (SMin, Some(signed(sa.min(sb)))),
            (SMax, Some(signed(sa.max(sb)))),
            (UAddSat, Some(int(a.saturating_add(b)))),
            (USubSat, Some(int(a.saturating_sub(b)))),
            (SAddSat, Some(signed(sa.saturating_add(sb)))),
            (SSubSat, Some(signed(sa.saturating_sub(sb)))),
        ] {
            prop_assert_eq!(plain(opcode, ty, &both), expected, "{:?}", opcode);
        }
        for (opcode, checked, flags, result) in [
            (Add, UAddOverflow, Flags::NUW, a.checked_add(b).map(int)),
            (Sub, USubOverflow, Flags::NUW, a.checked_sub(b).map(int)),
            (Mul, UMulOverflow, Flags::NUW, a.checked_mul(b).map(int)),
            (Add, SAddOverflow, Flags::NSW, sa.checked_add(sb).map(signed)),
            (Sub, SSubOverflow, Flags::NSW, sa.checked_sub(sb).map(signed)),
            (Mul, SMulOverflow, Flags::NSW, sa.checked_mul(sb).map(signed)),
        ] {
            let pair = Type::structure(vec![ty, Type::BOOL], false);
            let members = vec![plain(opcode, ty, &both).unwrap(), Constant::bool(result.is_none())];
            prop_assert_eq!(plain(checked, pair, &both), Some(Constant::members(pair, members)), "{:?}", checked);
            prop_assert_eq!(flagged(opcode, flags, ty, &both), or_poison(result), "{:?} {:?}", opcode, flags);
        }
        for (opcode, flags, holds, value) in [
            (Shl, Flags::NUW, a << shift >> shift == a, int(a << shift)),
            (Shl, Flags::NSW, sa << shift >> shift == sa, int(a << shift)),
            (LShr, Flags::EXACT, a >> shift << shift == a, int(a >> shift)),
            (AShr, Flags::EXACT, a >> shift << shift == a, signed(sa >> shift)),
        ] {
            prop_assert_eq!(plain(opcode, ty, &shifted), Some(value.clone()), "{:?}", opcode);
            prop_assert_eq!(flagged(opcode, flags, ty, &shifted), or_poison(holds.then_some(value)), "{:?}", opcode);
        }
        for (opcode, expected) in [
            (Abs, sa.unsigned_abs()),
            (Ctpop, a.count_ones() as $unsigned),
            (Ctlz, a.leading_zeros() as $unsigned),
            (Cttz, a.trailing_zeros() as $unsigned),
            (Bswap, a.swap_bytes()),
            (Bitreverse, a.reverse_bits()),
        ] {
            prop_assert_eq!(plain(opcode, ty, &[int(a)]), Some(int(expected)), "{:?}", opcode);
        }
        prop_assert_eq!(plain(Fshl, ty, &[int(a), int(a), int(b)]), Some(int(a.rotate_left(shift))));
        prop_assert_eq!(plain(Fshr, ty, &[int(a), int(a), int(b)]), Some(int(a.rotate_right(shift))));
        let outcomes = [a == b, a != b, a < b, a <= b, a > b, a >= b, sa < sb, sa <= sb, sa > sb, sa >= sb];
        for (cond, outcome) in IntCond::ALL.into_iter().zip(outcomes) {
            let compare = InstData::new(ICmp, Type::BOOL, &[]).with_detail(Detail::IntCond(cond));
            prop_assert_eq!(fold::evaluate(&compare, &both), Some(Constant::bool(outcome)), "{:?}", cond);
        }
        prop_assert_eq!(plain(SExt, Type::Int(200), &[int(a)]), Some(Constant::int(Type::Int(200), sa.into())));
        prop_assert_eq!(
            plain(UiToFp, Type::F32, &[int(a)]),
            Some(Constant::Bits(Type::F32, (a as f32).to_bits().into()))
        );
        prop_assert_eq!(
            plain(SiToFp, Type::F64, &[int(a)]),
            Some(Constant::Bits(Type::F64, (sa as f64).to_bits().into()))
        );
    }};
}

/// Checks every float opcode in one format. A NaN result must not be folded.
macro_rules! check_floats {
    ($float:ty, $ty:expr, $values:expr) => {{
        let [a, b, c]: [$float; 3] = $values;
        let float = |value: $float| Constant::Bits($ty, value.to_bits().into());
        for (opcode, arity, expected) in [
            (FAdd, 2, a + b),
            (FSub, 2, a - b),
            (FMul, 2, a * b),
            (FDiv, 2, a / b),
            (FRem, 2, a % b),
            (Fma, 3, a.mul_add(b, c)),
            (Sqrt, 1, a.sqrt()),
            (Floor, 1, a.floor()),
            (Ceil, 1, a.ceil()),
            (FTrunc, 1, a.trunc()),
        ] {
            let expected = (!expected.is_nan()).then(|| float(expected));
            prop_assert_eq!(plain(opcode, $ty, &[a, b, c].map(float)[..arity]), expected, "{:?}", opcode);
        }
        if a != b && !a.is_nan() && !b.is_nan() {
            prop_assert_eq!(plain(MinNum, $ty, &[a, b].map(float)), Some(float(a.min(b))));
            prop_assert_eq!(plain(MaxNum, $ty, &[a, b].map(float)), Some(float(a.max(b))));
        }
        prop_assert_eq!(plain(CopySign, $ty, &[a, b].map(float)), Some(float(a.copysign(b))));
        let less = InstData::new(FCmp, Type::BOOL, &[]).with_detail(Detail::FloatCond(FloatCond::LT | FloatCond::EQ));
        prop_assert_eq!(fold::evaluate(&less, &[a, b].map(float)), Some(Constant::bool(a <= b)));
        let whole = f64::from(a).trunc();
        for (opcode, bits, least, end) in
            [(FpToSi, 32, -31, 31), (FpToSi, 64, -63, 63), (FpToUi, 8, 0, 8), (FpToUi, 100, 0, 100)]
        {
            let least = if least == 0 { 0.0 } else { -f64::powi(2.0, -least) };
            let fits = (least..f64::powi(2.0, end)).contains(&whole);
            let expected =
                if fits { Constant::int(Type::Int(bits), whole as i128) } else { Constant::Poison(Type::Int(bits)) };
            prop_assert_eq!(plain(opcode, Type::Int(bits), &[float(a)]), Some(expected));
        }
    }};
}

fn integers() -> impl Strategy<Value = u128> {
    let near_a_power = (0..128u32, -2..=2i128, any::<bool>()).prop_map(|(power, delta, is_negated)| {
        (1u128 << power).wrapping_add_signed(delta) ^ if is_negated { !0 } else { 0 }
    });
    let edges = prop::sample::select(vec![0, !0, 1 << 7, 1 << 31, 1 << 63, 1 << 127]);
    prop_oneof![any::<u128>(), near_a_power, edges, 0..130u128]
}

fn floats() -> impl Strategy<Value = f64> {
    prop_oneof![
        prop::num::f64::ANY,
        prop::num::f32::ANY.prop_map(f64::from),
        -300.0..300.0,
        integers().prop_map(|n| n as i64 as f64)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn integers_match_rust(a in integers(), b in integers()) {
        check_integers!(u8, i8, a, b);
        check_integers!(u32, i32, a, b);
        check_integers!(u64, i64, a, b);
        check_integers!(u128, i128, a, b);
    }

    #[test]
    fn floats_match_rust(values in [floats(), floats(), floats()]) {
        check_floats!(f64, Type::F64, values);
        check_floats!(f32, Type::F32, values.map(|value| value as f32));
    }

    #[test]
    fn wider_formats_round_back_to_rust(a in floats(), b in floats()) {
        // With over twice the precision, rounding twice gives what rounding once does.
        let (a, b) = (a as f32, b as f32);
        let single = |value: f32| Constant::Bits(Type::F32, value.to_bits().into());
        for wide in [FloatKind::F80, FloatKind::F128].map(Type::Float) {
            for (opcode, arity, expected) in [(FAdd, 2, a + b), (FDiv, 2, a / b), (Sqrt, 1, a.sqrt())] {
                let args: Option<Vec<_>> = [a, b][..arity].iter().map(|&arg| plain(FpExt, wide, &[single(arg)])).collect();
                let result = args.and_then(|args| plain(FpTrunc, Type::F32, &[plain(opcode, wide, &args)?]));
                prop_assert_eq!(result, (!expected.is_nan()).then(|| single(expected)));
            }
        }
    }
}

#[test]
fn undef_folds_only_to_what_some_value_gives() {
    let ty = Type::Int(3);
    let all: Vec<Constant> = (0..8).map(|value| Constant::int(ty, value)).collect();
    let operands = || all.iter().cloned().chain([Constant::Undef(ty)]);
    let values = |operand: &Constant| if operand.is_well_defined() { vec![operand.clone()] } else { all.clone() };
    for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.shape() == samovar_ir::Shape::IntBinary) {
        for flags in [Flags::empty(), Flags::NSW, Flags::NUW, Flags::EXACT | Flags::DISJOINT] {
            for (a, b) in operands().flat_map(|a| operands().map(move |b| (a.clone(), b))) {
                let pairs = values(&a).into_iter().flat_map(|a| values(&b).into_iter().map(move |b| [a.clone(), b]));
                let possible: Option<Vec<_>> = pairs.map(|pair| flagged(opcode, flags, ty, &pair)).collect();
                let folded = flagged(opcode, flags, ty, &[a.clone(), b.clone()]);
                let is_legal = match (&folded, possible) {
                    (Some(_), Some(possible)) if possible.contains(&Constant::Poison(ty)) => true,
                    (Some(folded), Some(possible)) => {
                        *folded != Constant::Poison(ty) && values(folded).iter().all(|value| possible.contains(value))
                    }
                    (folded, possible) => folded.is_none() && possible.is_none(),
                };
                assert!(is_legal, "{opcode:?} {flags:?} {a:?} {b:?} gave {folded:?}");
            }
        }
    }
}

#[test]
fn single_instructions() {
    for (inst, expected) in [
        ("ptr = offset inbounds nuw @a + 8, -3 * 4", Some("@a - 4")),
        ("i1 = icmp ult @a + 4, @a + 8", Some("true")),
        ("i1 = icmp eq @a - 4, @a", Some("false")),
        ("i1 = icmp ult @a - 4, @a", None),
        ("i1 = icmp eq @a, @b", None),
        ("i1 = icmp eq @a, null", None),
        ("i64 = ptrtoint @a", None),
        ("ptr = select true, @b + 1, null", Some("@b + 1")),
        ("i32 = select i1 poison, 1, 2", Some("poison")),
        ("i32 = select false, poison, 2", Some("2")),
        ("i32 = freeze poison", Some("0")),
        ("i32 = add undef, 1", Some("undef")),
        ("i32 = zext i8 undef", Some("0")),
        ("i32 = udiv 1, poison", None),
        ("i32 = sdiv poison, -1", None),
        ("i32 = sdiv poison, 2", Some("poison")),
        ("i8 = trunc nuw i32 256", Some("poison")),
        ("i8 = trunc nsw i32 -128", Some("-128")),
        ("i32 = zext nneg i8 -1", Some("poison")),
        ("i1 = icmp samesign ult i8 1, i8 -1", Some("poison")),
        ("f64 = minnum 0.0, -0.0", None),
        ("f64 = maxnum nan, 2.0", Some("2.0")),
        ("f64 = fadd ninf inf, 1.0", Some("poison")),
        ("f64 = fneg 0x7ff8000000000001", Some("0xfff8000000000001")),
        ("f16 = fadd 0x3c00, 0x3c00", Some("0x4000")),
        ("f16 = sqrt 0x4400", Some("0x4000")),
        ("<2 x i8> = add nsw (1, 127), 1", Some("(2, poison)")),
        ("<2 x i8> = udiv (1, 1), (1, 0)", None),
        ("<2 x i4> = bitcast <8 x i1> (true, false, true, false, poison, true, true, true)", Some("(5, poison)")),
        ("i32 = bitcast <2 x i16> (1, 2)", Some("131073")),
        ("<3 x i8> = shuffle <2 x i8> (1, 2), <2 x i8> (3, 4) [mask (3, poison, 0)]", Some("(4, poison, 1)")),
        ("i8 = extractlane <2 x i8> (1, 2), 2", Some("poison")),
        ("i8 = reduce.smin <3 x i8> (1, -2, 3)", Some("-2")),
        ("{i8, ptr} = insert undef, @a [member 1]", Some("(undef, @a)")),
        ("i8 = extract [1000000000 x i8] zero [member 7]", Some("0")),
        ("[1000000000 x i8] = freeze undef", None),
        ("i32 = load @a", None),
    ] {
        let module =
            text::parse(&format!("variable @a\nvariable @b\nfunction @f() {{\n%r: {inst}\nreturn\n}}")).expect(inst);
        let func = module.functions().next().unwrap().1;
        let data = &func[func.all_insts().next().unwrap()];
        let args: Vec<_> = data.args.iter().map(|&arg| func.as_constant(arg).unwrap().clone()).collect();
        let folded = fold::evaluate(data, &args).map(|constant| text::print_constant(&constant, &module));
        assert_eq!(folded.as_deref(), expected, "{inst}");
    }
}

#[test]
fn loads_read_runs_gaps_and_whole_addresses() {
    let target = Symbol::from_u32(3);
    let address = |offset, size| Relocation { offset, size, target, addend: 5, minus: None };
    let data = Data {
        runs: vec![(1, vec![1, 2]), (4, vec![3])],
        relocations: vec![address(8, 8), address(16, 8), address(24, 4)],
    };
    let load = |offset, ty| fold::load(&data, 32, offset, ty);
    assert_eq!(load(2, Type::I32), Some(Constant::int(Type::I32, 0x03_0002)));
    assert_eq!(load(16, Type::PTR), Some(Constant::Address(target, 5)));
    assert_eq!(load(8, Type::vector(Type::PTR, 2)), Some(Constant::splat(Constant::Address(target, 5), 2)));
    assert_eq!(load(28, Type::F32), Some(Constant::zero(Type::F32)));
    for (offset, ty) in
        [(8, Type::I64), (12, Type::PTR), (7, Type::I16), (24, Type::PTR), (29, Type::I32), (u64::MAX, Type::I8)]
    {
        assert_eq!(load(offset, ty), None, "{ty} at {offset}");
    }
}

#[test]
fn stores_are_read_as_other_types() {
    let one = Constant::Bits(Type::F64, 1f64.to_bits().into());
    assert_eq!(fold::reinterpret(&one, 6, Type::I16), Some(Constant::int(Type::I16, 0x3ff0)));
    assert_eq!(fold::reinterpret(&one, 7, Type::I16), None);
    assert_eq!(fold::to_bytes(&one), Some(1f64.to_le_bytes().to_vec()));
    assert_eq!(fold::from_bytes(&1f64.to_le_bytes(), Type::F64), Some(one));
    assert_eq!(fold::to_bytes(&Constant::Address(Symbol::from_u32(0), 0)), None);
    assert_eq!(fold::reinterpret(&Constant::Poison(Type::I32), 1, Type::I8), Some(Constant::Poison(Type::I8)));
}
