//! What has to be arranged round the loading of a driver.

use super::exit;
use crate::os;
use crate::runtime::diagnostics::trace;
use crate::runtime::state;
use crate::settings::SETTINGS;
use std::sync::Once;

/// Runs `load`, which may open a driver, and arranges for exit.
pub fn load_driver<T>(load: impl FnOnce() -> T) -> T {
    static FIRST_USE: Once = Once::new();
    FIRST_USE.call_once(|| {
        extern "C" fn forked() {
            state::enter_forked_child();
        }
        os::in_forked_child(forked);
        if let Some(marker) = &SETTINGS.marker {
            let _ = std::fs::File::create_new(marker);
        }
        trace::open();
    });
    let loaded = load();
    exit::prepare();
    loaded
}
