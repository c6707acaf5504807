//! Tells this library's two device interfaces from those of other runtimes.

use crate::abi::{Interface, halide_device_interface_t};
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Plain,
    Texture,
}

/// The interface for each kind of storage.
pub struct Tables {
    pub plain: halide_device_interface_t,
    pub texture: halide_device_interface_t,
}

/// Empty until the program first asks for an interface, and until then no buffer can have ours.
static TABLES: OnceLock<Tables> = OnceLock::new();

/// One of this library's device interfaces.
#[derive(Clone, Copy)]
pub struct OwnInterface {
    pub storage: Storage,
    table: &'static halide_device_interface_t,
}

impl OwnInterface {
    /// Calls `build` the first time only.
    pub fn new(storage: Storage, build: fn() -> Tables) -> OwnInterface {
        let tables = TABLES.get_or_init(build);
        let table = match storage {
            Storage::Plain => &tables.plain,
            Storage::Texture => &tables.texture,
        };
        OwnInterface { storage, table }
    }

    /// Which of our interfaces this is, if any.
    pub fn of(interface: Interface) -> Option<OwnInterface> {
        let table = interface?;
        let tables = TABLES.get()?;
        let storage = match table {
            _ if std::ptr::eq(table, &tables.plain) => Storage::Plain,
            _ if std::ptr::eq(table, &tables.texture) => Storage::Texture,
            _ => return None,
        };
        Some(OwnInterface { storage, table })
    }

    pub fn is(self, interface: Interface) -> bool {
        interface.is_some_and(|table| std::ptr::eq(table, self.table))
    }

    pub fn table(self) -> Interface {
        Some(self.table)
    }
}

/// Whether this is the interface of another runtime.
pub fn is_foreign(interface: Interface) -> bool {
    interface.is_some() && OwnInterface::of(interface).is_none()
}

/// Whether anything has asked for one of our interfaces yet.
pub fn is_in_use() -> bool {
    TABLES.get().is_some()
}
