//! The memory and the stream of a trial.
//!
//! Neither is shared with the program: its pool keeps its addresses, and its waits never include a trial.

use super::pacing::Pacing;
use crate::error::{Result, fail, failure};
use crate::host_memory::{self, HostMemory};
use crate::memory_limit;
use crate::plan::copy::Plan;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::{AddressRange, Command, Lane, Scheduler, Serial, StreamId, Work};
use crate::ze::{Context, Gpu, Memory};
use std::sync::Arc;

/// Memory is filled and read in pieces of this size, so that no step holds the device for long.
const PIECE: u64 = 1 << 20;
/// What a buffer holds before a kernel that only writes it, so that a store that is left out shows.
const UNWRITTEN: u8 = 0xa5;

/// Whoever names it in a command waits for that command before dropping it.
pub struct Scratch {
    memory: Memory,
    pub serial: Serial,
}

impl Scratch {
    pub fn on_device(context: &Arc<Context>, bytes: u64) -> Result<Scratch> {
        Ok(Scratch { memory: Memory::on_device(context, bytes)?, serial: Serial::next() })
    }

    fn pinned(context: &Arc<Context>, bytes: u64) -> Result<Scratch> {
        Ok(Scratch { memory: Memory::pinned(context, bytes)?, serial: Serial::next() })
    }

    pub fn range(&self) -> AddressRange<'_> {
        AddressRange::of_memory(&self.memory, self.serial)
    }

    pub fn bytes(&self) -> u64 {
        self.memory.size()
    }

    fn host(&self) -> HostMemory<'_> {
        self.memory.host().expect("it is pinned")
    }
}

/// Refuses a trial that could leave the program short of memory.
pub fn check_room(gpu: &Gpu, bytes: u64) -> Result {
    let room = (gpu.memory / 4 * 3).saturating_sub(STATS.allocated_bytes.get());
    if bytes > room.min(memory_limit::of_process().map_or(u64::MAX, |limit| limit / 4)) {
        fail!(HALIDE_ZE_CAUSE_OUT_OF_MEMORY: "there is no room for {bytes} bytes of scratch memory");
    }
    Ok(())
}

/// Dropping it waits for what it has submitted, so it goes before the memory that its commands name.
pub struct TrialStream {
    scheduler: Scheduler,
    id: StreamId,
    /// The host's end of each copy.
    window: Scratch,
    piece: Vec<u8>,
}

impl TrialStream {
    pub fn new(context: &Arc<Context>) -> Result<TrialStream> {
        let scheduler = Scheduler::new(context.clone());
        let main = StreamId::all().next().expect("there are streams");
        // This lane is on the compute engine and always takes batches, so all timings are alike.
        let id = scheduler.lane(main, Lane::Texture);
        let window = Scratch::pinned(context, PIECE)?;
        Ok(TrialStream { scheduler, id, window, piece: vec![0; PIECE as usize] })
    }

    /// The command starts at the next [`TrialStream::finish`].
    pub fn queue(&self, command: Command) -> Result {
        self.scheduler.submit(self.id, std::iter::empty(), Work::ordering(command)).map(drop)
    }

    pub fn finish(&self) -> Result {
        self.scheduler.wait(self.scheduler.end(self.id))
    }

    fn copy(&self, src: AddressRange, dst: AddressRange) -> Result {
        self.queue(Command::copy(src, dst)).and_then(|()| self.finish())
    }

    pub fn fill(&mut self, memory: &Scratch, pacing: &Pacing) -> Result {
        self.piece.fill(UNWRITTEN);
        let pattern = HostMemory::of(&mut self.piece);
        host_memory::copy(&Plan::plain(0, 0, PIECE), pattern, self.window.host());
        pieces(memory).try_for_each(|part| {
            pacing.copy(part.size(), || self.copy(self.window.range().part(0, part.size()), part))
        })
    }

    pub fn download(&mut self, memory: &Scratch, pacing: &Pacing) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        contents.try_reserve_exact(memory.bytes() as usize).map_err(|_| {
            failure!(HALIDE_ZE_CAUSE_OUT_OF_MEMORY: "there is no host memory for the original's result")
        })?;
        for part in pieces(memory) {
            pacing.copy(part.size(), || {
                self.read(part).map(|piece| contents.extend_from_slice(piece))
            })?;
        }
        Ok(contents)
    }

    /// The position of the first byte of `memory` that is not as `expected`.
    pub fn compare(
        &mut self,
        memory: &Scratch,
        expected: &[u8],
        pacing: &Pacing,
    ) -> Result<Option<usize>> {
        for (at, part) in (0..).step_by(PIECE as usize).zip(pieces(memory)) {
            let expected = &expected[at..at + part.size() as usize];
            if !pacing.copy(part.size(), || self.read(part).map(|piece| piece == expected))? {
                let same = self.piece.iter().zip(expected).take_while(|(a, b)| a == b).count();
                return Ok(Some(at + same));
            }
        }
        Ok(None)
    }

    fn read(&mut self, part: AddressRange) -> Result<&[u8]> {
        self.copy(part, self.window.range())?;
        let bytes = part.size();
        let piece = &mut self.piece[..bytes as usize];
        host_memory::copy(&Plan::plain(0, 0, bytes), self.window.host(), HostMemory::of(piece));
        Ok(piece)
    }
}

fn pieces(memory: &Scratch) -> impl Iterator<Item = AddressRange<'_>> {
    let starts = (0..memory.bytes()).step_by(PIECE as usize);
    starts.map(|at| memory.range().part(at, PIECE.min(memory.bytes() - at)))
}
