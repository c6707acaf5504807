//! The compiler through its public interface. These tests read text; those in `tests-c` run it.

mod fitting;
mod golden;
mod limits;
mod modules;
mod optimiser;
mod properties;
mod rehearsals;
mod signatures;
mod support;
