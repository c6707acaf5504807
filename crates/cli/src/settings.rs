//! `halide-ze settings`: the value in force of each setting.

use crate::library;
use crate::report::Report;
use anyhow::Result;
use serde_json::Value;

/// The prefixes of the variables of Halide, Level Zero, OpenCL and Intel's driver.
const OTHERS: [&str; 6] = ["HL_GPU_", "HL_OCL_", "ZE_", "ZES_", "OCL_ICD_", "NEO"];

pub fn report() -> Result<Report> {
    let mut settings = library::describe_settings()?;
    library::print_warnings();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if OTHERS.iter().any(|start| name.starts_with(start)) {
            settings[&*name] = value.to_string_lossy().into();
        }
    }
    let line = |(name, value): (&String, &Value)| match value {
        Value::Null => format!("{name}=\n"),
        Value::Bool(on) => format!("{name}={}\n", u8::from(*on)),
        Value::String(text) => format!("{name}={text}\n"),
        number => format!("{name}={}\n", number.as_f64().unwrap_or_default()),
    };
    let text = settings.as_object().into_iter().flatten().map(line).collect();
    Ok(Report { text, json: settings, success: true })
}
