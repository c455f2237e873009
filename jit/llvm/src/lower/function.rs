//! Lowering a function: its blocks, and the values in them.
//!
//! Blocks keep their layout but are filled in reverse postorder, so that each value is lowered before its uses. The
//! parameters of a block become phis, unless only one edge enters it: then they are simply that edge's arguments.

use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::types::BasicType;
use inkwell::values::{BasicValue, FunctionValue, InstructionOpcode, InstructionValue, PhiValue};
use rustc_hash::FxHashMap;
use samovar_ir::analysis::{FrameLayout, Order};
use samovar_ir::{
    Align, Asm, AsmFlags, Block, Constant, Def, Function, Handlers, Quality, SecondaryMap, Slot, SlotData, Symbol,
    Type, Value,
};

use super::build::{Build, Ty, Val, built};
use super::instructions::Args;
use super::metadata::ScopeCache;
use super::target::Needs;
use super::{Purpose, Unit, fast};
use crate::sys;

/// A function that is being lowered.
pub(super) struct Body<'a, 'c> {
    pub unit: &'a mut Unit<'c>,
    pub func: &'a Function,
    pub output: FunctionValue<'c>,
    pub purpose: Purpose,
    pub build: &'a Build<'c>,
    pub values: SecondaryMap<Value, Option<Val<'c>>>,
    /// The parameters that are phis.
    pub phis: SecondaryMap<Value, Option<PhiValue<'c>>>,
    pub blocks: SecondaryMap<Block, Option<BasicBlock<'c>>>,
    /// The landing pads, by where they lead, with which arguments, and for which exceptions.
    pub pads: FxHashMap<(Block, &'a [Value], &'a Handlers), BasicBlock<'c>>,
    pub scopes: ScopeCache<'c>,
    /// The address of each [table](crate::Symbols::is_table), as a value that the backend cannot see through.
    tables: FxHashMap<Symbol, Val<'c>>,
    /// How many instructions that the fast selector handles end the current block.
    pub fast_run: u32,
    /// The places that slots share, and the address of each. Only the optimising backend finds them for itself.
    frame: Option<(FrameLayout, Vec<Option<Val<'c>>>)>,
}

impl<'c> Unit<'c> {
    /// Adds a function that is to get the body of `func`.
    pub fn declare_function(&mut self, name: &str, func: &Function) -> FunctionValue<'c> {
        let is_fast = self.lowerer.purpose == Purpose::Fast;
        let signature = if is_fast { fast::widened_signature(func) } else { func.signature };
        let function = self.module.add_function(name, self.lowerer.function_type(signature), None);
        function.set_call_conventions(self.lowerer.convention(signature.convention));
        for (place, attribute) in self.lowerer.signature_attributes(&signature, !is_fast) {
            function.add_attribute(place, attribute);
        }
        function
    }

    /// Gives `output`, which was declared for `func`, its body.
    pub fn define_function(&mut self, output: FunctionValue<'c>, func: &Function) -> Result<(), &'static str> {
        let purpose = self.lowerer.purpose;
        let needs = Needs::of(func, purpose);
        if needs.thread_locals && purpose != Purpose::AheadOfTime {
            return Err("it uses a thread-local variable that has not been placed");
        }
        for &attribute in self.lowerer.function_attributes(func, needs).iter() {
            output.add_attribute(AttributeLoc::Function, attribute);
        }
        let personality =
            needs.personality.then(|| func.personality.ok_or("it handles exceptions but has no personality"));
        let reader_type = self.lowerer.context.i32_type().fn_type(&[], true);
        let personality = personality.transpose()?.map(|symbol| self.global(symbol, Some(reader_type)));
        let entries = func.count(func.entry());
        if purpose == Purpose::AheadOfTime && entries.quality != Quality::Guessed {
            self.lowerer.set_entry_count(output, entries.value);
        }
        let build = &Build(self.lowerer.context.create_builder());
        let (mut values, phis, blocks, pads, scopes, tables): (SecondaryMap<_, _>, _, _, _, _, _) = Default::default();
        values.resize(func.value_limit());
        let frame = (purpose == Purpose::Fast).then(|| (FrameLayout::new(func), vec![None; func.slots().len()]));
        Body {
            unit: self,
            func,
            output,
            purpose,
            build,
            values,
            phis,
            blocks,
            pads,
            scopes,
            tables,
            fast_run: 0,
            frame,
        }
        .lower();
        personality.inspect(|&personality| sys::set_personality(output, personality));
        Ok(())
    }
}

impl<'c> Body<'_, 'c> {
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
        let lowered = self.unit.lowerer.context.append_basic_block(self.output, "");
        self.blocks[block] = Some(lowered);
        if self.func.preds(block).len() > 1 {
            self.build.position_at_end(lowered);
            for &param in self.func.params(block) {
                let ty = self.ty(self.func.ty(param));
                let phi = built(self.build.build_phi(ty, ""));
                (self.phis[param], self.values[param]) = (Some(phi), Some(phi.as_basic_value()));
            }
        }
    }

    fn receive_arguments(&mut self) {
        for (&param, arrived) in self.func.params(self.func.entry()).iter().zip(self.output.get_param_iter()) {
            // The cast does nothing unless the parameter was widened.
            let ty = self.ty(self.func.ty(param));
            self.values[param] = Some(self.build.cast(InstructionOpcode::Trunc, arrived, ty));
        }
    }

    pub fn block(&self, block: Block) -> BasicBlock<'c> {
        self.blocks[block].expect("the block is reachable")
    }

    /// A new block that follows the current one.
    pub fn next_block(&self) -> BasicBlock<'c> {
        self.unit.lowerer.context.insert_basic_block_after(self.build.block(), "")
    }

    pub fn enter(&mut self, block: BasicBlock<'c>) {
        self.build.position_at_end(block);
        self.fast_run = 0;
    }

    pub fn ty(&mut self, ty: Type) -> Ty<'c> {
        self.unit.lowerer.ty(ty)
    }

    pub fn int(&mut self, ty: Type, bits: u128) -> Val<'c> {
        self.unit.lowerer.bits(ty, bits)
    }

    #[inline]
    pub fn value(&mut self, value: Value) -> Val<'c> {
        self.values[value].unwrap_or_else(|| self.first_use(value))
    }

    pub fn values_of(&mut self, values: &[Value]) -> Args<'c> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn first_use(&mut self, value: Value) -> Val<'c> {
        let lowered = match self.func.def(value) {
            Def::Constant(&Constant::Address(symbol, offset))
                if self.purpose != Purpose::AheadOfTime && self.unit.symbols.is_alias(symbol) =>
            {
                let address = self.unit.address(symbol, offset);
                self.disguise(&self.prologue(), address.into())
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

    fn slot(&mut self, slot: Slot) -> Val<'c> {
        let Some((layout, mut addresses)) = self.frame.take() else { return self.allocate(self.func[slot]) };
        let place = layout.place_of(slot);
        let address = *addresses[place].get_or_insert_with(|| self.allocate(layout.places()[place]));
        self.frame = Some((layout, addresses));
        address
    }

    fn allocate(&mut self, SlotData { size, align }: SlotData) -> Val<'c> {
        let address = built(self.prologue().build_alloca(self.unit.lowerer.bytes(size), ""));
        address.as_instruction_value().inspect(|&alloca| set_alignment(alloca, align));
        address.into()
    }

    fn place_in_table(&mut self, symbol: Symbol, offset: i64) -> Val<'c> {
        let start = self.tables.get(&symbol).copied().unwrap_or_else(|| {
            let address = self.unit.address(symbol, 0);
            sys::freeze(&self.prologue(), address.into())
        });
        self.tables.insert(symbol, start);
        let (byte, offset) = (self.ty(Type::I8), self.int(Type::I64, (offset as u64).into()));
        sys::offset(self.build, byte, start, offset, 0)
    }

    /// A builder at the very start of the function.
    fn prologue(&self) -> Build<'c> {
        let (prologue, entry) = (Build(self.unit.lowerer.context.create_builder()), self.block(self.func.entry()));
        match entry.get_first_instruction() {
            Some(first) => prologue.position_before(&first),
            None => prologue.position_at_end(entry),
        }
        prologue.unset_current_debug_location();
        prologue
    }

    /// `address`, passed through empty assembly so that the backend cannot tell which symbol or slot it is.
    pub fn disguise(&self, build: &Build<'c>, address: Val<'c>) -> Val<'c> {
        let ty = address.get_type().fn_type(&[address.get_type().into()], false);
        let asm = Asm { text: String::new(), constraints: "=r,0".into(), flags: AsmFlags::empty() };
        build.call(ty, self.inline_asm(ty, &asm), &[address]).try_as_basic_value().unwrap_basic()
    }
}

/// The alignment as LLVM's C interface takes it.
pub(super) fn alignment(align: Align) -> u32 {
    align.bytes().min(1 << 31) as u32
}

pub(super) fn set_alignment(inst: InstructionValue, align: Align) {
    inst.set_alignment(alignment(align)).unwrap_or_else(|_| sys::set_alignment(inst, alignment(align)));
}
