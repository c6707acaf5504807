//! How much memory the process may use, by its resource limits and its control groups.

use crate::os;
use std::fs;
use std::path::Path;

pub fn of_process() -> Option<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let of_groups = of_control_groups(&memberships, Path::new("/sys/fs/cgroup"));
    let of_resources = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(os::resource_limit);
    of_resources.into_iter().chain([of_groups]).flatten().min()
}

/// The least limit of any group that holds the process, in either version of the hierarchy.
fn of_control_groups(memberships: &str, root: &Path) -> Option<u64> {
    let of_membership = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (hierarchy, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| {
            fs::read_to_string(hierarchy.join(group).join(file)).ok()?.trim().parse::<u64>().ok()
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
    };
    memberships.lines().filter_map(of_membership).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_of_any_enclosing_group_counts() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("a/memory.max", "5000\n"),
            ("a/b/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "7000\n"),
        ];
        for (name, limit) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        assert_eq!(of_control_groups("0::/a/b\n", root.path()), Some(5000));
        assert_eq!(of_control_groups("3:cpu:/a\n4:memory:/box\n", root.path()), Some(7000));
        assert_eq!(of_control_groups("0::/other\n", root.path()), None);
    }
}
