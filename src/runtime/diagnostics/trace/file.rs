//! Writes the trace's file, in a host process that may close descriptors and has its own signal
//! handlers.

use crate::{os, output};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::Path;

/// A crash loses at most this much.
const BUFFER_BYTES: usize = 8 << 10;

/// Dropping it writes nothing, so a forked child can drop the one that it inherits.
pub struct TraceFile {
    /// Absent once the descriptor is no longer ours to close.
    file: Option<File>,
    identity: (u64, u64),
    pending: Vec<u8>,
}

impl TraceFile {
    /// Fails with `ResourceBusy`, and leaves the file as it is, if another trace has it.
    pub fn create(path: &Path) -> io::Result<TraceFile> {
        let opened = File::options().write(true).create(true).truncate(false).open(path)?;
        // If a standard descriptor is closed, `opened` may have taken its number. A duplicate is
        // numbered from 3.
        let file = opened.try_clone()?;
        drop(opened);
        if file.metadata()?.is_file() {
            if !output::claim(&file) {
                return Err(io::Error::new(
                    ErrorKind::ResourceBusy,
                    "another process or plug-in is tracing to it",
                ));
            }
            file.set_len(0)?;
        }
        let (identity, _) = os::describe_descriptor(file.as_raw_fd())?;
        Ok(TraceFile { file: Some(file), identity, pending: Vec::new() })
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        self.pending.extend_from_slice(text.as_bytes());
        if self.pending.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.forget_unless_ours();
        let file = self.file.as_ref();
        let file =
            file.ok_or_else(|| io::Error::other("the application has closed its descriptor"))?;
        output::write_quietly(file, &self.pending)?;
        self.pending.clear();
        Ok(())
    }

    /// Writes the rest, and leaves the file free for another trace.
    pub fn finish(mut self) -> io::Result<()> {
        let flushed = self.flush();
        self.file.iter().for_each(output::end_claim);
        flushed
    }

    /// Forgets the descriptor if it now refers to another file, as it may after a daemon has closed
    /// all descriptors.
    fn forget_unless_ours(&mut self) {
        let is_foreign = |file: &mut File| {
            !os::describe_descriptor(file.as_raw_fd()).is_ok_and(|(now, _)| now == self.identity)
        };
        std::mem::forget(self.file.take_if(is_foreign));
    }
}

impl Drop for TraceFile {
    fn drop(&mut self) {
        self.forget_unless_ours();
    }
}
