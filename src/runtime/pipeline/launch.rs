//! Checks a launch against its kernel's signature, and queues it.

use super::provisions::{Fitted, Provisions};
pub(super) use super::request::{Arguments, Request};
use super::{insight, precautions};
use crate::error::{Cause, Error, Result, fail, failure};
use crate::runtime::buffer::{self, Need, Pin, ViewId};
use crate::runtime::device::Queue;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace::{self, KernelLabel, Label};
use crate::runtime::kernel::{Form, Launchable};
use crate::runtime::memory::Shape;
use crate::runtime::submit::{
    Access, Argument, Command, Completion, Grid, Launch, LaunchOrigin, Point, Work,
};
use crate::runtime::tuner::{Advice, Planned};
use halide_ze_compiler::signature::{Kind, Parameter, Signature};
use std::borrow::Cow;
use std::cell::Cell;

/// A launch that has been queued.
pub(super) struct Queued {
    pub point: Point,
    /// Whether the kernel uses any buffer's host memory in place.
    pub uses_host_memory: bool,
}

/// Vectors that each thread reuses, so that a launch allocates nothing.
#[derive(Default)]
struct LaunchWorkspace {
    /// One for each buffer, in order.
    pins: Vec<Pin>,
    values: Vec<Argument>,
}

thread_local! {
    static WORKSPACE: Cell<Option<Box<LaunchWorkspace>>> = const { Cell::new(None) };
}

/// Queues a launch. Returns `None` for an empty grid.
pub(super) fn launch(queue: &Queue, request: &Request<impl Arguments>) -> Result<Option<Queued>> {
    let mut workspace = WORKSPACE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let outcome = launch_with(queue, request, &mut workspace);
    workspace.pins.clear();
    workspace.values.clear();
    let _ = WORKSPACE.try_with(|spare| spare.set(Some(workspace)));
    let name = &request.program.kernels[request.index].name;
    outcome.map_err(|error| error.during(format_args!("kernel {}", name.to_string_lossy())))
}

fn launch_with(
    queue: &Queue,
    request: &Request<impl Arguments>,
    LaunchWorkspace { pins, values }: &mut LaunchWorkspace,
) -> Result<Option<Queued>> {
    let signature = &request.program.kernels[request.index];
    let count = request.arguments.count();
    if count != signature.parameters.len() {
        fail!("it takes {} arguments, not {count}", signature.parameters.len());
    }
    pin_buffers(queue, signature, request.arguments, pins)?;
    queue.device.tuner.give_way();
    let point = match repeat(queue, request, pins) {
        Some(point) => Some(point),
        None => submit(queue, request, pins, values)?,
    };
    let Some(point) = point else { return Ok(None) };
    STATS.launches.add(1);
    if trace::is_on() {
        insight::note(request, pins);
    }
    let uses_host_memory = pins.iter().any(|pin| pin.allocation.is_host_memory());
    Ok(Some(Queued { point, uses_host_memory }))
}

/// Queues the next launch of the replay in progress, if it was recorded from an equal request. That
/// request passed every check, so none is repeated.
fn repeat(queue: &Queue, request: &Request<impl Arguments>, pins: &[Pin]) -> Option<Point> {
    let mut is_tuned = false;
    let is_wanted = |expected: &Launch| {
        let Some(origin) = &expected.origin else { return false };
        is_tuned = origin.is_tuned;
        origin.program == request.program.id
            && origin.index == request.index
            && origin.grid == request.grid
            && has_same_arguments(expected, request.arguments, pins)
            && origin.allowance.as_ref().is_none_or(|allowance| allowance.take_one())
    };
    let touches = pins.iter().map(Pin::touch);
    let point = queue.device.scheduler.repeat_launch(queue.stream, touches, is_wanted)?;
    if is_tuned {
        STATS.tuned_launches.add(1);
    }
    Some(point)
}

fn has_same_arguments(earlier: &Launch, arguments: &impl Arguments, pins: &[Pin]) -> bool {
    let mut pins = pins.iter();
    let mut values = earlier.arguments.iter().take(arguments.count()).enumerate();
    values.all(|(at, &value)| match value.as_word() {
        Some(word) => arguments.scalar(at) == word.to_le_bytes(),
        None if value.is_memory() => {
            pins.next().is_some_and(|pin| value.is_at(pin.block.address, pin.offset))
        }
        None => Argument::scalar(arguments.scalar(at)).eq([value]),
    })
}

#[inline(never)]
fn submit(
    queue: &Queue,
    request: &Request<impl Arguments>,
    pins: &[Pin],
    values: &mut Vec<Argument>,
) -> Result<Option<Point>> {
    let &Request { program, index, grid, arguments } = request;
    let signature = &program.kernels[index];
    let mut form = read_arguments(signature, arguments, pins, values)?;
    if grid.groups.contains(&0) || grid.group.contains(&0) {
        return Ok(None);
    }
    if !queue.device.gpu().kernels_reach_host && pins.iter().any(|pin| pin.block.is_host_memory()) {
        fail!("this device's kernels cannot reach host memory, so wrap device memory instead");
    }
    let room = precautions::take(queue.device.gpu(), request, pins, &mut form)?;
    let planned = Planned {
        modules: &queue.device.modules,
        stream: queue.stream,
        program,
        index,
        options: &|| arguments.build_options(),
        grid: Grid { local_bytes: room.local_bytes(&form), ..grid },
        form: &form,
        arguments: values,
        memory: &|at| (&pins[at].block, pins[at].address()),
    };
    let Advice { tuned, allowance, stopwatch } = match form.storage.is_halides() {
        true => queue.device.tuner.advise(&planned),
        false => Advice::default(),
    };
    let (tuning, mut launchable) = match tuned {
        Some(tuned) => (Some(tuned.tuning), tuned.launchable),
        None => (None, planned.original()?),
    };
    values.extend(launchable.instance.extra_arguments(&grid));
    let provide = || {
        Provisions::new(
            queue,
            &Fitted { request, pins, form: &form, room },
            &mut launchable,
            values,
        )
    };
    let provisions = form.needs_provisions().then(provide).transpose()?;
    let Launchable { instance, grid: fitted } = launchable;
    log::debug!(
        "launch {} on {}: {:?} groups of {:?}, {} bytes of local memory",
        signature.name.to_string_lossy(),
        queue.stream,
        fitted.groups,
        fitted.group,
        fitted.local_bytes
    );
    log::trace!("with {values:x?}");
    log::trace!("from {}.cl", instance.module_name);
    // A launch that is logged, or counted as split or folded, must not take the fast path next
    // time.
    let is_tuned = tuning.is_some();
    let may_repeat = (is_tuned || instance.extras.is_empty())
        && provisions.is_none()
        && !log::log_enabled!(log::Level::Debug);
    let origin = may_repeat.then_some(LaunchOrigin {
        program: program.id,
        index,
        grid,
        is_tuned,
        allowance,
    });
    let (kernel, properties) = (instance.kernel.clone(), instance.properties);
    let launch = Launch { kernel, grid: fitted, arguments: Cow::Borrowed(values), origin };
    let work = Work {
        command: Command::Launch(launch),
        label: Label::Kernel(&KernelLabel {
            name: &signature.name,
            program: program.label,
            groups: grid.groups,
            group: grid.group,
            local_bytes: grid.local_bytes,
            arguments: if trace::is_on() { insight::digest_of_scalars(arguments) } else { 0 },
            tuning: tuning.as_deref(),
            simd_width: properties.simd_width,
            spill_bytes: properties.spill_bytes,
        }),
        completion: Completion::Unwatched,
    };
    let scheduler = &queue.device.scheduler;
    let touches =
        pins.iter().map(Pin::touch).chain(provisions.iter().flat_map(Provisions::touches));
    let point = scheduler.submit(queue.stream, touches, work)?;
    if let Some(provisions) = provisions {
        provisions.keep_report(queue, request, instance.form.clone(), point)?;
    }
    if is_tuned {
        STATS.tuned_launches.add(1);
    }
    if let Some(stopwatch) = stopwatch {
        stopwatch.stop(scheduler, point);
    }
    Ok(Some(point))
}

#[cold]
fn about(parameter: &Parameter, error: Error) -> Error {
    error.during(format_args!("argument {}", parameter.name))
}

fn access_of(parameter: &Parameter) -> Access {
    if parameter.writes { Access::Write } else { Access::Read }
}

/// Pins each buffer on the queue's device. If one has to be moved there, all pins are released
/// first and then taken again.
fn pin_buffers(
    queue: &Queue,
    signature: &Signature,
    arguments: &impl Arguments,
    pins: &mut Vec<Pin>,
) -> Result {
    while let Some(&at) = signature.memory.get(pins.len()) {
        let parameter = &signature.parameters[at];
        let access = access_of(parameter);
        let Some(view) = arguments.buffer(at) else {
            return Err(about(parameter, failure!("it needs a buffer with device memory")));
        };
        let made_ready = match buffer::try_pin(view, queue, Need::Here, access) {
            Ok(Some(pin)) if !pin.is_stale => {
                pins.push(pin);
                continue;
            }
            Ok(Some(stale)) => {
                drop(stale);
                pins.clear();
                recover(view, parameter, || arguments.restore(queue, at))
            }
            Ok(None) => {
                pins.clear();
                buffer::settle(view, queue, Need::Here, access)
            }
            Err(error) => Err(error),
        };
        made_ready.map_err(|error| about(parameter, error))?;
    }
    Ok(())
}

/// Restores a buffer whose contents were lost with a device, or fails if the kernel would read it.
#[cold]
fn recover(view: ViewId, parameter: &Parameter, restore: impl FnOnce() -> Result<bool>) -> Result {
    if !restore()? && parameter.reads {
        return Err(Cause::ContentsLost.into());
    }
    buffer::refresh(view);
    Ok(())
}

/// Fills `values`, and says which form of the module they need.
fn read_arguments(
    signature: &Signature,
    arguments: &impl Arguments,
    pins: &[Pin],
    values: &mut Vec<Argument>,
) -> Result<Form> {
    let mut form = Form::default();
    let mut pins = pins.iter();
    for (at, parameter) in signature.parameters.iter().enumerate() {
        let read = match parameter.kind {
            Kind::Scalar(size) => push_scalar(size, arguments.scalar(at), values),
            Kind::Local => Err(failure!("only a kernel's last parameter may be local memory")),
            Kind::Buffer | Kind::Image(_) => {
                let pin = pins.next().expect("one for each");
                memory_argument(at, parameter, pin, &mut form).map(|value| values.push(value))
            }
        };
        read.map_err(|error| about(parameter, error))?;
    }
    if signature.has_local {
        values.push(Argument::LOCAL);
    }
    Ok(form)
}

/// Nearly all of Halide's scalars have 32 bits.
#[inline]
fn push_scalar(size: Option<usize>, bytes: &[u8], values: &mut Vec<Argument>) -> Result {
    let (Some(4), Ok(word)) = (size, bytes.try_into()) else {
        return push_any_scalar(size, bytes, values);
    };
    values.push(Argument::word(u32::from_le_bytes(word)));
    Ok(())
}

/// Intel's drivers do not check a scalar's size.
#[inline(never)]
fn push_any_scalar(size: Option<usize>, bytes: &[u8], values: &mut Vec<Argument>) -> Result {
    match size {
        Some(size) if size != bytes.len() => {
            fail!("it needs a scalar of {size} bytes, not of {}", bytes.len())
        }
        None if bytes.is_empty() => fail!("it needs a scalar"),
        _ => values.extend(Argument::scalar(bytes)),
    }
    Ok(())
}

#[inline]
fn memory_argument(
    at: usize,
    parameter: &Parameter,
    pin: &Pin,
    form: &mut Form,
) -> Result<Argument> {
    let address = pin.address();
    match (parameter.kind, pin.block.shape) {
        (Kind::Image(rank), Shape::Image(image)) if rank == image.rank => {
            if pin.block.memory().is_none() {
                return Ok(Argument::image(address, pin.access));
            }
            form.storage.dense_textures.push((at, precautions::element_of(image)));
            form.large |= pin.block.is_large();
            Ok(Argument::buffer(address))
        }
        (Kind::Image(rank), _) => fail!("it needs a texture of {rank} dimensions"),
        (_, Shape::Image(_)) => fail!("it needs a plain buffer, not a texture"),
        _ => {
            let misalignment = address.value() & (parameter.alignment - 1);
            if misalignment != 0 && !misalignment.is_multiple_of(parameter.element) {
                fail!("its address is not a multiple of its element size, {}", parameter.element);
            }
            form.unaligned |= misalignment != 0;
            form.large |= pin.block.is_large();
            Ok(Argument::buffer(address))
        }
    }
}
