//! The forms in which people type a switch, a size, a choice and a path.
//!
//! Words arrive in lower case, without surrounding space.

use std::io;
use std::path::{Path, PathBuf};

/// 4 PiB, which leaves room to add sizes up.
const MAX_BYTES: f64 = (1u64 << 52) as f64;

pub fn switch(word: &str) -> Option<bool> {
    match word {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// In bytes. A bare number is whole MiB, and every unit is a power of 1,024.
pub fn size(word: &str) -> Option<u64> {
    let unit_start = word.find(char::is_alphabetic).unwrap_or(word.len());
    let (number, unit) = word.split_at(unit_start);
    let shift = match unit {
        "" => return Some(u64::from(number.parse::<u32>().ok()?) << 20),
        "b" => 0,
        "k" | "kb" | "ki" | "kib" => 10,
        "m" | "mb" | "mi" | "mib" => 20,
        "g" | "gb" | "gi" | "gib" => 30,
        "t" | "tb" | "ti" | "tib" => 40,
        _ => return None,
    };
    let bytes = number.trim_end().parse::<f64>().ok()? * (1u64 << shift) as f64;
    (0.0..=MAX_BYTES).contains(&bytes).then_some(bytes as u64)
}

/// Finds `word` among `choices`, ignoring how its parts are joined.
pub fn choice<T: Copy>(word: &str, choices: &[(&str, T)]) -> Option<T> {
    let joined = |name: &str| name.replace(['-', '_', ' '], "");
    choices.iter().find(|(name, _)| joined(name) == joined(word)).map(|(_, value)| *value)
}

/// A leading `~` is the home folder, since no shell expands one in quotes or in a service's file.
pub fn absolute_path(typed: &Path, home: impl FnOnce() -> Option<PathBuf>) -> io::Result<PathBuf> {
    let Ok(below_home) = typed.strip_prefix("~") else { return std::path::absolute(typed) };
    let home = home().ok_or_else(|| io::Error::other("this user has no home folder"))?;
    std::path::absolute(home.join(below_home))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        for word in ["512", "512m", "512mb", "512 mb", "512mib", "512mi", "0.5g", "524288k"] {
            assert_eq!(size(word), Some(512 << 20), "{word}");
        }
        assert_eq!(size("1g"), Some(1 << 30));
        assert_eq!(size("0"), Some(0));
        assert_eq!(size("4096b"), Some(4096));
        for word in ["-1", "-1g", "1.5", "1,5g", "g", "1e3", "inf", "nan", "5 bananas", "9999999t"]
        {
            assert_eq!(size(word), None, "{word}");
        }
    }

    #[test]
    fn choices() {
        let choices = [("auto", 0), ("level-zero", 1)];
        for word in ["level-zero", "level_zero", "level zero", "levelzero"] {
            assert_eq!(choice(word, &choices), Some(1), "{word}");
        }
        assert_eq!(choice("level", &choices), None);
    }

    #[test]
    fn paths() {
        let here = std::env::current_dir().unwrap();
        let resolve = |typed: &str| absolute_path(typed.as_ref(), || Some("/home/me".into()));
        assert_eq!(resolve("~").unwrap(), Path::new("/home/me"));
        assert_eq!(resolve("~/cache").unwrap(), Path::new("/home/me/cache"));
        assert_eq!(resolve("~backup").unwrap(), here.join("~backup"));
        assert_eq!(resolve("a/~/b").unwrap(), here.join("a/~/b"));
        assert_eq!(resolve("/var/cache").unwrap(), Path::new("/var/cache"));
        assert!(absolute_path("~/cache".as_ref(), || None).is_err());
    }
}
