//! A function under construction: where code goes, what is in scope there, and the labels that it can jump to.

use rustc_hash::FxHashMap;

use super::calls::Attempt;
use super::places::Place;
use super::world::World;
use crate::testing::recipe::Step;
use crate::testing::{Dice, Features};
use crate::{Block, Builder, Editor, EntitySet, Flags, Function, InstData, Opcode, Symbol, Target, Type, Value};

/// Something that later statements may use.
#[derive(Clone, Copy)]
pub enum Item {
    Value(Value),
    Place(Place),
}

/// A block that takes the variables as its parameters.
#[derive(Clone, Copy)]
pub struct Label {
    pub block: Block,
    variables: usize,
}

pub struct Body<'a> {
    pub world: &'a mut World,
    pub symbol: Symbol,
    pub func: Editor,
    pub block: Block,
    pub dice: Dice,
    /// What dominates this point, oldest first, each with a key that survives shrinking.
    pub scope: Vec<(u64, Item)>,
    /// The present value of each variable. Those after the first `assignable` belong to loops.
    pub variables: Vec<Value>,
    pub assignable: usize,
    /// The values that may be poison or `undef`.
    pub doubtful: EntitySet<Value>,
    /// For values known to be small and not negative, the greatest that each can be.
    pub greatest: FxHashMap<Value, u64>,
    /// Where an early exit may go.
    pub exits: Vec<Label>,
    /// The innermost handler around this point.
    pub attempt: Option<Attempt>,
    /// Whether results go only to variables, so that the code here may have no effects.
    pub is_quiet: bool,
    /// The most times that this point runs in one call.
    pub repeats: u64,
    /// The most statements that one call runs, apart from recursion.
    pub cost: u64,
    pub is_recursive: bool,
    /// Whether a call of the function may neither return nor throw.
    pub may_stop: bool,
    /// For each label, what is in scope at every jump to it so far.
    arriving: FxHashMap<Block, Vec<(u64, Item)>>,
    placed: Block,
}

impl<'a> Body<'a> {
    pub fn new(world: &'a mut World, symbol: Symbol, func: Function, dice: Dice) -> Body<'a> {
        Body {
            world,
            symbol,
            block: func.entry(),
            placed: func.entry(),
            func: Editor::new(func),
            dice,
            scope: Vec::new(),
            variables: Vec::new(),
            assignable: 0,
            doubtful: EntitySet::new(),
            greatest: FxHashMap::default(),
            exits: Vec::new(),
            attempt: None,
            is_quiet: false,
            repeats: 1,
            cost: 0,
            is_recursive: false,
            may_stop: false,
            arriving: FxHashMap::default(),
        }
    }

    pub fn has(&self, features: Features) -> bool {
        self.world.features.contains(features)
    }

    /// Emits statements. Each has dice of its own, so cutting one leaves the choices of the others alone.
    pub fn steps(&mut self, steps: &[Step]) {
        let (dice, is_quiet) = (self.dice, self.is_quiet);
        for step in steps {
            self.dice = Dice::new(step.seed);
            self.is_quiet = is_quiet || self.dice.one_in(3);
            self.cost += self.repeats;
            (step.kind.emit)(self, &step.arms);
        }
        (self.dice, self.is_quiet) = (dice, is_quiet);
    }

    /// Emits statements from which an early exit may also go to `exits`.
    pub fn steps_within(&mut self, exits: &[Label], steps: &[Step]) {
        self.exits.extend(exits);
        self.steps(steps);
        self.exits.truncate(self.exits.len() - exits.len());
    }

    pub fn at(&mut self) -> Builder<'_> {
        self.func.at_end(self.block)
    }

    /// Adds an instruction whose promises, if it makes any, may be broken.
    pub fn emit(&mut self, data: InstData) -> Value {
        let is_doubtful =
            data.flags.intersects(Flags::POISON) || data.args.iter().any(|&arg| self.doubtful.contains(arg));
        let is_frozen = data.opcode == Opcode::Freeze;
        let value = self.at().add(data);
        self.doubt_if(is_doubtful && !is_frozen, value)
    }

    pub fn doubt_if(&mut self, is_doubtful: bool, value: Value) -> Value {
        if is_doubtful {
            self.doubtful.insert(value);
        }
        value
    }

    /// Adds an operation whose result has the type of its first operand.
    pub fn op(&mut self, opcode: Opcode, args: &[Value]) -> Value {
        self.emit(InstData::new(opcode, self.func.ty(args[0]), args))
    }

    pub fn op_int(&mut self, opcode: Opcode, value: Value, constant: i128) -> Value {
        let constant = self.func.int(self.func.ty(value), constant);
        self.op(opcode, &[value, constant])
    }

    pub fn offer_item(&mut self, item: Item) {
        self.scope.push((self.dice.roll(), item));
    }

    /// Lets later statements use `value`.
    pub fn offer(&mut self, value: Value) -> Value {
        self.offer_item(Item::Value(value));
        value
    }

    /// One of the things in scope that `accept` takes, likelier a recent one.
    ///
    /// Whether an item is chosen depends on its key, not its position, so cutting an unused one changes nothing.
    pub fn find<T>(&mut self, accept: impl Fn(&Self, Item) -> Option<T>) -> Option<T> {
        let roll = self.dice.roll();
        let mut accepted = self.scope.iter().rev().filter_map(|&(key, item)| Some((key, accept(self, item)?)));
        let chosen = accepted.clone().find(|(key, _)| Dice::new(key ^ roll).one_in(3));
        chosen.or_else(|| accepted.next_back()).map(|(_, found)| found)
    }

    pub fn label(&mut self) -> Label {
        let block = self.func.add_block();
        for &variable in &self.variables {
            self.func.add_param(block, self.func.ty(variable));
        }
        Label { block, variables: self.variables.len() }
    }

    /// An edge from here to `label`.
    pub fn target(&mut self, label: Label) -> Target {
        let scope = &self.scope;
        let keep_common = |common: &mut Vec<_>| common.retain(|(key, _)| scope.iter().any(|(other, _)| key == other));
        self.arriving.entry(label.block).and_modify(keep_common).or_insert_with(|| scope.clone());
        Target::new(label.block, &self.variables[..label.variables])
    }

    pub fn jump(&mut self, label: Label) {
        let target = self.target(label);
        self.at().jump(target);
    }

    pub fn branch(&mut self, condition: Value, if_true: Label, if_false: Label) {
        let (if_true, if_false) = (self.target(if_true), self.target(if_false));
        self.at().branch(condition, if_true, if_false);
    }

    /// Goes to `label` if `condition` is `when`, and else on in a new block.
    pub fn leave_if(&mut self, condition: Value, when: bool, label: Label) {
        let (away, next) = (self.target(label), self.func.add_block());
        let onward = Target::new(next, &[]);
        let (if_true, if_false) = if when { (away, onward) } else { (onward, away) };
        self.at().branch(condition, if_true, if_false);
        self.continue_in(next);
    }

    /// Goes on at `label`. Any later jump to it must come from a point that has all of its scope.
    pub fn bind(&mut self, label: Label) {
        self.scope = self.arriving.remove(&label.block).expect("something jumps to the label");
        self.variables = self.func.params(label.block)[..label.variables].to_vec();
        self.continue_in(label.block);
    }

    /// Jumps to `label` and goes on there.
    pub fn enter(&mut self, label: Label) {
        self.jump(label);
        self.bind(label);
    }

    pub fn continue_in(&mut self, block: Block) {
        self.func.move_block_after(block, self.placed);
        (self.block, self.placed) = (block, block);
    }

    /// Ends this block as one that is never reached.
    pub fn dead_end(&mut self) -> Target {
        let block = self.func.add_block();
        self.func.at_end(block).unreachable();
        Target::new(block, &[])
    }

    /// Adds a variable that only the statement which adds it changes, and gives its index.
    pub fn add_counter(&mut self, start: Value) -> usize {
        self.variables.push(start);
        self.variables.len() - 1
    }

    /// How many times a cycle here may run if it would like `wanted`, so that whole programs stay quick.
    pub fn affordable(&self, wanted: u64) -> u64 {
        wanted.min(80 / self.repeats).max(1)
    }

    pub fn int(&mut self, ty: Type, value: i128) -> Value {
        self.func.int(ty, value)
    }

    /// Gives the function, as a rule without the parameters that only ever have one value.
    pub fn finish(mut self) -> Function {
        let func = &mut self.func;
        let blocks: Vec<Block> = func.blocks().skip(1).collect();
        let mut is_changing = !self.dice.one_in(16);
        while std::mem::take(&mut is_changing) {
            for &block in &blocks {
                let mut needless = Vec::new();
                for index in 0..func.params(block).len() {
                    let param = func.params(block)[index];
                    let args = func.incoming(block, index);
                    let mut args = args.filter(|&arg| arg != param);
                    let sole = args.next().filter(|&first| first != Value::OUTCOME && args.all(|arg| arg == first));
                    drop(args);
                    if let Some(sole) = sole {
                        func.replace_uses(param, sole);
                        needless.push(param);
                    }
                }
                is_changing |= !needless.is_empty();
                func.retain_params(block, |param| !needless.contains(&param));
            }
        }
        self.func.finish()
    }
}
