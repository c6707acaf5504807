//! Host memory that serves as a buffer's device side too, for as long as that is safe.

use crate::SpinLock;
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::plan::copy::layout::Layout;
use crate::plan::sharing::{padded_to_line, writes_whole_lines};
use crate::runtime::device::OwnedBlock;
use std::ops::Range;

/// `Runtime::Buffer` asks its allocator for less than this before its elements, and after them.
const MAX_BUFFER_MARGIN: usize = 256;

/// Where a buffer's elements lie in host memory.
#[derive(Clone)]
pub struct Footprint {
    /// Of the minimum element.
    pub address: usize,
    pub layout: Layout,
    /// From the lowest byte to one past the highest.
    pub span: Range<usize>,
}

impl Footprint {
    /// `memory` spans the layout.
    pub fn new(memory: HostMemory, layout: &Layout) -> Footprint {
        let address = memory.address() + -layout.span().start as usize;
        Footprint { address, layout: layout.clone(), span: memory.addresses() }
    }

    /// The offset of the minimum element in the span.
    pub fn origin(&self) -> i64 {
        (self.address - self.span.start) as i64
    }

    /// A kernel can use only memory that holds something, and whose elements are aligned.
    pub fn suits_kernels(&self) -> bool {
        !self.layout.is_empty() && self.address.is_multiple_of(self.layout.element as usize)
    }
}

pub enum HostOrigin {
    /// These addresses came from the allocator. The application takes the buffer's two sides for
    /// separate memories, so no command on it may outlast the call that queued it.
    Allocator(Range<usize>),
    /// The application has registered this memory, and syncs before it touches it.
    Registered(HostMemory<'static>),
}

pub struct HostSide {
    pub footprint: Footprint,
    pub source: HostOrigin,
    /// The views through which the device has overwritten the host's bytes, and which have not been
    /// transferred since. Separate memories would still hold the old bytes there.
    overwriters: SpinLock<Vec<u64>>,
}

impl HostSide {
    pub fn new(footprint: Footprint, source: HostOrigin) -> HostSide {
        HostSide { footprint, source, overwriters: SpinLock::default() }
    }

    /// The bytes of the span. The allocator's are there only through the `block` that holds them.
    pub fn memory<'a>(&self, block: Option<&'a OwnedBlock>) -> Option<HostMemory<'a>> {
        match self.source {
            HostOrigin::Allocator(_) => Some(block?.host()?.within(self.footprint.span.clone())),
            HostOrigin::Registered(memory) => Some(memory),
        }
    }

    /// Whether the device may write such elements in place, starting `offset` bytes into the span.
    /// It may if they share no cache line with bytes that the host could be writing meanwhile.
    pub fn may_write(&self, offset: i64, layout: &Layout) -> bool {
        let Footprint { address, layout: whole, span } = &self.footprint;
        let HostOrigin::Allocator(area) = &self.source else {
            // The host leaves all of a registered buffer alone while the device has any part of it.
            return Plan::between(whole, whole)
                .is_none_or(|plan| writes_whole_lines(&plan, *address));
        };
        let Some(mut plan) = Plan::between(layout, layout) else { return true };
        let address = span.start.wrapping_add_signed(offset as isize);
        let start = address.wrapping_add_signed(plan.dst as isize);
        let is_alone = start - area.start < MAX_BUFFER_MARGIN
            && area.end - (start + plan.run as usize) < MAX_BUFFER_MARGIN;
        if is_alone {
            plan = padded_to_line(plan);
        }
        writes_whole_lines(&plan, address)
    }

    pub fn note_write(&self, view: u64) {
        let mut overwriters = self.overwriters.lock();
        if !overwriters.contains(&view) {
            overwriters.push(view);
        }
    }

    /// Notes that a view's two sides agree on `bytes` of its elements.
    pub fn note_transfer(&self, view: u64, bytes: u64) {
        let whole = &self.footprint.layout;
        let is_whole = Plan::between(whole, whole).is_none_or(|plan| plan.bytes() <= bytes);
        self.overwriters.lock().retain(|&other| !is_whole && other != view);
    }

    pub fn is_overwritten(&self) -> bool {
        !self.overwriters.lock().is_empty()
    }
}
