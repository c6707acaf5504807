//! Finds a setting that avoids a failure, by running the check again with each that might.

use super::checks::Check;
use super::outcome::Status;
use super::setting::{Setting, UNTUNED};
use super::worker::Workers;
use std::fmt;
use std::time::{Duration, Instant};

const SAFE: Setting = Setting { name: "HL_ZE_SAFE", value: "1" };
const BRIDGE: Setting = Setting { name: "HL_ZE_DRIVER", value: "bridge" };
/// The settings to try, with those that cost the least speed first.
const CANDIDATES: [Setting; 9] = [
    Setting { name: "HL_ZE_REPLAY", value: "0" },
    Setting { name: "HL_ZE_SUBMIT", value: "batched" },
    Setting { name: "HL_ZE_SUBMIT", value: "immediate" },
    Setting { name: "HL_ZE_COPY_THREADS", value: "1" },
    Setting { name: "HL_ZE_POOL_MB", value: "0" },
    Setting { name: "HL_ZE_STAGING_MB", value: "0" },
    UNTUNED,
    SAFE,
    BRIDGE,
];
/// Each attempt may cost a process or a hang, so the search ends after this long, or after this many
/// checks that nothing has cured.
const BUDGET: Duration = Duration::from_secs(60);
const MOST_INCURABLE: usize = 2;

#[derive(Clone)]
pub enum Cure {
    Setting(Setting),
    /// The setting works, but it picks another device.
    OtherDevice(Setting, String),
    Intermittent,
    NoneFound,
    NotSearched,
}

impl Cure {
    pub fn setting(&self) -> Option<Setting> {
        match self {
            Cure::Setting(setting) | Cure::OtherDevice(setting, _) => Some(*setting),
            _ => None,
        }
    }
}

impl fmt::Display for Cure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Cure::Setting(setting) => write!(out, "{setting} avoids"),
            Cure::OtherDevice(setting, device) => {
                write!(out, "{setting}, which uses {device}, avoids")
            }
            Cure::Intermittent => write!(out, "Try {SAFE} for what passed a second time, alone"),
            Cure::NoneFound => write!(out, "No setting, not even {SAFE} or {BRIDGE}, avoids"),
            Cure::NotSearched => write!(out, "Try {SAFE}, and then {BRIDGE}, for"),
        }
    }
}

pub struct Search<'a, 'b> {
    workers: &'a mut Workers<'b>,
    device: &'a str,
    started: Instant,
    /// Failures mostly share a cause, so what has helped is tried first.
    known: Vec<Cure>,
    incurable: usize,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(workers: &'a mut Workers<'b>, device: &'a str) -> Search<'a, 'b> {
        Search { workers, device, started: Instant::now(), known: Vec::new(), incurable: 0 }
    }

    pub fn cure_for(&mut self, check: &Check) -> Cure {
        self.search(check).unwrap_or(Cure::NotSearched)
    }

    fn search(&mut self, check: &Check) -> Option<Cure> {
        for cure in self.known.clone() {
            if self.passes(check, cure.setting())? {
                return Some(cure);
            }
        }
        // Any setting would seem to cure a failure that does not repeat.
        self.workers.discard();
        if self.passes(check, None)? {
            return Some(Cure::Intermittent);
        }
        for setting in CANDIDATES {
            if self.passes(check, Some(setting))? {
                let cure = match self.workers.device_with(Some(setting)) {
                    Ok(other) if setting == BRIDGE && other != self.device => {
                        Cure::OtherDevice(setting, other)
                    }
                    _ => Cure::Setting(setting),
                };
                self.known.push(cure.clone());
                return Some(cure);
            }
        }
        self.incurable += 1;
        Some(Cure::NoneFound)
    }

    /// Whether the check passes with the setting, or `None` once the search's budget is spent.
    fn passes(&mut self, check: &Check, setting: Option<Setting>) -> Option<bool> {
        (self.started.elapsed() < BUDGET && self.incurable < MOST_INCURABLE)
            .then(|| self.workers.run(check, setting).status == Status::Passed)
    }
}
