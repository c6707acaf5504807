//! Checks a call against the rules of Level Zero, and passes it on unless it breaks one.

use super::call::Call;
use super::objects::{self, Allocation, Kind, Object, live};
use super::order::{self, check_unused};
use super::quirks::races_for_heap;
use super::report::{lock, violation};
use super::state::{Contents, Kernel, List, Signal, Stream, User};
use super::work::{Address, Command, Pitched, Resource, Work};
use crate::argument::In;
use crate::result::Result;
use std::sync::{Arc, LazyLock, Mutex};
use ze_sys::*;

/// `forward` passes the call on to the driver.
pub fn check(call: &Call, forward: impl FnOnce() -> Result) -> Result {
    let named: Vec<_> =
        objects::named_by(call).map(|(kind, handle)| live(kind, handle)).collect::<Result<_>>()?;
    let Some(subject) = named.first() else { return forward() };
    let in_use = |misuse| check_unused(&Resource::Object(subject.serial), misuse);
    match *call {
        Call::zeMemFree { context, address } => check_free(context, address)?,
        _ if call.is_release() => {
            stream_of(subject).map_or(Ok(()), |stream| lock(stream).timeline.check_idle())?;
            in_use(&format!("a {:?} was destroyed", subject.kind))?;
        }
        Call::zeEventHostReset { .. } | Call::zeFenceReset { .. } => {
            in_use("an event or fence was reset")?;
            *lock(&subject.details::<Signal>().proves) = None;
        }
        Call::zeEventHostSignal { .. } => {
            *lock(&subject.details::<Signal>().proves) = Some(order::Clock::default());
        }
        Call::zeEventHostSynchronize { .. } | Call::zeFenceHostSynchronize { .. } => {
            return wait_for(subject.details(), forward);
        }
        Call::zeCommandListHostSynchronize { .. } => {
            let stream = stream_of(subject).ok_or(Status::ERROR_INVALID_ARGUMENT)?;
            let proved = lock(stream).timeline.end_submission(None)?;
            return forward().and_then(|()| order::host_has_seen(&proved));
        }
        Call::zeCommandQueueExecuteCommandLists { count, lists, .. } => {
            execute(subject.details(), lists.slice(count as usize)?, named.get(1))?;
        }
        Call::zeKernelSetArgumentValue { index, size, value, .. } => {
            let kernel: &Kernel = subject.details();
            kernel.user.claim("kernel")?;
            let bytes = value.cast::<u8>();
            let word = bytes.slice(size).ok().and_then(|bytes| bytes.try_into().ok());
            kernel.set(index, word.map(usize::from_ne_bytes))?;
        }
        Call::zeKernelSetGroupSize { .. } => {
            let user = &subject.details::<Kernel>().user;
            user.claim("kernel")?;
            // After a failure the client has nothing to launch, so another thread may take the kernel.
            return forward().inspect_err(|_| user.release());
        }
        Call::zeCommandListReset { .. } => {
            in_use("a command list was reset")?;
            return edit(subject.details(), |list| forward().map(|()| reset(list)));
        }
        Call::zeCommandListClose { .. } => return edit(subject.details(), |_| forward()),
        _ => {
            if let Some(command) = command_of(call)? {
                return edit(subject.details(), |list| append(list, command, forward));
            }
        }
    }
    forward()
}

pub fn stream_of(object: &Object) -> Option<&Mutex<Stream>> {
    match object.kind {
        Kind::CommandQueue => Some(object.details()),
        Kind::CommandList => match &object.details::<List>().contents {
            Contents::Immediate(stream) => Some(stream),
            Contents::Recorded(_) => None,
        },
        _ => None,
    }
}

fn check_free(context: Handle, address: usize) -> Result {
    match Allocation::at(address) {
        Some(freed) if freed.bytes.start == address && freed.context == context => {
            check_unused(&Resource::Bytes(freed.bytes.clone()), "memory was freed")
        }
        _ => violation(format_args!("dead handle: {address:#x} is no allocation of this context")),
    }
}

fn wait_for(signal: &Signal, forward: impl FnOnce() -> Result) -> Result {
    // Once the wait has ended, another thread may reset the signal and use it again.
    let proved = lock(&signal.proves).clone();
    forward()?;
    order::host_has_seen(&proved.or_else(|| lock(&signal.proves).clone()).unwrap_or_default())
}

fn execute(queue: &Mutex<Stream>, lists: &[Handle], fence: Option<&Arc<Object>>) -> Result {
    let mut queue = lock(queue);
    if let Some(fence) = fence {
        check_unused(&Resource::Object(fence.serial), "a fence was submitted again")?;
    }
    lists.iter().try_for_each(|&list| queue.execute(&*live(Kind::CommandList, list)?))?;
    let proved = queue.timeline.end_submission(fence.map(Arc::as_ref))?;
    if let Some(fence) = fence {
        *lock(&fence.details::<Signal>().proves) = Some(proved);
    }
    Ok(())
}

/// Runs one of the calls that only one thread at a time may make on a list.
fn edit(list: &List, change: impl FnOnce(&List) -> Result) -> Result {
    list.user.claim("command list")?;
    let outcome = change(list);
    list.user.release();
    outcome
}

fn reset(list: &List) {
    if let Contents::Recorded(recording) = &list.contents {
        let mut recording = lock(recording);
        recording.commands.clear();
        recording.executions = 0;
    }
}

fn append(list: &List, command: Command, forward: impl FnOnce() -> Result) -> Result {
    match &list.contents {
        Contents::Immediate(stream) => {
            lock(stream).submit(&command)?;
            let takes_room = !matches!(command.work, Work::Barrier | Work::Wait);
            if !(takes_room && races_for_heap(&list.engine)) {
                return forward();
            }
            static SHARED_HEAP: LazyLock<User> = LazyLock::new(User::default);
            SHARED_HEAP.claim("heap of immediate lists")?;
            let outcome = forward();
            SHARED_HEAP.release();
            outcome
        }
        Contents::Recorded(recording) => forward().map(|()| lock(recording).commands.push(command)),
    }
}

/// The command that the call appends to a list, if it appends one.
fn command_of(call: &Call) -> Result<Option<Command>> {
    let Some(work) = work_of(call)? else { return Ok(None) };
    let event = |&handle| live(Kind::Event, handle);
    let signal = objects::named_by(call).find(|&(kind, _)| kind == Kind::Event);
    // Every append ends with a count of events to wait for, and those events.
    let count = call.arguments::<u32>().last().map_or(0, |&(_, count)| count as usize);
    let (_, waits) = call.arguments::<In<Handle>>()[0];
    Ok(Some(Command {
        work,
        signal: signal.as_ref().map(|(_, handle)| event(handle)).transpose()?,
        waits: waits.slice(count)?.iter().map(event).collect::<Result<_>>()?,
    }))
}

fn work_of(call: &Call) -> Result<Option<Work>> {
    Ok(Some(match *call {
        Call::zeCommandListAppendBarrier { wait_count: 0, .. } => Work::Barrier,
        // With events to wait for, a barrier does not wait for the commands before it.
        Call::zeCommandListAppendBarrier { .. }
        | Call::zeCommandListAppendWaitOnEvents { .. }
        | Call::zeCommandListAppendMemoryCopy { size: 0, .. } => Work::Wait,
        Call::zeCommandListAppendMemoryCopy { dst, src, size, .. } => {
            Work::Copy { dst: Address::new(dst), src: Address::new(src), size }
        }
        Call::zeCommandListAppendMemoryCopyRegion {
            dst,
            dst_region,
            dst_pitch,
            dst_slice_pitch,
            src,
            src_region,
            src_pitch,
            src_slice_pitch,
            ..
        } => Work::Region {
            dst: pitched(dst, dst_region.get()?, dst_pitch, dst_slice_pitch),
            src: pitched(src, src_region.get()?, src_pitch, src_slice_pitch),
            extent: dst_region.get()?.extent(),
        },
        Call::zeCommandListAppendImageCopyToMemory { dst, image, region, .. } => {
            image_copy(image, dst, region.get()?, false)?
        }
        Call::zeCommandListAppendImageCopyFromMemory { image, src, region, .. } => {
            image_copy(image, src, region.get()?, true)?
        }
        Call::zeCommandListAppendLaunchKernel { kernel, .. } => {
            let kernel = live(Kind::Kernel, kernel)?;
            let Kernel { module, user, arguments, .. } = kernel.details();
            user.claim("kernel")?;
            let arguments = lock(arguments).values().cloned().collect();
            user.release();
            Work::Launch { module: module.clone(), kernel: kernel.clone(), arguments }
        }
        _ => return Ok(None),
    }))
}

fn pitched(base: usize, region: &ze_copy_region_t, row: u32, slice: u32) -> Pitched {
    let address = Address::new(base + region.offset(row, slice));
    Pitched { address, row: row as usize, slice: slice as usize }
}

fn image_copy(image: Handle, at: usize, part: &ze_image_region_t, to_image: bool) -> Result<Work> {
    let region =
        [0, 1, 2].map(|axis| part.origin()[axis]..part.origin()[axis] + part.extent()[axis]);
    Ok(Work::Image { image: live(Kind::Image, image)?, memory: Address::new(at), region, to_image })
}
