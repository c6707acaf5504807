//! The values of `HL_ZE_TUNE`.

use super::values;
use std::fmt;

pub const EXPECTED: &str = "auto, now or off";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TuneMode {
    Auto,
    Now,
    Off,
    Force(Forcing),
}

/// Which forms `force` picks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forcing {
    pub among: FormsToForce,
    /// A seed, or a position among the forms that are offered.
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FormsToForce {
    /// Every kind of form for this kind of device.
    Own,
    ForCpus,
    ForGpus,
    /// The forms that the tuner would try for a launch of these sizes.
    Offered,
}

const FORCINGS: [(&str, FormsToForce); 4] = [
    ("force", FormsToForce::Own),
    ("force-cpu", FormsToForce::ForCpus),
    ("force-gpu", FormsToForce::ForGpus),
    ("force-offered", FormsToForce::Offered),
];

impl TuneMode {
    pub(super) fn parse(word: &str) -> Option<TuneMode> {
        if let Some(is_on) = values::switch(word) {
            return Some(if is_on { TuneMode::Auto } else { TuneMode::Off });
        }
        values::choice(word, &[("auto", TuneMode::Auto), ("now", TuneMode::Now)]).or_else(|| {
            let (name, number) = word.split_once(':').unwrap_or((word, "0"));
            let among = values::choice(name, &FORCINGS)?;
            Some(TuneMode::Force(Forcing { among, number: number.trim().parse().ok()? }))
        })
    }
}

impl fmt::Display for TuneMode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            TuneMode::Auto => out.write_str("auto"),
            TuneMode::Now => out.write_str("now"),
            TuneMode::Off => out.write_str("off"),
            TuneMode::Force(Forcing { among, number }) => {
                let name = FORCINGS.iter().find(|(_, kind)| *kind == among);
                write!(out, "{}:{number}", name.map_or("", |(name, _)| name))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes() {
        let parsed = |word| TuneMode::parse(word).map(|mode| mode.to_string());
        for (word, mode) in [
            ("0", "off"),
            ("off", "off"),
            ("1", "auto"),
            ("now", "now"),
            ("force", "force:0"),
            ("force_gpu", "force-gpu:0"),
            ("force-cpu: 12", "force-cpu:12"),
        ] {
            assert_eq!(parsed(word).as_deref(), Some(mode), "{word}");
        }
        for word in ["later", "now:1", "force:", "force:-1", "force-npu"] {
            assert_eq!(parsed(word), None, "{word}");
        }
    }
}
