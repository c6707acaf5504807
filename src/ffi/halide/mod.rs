//! The replacement for Halide's device runtime. From the bottom up:
//!
//! - `backend` and `kernels` are the OpenCL back end's work on buffers and on pipelines.
//! - `dispatch` picks a buffer's back end, ours or another runtime's.
//! - `generic` and `buffer_copy` are the generic device layer. The latter copies between
//!   two `buffer_side`s, which may be on `other_runtimes`.
//! - `tables` holds the device interfaces, and `exports` Halide's names for all of these.

mod backend;
mod buffer_copy;
mod buffer_side;
mod dispatch;
mod export;
mod exports;
mod generic;
mod kernels;
mod other_runtimes;
mod tables;
