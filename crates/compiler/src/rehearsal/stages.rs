//! Which `Func`s a kernel computes between its barriers, from Halide's comments in the text.

use crate::ir::Memory;

/// A store, by the number of barriers before it in the text.
pub(super) type Writer = usize;

/// The text before one barrier, back to the barrier before.
struct Stretch {
    /// The `Func`s that have been begun and are not yet being used at its end. The innermost comes last.
    open: Vec<String>,
    /// Those that are begun in it, which includes each that a thread computes for itself.
    begun: Vec<String>,
}

/// A stretch for each barrier in the order of the text, and then one for the kernel's end.
pub(crate) struct Stages(Vec<Stretch>);

impl Stages {
    /// Halide's stages nest far less than this, which keeps the memory linear in the text.
    const DEEPEST: usize = 16;

    pub fn of(kernel: &str) -> Stages {
        let (mut all, mut open, mut begun) = (Vec::new(), Vec::new(), Vec::new());
        // A `Func` that is begun and used in one stretch is a thread's own. Halide may copy the loop that
        // holds it, and drop the use from a copy, so only the barrier is sure to end it.
        let mut threads_own = Vec::new();
        for line in kernel.lines().map(str::trim).chain(["barrier("]) {
            if let Some(name) = line.strip_prefix("// produce ") {
                for names in [&mut open, &mut begun] {
                    names.retain(|&other| other != name);
                    names.extend((names.len() < Stages::DEEPEST).then_some(name));
                }
            } else if let Some(name) = line.strip_prefix("// consume ") {
                open.retain(|&other| other != name);
                if begun.contains(&name) && !threads_own.contains(&name) {
                    threads_own.push(name);
                }
            } else if line.starts_with("barrier(") {
                open.retain(|name| !threads_own.contains(name));
                threads_own.clear();
                let open = open.iter().map(|&name| name.into()).collect();
                all.push(Stretch { open, begun: begun.drain(..).map(String::from).collect() });
            }
        }
        Stages(all)
    }

    /// Those that a statement after so many barriers may belong to. The kernel's own is not among them.
    pub fn after(&self, barriers: usize) -> &[String] {
        self.0.get(barriers).map_or(&[], |stretch| &stretch.open)
    }

    /// Those that may write the kernel's own memory there. Beside the kernel's own stage, only what a
    /// thread computes for itself does.
    fn writers_after(&self, barriers: usize) -> &[String] {
        let Some(Stretch { open, begun }) = self.0.get(barriers) else { return &[] };
        if open.is_empty() { begun } else { open }
    }

    /// Whether the statements after these numbers of barriers are sure to compute different `Func`s.
    pub fn differ(&self, one: usize, other: usize) -> bool {
        let [one, other] = [one, other].map(|barriers| self.writers_after(barriers));
        !one.is_empty() && !other.is_empty() && !one.iter().any(|name| other.contains(name))
    }

    /// Whether the `Func`s after these numbers of barriers take turns in one place of a fused memory.
    pub fn share_a_place(&self, memory: &Memory, one: usize, other: usize) -> bool {
        let [one, other] = [one, other].map(|barriers| self.writers_after(barriers));
        one.iter().any(|one| other.iter().any(|other| memory.has_in_one_place(one, other)))
    }
}
