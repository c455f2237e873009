//! Small blocks that the main thread has freed, kept for its next requests.
//!
//! Once the monitor thread exists, glibc's allocator uses atomic instructions whenever its own few cached blocks run
//! out or overflow, which costs a busy program a sixth of its time. The blocks here are still glibc's.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::cell::Cell;
use std::ptr::null_mut;

use super::heap::{__libc_calloc, __libc_free, __libc_malloc, __libc_realloc, Block};

/// glibc's blocks hold 8 bytes less than a multiple of this, and at least 24.
const STEP: usize = 16;
const CLASSES: usize = 34;
/// The bytes that are kept in all.
const MOST_KEPT: usize = 8 << 20;
/// The second word of a spare block, by which freeing it again is noticed.
const MARK: usize = 0x5a4d_9e37_79b9_7f4a;

thread_local! {
    /// The first block of each class's list.
    static SPARES: [Cell<Block>; CLASSES] = const { [const { Cell::new(null_mut()) }; CLASSES] };
    static ROOM: Cell<usize> = const { Cell::new(0) };
}

/// Lets this thread keep blocks, and says whether it can. Others have no room, and so nothing to give back at their end.
pub fn enable() -> bool {
    // A preloaded allocator would be asked for the sizes of blocks that are not its own.
    let library_of = |function: *const ()| {
        // SAFETY: any address can be asked about, and the description is plain data.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(function.cast(), &mut found);
            found.dli_fbase
        }
    };
    ROOM.set(MOST_KEPT);
    library_of(libc::malloc_usable_size as *const ()) == library_of(__libc_malloc as *const ())
}

/// The class of the smallest blocks that hold `size` bytes.
fn class_of(size: usize) -> usize {
    size.saturating_sub(9) / STEP
}

/// A link is stored mixed with its own address, as glibc does, so that a stray write cannot choose the next block.
fn disguised(link: usize, block: Block) -> usize {
    link ^ block as usize >> 12
}

fn take(size: usize) -> Option<Block> {
    SPARES.with(|classes| {
        let index = class_of(size);
        let class = classes.get(index)?;
        let block = Some(class.get()).filter(|block| !block.is_null())?;
        // SAFETY: a spare block is ours, and has at least two words.
        let [link, _] = unsafe { block.cast::<[usize; 2]>().replace([0, 0]) };
        class.set(disguised(link, block) as Block);
        // SAFETY: every x86-64 CPU has the instruction, and any address will do.
        unsafe { _mm_prefetch(class.get().cast(), _MM_HINT_T0) };
        ROOM.set(ROOM.get() + (index + 2) * STEP);
        Some(block)
    })
}

pub unsafe extern "C" fn malloc(size: usize) -> Block {
    // SAFETY: any size may be asked for.
    take(size).unwrap_or_else(|| unsafe { __libc_malloc(size) })
}

pub unsafe extern "C" fn calloc(count: usize, size: usize) -> Block {
    // SAFETY: a block that is taken holds that many bytes.
    unsafe {
        match count.checked_mul(size).and_then(take) {
            Some(block) => libc::memset(block, 0, count * size),
            None => __libc_calloc(count, size),
        }
    }
}

pub unsafe extern "C" fn realloc(block: Block, size: usize) -> Block {
    // SAFETY: the caller keeps the contract of `realloc`.
    unsafe { if block.is_null() { malloc(size) } else { __libc_realloc(block, size) } }
}

pub unsafe extern "C" fn free(block: Block) {
    // SAFETY: the caller gives null or a block of glibc's, which has at least two words.
    unsafe {
        let (usable, words) = (libc::malloc_usable_size(block), block.cast::<[usize; 2]>());
        let is_kept = usable % STEP == 8
            && SPARES.with(|classes| {
                let Some(class) = classes.get(class_of(usable)) else { return false };
                if (*words)[1] == MARK ^ block as usize {
                    // It is spare already. Freeing it twice has glibc end the program in its usual way.
                    __libc_free(block);
                    return false;
                }
                let Some(room) = ROOM.get().checked_sub(usable + 8) else { return false };
                words.write([disguised(class.replace(block) as usize, block), MARK ^ block as usize]);
                ROOM.set(room);
                true
            });
        if !is_kept {
            __libc_free(block);
        }
    }
}
