//! Lowering terminators and their edges.

use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Linkage;
use inkwell::values::InstructionOpcode;
use rustc_hash::FxHashMap;
use samovar_ir::{Block, Edge, Flags, Inst, LABEL_BASE, Opcode, Type, Value};

use super::Purpose;
use super::build::{Val, built};
use super::function::Body;
use crate::sys;

/// The most cases for which comparing one by one compiles faster than a `switch`, and runs well enough.
const MAX_CHAINED_CASES: usize = 8;
/// How many more entries than cases the table of a computed goto may have.
const MAX_TABLE_HOLES: u128 = 1024;

impl<'c> Body<'_, 'c> {
    pub fn terminator(&mut self, inst: Inst) {
        let (data, block) = (&self.func[inst], self.func.block_of(inst));
        let (edges, is_fast) = (self.func.succs(block), self.purpose == Purpose::Fast);
        if is_fast && data.opcode != Opcode::Switch {
            self.keep_apart_if_slow(data, edges);
        }
        match data.opcode {
            Opcode::Jump => self.jump(edges[0], None),
            Opcode::Branch => {
                let condition = self.value(data.args[0]);
                let [if_true, if_false] = self.destinations(edges)[..] else { unreachable!("a branch has two edges") };
                let branch = self.build.branch(condition, if_true, if_false);
                self.weigh(branch, block, edges.iter().copied());
                if !is_fast {
                    self.annotate(branch, data);
                }
            }
            Opcode::Switch => self.switch(block, data.args[0], data.flags.contains(Flags::COMPUTED)),
            Opcode::Return => {
                let result = data.args.first().map(|&result| self.value(result));
                self.build.ret(result);
            }
            Opcode::Resume => self.resume(data.args[0]),
            Opcode::Invoke => self.invoke(inst, block),
            Opcode::CallBr => self.asm_goto(inst, block),
            // With no code here, a program that gets here would run on into whichever function was compiled next.
            _ if self.func.size() == 1
                || is_fast && self.func.prev_inst(inst).is_none_or(|last| self.func[last].call().is_none()) =>
            {
                let ty = self.func.signature.result.ty;
                let result = (ty != Type::Void).then(|| self.ty(ty).const_zero());
                self.build.ret(result);
            }
            _ => self.build.unreachable(),
        }
    }

    /// The backend deletes a `resume` that no cleanup of the same function leads to. Here the landing pad may be in
    /// an earlier version, or in an outlined region, so the unwinder is called in so many words.
    fn resume(&mut self, exception: Value) {
        let exception = self.value(exception);
        if self.purpose == Purpose::AheadOfTime {
            built(self.build.build_resume(exception));
            return;
        }
        let ty = self.unit.lowerer.context.void_type().fn_type(&[self.ty(Type::PTR).into()], false);
        let unwinder = self.unit.library_function("_Unwind_Resume", ty);
        self.build.call(ty, unwinder, &[self.build.extract(exception, 0)]);
        self.build.unreachable();
    }

    /// Ends the current block by taking `edge`.
    pub fn jump(&mut self, edge: Edge, outcome: Option<Val<'c>>) {
        self.pass_arguments(edge, outcome);
        self.build.jump(self.block(self.func.target(edge)));
    }

    /// Hands the arguments of `edge` to its target, for control that comes from the current block.
    pub fn pass_arguments(&mut self, edge: Edge, outcome: Option<Val<'c>>) {
        let (func, target) = (self.func, self.func.target(edge));
        for (&param, &arg) in func.params(target).iter().zip(func.edge_args(edge)) {
            let value = outcome.filter(|_| arg == Value::OUTCOME).unwrap_or_else(|| self.value(arg));
            match self.phis[param] {
                Some(phi) => phi.add_incoming(&[(&value, self.build.block())]),
                None => self.values[param] = Some(value),
            }
        }
    }

    /// Passes the arguments of each edge out of the current block, and gives the block to branch to for it.
    ///
    /// A phi has one value for each predecessor, so edges that would give it another go through a block of their own.
    fn destinations(&mut self, edges: &[Edge]) -> smallvec::SmallVec<[BasicBlock<'c>; 2]> {
        let (func, from) = (self.func, self.build.block());
        let (mut first_args, mut detours) = (FxHashMap::default(), FxHashMap::default());
        let may_conflict = !matches!(*edges, [first, second] if func.target(first) != func.target(second));
        let destination = |&edge: &Edge| {
            let (target, args) = (func.target(edge), func.edge_args(edge));
            if args.is_empty() || !may_conflict || *first_args.entry(target).or_insert(args) == args {
                self.pass_arguments(edge, None);
                return self.block(target);
            }
            *detours.entry((target, args)).or_insert_with(|| {
                let detour = self.next_block();
                self.enter(detour);
                self.jump(edge, None);
                self.enter(from);
                detour
            })
        };
        edges.iter().map(destination).collect()
    }

    fn switch(&mut self, block: Block, selector: Value, is_computed: bool) {
        let (func, ty, value) = (self.func, self.func.ty(selector), self.value(selector));
        let (edges, cases) = (func.succs(block), &func.succs(block)[1..]);
        if self.purpose == Purpose::Fast {
            if cases.len() <= MAX_CHAINED_CASES && matches!(ty, Type::Int(8 | 16 | 32 | 64)) {
                return self.compare_in_turn(value, ty, cases, edges[0]);
            }
            self.keep_apart();
        }
        let numbers = || cases.iter().map(|&edge| func.case(edge));
        let base = Some(LABEL_BASE.into()).filter(|&base| numbers().all(|case| case >= base)).unwrap_or(0);
        let is_dense = numbers().max().is_some_and(|case| case - base < cases.len() as u128 + MAX_TABLE_HOLES);
        if is_computed && ty == Type::I64 && is_dense {
            return self.computed_goto(block, value, base, cases);
        }
        let destinations = self.destinations(edges);
        let arms: Vec<_> =
            numbers().map(|case| self.int(ty, case).into_int_value()).zip(destinations[1..].iter().copied()).collect();
        let switch = built(self.build.build_switch(value.into_int_value(), destinations[0], &arms));
        self.weigh(switch, block, edges.iter().copied());
    }

    fn compare_in_turn(&mut self, value: Val<'c>, ty: Type, cases: &[Edge], default: Edge) {
        for &edge in cases {
            let (case, next) = (self.int(ty, self.func.case(edge)), self.next_block());
            let is_equal = self.build.icmp(IntPredicate::EQ, value, case);
            self.pass_arguments(edge, None);
            self.build.branch(is_equal, self.block(self.func.target(edge)), next);
            self.enter(next);
        }
        self.jump(default, None);
    }

    /// Jumps through a table of this version's own labels, whose first entry is for the case `base`.
    ///
    /// The backend copies such a jump into every block that leads to it, which it does not for a large `switch`.
    fn computed_goto(&mut self, block: Block, label: Val<'c>, base: u128, cases: &[Edge]) {
        let (destinations, pointer) = (self.destinations(cases), self.ty(Type::PTR));
        let mut entries = Vec::new();
        for (&edge, &destination) in cases.iter().zip(&destinations) {
            let index = (self.func.case(edge) - base) as usize;
            entries.resize(entries.len().max(index + 1), None);
            entries[index] = Some(destination);
        }
        let table = *self.unit.tables.entry(entries).or_insert_with_key(|entries| {
            let labels: Vec<Val<'c>> =
                entries.iter().map(|entry| entry.map_or(pointer.const_zero(), |to| sys::label(to).into())).collect();
            let labels = sys::const_array(pointer, &labels);
            let table = self.unit.module.add_global(labels.get_type(), None, "");
            table.set_initializer(&labels);
            table.set_constant(true);
            table.set_linkage(Linkage::Private);
            table
        });
        let base = self.int(Type::I64, base);
        let index = self.build.binary(InstructionOpcode::Sub, label, base);
        let address =
            self.build.load(pointer, sys::offset(self.build, pointer, table.as_pointer_value().into(), index, 0));
        let jump = built(self.build.build_indirect_branch(address, &destinations));
        self.weigh(jump, block, cases.iter().copied());
    }
}
