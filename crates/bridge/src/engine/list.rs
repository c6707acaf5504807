//! Command lists, immediate and regular.

use super::command::Command;
use super::queue::Engine;
use crate::cl::POISONED;
use crate::objects::device::QueueGroup;
use crate::result::Result;
use std::sync::{Mutex, MutexGuard};
use ze_sys::{Handle, Status};

pub enum Contents {
    Immediate(Engine),
    Recorded(Recording),
}

/// A regular list. Once closed it can be executed any number of times.
pub struct Recording {
    pub commands: Vec<Command>,
    pub is_closed: bool,
    /// Only a queue of this group may execute it.
    pub group: QueueGroup,
}

pub struct CommandList {
    pub context: Handle,
    contents: Mutex<Contents>,
}

impl CommandList {
    pub fn new(context: Handle, contents: Contents) -> CommandList {
        CommandList { context, contents: Mutex::new(contents) }
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().expect(POISONED)
    }

    pub fn append(&self, command: Command) -> Result {
        match &mut *self.contents() {
            Contents::Immediate(engine) => engine.submit(&command).and_then(|()| engine.flush()),
            Contents::Recorded(recording) if recording.is_closed => {
                Err(Status::ERROR_INVALID_ARGUMENT)
            }
            Contents::Recorded(recording) => {
                recording.commands.push(command);
                Ok(())
            }
        }
    }

    /// Submits a closed regular list.
    pub fn execute(&self, engine: &mut Engine) -> Result {
        match &*self.contents() {
            Contents::Recorded(list) if list.is_closed && list.group == engine.group => {
                list.commands.iter().try_for_each(|command| engine.submit(command))
            }
            _ => Err(Status::ERROR_INVALID_COMMAND_LIST_TYPE),
        }
    }
}
