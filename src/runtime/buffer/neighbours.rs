//! Gives buffers over the same host bytes the answers of separate memories.
//!
//! A buffer stays in place only while no other has any of its bytes. When a second one turns up, the
//! first moves to memory of its own. That cannot bring back host bytes which a kernel has already
//! overwritten, so a call that needs those fails.

use super::allocation::Allocation;
use super::host_side::Footprint;
use crate::error::{Result, fail};
use crate::host_memory::overlap;
use crate::lock;
use crate::plan::sharing::may_share_bytes;
use crate::runtime::device::Queue;
use crate::runtime::submit::Access;
use std::sync::{Arc, Mutex, Weak};

/// The most buffers whose spans interleave, as those of tiles do, that are compared with each other.
const MAX_INTERLEAVED: usize = 256;

struct Member {
    allocation: Weak<Allocation>,
    footprint: Footprint,
}

impl Member {
    fn is_near(&self, other: &Footprint) -> bool {
        overlap(&self.footprint.span, &other.span)
    }

    fn if_sharing_with(&self, other: &Footprint) -> Option<Arc<Allocation>> {
        let distance = other.address.wrapping_sub(self.footprint.address) as i64;
        let shares =
            self.is_near(other) && may_share_bytes(&self.footprint.layout, &other.layout, distance);
        shares.then(|| self.allocation.upgrade())?
    }
}

/// The buffers in one piece of host memory that have device sides, in place or not.
pub struct Neighbours(Mutex<Vec<Member>>);

impl Neighbours {
    pub const fn new() -> Neighbours {
        Neighbours(Mutex::new(Vec::new()))
    }

    /// Adds a buffer unless it is there, and says whether it has its bytes to itself. Otherwise those
    /// that it overlaps move out.
    pub fn join(
        &self,
        queue: &Queue,
        allocation: &Arc<Allocation>,
        footprint: &Footprint,
    ) -> Result<bool> {
        let mut members = lock(&self.0);
        members.retain(|member| member.allocation.strong_count() > 0);
        if members.iter().any(|member| member.allocation.as_ptr() == Arc::as_ptr(allocation)) {
            return Ok(true);
        }
        if members.iter().filter(|member| member.is_near(footprint)).count() >= MAX_INTERLEAVED {
            return Ok(false);
        }
        let others: Vec<_> =
            members.iter().filter_map(|member| member.if_sharing_with(footprint)).collect();
        members
            .push(Member { allocation: Arc::downgrade(allocation), footprint: footprint.clone() });
        drop(members);
        others.iter().try_for_each(|other| other.leave_host_side(queue))?;
        Ok(others.is_empty())
    }

    /// Prepares for a copy from or to the host side of a buffer, whose own device side is `own`.
    pub fn before_host_access(
        &self,
        queue: &dyn Fn() -> Result<Queue>,
        footprint: &Footprint,
        own: Option<&Arc<Allocation>>,
        access: Access,
    ) -> Result {
        let is_other = |member: &&Member| own.map(Arc::as_ptr) != Some(member.allocation.as_ptr());
        let others: Vec<_> = {
            let members = lock(&self.0);
            members
                .iter()
                .filter(is_other)
                .filter_map(|member| member.if_sharing_with(footprint))
                .collect()
        };
        for other in others {
            let Some(host) = other.host_side() else { continue };
            let spans = format_args!(
                "{:#x?} overlaps another buffer at {:#x?}",
                footprint.span, host.footprint.span
            );
            if access == Access::Read && host.is_overwritten() {
                fail!(
                    "the host memory at {spans}, which a pipeline has written in place, so its old \
                     bytes are gone; call copy_to_host() on that buffer first, or copy_to_device() on \
                     this one before the pipeline"
                );
            }
            if access == Access::Write && other.is_in_place() {
                other.leave_host_side(&queue()?)?;
                if other.is_in_place() {
                    fail!(
                        "the host memory at {spans}, which cannot move because the application holds its device address"
                    );
                }
            }
        }
        Ok(())
    }
}
