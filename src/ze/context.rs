//! A context on one device, ours or the application's.

use super::gpu::Gpu;
use super::{call, check, destroy};
use crate::error::{Error, Result, fail};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ze_sys::*;

/// Who destroys a driver's object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Library,
    Application,
}

pub const NOT_AN_IMMEDIATE_LIST: &str = "the handle is not an immediate command list; with a command \
    queue or a regular list, pass no list, and order the work with events";

pub struct Context {
    pub(super) api: &'static Api,
    pub gpu: &'static Gpu,
    pub handle: Handle,
    pub owner: Owner,
    lost: AtomicBool,
}

impl Context {
    pub fn create(gpu: &'static Gpu) -> Result<Arc<Context>> {
        super::igc::check_can_submit(gpu)?;
        let desc = ze_context_desc_t::default();
        let mut handle = Handle::NULL;
        call!(gpu.driver, zeContextCreate(gpu.driver.handle, &desc, &raw mut handle))?;
        Ok(Context::over(gpu, handle, Owner::Library))
    }

    pub fn borrow(gpu: &'static Gpu, handle: Handle) -> Arc<Context> {
        Context::over(gpu, handle, Owner::Application)
    }

    fn over(gpu: &'static Gpu, handle: Handle, owner: Owner) -> Arc<Context> {
        Arc::new(Context { api: gpu.driver.api, gpu, handle, owner, lost: AtomicBool::new(false) })
    }

    #[inline]
    pub(super) fn check(&self, call: &'static str, status: Status) -> Result {
        check(call, status).inspect_err(|error| {
            if error.is_device_lost() {
                self.lose();
            }
        })
    }

    /// Marks the device as lost: its buffers' contents are invalid from now on, and no new work
    /// starts.
    pub fn lose(&self) {
        self.lost.store(true, Relaxed);
    }

    #[inline]
    pub fn is_lost(&self) -> bool {
        self.lost.load(Relaxed)
    }

    #[inline]
    pub fn check_alive(&self) -> Result {
        if self.is_lost() { check("an earlier call", Status::ERROR_DEVICE_LOST) } else { Ok(()) }
    }

    /// Refuses the application's list unless it is an immediate list of this context. Drivers
    /// before API 1.9 cannot be asked. If the handle is really a command queue, Intel's driver
    /// either fails or reports a regular list.
    pub fn check_list(&self, list: Handle) -> Result {
        if self.gpu.api_version < api_version(9) {
            return Ok(());
        }
        let mut immediate = 0;
        let mut context = Handle::NULL;
        match call!(self, zeCommandListIsImmediate(list, &raw mut immediate)) {
            Ok(()) if immediate != 0 => {}
            Err(error) if is_absent(&error) => return Ok(()),
            Err(error) if error.is_device_lost() || error.is_out_of_memory() => return Err(error),
            _ => fail!("{NOT_AN_IMMEDIATE_LIST}"),
        }
        call!(self, zeCommandListGetContextHandle(list, &raw mut context))?;
        self.check_same(context, "command list")
    }

    /// Refuses the application's event if it is from another context, where the driver can say.
    pub fn check_event(&self, event: Handle) -> Result {
        if self.gpu.api_version < api_version(9) {
            return Ok(());
        }
        let mut pool = Handle::NULL;
        let mut context = Handle::NULL;
        match call!(self, zeEventGetEventPool(event, &raw mut pool)) {
            Err(error) if is_absent(&error) => return Ok(()),
            outcome => outcome?,
        }
        // A counter-based event has no pool.
        if pool == Handle::NULL {
            return Ok(());
        }
        call!(self, zeEventPoolGetContextHandle(pool, &raw mut context))?;
        self.check_same(context, "event")
    }

    fn check_same(&self, context: Handle, what: &str) -> Result {
        if context != self.handle {
            fail!(
                "the {what} belongs to another context ({:#x}) than this stream's ({:#x})",
                context.0,
                self.handle.0
            );
        }
        Ok(())
    }
}

/// Whether the loader is too old to have the function that has failed.
fn is_absent(error: &Error) -> bool {
    error.status() == Some(Status::ERROR_UNSUPPORTED_FEATURE)
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.owner == Owner::Library {
            destroy!(self, zeContextDestroy(self.handle));
        }
    }
}
