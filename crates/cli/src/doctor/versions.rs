//! The versions of the loader, the driver and the compiler, for a bug report.

use crate::library::{self, Device};
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The prefixes of the file names of loaders, drivers and compilers.
const LIBRARIES: [&str; 9] = [
    "libhalide_ze",
    "libze_",
    "libocloc",
    "libigc",
    "libigdrcl",
    "libOpenCL",
    "libpocl",
    "libintelocl",
    "libnvidia-opencl",
];

/// The way from OpenCL C to a module.
#[derive(Clone, Copy)]
pub enum CompileRoute {
    Driver,
    Ocloc,
}

impl CompileRoute {
    /// The route that this process has taken, if it has compiled anything.
    pub fn taken() -> Result<Option<CompileRoute>> {
        Ok(
            match (
                library::counter(c"modules_compiled")?,
                library::counter(c"modules_through_ocloc")?,
            ) {
                (0, _) => None,
                (_, 0) => Some(CompileRoute::Driver),
                _ => Some(CompileRoute::Ocloc),
            },
        )
    }

    pub fn name(self) -> &'static str {
        match self {
            CompileRoute::Driver => "driver",
            CompileRoute::Ocloc => "libocloc",
        }
    }
}

/// The libraries that are loaded now. Links are resolved, so most names end in a version.
pub fn libraries() -> BTreeSet<String> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let is_wanted = |path: &&str| LIBRARIES.iter().any(|start| file_name(path).starts_with(start));
    paths.filter(is_wanted).map(String::from).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The versions as JSON, with null for a component that is missing or reports none.
pub fn of(device: Option<&Device>, route: Option<CompileRoute>) -> Result<Value> {
    let libraries = libraries();
    let files = || libraries.iter().map(|path| file_name(path));
    let version_of = |start: &str| files().find_map(|name| name.strip_prefix(start));
    let compiler = match route {
        Some(CompileRoute::Ocloc) => library::describe_device()?["libocloc"].take(),
        // Behind the bridge, the compiler is part of the OpenCL driver.
        _ => {
            let mut starts =
                ["libigc.", "libpocl.", "libintelocl.", "libnvidia-opencl."].into_iter();
            starts.find_map(|start| files().find(|name| name.starts_with(start))).into()
        }
    };
    let driver = device.map(|device| {
        let api = device.api_version;
        format!("{}.{}.{}", api >> 16, api & 0xffff, device.driver_build)
    });
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").ok();
    Ok(json!({
        "library": library::version()?,
        "loader": version_of("libze_loader.so."),
        "driver": driver,
        "compiler": compiler,
        "kernel": kernel.as_deref().map(str::trim),
    }))
}
