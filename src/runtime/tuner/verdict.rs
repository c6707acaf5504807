//! The outcome of a contest, and how it is kept from one process to the next.
//!
//! One entry of the kernel cache holds a kernel's verdicts as JSON, and one more each winner's module.
//! A warm start thus runs neither the optimiser nor a compiler.

use super::site::{Scope, Site};
use crate::error::Result;
use crate::runtime::kernel::{Identity, Instance, Launchable, Tunable, cache};
use crate::runtime::submit::Grid;
use crate::ze::Gpu;
use halide_ze_compiler::{Extra, Tuning, VERSION};
use serde::{Deserialize, Serialize};
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

#[derive(Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub scope: Scope,
    /// The time of the kernel as Halide wrote it.
    pub original: Duration,
    /// How many forms were tried. None is, for a kernel that is too short to matter.
    pub tried: usize,
    pub winner: Option<Winner>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Winner {
    pub tuning: Arc<Tuning>,
    pub time: Duration,
    pub extras: Vec<Extra>,
}

/// The launch of a tuned form at a site, if the form and the device allow it.
pub fn fit(
    gpu: &Gpu,
    tuning: &Tuning,
    instance: &Arc<Instance>,
    site: &Site,
) -> Option<Launchable> {
    let launch = &site.launch;
    let mapped = tuning.admits(launch).then(|| tuning.device_grid(launch))?;
    let grid = Grid { groups: mapped.groups, group: mapped.group, local_bytes: launch.local_bytes };
    Launchable::checked(gpu, instance.clone(), grid)
}

/// Another driver or compiler may give other bytes and times, so its forms need new trials.
fn load(key: &cache::CacheKey) -> Option<Vec<u8>> {
    cache::load(key).filter(|entry| !entry.is_outdated).map(|entry| entry.binary)
}

/// One kernel's entries in the cache.
pub struct Store {
    pub gpu: &'static Gpu,
    pub identity: Identity,
    /// Why an entry could not be written.
    pub failure: OnceLock<String>,
}

impl Store {
    pub fn new(gpu: &'static Gpu, identity: Identity) -> Store {
        Store { gpu, identity, failure: OnceLock::new() }
    }

    fn keep(&self, key: &cache::CacheKey, contents: impl FnOnce() -> io::Result<Vec<u8>>) {
        if let Err(why) = cache::store(key, contents) {
            log::info!("a result of tuning is not stored: {why}");
            self.failure.get_or_init(|| why.to_string());
        }
    }

    /// A form that an earlier optimiser made may have a fault that has been mended since.
    fn key(&self, what: &str) -> cache::CacheKey {
        let what = format!("halide-ze {VERSION} tuned {what}");
        cache::CacheKey::new(self.gpu, &self.identity, what.as_bytes())
    }

    fn module_key(&self, site: &Site, tuning: &Tuning) -> cache::CacheKey {
        self.key(&serde_json::json!([tuning, site.unaligned]).to_string())
    }

    pub fn verdicts(&self) -> Vec<Verdict> {
        let text = load(&self.key("verdicts"));
        text.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
    }

    pub fn keep_verdicts(&self, verdicts: &[&Verdict]) {
        self.keep(&self.key("verdicts"), || Ok(serde_json::to_vec(verdicts)?));
    }

    pub fn keep_module(&self, site: &Site, tuning: &Tuning, binary: impl Fn() -> Result<Vec<u8>>) {
        self.keep(&self.module_key(site, tuning), || binary().map_err(io::Error::other));
    }

    /// Nothing, if the module has left the cache or the driver does not take it.
    pub fn module(&self, kernel: &Tunable, site: &Site, winner: &Winner) -> Option<Arc<Instance>> {
        let binary = load(&self.module_key(site, &winner.tuning))?;
        let loaded = kernel.load(&site.form(&winner.tuning), &binary, &winner.extras);
        let name = kernel.name();
        loaded.inspect_err(|why| log::info!("kernel {name}: its tuned form is lost: {why}")).ok()
    }
}
