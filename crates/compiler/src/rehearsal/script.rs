//! What a rehearsal is given.

/// A launch as Halide asks for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Script {
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub shared_bytes: u32,
    /// The bits of each integer, and the size of each buffer in bytes.
    pub arguments: Vec<i64>,
}
