//! Writes diagnostics without ever raising a signal in the application.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

/// What a failed write raises, by the error that it returns. Both end a process by default.
const SIGNALS: [(i32, i32); 2] = [(libc::EPIPE, libc::SIGPIPE), (libc::EFBIG, libc::SIGXFSZ)];

/// Writes all of `bytes`. A closed pipe or a file at its size limit gives an error and no signal.
///
/// It takes no lock, and leaves the application's handlers, mask and pending signals as they were.
pub fn write_quietly(file: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    let blocked = BlockedSignals::new();
    while !bytes.is_empty() {
        // SAFETY: the slice is readable for its length.
        let written =
            unsafe { libc::write(file.as_fd().as_raw_fd(), bytes.as_ptr().cast(), bytes.len()) };
        match written {
            1.. => bytes = &bytes[written as usize..],
            0 => return Err(io::ErrorKind::WriteZero.into()),
            _ => {
                let error = io::Error::last_os_error();
                if error.kind() != io::ErrorKind::Interrupted {
                    blocked.discard_signal_of(&error);
                    return Err(error);
                }
            }
        }
    }
    Ok(())
}

/// Text that cannot be written is dropped.
pub fn to_standard_error(text: &str) {
    let _ = write_quietly(io::stderr(), text.as_bytes());
}

/// Marks a file as taken, and says whether nobody else had done so: no other process, and no other
/// copy of this library in this one. A file system without locks lets everybody have it.
pub fn claim(file: impl AsFd) -> bool {
    // SAFETY: touches no memory.
    let failed =
        unsafe { libc::flock(file.as_fd().as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0;
    !(failed && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock)
}

/// Ends a [`claim`]. Closing the file would not, for as long as a forked child has it open.
pub fn end_claim(file: impl AsFd) {
    // SAFETY: touches no memory.
    unsafe { libc::flock(file.as_fd().as_raw_fd(), libc::LOCK_UN) };
}

fn signal_set(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: a set is plain integers, and `sigemptyset` initialises it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&raw mut set);
        for &signal in signals {
            libc::sigaddset(&raw mut set, signal);
        }
        set
    }
}

/// Holds [`SIGNALS`] back from this thread, to which the kernel sends them.
struct BlockedSignals {
    previous_mask: libc::sigset_t,
    already_pending: libc::sigset_t,
}

impl BlockedSignals {
    fn new() -> BlockedSignals {
        let signals = signal_set(&SIGNALS.map(|(_, signal)| signal));
        let mut previous_mask = signal_set(&[]);
        let mut already_pending = signal_set(&[]);
        // SAFETY: all three sets are valid.
        unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals, &raw mut previous_mask);
            libc::sigpending(&raw mut already_pending);
        }
        BlockedSignals { previous_mask, already_pending }
    }

    /// One that was pending before the write is the application's own, and ours has merged with it.
    fn discard_signal_of(&self, error: &io::Error) {
        let raised = SIGNALS.iter().find(|(code, _)| error.raw_os_error() == Some(*code));
        let Some(&(_, signal)) = raised else { return };
        let no_time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the sets and the time are valid, and the signal's details may be left unread.
        unsafe {
            if libc::sigismember(&self.already_pending, signal) == 0 {
                libc::sigtimedwait(&signal_set(&[signal]), std::ptr::null_mut(), &no_time);
            }
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.previous_mask, std::ptr::null_mut())
        };
    }
}
