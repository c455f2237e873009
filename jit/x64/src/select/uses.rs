//! How each value is used, which decides whether its instruction is needed, and whether its users can absorb it.

use samovar_ir::instrumentation::Instrumentation;
use samovar_ir::{Block, EntityRef, Function, InstData, Opcode, Type, Value};

use crate::allocate::reset;

/// The uses of one value.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    /// How many there are, up to 255.
    pub count: u8,
    /// Whether one is other than as an address or a condition.
    pub needs_value: bool,
    /// Whether an edge passes it.
    pub is_passed: bool,
    /// Whether they are in more than one block, or reach another one through an address.
    is_spread: bool,
    /// The block of the last one that was seen.
    block: u32,
}

impl Uses {
    /// Whether each use can compute the value as part of itself, if that is defined in `home`.
    #[inline]
    pub fn can_absorb(self, home: Block) -> bool {
        !self.needs_value && !self.is_spread && self.block == home.as_u32()
    }

    #[inline]
    fn add(&mut self, block: Block, needs_value: bool) {
        self.is_spread |= self.count > 0 && self.block != block.as_u32();
        self.needs_value |= needs_value;
        (self.count, self.block) = (self.count.saturating_add(1), block.as_u32());
    }
}

/// Whether the instruction whose result has these uses can be left out.
#[inline]
pub fn is_dead(func: &Function, inst: samovar_ir::Inst, data: &InstData, uses: Uses) -> bool {
    match data.opcode {
        Opcode::Assume | Opcode::DeclareScope | Opcode::LifetimeStart | Opcode::LifetimeEnd => true,
        _ if uses.count > 0 || data.ty == Type::Void || data.opcode.is_terminator() => false,
        _ => func.effects(inst).is_removable(),
    }
}

/// Finds the uses of every value, apart from those by instructions that are dead.
pub fn find(func: &Function, instrumentation: &Instrumentation, order: &[Block], all: &mut Vec<Uses>) {
    reset(all, func.value_limit(), Uses::default());
    let handed_over = instrumentation.polls.iter().flat_map(|poll| &poll.live).chain(&instrumentation.slots);
    handed_over.for_each(|(value, _)| all[value.index()].add(func.entry(), true));
    for &block in order.iter().rev() {
        for &arg in func.succs(block).iter().flat_map(|&edge| func.edge_args(edge)) {
            all[arg.index()].add(block, true);
            all[arg.index()].is_passed = true;
        }
        for inst in func.insts_rev(block) {
            let (data, own) = (&func[inst], all[func.result(inst).index()]);
            let Some((first, others)) = data.args.split_first().filter(|_| !is_dead(func, inst, data, own)) else {
                continue;
            };
            let is_absorbed = match data.opcode {
                Opcode::Load | Opcode::Store | Opcode::Branch => true,
                Opcode::Offset | Opcode::Select => data.ty.lanes().is_none(),
                _ => false,
            };
            let first = &mut all[first.index()];
            first.add(block, !is_absorbed);
            first.is_spread |= data.opcode == Opcode::Offset && (own.is_spread || own.block != block.as_u32());
            others.iter().for_each(|arg: &Value| all[arg.index()].add(block, true));
        }
    }
}
