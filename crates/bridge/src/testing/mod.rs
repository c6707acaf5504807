//! What the `testing` feature adds: poses, and the layer of checks over the bridge or another driver.

mod pose;

use crate::argument::Lift;
use crate::checks::{self, Call, Driver, Parameter};
use crate::objects::device::{Device, POSE};
use crate::objects::handles;
use crate::objects::kernel::Kernel;
use crate::objects::kind;
use crate::{api, table};
use std::ffi::{CString, c_char, c_void};
use std::sync::LazyLock;
use ze_sys::*;

macro_rules! checked_entry_points {
    ($($table:ident[$index:literal] since $minor:literal: $name:ident($($arg:ident: $type:ty),*);)*) => {
        static CHECKED: Api = Api {
            $($name: {
                unsafe extern "C" fn entry($($arg: $type),*) -> Status {
                    // SAFETY: Level Zero obliges the caller to pass null or valid pointers.
                    api::table::enter(|| checks::intercept(unsafe { Call::$name { $($arg: $arg.lift()),* } }))
                }
                entry
            },)*
        };
    };
}

for_each_function!(checked_entry_points);

/// The library that `HL_ZE_BRIDGE_WRAPS` names, which then takes the place of OpenCL.
static OTHER_DRIVER: LazyLock<Option<libloading::Library>> = LazyLock::new(|| {
    let path = std::env::var_os("HL_ZE_BRIDGE_WRAPS").filter(|path| !path.is_empty())?;
    // SAFETY: a driver's initialisers ask nothing of the caller.
    Some(unsafe { libloading::Library::new(&path) }.expect("HL_ZE_BRIDGE_WRAPS names a driver"))
});

/// Has the other driver fill one of its tables.
///
/// # Safety
/// As for [`table::fill`].
unsafe fn fill_by(
    driver: &libloading::Library,
    getter: &str,
    version: u32,
    to: *mut usize,
) -> bool {
    type Getter = unsafe extern "C" fn(u32, *mut usize) -> Status;
    let name = CString::new(getter).unwrap_or_default();
    // SAFETY: a driver's getters have this signature, and the caller vouches for the table.
    unsafe { driver.get::<Getter>(&*name).is_ok_and(|get| get(version, to) == Status::SUCCESS) }
}

fn other_driver(library: &libloading::Library, version: u32) -> Driver {
    let find = |slot: &Slot| {
        let mut table = [None; 256];
        let getter = slot.getter();
        // SAFETY: no table has as many slots.
        unsafe { fill_by(library, &getter, version, table.as_mut_ptr().cast()) };
        table[slot.index]
    };
    // SAFETY: `find` reads the slot of the driver's table, and the driver stays loaded.
    let api = Box::leak(Box::new(unsafe { Api::load(find) }));
    Driver { api, parameters: |_| None, is_lossy: |_| false }
}

fn bridge() -> Driver {
    let _ = POSE.set(pose::apply);
    Driver {
        api: &api::table::TABLE,
        parameters: |kernel| {
            Some(handles::get::<Kernel>(kernel).ok()?.kinds.iter().map(parameter_of).collect())
        },
        is_lossy: |device| Device::from_handle(device).is_ok_and(|it| it.traits.lossy),
    }
}

fn parameter_of(&kind: &u8) -> Parameter {
    let writes = kind == kind::WRITE_POINTER || kind == kind::WRITE_IMAGE;
    match kind {
        kind::READ_POINTER | kind::WRITE_POINTER => Parameter::Memory { writes },
        kind::READ_IMAGE | kind::WRITE_IMAGE => Parameter::Image { writes },
        _ => Parameter::Value,
    }
}

/// Fills a table with the layer's functions. Another driver's other functions pass unchecked.
///
/// # Safety
/// As for [`table::fill`].
pub unsafe fn fill(getter: &str, version: u32, to: *mut usize) -> Status {
    let other = OTHER_DRIVER.as_ref();
    checks::wrap(|| other.map_or_else(bridge, |library| other_driver(library, version)));
    // SAFETY: the caller vouches for the table.
    unsafe {
        other.inspect(|library| _ = fill_by(library, getter, version, to));
        table::fill(&CHECKED, getter, version, to)
    }
}
