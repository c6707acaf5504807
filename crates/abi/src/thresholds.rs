//! The sizes, in bytes, at which a copy changes its route. The self-test tries both sides of each.
//!
//! The driver's limits were read in its source. The others are estimates: none was measured on a GPU.

/// Narrower rows copy faster in a kernel than as a region.
pub const NARROWEST_REGION: u64 = 64;
/// Ordinary memory goes directly only in rows of at least this, since the driver pins the gaps too.
pub const NARROWEST_DIRECT_ROW: u64 = 1 << 10;
/// Intel's copy engines lose part of a wider region, and its compute engines move a region one byte
/// for each work-item where a plain copy moves 16.
pub const WIDEST_REGION: u64 = 32 << 10;
/// A copy engine keeps 18 bits of a region's row pitch.
pub const LONGEST_REGION_PITCH: u64 = (256 << 10) - 1;
/// A row of this length is worth a command of its own, however many rows there are.
pub const LONG_ROW: u64 = 512 << 10;
/// Up to here, one more pass over the bytes costs less than a wait or a driver's pinning of pages.
pub const STAGED_UP_TO: u64 = 256 << 10;
/// From this size, a discrete GPU's copy engine is worth the cost of synchronising with it.
pub const COPY_ENGINE_FROM: u64 = 1 << 20;
/// The most that one piece of a staged transfer holds.
pub const STAGED_PIECE: u64 = 2 << 20;
/// Above this, several threads that pack staging memory beat a direct copy of ordinary memory.
pub const PARALLEL_ABOVE: u64 = 2 * STAGED_PIECE;
/// The most that one command spans, which keeps its sizes and work-item numbers within 31 bits.
pub const COMMAND_REACH: u64 = 1 << 30;
