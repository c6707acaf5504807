//! The compiler through its public interface. These tests need no device; those in `tests-c` use one.

mod coverage;
mod fitting;
mod golden;
mod interpreter;
mod limits;
mod modules;
mod optimiser;
mod properties;
mod rehearsals;
mod signatures;
mod support;
