//! A switch whose cases only give constants to one block: the constants are computed from the operand instead.

use samovar_ir::{Block, Builder, Edge, Editor, Function, IntCond, Opcode, Target, Type, Value};

use crate::analysis::{Patterns, low_mask};
use crate::scalar::cfg::is_dead_end;

/// The most values that a switch with holes may span.
const SPARSE_SPAN: i128 = 64;

/// How one argument follows from the index of the case.
enum Formula {
    Same(Value),
    /// `first + step * index`
    Line {
        first: i128,
        step: i128,
    },
    /// The field of `width` bits at `index` in `table`.
    Packed {
        table: u64,
        width: u32,
    },
}

pub(super) fn compute_result(func: &mut Editor, block: Block) -> Option<()> {
    let (switch, (&default, cases)) = (func.terminator(block), func.succs(block).split_first()?);
    let (operand, join) = (func[switch].args[0], func.target(*cases.first()?));
    let width = func.ty(operand).int_bits().filter(|width| (2..=64).contains(width))?;
    (cases.len() > 1 && cases.iter().all(|&edge| func.target(edge) == join)).then_some(())?;

    let number = |edge| (func.case(edge) as i128) << (128 - width) >> (128 - width);
    let least = cases.iter().map(|&edge| number(edge)).min()?;
    let length = cases.iter().map(|&edge| number(edge) - least + 1).max()?;
    (length <= SPARSE_SPAN.max(cases.len() as i128) && length <= low_mask(width).into()).then_some(())?;
    let is_total = is_dead_end(func, func.target(default));
    let mut rows = vec![Some(default).filter(|_| !is_total); length as usize];
    cases.iter().for_each(|&edge| rows[(number(edge) - least) as usize] = Some(edge));
    rows.iter().flatten().all(|&edge| func.target(edge) == join).then_some(())?;
    let formulas: Vec<Formula> =
        (0..func.params(join).len()).map(|index| formula(func, &rows, index)).collect::<Option<_>>()?;

    let outside = func.edge_target(default);
    let inside = func.add_block_after(block);
    let mut at = func.before(switch);
    let index = at.op_int(Opcode::Add, operand, -least);
    if is_total {
        at.jump(Target::new(inside, &[]));
    } else {
        let length = at.int(Type::Int(width), length);
        let is_inside = at.icmp(IntCond::Ult, index, length);
        at.branch(is_inside, Target::new(inside, &[]).with_weight((1.0 - outside.weight).max(0.0)), outside);
    }
    let (params, mut at) = (func.params(join).to_vec(), func.at_end(inside));
    let args: Vec<Value> =
        formulas.iter().zip(params).map(|(formula, param)| formula.build(&mut at, index, param)).collect();
    at.jump(Target::new(join, &args));
    Some(())
}

/// A formula for the argument at `position`. A row without an edge may give anything; the first has one.
fn formula(func: &Function, rows: &[Option<Edge>], position: usize) -> Option<Formula> {
    let args = || (0..).zip(rows).filter_map(|(index, edge)| Some((index, func.edge_args((*edge)?)[position])));
    let (_, first) = args().next()?;
    if args().all(|(_, arg)| arg == first) {
        return Some(Formula::Same(first));
    }
    let mask = low_mask(func.ty(first).int_bits().filter(|&width| width <= 64)?);
    let entries: Vec<(u64, u64)> =
        args().map(|(index, arg)| Some((index, func.unsigned(arg)? as u64))).collect::<Option<_>>()?;
    let (first, step) = (entries[0].1, entries[1].1.wrapping_sub(entries[0].1));
    if entries.iter().all(|&(index, value)| first.wrapping_add(step.wrapping_mul(index)) & mask == value) {
        return Some(Formula::Line { first: first.into(), step: step.into() });
    }
    let width = entries.iter().map(|&(_, value)| 64 - value.leading_zeros()).max()?;
    let pack = |table, &(index, value): &(u64, u64)| table | value << (index * u64::from(width));
    (rows.len() * width as usize <= 64).then(|| Formula::Packed { table: entries.iter().fold(0, pack), width })
}

impl Formula {
    fn build(&self, at: &mut Builder, index: Value, param: Value) -> Value {
        let ty = at.ty(param);
        match *self {
            Formula::Same(value) => value,
            Formula::Line { first, step } => {
                let index = at.resize(Opcode::ZExt, index, ty);
                let distance = at.op_int(Opcode::Mul, index, step);
                at.op_int(Opcode::Add, distance, first)
            }
            Formula::Packed { table, width } => {
                let (index, table) = (at.resize(Opcode::ZExt, index, Type::I64), at.int(Type::I64, table.into()));
                let start = at.op_int(Opcode::Mul, index, width.into());
                let shifted = at.op(Opcode::LShr, &[table, start]);
                let field = at.op_int(Opcode::And, shifted, low_mask(width).into());
                at.resize(Opcode::ZExt, field, ty)
            }
        }
    }
}
