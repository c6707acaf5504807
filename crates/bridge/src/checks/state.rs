//! What the layer knows of each list, queue, kernel, event and fence.

use super::call::Call;
use super::driver::{Parameter, QueueTraits, wrapped};
use super::objects::{self, Allocation, Kind, Object};
use super::order::{self, Clock, Timeline};
use super::quirks::Quirks;
use super::report::{lock, violation};
use super::work::{Address, Argument, Command, ImageShape, ModuleFlags, Resource, Work};
use crate::result::Result;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use ze_sys::*;

/// Counts the injected faults, each of which may make a thread give up halfway through its calls.
pub static FAULTS_SO_FAR: AtomicUsize = AtomicUsize::new(0);

/// The thread that is using a list, or is between setting a kernel's arguments and appending it.
#[derive(Default)]
pub struct User(Mutex<Option<Claim>>);

struct Claim {
    thread: libc::pthread_t,
    faults_before: usize,
}

impl User {
    pub fn claim(&self, what: &str) -> Result {
        // SAFETY: always callable.
        let thread = unsafe { libc::pthread_self() };
        let faults_before = FAULTS_SO_FAR.load(SeqCst);
        let mut claim = lock(&self.0);
        if claim.as_ref().is_some_and(|it| it.thread != thread && it.faults_before == faults_before)
        {
            return violation(format_args!("two threads use one {what}"));
        }
        *claim = Some(Claim { thread, faults_before });
        Ok(())
    }

    pub fn release(&self) {
        *lock(&self.0) = None;
    }
}

/// An event or a fence.
#[derive(Default)]
pub struct Signal {
    /// What it proves complete, once the host or a submitted command is to signal it.
    pub proves: Mutex<Option<Clock>>,
    /// It is a fence that the driver has been given since its last reset.
    pub is_submitted: AtomicBool,
}

/// An immediate list, or a command queue.
pub struct Stream {
    engine: QueueTraits,
    is_in_order: bool,
    pub timeline: Timeline,
    quirks: Quirks,
}

impl Stream {
    fn new(engine: QueueTraits, is_in_order: bool) -> Mutex<Stream> {
        let quirks = Quirks::new(engine);
        Mutex::new(Stream { engine, is_in_order, timeline: Timeline::new(), quirks })
    }

    pub fn submit(&mut self, command: &Command) -> Result {
        let touches = command.touches(&self.engine)?;
        for wait in &command.waits {
            if let Some(clock) = &*lock(&wait.details::<Signal>().proves) {
                self.timeline.learn(clock);
            }
        }
        let signal = command.signal.as_ref().map(|event| &event.details::<Signal>().proves);
        // On a GPU, a wait for an event that is still signalled from before ends at once.
        if signal.is_some_and(|proves| lock(proves).is_some()) {
            return violation(format_args!("an event was signalled again with no reset"));
        }
        self.quirks.check(&command.work)?;
        if self.is_in_order {
            self.quirks.check_in_order(command)?;
        }
        if self.is_in_order || matches!(command.work, Work::Barrier) {
            self.timeline.order_after_all();
        }
        let proved = self.timeline.admit(touches)?;
        if matches!(command.work, Work::Barrier | Work::Wait) {
            self.timeline.learn(&proved);
        }
        signal.into_iter().for_each(|proves| *lock(proves) = Some(proved.clone()));
        Ok(())
    }

    pub fn execute(&mut self, list: &Object) -> Result {
        let Contents::Recorded(recording) = &list.details::<List>().contents else {
            return Err(Status::ERROR_INVALID_COMMAND_LIST_TYPE);
        };
        order::check_unused(&Resource::Object(list.serial), "a command list was executed again")?;
        let mut recording = lock(recording);
        self.quirks.begin_list(recording.executions);
        recording.executions += 1;
        for (at, command) in recording.commands.iter().enumerate() {
            // The flag orders a list's own commands, and says nothing of the list before it.
            if recording.is_in_order && at > 0 {
                self.timeline.order_after_all();
            }
            self.submit(command)?;
        }
        self.timeline.end_submission(Some(list)).map(drop)
    }
}

pub struct Recording {
    pub commands: Vec<Command>,
    is_in_order: bool,
    /// Since its last reset.
    pub executions: u64,
}

pub enum Contents {
    Immediate(Mutex<Stream>),
    Recorded(Mutex<Recording>),
}

pub struct List {
    pub engine: QueueTraits,
    pub user: User,
    pub contents: Contents,
}

pub struct Kernel {
    pub module: Arc<Object>,
    pub user: User,
    parameters: Option<Vec<Parameter>>,
    pub arguments: Mutex<BTreeMap<u32, Argument>>,
}

impl Kernel {
    /// `word` is the value, if that has the size of an address.
    pub fn set(&self, index: u32, word: Option<usize>) -> Result {
        let parameter = match (&self.parameters, word) {
            (Some(known), _) => known.get(index as usize).copied().unwrap_or(Parameter::Value),
            // Taking each for a read leaves out the order between kernels, and reports nothing falsely.
            (None, Some(word)) if Allocation::at(word).is_some() => {
                Parameter::Memory { writes: false }
            }
            (None, Some(word)) if objects::find(Kind::Image, Handle(word)).is_some() => {
                Parameter::Image { writes: false }
            }
            (None, _) => Parameter::Value,
        };
        let argument = match (parameter, word) {
            (Parameter::Memory { writes }, Some(word)) => {
                Argument::Memory { address: Address::new(word), writes }
            }
            (Parameter::Image { .. }, Some(word)) if self.parameters.is_none() => {
                Argument::ImageOfUnknownUse(objects::live(Kind::Image, Handle(word))?)
            }
            (Parameter::Image { writes }, Some(word)) => {
                Argument::Image { image: objects::live(Kind::Image, Handle(word))?, writes }
            }
            _ => Argument::Value,
        };
        lock(&self.arguments).insert(index, argument);
        Ok(())
    }
}

struct Context {
    driver: Handle,
}

fn engine(context: Handle, device: Handle, group: u32) -> Result<QueueTraits> {
    let driver = objects::live(Kind::Context, context)?.details::<Context>().driver;
    Ok(QueueTraits::describe(driver, context, device, group))
}

/// Attaches the details of an object that `call` has just created.
pub fn describe(object: &Object, call: &Call) -> Result {
    let list = |engine, contents| List { engine, user: User::default(), contents };
    match *call {
        Call::zeContextCreate { driver, .. } => object.describe(Context { driver }),
        Call::zeCommandQueueCreate { context, device, desc, .. } => {
            // The in-order flag is for immediate lists alone.
            object.describe(Stream::new(engine(context, device, desc.get()?.ordinal)?, false));
        }
        Call::zeCommandListCreateImmediate { context, device, desc, .. } => {
            let engine = engine(context, device, desc.get()?.ordinal)?;
            let is_asked = desc.get()?.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
            let stream = Stream::new(engine, is_asked && engine.has_in_order_lists);
            object.describe(list(engine, Contents::Immediate(stream)));
        }
        Call::zeCommandListCreate { context, device, desc, .. } => {
            let engine = engine(context, device, desc.get()?.commandQueueGroupOrdinal)?;
            let is_asked = desc.get()?.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0;
            let is_in_order = is_asked && engine.has_in_order_lists;
            let recording = Recording { commands: Vec::new(), is_in_order, executions: 0 };
            object.describe(list(engine, Contents::Recorded(Mutex::new(recording))));
        }
        Call::zeFenceCreate { .. } | Call::zeEventCreate { .. } => {
            object.describe(Signal::default());
        }
        Call::zeImageCreate { desc, .. } => {
            let desc = desc.get()?;
            let extent = [desc.width as usize, desc.height as usize, desc.depth as usize];
            // The one-channel layouts of 8, 16 and 32 bits are numbered 0, 1 and 2.
            let pixel_bytes = 1 << desc.format.layout;
            object.describe(ImageShape { extent: extent.map(|side| side.max(1)), pixel_bytes });
        }
        Call::zeModuleCreate { desc, .. } => {
            let flags = desc.member(|desc| desc.pBuildFlags)?;
            let reaches_beyond_4_gib = flags.text().to_string_lossy().contains(LARGE_BUFFER_FLAG);
            object.describe(ModuleFlags { reaches_beyond_4_gib });
        }
        Call::zeKernelCreate { module, .. } => object.describe(Kernel {
            module: objects::live(Kind::Module, module)?,
            user: User::default(),
            parameters: (wrapped().parameters)(object.handle),
            arguments: Mutex::default(),
        }),
        _ => {}
    }
    Ok(())
}
