//! Halide's own settings, and the queue that they lead a call to.

use super::imports::{self, Getter};
use super::{cl, pools};
use crate::abi::User;
use crate::error::{Result, fail};
use crate::runtime::registry::{self, Queue};
use crate::runtime::select::{self, Preferences};
use crate::{lock, settings};
use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;

/// A string from an environment variable, unless the program has set it.
pub struct Text(&'static str, Mutex<Option<CString>>);

pub static PLATFORM_NAME: Text = Text("HL_OCL_PLATFORM_NAME", Mutex::new(None));
pub static DEVICE_TYPE: Text = Text("HL_OCL_DEVICE_TYPE", Mutex::new(None));
pub static BUILD_OPTIONS: Text = Text("HL_OCL_BUILD_OPTIONS", Mutex::new(None));

impl Text {
    pub fn set(&self, value: Option<CText>) {
        *lock(&self.1) = Some(value.map(|value| value.get().into()).unwrap_or_default());
    }

    /// Valid until the next [`Text::set`], as Halide documents.
    pub fn get(&self) -> *const c_char {
        let initial = || CString::new(std::env::var_os(self.0).unwrap_or_default().into_vec());
        lock(&self.1).get_or_insert_with(|| initial().unwrap_or_default()).as_ptr()
    }
}

/// A C string from the program, valid during the call that brought it.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct CText(std::ptr::NonNull<c_char>);

impl CText {
    pub fn get(&self) -> &CStr {
        // SAFETY: only C can make this type, and C passes a string.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline(always)]
    pub fn equals(self, other: &CStr) -> bool {
        // SAFETY: both are strings.
        unsafe { libc::strcmp(self.0.as_ptr(), other.as_ptr()) == 0 }
    }
}

fn ask(getter: Option<Getter>, user: User) -> String {
    let text = getter.and_then(|getter| std::ptr::NonNull::new(getter(user).cast_mut()));
    text.map(|text| CText(text).get().to_string_lossy().into()).unwrap_or_default()
}

pub fn build_options(user: User) -> String {
    crate::runtime::program::options_with(&ask(imports::halide_opencl_get_build_options, user))
}

pub fn preferences(user: User) -> Result<Preferences> {
    // Halide reads the variable with `atoi`, which takes any word for device 0.
    let variable =
        settings::word("HL_GPU_DEVICE").map(|word| word.parse::<i32>().map_err(|_| word));
    let index = match (imports::halide_get_gpu_device.map(|ask| ask(user)), variable) {
        (None | Some(0), Some(Err(word))) => {
            fail!("HL_GPU_DEVICE={word:?} is not a device index; `halide-ze devices` lists them")
        }
        (Some(index), _) | (None, Some(Ok(index))) => index,
        (None, None) => -1,
    };
    if index < -1 {
        fail!("there is no device {index}: HL_GPU_DEVICE is an index from 0, or -1 for the best");
    }
    Ok(Preferences {
        platform: ask(imports::halide_opencl_get_platform_name, user),
        device_type: ask(imports::halide_opencl_get_device_type, user),
        index: index.try_into().ok(),
    })
}

/// Halide's own `halide_acquire_cl_context` has no context unless it has one from our `cl*` front.
fn refuse_own_context(user: User) -> Result {
    let (Some(acquire), Some(release)) =
        (imports::halide_acquire_cl_context, imports::halide_release_cl_context)
    else {
        return Ok(());
    };
    let (mut context, mut queue) = (0, std::ptr::null_mut());
    if acquire(user, &mut context, &mut queue, false) == 0 {
        release(user);
    }
    if context != 0 && !cl::is_context(context) {
        fail!("{}", cl::FOREIGN_CONTEXT);
    }
    Ok(())
}

#[inline(always)]
pub fn queue(user: User) -> Result<Queue> {
    registry::queue(user as usize, || {
        refuse_own_context(user)?;
        pools::register_own();
        select::choose(&preferences(user)?)
    })
}
