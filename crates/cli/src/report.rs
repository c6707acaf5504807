//! What a command found, and how it reaches the user.

use serde_json::Value;
use std::fmt::Display;
use std::io::Write;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

pub struct Report {
    pub text: String,
    pub json: Value,
    pub success: bool,
}

impl Report {
    pub fn print(&self, format: Format, mut to: impl Write) -> std::io::Result<()> {
        match format {
            Format::Text => to.write_all(self.text.as_bytes())?,
            Format::Json => to.write_all(format!("{:#}\n", self.json).as_bytes())?,
        }
        to.flush()
    }
}

/// A line on standard error. Unlike `eprintln!`, it does not panic where that is full or closed.
pub fn say(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("halide-ze: {message}\n").as_bytes());
}
