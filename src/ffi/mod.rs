//! The fronts. They check and translate what C hands over; the behaviour is in `runtime`.
//!
//! - `generic`, `buffer_copy` and `pools` replace Halide's generic device layer.
//! - `backend`, `kernels` and `preferences` replace its OpenCL back end.
//! - `cl` answers Halide's own OpenCL back end, where that cannot be replaced.
//! - `api` is `halide_ze.h`.

pub mod api;
/// cbindgen:ignore
mod backend;
/// cbindgen:ignore
mod buffer_copy;
/// cbindgen:ignore
mod buffer_lock;
/// cbindgen:ignore
mod cl;
/// cbindgen:ignore
mod exports;
/// cbindgen:ignore
mod generic;
/// cbindgen:ignore
mod guard;
/// cbindgen:ignore
mod imports;
/// cbindgen:ignore
mod interface;
/// cbindgen:ignore
mod kernels;
/// cbindgen:ignore
mod pools;
/// cbindgen:ignore
mod preferences;
