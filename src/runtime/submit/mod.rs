//! Queues commands on a device, and makes its streams give the answers of one in-order queue.
//!
//! From the bottom up:
//!
//! - [`ids`] and [`uses`] say where and when something ran, and [`address`] names its memory.
//! - [`kernel`] and [`command`] describe work as data, and [`encode`] turns it into driver calls.
//! - [`immediate`] and [`batches`] are the two ways to submit. [`replay`] keeps batches for reuse.
//! - A [`stream`] is one sequence of commands, with its [`lists`] and what is [`in_flight`] on them.
//! - The [`scheduler`] orders streams among each other.

mod address;
mod batches;
mod command;
#[allow(unsafe_code)]
mod encode;
mod events;
mod ids;
mod immediate;
mod in_flight;
mod kernel;
mod lists;
mod marks;
mod replay;
mod scheduler;
mod stream;
mod uses;
mod withdrawal;

pub use address::{Address, AddressRange, Serial};
pub use command::{Command, ImageCopy, ImageRegion, Launch};
pub use ids::{Lane, Point, StreamId};
pub use immediate::SharedList;
pub use kernel::{Argument, Grid, Kernel, LaunchOrigin, RepeatAllowance};
pub use scheduler::{Scheduler, Streams, Work};
pub use stream::Completion;
pub use uses::{Access, Touch, Uses};
