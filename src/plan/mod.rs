//! Pure arithmetic and text: nothing here touches a driver, a lock or the application's memory.

pub mod copy;
pub mod join;
pub mod layout;
pub mod signature;
pub mod size_class;
pub mod vector_access;

#[cfg(test)]
mod tests;
