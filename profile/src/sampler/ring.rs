//! The ring into which the kernel writes one event's samples. Unlike `perf_event::Sampler`, it keeps no descriptor.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event::Counter;

use super::Sample;

/// The words of the page that comes before the records.
const CONTROL_WORDS: usize = 512;
/// The words of one sample: a header, the address and the thread.
const SAMPLE_WORDS: usize = 3;
/// The places of `data_head` and `data_tail` in `perf_event_mmap_page`.
const HEAD: usize = 128;
const TAIL: usize = 129;
const PERF_RECORD_SAMPLE: u32 = 9;

pub struct Ring(MmapRaw);

impl Ring {
    /// `counter` samples the address and the thread, and nothing else. The ring holds at least that many `samples`.
    pub fn map(counter: &Counter, samples: usize) -> io::Result<Ring> {
        let data_words = (samples * SAMPLE_WORDS).next_power_of_two().max(CONTROL_WORDS);
        // Passing the limit on locked memory gives EPERM, which is no ban on perf events.
        let failure = |error| io::Error::other(format!("cannot map a ring, see kernel.perf_event_mlock_kb: {error}"));
        MmapOptions::new().len((CONTROL_WORDS + data_words) * 8).map_raw(counter).map(Ring).map_err(failure)
    }

    pub fn drain(&mut self, visit: &mut impl FnMut(Sample)) {
        // SAFETY: the mapping has this many aligned words for as long as `self` lives, and is only used atomically.
        let words: &[AtomicU64] = unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) };
        let data = &words[CONTROL_WORDS..];
        let word_at = |byte: u64| data[(byte / 8) as usize % data.len()].load(Ordering::Relaxed);
        let (head, mut tail) = (words[HEAD].load(Ordering::Acquire), words[TAIL].load(Ordering::Relaxed));
        while tail < head {
            // A header is a 32-bit type, 16 bits of flags and a 16-bit size. A thread's id follows its process's.
            let header = word_at(tail);
            if header as u32 == PERF_RECORD_SAMPLE {
                visit(Sample { address: word_at(tail + 8), thread: (word_at(tail + 16) >> 32) as u32 });
            }
            tail += (header >> 48).max(8);
        }
        words[TAIL].store(head, Ordering::Release);
    }
}
