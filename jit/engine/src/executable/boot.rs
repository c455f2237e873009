//! The only machine code that an executable starts with, besides its stubs: what loads the engine.
//!
//! It runs from `.preinit_array`, or from the first stub that is called if that is sooner. The loader allocates
//! with the program's `malloc` meanwhile, so this code has what [stands in](super::stand_ins) for that.

use std::arch::global_asm;
use std::mem::offset_of;

use object::elf;

use super::object::{Object, Place, Target, Usual};
use crate::error::FAILURE_STATUS;
use crate::image::Header;

/// The room for what the loader allocates until the engine has been loaded.
const HEAP_BYTES: u64 = 256 << 10;

/// The offsets of the parts of the template below, which follows them.
#[repr(C)]
struct Labels {
    /// Two displacements for the linker to fill in.
    header: u32,
    heap: u32,
    start: u32,
    first_call: u32,
    boot: u32,
    hook: u32,
    forward: u32,
    allocator: [u32; 4],
    end: u32,
}

/// The functions that the allocator of the template stands in for, in the order of its labels.
pub(super) const ALLOCATOR: [&str; 4] = ["malloc", "calloc", "realloc", "free"];

unsafe extern "C" {
    safe static samovar_boot_labels: Labels;
    safe static samovar_boot_template: u8;
}

global_asm!(
    ".pushsection .rodata.samovar_boot, \"a\"",
    ".globl samovar_boot_labels, samovar_boot_template",
    ".hidden samovar_boot_labels, samovar_boot_template",
    ".balign 4",
    "samovar_boot_labels:",
    ".irp label, header, heap, start, first_call, boot, hook, forward, malloc, calloc, realloc, free, end",
    ".long .Lboot_\\label - samovar_boot_template",
    ".endr",
    ".balign 16",
    "samovar_boot_template:",
    // The engine makes this jump lead to itself. Until then a stub boots, and starts again.
    ".Lboot_first_call: .byte 0xe9, 0, 0, 0, 0",
    "sub qword ptr [rsp], {in_stub}",
    // This keeps the integer arguments, and takes the stack in any alignment.
    ".Lboot_boot:",
    ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9, rbx, rbp",
    "push \\register",
    ".endr",
    "mov rbp, rsp",
    "and rsp, -16",
    "call .Lboot_find_header",
    "mov rbx, r11",
    "mov rax, [rbx + {boot_page}]",
    "cmp qword ptr [rax], 1",
    "ja 3f",
    "je 5f",
    "inc qword ptr [rax]",
    "mov rdi, {new_namespace}",
    "mov rsi, [rbx + {engine_path}]",
    "mov edx, {lazily}",
    "call [rbx + {dlmopen}]",
    "test rax, rax",
    "jz 4f",
    "mov rdi, rax",
    "lea rsi, [rip + .Lboot_attach]",
    "call [rbx + {dlsym}]",
    "test rax, rax",
    "jz 4f",
    "mov rdi, rbx",
    "call rax",
    "3: mov rsp, rbp",
    ".irp register, rbp, rbx, r9, r8, rcx, rdx, rsi, rdi, rax",
    "pop \\register",
    ".endr",
    "ret",
    "4: call [rbx + {dlerror}]",
    "mov rdx, rax",
    "lea rsi, [rip + .Lboot_complaint]",
    "mov edi, 2",
    "xor eax, eax",
    "call [rbx + {dprintf}]",
    "jmp 7f",
    // Printing in the usual way would allocate, and so might lead here again.
    "5: mov edi, 2",
    "lea rsi, [rip + .Lboot_too_soon]",
    "lea rdx, [rip + .Lboot_end]",
    "sub rdx, rsi",
    "mov eax, {write}",
    "syscall",
    "7: mov edi, {failure}",
    "mov eax, {exit_group}",
    "syscall",
    // Until the engine is there a hook goes straight on, as an allocator may make system calls for the loader.
    ".Lboot_hook:",
    "call .Lboot_find_header",
    "mov r10, [r11 + {boot_page}]",
    "cmp qword ptr [r10], 1",
    "ja .Lboot_free",
    ".Lboot_forward:",
    "call .Lboot_find_header",
    ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r9",
    "push \\register",
    ".endr",
    "mov rsi, [rsp + 64]",
    "add rsi, {before_hook_name}",
    "mov rdi, {next}",
    "call [r11 + {dlsym}]",
    "mov [rsp + 64], rax",
    ".irp register, r9, r9, r8, rcx, rdx, rsi, rdi, rax",
    "pop \\register",
    ".endr",
    "ret",
    // `lea r11, [rip + header]`
    ".Lboot_find_header: .byte 0x4c, 0x8d, 0x1d",
    ".Lboot_header: .long 0",
    "ret",
    // The entry point, where the C library's start files are not linked.
    ".Lboot_start:",
    "xor ebp, ebp",
    "mov r9, rdx",
    "pop rsi",
    "mov rdx, rsp",
    "and rsp, -16",
    "push rax",
    "push rsp",
    "xor r8d, r8d",
    "xor ecx, ecx",
    "call .Lboot_find_header",
    "mov rdi, [r11 + {main}]",
    "call [r11 + {libc_start_main}]",
    "hlt",
    // The heap starts with the number of bytes that are in use. A block is never used twice, and so is zeroed.
    ".Lboot_calloc: imul rdi, rsi",
    ".Lboot_malloc: .byte 0x48, 0x8d, 0x15",
    ".Lboot_heap: .long 0",
    "mov rax, [rdx]",
    "lea rdi, [rax + rdi + 15]",
    "and rdi, -16",
    "cmp rdi, {heap_bytes} - 16",
    "ja 6f",
    "mov [rdx], rdi",
    "lea rax, [rdx + rax + 16]",
    ".Lboot_free: ret",
    "6: xor eax, eax",
    "ret",
    // Copying the new size may take in later blocks, which does no harm.
    ".Lboot_realloc: mov rcx, rsi",
    "xchg rdi, rsi",
    "call .Lboot_malloc",
    "mov rdi, rax",
    "test rax, rax",
    "jz .Lboot_free",
    "test rsi, rsi",
    "jz .Lboot_free",
    "rep movsb",
    "ret",
    ".Lboot_attach: .asciz \"samovar_attach\"",
    ".Lboot_complaint: .asciz \"samovar: this program cannot load its engine: %s\\n\"",
    ".Lboot_too_soon: .ascii \"samovar: a native allocator or a sanitizer calls this program before it can be compiled\\n\"",
    ".Lboot_end:",
    ".popsection",
    in_stub = const 10,
    before_hook_name = const 6,
    next = const -1,
    boot_page = const offset_of!(Header, boot_page),
    engine_path = const offset_of!(Header, engine_path),
    dlmopen = const offset_of!(Header, dlmopen),
    dlsym = const offset_of!(Header, dlsym),
    dlerror = const offset_of!(Header, dlerror),
    dprintf = const offset_of!(Header, dprintf),
    main = const offset_of!(Header, main),
    libc_start_main = const offset_of!(Header, libc_start_main),
    new_namespace = const libc::LM_ID_NEWLM,
    lazily = const libc::RTLD_LAZY,
    failure = const FAILURE_STATUS,
    write = const libc::SYS_write,
    exit_group = const libc::SYS_exit_group,
    heap_bytes = const HEAP_BYTES,
);

/// The boot code in one object.
#[derive(Clone, Copy)]
pub(super) struct Boot(Place);

impl Boot {
    /// Adds the code, which works with the header at `header`, and has the loader run it first of all.
    pub fn add_to(object: &mut Object, usual: Usual, header: Place) -> Boot {
        let labels = &samovar_boot_labels;
        // SAFETY: the assembly above puts that many bytes there.
        let template = unsafe { std::slice::from_raw_parts(&raw const samovar_boot_template, labels.end as usize) };
        let boot = Boot(object.append(usual.text, template, 16));
        object.displace(boot.0.plus(labels.header), header);
        let preinit = object.section(".preinit_array", elf::SHT_PREINIT_ARRAY, elf::SHF_WRITE);
        object.append_address(preinit, Target::Place(boot.ensure_booted()), 0);
        boot
    }

    /// Gives the allocator a heap, and gives each of the [`ALLOCATOR`]'s functions.
    pub fn add_allocator(self, object: &mut Object, usual: Usual) -> [Place; 4] {
        let heap = object.reserve(usual.zeroes, HEAP_BYTES, 16);
        object.displace(self.0.plus(samovar_boot_labels.heap), heap);
        samovar_boot_labels.allocator.map(|label| self.0.plus(label))
    }

    /// Adds a function that goes on to the libraries' definition of `name`.
    pub fn add_forwarder(self, object: &mut Object, usual: Usual, name: &str) -> Place {
        // A call, and then the room that a hook has for its jump.
        let code = object.append(usual.text, [&[0xe8; 11], name.as_bytes(), b"\0"].concat(), 1);
        object.displace(code.plus(1), self.0.plus(samovar_boot_labels.forward));
        code
    }

    /// Where the program starts.
    pub fn start(self) -> Place {
        self.0.plus(samovar_boot_labels.start)
    }

    /// The jump that stubs call.
    pub fn first_call(self) -> Place {
        self.0.plus(samovar_boot_labels.first_call)
    }

    /// What a hook calls first. A jump of six bytes must follow the call, and then the hook's name.
    pub fn hook(self) -> Place {
        self.0.plus(samovar_boot_labels.hook)
    }

    /// A function that loads the engine unless that has been done, and keeps the integer arguments.
    fn ensure_booted(self) -> Place {
        self.0.plus(samovar_boot_labels.boot)
    }
}
