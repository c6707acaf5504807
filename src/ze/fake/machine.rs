//! One fake device's objects, and the rules for their use.

use super::engines::{Action, Engines, FakeQueue, QueuedAction};
use super::heap::{Heap, Location};
use crate::lock;
use crate::ze::ListOrder;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use ze_sys::{Handle, Status};

/// The device's memory. Host allocations do not count against it.
pub const MEMORY: u64 = 1 << 20;

/// A handle is its machine's number, and then the object's.
const OBJECT_BITS: u32 = 32;

static MACHINES: Mutex<Vec<&'static Mutex<Machine>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Context,
    Queue,
    List,
    Fence,
    EventPool,
    Event,
    Module,
    Kernel,
    Memory,
}

/// When commands run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunPolicy {
    /// Commands run only during a wait.
    Lazy,
    /// Besides that, one command runs after each call with this probability.
    Chance(f64),
    /// No command runs, and waits block until another thread changes the policy.
    Paused,
}

pub enum Refusal {
    Status(Status),
    Misuse(String),
}

pub type FakeResult<T = ()> = Result<T, Refusal>;

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> FakeResult {
    if holds { Ok(()) } else { Err(Refusal::Misuse(otherwise())) }
}

struct Object {
    kind: Kind,
    parent: Handle,
}

#[derive(Default)]
struct RegularList {
    commands: Vec<QueuedAction>,
    is_closed: bool,
}

/// The arguments that have been set on the fake's kernel.
#[derive(Clone, Copy, Default)]
pub struct KernelInputs {
    pub src: usize,
    pub dst: usize,
    pub salt: u32,
}

pub struct Machine {
    pub policy: RunPolicy,
    pub share_failing: f64,
    pub pins_ordinary_memory: bool,
    pub dice: fastrand::Rng,
    pub calls: HashMap<&'static str, usize>,
    pub stalls: usize,
    pub misuse: Vec<String>,
    pub heap: Heap,
    pub engines: Engines,
    pub arguments: HashMap<Handle, KernelInputs>,
    objects: HashMap<Handle, Object>,
    regular_lists: HashMap<Handle, RegularList>,
    newest: Handle,
}

/// Returns the handle of the new machine's driver and device.
pub fn start(policy: RunPolicy, seed: u64) -> Handle {
    let mut machines = lock(&MACHINES);
    let handle = Handle(machines.len() << OBJECT_BITS | 1);
    machines.push(Box::leak(Box::new(Mutex::new(Machine {
        policy,
        share_failing: 0.0,
        pins_ordinary_memory: true,
        dice: fastrand::Rng::with_seed(seed),
        calls: HashMap::new(),
        stalls: 0,
        misuse: Vec::new(),
        heap: Heap::default(),
        engines: Engines::default(),
        arguments: HashMap::new(),
        objects: HashMap::new(),
        regular_lists: HashMap::new(),
        newest: handle,
    }))));
    handle
}

pub fn of(handle: Handle) -> MutexGuard<'static, Machine> {
    let machine = lock(&MACHINES)[handle.0 >> OBJECT_BITS];
    lock(machine)
}

impl Machine {
    pub fn live(&self) -> impl Iterator<Item = Kind> {
        self.objects.values().map(|object| object.kind)
    }

    pub fn dangling_commands(&self) -> usize {
        let recorded = self.regular_lists.values().flat_map(|list| &list.commands);
        recorded.filter(|command| !command.needs.iter().all(|&one| self.is_live(one))).count()
    }

    fn is_live(&self, handle: Handle) -> bool {
        self.objects.contains_key(&handle)
    }

    fn check_needs(&self, command: &QueuedAction) -> FakeResult {
        let is_there = |&one: &Handle| one == Handle::NULL || self.is_live(one);
        require(command.needs.iter().all(is_there), || "a command names a dead object".into())
    }

    fn check_idle(&self, handle: Handle) -> FakeResult {
        require(self.is_live(handle), || "the object is dead".into())?;
        let uses =
            |command: &QueuedAction| command.list == handle || command.needs.contains(&handle);
        let is_used = self.engines.pending().any(uses);
        require(!is_used, || format!("the {:?} is in flight", self.objects[&handle].kind))
    }

    fn take_memory(&mut self) -> FakeResult {
        if self.dice.f64() < self.share_failing {
            return Err(Refusal::Status(Status::ERROR_OUT_OF_HOST_MEMORY));
        }
        Ok(())
    }

    pub fn create(&mut self, kind: Kind, parent: Handle) -> FakeResult<Handle> {
        require(kind == Kind::Context || self.is_live(parent), || "its parent is dead".into())?;
        self.take_memory()?;
        self.newest.0 += 1;
        self.objects.insert(self.newest, Object { kind, parent });
        Ok(self.newest)
    }

    pub fn create_engine(
        &mut self,
        kind: Kind,
        context: Handle,
        order: ListOrder,
    ) -> FakeResult<Handle> {
        let handle = self.create(kind, context)?;
        self.engines.all.insert(handle.0, FakeQueue { order, pending: Vec::new() });
        Ok(handle)
    }

    pub fn create_regular_list(&mut self, context: Handle) -> FakeResult<Handle> {
        let handle = self.create(Kind::List, context)?;
        self.regular_lists.insert(handle, RegularList::default());
        Ok(handle)
    }

    pub fn destroy(&mut self, handle: Handle) -> FakeResult {
        let was_idle = self.check_idle(handle);
        self.objects.remove(&handle);
        self.regular_lists.remove(&handle);
        self.engines.all.remove(&handle.0);
        let child = self.objects.values().find(|object| object.parent == handle);
        let kind = child.map(|child| child.kind);
        was_idle.and(require(kind.is_none(), || format!("it still has a child: {kind:?}")))
    }

    pub fn allocate(
        &mut self,
        context: Handle,
        size: usize,
        location: Location,
    ) -> FakeResult<usize> {
        if location == Location::Device && self.heap.device_bytes() + size as u64 > MEMORY {
            return Err(Refusal::Status(Status::ERROR_OUT_OF_DEVICE_MEMORY));
        }
        let allocation = self.create(Kind::Memory, context)?;
        Ok(self.heap.allocate(allocation, size, location))
    }

    pub fn free(&mut self, address: usize) -> FakeResult {
        self.heap.free(address);
        self.destroy(self.heap.holding(address, 1).unwrap_or(Handle::NULL))
    }

    /// Resets an event, a fence or a regular list.
    pub fn reset(&mut self, handle: Handle) -> FakeResult {
        self.check_idle(handle)?;
        self.engines.signalled.remove(&handle);
        self.regular_lists.entry(handle).and_modify(|list| *list = RegularList::default());
        Ok(())
    }

    fn regular_list(&mut self, list: Handle) -> FakeResult<&mut RegularList> {
        let found = self.regular_lists.get_mut(&list);
        found.ok_or_else(|| Refusal::Misuse("it is no live regular list".into()))
    }

    pub fn close(&mut self, list: Handle) -> FakeResult {
        self.take_memory()?;
        self.regular_list(list)?.is_closed = true;
        Ok(())
    }

    pub fn append(
        &mut self,
        list: Handle,
        action: Action,
        signal: Handle,
        mut needs: Vec<Handle>,
    ) -> FakeResult {
        self.take_memory()?;
        needs.extend(Some(signal).filter(|&signal| signal != Handle::NULL));
        let command = QueuedAction { action, list, signal, needs };
        self.check_needs(&command)?;
        if let Some(immediate) = self.engines.all.get_mut(&list.0) {
            immediate.pending.push(command);
            return Ok(());
        }
        let list = self.regular_list(list)?;
        require(!list.is_closed, || "the list is closed".into())?;
        list.commands.push(command);
        Ok(())
    }

    pub fn launch(
        &mut self,
        list: Handle,
        kernel: Handle,
        bytes: usize,
        signal: Handle,
    ) -> FakeResult {
        let KernelInputs { src, dst, salt } =
            self.arguments.get(&kernel).copied().unwrap_or_default();
        let mut needs = vec![kernel];
        needs.extend([src, dst].iter().filter_map(|&address| self.heap.holding(address, bytes)));
        require(needs.len() == 3, || "an argument is not the driver's memory".into())?;
        self.append(list, Action::Mix { src, dst, bytes, salt }, signal, needs)
    }

    pub fn execute(&mut self, queue: Handle, list: Handle, fence: Handle) -> FakeResult {
        self.take_memory()?;
        self.check_idle(list)?;
        self.check_idle(fence)?;
        require(!self.engines.signalled.contains(&fence), || "the fence is signalled".into())?;
        require(self.objects[&fence].parent == queue, || "the fence is another queue's".into())?;
        let recorded = self.regular_list(list)?;
        require(recorded.is_closed, || "the list is open".into())?;
        let mut commands = recorded.commands.clone();
        commands.iter().try_for_each(|command| self.check_needs(command))?;
        let needs = vec![fence, queue];
        commands.push(QueuedAction { action: Action::EndOfList, list, signal: fence, needs });
        self.engines.all.entry(queue.0).and_modify(|queue| queue.pending.extend(commands));
        Ok(())
    }

    /// Runs one command. Says whether any could run.
    pub fn step(&mut self) -> bool {
        let Some(command) = self.engines.take_ready(&mut self.dice) else { return false };
        // SAFETY: the heap keeps even freed memory, and a test keeps its own until it has waited.
        unsafe { command.run() };
        if command.signal != Handle::NULL && !self.engines.signalled.insert(command.signal) {
            self.misuse.push("an event is signalled again with no reset".into());
        }
        true
    }

    /// Waits for an event, a fence or an immediate list. A poll makes nothing run.
    pub fn wait(&mut self, handle: Handle, timeout: u64) -> FakeResult {
        require(self.is_live(handle), || "the object is dead".into())?;
        let is_reached = |engines: &Engines| match engines.all.get(&handle.0) {
            Some(immediate) => immediate.pending.is_empty(),
            None => engines.signalled.contains(&handle),
        };
        while !is_reached(&self.engines) {
            if timeout == 0 || self.policy == RunPolicy::Paused {
                self.stalls += usize::from(timeout > 0);
                return Err(Refusal::Status(Status::NOT_READY));
            }
            require(self.step(), || "the wait would never end".into())?;
        }
        Ok(())
    }
}
