//! The three ways in, or fronts. They check and translate what C hands over; the behaviour is in
//! `runtime`. Each imports `common`, and none imports another.
//!
//! - `halide` replaces Halide's generic device layer and its OpenCL back end.
//! - `cl` answers Halide's own OpenCL back end, where that cannot be replaced.
//! - `api` is `halide_ze.h`.

pub mod api;
/// cbindgen:ignore
mod cl;
/// cbindgen:ignore
mod common;
/// cbindgen:ignore
mod halide;
