//! Warns of environment variables that look like misspelt settings.

use std::ffi::OsStr;

const PREFIX: &str = "HL_ZE_";
/// Likely misspellings of the prefix. The project's own build variables also start with the second.
const OTHER_PREFIXES: [&str; 2] = ["HLZE_", "HALIDE_ZE_"];
/// The command sets the first two for the library, and the bridge's test build reads the others.
const NOT_FOR_USERS: &[&str] = &[
    "HL_ZE_MARKER",
    "HL_ZE_TUNING_REPORT",
    "HL_ZE_BRIDGE_FORMS",
    "HL_ZE_BRIDGE_POSE",
    "HL_ZE_BRIDGE_STRICT",
    "HL_ZE_BRIDGE_WRAPS",
];

/// The setting that `typed` is probably a misspelling of, if any.
fn meant<'a>(typed: &str, settings: &[&'a str]) -> Option<&'a str> {
    if settings.contains(&typed) || NOT_FOR_USERS.contains(&typed) {
        return None;
    }
    let name = typed.trim().to_uppercase().replace('-', "_");
    let ending = |setting: &'a str| &setting[PREFIX.len()..];
    let mut settings = settings.iter().copied();
    if let Some(rest) = OTHER_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        return settings.find(|setting| ending(setting) == rest);
    }
    let rest = name.strip_prefix("HL_ZE")?.trim_start_matches('_');
    let likeness = |setting| strsim::jaro_winkler(rest, ending(setting));
    settings.max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)))
}

/// `settings` are the names that users may set.
pub fn warn_of_misspelt(settings: &[&str]) {
    let is_set = |value: &OsStr| !value.as_encoded_bytes().trim_ascii().is_empty();
    for (name, _) in std::env::vars_os().filter(|(_, value)| is_set(value)) {
        let name = name.to_string_lossy();
        if let Some(nearest) = meant(&name, settings) {
            log::warn!("{name:?} is not a setting, and is ignored; the nearest is {nearest}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::SETTINGS;
    use super::*;
    use std::path::Path;

    #[test]
    fn a_misspelt_name_leads_to_its_setting() {
        let settings = ["HL_ZE_LOG", "HL_ZE_POOL_MB", "HL_ZE_REPAIR", "HL_ZE_REPLAY"];
        for typed in
            ["HL_ZE_POOL", "hl_ze_pool_mb", "HL_ZE_POOL_MB ", "HL_ZEPOOL-MB", "HALIDE_ZE_POOL_MB"]
        {
            assert_eq!(meant(typed, &settings), Some("HL_ZE_POOL_MB"), "{typed}");
        }
        assert_eq!(meant("HL_ZE_REPALY", &settings), Some("HL_ZE_REPLAY"));
        for typed in ["HL_ZE_LOG", "HL_ZE_MARKER", "HALIDE_ZE_TOOLS", "HL_TARGET", "PATH"] {
            assert_eq!(meant(typed, &settings), None, "{typed}");
        }
    }

    /// Every `"HL_ZE_…"` literal in the Rust files under `path`, outside their tests.
    fn names_in(path: &Path) -> Vec<String> {
        if let Ok(entries) = path.read_dir() {
            return entries.flat_map(|entry| names_in(&entry.unwrap().path())).collect();
        }
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
        let is_name = |word: &&str| {
            word.strip_prefix(PREFIX).is_some_and(|rest| {
                !rest.is_empty() && rest.chars().all(|c| c.is_ascii_uppercase() || c == '_')
            })
        };
        code.split('"').filter(is_name).map(String::from).collect()
    }

    #[test]
    fn every_variable_that_the_code_names_is_known() {
        let described = SETTINGS.describe();
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let names = [names_in(&root.join("src")), names_in(&root.join("crates"))].concat();
        assert!(names.iter().any(|name| name == "HL_ZE_SAFE"));
        for name in names {
            assert!(
                described.get(&name).is_some() || NOT_FOR_USERS.contains(&name.as_str()),
                "add {name} to Settings::describe, or to NOT_FOR_USERS"
            );
        }
    }
}
