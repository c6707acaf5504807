//! A layer that wraps any driver's function table, for tests: it reports broken rules and injects faults.
//!
//! It knows only what the calls tell it, so it serves the bridge and Intel's driver alike. From the
//! bottom up:
//!
//! - [`call`] makes a call a value, and [`driver`] is the table under the layer.
//! - [`objects`] records what clients hold, and [`work`] what their commands name.
//! - [`order`] follows work in flight, and [`quirks`] knows the faults of Intel's driver.
//! - [`state`] keeps those for each list and queue, [`rules`] applies them to each call, and [`faults`] fails calls on request.
//! - [`forms`] decides how the tuner's trials end.

mod call;
mod driver;
mod faults;
mod forms;
mod objects;
mod order;
mod quirks;
mod report;
mod rules;
mod state;
mod work;

pub use call::Call;
pub use driver::{Driver, Parameter, wrap};
pub use faults::intercept;
pub use report::is_strict;
