//! How a check ended, and what it measured.

use crate::units;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Status {
    #[default]
    Passed,
    Skipped,
    /// Every call succeeded, but the bytes differ.
    Wrong,
    /// A call returned an error.
    Failed,
    Crashed,
    Hung,
}

impl Status {
    const ALL: [Status; 6] =
        [Self::Passed, Self::Skipped, Self::Wrong, Self::Failed, Self::Crashed, Self::Hung];

    fn name(self) -> &'static str {
        match self {
            Status::Passed => "ok",
            Status::Skipped => "skipped",
            Status::Wrong => "wrong",
            Status::Failed => "failed",
            Status::Crashed => "crashed",
            Status::Hung => "hung",
        }
    }

    /// The status as a word, written so that a failure stands out in a long list.
    pub fn word(self) -> String {
        if self.is_failure() { self.name().to_uppercase() } else { self.name().into() }
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Status::Passed | Status::Skipped)
    }
}

#[derive(Default)]
pub struct Outcome {
    pub status: Status,
    pub detail: String,
    pub bytes_per_second: Option<f64>,
    pub microseconds: Option<f64>,
}

impl Outcome {
    pub fn new(status: Status, detail: impl Into<String>) -> Outcome {
        Outcome { status, detail: detail.into(), ..Outcome::default() }
    }

    pub fn passed(detail: impl Into<String>) -> Outcome {
        Outcome::new(Status::Passed, detail)
    }

    /// The outcome on one line, even if it holds a compiler's log.
    pub fn text(&self) -> String {
        let detail = self.detail.replace('\n', " ");
        let Some(microseconds) = self.microseconds else { return detail };
        let bandwidth = self.bytes_per_second.map(units::bandwidth).unwrap_or_default();
        format!("{microseconds:>10.1} us {bandwidth:>11}  {detail}")
    }

    pub fn json(&self) -> Value {
        json!({
            "status": self.status.name(),
            "detail": self.detail,
            "bytes_per_second": self.bytes_per_second,
            "microseconds": self.microseconds,
        })
    }

    pub fn from_json(value: &Value) -> Option<Outcome> {
        Some(Outcome {
            status: Status::ALL.into_iter().find(|status| value["status"] == status.name())?,
            detail: value["detail"].as_str()?.into(),
            bytes_per_second: value["bytes_per_second"].as_f64(),
            microseconds: value["microseconds"].as_f64(),
        })
    }
}

/// The error of a check whose calls all succeeded.
#[derive(Debug)]
pub struct WrongBytes(pub String);

impl std::fmt::Display for WrongBytes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for WrongBytes {}
