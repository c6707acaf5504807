//! The functions of `halide_ze.h`, whose comments become the header's.

#![allow(non_camel_case_types)]
#![allow(clippy::missing_safety_doc, reason = "the header's opening comment states the one rule")]

pub mod allocator;
pub mod diagnostics;
mod entry;
pub mod errors;
pub mod info;
pub mod memory;
pub mod native;
mod out;
mod placement;
pub mod probe;
pub mod streams;
pub mod tracking;
pub mod transfers;
pub mod tuning;
