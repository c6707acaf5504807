//! Host memory that a device can reach, so that transfers need no staging and kernels no copy.

mod allocated;
mod known;

pub(super) use allocated::{Allocated, any_lent, lent};
pub use allocated::{lend, take_back};
pub(super) use known::{
    holding, import_application_pages, import_own_pages, imports_in, is_near, make_known,
    wait_for_host,
};
