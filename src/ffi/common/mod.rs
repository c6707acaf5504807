//! What the fronts share: the boundary with C, the way to a queue, and Halide's buffers.

pub mod background;
pub mod buffer;
pub mod buffer_layout;
pub mod buffer_lock;
pub mod copy;
pub mod guard;
#[cfg(test)]
mod guard_tests;
pub mod imports;
pub mod interface;
pub mod last_error;
pub mod pools;
pub mod preferences;
pub mod queue;
pub mod sharing;
pub mod text;
pub mod tracked;
pub mod view;
