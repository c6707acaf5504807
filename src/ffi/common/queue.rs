//! The queue that a call runs on, and the refusal of a program's own OpenCL objects.

use super::preferences::preferences;
use super::{imports, pools};
use crate::abi::User;
use crate::error::{Result, fail};
use crate::runtime::device::Queue;
use crate::runtime::lifecycle::{registry, select};

pub const FOREIGN_CONTEXT: &str = "the program brings its own OpenCL context through \
    halide_acquire_cl_context, and Level Zero cannot run in that; share a Level Zero context with \
    halide_ze_stream_adopt instead";
pub const FOREIGN_MEMORY: &str = "this is not memory that halide-ze knows, and Level Zero cannot use \
    a real cl_mem; allocate with zeMemAllocDevice and call halide_ze_wrap_pointer instead";

/// The top 16 bits of every `cl_context` that the `cl*` front hands out.
pub const CL_CONTEXT_TAG: u64 = 0x5a62;

#[inline(always)]
pub fn queue(user: User) -> Result<Queue> {
    registry::queue(registry::ContextKey(user as usize), || {
        refuse_own_context(user)?;
        pools::register_own();
        select::choose(&preferences(user)?)
    })
}

/// Halide's own `halide_acquire_cl_context` has no context unless it has one from our `cl*` front.
fn refuse_own_context(user: User) -> Result {
    let (Some(acquire), Some(release)) =
        (imports::halide_acquire_cl_context, imports::halide_release_cl_context)
    else {
        return Ok(());
    };
    let mut context = 0;
    let mut queue = std::ptr::null_mut();
    let create = false;
    if acquire(user, &mut context, &mut queue, create) == 0 {
        release(user);
    }
    if context != 0 && context >> 48 != CL_CONTEXT_TAG {
        fail!("{FOREIGN_CONTEXT}");
    }
    Ok(())
}
