//! Takes large allocations straight from Linux, and asks for huge pages behind them as NumPy does.
//!
//! Cells are read in no order, so with small pages much of a pass goes to address translation. And
//! `malloc` keeps freed blocks of some megabytes, so each fit would add to the process's memory.

#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::null_mut;

const LARGE_BYTES: usize = 2 << 20;

/// No system that Linux runs on has smaller pages, so a mapping has this alignment.
const PAGE_BYTES: usize = 4096;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

struct HugePages;

fn is_mapped(bytes: usize, layout: Layout) -> bool {
    bytes >= LARGE_BYTES && layout.align() <= PAGE_BYTES
}

/// The block of a new mapping, or null if that has failed.
fn advised(mapping: *mut c_void, bytes: usize) -> *mut u8 {
    if mapping == libc::MAP_FAILED {
        return null_mut();
    }
    // SAFETY: the mapping is live, and the advice changes no content or access.
    unsafe { libc::madvise(mapping, bytes, libc::MADV_HUGEPAGE) };
    mapping.cast()
}

/// A block of zeros.
fn map(bytes: usize) -> *mut u8 {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: an anonymous mapping at an address of the kernel's choice touches no other memory.
    advised(unsafe { libc::mmap(null_mut(), bytes, access, kind, -1, 0) }, bytes)
}

/// After long `work`, hands the smaller blocks that `malloc` keeps back to Linux. The next call runs
/// on other threads, whose arenas may not reuse them.
#[cfg(target_env = "gnu")]
pub fn releasing_after<T>(work: impl FnOnce() -> T) -> T {
    let (started, outcome) = (std::time::Instant::now(), work());
    if started.elapsed() > crate::calls::POLL {
        // SAFETY: it touches no block that is in use, and glibc locks each arena meanwhile.
        unsafe { libc::malloc_trim(0) };
    }
    outcome
}

// SAFETY: a block's layout alone says whether it is a mapping or the system allocator's, so each
// goes back to where it came from.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout) {
            map(layout.size())
        } else {
            // SAFETY: the caller's promises for `layout` are those that the system needs.
            unsafe { System.alloc(layout) }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout) {
            map(layout.size())
        } else {
            // SAFETY: the caller's promises for `layout` are those that the system needs.
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller says that the block is live, has this layout, and that the new size is
        // valid with its alignment. A block that is copied is freed only once the copy exists.
        unsafe {
            match [layout.size(), bytes].map(|size| is_mapped(size, layout)) {
                [false, false] => System.realloc(block, layout, bytes),
                [true, true] => advised(
                    libc::mremap(block.cast(), layout.size(), bytes, libc::MREMAP_MAYMOVE),
                    bytes,
                ),
                _ => {
                    let copy = self.alloc(Layout::from_size_align_unchecked(bytes, layout.align()));
                    if !copy.is_null() {
                        copy.copy_from_nonoverlapping(block, bytes.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    copy
                }
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller says that the block is live and has this layout.
        unsafe {
            match is_mapped(layout.size(), layout) {
                true => _ = libc::munmap(block.cast(), layout.size()),
                false => System.dealloc(block, layout),
            }
        }
    }
}
