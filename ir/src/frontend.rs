//! Writing a new function from top to bottom with mutable variables, as a language's front end does.
//!
//! A read that its own block cannot answer gets a stand-in. Once the graph is complete, the editor's SSA construction
//! replaces each stand-in by the value that reaches it.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::{
    Block, Builder, Constant, Editor, Function, Inst, Intern, Location, Opcode, Signature, Type, User, Value,
    VerifyError, verify,
};

/// A mutable variable of a [`FunctionBuilder`]. It has no address; for that, use a [slot](Editor::add_slot).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "var");

struct Accesses {
    ty: Type,
    /// The latest value of each block that sets the variable.
    at_end: FxHashMap<Block, Value>,
    /// The reads that come before any write in their blocks.
    stand_ins: Vec<Inst>,
}

/// Builds a function whose variables may be set any number of times. Blocks may be filled in any order.
///
/// ```
/// use samovar_ir::{FunctionBuilder, IntCond, Opcode, Signature, Type};
///
/// // while n >= 10 { n /= 10 }; return n
/// let mut func = FunctionBuilder::new(Signature::new(&[Type::I64], Type::I64));
/// let n = func.variable(func.params()[0]);
/// let ten = func.ins().int(Type::I64, 10);
/// let [test, body, done] = [(); 3].map(|()| func.add_block());
/// func.ins().jump(test.into());
///
/// func.switch_to(test);
/// let value = func.get(n);
/// let is_long = func.ins().icmp(IntCond::Uge, value, ten);
/// func.ins().branch(is_long, body.into(), done.into());
///
/// func.switch_to(body);
/// let shorter = func.ins().op(Opcode::UDiv, &[value, ten]);
/// func.set(n, shorter);
/// func.ins().jump(test.into());
///
/// func.switch_to(done);
/// let digit = func.get(n);
/// func.ins().ret(Some(digit));
///
/// let func = func.finish()?;
/// assert_eq!(func.params(test).len(), 1);
/// # Ok::<(), samovar_ir::VerifyError>(())
/// ```
pub struct FunctionBuilder {
    func: Editor,
    block: Block,
    location: Option<Location>,
    variables: PrimaryMap<Variable, Accesses>,
}

impl FunctionBuilder {
    /// Starts a function, at its entry block.
    pub fn new(signature: Signature) -> FunctionBuilder {
        let func = Editor::new(Function::new(Intern::new(signature)));
        FunctionBuilder { block: func.entry(), func, location: None, variables: PrimaryMap::new() }
    }

    /// The function's parameters.
    pub fn params(&self) -> &[Value] {
        self.func.params(self.func.entry())
    }

    /// Adds an empty block.
    pub fn add_block(&mut self) -> Block {
        self.func.add_block()
    }

    /// Goes on at the end of `block`.
    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
    }

    /// Gives the instructions that follow this place in the source, which remarks and debuggers show.
    pub fn set_location(&mut self, location: Location) {
        self.location = Some(location);
    }

    /// Adds instructions to the current block. Those that follow its terminator can never run, and are left out.
    pub fn ins(&mut self) -> Builder<'_> {
        let block = self.open_block();
        self.func.at_end(block).with_location(self.location)
    }

    /// Adds a variable of the type of `value`, and sets it to that. It is `undef` on paths that do not come this way.
    pub fn variable(&mut self, value: Value) -> Variable {
        let accesses = Accesses { ty: self.func.ty(value), at_end: FxHashMap::default(), stand_ins: Vec::new() };
        let variable = self.variables.push(accesses);
        self.set(variable, value);
        variable
    }

    /// Assigns to `variable`.
    ///
    /// # Panics
    ///
    /// If `value` is not of the variable's type.
    pub fn set(&mut self, variable: Variable, value: Value) {
        assert_eq!(self.func.ty(value), self.variables[variable].ty, "a variable keeps its type");
        let block = self.open_block();
        self.variables[variable].at_end.insert(block, value);
    }

    /// What `variable` holds now.
    pub fn get(&mut self, variable: Variable) -> Value {
        let block = self.open_block();
        if let Some(&value) = self.variables[variable].at_end.get(&block) {
            return value;
        }
        let unknown = self.func.constant(Constant::Undef(self.variables[variable].ty));
        let stand_in = self.ins().op(Opcode::Freeze, &[unknown]);
        self.variables[variable].stand_ins.extend(self.func.as_inst(stand_in));
        stand_in
    }

    /// Gives the function in SSA form, without the blocks that cannot be reached, or the first rule that it breaks.
    pub fn finish(mut self) -> Result<Function, VerifyError> {
        self.func.remove_unreachable_blocks();
        // The SSA construction relies on a well-formed graph.
        verify(&self.func)?;
        let mut stand_ins = Vec::new();
        for accesses in self.variables.values_mut() {
            accesses.connect_stand_ins(&mut self.func);
            stand_ins.append(&mut accesses.stand_ins);
        }
        // One stand-in may pass on another. Taking the earlier first moves each use only once.
        let order = self.func.order();
        stand_ins.sort_by_key(|&inst| (order.position(self.func.block_of(inst)), inst));
        stand_ins.into_iter().for_each(|inst| self.func.replace(inst, self.func[inst].args[0]));
        verify(&self.func)?;
        Ok(self.func.finish())
    }

    /// The current block, or a new one if that has ended.
    fn open_block(&mut self) -> Block {
        if self.func.try_terminator(self.block).is_some() {
            self.block = self.func.add_block();
        }
        self.block
    }
}

impl Accesses {
    /// Makes the operand of each stand-in the value that reaches its block.
    fn connect_stand_ins(&mut self, func: &mut Editor) {
        self.stand_ins.retain(|&inst| func.has_inst(inst));
        let blocks: Vec<Block> = self.stand_ins.iter().map(|&inst| func.block_of(inst)).collect();
        let values = func.values_on_entry(self.ty, |block| self.at_end.get(&block).copied(), &blocks);
        self.stand_ins.iter().zip(values).for_each(|(&inst, value)| func.set_operand(User::Inst(inst), 0, value));
    }
}
