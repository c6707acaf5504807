//! Submitting in batches: regular lists, each executed on a queue with a fence.
//!
//! While the commands of the next batch match a recorded list, no driver call is made. The first
//! command that differs is appended at once, with all those before it. So if the driver refuses a
//! command, the error reaches the call that issued it.

use super::address::Serial;
use super::command::{Command, Step};
use super::encode;
use super::marks::BatchEnd;
use super::replay::{Batch, Prefix, Recording, Recordings, Sequence};
use super::uses::Access;
use crate::error::Result;
use crate::runtime::diagnostics::stats::STATS;
use crate::settings::SETTINGS;
use crate::ze::{CommandQueue, Context, Engine, List, compiler, log_cleanup_error};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// The most commands in a batch. The count starts with the batch, so a long call is divided at the
/// same places each time and can be replayed.
const MAX_BATCH: usize = 256;
/// The most idle lists that wait to be recorded anew.
const MAX_SPARE: usize = 8;

/// The commands of the next batch.
enum Draft {
    Empty,
    Matching(Prefix),
    /// The list, if there is one, holds exactly these steps. After a failure there is none.
    New {
        steps: Vec<Step<'static>>,
        batch: Option<Batch>,
    },
}

/// A list that will not be executed again, with the commands whose kernels it may still be running.
struct Spent {
    batch: Batch,
    _sequence: Arc<Sequence>,
}

pub struct Batches {
    context: Arc<Context>,
    engine: Engine,
    queue: Arc<CommandQueue>,
    draft: Draft,
    recordings: Recordings,
    /// Oldest first.
    spent: VecDeque<Spent>,
    /// Empty lists.
    spare: Vec<Batch>,
}

impl Batches {
    pub fn create(context: &Arc<Context>, engine: Engine) -> Result<Batches> {
        Ok(Batches {
            queue: CommandQueue::create(context, engine)?,
            context: context.clone(),
            engine,
            draft: Draft::Empty,
            recordings: Recordings::new(),
            spent: VecDeque::new(),
            spare: Vec::new(),
        })
    }

    /// The commands that have been appended and not submitted.
    pub fn pending(&self) -> &[Step<'static>] {
        match &self.draft {
            Draft::Empty => &[],
            Draft::Matching(prefix) => prefix.steps(),
            Draft::New { steps, .. } => steps,
        }
    }

    /// Whether the pending commands have to be submitted before `step` is appended.
    pub fn needs_cut_before(&self, step: &Step) -> bool {
        let pending = self.pending();
        let Some(first) = pending.first() else { return false };
        let spoils_replay = SETTINGS.replay && first.is_repeatable() != step.is_repeatable();
        pending.len() >= MAX_BATCH || spoils_replay || self.would_read_stale_texels(step)
    }

    /// Some drivers invalidate the texture cache only at the start of a regular list.
    fn would_read_stale_texels(&self, step: &Step) -> bool {
        let may_change_image = |earlier: &Step| {
            matches!(earlier.command, Command::Wait(_))
                || earlier.command.accesses_image(Access::Write)
        };
        self.context.gpu.has_stale_texture_cache()
            && step.command.accesses_image(Access::Read)
            && self.pending().iter().any(may_change_image)
    }

    /// The pending commands, while they follow a recording.
    pub fn replay_in_progress(&mut self) -> Option<&mut Prefix> {
        match &mut self.draft {
            Draft::Matching(prefix) => Some(prefix),
            _ => None,
        }
    }

    /// If this fails, the step has not been appended.
    pub fn append(&mut self, step: &Step) -> Result {
        match &mut self.draft {
            Draft::Empty => {
                if let Some(prefix) = self.recordings.begin(step) {
                    self.draft = Draft::Matching(prefix);
                    return Ok(());
                }
            }
            Draft::Matching(prefix) => {
                if self.recordings.extend(prefix, step) {
                    return Ok(());
                }
            }
            Draft::New { .. } => {}
        }
        let (mut steps, batch) = self.take_draft();
        let appended = self.holding(&steps, batch).and_then(|mut batch| {
            append_in_order(&mut batch.list, step)?;
            Ok(batch)
        });
        match appended {
            Ok(batch) => {
                steps.push(step.to_kept());
                self.draft = Draft::New { steps, batch: Some(batch) };
                Ok(())
            }
            Err(error) => {
                self.restore(steps);
                Err(error)
            }
        }
    }

    /// Takes back the last step, which has not been submitted.
    pub fn withdraw_last(&mut self) {
        let (mut steps, _) = self.take_draft();
        steps.pop();
        self.restore(steps);
    }

    /// Takes back the first pending command that names any of `memory`, each later one that does,
    /// and each later launch. Returns all that was pending from that command on, since the copies
    /// that stay may read what a withdrawn launch was to write.
    pub fn withdraw(&mut self, memory: &[Serial]) -> Vec<Command<'static>> {
        let names_memory = |step: &Step| memory.iter().any(|&serial| step.command.names(serial));
        let Some(first) = self.pending().iter().position(names_memory) else { return Vec::new() };
        let (mut steps, _) = self.take_draft();
        let affected = steps.split_off(first);
        let stays =
            |step: &&Step| !names_memory(step) && !matches!(step.command, Command::Launch(_));
        steps.extend(affected.iter().filter(stays).cloned());
        self.restore(steps);
        affected.into_iter().map(|step| step.command).collect()
    }

    fn take_draft(&mut self) -> (Vec<Step<'static>>, Option<Batch>) {
        match std::mem::replace(&mut self.draft, Draft::Empty) {
            Draft::Empty => (Vec::new(), None),
            Draft::Matching(prefix) => (prefix.steps().to_vec(), None),
            Draft::New { steps, batch } => (steps, batch),
        }
    }

    /// Keeps steps pending after a failure. Their callers were told that they are queued, so a
    /// later attempt must submit them.
    fn restore(&mut self, steps: Vec<Step<'static>>) {
        if !steps.is_empty() {
            self.draft = Draft::New { steps, batch: None };
        }
    }

    /// An open list that holds `steps`, as `batch` does if there is one.
    fn holding(&mut self, steps: &[Step], batch: Option<Batch>) -> Result<Batch> {
        if let Some(batch) = batch {
            return Ok(batch);
        }
        let mut batch = self.empty_batch()?;
        steps.iter().try_for_each(|step| append_in_order(&mut batch.list, step))?;
        Ok(batch)
    }

    fn empty_batch(&mut self) -> Result<Batch> {
        self.reclaim();
        if let Some(batch) = self.spare.pop() {
            return Ok(batch);
        }
        let list = List::regular(&self.context, self.engine)?;
        STATS.lists_created.add(1);
        Ok(Batch { list, end: Arc::new(BatchEnd::new(self.queue.fence()?)) })
    }

    /// Empties the spent lists that the device has finished with. Until then the driver keeps the
    /// ordinary host memory that they name mapped.
    pub fn reclaim(&mut self) {
        while self.spent.front_mut().is_some_and(|oldest| oldest.batch.is_idle()) {
            let Some(Spent { mut batch, _sequence }) = self.spent.pop_front() else { break };
            if self.spare.len() < MAX_SPARE && batch.list.reset().is_ok() {
                self.spare.push(batch);
            }
        }
    }

    /// Executes the pending commands, if there are any. If this fails, they stay pending.
    pub fn submit(&mut self) -> Result<Option<Arc<BatchEnd>>> {
        if self.pending().is_empty() {
            return Ok(None);
        }
        let end = match self.replay()? {
            Some(end) => end,
            None => self.record()?,
        };
        STATS.batches_submitted.add(1);
        Ok(Some(end))
    }

    /// Executes a kept list that holds the pending commands, if one is idle.
    fn replay(&mut self) -> Result<Option<Arc<BatchEnd>>> {
        let Draft::Matching(prefix) = &self.draft else { return Ok(None) };
        let Some(recording) = self.recordings.find(prefix) else { return Ok(None) };
        if !recording.batches.front_mut().is_some_and(Batch::is_idle) {
            return Ok(None);
        }
        let Some(mut batch) = recording.batches.pop_front() else { return Ok(None) };
        let end = execute(&self.queue, &mut batch)?;
        recording.batches.push_back(batch);
        self.draft = Draft::Empty;
        STATS.replay_hits.add(1);
        Ok(Some(end))
    }

    fn record(&mut self) -> Result<Arc<BatchEnd>> {
        let (steps, batch) = self.take_draft();
        let executed = self.holding(&steps, batch).and_then(|mut batch| {
            batch.list.close()?;
            compiler::may_run(|| execute(&self.queue, &mut batch))?;
            Ok(batch)
        });
        let batch = match executed {
            Ok(batch) => batch,
            Err(error) => {
                self.restore(steps);
                return Err(error);
            }
        };
        let end = batch.end.clone();
        if SETTINGS.replay && steps.iter().all(Step::is_repeatable) {
            STATS.replay_misses.add(1);
            let displaced = self.recordings.keep(Sequence::repeatable(steps), batch);
            self.retire(displaced);
        } else {
            self.spent.push_back(Spent { batch, _sequence: Sequence::unrepeatable(steps).into() });
        }
        Ok(end)
    }

    fn retire(&mut self, recordings: Vec<Recording>) {
        for Recording { sequence, batches, .. } in recordings {
            let spent = |batch| Spent { batch, _sequence: sequence.clone() };
            self.spent.extend(batches.into_iter().map(spent));
        }
    }

    /// Drops the recorded lists that use an allocation which is about to be freed.
    pub fn forget(&mut self, allocation: Serial) {
        let naming = self.recordings.remove_naming(allocation);
        self.retire(naming);
        self.reclaim();
    }

    pub fn forget_all(&mut self) {
        let all = self.recordings.remove_all();
        self.retire(all);
        self.reclaim();
    }
}

/// A regular list does not order its commands, so each is followed by a barrier. That includes the
/// last, because a queue does not order its lists either.
fn append_in_order(list: &mut List, step: &Step) -> Result {
    encode::append(list, step)?;
    if encode::orders_later_commands(step) { Ok(()) } else { encode::barrier(list) }
}

fn execute(queue: &CommandQueue, batch: &mut Batch) -> Result<Arc<BatchEnd>> {
    let end = Arc::get_mut(&mut batch.end).expect("nobody waits for an idle or an empty list");
    encode::execute(queue, &batch.list, end.rearm()?)?;
    Ok(batch.end.clone())
}

impl Drop for Batches {
    /// Lists may not be destroyed in flight.
    fn drop(&mut self) {
        let all = self.recordings.remove_all();
        self.retire(all);
        for Spent { batch, .. } in &self.spent {
            let wait = || batch.end.wait(Duration::MAX).map(drop);
            log_cleanup_error(wait().or_else(|_| wait()));
        }
    }
}
