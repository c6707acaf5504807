//! Signals, as the C library offers them. All of this may be called between `fork` and `exec`.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    fn empty() -> SignalSet {
        // SAFETY: a set is plain integers, and all zeros is the empty one.
        SignalSet(unsafe { std::mem::zeroed() })
    }

    pub fn all() -> SignalSet {
        let mut set = SignalSet::empty();
        // SAFETY: the set is valid.
        unsafe { libc::sigfillset(&raw mut set.0) };
        set
    }

    pub fn of(signal: c_int) -> SignalSet {
        let mut set = SignalSet::empty();
        // SAFETY: the set is valid, and an unknown signal is refused.
        unsafe { libc::sigaddset(&raw mut set.0, signal) };
        set
    }

    fn change_mask(self, how: c_int) -> SignalSet {
        let mut previous = SignalSet::empty();
        // SAFETY: both sets are valid.
        unsafe { libc::sigprocmask(how, &self.0, &raw mut previous.0) };
        previous
    }

    /// Returns the previous mask.
    pub fn block(self) -> SignalSet {
        self.change_mask(libc::SIG_BLOCK)
    }

    pub fn make_the_mask(self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    /// Waits for one of these signals, which are blocked. A stop also ends the wait.
    pub fn take(self, limit: Option<Duration>) -> Option<c_int> {
        let limit = limit.map(|limit| libc::timespec {
            tv_sec: limit.as_secs() as libc::time_t,
            tv_nsec: limit.subsec_nanos().into(),
        });
        let limit = limit.as_ref().map_or(null(), std::ptr::from_ref);
        // SAFETY: the set is valid, and the limit is null or valid.
        let signal = unsafe { libc::sigtimedwait(&self.0, null_mut(), limit) };
        (signal > 0).then_some(signal)
    }
}

/// Lets Ctrl-C and `kill` end this process again, but not by a signal that has already come.
pub fn allow_interruption() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        SignalSet::of(signal).take(Some(Duration::ZERO));
        SignalSet::of(signal).change_mask(libc::SIG_UNBLOCK);
    }
}

pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: an action is plain integers, and this only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn ignore(signal: c_int) {
    // SAFETY: installs no handler.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

pub fn set_default(signal: c_int) {
    // SAFETY: installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Sends a signal to a child that has not been waited for, so its process id cannot have been
/// reused.
pub fn send(child: u32, signal: c_int) {
    // SAFETY: touches no memory.
    unsafe { libc::kill(child as libc::pid_t, signal) };
}

pub fn is_in_our_group(process: u32) -> bool {
    // SAFETY: touches no memory.
    unsafe { libc::getpgid(process as libc::pid_t) == libc::getpgrp() }
}

/// Lets one signal have its usual effect on this process.
pub fn raise_unblocked(signal: c_int) {
    // SAFETY: touches no memory.
    unsafe { libc::raise(signal) };
    SignalSet::of(signal).change_mask(libc::SIG_UNBLOCK).make_the_mask();
}

/// Ends this process as a child has ended, without a core file of its own.
pub fn die_of(signal: c_int) {
    // SAFETY: touches no memory.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
    set_default(signal);
    raise_unblocked(signal);
}

/// Makes this new child of `parent` die with it, even if the parent has died already.
pub fn die_with_parent(parent: u32) {
    // SAFETY: touches no memory.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    if std::os::unix::process::parent_id() != parent {
        raise_unblocked(libc::SIGKILL);
    }
}
