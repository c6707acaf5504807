//! A few places in the sample launch, which together say what its interior is like.

pub const SAMPLES: usize = 16;

/// An integer's value at each of the places.
pub type Samples = [i64; SAMPLES];

/// Among which values of an id or a counter the places lie.
#[derive(Clone, Copy)]
pub enum Spread {
    Whole,
    /// Away from both ends of this axis of the launch.
    Interior(usize),
}
