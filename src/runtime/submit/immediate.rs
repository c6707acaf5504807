//! Submitting through an immediate list, on which each command starts as it is appended.

use super::command::Step;
use super::encode;
use crate::error::Result;
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use crate::ze::{Context, Engine, List, ListOrder, log_cleanup_error};
use std::sync::{Arc, Mutex};
use ze_sys::Handle;

/// Held for each append to any list, on a driver that cannot take two at once.
static ONE_APPEND_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A list that the application appends to as well.
#[derive(Clone, Copy)]
pub struct SharedList {
    pub handle: Handle,
    pub order: ListOrder,
}

/// What is last on an unordered list, which decides whether the next command needs a barrier.
#[derive(PartialEq)]
enum Tail {
    Barrier,
    OwnCommand,
    /// The application may have appended anything, and may do so after our commands too.
    Shared,
}

pub struct Immediate {
    list: List,
    order: ListOrder,
    tail: Tail,
    takes_turns: bool,
}

impl Immediate {
    pub fn create(context: &Arc<Context>, engine: Engine) -> Result<Immediate> {
        let order = match context.gpu.has_in_order_lists() {
            true => ListOrder::InOrder,
            false => ListOrder::Unordered,
        };
        let list = List::immediate(context, engine, order)?;
        STATS.lists_created.add(1);
        Ok(Immediate {
            list,
            order,
            tail: Tail::Barrier,
            takes_turns: context.gpu.races_for_shared_heaps(),
        })
    }

    pub fn adopt(context: &Arc<Context>, shared: SharedList) -> Immediate {
        let list = List::borrow(context, shared.handle);
        Immediate {
            list,
            order: shared.order,
            tail: Tail::Shared,
            takes_turns: context.gpu.races_for_shared_heaps(),
        }
    }

    pub fn is_in_order(&self) -> bool {
        self.order == ListOrder::InOrder
    }

    /// Lets the application append to the list from now on.
    pub fn share(&mut self) -> Result<SharedList> {
        if self.order == ListOrder::Unordered {
            encode::barrier(&mut self.list)?;
        }
        self.tail = Tail::Shared;
        Ok(SharedList { handle: self.list.handle(), order: self.order })
    }

    /// If this fails, the step has not been appended.
    pub fn append(&mut self, step: &Step) -> Result {
        let _turn = self.takes_turns.then(|| lock(&ONE_APPEND_AT_A_TIME));
        if self.order == ListOrder::InOrder {
            return encode::append(&mut self.list, step);
        }
        let is_barrier = encode::orders_later_commands(step);
        if self.tail != Tail::Barrier && !is_barrier {
            encode::barrier(&mut self.list)?;
        }
        encode::append(&mut self.list, step)?;
        if self.tail != Tail::Shared {
            self.tail = if is_barrier { Tail::Barrier } else { Tail::OwnCommand };
        } else if !is_barrier && let Err(error) = encode::barrier(&mut self.list) {
            log::warn!("the application's next command may overtake ours: {error}");
        }
        Ok(())
    }
}

impl Drop for Immediate {
    /// The commands have ended, but the device may still be reading the end of their list.
    fn drop(&mut self) {
        log_cleanup_error(self.list.settle());
    }
}
