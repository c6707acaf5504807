//! The commands that have been submitted to the fake, and which of them may run next.

use crate::ze::ListOrder;
use std::collections::{BTreeMap, HashSet};
use ze_sys::Handle;

/// The fake's one kernel, whose arguments are `src`, `dst` and `salt`. The order of two launches
/// matters, and so does whether `src` and `dst` are one memory.
pub fn mix(src: &[u8], dst: &mut [u8], salt: u32) {
    for (at, byte) in dst.iter_mut().enumerate() {
        *byte = mixed(src[(at + src.len() - 1) % src.len()], *byte, salt);
    }
}

fn mixed(src: u8, dst: u8, salt: u32) -> u8 {
    dst.wrapping_mul(5).wrapping_add(src).wrapping_add(salt as u8) ^ (dst >> 3)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Copy {
        src: usize,
        dst: usize,
        bytes: usize,
    },
    Mix {
        src: usize,
        dst: usize,
        bytes: usize,
        salt: u32,
    },
    /// Follows all earlier commands of its engine, and precedes all later ones.
    Barrier,
    /// Precedes all later commands of its engine.
    Wait(Handle),
    /// Follows the commands of its own list, and no others.
    EndOfList,
}

#[derive(Clone)]
pub struct QueuedAction {
    pub action: Action,
    pub list: Handle,
    /// An event or a fence, or null.
    pub signal: Handle,
    /// The allocations, the kernel and the events. Null stands for ordinary host memory.
    pub needs: Vec<Handle>,
}

impl QueuedAction {
    /// # Safety
    /// The memory that it names is valid.
    pub unsafe fn run(&self) {
        // SAFETY: the caller vouches for both sides. No reference is made, so they may overlap.
        unsafe {
            match self.action {
                Action::Copy { src, dst, bytes } => {
                    (dst as *mut u8).copy_from(src as *const u8, bytes)
                }
                Action::Mix { src, dst, bytes, salt } => (0..bytes).for_each(|at| {
                    let from = (src + (at + bytes - 1) % bytes) as *const u8;
                    let to = (dst + at) as *mut u8;
                    to.write(mixed(from.read(), to.read(), salt));
                }),
                Action::Barrier | Action::Wait(_) | Action::EndOfList => {}
            }
        }
    }
}

/// A command queue or an immediate list.
pub struct FakeQueue {
    pub order: ListOrder,
    pub pending: Vec<QueuedAction>,
}

#[derive(Default)]
pub struct Engines {
    /// By handle, and sorted so that a seed always gives the same run.
    pub all: BTreeMap<usize, FakeQueue>,
    /// Events and fences.
    pub signalled: HashSet<Handle>,
}

impl Engines {
    pub fn pending(&self) -> impl Iterator<Item = &QueuedAction> {
        self.all.values().flat_map(|engine| &engine.pending)
    }

    /// Takes out any one command that nothing holds back.
    pub fn take_ready(&mut self, dice: &mut fastrand::Rng) -> Option<QueuedAction> {
        let mut ready = Vec::new();
        for (&handle, engine) in &self.all {
            for (at, command) in engine.pending.iter().enumerate() {
                let earlier = &engine.pending[..at];
                let may_run = match command.action {
                    Action::Barrier => earlier.is_empty(),
                    Action::Wait(event) => self.signalled.contains(&event),
                    Action::EndOfList => earlier.iter().all(|other| other.list != command.list),
                    Action::Copy { .. } | Action::Mix { .. } => true,
                };
                ready.extend(may_run.then_some((handle, at)));
                if engine.order == ListOrder::InOrder
                    || matches!(command.action, Action::Barrier | Action::Wait(_))
                {
                    break;
                }
            }
        }
        let (handle, at) = dice.choice(ready)?;
        Some(self.all.get_mut(&handle)?.pending.remove(at))
    }
}
