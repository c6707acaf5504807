//! Figures with their units.

pub fn size(bytes: u64) -> String {
    let (shift, unit) = match bytes.max(1).ilog2() {
        0..10 => return format!("{bytes} B"),
        10..20 => (10, "KiB"),
        20..30 => (20, "MiB"),
        _ => (30, "GiB"),
    };
    format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift))
}

pub fn bandwidth(bytes_per_second: f64) -> String {
    match bytes_per_second {
        ..1e8 => format!("{:.1} MB/s", bytes_per_second / 1e6),
        _ => format!("{:.2} GB/s", bytes_per_second / 1e9),
    }
}
