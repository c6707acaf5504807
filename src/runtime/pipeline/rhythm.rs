//! Guesses where a program's calls end, for a front that cannot see it.
//!
//! Halide launches a pipeline's kernels in the order of its source. So a launch is held back only if,
//! last time, the thread's next step was to launch a later kernel of the same program. A wrong guess
//! costs time and nothing else, since every wait submits what it waits for.

use super::launch::{Arguments, Request, launch};
use crate::error::Result;
use crate::runtime::device::Queue;
use crate::runtime::kernel::Program;
use crate::runtime::submit::Point;
use std::cell::Cell;
use std::cmp::Ordering::{Equal, Less};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Rhythm {
    /// For each kernel, whether its call went on to another one last time. At first, all but the
    /// last kernel are taken to.
    is_followed: Box<[AtomicBool]>,
}

struct LastLaunch {
    rhythm: Arc<Rhythm>,
    index: usize,
    point: Point,
}

thread_local! {
    static LAST: Cell<Option<LastLaunch>> = const { Cell::new(None) };
}

impl Rhythm {
    pub fn new(program: &Program) -> Arc<Rhythm> {
        let count = program.kernels.len();
        Arc::new(Rhythm { is_followed: (1..=count).map(|next| (next < count).into()).collect() })
    }

    pub fn launch(self: &Arc<Self>, queue: &Queue, request: &Request<impl Arguments>) -> Result {
        let scheduler = &queue.device.scheduler;
        if let Some(last) = LAST.try_with(Cell::take).ok().flatten() {
            let is_followed = &last.rhythm.is_followed[last.index];
            // A launch that is known to be complete has been waited for since.
            let is_same_call =
                Arc::ptr_eq(&last.rhythm, self) && !scheduler.has_completed(last.point);
            match last.index.cmp(&request.index) {
                Less if is_same_call => is_followed.store(true, Relaxed),
                // A loop on the host or the next call, and only what follows can tell which.
                Equal if is_same_call => {}
                _ if is_followed.swap(false, Relaxed) => scheduler.flush(queue.stream)?,
                _ => {}
            }
        }
        if let Some(queued) = launch(queue, request)? {
            let last =
                LastLaunch { rhythm: self.clone(), index: request.index, point: queued.point };
            let _ = LAST.try_with(|slot| slot.set(Some(last)));
        }
        if !self.is_followed[request.index].load(Relaxed) {
            scheduler.flush(queue.stream)?;
            queue.device.pool.tend();
        }
        Ok(())
    }
}
