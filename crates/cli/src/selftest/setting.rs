//! An environment variable that a check's process runs with.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Setting {
    pub name: &'static str,
    pub value: &'static str,
}

pub const UNTUNED: Setting = Setting { name: "HL_ZE_TUNE", value: "off" };

impl Setting {
    /// Whether the user has asked for something else.
    pub fn is_overruled(&self) -> bool {
        let theirs = std::env::var(self.name).unwrap_or_default().trim().to_lowercase();
        !["", "auto", self.value].contains(&theirs.as_str())
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.name, self.value)
    }
}
