//! Intrinsics, atomics and copies write the same bytes as LLVM's code for them, and need no helper.

use samovar_ir::testing::{Checker, Dice};
use samovar_ir::{Constant, FloatKind, Type};

use crate::image::{Image, Plan};
use crate::parse;
use crate::values::{append, constant};

const F80: Type = Type::Float(FloatKind::F80);
const OUTPUT_SIZE: usize = 512;

/// Runs `body` from both code generators. It has `%a0`, `%a1` and so on, `%in` where those are, and `%out`.
fn compare(seed: u64, args: &[Constant], body: &str) {
    let (mut input, mut loads) = (Vec::new(), String::new());
    for (index, arg) in args.iter().enumerate() {
        let (offset, ty) = (append(&mut input, arg), arg.ty());
        loads += &format!("%at{index} = offset %in, {offset}\n%a{index}: {ty} = load %at{index} [align 16]\n");
    }
    let text =
        ["ours", "llvm"].map(|name| format!("function @{name}(%in: ptr, %out: ptr) {{\n{loads}{body}\nreturn\n}}\n"));
    let module = parse(&text.concat());
    let image = Image::new(&module, &Plan { by_llvm: &["llvm"], ..Plan::new(seed) });
    let [ours, llvm] = ["ours", "llvm"].map(|name| image.transform(name, &input, OUTPUT_SIZE));
    assert_eq!((ours, image.helpers), (llvm, 0), "seed {seed}: {body} on {args:?}");
}

fn suffix(ty: Type) -> String {
    ty.lanes().map_or(String::new(), |lanes| format!("v{lanes}")) + &ty.lane().to_string()
}

#[test]
fn intrinsics_agree_with_llvm() {
    for seed in Checker::new(150).seeds() {
        let dice = &mut Dice::new(seed);
        let (float, any_float) = (dice.pick(&[Type::F32, Type::F64]), dice.pick(&[Type::F32, Type::F64, F80]));
        let (int, floats) = (Type::Int(dice.pick(&[8, 16, 32, 64, 128])), Type::vector(float, 4));
        let (f, i, x) = (suffix(float), suffix(int), suffix(any_float));
        let rounding = dice.pick(&["round", "roundeven", "rint", "nearbyint"]);
        let (name, params, ty, more) = match dice.below(10) {
            0 => (format!("{}.i8.{i}", dice.pick(&["scmp", "ucmp"])), vec![int; 2], Type::I8, String::new()),
            1 | 2 => (format!("{}.sat.{i}.{f}", dice.pick(&["fptosi", "fptoui"])), vec![float], int, String::new()),
            3 | 4 => (format!("is.fpclass.{f}"), vec![float], Type::BOOL, format!(", i32 {} immarg", dice.below(1024))),
            5 => (format!("{rounding}.{x}"), vec![any_float], any_float, String::new()),
            6 => (format!("{rounding}.{}", suffix(floats)), vec![floats], floats, String::new()),
            7 => (format!("{}.{x}", dice.pick(&["pow", "atan2"])), vec![any_float; 2], any_float, String::new()),
            8 => (format!("{}.i64.{f}", dice.pick(&["lrint", "llround"])), vec![float], Type::I64, String::new()),
            _ => ("x86.sse2.pmovmskb.128".into(), vec![Type::vector(Type::I8, 16)], Type::I32, String::new()),
        };
        let args: Vec<Constant> = params.iter().map(|&ty| constant(dice, ty)).collect();
        let names = ["%a0", "%a1"][..args.len()].join(", ");
        compare(seed, &args, &format!("%r = call intrinsic \"llvm.{name}\"({names}{more}) -> {ty}\nstore %out, %r"));
    }
}

#[test]
fn atomics_agree_with_llvm() {
    let updates =
        ["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "usubsat", "usubcond"];
    for seed in Checker::new(60).seeds() {
        let dice = &mut Dice::new(seed);
        let ty = Type::Int(dice.pick(&[8, 16, 32, 64]));
        let (ty, operation) = match dice.below(8) {
            0 => (ty, format!("%r = cmpxchg %at0, %a{}, %a1 [seqcst]", dice.below(2))),
            1 => (ty, format!("store %at0, %a1 [seqcst]\nfence [seqcst]\n%r: {ty} = load %at0 [acquire]")),
            2 => (Type::F64, "%r = atomicrmw fadd %at0, %a1 [monotonic]".into()),
            _ => (ty, format!("%r = atomicrmw {} %at0, %a1 [seqcst]", dice.pick(&updates))),
        };
        let show = format!("store %out, %r\n%now: {ty} = load %at0\n%next = offset %out, 16\nstore %next, %now");
        compare(seed, &[constant(dice, ty), constant(dice, ty)], &format!("{operation}\n{show}"));
    }
}

#[test]
fn copies_and_fills_agree_with_llvm() {
    for seed in Checker::new(60).seeds() {
        let dice = &mut Dice::new(seed);
        let (size, to, from) = (dice.below(dice.clone().pick(&[20, 150])), dice.below(40), dice.below(40));
        let operation = match dice.below(4) {
            0 => format!("memset %to, %a1, {size}"),
            1 => format!("memset %to, {}, {size}", dice.pick(&[0, -1, 7])),
            2 => format!("memcpy %to, %in, {size}"),
            _ => format!("%from = offset %out, {from}\nmemmove %to, %from, {size}"),
        };
        let bytes =
            Constant::members(Type::array(Type::I8, 200), (0..200).map(|at| Constant::int(Type::I8, at + 1)).collect());
        compare(
            seed,
            &[bytes, constant(dice, Type::I8)],
            &format!("memcpy %out, %in, 200\n%to = offset %out, {to}\n{operation}"),
        );
    }
}

#[test]
fn prefetches_and_questions_to_the_cpu_agree_with_llvm() {
    let zero = Constant::int(Type::I32, 0);
    for call in [
        r#"asm "cpuid" "={ax},={bx},={cx},={dx},0,{cx}"(%a0, %a0) -> {i32, i32, i32, i32}"#,
        r#"asm "xchgq %rbx,${1:q}\ncpuid\nxchgq %rbx,${1:q}" "={ax},=r,={cx},={dx},0"(%a0) -> {i32, i32, i32, i32}"#,
        r#"intrinsic "llvm.modf.f64"(f64 -2.75) -> {f64, f64}"#,
        r#"intrinsic "llvm.frexp.f32.i32"(f32 -2.75) -> {f32, i32}"#,
        r#"intrinsic "llvm.get.rounding"() -> i32"#,
    ] {
        let prefetch = r#"call intrinsic "llvm.prefetch.p0"(%out, i32 0 immarg, i32 3 immarg, i32 1 immarg)"#;
        compare(0, std::slice::from_ref(&zero), &format!("{prefetch}\n%r = call {call}\nstore %out, %r"));
    }
}

#[test]
fn an_intrinsic_of_any_types_is_compiled_or_left_to_llvm() {
    let names = "prefetch va_copy memcpy.inline memset.inline x86.ssse3.pshuf.b.128 x86.avx2.pshuf.b x86.xgetbv trap \
        x86.sse2.pmovmskb.128 x86.sse.movmsk.ps get.rounding thread.pointer frameaddress returnaddress modf frexp.i32 \
        vector.reduce.fadd.v scmp ptrmask fptosi.sat is.fpclass rint powi ldexp lrint pow sin";
    let names: Vec<&str> = names.split(' ').collect();
    let mut types = vec![Type::BOOL, Type::I8, Type::I32, Type::I64, Type::Int(200), Type::F32, Type::F64, F80];
    types.extend([Type::PTR, Type::vector(Type::I8, 16), Type::vector(Type::F32, 4), Type::vector(Type::I32, 3)]);
    types.push(Type::structure(vec![Type::F32, Type::I32], false));
    let mut left_to_llvm = 0;
    for seed in Checker::new(4000).seeds() {
        let dice = &mut Dice::new(seed);
        let (name, ty) = (dice.pick(&names), dice.pick(&types));
        let mut text = String::from("function @f(%p: ptr) {\n");
        let args: Vec<String> = (0..dice.pick(&[0, 1, 1, 1, 2, 2, 3, 4])).map(|index| format!("%a{index}")).collect();
        for arg in &args {
            text += &format!("{arg}: {} = load %p\n", if dice.one_in(3) { ty } else { dice.pick(&types) });
        }
        text += &format!("%r = call intrinsic \"llvm.{name}\"({}) -> {ty}\nstore %p, %r\nreturn\n}}", args.join(", "));
        left_to_llvm += usize::from(!crate::frames::compile(&parse(&text)).is_ok_and(|code| code.helpers.is_empty()));
    }
    assert!(left_to_llvm > 0);
}
