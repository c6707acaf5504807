//! The lists of one stream, each made when it is first needed.

use super::batches::Batches;
use super::immediate::Immediate;
use super::in_flight::InFlight;
use crate::error::Result;
use crate::ze::{Context, Engine};
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
pub struct Lists {
    pub immediate: Option<Immediate>,
    pub batches: Option<Batches>,
}

impl Lists {
    pub fn immediate(&mut self, context: &Arc<Context>, engine: Engine) -> Result<&mut Immediate> {
        Ok(match &mut self.immediate {
            Some(list) => list,
            none => none.insert(Immediate::create(context, engine)?),
        })
    }

    pub fn batches(&mut self, context: &Arc<Context>, engine: Engine) -> Result<&mut Batches> {
        Ok(match &mut self.batches {
            Some(batches) => batches,
            none => none.insert(Batches::create(context, engine)?),
        })
    }
}

/// The lists of a stopped stream, with the objects that their commands use. Dropping it waits for
/// the device, so no stream's lock may be held then. The fields are in this order so that the lists
/// are dropped first.
pub struct StoppedLists {
    _lists: Lists,
    in_flight: InFlight,
}

impl StoppedLists {
    pub fn new(lists: Lists, in_flight: InFlight) -> StoppedLists {
        StoppedLists { _lists: lists, in_flight }
    }
}

impl Drop for StoppedLists {
    /// An old driver has no other way to wait for an immediate list.
    fn drop(&mut self) {
        if let Some(newest) = self.in_flight.marks.back() {
            let _ = newest.wait(Duration::MAX);
        }
    }
}
