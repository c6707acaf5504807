//! Which `Func`s a kernel computes between its barriers, from Halide's comments in the text.

/// For each barrier in the order of the text, and then for the kernel's end, the `Func`s that have been
/// begun and are not yet being used. The innermost comes last.
pub(crate) struct Stages(Vec<Vec<String>>);

impl Stages {
    /// Halide's stages nest far less than this, which keeps the memory linear in the text.
    const DEEPEST: usize = 16;

    pub fn of(kernel: &str) -> Stages {
        let (mut all, mut open) = (Vec::new(), Vec::new());
        for line in kernel.lines().map(str::trim).chain(["barrier("]) {
            if let Some(name) = line.strip_prefix("// produce ") {
                open.retain(|&other| other != name);
                open.extend((open.len() < Stages::DEEPEST).then_some(name));
            } else if let Some(name) = line.strip_prefix("// consume ") {
                open.retain(|&other| other != name);
            } else if line.starts_with("barrier(") {
                all.push(open.iter().map(|&name| name.into()).collect());
            }
        }
        Stages(all)
    }

    /// Those that a statement after so many barriers may belong to. The kernel's own is not among them.
    pub fn after(&self, barriers: usize) -> &[String] {
        self.0.get(barriers).map_or(&[], Vec::as_slice)
    }

    /// Whether the statements after these numbers of barriers are sure to compute different `Func`s.
    pub fn differ(&self, one: usize, other: usize) -> bool {
        let [one, other] = [one, other].map(|barriers| self.after(barriers));
        !one.is_empty() && !other.is_empty() && !one.iter().any(|name| other.contains(name))
    }
}
