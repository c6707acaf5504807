//! What is left after commands that could not be submitted have been taken back.

use super::address::Serial;
use super::command::Command;
use super::ids::Point;
use super::uses::{Access, Uses};

pub struct Withdrawal {
    /// The last point that was submitted. Waiting for it allocates nothing.
    pub submitted: Point,
    /// The commands that will not run, or will run on wrong contents.
    commands: Vec<Command<'static>>,
}

impl Withdrawal {
    pub(super) fn new(submitted: Point, commands: Vec<Command<'static>>) -> Withdrawal {
        Withdrawal { submitted, commands }
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// Whether one of the commands may have been meant to write the memory that has these uses.
    pub fn spoils(&self, memory: Serial, uses: &Uses) -> bool {
        let Point { stream, ticket } = self.submitted;
        let was_pending = |write: &Point| write.stream == stream && write.ticket > ticket;
        uses.before(Access::Read).iter().any(was_pending)
            && self.commands.iter().any(|command| command.names(memory))
    }
}
