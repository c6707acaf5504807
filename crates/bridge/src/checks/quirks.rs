//! Commands that the specification allows and Intel's driver gets wrong, as read in its source.
//!
//! The limits on copies differ between generations and versions, in ways that a client cannot always
//! tell, so each holds here for every Intel GPU.

use super::driver::QueueTraits;
use super::objects::Object;
use super::report::violation;
use super::work::{Address, Argument, Command, Pitched, Work};
use crate::result::Result;
use std::collections::HashSet;

/// Past this many pixels a blit's row is split, and the driver takes the pixels for bytes.
const BLIT_PIXELS: usize = 16384;
/// A blit's pitch has 18 bits.
const BLIT_PITCH: usize = 0x3ffff;
/// The longest copy of pinned memory that any generation makes on the CPU.
const CPU_COPY: usize = 64 << 10;
/// From this build on, a region copy maps ordinary memory with the gaps between its rows.
const MAPS_GAPS_FROM: u32 = 36711;

/// What one immediate list or command queue has done that decides the fate of its next command.
pub struct Quirks {
    engine: QueueTraits,
    /// The serials of the images written since the texture cache was last invalidated.
    written_images: HashSet<usize>,
    list_ran_before: bool,
    has_work: bool,
    has_dependencies: bool,
}

impl Quirks {
    pub fn new(engine: QueueTraits) -> Quirks {
        Quirks {
            engine,
            written_images: HashSet::new(),
            list_ran_before: false,
            has_work: false,
            has_dependencies: false,
        }
    }

    /// The start of a regular list invalidates the texture cache, on every generation.
    pub fn begin_list(&mut self, earlier_executions: u64) {
        self.written_images.clear();
        self.list_ran_before = earlier_executions > 0;
    }

    /// For an in-order immediate list. A discrete GPU's makes a short copy between pinned memory and its
    /// own on the CPU, once all earlier work has ended, unless the list has had a wait or a barrier. It
    /// skips a barrier that signals nothing.
    pub fn check_in_order(&mut self, command: &Command) -> Result {
        let is_on_device = |side: &Address| side.holder.as_ref().map(|it| it.is_on_device);
        self.has_dependencies |= !command.waits.is_empty();
        match &command.work {
            Work::Barrier => self.has_dependencies |= command.signal.is_some(),
            Work::Copy { dst, src, size: ..=CPU_COPY }
                if self.has_work && !self.has_dependencies =>
            {
                let crosses = is_on_device(dst).zip(is_on_device(src)).is_some_and(|(a, b)| a != b);
                if crosses && self.engine.is_intel_gpu && self.engine.is_discrete {
                    return violation(format_args!("a copy waits for its list inside the append"));
                }
            }
            _ => {}
        }
        self.has_work = true;
        Ok(())
    }

    pub fn check(&mut self, work: &Work) -> Result {
        match work {
            _ if !self.engine.is_intel_gpu => Ok(()),
            Work::Barrier | Work::Wait => Ok(()),
            Work::Copy { dst, src, .. } => self.check_side(dst).and_then(|()| self.check_side(src)),
            Work::Region { dst, src, extent } => {
                [dst, src].into_iter().try_for_each(|side| self.check_gaps(side, *extent))?;
                if self.engine.is_copy_only {
                    check_blit(dst, src, extent[0])?;
                }
                [dst, src].into_iter().try_for_each(|side| self.check_side(&side.address))
            }
            Work::Image { image, memory, to_image, .. } => {
                self.check_side(memory)?;
                self.use_image(image, *to_image)
            }
            Work::Launch { arguments, .. } => arguments.iter().try_for_each(|it| match it {
                Argument::Image { image, writes } => self.use_image(image, *writes),
                _ => Ok(()),
            }),
        }
    }

    fn check_gaps(&self, side: &Pitched, extent: [usize; 3]) -> Result {
        let has_gaps = side.span(extent) > extent.iter().product();
        if has_gaps && side.address.holder.is_none() && self.engine.driver_build < MAPS_GAPS_FROM {
            return violation(format_args!("an old driver cannot map pitched host memory"));
        }
        Ok(())
    }

    fn check_side(&self, side: &Address) -> Result {
        match &side.holder {
            // The driver picks its 64-bit copy kernels by the size of the copy.
            Some(holder) if holder.bytes.len() > u32::MAX as usize && !self.engine.is_copy_only => {
                violation(format_args!("a compute engine cuts a copy's offset to 32 bits"))
            }
            // The driver pins its pages once, at the append.
            None if self.list_ran_before => {
                violation(format_args!("a list that names ordinary memory ran twice"))
            }
            _ => Ok(()),
        }
    }

    fn use_image(&mut self, image: &Object, writes: bool) -> Result {
        if writes && !barriers_refresh_textures(&self.engine) {
            self.written_images.insert(image.serial);
        } else if !writes && self.written_images.contains(&image.serial) {
            return violation(format_args!("an image was read through a stale texture cache"));
        }
        Ok(())
    }
}

/// Whether all immediate lists take room in one heap with no lock. DG2 and Ponte Vecchio do before 23.09.
pub fn races_for_heap(engine: &QueueTraits) -> bool {
    matches!(engine.pci_id >> 8, 0x4f | 0x56 | 0x0b) && engine.driver_build < 25812
}

fn barriers_refresh_textures(engine: &QueueTraits) -> bool {
    match engine.pci_id >> 8 {
        // DG2, Meteor Lake and Arrow Lake.
        0x4f | 0x56 | 0x7d | 0xb6 => engine.driver_build >= 33944,
        // Lunar Lake, Panther Lake and Battlemage.
        0x64 | 0xb0 | 0xe2 => engine.driver_build >= 38646,
        _ => false,
    }
}

fn check_blit(dst: &Pitched, src: &Pitched, width: usize) -> Result {
    let offsets = [&dst.address, &src.address].map(|Address { value, holder }| {
        holder.as_ref().map_or(0, |holder| value - holder.bytes.start)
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
