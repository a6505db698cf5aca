//! Asks Linux for huge pages behind large allocations, as NumPy does for its arrays.
//!
//! Cells are read in no order, so with small pages much of a pass goes to address translation.

#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

const LARGE_BYTES: usize = 2 << 20;

/// No system that Linux runs on has smaller pages. With larger ones the advice may be declined.
const PAGE_BYTES: usize = 4096;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

struct HugePages;

fn advised(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= LARGE_BYTES && !block.is_null() {
        // Whole pages, so that the block's mapping is not split and can still grow in place.
        let lead = block.addr() % PAGE_BYTES;
        // SAFETY: the pages hold this live block, and the advice changes no content or access.
        unsafe {
            libc::madvise(block.wrapping_sub(lead).cast(), lead + bytes, libc::MADV_HUGEPAGE)
        };
    }
    block
}

// SAFETY: every call goes to the system's allocator unchanged, and so does its result.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller meets the same contract.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller meets the same contract.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller meets the same contract.
        advised(unsafe { System.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller meets the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}
