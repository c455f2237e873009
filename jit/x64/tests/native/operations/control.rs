//! The control flow that comes between the operations.

use std::collections::BTreeSet;

use samovar_ir::{Constant, IntCond, Opcode, Target, Type, Value};

use super::{Generator, Known};
use crate::values::constant;

impl Generator {
    /// Adds a loop that passes its values on in a cycle, some of them twice.
    pub(super) fn rotate_in_loop(&mut self) {
        let Some(ty) = self.live.last().map(|known| known.constant.ty()) else { return };
        let mut carried: Vec<Known> = (0..2 + self.dice.below(12)).map(|_| self.operand(ty)).collect();
        let step = 1 + self.dice.below(2);
        let source = |index: usize| (index * step + 1) % carried.len();
        let (sources, rounds): (Vec<usize>, _) = ((0..carried.len()).map(source).collect(), self.dice.below(4));
        let (header, exit, limit) =
            (self.func.add_block(), self.func.add_block(), self.func.int(Type::I32, rounds as i128));
        let mut initial: Vec<Value> = carried.iter().map(|known| known.value).collect();
        initial.push(self.func.int(Type::I32, 0));
        carried.iter_mut().for_each(|known| known.value = self.func.add_param(header, ty));
        let counter = self.func.add_param(header, Type::I32);
        self.at().jump(Target::new(header, &initial));
        self.block = header;
        let mut next: Vec<Value> = sources.iter().map(|&index| carried[index].value).collect();
        next.push(self.at().op_int(Opcode::Add, counter, 1));
        let goes_on = self.at().icmp(IntCond::Ult, counter, limit);
        self.at().branch(goes_on, Target::new(header, &next), exit.into());
        self.block = exit;
        for _ in 0..rounds {
            let constants: Vec<Constant> = sources.iter().map(|&index| carried[index].constant.clone()).collect();
            carried.iter_mut().zip(constants).for_each(|(known, constant)| known.constant = constant);
        }
        self.live.extend(carried.into_iter().map(|known| Known { origin: "rotation".into(), ..known }));
    }

    /// Adds a switch with dense runs and outliers, each case of which gives a value of its own.
    pub(super) fn switch(&mut self) {
        let ty = Type::Int(self.dice.pick(&[3, 8, 16, 32, 64, 128]));
        let mut cases = BTreeSet::new();
        for _ in 0..self.dice.below(5) {
            let (start, step) = (constant(&mut self.dice, ty).signed().unwrap(), self.dice.pick(&[1, 1, 3, 50]));
            let run = (0..self.dice.pick(&[1, 2, 9])).map(|index| start.wrapping_add(index * step));
            cases.extend(run.map(|case| Constant::int(ty, case).unsigned().unwrap()));
        }
        let near = cases.iter().nth(self.dice.below(cases.len() + 1)).map_or(0, |&case| case as i128);
        let selector = Constant::int(ty, near.wrapping_add(self.dice.pick(&[0, 0, 1, -1])));
        let expected =
            cases.iter().position(|&case| Some(case) == selector.unsigned()).map_or(-1, |index| index as i128);
        let (selector, join) = (self.supply(selector).value, self.func.add_block());
        let value = self.func.add_param(join, Type::I32);
        let mut target = |number| Target::new(join, &[self.func.int(Type::I32, number)]);
        let (default, targets): (_, Vec<_>) =
            (target(-1), cases.iter().zip(0..).map(|(&case, at)| target(at).with_case(case)).collect());
        self.at().switch(selector, default, targets);
        self.block = join;
        self.live.push(Known { value, constant: Constant::int(Type::I32, expected), origin: "switch".into() });
    }
}
