//! The thread that holds a device's contests while the program runs on. It lives only while one is due.

use super::pacing::{Interrupt, Pacing};
use super::record::{Order, Record};
use super::sample::Sample;
use super::scratch::{Scratch, TrialStream, check_room};
use super::site::Scope;
use super::workplace::Workplace;
use crate::error::{Result, fail};
use crate::runtime::kernel::COMPILER_STACK;
use crate::runtime::state;
use crate::{lock, os};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// No contest is held before the kernels that could gain have together taken this much device time.
/// After that, a contest is due once its launches have taken as much, or [`LEAST_SHARE`] of the total.
const HOT: Duration = Duration::from_secs(1);
const LEAST_SHARE: f64 = 0.005;
/// How long scratch memory is held for a launch that may never come.
const PATIENCE_WITH_LAUNCH: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

struct Thread {
    handle: JoinHandle<()>,
    interrupt: Arc<Interrupt>,
}

/// What a device's thread shares with the program's.
pub struct Background {
    pub workplace: Workplace,
    /// Held for the length of a contest, so that none is timed beside another's compile.
    pub turn: Mutex<()>,
    /// Those that have had a contest due. The thread looks for work among them.
    waiting: Mutex<Vec<Weak<Record>>>,
    /// The device time so far of all launches that could gain, in microseconds.
    total: AtomicU64,
    thread: Mutex<Option<Thread>>,
}

impl Background {
    pub fn new(workplace: Workplace) -> Arc<Background> {
        let (turn, waiting, total, thread) = Default::default();
        Arc::new(Background { workplace, turn, waiting, total, thread })
    }

    pub fn add_time(&self, time: Duration) {
        self.total.fetch_add(time.as_micros() as u64, Relaxed);
    }

    fn total(&self) -> Duration {
        Duration::from_micros(self.total.load(Relaxed))
    }

    fn due_contest(&self, record: &Record) -> Option<(Scope, Duration)> {
        let total = Some(self.total()).filter(|&total| total >= HOT)?;
        let wanted = record.state().most_wanted_contest();
        wanted.filter(|(_, time)| *time >= HOT.min(total.mul_f64(LEAST_SHARE)))
    }

    /// Sees to it that the kernel gets its contest, if one is due. It never waits.
    pub fn consider(self: &Arc<Self>, record: &Arc<Record>) {
        if self.due_contest(record).is_none() || state::exit_has_begun() {
            return;
        }
        let mut waiting = lock(&self.waiting);
        waiting.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(record));
        waiting.push(Arc::downgrade(record));
        drop(waiting);
        // The lock is held only by those who start or stop the thread.
        let Ok(mut thread) = self.thread.try_lock() else { return };
        if thread.as_ref().is_some_and(|thread| !thread.handle.is_finished()) {
            return;
        }
        let interrupt = Arc::new(Interrupt::default());
        let (background, pacing) = (self.clone(), Pacing::InBackground(interrupt.clone()));
        let builder = thread::Builder::new().name("halide-ze-tuner".into());
        let spawn = || builder.stack_size(COMPILER_STACK).spawn(move || background.work(&pacing));
        let handle = os::with_signals_blocked(spawn);
        *thread = handle.ok().map(|handle| Thread { handle, interrupt });
    }

    /// Breaks off the contest in progress, and waits until its memory and modules have been freed. That
    /// takes as long as a compile that has begun. Says whether there was one.
    pub fn stop(&self) -> bool {
        let mut thread = lock(&self.thread);
        let Some(Thread { handle, interrupt }) = thread.take() else { return false };
        let was_working = !handle.is_finished();
        interrupt.raise();
        // The application's log callback runs on that thread too, and may call anything.
        if handle.thread().id() != thread::current().id() {
            let _ = handle.join();
        }
        was_working
    }

    fn work(&self, pacing: &Pacing) {
        while pacing.check().is_ok() && self.workplace.may_wait() {
            let records: Vec<_> = lock(&self.waiting).iter().filter_map(Weak::upgrade).collect();
            let due = records.into_iter().filter_map(|it| Some((self.due_contest(&it)?, it)));
            let Some(((scope, time), record)) = due.max_by_key(|((_, time), _)| *time) else {
                return;
            };
            let _turn = lock(&self.turn);
            // A kernel that is due gets at least one form, however small its share.
            let share = time.div_duration_f64(self.total()).max(LEAST_SHARE);
            let outcome = self.order_sample(&record, &scope, pacing).and_then(|sample| {
                record.hold_contest(sample, scope.knowledge, &|_| share, &self.workplace, pacing)
            });
            record.state().end_contest(&scope);
            if let Err(error) = outcome {
                log::info!("the tuning of a kernel is put off: {error}");
            }
        }
    }

    /// Has the kernel's next launch in `scope` take a sample.
    fn order_sample(&self, record: &Record, scope: &Scope, pacing: &Pacing) -> Result<Sample> {
        let sizes = record.state().sizes_of_copies.clone();
        let spare = self.prepare_memory(&sizes, pacing)?;
        let (delivery, arrivals) = sync_channel(1);
        let mut state = record.state();
        state.order = Some(Order { scope: scope.clone(), spare, delivery });
        state.allowance.revoke();
        drop(state);
        let sample = receive(&arrivals, pacing);
        let unserved = record.state().order.take();
        drop(unserved);
        // A launch that has taken the order is about to deliver, and must not be left with the sample.
        drop(arrivals.recv());
        sample
    }

    fn prepare_memory(&self, sizes: &[u64], pacing: &Pacing) -> Result<Vec<Scratch>> {
        let context = self.workplace.scheduler.context();
        check_room(context.gpu, sizes.iter().sum())?;
        let spare = sizes.iter().map(|&bytes| Scratch::on_device(context, bytes));
        let spare = spare.collect::<Result<Vec<_>>>()?;
        let mut stream = TrialStream::new(context)?;
        let filled = spare.iter().try_for_each(|memory| stream.fill(memory, pacing));
        drop(stream);
        filled.map(|()| spare)
    }
}

fn receive(arrivals: &Receiver<Result<Sample>>, pacing: &Pacing) -> Result<Sample> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE_WITH_LAUNCH {
        pacing.sleep(POLL_INTERVAL)?;
        if let Ok(sample) = arrivals.try_recv() {
            return sample;
        }
    }
    fail!("it is no longer launched")
}
