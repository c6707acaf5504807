//! A panic stops at the boundary with C.

use super::guard;
use crate::abi::Code;
use crate::error::{Result, fail};
use crate::lock;
use std::ptr::null_mut;
use std::sync::Mutex;

#[test]
fn a_panic_becomes_an_internal_error_and_leaves_its_lock_usable() {
    let shared = Mutex::new(0);
    let enter = |call: &dyn Fn() -> Result| {
        guard::enter(null_mut(), "a_test", Code::DeviceMallocFailed, call)
    };
    let panics = || {
        let _held = lock(&shared);
        panic!("on purpose")
    };
    assert_eq!(enter(&panics), Code::InternalError as i32);
    assert_eq!(enter(&|| fail!("{}", lock(&shared))), Code::DeviceMallocFailed as i32);
    assert_eq!(enter(&|| Ok(())), 0);
}

#[test]
fn the_error_carries_the_panics_message() {
    let message = |call: fn() -> Result| guard::catch(call).unwrap_err().to_string();
    assert_eq!(message(|| panic!("plain")), "internal error: plain");
    assert_eq!(message(|| panic!("{:?}", Some(3))), "internal error: Some(3)");
    assert_eq!(message(|| std::panic::panic_any(3)), "internal error: no message");
}
