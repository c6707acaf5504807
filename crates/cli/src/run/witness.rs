//! Tells a signal that went to the whole process group from one that went to this process alone.
//!
//! The program has already received the first kind, and needs the second forwarded, but the kernel
//! reports both in the same way. So a third process in the group, the witness, records which
//! signals it receives.

use super::inherited;
use crate::signals::SignalSet;
use std::ffi::c_int;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// The witness's whole command line. It must not contain our name, or `pkill halide-ze` would look
/// like a signal to the group.
pub const NAME: &str = "signal-witness";
/// How long to wait for the witness, since a service manager signals a group's members one by one.
const GRACE: Duration = Duration::from_millis(20);

pub struct Witness {
    process: Child,
    socket: UnixStream,
}

impl Witness {
    /// Without a witness, every signal is passed on.
    pub fn start() -> Option<Witness> {
        let (socket, its_end) = UnixStream::pair().ok()?;
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(NAME)
            .stdin(OwnedFd::from(its_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let block_all = || {
            SignalSet::all().block();
            Ok(())
        };
        // SAFETY: the closure makes only a system call, which is safe between `fork` and `exec`.
        let process = unsafe { command.pre_exec(block_all) }.spawn().ok()?;
        Some(Witness { process, socket })
    }

    pub fn received(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        let asked = self.socket.write_all(&[signal as u8]);
        asked.and_then(|()| self.socket.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The witness's own `main`, which ends when the socket on its standard input does.
pub fn serve() -> std::io::Result<()> {
    let mut socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    inherited::close_descriptors_except(libc::STDIN_FILENO);
    loop {
        let mut question = [0];
        socket.read_exact(&mut question)?;
        let received = SignalSet::of(question[0].into()).take(Some(GRACE)).is_some();
        socket.write_all(&[received.into()])?;
    }
}
