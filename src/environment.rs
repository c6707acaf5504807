//! Environment variables as people type them.

/// The variable in lower case without surrounding space, unless that leaves nothing.
pub fn word(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}
