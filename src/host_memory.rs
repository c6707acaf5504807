//! Host memory that the application or the driver owns, and strided copies within it.
//!
//! Such memory never becomes a Rust slice: the bytes between a buffer's elements belong to someone
//! else, who may be writing them.

use crate::error::{Result, failure};
use crate::os;
use crate::plan::copy::{Dim, Plan};
use std::alloc::Layout;
use std::marker::PhantomData;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct HostMemory<'a> {
    address: usize,
    size: u64,
    owner: PhantomData<&'a [u8]>,
}

impl<'a> HostMemory<'a> {
    /// # Safety
    /// Within `size` bytes at `address`, all that a plan names is valid for `'a`.
    pub unsafe fn new(address: usize, size: u64) -> Self {
        HostMemory { address, size, owner: PhantomData }
    }

    pub fn of(bytes: &'a mut [u8]) -> Self {
        // SAFETY: the borrow keeps the bytes valid.
        unsafe { Self::new(bytes.as_mut_ptr() as usize, bytes.len() as u64) }
    }

    pub fn address(self) -> usize {
        self.address
    }

    pub fn size(self) -> u64 {
        self.size
    }

    pub fn addresses(self) -> Range<usize> {
        self.address..self.address + self.size as usize
    }

    /// Whether Linux can hold the memory's first page in place for a device to write, which it cannot
    /// for a mapping of another device. Before 5.14 it cannot tell, and this is false.
    pub fn can_be_pinned(self) -> bool {
        let page = pages_of(self.address..self.address + 1);
        // SAFETY: this advice only maps the page in, and changes no contents.
        unsafe { libc::madvise(page.start as *mut _, page.len(), libc::MADV_POPULATE_WRITE) == 0 }
    }

    /// The whole `pages`, if each of them holds a byte of one of the `owners`, and so is mapped.
    pub fn whole_pages(pages: Range<usize>, owners: impl Iterator<Item = Self>) -> Option<Self> {
        let mut mapped = Vec::from_iter(owners.map(|owner| pages_of(owner.addresses())));
        mapped.sort_by_key(|range| range.start);
        let extend = |end: usize, next: &Range<usize>| match next.start <= end {
            true => end.max(next.end),
            false => end,
        };
        let is_mapped = mapped.iter().fold(pages.start, extend) >= pages.end;
        // SAFETY: memory is mapped in whole pages, and the owners keep theirs for `'a`.
        is_mapped.then(|| unsafe { Self::new(pages.start, pages.len() as u64) })
    }

    /// The part that lies at these addresses.
    pub fn within(self, addresses: Range<usize>) -> Self {
        assert!(self.address <= addresses.start);
        self.part((addresses.start - self.address) as u64, addresses.len() as u64)
    }

    pub fn part(self, offset: u64, size: u64) -> Self {
        assert!(offset + size <= self.size);
        HostMemory { address: self.address + offset as usize, size, ..self }
    }
}

/// Whole pages of the heap, which a driver can import.
pub struct Pages {
    address: usize,
    layout: Layout,
}

impl Pages {
    pub fn allocate(bytes: usize) -> Option<Pages> {
        let layout = Layout::from_size_align(bytes.max(1), os::page_size()).ok()?.pad_to_align();
        // SAFETY: the size is not zero.
        let address = unsafe { std::alloc::alloc(layout) } as usize;
        (address != 0).then(|| Pages { address, layout })
    }

    pub fn memory(&self) -> HostMemory<'_> {
        // SAFETY: the pages live as long as `self`.
        unsafe { HostMemory::new(self.address, self.layout.size() as u64) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: allocated above, with this layout.
        unsafe { std::alloc::dealloc(self.address as *mut u8, self.layout) };
    }
}

/// The whole pages that hold the addresses.
pub fn pages_of(addresses: Range<usize>) -> Range<usize> {
    let page = os::page_size();
    addresses.start / page * page..addresses.end.next_multiple_of(page)
}

pub fn overlap(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start < second.end && second.start < first.end
}

pub fn contains(whole: &Range<usize>, part: &Range<usize>) -> bool {
    whole.start <= part.start && part.end <= whole.end
}

/// Zeroed memory, or an error where `vec!` would abort.
pub fn try_vec(bytes: u64) -> Result<Vec<u8>> {
    let mut vec = Vec::new();
    vec.try_reserve_exact(bytes as usize)
        .map_err(|_| failure!("out of host memory for {bytes} bytes"))?;
    vec.resize(bytes as usize, 0);
    Ok(vec)
}

/// Carries out `plan`, whose two sides must not overlap unless it is a single run.
pub fn copy(plan: &Plan, src: HostMemory, dst: HostMemory) {
    assert!(plan.fits(src.size, dst.size));
    let from = (src.address as *const u8).wrapping_offset(plan.src as isize);
    let to = (dst.address as *mut u8).wrapping_offset(plan.dst as isize);
    // A run whose length is known here becomes a move or two, not a call.
    let walk = match plan.run {
        1 => walk::<1>,
        2 => walk::<2>,
        3 => walk::<3>,
        4 => walk::<4>,
        8 => walk::<8>,
        _ => walk::<0>,
    };
    // SAFETY: the plan stays within both sides, where `HostMemory` makes its bytes valid.
    unsafe { walk(&plan.dims, plan.run as usize, from, to) }
}

unsafe fn walk<const RUN: usize>(dims: &[Dim], run: usize, mut from: *const u8, mut to: *mut u8) {
    let run = if RUN == 0 { run } else { RUN };
    let (outer, inner) = dims.split_last().unwrap_or((&Dim { extent: 1, src: 0, dst: 0 }, &[]));
    for _ in 0..outer.extent {
        // SAFETY: as for the whole plan, of which this is a part.
        unsafe {
            if inner.is_empty() {
                to.copy_from(from, run)
            } else {
                walk::<RUN>(inner, run, from, to)
            }
        }
        from = from.wrapping_offset(outer.src as isize);
        to = to.wrapping_offset(outer.dst as isize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_pages_need_an_owner_in_each() {
        let page = os::page_size() as u64;
        let pages = Pages::allocate(3 * page as usize).unwrap();
        let all = pages.memory();
        let with_bytes_at = |offsets: &[u64]| {
            let owners = offsets.iter().map(|&offset| all.part(offset, 2));
            HostMemory::whole_pages(all.addresses(), owners).map(HostMemory::addresses)
        };
        assert_eq!(with_bytes_at(&[2 * page, page - 1]), Some(all.addresses()));
        for offsets in [&[][..], &[0, 2 * page], &[page - 1], &[2 * page - 1]] {
            assert_eq!(with_bytes_at(offsets), None, "{offsets:?}");
        }
    }
}
