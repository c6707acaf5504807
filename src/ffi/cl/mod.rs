//! The `cl*` front: the OpenCL that Halide's own back end needs, on our core, and nothing more.
//!
//! An executable's own runtime cannot be replaced from outside, but it asks for OpenCL by name.
//! Each function here is exported as `halide_ze_front_X`, and only the shared library's link renames
//! it to `X`, under a private symbol version that programs linked to libOpenCL do not match.

#![allow(non_snake_case)]

mod argument;
mod callers_buffers;
mod checks;
mod copies;
mod device_info;
mod entry;
mod halide_lock;
mod handles;
mod kernels;
mod late_threads;
mod memory;
mod platform;
mod programs;
mod reply;
mod status;
mod unused;
