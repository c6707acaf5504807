//! Copies between the sides of buffers. They move bytes, and leave the dirty flags to their callers.

use super::background;
use super::buffer_layout::{host_addresses, host_memory, layout};
use super::interface::OwnInterface;
use super::queue::queue;
use super::view::{check_holds, view_of};
use crate::abi::{Buffer, User};
use crate::error::Result;
use crate::plan::copy::Plan;
use crate::plan::copy::layout::Layout;
use crate::plan::copy::route::Direction;
use crate::runtime::buffer::{self, Place, ViewId, audit};
use crate::runtime::device::Queue;
use crate::runtime::state;
use crate::runtime::submit::Access;
use crate::runtime::transfer::{self, Pace, Pending};
use crate::settings::SETTINGS;

/// One side of a buffer, checked against its layout.
pub struct Elements<'a> {
    pub place: Place<'a>,
    pub layout: Layout,
    /// The buffer's device side, if it has one of ours.
    pub view: Option<ViewId>,
}

impl<'a> Elements<'a> {
    pub fn on_host(buf: &'a Buffer) -> Result<Elements<'a>> {
        let (memory, layout) = host_memory(buf)?;
        let view = OwnInterface::of(buf.interface()).map(|_| view_of(*buf));
        Ok(Elements { place: Place::Host(memory, -layout.span().start), layout, view })
    }

    pub fn on_device(buf: &'a Buffer) -> Result<Elements<'a>> {
        check_holds(*buf)?;
        let view = view_of(*buf);
        Ok(Elements { place: Place::Device(view), layout: layout(*buf)?, view: Some(view) })
    }

    fn prepare(&self, queue: &dyn Fn() -> Result<Queue>, access: Access) -> Result {
        let Place::Host(memory, _) = self.place else { return Ok(()) };
        buffer::before_host_access(queue, (memory, &self.layout), self.view, access)
    }
}

/// Copies the elements that both sides hold. It asks for the queue only if it needs a device.
pub fn elements(
    queue: impl Fn() -> Result<Queue>,
    src: &Elements,
    dst: &Elements,
    pace: Pace,
) -> Result<Pending> {
    src.prepare(&queue, Access::Read)?;
    dst.prepare(&queue, Access::Write)?;
    match (src.place, dst.place) {
        (Place::Host(from, from_origin), Place::Host(to, to_origin)) => {
            if let Some(plan) = Plan::between(&src.layout, &dst.layout) {
                transfer::on_host(from, to, &plan.shifted(from_origin, to_origin))?;
            }
            Ok(Pending::default())
        }
        (Place::Device(view), Place::Host(..)) if state::is_stopped() => {
            // Exit has saved a texture's pixels densely, and that is how an overlap is laid out.
            let dense = buffer::is_image(view)?.then(|| src.layout.overlap(&src.layout));
            if let Some(plan) = Plan::between(dense.as_ref().unwrap_or(&src.layout), &dst.layout) {
                buffer::after_exit::download(src.place, dst.place, plan)?;
            }
            Ok(Pending::default())
        }
        (from, to) => {
            buffer::copy_elements(&queue()?, (from, &src.layout), (to, &dst.layout), pace)
        }
    }
}

/// Copies a buffer between its own two sides.
pub fn between_sides(user: User, buf: Buffer, direction: Direction, pace: Pace) -> Result<Pending> {
    let device = Elements::on_device(&buf)?;
    let host = Elements::on_host(&buf)?;
    if direction == Direction::Download
        && pace == Pace::Blocking
        && background::finish_download_of(buf)?
    {
        return Ok(Pending::default());
    }
    wait_for_conflicts(buf, direction, pace)?;
    let pending = match direction {
        Direction::Upload => elements(|| queue(user), &host, &device, pace)?,
        Direction::Download => elements(|| queue(user), &device, &host, pace)?,
    };
    buffer::note_whole_transfer(view_of(buf));
    if SETTINGS.check && state::is_running() {
        let (memory, layout) = host_memory(&buf)?;
        audit::record(view_of(buf), (pace == Pace::Blocking).then_some((memory, &layout)));
    }
    Ok(pending)
}

fn wait_for_conflicts(buf: Buffer, direction: Direction, pace: Pace) -> Result {
    match (pace, direction) {
        (Pace::Blocking, Direction::Upload) => before_reading_host(buf),
        (Pace::Blocking, Direction::Download) => before_writing_host(buf),
        // The device orders the transfers of one view, and tiles of one image may travel together.
        (Pace::Background, _) => {
            let host = host_addresses(buf);
            background::wait_for(|other| {
                other.direction != direction && other.view != view_of(buf) && other.touches(&host)
            })
        }
    }
}

/// Waits for downloads in the background into the buffer's host memory.
pub fn before_reading_host(buf: Buffer) -> Result {
    if !background::any() {
        return Ok(());
    }
    let host = host_addresses(buf);
    background::wait_for(|other| other.writes(&host))
}

/// Waits for all transfers in the background that use the buffer's host memory.
pub fn before_writing_host(buf: Buffer) -> Result {
    if !background::any() {
        return Ok(());
    }
    let host = host_addresses(buf);
    background::wait_for(|other| other.touches(&host))
}
