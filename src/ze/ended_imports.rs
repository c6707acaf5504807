//! Our own pages whose import has been freed, but which the driver still holds.
//!
//! Some drivers put a freed import in their cache of host memory, and hand it out again from there:
//! see [`Gpu::keeps_ended_imports`](super::Gpu::keeps_ended_imports). So the pages go back to the heap
//! only once the driver says that it no longer knows them.

use super::context::Context;
use crate::host_memory::Pages;
use crate::lock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use ze_sys::Handle;

const ASKING_INTERVAL: Duration = Duration::from_secs(1);

struct EndedImport {
    driver: Handle,
    pages: Arc<Pages>,
    last_asked: Instant,
}

static HELD: Mutex<Vec<EndedImport>> = Mutex::new(Vec::new());
/// Whether `HELD` holds any. Most programs never take its lock.
static ANY: AtomicBool = AtomicBool::new(false);

fn is_forgotten(context: &Context, pages: &Pages) -> bool {
    context.knows(pages.memory().address()).is_ok_and(|knows| !knows)
}

pub(super) fn free_when_forgotten(context: &Context, pages: Arc<Pages>) {
    let needs_no_answer = context.is_lost() && !context.gpu.keeps_ended_imports();
    if !needs_no_answer && !is_forgotten(context, &pages) {
        let mut held = lock(&HELD);
        held.push(EndedImport {
            driver: context.gpu.driver.handle,
            pages,
            last_asked: Instant::now(),
        });
        ANY.store(true, Relaxed);
    }
}

/// Frees the pages that the context's driver has released since it was last asked.
pub fn free_forgotten(context: &Context) {
    if !ANY.load(Relaxed) {
        return;
    }
    let now = Instant::now();
    let mut held = lock(&HELD);
    held.retain_mut(|one| {
        if one.driver != context.gpu.driver.handle || now < one.last_asked + ASKING_INTERVAL {
            return true;
        }
        one.last_asked = now;
        !is_forgotten(context, &one.pages)
    });
    ANY.store(!held.is_empty(), Relaxed);
}
