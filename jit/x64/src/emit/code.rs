//! The bytes of a function as they are written, with the references that are still open.

use cranelift_assembler_x64::{self as assembler, Amode, CodeSink, DeferredTarget, KnownOffset, TrapCode, inst};

use crate::machine::NONE;
use crate::x86::{Cond, RAX, Rm};
use crate::{Relocation, RelocationKind, RelocationTarget};

/// What an address relative to the instruction pointer refers to.
#[derive(Clone, Copy)]
pub enum Referent {
    Pool,
    Outside(RelocationTarget),
}

#[derive(Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The offset of each label, or [`NONE`].
    pub labels: Vec<u32>,
    /// The place of each forward jump's distance, and its label.
    jumps: Vec<(u32, u32)>,
    /// The place of each displacement from the instruction pointer, and what it refers to at which offset.
    references: Vec<(u32, Referent, i32)>,
}

/// The short and the long jump for each [`Cond`], and then for none.
macro_rules! jumps {
    ($($short:ident $long:ident)*) => {
        [$((
            |code, distance| inst::$short::new(distance).encode(code),
            |code, distance| inst::$long::new(distance).encode(code),
        )),*]
    };
}

type JumpForms = (fn(&mut Code, i8), fn(&mut Code, i32));

const JUMPS: [JumpForms; 15] = jumps! {
    jo_d8 jo_d32 jno_d8 jno_d32 jb_d8 jb_d32 jae_d8 jae_d32 je_d8 je_d32 jne_d8 jne_d32 jbe_d8 jbe_d32 ja_d8 ja_d32
    jp_d8 jp_d32 jnp_d8 jnp_d32 jl_d8 jl_d32 jge_d8 jge_d32 jle_d8 jle_d32 jg_d8 jg_d32 jmp_d8 jmp_d32
};

impl Code {
    pub fn clear(&mut self, labels: usize) {
        self.bytes.clear();
        self.relocations.clear();
        self.jumps.clear();
        self.references.clear();
        crate::allocate::reset(&mut self.labels, labels, NONE);
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn bind(&mut self, label: u32) {
        self.labels[label as usize] = self.offset();
    }

    pub fn jump(&mut self, cond: Option<Cond>, label: u32) {
        match self.labels[label as usize] {
            NONE => {
                forms(cond).1(self, 0);
                self.jumps.push((self.offset() - 4, label));
            }
            target => self.jump_back(cond, target),
        }
    }

    pub fn jump_back(&mut self, cond: Option<Cond>, target: u32) {
        let (short, long) = forms(cond);
        let distance = target as i32 - self.offset() as i32;
        match i8::try_from(distance - 2) {
            Ok(distance) => short(self, distance),
            Err(_) => long(self, distance - if cond.is_some() { 6 } else { 5 }),
        }
    }

    /// Starts a jump over a few instructions, which [`land`](Self::land) ends.
    pub fn skip_if(&mut self, cond: Cond) -> usize {
        forms(Some(cond)).0(self, 0);
        self.bytes.len()
    }

    pub fn land(&mut self, skip: usize) {
        self.bytes[skip - 1] = (self.bytes.len() - skip) as u8;
    }

    /// Calls `target`, or jumps to it.
    pub fn transfer(&mut self, target: RelocationTarget, is_call: bool) {
        if is_call {
            inst::callq_d::new(0).encode(self)
        } else {
            inst::jmp_d32::new(0).encode(self)
        }
        self.relocations.push(Relocation { offset: self.offset() - 4, kind: RelocationKind::Call, target, addend: 0 });
    }

    /// An address for the next instruction.
    pub fn relative(&mut self, referent: Referent, offset: i32) -> Rm {
        let label = assembler::Label(self.references.len() as u32);
        self.references.push((NONE, referent, offset));
        Rm::Mem(Amode::RipRelative { target: DeferredTarget::Label(label) })
    }

    /// Pads with instructions that do nothing, up to a multiple of 16.
    pub fn align(&mut self) {
        let gap = self.bytes.len().wrapping_neg() % 16;
        macro_rules! pad {
            ($($size:literal $nop:ident)*) => { $(if gap & $size != 0 { inst::$nop::new().encode(self) })* };
        }
        pad!(8 nop_8b 4 nop_4b 2 nop_2b 1 nop_1b);
    }

    /// Closes every reference, now that the pool is known to start at `pool`.
    pub fn resolve(&mut self, pool: u32) {
        for &(place, label) in &self.jumps {
            let distance = self.labels[label as usize].wrapping_sub(place + 4);
            self.bytes[place as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        for &(place, referent, offset) in &self.references {
            let field: &mut [u8; 4] = self.bytes[place as usize..].first_chunk_mut().expect("it was written");
            // The assembler left there how far the instruction goes on after the field.
            let addend = offset + i32::from_le_bytes(std::mem::take(field)) - 4;
            match referent {
                Referent::Pool => *field = (pool as i32 + addend - place as i32).to_le_bytes(),
                Referent::Outside(target) => {
                    let (kind, addend) = (RelocationKind::Relative, addend.into());
                    self.relocations.push(Relocation { offset: place, kind, target, addend });
                }
            }
        }
    }

    /// A prefetch at that level of the cache. The assembler has none, but `movzx` is encoded in the same way.
    pub fn prefetch(&mut self, level: u8, place: Rm) {
        let start = self.bytes.len();
        encoder!(movzbl_rm(reg, rm))(self, RAX + level, place, 0);
        let escape = start + usize::from(self.bytes[start] != 0x0f);
        self.bytes[escape + 1] = 0x18;
    }

    /// An x87 instruction on a place in the frame. The assembler has none, but `lea eax` is encoded in the same way.
    pub fn x87(&mut self, opcode: u8, extension: u8, place: Rm) {
        let start = self.bytes.len();
        encoder!(leal_rm(reg, mem))(self, RAX + extension, place, 0);
        self.bytes[start] = opcode;
    }
}

fn forms(cond: Option<Cond>) -> JumpForms {
    JUMPS[cond.map_or(JUMPS.len() - 1, |cond| cond as usize)]
}

impl CodeSink for Code {
    #[inline]
    fn put1(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    fn put2(&mut self, value: u16) {
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put4(&mut self, value: u32) {
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put8(&mut self, value: u64) {
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn add_trap(&mut self, _: TrapCode) {}

    fn use_target(&mut self, target: DeferredTarget) {
        if let DeferredTarget::Label(label) = target {
            self.references[label.0 as usize].0 = self.offset();
        }
    }

    #[inline]
    fn known_offset(&self, _: KnownOffset) -> i32 {
        unreachable!("every offset is given as a number")
    }
}
