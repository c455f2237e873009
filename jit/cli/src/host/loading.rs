//! What lets the kernel start this shared library, and keeps the loader out of its thread-local storage.

use std::arch::global_asm;

#[used]
#[unsafe(link_section = ".interp")]
static INTERPRETER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";

// The loader's `__tls_get_addr` may call the program's `malloc` and `free`, on the monitor's thread too. The reference
// with `gottpoff` makes the loader put this file's block at a fixed distance from the thread pointer, so that it can be
// found without the loader. No code in this file asks for another block.
global_asm!(
    ".pushsection .tbss.samovar_anchor, \"awT\", @nobits",
    "samovar_anchor: .zero 1",
    ".popsection",
    ".pushsection .text.samovar_tls_get_addr, \"ax\", @progbits",
    ".globl __wrap___tls_get_addr",
    ".hidden __wrap___tls_get_addr",
    "__wrap___tls_get_addr:",
    ".cfi_startproc",
    "mov rax, [rip + samovar_anchor@gottpoff]",
    "lea rdx, [samovar_anchor@dtpoff]",
    "sub rax, rdx",
    "add rax, [rdi + 8]",
    "add rax, fs:0",
    "ret",
    ".cfi_endproc",
    ".popsection",
);
