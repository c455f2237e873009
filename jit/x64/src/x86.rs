//! Registers, conditions, and one uniform way to call the assembler.

use cranelift_assembler_x64::{Amode, GprMem, Registers, TrapCode, XmmMem};

use crate::emit::Code;

/// A general register by its encoding, or an SSE register by its encoding plus 16.
pub type Reg = u8;

pub const RAX: Reg = 0;
pub const RCX: Reg = 1;
pub const RDX: Reg = 2;
pub const RBX: Reg = 3;
pub const RSP: Reg = 4;
pub const RBP: Reg = 5;
pub const RSI: Reg = 6;
pub const RDI: Reg = 7;
pub const R10: Reg = 10;
pub const R11: Reg = 11;
pub const XMM0: Reg = 16;
pub const XMM14: Reg = 30;
pub const XMM15: Reg = 31;

/// The general registers that take arguments, in order.
pub const ARGUMENT_REGS: [Reg; 6] = [RDI, RSI, RDX, RCX, 8, 9];
/// The set of registers that a callee preserves.
pub const CALLEE_SAVED: u32 = 1 << RBX | 1 << RBP | 0xf000;

/// The members of a set of registers, in rising order.
pub fn members(mut set: u32) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let reg = (set != 0).then(|| set.trailing_zeros() as Reg);
        set &= set.wrapping_sub(1);
        reg
    })
}

/// A condition of the flags. Each stands next to its inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Parity,
    NoParity,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Cond {
    pub fn inverse(self) -> Cond {
        use Cond::*;
        const INVERSES: [[Cond; 2]; 7] = [
            [NoOverflow, Overflow],
            [AboveOrEqual, Below],
            [NotEqual, Equal],
            [Above, BelowOrEqual],
            [NoParity, Parity],
            [GreaterOrEqual, Less],
            [Greater, LessOrEqual],
        ];
        INVERSES.as_flattened()[self as usize]
    }
}

/// A register or a place in memory.
pub type Rm = GprMem<Reg, Reg>;

/// Encodes one instruction, from whichever it needs of a register, a register or memory, and an immediate.
pub type Encode = fn(&mut Code, Reg, Rm, i32);

/// The [`Encode`] for an instruction of the assembler, whose operands are the named methods of [`Fields`].
macro_rules! encoder {
    ($name:ident($($field:ident),*)) => {
        (|code: &mut $crate::emit::Code, reg, rm, imm| {
            let fields = $crate::x86::Fields { reg, rm, imm };
            cranelift_assembler_x64::inst::$name::<$crate::x86::Plain>::new($(fields.$field()),*).encode(code)
        }) as $crate::x86::Encode
    };
    ([$($name:ident),*] $fields:tt) => { [$(encoder!($name $fields)),*] };
}

/// The [`Encode`] for SSE instructions of the usual form.
macro_rules! sse {
    ($names:tt) => {
        encoder!($names(reg, xm))
    };
}

/// The assembler wants a code for each instruction that can trap. Nothing reads it.
pub const TRAP: TrapCode = TrapCode(std::num::NonZeroU8::MIN);

/// Tells the assembler that registers are plain numbers.
pub struct Plain;

impl Registers for Plain {
    type ReadGpr = Reg;
    type ReadWriteGpr = Reg;
    type WriteGpr = Reg;
    type ReadXmm = Reg;
    type ReadWriteXmm = Reg;
    type WriteXmm = Reg;
}

/// The arguments of an [`Encode`], in each form that the assembler asks for.
#[derive(Clone, Copy)]
pub struct Fields {
    pub reg: Reg,
    pub rm: Rm,
    pub imm: i32,
}

macro_rules! forms {
    ($self:ident; $($name:ident: $ty:ty = $value:expr;)*) => {
        impl Fields {
            $(#[inline] pub fn $name($self) -> $ty { $value })*
        }
    };
}

forms! { self;
    reg: Reg = self.reg & 15;
    rm: Rm = self.rm;
    xm: XmmMem<Reg, Reg> = match self.rm {
        Rm::Gpr(reg) => XmmMem::Xmm(reg & 15),
        Rm::Mem(address) => XmmMem::Mem(address),
    };
    rm_reg: Reg = if let Rm::Gpr(reg) = self.rm { reg & 15 } else { unreachable!("it takes only a register") };
    mem: Amode<Reg> = if let Rm::Mem(address) = self.rm { address } else { unreachable!("it takes only memory") };
    imm_reg: Reg = self.imm as Reg & 15;
    u8: u8 = self.imm as u8;
    i8: i8 = self.imm as i8;
    u16: u16 = self.imm as u16;
    i32: i32 = self.imm;
    rax: Reg = RAX;
    rcx: Reg = RCX;
    rdx: Reg = RDX;
    trap: TrapCode = TRAP;
}

/// The forms of an arithmetic instruction, each for 32 and for 64 bits.
pub struct Alu {
    pub with_rm: [Encode; 2],
    pub with_byte: [Encode; 2],
    pub with_immediate: [Encode; 2],
    pub commutes: bool,
}

macro_rules! alu {
    ($($name:ident $commutes:literal $rm:tt $byte:tt $immediate:tt)*) => {$(
        pub static $name: Alu = Alu {
            with_rm: encoder!($rm(reg, rm)),
            with_byte: encoder!($byte(rm, i8)),
            with_immediate: encoder!($immediate(rm, i32)),
            commutes: $commutes,
        };
    )*};
}

alu! {
    ADD true [addl_rm, addq_rm] [addl_mi_sxb, addq_mi_sxb] [addl_mi, addq_mi_sxl]
    ADC true [adcl_rm, adcq_rm] [adcl_mi_sxb, adcq_mi_sxb] [adcl_mi, adcq_mi_sxl]
    SUB false [subl_rm, subq_rm] [subl_mi_sxb, subq_mi_sxb] [subl_mi, subq_mi_sxl]
    SBB false [sbbl_rm, sbbq_rm] [sbbl_mi_sxb, sbbq_mi_sxb] [sbbl_mi, sbbq_mi_sxl]
    AND true [andl_rm, andq_rm] [andl_mi_sxb, andq_mi_sxb] [andl_mi, andq_mi_sxl]
    OR true [orl_rm, orq_rm] [orl_mi_sxb, orq_mi_sxb] [orl_mi, orq_mi_sxl]
    XOR true [xorl_rm, xorq_rm] [xorl_mi_sxb, xorq_mi_sxb] [xorl_mi, xorq_mi_sxl]
}

/// Reads 1, 2, 4 or 8 bytes, and extends them with zeroes.
pub const ZERO_EXTEND: [Encode; 4] = encoder!([movzbl_rm, movzwl_rm, movl_rm, movq_rm](reg, rm));
/// Reads 1, 2, 4 or 8 bytes, and extends them with their sign.
pub const SIGN_EXTEND: [Encode; 4] = encoder!([movsbq_rm, movswq_rm, movslq_rm, movq_rm](reg, rm));

/// The one of `forms` that is for `size` bytes. The last is for eight bytes, and each one before it for half as many.
#[inline]
pub fn sized<const N: usize>(forms: [Encode; N], size: u8) -> Encode {
    forms[size.trailing_zeros() as usize + N - 4]
}
