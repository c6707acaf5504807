//! The `halide_buffer_t` behind each memory argument of the launch that Halide is making.
//!
//! Only that structure says whether a buffer still has host memory, and Halide does not pass it on. But
//! generated code keeps a list on its stack, with the address of each argument and then a null. Halide
//! hands us those of the scalars as they are, and by them the list is found.

use super::argument::ClArgument;
use super::memory;
use crate::abi::Buffer;
use crate::ffi::common::tracked::read_handle;
use crate::os;
use crate::runtime::buffer::{self, ViewId};

/// The list is in the frame of the generated function, just beyond the runtime's.
const MAX_DISTANCE: usize = 1 << 20;
const WORD: usize = size_of::<usize>();

/// One entry for each argument. It gives none for a kernel with no scalar, or on a coroutine's stack.
///
/// # Safety
/// Halide is launching a kernel with these arguments on this thread, and the result is used only during
/// that call.
pub(super) unsafe fn find(arguments: &[ClArgument]) -> Option<Vec<Option<Buffer>>> {
    arguments.iter().find(|argument| matches!(argument, ClArgument::Scalar { .. }))?;
    let stack = callers_frames()?;
    let mut lists = stack.windows(arguments.len() + 1).filter(|list| list.last() == Some(&0));
    let list = lists.find(|list| has_scalars(list, arguments) && has_buffers(list, arguments))?;
    let buffer = |(&address, argument): (&usize, &ClArgument)| match argument {
        // SAFETY: it is an argument of the running call.
        ClArgument::Memory(_) => unsafe { Buffer::new(address as *mut _) },
        _ => None,
    };
    Some(list.iter().zip(arguments).map(buffer).collect())
}

/// Linux copies them, since they have gaps that nothing has written.
fn callers_frames() -> Option<Vec<usize>> {
    let local = 0usize;
    let start = (&raw const local).addr();
    let stack = os::stack_of_this_thread().filter(|stack| stack.contains(&start))?;
    let bytes = os::read_own_memory(start..stack.end.min(start + MAX_DISTANCE))?;
    Some(bytes.as_chunks::<WORD>().0.iter().copied().map(usize::from_ne_bytes).collect())
}

fn has_scalars(list: &[usize], arguments: &[ClArgument]) -> bool {
    list.iter().zip(arguments).all(|(&address, argument)| match argument {
        ClArgument::Scalar { low_address, .. } => address as u32 == *low_address,
        _ => address != 0 && address.is_multiple_of(WORD),
    })
}

fn has_buffers(list: &[usize], arguments: &[ClArgument]) -> bool {
    list.iter().zip(arguments).all(|(&address, argument)| match argument {
        ClArgument::Memory(view) => {
            view_of(address).is_some_and(|whole| buffer::share_an_allocation(whole, *view))
        }
        _ => true,
    })
}

/// The first word of a `halide_buffer_t` is its `device`.
fn view_of(buffer: usize) -> Option<ViewId> {
    let device = os::read_own_memory(buffer..buffer.checked_add(WORD)?)?;
    let [_, mem] = read_handle(u64::from_ne_bytes(device.try_into().ok()?))?;
    memory::find(mem).ok().map(|mem| mem.view)
}
