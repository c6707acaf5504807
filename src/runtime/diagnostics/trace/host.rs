//! What the application's threads do, each on its own track.

use super::label::name_of;
use super::session::{Track, emit, is_on, microseconds};
use crate::digest;
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::plan::copy::route::Direction;
use serde_json::json;

pub(super) fn track() -> u64 {
    thread_local! {
        static TRACK: Track = Track::default();
    }
    TRACK.with(|track| track.id(|| "host thread".into()))
}

/// Runs `work`, and shows how long it took.
pub fn on_host<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    if !is_on() {
        return work();
    }
    let start = microseconds();
    let outcome = work();
    let duration = microseconds() - start;
    emit(
        track(),
        start,
        json!({"ph": "X", "cat": name, "name": name, "ts": start, "dur": duration}),
    );
    outcome
}

/// Notes an upload or a download as the application has asked for it, whatever commands it takes.
pub fn transfer(direction: Direction, host: HostMemory, plan: &Plan, is_pinned: bool) {
    if !is_on() {
        return;
    }
    let now = microseconds();
    let mut args = json!({"host": format!("{:#x}", host.address()), "bytes": plan.bytes(), "pinned": is_pinned});
    if direction == Direction::Upload {
        // JSON's numbers are exact up to 53 bits.
        args["digest"] = (digest::of(plan, host) >> 11).into();
    }
    let name = name_of(direction);
    emit(
        track(),
        now,
        json!({"ph": "i", "cat": "transfer", "name": name, "ts": now, "args": args}),
    );
}
