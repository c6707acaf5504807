//! One block in which a stream's intermediates lie at the offsets that its planner has chosen.
//!
//! The arena takes its block from the pool for the first intermediate, and returns it when the last
//! is freed. A call may differ from the one that was planned, so a planned offset is used only if
//! its bytes are free.

use super::block::Block;
use super::planner::{ArenaRange, Planner};
use crate::runtime::submit::StreamId;
use std::ops::Range;
use std::sync::Arc;

/// The arena is as large as any plan has needed in this many of the pool's periods.
const PERIODS_REMEMBERED: usize = 4;

pub struct Arena {
    pub stream: StreamId,
    pub planner: Planner,
    block: Option<Arc<Block>>,
    occupied: Vec<Range<u64>>,
    /// The largest extent of each period, newest first.
    extents: [u64; PERIODS_REMEMBERED],
}

impl Arena {
    pub fn new(stream: StreamId) -> Arena {
        Arena {
            stream,
            planner: Planner::default(),
            block: None,
            occupied: Vec::new(),
            extents: [0; PERIODS_REMEMBERED],
        }
    }

    pub fn is_useless(&self) -> bool {
        self.block.is_none() && self.planner.is_useless()
    }

    /// Records the extent that `place` needs. If the arena has no block yet, returns the size to
    /// allocate for it.
    pub fn bytes_needed_for(&mut self, place: ArenaRange) -> Option<u64> {
        self.extents[0] = self.extents[0].max(place.extent);
        self.extents.into_iter().max().filter(|_| self.block.is_none())
    }

    /// Gives the arena its block. Returns the block unused if another thread on this stream has
    /// supplied one first.
    pub fn give(&mut self, block: Box<Block>) -> Option<Box<Block>> {
        if self.block.is_some() {
            return Some(block);
        }
        self.block = Some(Arc::from(block));
        None
    }

    pub fn carve(&mut self, place: ArenaRange) -> Option<Box<Block>> {
        let wanted = place.offset..place.offset + place.bytes;
        let block = self.block.as_ref().filter(|block| wanted.end <= block.shape.bytes())?;
        if self.occupied.iter().any(|other| other.start < wanted.end && wanted.start < other.end) {
            return None;
        }
        self.occupied.push(wanted.clone());
        Some(Block::in_arena(block, wanted))
    }

    /// Takes back what [`Arena::carve`] has given. Returns the arena's block if that is empty now.
    pub fn take_back(&mut self, piece: Box<Block>) -> Option<Box<Block>> {
        let offset = (piece.address.value() - self.block.as_ref()?.address.value()) as u64;
        self.occupied.retain(|range| range.start != offset);
        drop(piece);
        self.block.take_if(|_| self.occupied.is_empty()).and_then(Arc::into_inner).map(Box::new)
    }

    pub fn start_period(&mut self) {
        self.extents.rotate_right(1);
        self.extents[0] = 0;
    }
}
