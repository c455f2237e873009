//! Room in this executable's own thread-local storage, where the program's variables are as fast as native ones.

use std::arch::{asm, global_asm};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Each thread's stack gives up this much, so it is kept small.
const SIZE: usize = 8192;
const ALIGN: usize = 64;
const PAGE: usize = 4096;

// In `.tdata`, and not `.tbss`, so that there is an image which new threads copy.
global_asm!(
    ".pushsection .tdata.samovar_arena, \"awT\", @progbits",
    ".balign {align}",
    ".globl samovar_tls_arena",
    ".hidden samovar_tls_arena",
    "samovar_tls_arena: .zero {size}",
    ".popsection",
    align = const ALIGN,
    size = const SIZE,
);

static USED: AtomicUsize = AtomicUsize::new(0);

/// See [`samovar_jit::Host::place_thread_local`].
pub fn place(contents: &[u8], size: usize, align: usize) -> Option<i64> {
    let grow = |used: usize| {
        used.next_multiple_of(align).checked_add(size.max(1)).filter(|&end| end <= SIZE && align <= ALIGN)
    };
    let start = USED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).ok()?.next_multiple_of(align);
    let (thread_pointer, arena): (usize, isize);
    // SAFETY: this only reads the thread pointer, and a constant that the linker fills in.
    unsafe { asm!("mov {}, fs:0", "lea {}, [samovar_tls_arena@tpoff]", out(reg) thread_pointer, out(reg) arena) };
    let here = thread_pointer.wrapping_add_signed(arena) + start;
    if !contents.is_empty() {
        let image = in_image(here);
        // SAFETY: both places lie in the part of the arena that was just reserved. The image was read-only.
        unsafe {
            let writable = libc::PROT_READ | libc::PROT_WRITE;
            if libc::mprotect((image / PAGE * PAGE) as *mut _, image % PAGE + contents.len(), writable) != 0 {
                return None;
            }
            for place in [here, image] {
                std::ptr::copy_nonoverlapping(contents.as_ptr(), place as *mut u8, contents.len());
            }
        }
    }
    Some(arena as i64 + start as i64)
}

/// Where the first contents lie of this thread's `address` in the executable's thread-local storage.
fn in_image(address: usize) -> usize {
    let mut image = None;
    samovar_jit::for_each_library(|library, headers| {
        // The executable comes first.
        let segment = headers.iter().find(|header| header.p_type == libc::PT_TLS).filter(|_| image.is_none());
        if let Some(segment) = segment {
            image = Some(address - library.dlpi_tls_data as usize + (library.dlpi_addr + segment.p_vaddr) as usize);
        }
    });
    image.expect("the executable has thread-local storage")
}
