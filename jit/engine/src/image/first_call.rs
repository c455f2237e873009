//! The path from a stub that has not been patched to the compiler, and on into the new code.
//!
//! It saves every register that any calling convention passes arguments in or expects to keep, vectors at their full
//! width included, and so takes about as much of the program's stack as the dynamic loader's lazy binding does.

use std::arch::naked_asm;
use std::arch::x86_64::{__cpuid, __cpuid_count};
use std::sync::atomic::{AtomicUsize, Ordering};

use samovar_ir::Symbol;

use super::stubs::symbol_of_first_call;

/// Gives the code for a function whose stub leads nowhere, and which was called with that return address.
pub(crate) type FirstCall = Box<dyn Fn(Symbol, usize) -> usize + Send + Sync>;

/// The parts of the register state to save: x87, SSE, AVX and the three of AVX-512.
const SAVED_STATE: u32 = 0b1110_0111;
/// The size of the area that `fxsave` writes, which is all there is on a CPU without `xsave`.
const LEGACY_AREA: usize = 512;
const XSAVE_HEADER: usize = 64;

static SAVE_AREA: AtomicUsize = AtomicUsize::new(0);

/// The address that stubs go to, with the stub's return address and then the address of a [`FirstCall`] pushed.
pub(super) fn first_call_path() -> usize {
    if SAVE_AREA.load(Ordering::Relaxed) == 0 {
        SAVE_AREA.store(save_area_size(), Ordering::Relaxed);
    }
    save_and_compile as *const () as usize
}

fn save_area_size() -> usize {
    const OS_USES_XSAVE: u32 = 1 << 27;
    if __cpuid(1).ecx & OS_USES_XSAVE == 0 {
        return LEGACY_AREA;
    }
    // The parts lie at fixed offsets, in the order of their numbers.
    let last = (__cpuid_count(0xd, 0).eax & SAVED_STATE).ilog2();
    let end = if last < 2 {
        0
    } else {
        let part = __cpuid_count(0xd, last);
        part.ebx + part.eax
    };
    (end as usize).max(LEGACY_AREA + XSAVE_HEADER)
}

#[unsafe(naked)]
unsafe extern "C-unwind" fn save_and_compile() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa_offset 24",
        "push rbp",
        "mov rbp, rsp",
        ".cfi_def_cfa rbp, 32",
        ".cfi_offset rbp, -32",
        ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r10, r11",
        "push \\register",
        ".endr",
        "sub rsp, [rip + {size}]",
        "and rsp, -64",
        "cmp qword ptr [rip + {size}], {legacy}",
        "jne 2f",
        "fxsave64 [rsp]",
        "jmp 3f",
        "2:",
        // `xrstor` faults unless the parts of the header that `xsave` leaves alone are clear.
        "xor edx, edx",
        ".irp offset, 0, 8, 16, 24, 32, 40, 48, 56",
        "mov [rsp + {legacy} + \\offset], rdx",
        ".endr",
        "mov eax, {state}",
        "xsave64 [rsp]",
        "3:",
        "mov rdi, [rbp + 8]",
        "mov rsi, [rbp + 16]",
        "mov rdx, [rbp + 24]",
        "call {compile}",
        // The final `ret` goes to the new code, in place of returning into the stub.
        "mov [rbp + 16], rax",
        "cmp qword ptr [rip + {size}], {legacy}",
        "jne 4f",
        "fxrstor64 [rsp]",
        "jmp 5f",
        "4:",
        "xor edx, edx",
        "mov eax, {state}",
        "xrstor64 [rsp]",
        "5:",
        "lea rsp, [rbp - 72]",
        ".irp register, r11, r10, r9, r8, rcx, rdx, rsi, rdi, rax, rbp",
        "pop \\register",
        ".endr",
        ".cfi_def_cfa rsp, 24",
        ".cfi_restore rbp",
        "add rsp, 8",
        ".cfi_def_cfa_offset 16",
        "ret",
        ".cfi_endproc",
        size = sym SAVE_AREA,
        legacy = const LEGACY_AREA,
        state = const SAVED_STATE,
        compile = sym compile,
    )
}

unsafe extern "C-unwind" fn compile(first_call: &FirstCall, in_stub: usize, in_caller: usize) -> usize {
    // SAFETY: only `save_and_compile` calls this, with what the stub pushed.
    first_call(unsafe { symbol_of_first_call(in_stub) }, in_caller)
}
