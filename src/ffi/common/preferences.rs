//! Halide's own settings: the platform, the device and the build options.

use super::imports::{self, Getter};
use crate::abi::User;
use crate::error::{Result, fail};
use crate::runtime::kernel;
use crate::runtime::lifecycle::select::Preferences;
use crate::{lock, settings};
use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;

/// A string from an environment variable, unless the program has set it.
pub struct Preference {
    variable: &'static str,
    value: Mutex<Option<&'static CStr>>,
}

pub static PLATFORM_NAME: Preference = Preference::new("HL_OCL_PLATFORM_NAME");
pub static DEVICE_TYPE: Preference = Preference::new("HL_OCL_DEVICE_TYPE");
pub static BUILD_OPTIONS: Preference = Preference::new("HL_OCL_BUILD_OPTIONS");

impl Preference {
    const fn new(variable: &'static str) -> Preference {
        Preference { variable, value: Mutex::new(None) }
    }

    pub fn set(&self, value: Option<&CStr>) {
        *lock(&self.value) = Some(keep(value.unwrap_or_default()));
    }

    pub fn get(&self) -> &'static CStr {
        lock(&self.value).get_or_insert_with(|| {
            let bytes = std::env::var_os(self.variable).unwrap_or_default().into_vec();
            keep(&CString::new(bytes).unwrap_or_default())
        })
    }
}

/// Halide's getters return a bare pointer, which one thread may still be reading when another sets
/// a new value. So each distinct value is kept for as long as the process.
fn keep(value: &CStr) -> &'static CStr {
    static KEPT: Mutex<BTreeSet<&CStr>> = Mutex::new(BTreeSet::new());
    let mut kept = lock(&KEPT);
    if let Some(&known) = kept.get(value) {
        return known;
    }
    let copy = Box::leak(Box::<CStr>::from(value));
    kept.insert(copy);
    copy
}

fn ask(getter: Option<Getter>, user: User) -> String {
    let text = getter.and_then(|getter| getter(user));
    text.map(|text| text.get().to_string_lossy().into()).unwrap_or_default()
}

pub fn build_options(user: User) -> String {
    kernel::options_with(&ask(imports::halide_opencl_get_build_options, user))
}

pub fn preferences(user: User) -> Result<Preferences> {
    // Halide reads the variable with `atoi`, which takes any word for device 0.
    let variable =
        settings::word("HL_GPU_DEVICE").map(|word| word.parse::<i32>().map_err(|_| word));
    let index = match (imports::halide_get_gpu_device.map(|ask| ask(user)), variable) {
        (None | Some(0), Some(Err(word))) => {
            fail!(HALIDE_ZE_CAUSE_NO_SUCH_DEVICE:
                "HL_GPU_DEVICE={word:?} is not a device index; `halide-ze devices` lists them")
        }
        (Some(index), _) | (None, Some(Ok(index))) => index,
        (None, None) => -1,
    };
    if index < -1 {
        fail!(HALIDE_ZE_CAUSE_NO_SUCH_DEVICE:
            "there is no device {index}: HL_GPU_DEVICE is an index from 0, or -1 for the best");
    }
    Ok(Preferences {
        platform: ask(imports::halide_opencl_get_platform_name, user),
        device_type: ask(imports::halide_opencl_get_device_type, user),
        index: index.try_into().ok(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_outlives_the_next_one() {
        let preference = Preference::new("HL_ZE_NO_SUCH_VARIABLE");
        assert_eq!(preference.get(), c"");
        preference.set(Some(c"-cl-opt-disable"));
        let first = preference.get();
        preference.set(Some(c"-cl-fast-relaxed-math"));
        assert_eq!(first, c"-cl-opt-disable");
        preference.set(Some(c"-cl-opt-disable"));
        assert_eq!(preference.get().as_ptr(), first.as_ptr());
    }
}
