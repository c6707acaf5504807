//! The few things that the library asks of the C library.

use std::cell::OnceCell;
use std::ffi::{CStr, OsStr, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

/// Whether the process runs with more privilege than the user who set its environment.
pub fn is_privileged() -> bool {
    // SAFETY: always callable.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub fn user_id() -> u32 {
    // SAFETY: always callable.
    unsafe { libc::geteuid() }
}

pub fn thread_id() -> usize {
    // SAFETY: always callable.
    unsafe { libc::pthread_self() as usize }
}

/// The number under which `/proc` lists this thread. The main thread's is that of the process.
pub fn linux_thread_id() -> u32 {
    // SAFETY: always callable.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn is_main_thread() -> bool {
    linux_thread_id() == std::process::id()
}

/// Whether a thread of this process is waiting, with no time limit, for a lock, a condition or a join.
pub fn sleeps_until_woken(linux_thread_id: u32) -> bool {
    let call = std::fs::read_to_string(format!("/proc/self/task/{linux_thread_id}/syscall"));
    let call = call.unwrap_or_default();
    matches!(
        call.split(' ').collect::<Vec<_>>()[..],
        [number, _word, _operation, _value, "0x0", ..] if number.parse() == Ok(libc::SYS_futex)
    )
}

pub fn stack_of_this_thread() -> Option<Range<usize>> {
    thread_local! {
        /// For the main thread, the C library has to read all of `/proc/self/maps`.
        static STACK: OnceCell<Option<Range<usize>>> = const { OnceCell::new() };
    }
    // SAFETY: the attributes are read only once they have been filled in, and are then destroyed.
    let ask = || unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &raw mut attributes) != 0 {
            return None;
        }
        let (mut start, mut size) = (std::ptr::null_mut(), 0);
        libc::pthread_attr_getstack(&raw const attributes, &raw mut start, &raw mut size);
        libc::pthread_attr_destroy(&raw mut attributes);
        Some(start as usize..start as usize + size)
    };
    STACK.with(|stack| stack.get_or_init(ask).clone())
}

/// A copy of this process's memory, or nothing if any of it is not mapped for reading.
pub fn read_own_memory(addresses: Range<usize>) -> Option<Vec<u8>> {
    let mut bytes = vec![0u8; addresses.len()];
    let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let from = libc::iovec { iov_base: addresses.start as *mut c_void, iov_len: bytes.len() };
    // SAFETY: `to` is writable, and the kernel checks `from`.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
    (usize::try_from(read) == Ok(bytes.len())).then_some(bytes)
}

pub fn page_size() -> usize {
    // SAFETY: always callable.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The identity and the size of what a descriptor refers to.
pub fn describe_descriptor(fd: i32) -> std::io::Result<((u64, u64), u64)> {
    // SAFETY: `stat` is plain integers, and `fstat` accepts any number as a descriptor.
    let (failed, stat) = unsafe {
        let mut stat: libc::stat = std::mem::zeroed();
        (libc::fstat(fd, &raw mut stat) != 0, stat)
    };
    if failed {
        return Err(std::io::Error::last_os_error());
    }
    Ok(((stat.st_dev, stat.st_ino), stat.st_size as u64))
}

/// Runs `borrower` with a duplicate of `fd`, which it may or may not close.
pub fn lend_duplicate<T>(fd: i32, borrower: impl FnOnce(i32) -> T) -> std::io::Result<T> {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = crate::lock(&ONE_AT_A_TIME);
    let original = describe_descriptor(fd)?;
    // Once closed, a high number is the last that another thread's new descriptor would get. The
    // process's limit may rule the highest out.
    // SAFETY: `fcntl` accepts any number as a descriptor.
    let duplicate_from = |lowest: i32| unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, lowest) };
    let duplicate = [900, 240, 60, 3].into_iter().map(duplicate_from).find(|&made| made >= 0);
    let duplicate = duplicate.ok_or_else(std::io::Error::last_os_error)?;
    let outcome = borrower(duplicate);
    if describe_descriptor(duplicate).is_ok_and(|still| still == original) {
        // SAFETY: it is still the duplicate made above.
        unsafe { libc::close(duplicate) };
    }
    Ok(outcome)
}

/// The load address and the file of the executable or library that holds `address`.
pub fn module_of(address: usize) -> Option<(usize, PathBuf)> {
    // SAFETY: `dladdr` accepts any address; on success the name is a string that the loader owns.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &raw mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        let name = OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes());
        Some((info.dli_fbase as usize, name.into()))
    }
}

/// [`module_of`] this code.
pub fn own_module() -> Option<(usize, PathBuf)> {
    module_of(own_module as fn() -> _ as usize)
}

/// A thread that `spawn` starts inherits the mask, and so never takes a signal that is meant for the
/// process. Its own faults still reach the application's handlers.
pub fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: a set of signals is plain integers, and each call gets valid ones.
    unsafe {
        let [mut blocked, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&raw mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&raw mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &raw mut before);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned
    }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library also runs the handler, and then forgets it, if this code is unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn in_forked_child(handler: unsafe extern "C" fn()) {
    // SAFETY: the C library forgets the handler if this code is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// The soft limit, if there is one.
pub fn resource_limit(resource: libc::__rlimit_resource_t) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(resource, &raw mut limit) };
    Some(limit.rlim_cur).filter(|&soft| soft != libc::RLIM_INFINITY)
}
