//! Which of the two ways to submit a stream takes.
//!
//! A batch costs more than one command on an immediate list, and far less than several if it is
//! replayed. Where a device suits both, each stream keeps a balance of what batches save it.

use super::batches::Origin;
use super::ids::StreamId;
use crate::settings::SETTINGS;
use crate::ze::Gpu;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Immediate,
    Batched,
}

// The host's cost, in thousands of instructions of Intel's driver.
const IMMEDIATE_COMMAND: i32 = 10;
const REPLAYED_BATCH: i32 = 9;
const RECORDED_BATCH: i32 = 20;
const RECORDED_COMMAND: i32 = 4;
/// The balance at which a stream changes its way, and beyond which it does not count.
const SWING: i32 = 256;
/// What is believed of a saving that needs a replay which has not been seen to happen.
const DOUBT: i32 = 4;

/// Whether immediate lists are used at all.
pub fn prefers_immediate(gpu: &Gpu) -> bool {
    SETTINGS.immediate.unwrap_or(gpu.suits_immediate_lists())
}

pub enum Choice {
    Fixed(Way),
    ByCost { way: Way, balance: i32 },
}

impl Choice {
    pub fn initial(gpu: &Gpu, stream: StreamId) -> Choice {
        // On an immediate list, Intel's driver may carry a copy out inside the append, and wait there.
        if stream.as_lane().is_some() || !prefers_immediate(gpu) {
            Choice::Fixed(Way::Batched)
        } else if SETTINGS.replay && SETTINGS.immediate.is_none() {
            Choice::ByCost { way: Way::Batched, balance: 0 }
        } else {
            Choice::Fixed(Way::Immediate)
        }
    }

    /// Stays with batches from now on, unless the way is fixed.
    pub fn settle_on_batches(&mut self) {
        if matches!(self, Choice::ByCost { .. }) {
            *self = Choice::Fixed(Way::Batched);
        }
    }

    pub fn way(&self) -> Way {
        let (Choice::Fixed(way) | Choice::ByCost { way, .. }) = *self;
        way
    }

    pub fn note_batch(&mut self, commands: usize, origin: Origin) {
        self.save(saving(commands, origin));
    }

    /// Notes commands that went to an immediate list where a batch would have held them all.
    pub fn note_immediate(&mut self, commands: usize) {
        let certain = saving(commands, Origin::Recorded);
        let possible = saving(commands, Origin::Replayed);
        self.save(certain.max(possible / DOUBT));
    }

    fn save(&mut self, saving: i32) {
        if let Choice::ByCost { way, balance } = self {
            *balance = (*balance + saving).clamp(-SWING, SWING);
            if balance.abs() == SWING {
                *way = if *balance > 0 { Way::Batched } else { Way::Immediate };
            }
        }
    }
}

fn saving(commands: usize, origin: Origin) -> i32 {
    let commands = commands.min(SWING as usize) as i32;
    let batch = match origin {
        Origin::Replayed => REPLAYED_BATCH,
        Origin::Recorded => RECORDED_BATCH + commands * RECORDED_COMMAND,
    };
    commands * IMMEDIATE_COMMAND - batch
}
