//! Drops what one thread writes with `printf`, and passes on what every other thread writes.
//!
//! Redirecting the descriptor would lose the application's output too. glibc allows `stdout` to be
//! assigned, so it is replaced for a while by a stream that filters by thread.

use libc::FILE;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

/// glibc's `cookie_io_functions_t`.
#[repr(C)]
struct StreamFunctions {
    read: *const c_void,
    write: unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> isize,
    seek: *const c_void,
    close: *const c_void,
}

unsafe extern "C" {
    /// A `FILE *`, which has the layout of an atomic pointer.
    safe static stdout: AtomicPtr<FILE>;
    fn fopencookie(cookie: *mut c_void, mode: *const c_char, with: StreamFunctions) -> *mut FILE;
}

thread_local! {
    static MUTED: Cell<bool> = const { Cell::new(false) };
}

/// What `stdout` was.
static ORIGINAL: AtomicPtr<FILE> = AtomicPtr::new(null_mut());

/// Never closed, since another thread may have read `stdout` and not written yet.
static FILTER: LazyLock<AtomicPtr<FILE>> = LazyLock::new(|| {
    let none = std::ptr::null();
    let functions = StreamFunctions { read: none, write: pass_on, seek: none, close: none };
    // SAFETY: `pass_on` needs no cookie. The stream has no buffer, so that each write reaches
    // `pass_on` on the thread that made it.
    unsafe {
        let stream = fopencookie(null_mut(), c"w".as_ptr(), functions);
        if !stream.is_null() {
            libc::setvbuf(stream, null_mut(), libc::_IONBF as c_int, 0);
        }
        AtomicPtr::new(stream)
    }
});

unsafe extern "C" fn pass_on(_: *mut c_void, bytes: *const c_char, size: usize) -> isize {
    if MUTED.get() {
        return size as isize;
    }
    let original = ORIGINAL.load(SeqCst);
    // SAFETY: glibc passes `size` readable bytes, and `original` is the application's open stream.
    // It is flushed because the application's own `fflush(stdout)` cannot reach it now.
    unsafe {
        let written = libc::fwrite(bytes.cast(), 1, size, original);
        libc::fflush(original);
        written as isize
    }
}

/// The thread is muted until this is dropped. Only one may exist at a time.
pub struct Muted(());

pub fn mute_this_thread() -> Muted {
    let filter = FILTER.load(SeqCst);
    let current = stdout.load(SeqCst);
    if !filter.is_null() && current != filter {
        ORIGINAL.store(current, SeqCst);
        stdout.store(filter, SeqCst);
    }
    MUTED.set(true);
    Muted(())
}

impl Drop for Muted {
    fn drop(&mut self) {
        MUTED.set(false);
        let _ = stdout.compare_exchange(FILTER.load(SeqCst), ORIGINAL.load(SeqCst), SeqCst, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CStr;

    fn print(line: &CStr) {
        // SAFETY: `line` ends in a NUL.
        unsafe { libc::puts(line.as_ptr()) };
    }

    #[test]
    fn only_the_muted_threads_lines_are_dropped() {
        let mut written = [0u8; 64];
        // SAFETY: the stream is closed below, before its memory goes.
        let capture = unsafe { libc::fmemopen(written.as_mut_ptr().cast(), 64, c"w".as_ptr()) };
        let real = stdout.swap(capture, SeqCst);
        print(c"before");
        let muted = mute_this_thread();
        print(c"muted");
        std::thread::spawn(|| print(c"beside")).join().unwrap();
        drop(muted);
        print(c"after");
        assert_eq!(stdout.swap(real, SeqCst), capture);
        // SAFETY: nothing else holds the stream now.
        unsafe { libc::fclose(capture) };
        assert_eq!(CStr::from_bytes_until_nul(&written), Ok(c"before\nbeside\nafter\n"));
    }
}
