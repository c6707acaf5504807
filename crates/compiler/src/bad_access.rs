//! Reads what a checked kernel has reported, and says it in terms of Halide's kernel.

use crate::check::{Site, private_length};
use crate::form::Mapping;
use crate::ir::{Extra, Kernel, Parameter, Space};
use std::fmt;
use std::ops::Range;

/// The words that a checked kernel writes to [`Extra::Report`], which must start as zeros.
#[derive(Clone, Copy)]
pub struct Report {
    site: i64,
    role: i64,
    indices: [i64; 3],
    item: [i64; 3],
    group: [i64; 3],
    /// The width of the device's work-group.
    width: i64,
}

#[derive(Debug, PartialEq)]
pub struct BadAccess {
    pub is_write: bool,
    /// As in `the buffer input`.
    pub memory: String,
    /// One index, or a texture's coordinates.
    pub indices: Vec<i64>,
    pub bounds: Vec<Range<i64>>,
    pub item: [i64; 3],
    pub group: [i64; 3],
    /// False where the item and the group are those of the device, which stand for several of Halide's.
    pub is_halides_item: bool,
}

impl Report {
    pub const BYTES: usize = 96;

    /// Returns `None` if no access was out of bounds.
    pub fn read(bytes: &[u8; Report::BYTES]) -> Option<Report> {
        let word = |at: usize| i64::from_le_bytes(std::array::from_fn(|byte| bytes[8 * at + byte]));
        let three = |first: usize| [first, first + 1, first + 2].map(word);
        let (site, role, width) = (word(0), word(1), word(11));
        (site != 0).then(|| Report {
            site,
            role,
            indices: three(2),
            item: three(5),
            group: three(8),
            width,
        })
    }

    /// `checked` is the form of `original` that has `sites`, and `argument` gives its extras.
    pub(crate) fn explain(
        self,
        original: &Kernel,
        mapping: &Mapping,
        (checked, sites): &(Kernel, Vec<Site>),
        argument: &dyn Fn(Extra) -> i64,
    ) -> Option<BadAccess> {
        let site = sites.get(usize::try_from(self.site - 1).ok()?)?;
        let memory = &checked[site.memory];
        let position =
            checked.parameters.iter().position(|&each| each == Parameter::Memory(site.memory));
        let elements = |end| argument(end).div_euclid(site.size as i64);
        let (kind, mut bounds) = match (memory.space, position) {
            (Space::Texture(rank), Some(parameter)) => {
                let side = |axis| 0..argument(Extra::TextureSide { parameter, axis });
                ("texture", (0..rank.into()).map(side).collect())
            }
            (Space::Global, Some(at)) => {
                let bounds = elements(Extra::FirstByte(at))..elements(Extra::EndByte(at));
                ("buffer", Vec::from([bounds]))
            }
            (Space::Shared, _) => {
                ("shared memory", Vec::from([0..elements(Extra::SharedBytes); 1]))
            }
            _ => ("private array", Vec::from([0..private_length(memory, site.size)?; 1])),
        };
        let mut indices = self.indices[..bounds.len()].to_vec();
        let mut lanes = site.offsets.iter().map(|&offset| indices[0].wrapping_add(offset.into()));
        indices[0] = lanes.find(|index| !bounds[0].contains(index)).unwrap_or(indices[0]);
        // When an array is kept for several roles, their copies of each element are adjacent.
        if site.memory.index() < original.memories().len()
            && let Some(length) = private_length(&original[site.memory], site.size)
            && memory.is_private()
        {
            indices[0] = indices[0].div_euclid((bounds[0].end / length.max(1)).max(1));
            bounds[0].end = length;
        }
        let halides = self.halides_item(mapping, argument);
        let (item, group) = halides.unwrap_or((self.item, self.group));
        Some(BadAccess {
            is_write: site.is_write,
            memory: format!("the {kind} {}", memory.user_name()),
            indices,
            bounds,
            item,
            group,
            is_halides_item: halides.is_some(),
        })
    }

    /// Maps the device's item and group to Halide's, for a form in which that is possible.
    fn halides_item(
        &self,
        mapping: &Mapping,
        argument: &dyn Fn(Extra) -> i64,
    ) -> Option<([i64; 3], [i64; 3])> {
        let sides = || [0, 1, 2].map(|axis| argument(Extra::GroupSide(axis)).max(1));
        let (mut group, width) = (self.group, self.width.max(1));
        let line = match mapping {
            Mapping::OneToOne => return Some((self.item, group)),
            Mapping::Fold { .. } => self.role,
            _ if *mapping != Mapping::Split => return None,
            _ => {
                let parts = (sides().iter().product::<i64>() - 1) / width + 1;
                group[0] /= parts;
                self.group[0] % parts
            }
        };
        let (number, [x, y, _]) = (line * width + self.item[0], sides());
        Some(([number % x, number / x % y, number / x / y], group))
    }
}

impl fmt::Display for BadAccess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let BadAccess { item, group, memory, .. } = self;
        let verb = if self.is_write { "write" } else { "read" };
        let whose = if self.is_halides_item { "" } else { "the tuned form's " };
        write!(f, "{whose}work-item {item:?} of group {group:?} would {verb} {memory} at ")?;
        let bounds =
            self.bounds.iter().map(|range| format!("{} to {}", range.start, range.end - 1));
        let bounds = bounds.collect::<Vec<_>>().join(" by ");
        match &self.indices[..] {
            [index] => write!(f, "index {index}, outside its bounds of {bounds}"),
            indices => write!(f, "{indices:?}, outside its bounds of {bounds}"),
        }
    }
}
