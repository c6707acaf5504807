//! `HL_ZE_DUMP`: each pipeline's source as received, and each module's as compiled.

use crate::output;
use crate::settings::SETTINGS;
use std::fs;
use std::sync::Once;

/// Writes `NAME.cl`, if there is a folder for it. A failure costs one warning.
pub(super) fn write(name: impl FnOnce() -> String, text: &[u8]) {
    static WARNING: Once = Once::new();
    let Some(folder) = &SETTINGS.dump else { return };
    // Other threads and processes may be writing the same file.
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        output::write_quietly(&file, text)?;
        file.persist(folder.join(name() + ".cl"))?;
        Ok(())
    };
    if let Err(why) = write() {
        WARNING.call_once(|| {
            log::warn!("HL_ZE_DUMP: {} cannot be written: {why}", folder.display());
        });
    }
}
