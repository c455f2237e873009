//! Lowering a function: its blocks, and the values in them.
//!
//! Blocks keep their layout but are filled in reverse postorder, so that each value is lowered before its uses. The
//! parameters of a block become phis, unless only one edge enters it: then they are simply that edge's arguments.

use inkwell::llvm_sys::LLVMOpcode;
use rustc_hash::FxHashMap;
use samovar_ir::analysis::{FrameLayout, Order};
use samovar_ir::{
    Align, Asm, AsmFlags, Block, Constant, Def, Function, Handlers, Quality, SecondaryMap, Slot, SlotData, Symbol,
    Type, Value,
};

use super::metadata::ScopeCache;
use super::target::Needs;
use super::{Purpose, Unit, fast};
use crate::sys::{Bb, Builder, FUNCTION_INDEX, Ty, Val};

/// A function that is being lowered.
pub(super) struct Body<'a, 'u> {
    pub unit: &'a mut Unit<'u>,
    pub func: &'a Function,
    pub output: Val,
    pub purpose: Purpose,
    pub build: Builder,
    pub values: SecondaryMap<Value, Option<Val>>,
    pub blocks: SecondaryMap<Block, Option<Bb>>,
    /// The landing pads, by where they lead, with which arguments, and for which exceptions.
    pub pads: FxHashMap<(Block, &'a [Value], &'a Handlers), Bb>,
    pub scopes: ScopeCache,
    /// The address of each [table](crate::Symbols::is_table), as a value that the backend cannot see through.
    tables: FxHashMap<Symbol, Val>,
    /// How many instructions that the fast selector handles end the current block.
    pub fast_run: u32,
    /// The places that slots share, and the address of each. Only the optimising backend finds them for itself.
    frame: Option<(FrameLayout, Vec<Option<Val>>)>,
}

impl Unit<'_> {
    /// Adds a function that is to get the body of `func`.
    pub fn declare_function(&mut self, name: &str, func: &Function) -> Val {
        let is_fast = self.lowerer.purpose == Purpose::Fast;
        let signature = if is_fast { fast::widened_signature(func) } else { func.signature };
        let function = self.module.add_function(name, self.lowerer.function_type(signature));
        function.set_convention(self.lowerer.convention(signature.convention));
        for (index, attribute) in self.lowerer.signature_attributes(&signature, !is_fast) {
            function.add_attribute(index, attribute);
        }
        function
    }

    /// Gives `output`, which was declared for `func`, its body.
    pub fn define_function(&mut self, output: Val, func: &Function) -> Result<(), &'static str> {
        let purpose = self.lowerer.purpose;
        let needs = Needs::of(func, purpose);
        if needs.thread_locals && purpose != Purpose::AheadOfTime {
            return Err("it uses a thread-local variable that has not been placed");
        }
        for &attribute in self.lowerer.function_attributes(func, needs).iter() {
            output.add_attribute(FUNCTION_INDEX, attribute);
        }
        if needs.personality {
            let personality = func.personality.ok_or("it handles exceptions but has no personality")?;
            let ty = self.lowerer.ty(Type::I32).function(&[], true);
            output.set_personality(self.global(personality, Some(ty)));
        }
        let entries = func.count(func.entry());
        if purpose == Purpose::AheadOfTime && entries.quality != Quality::Guessed {
            self.lowerer.set_entry_count(output, entries.value);
        }
        let [build, _] = self.lowerer.context.builders();
        let (mut values, blocks, pads, scopes, tables): (SecondaryMap<_, _>, _, _, _, _) = Default::default();
        values.resize(func.value_limit());
        let frame = (purpose == Purpose::Fast).then(|| (FrameLayout::new(func), vec![None; func.slots().len()]));
        Body { unit: self, func, output, purpose, build, values, blocks, pads, scopes, tables, fast_run: 0, frame }
            .lower();
        build.locate(None);
        Ok(())
    }
}

impl Body<'_, '_> {
    fn lower(&mut self) {
        let (func, order) = (self.func, Order::new(self.func));
        for block in func.blocks().filter(|&block| order.is_reachable(block)) {
            self.create_block(block);
        }
        for &block in order.blocks() {
            self.enter(self.block(block));
            self.locate_block(block);
            if block == func.entry() {
                self.receive_arguments();
            }
            for inst in func.insts(block) {
                self.locate(inst);
                match func.next_inst(inst) {
                    Some(_) => self.values[func.result(inst)] = self.instruction(inst),
                    None => self.terminator(inst),
                }
                if self.purpose != Purpose::AheadOfTime {
                    self.return_if_tail_call(inst);
                }
            }
        }
    }

    fn create_block(&mut self, block: Block) {
        let lowered = self.unit.lowerer.context.append_block(self.output);
        self.blocks[block] = Some(lowered);
        if self.func.preds(block).len() > 1 {
            self.build.move_to_end(lowered);
            for &param in self.func.params(block) {
                let ty = self.ty(self.func.ty(param));
                self.values[param] = Some(self.build.phi(ty));
            }
        }
    }

    fn receive_arguments(&mut self) {
        for (&param, position) in self.func.params(self.func.entry()).iter().zip(0..) {
            // The cast does nothing unless the parameter was widened.
            let ty = self.ty(self.func.ty(param));
            self.values[param] = Some(self.build.cast(LLVMOpcode::LLVMTrunc, self.output.param(position), ty));
        }
    }

    pub fn block(&self, block: Block) -> Bb {
        self.blocks[block].expect("the block is reachable")
    }

    /// A new block that follows the current one.
    pub fn next_block(&self) -> Bb {
        let block = self.unit.lowerer.context.append_block(self.output);
        block.move_after(self.build.block());
        block
    }

    pub fn enter(&mut self, block: Bb) {
        self.build.move_to_end(block);
        self.fast_run = 0;
    }

    pub fn ty(&mut self, ty: Type) -> Ty {
        self.unit.lowerer.ty(ty)
    }

    pub fn int(&mut self, ty: Type, bits: u128) -> Val {
        self.unit.lowerer.bits(ty, bits)
    }

    #[inline]
    pub fn value(&mut self, value: Value) -> Val {
        self.values[value].unwrap_or_else(|| self.first_use(value))
    }

    fn first_use(&mut self, value: Value) -> Val {
        let lowered = match self.func.def(value) {
            Def::Constant(&Constant::Address(symbol, offset))
                if self.purpose != Purpose::AheadOfTime && self.unit.symbols.is_alias(symbol) =>
            {
                let address = self.unit.address(symbol, offset);
                disguise(self.prologue(), address)
            }
            Def::Constant(&Constant::Address(symbol, offset))
                if self.purpose == Purpose::Fast && self.unit.symbols.is_table(symbol) =>
            {
                // Not remembered: the selector folds the sum into an access only within one block.
                return self.place_in_table(symbol, offset);
            }
            Def::Constant(constant) => self.unit.constant(constant),
            Def::Slot(slot) => self.slot(slot),
            _ => unreachable!("{value} is defined before it is used"),
        };
        self.values[value] = Some(lowered);
        lowered
    }

    fn slot(&mut self, slot: Slot) -> Val {
        let Some((layout, mut addresses)) = self.frame.take() else { return self.allocate(self.func[slot]) };
        let place = layout.place_of(slot);
        let address = *addresses[place].get_or_insert_with(|| self.allocate(layout.places()[place]));
        self.frame = Some((layout, addresses));
        address
    }

    fn allocate(&mut self, SlotData { size, align }: SlotData) -> Val {
        let ty = self.ty(Type::I8).array(size);
        let address = self.prologue().alloca(ty);
        set_alignment(address, align);
        address
    }

    fn place_in_table(&mut self, symbol: Symbol, offset: i64) -> Val {
        let start = self.tables.get(&symbol).copied().unwrap_or_else(|| {
            let address = self.unit.address(symbol, 0);
            self.prologue().freeze(address)
        });
        self.tables.insert(symbol, start);
        let (byte, offset) = (self.ty(Type::I8), self.int(Type::I64, (offset as u64).into()));
        self.build.offset(byte, start, offset, 0)
    }

    /// A builder at the very start of the function.
    fn prologue(&self) -> Builder {
        let ([_, prologue], entry) = (self.unit.lowerer.context.builders(), self.block(self.func.entry()));
        match entry.first_instruction() {
            Some(first) => prologue.move_before(first),
            None => prologue.move_to_end(entry),
        }
        prologue.locate(None);
        prologue
    }
}

pub(super) fn set_alignment(value: Val, align: Align) {
    value.set_alignment(align.bytes().min(1 << 31) as u32);
}

/// `address`, passed through empty assembly so that the backend cannot tell which symbol or slot it is.
pub(super) fn disguise(build: Builder, address: Val) -> Val {
    let ty = address.ty().function(&[address.ty()], false);
    let asm = Asm { text: String::new(), constraints: "=r,0".into(), flags: AsmFlags::empty() };
    build.call(ty, ty.inline_asm(&asm), &[address])
}
