//! Opens the Level Zero loader, or the bridge, and says why when there is no driver.

use super::{call, check, list_of};
use crate::error::{Error, Result, failure};
use crate::settings::SETTINGS;
use libloading::Library;
use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use ze_sys::*;

const BRIDGE: &str = "libhalide_ze_bridge.so";
pub(super) const NO_COMPILER: &str = "install Intel's compiler (Debian unstable: intel-ocloc \
    libigc2 libigdfcl2; Debian 12: intel-opencl-icd)";
pub(super) const NO_LEGACY_COMPILER: &str = "install Intel's compiler for Gen9 to Gen11 (Debian \
    unstable: intel-ocloc-legacy libigc1 libigdfcl1; Debian 12: intel-opencl-icd; Intel's release \
    24.35.30872: intel-ocloc-legacy1 intel-opencl-icd-legacy1)";

#[derive(Clone, Copy)]
pub struct Driver {
    pub api: &'static Api,
    pub handle: Handle,
    /// The application's own Level Zero calls can use this driver's handles.
    pub through_loader: bool,
}

impl Driver {
    pub(super) fn check(&self, call: &'static str, status: Status) -> Result {
        check(call, status)
    }
}

/// The drivers, or an error that says why there are none and what to do. Level Zero can be
/// initialised only once in a process.
pub type Drivers = Result<Vec<Driver>>;

pub static LOADER: LazyLock<Drivers> = LazyLock::new(|| {
    let library = open("libze_loader.so.1".as_ref()).map_err(|why| {
        failure!(HALIDE_ZE_CAUSE_NO_LOADER:
            "no Level Zero loader ({why}); install it (Debian and Ubuntu: libze1) and Intel's GPU \
             driver (libze-intel-gpu1)"
        )
    })?;
    // SAFETY: the loader exports each function under its own name, and stays loaded.
    let api = unsafe { Api::load(|slot| library.get(slot.name).ok().map(|found| *found)) };
    initialise(api, true).map_err(|error| why_no_gpu(error.status(), Path::new("/dev/dri")))
});

pub static DIRECT_BRIDGE: LazyLock<Drivers> = LazyLock::new(|| {
    let library = open(bridge_path().as_os_str()).map_err(|why| {
        failure!(HALIDE_ZE_CAUSE_NO_DRIVER:
            "the OpenCL bridge did not load ({why}); set HL_ZE_BRIDGE to its path")
    })?;
    let find = |slot: &Slot| {
        type Getter = unsafe extern "C" fn(u32, *mut Option<unsafe extern "C" fn()>) -> Status;
        let mut table = [None; 128];
        // SAFETY: a driver's getters have this signature, and no table has as many slots.
        let status = unsafe {
            let getter = library.get::<Getter>(&slot.getter()).ok()?;
            getter(api_version(10), table.as_mut_ptr())
        };
        table[slot.index].filter(|_| status == Status::SUCCESS)
    };
    // SAFETY: `find` reads the slot of the driver's table, and the driver stays loaded.
    initialise(unsafe { Api::load(find) }, false).map_err(|_| {
        failure!(HALIDE_ZE_CAUSE_NO_DRIVER:
            "the OpenCL bridge found no device with shared virtual memory; install an OpenCL driver \
             (Debian and Ubuntu: pocl-opencl-icd runs on the CPU)")
    })
});

/// Opens a library and never closes it, since drivers do not survive being unloaded.
pub(super) fn open(name: &OsStr) -> std::result::Result<ManuallyDrop<Library>, String> {
    // SAFETY: these are system libraries whose initialisers ask nothing of the caller.
    match unsafe { Library::new(name) } {
        Ok(library) => Ok(ManuallyDrop::new(library)),
        Err(error) => Err(std::error::Error::source(&error).unwrap_or(&error).to_string()),
    }
}

/// The path in `HL_ZE_BRIDGE`, or else one near this library, or else a bare name for the dynamic
/// linker to find.
fn bridge_path() -> PathBuf {
    let installed = || {
        let (_, own) = crate::os::own_module().filter(|_| !crate::os::is_privileged())?;
        // A program started through `PATH` reports a bare name, which says nothing of its folder.
        let own =
            if own.components().count() > 1 { own.canonicalize() } else { std::env::current_exe() };
        let folders = library_folders(own.ok()?.parent()?);
        folders.into_iter().map(|folder| folder.join(BRIDGE)).find(|path| path.exists())
    };
    SETTINGS.bridge.clone().or_else(installed).unwrap_or_else(|| BRIDGE.into())
}

/// Where an installation keeps its libraries, seen from the folder of a program or of a plug-in. The
/// search climbs only within a `lib` folder, since one such as `/tmp` may hold anybody's code.
fn library_folders(own: &Path) -> Vec<PathBuf> {
    let is_lib = |folder: &Path| folder.ends_with("lib") || folder.ends_with("lib64");
    let levels = own.ancestors().position(is_lib).unwrap_or(0);
    let from_bin = own.join(option_env!("HALIDE_ZE_BIN_TO_LIB").unwrap_or("../lib"));
    own.ancestors().take(levels + 1).map(PathBuf::from).chain([from_bin]).collect()
}

/// Lists the drivers with both of Level Zero's entry points, as Intel's Unified Runtime does.
/// `zeInitDrivers` leaves out drivers that predate it, and `zeInit` is deprecated.
fn initialise(api: Api, through_loader: bool) -> Result<Vec<Driver>> {
    let any = Driver { api: Box::leak(Box::new(api)), handle: Handle::NULL, through_loader };
    let old_start = call!(any, zeInit(ZE_INIT_FLAG_GPU_ONLY));
    let newer = list_of(|count, drivers| {
        let flags = ZE_INIT_DRIVER_TYPE_FLAG_GPU;
        let mut desc = ze_init_driver_type_desc_t { flags, ..Default::default() };
        call!(any, zeInitDrivers(count, drivers, &raw mut desc))
    });
    let mut handles = newer.unwrap_or_default();
    match old_start.and_then(|()| list_of(|count, out| call!(any, zeDriverGet(count, out)))) {
        Ok(mut older) => {
            older.retain(|handle| !handles.contains(handle));
            handles.extend(older);
        }
        Err(error) if handles.is_empty() => return Err(error),
        Err(error) => log::info!("only zeInitDrivers lists drivers: {error}"),
    }
    Ok(handles.into_iter().map(|handle| Driver { handle, ..any }).collect())
}

/// Explains a loader that offers no GPU, by its result and by the render nodes in `dri`.
pub fn why_no_gpu(status: Option<Status>, dri: &Path) -> Error {
    let entries = std::fs::read_dir(dri).into_iter().flatten().flatten();
    let mut nodes =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("renderD"));
    let denied = nodes.find(|node| {
        let opened = std::fs::File::options().read(true).write(true).open(node.path());
        opened.is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    });
    if denied.is_some() || status == Some(Status::ERROR_INSUFFICIENT_PERMISSIONS) {
        let node = denied.map_or(dri.into(), |node| node.path());
        return failure!(HALIDE_ZE_CAUSE_NO_PERMISSION:
            "no access to the render node {}; add this user to the group that owns it \
             (`sudo usermod -aG render $USER`) and log in again",
            node.display()
        );
    }
    if status == Some(Status::ERROR_DEPENDENCY_UNAVAILABLE) {
        return failure!(HALIDE_ZE_CAUSE_NO_COMPILER:
            "the Level Zero driver has no compiler; {NO_COMPILER}, or {NO_LEGACY_COMPILER}");
    }
    failure!(HALIDE_ZE_CAUSE_NO_DRIVER:
        "no Level Zero driver found a GPU; install Intel's GPU driver (Debian and Ubuntu: \
         libze-intel-gpu1; for Gen9 to Gen11, libze-intel-gpu-legacy1-1 or Intel's \
         intel-level-zero-gpu-legacy1) and, in a container, pass it /dev/dri")
}

#[cfg(test)]
mod tests {
    use super::*;
    use halide_ze_abi::halide_ze_cause_t::*;
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn the_search_for_the_bridge_stays_within_a_lib_folder() {
        let searches =
            |own: &str, folder: &str| library_folders(own.as_ref()).contains(&folder.into());
        assert!(searches("/opt/app/lib/app/filters", "/opt/app/lib"));
        assert!(searches("/usr/lib/x86_64-linux-gnu/app", "/usr/lib/x86_64-linux-gnu"));
        assert!(!searches("/opt/app/lib/app", "/opt/app") && !searches("/tmp/build", "/tmp"));
    }

    #[test]
    fn each_reason_for_no_gpu_has_its_own_cure() {
        let dri = tempfile::tempdir().unwrap();
        let uninitialised = Some(Status::ERROR_UNINITIALIZED);
        assert!(why_no_gpu(uninitialised, dri.path()).to_string().contains("libze-intel-gpu1"));
        let dependency = Some(Status::ERROR_DEPENDENCY_UNAVAILABLE);
        let no_compiler = why_no_gpu(dependency, dri.path());
        assert!(no_compiler.to_string().contains("intel-ocloc"));
        assert_eq!(no_compiler.public_cause(), HALIDE_ZE_CAUSE_NO_COMPILER);

        let node = dri.path().join("renderD128");
        std::fs::File::create(&node).unwrap().set_permissions(Permissions::from_mode(0o0)).unwrap();
        std::fs::set_permissions(&dri, Permissions::from_mode(0o755)).unwrap();
        // SAFETY: changes only this thread's file identity, so that root is refused too.
        let user = unsafe { libc::setfsuid(65534) };
        let refusal = why_no_gpu(uninitialised, dri.path());
        // SAFETY: as above.
        unsafe { libc::setfsuid(user as u32) };
        assert_eq!(refusal.public_cause(), HALIDE_ZE_CAUSE_NO_PERMISSION);
        let message = refusal.to_string();
        assert!(
            message.contains(node.to_str().unwrap()) && message.contains("usermod"),
            "{message}"
        );
    }
}
