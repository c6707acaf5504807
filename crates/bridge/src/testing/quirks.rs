//! Commands that the specification allows and Intel's driver gets wrong, as read in its source.
//!
//! The limits on copies differ between generations and versions, in ways that a client cannot always
//! tell, so each holds here for every device that poses as Intel's.

use super::pose::INTEL;
use super::strict::violation;
use crate::Result;
use crate::command::{Pitched, Work};
use crate::device::{Device, QueueGroup, Traits};
use crate::kernel::Value;
use crate::memory::{Address, Allocation};
use crate::module::kind;
use std::collections::HashSet;
use ze_sys::{Handle, ZE_DEVICE_TYPE_GPU};

/// Past this many pixels a blit's row is split, and the driver takes the pixels for bytes.
const BLIT_PIXELS: usize = 16384;
/// A blit's pitch has 18 bits.
const BLIT_PITCH: usize = 0x3ffff;
/// From this build on, a region copy maps ordinary memory with the gaps between its rows.
const MAPS_GAPS_FROM: u32 = 36711;

/// What one immediate list or command queue has done that decides the fate of its next command.
pub struct Quirks {
    traits: &'static Traits,
    group: QueueGroup,
    /// Since the texture cache was last invalidated.
    written_images: HashSet<Handle>,
    list_ran_before: bool,
}

impl Quirks {
    pub fn new(device: &'static Device, group: QueueGroup) -> Quirks {
        Quirks {
            traits: &device.traits,
            group,
            written_images: HashSet::new(),
            list_ran_before: false,
        }
    }

    /// The start of a regular list invalidates the texture cache, on every generation.
    pub fn begin_list(&mut self, earlier_executions: u64) {
        self.written_images.clear();
        self.list_ran_before = earlier_executions > 0;
    }

    pub fn check(&mut self, work: &Work) -> Result {
        if self.traits.vendor != INTEL || self.traits.kind != ZE_DEVICE_TYPE_GPU {
            return Ok(());
        }
        match *work {
            Work::Barrier | Work::Wait => Ok(()),
            Work::Copy { dst, src, .. } => self.check_sides(&[dst, src]),
            Work::Region { dst, src, extent } => {
                self.check_gaps(dst, extent)?;
                self.check_gaps(src, extent)?;
                if self.group == QueueGroup::CopyOnly {
                    check_blit(dst, src, extent)?;
                }
                self.check_sides(&[dst.address, src.address])
            }
            Work::Image { image, memory, to_image, .. } => {
                self.check_sides(&[memory])?;
                if to_image { self.write_image(image) } else { self.read_image(image) }
            }
            Work::Launch { ref kernel, ref arguments, .. } => {
                for (value, &kind) in arguments.values.iter().zip(&kernel.kinds) {
                    match *value {
                        Value::Image(image) if kind == kind::WRITE_IMAGE => {
                            self.write_image(image)?
                        }
                        Value::Image(image) => self.read_image(image)?,
                        _ => {}
                    }
                }
                Ok(())
            }
        }
    }

    fn check_gaps(&self, side: Pitched, [width, height, depth]: [usize; 3]) -> Result {
        let has_gaps = side.span([width, height, depth]) > width * height * depth;
        let ordinary = Allocation::at(side.address.value).is_none();
        if has_gaps && ordinary && self.traits.driver_build < MAPS_GAPS_FROM {
            return violation(format_args!("an old driver cannot map pitched host memory"));
        }
        Ok(())
    }

    fn check_sides(&self, sides: &[Address]) -> Result {
        for side in sides {
            match Allocation::at(side.value) {
                // The driver picks its 64-bit copy kernels by the size of the copy.
                Some(held)
                    if held.size > u32::MAX as usize && self.group == QueueGroup::Compute =>
                {
                    return violation(format_args!(
                        "a compute engine cuts a copy's offset to 32 bits"
                    ));
                }
                // The driver pins its pages once, at the append.
                None if self.list_ran_before => {
                    return violation(format_args!("a list that names ordinary memory ran twice"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn write_image(&mut self, image: Handle) -> Result {
        if !barriers_refresh_textures(self.traits) {
            self.written_images.insert(image);
        }
        Ok(())
    }

    fn read_image(&self, image: Handle) -> Result {
        if self.written_images.contains(&image) {
            return violation(format_args!("an image was read through a stale texture cache"));
        }
        Ok(())
    }
}

fn barriers_refresh_textures(traits: &Traits) -> bool {
    match traits.pci_id >> 8 {
        // DG2, Meteor Lake and Arrow Lake.
        0x4f | 0x56 | 0x7d | 0xb6 => traits.driver_build >= 33944,
        // Lunar Lake, Panther Lake and Battlemage.
        0x64 | 0xb0 | 0xe2 => traits.driver_build >= 38646,
        _ => false,
    }
}

fn check_blit(dst: Pitched, src: Pitched, [width, ..]: [usize; 3]) -> Result {
    let offsets = [dst, src].map(|side| {
        Allocation::at(side.address.value).map_or(0, |held| side.address.value - held.base)
    });
    if offsets.iter().any(|&offset| offset > u32::MAX as usize) {
        return violation(format_args!("a copy engine cuts a region's offset to 32 bits"));
    }
    if dst.row.max(src.row) > BLIT_PITCH {
        return violation(format_args!("a region's pitch overflows a blit's 18 bits"));
    }
    // The largest pixel, of up to 16 bytes, that all of these are whole numbers of.
    let pixel = 1 << (16 | width | dst.row | src.row | offsets[0] | offsets[1]).trailing_zeros();
    if pixel > 1 && width / pixel > BLIT_PIXELS {
        return violation(format_args!("a copy engine drops most of a row of {width} bytes"));
    }
    Ok(())
}
