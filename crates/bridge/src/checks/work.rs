//! Commands as a client has appended them: what each reads and writes, and the rules that one can break
//! all by itself.

use super::driver::QueueTraits;
use super::objects::{Allocation, Object};
use super::report::violation;
use crate::result::Result;
use std::ops::Range;
use std::sync::Arc;

/// An address with the allocation that held it at the append. Intel's driver looks that up at once, so
/// a later allocation at the same address cannot stand in for it.
#[derive(Clone)]
pub struct Address {
    pub value: usize,
    /// Absent for ordinary host memory.
    pub holder: Option<Arc<Allocation>>,
}

impl Address {
    pub fn new(value: usize) -> Address {
        Address { value, holder: Allocation::at(value) }
    }

    fn live_holder(&self) -> Result<Option<&Allocation>> {
        let Some(holder) = &self.holder else { return Ok(None) };
        if Allocation::at(self.value).is_none_or(|now| now.serial != holder.serial) {
            let address = self.value;
            return violation(format_args!(
                "dead handle: the allocation at {address:#x} was freed"
            ));
        }
        Ok(Some(holder))
    }
}

/// One side of a region copy: its first byte, and the bytes between rows and between slices.
pub struct Pitched {
    pub address: Address,
    pub row: usize,
    pub slice: usize,
}

impl Pitched {
    /// The bytes from the first of the region to its last.
    pub fn span(&self, [width, height, depth]: [usize; 3]) -> usize {
        width + height.saturating_sub(1) * self.row + (depth - 1) * self.slice
    }
}

pub struct ImageShape {
    pub extent: [usize; 3],
    pub pixel_bytes: usize,
}

pub struct ModuleFlags {
    pub reaches_beyond_4_gib: bool,
}

#[derive(Clone)]
pub enum Argument {
    Value,
    Memory {
        address: Address,
        writes: bool,
    },
    Image {
        image: Arc<Object>,
        writes: bool,
    },
    /// An image of a kernel whose parameters are not known, so that it may only be written.
    ImageOfUnknownUse(Arc<Object>),
}

pub enum Work {
    Barrier,
    /// Nothing but the waits.
    Wait,
    Copy {
        dst: Address,
        src: Address,
        size: usize,
    },
    Region {
        dst: Pitched,
        src: Pitched,
        extent: [usize; 3],
    },
    Image {
        image: Arc<Object>,
        memory: Address,
        region: [Range<usize>; 3],
        to_image: bool,
    },
    Launch {
        kernel: Arc<Object>,
        module: Arc<Object>,
        arguments: Vec<Argument>,
    },
}

pub struct Command {
    pub work: Work,
    pub signal: Option<Arc<Object>>,
    pub waits: Vec<Arc<Object>>,
}

#[derive(Clone)]
pub enum Resource {
    Bytes(Range<usize>),
    /// By its serial.
    Object(usize),
}

impl Resource {
    pub fn overlaps(&self, other: &Resource) -> bool {
        match (self, other) {
            (Resource::Bytes(a), Resource::Bytes(b)) => a.start < b.end && b.start < a.end,
            (Resource::Object(a), Resource::Object(b)) => a == b,
            _ => false,
        }
    }
}

pub struct Touch {
    pub resource: Resource,
    pub writes: bool,
    /// The leading bytes of host memory that a copy uses.
    pub host_bytes: Range<usize>,
}

impl Touch {
    pub fn object(object: &Object, writes: bool) -> Result<Touch> {
        object.check_live()?;
        Ok(Touch { resource: Resource::Object(object.serial), writes, host_bytes: 0..0 })
    }
}

/// One side of a copy, whose first `run` bytes are contiguous.
fn side(
    engine: &QueueTraits,
    at: &Address,
    span: usize,
    run: usize,
    writes: bool,
) -> Result<Touch> {
    let holder = at.live_holder()?;
    let bytes = at.value..at.value + span;
    let fits = match holder {
        Some(holder) => bytes.end <= holder.bytes.end && holder.context == engine.context,
        None => Allocation::at(bytes.end - 1).is_none(),
    };
    if !fits {
        return violation(format_args!("a copy of {span} bytes runs outside its allocation"));
    }
    let on_host = if holder.is_some_and(|holder| holder.is_on_device) { 0 } else { run };
    Ok(Touch { resource: Resource::Bytes(bytes), writes, host_bytes: at.value..at.value + on_host })
}

impl Command {
    pub fn touches(&self, engine: &QueueTraits) -> Result<Vec<Touch>> {
        let events = self.waits.iter().chain(&self.signal).map(|event| Touch::object(event, false));
        let mut touches = events.collect::<Result<Vec<_>>>()?;
        match &self.work {
            Work::Barrier | Work::Wait => {}
            Work::Copy { dst, src, size } => {
                touches.push(side(engine, src, *size, *size, false)?);
                touches.push(side(engine, dst, *size, *size, true)?);
            }
            Work::Region { dst, src, extent } => {
                for (region, writes) in [(src, false), (dst, true)] {
                    let span = region.span(*extent);
                    if span > u32::MAX as usize {
                        return violation(format_args!(
                            "a region of {span} bytes overflows 32 bits"
                        ));
                    }
                    touches.push(side(engine, &region.address, span, extent[0], writes)?);
                }
            }
            Work::Image { image, memory, region, to_image } => {
                touches.push(Touch::object(image, *to_image)?);
                let shape: &ImageShape = image.details();
                if region.iter().zip(shape.extent).any(|(part, whole)| part.end > whole) {
                    return violation(format_args!("a copy runs outside its image"));
                }
                let size = region.iter().map(Range::len).product::<usize>() * shape.pixel_bytes;
                touches.push(side(engine, memory, size, size, !to_image)?);
            }
            Work::Launch { .. } if engine.is_copy_only => {
                return violation(format_args!("a kernel was launched on a copy engine"));
            }
            Work::Launch { kernel, module, arguments } => {
                touches.extend([Touch::object(kernel, false)?, Touch::object(module, false)?]);
                for argument in arguments {
                    touches.extend(argument.touch(engine, module.details())?);
                }
            }
        }
        Ok(touches)
    }
}

impl Argument {
    fn touch(&self, engine: &QueueTraits, module: &ModuleFlags) -> Result<Option<Touch>> {
        match self {
            Argument::Value => Ok(None),
            Argument::Image { image, writes } => Touch::object(image, *writes).map(Some),
            Argument::ImageOfUnknownUse(image) => Touch::object(image, false).map(Some),
            Argument::Memory { address, writes } => {
                let holder = address.live_holder()?;
                let Some(holder) = holder.filter(|holder| holder.context == engine.context) else {
                    return violation(format_args!(
                        "dead handle: a kernel got {:#x}",
                        address.value
                    ));
                };
                if holder.bytes.len() > 1 << 32 && !module.reaches_beyond_4_gib {
                    return violation(format_args!("a kernel is not built for above 4 GiB"));
                }
                let resource = Resource::Bytes(holder.bytes.clone());
                Ok(Some(Touch { resource, writes: *writes, host_bytes: 0..0 }))
            }
        }
    }
}
