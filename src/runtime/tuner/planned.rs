//! A launch that has passed its checks and is about to be queued.

use super::site::Site;
use crate::error::Result;
use crate::runtime::kernel::{Launchable, Modules, Program, Tunable};
use crate::runtime::memory::Block;
use crate::runtime::submit::{Address, Argument, Grid, StreamId};
use halide_ze_compiler::signature::{Kind, Parameter};
use halide_ze_compiler::{Form, Launch, Tuning};
use std::sync::Arc;

pub struct Planned<'a> {
    pub modules: &'a Modules,
    pub stream: StreamId,
    pub program: &'a Arc<Program>,
    /// Among the program's kernels.
    pub index: usize,
    /// The compiler's options.
    pub options: &'a dyn Fn() -> String,
    pub grid: Grid,
    /// The form that runs if no tuned one does.
    pub form: &'a Form,
    /// Halide's arguments, without those that a form adds.
    pub arguments: &'a [Argument],
    /// The block and the address of each buffer or image, by its position among those.
    pub memory: &'a dyn Fn(usize) -> (&'a Block, Address),
}

/// One of a launch's buffers.
pub struct PlannedBuffer<'a> {
    pub parameter: &'a Parameter,
    /// Among [`Planned::arguments`].
    pub position: usize,
    pub block: &'a Block,
    pub address: Address,
}

impl PlannedBuffer<'_> {
    fn overlaps(&self, other: &PlannedBuffer) -> bool {
        let end = |block: &Block| block.address.value() + block.shape.bytes() as usize;
        self.block.address.value() < end(other.block)
            && other.block.address.value() < end(self.block)
    }
}

impl<'a> Planned<'a> {
    pub fn tunable(&self) -> Tunable {
        self.modules.tunable(self.program, self.index, self.options)
    }

    /// The launch as it runs without the tuner. It may have to be compiled.
    pub fn original(&self) -> Result<Launchable> {
        self.modules.launchable(self.program, self.index, self.form, &self.grid, self.options)
    }

    /// Each parameter, with the position of its first argument.
    fn parameters(&self) -> impl Iterator<Item = (&'a Parameter, usize)> + use<'a> {
        self.program.kernels[self.index].parameters.iter().scan(0, |next, parameter| {
            let position = *next;
            *next += match parameter.kind {
                Kind::Scalar(Some(size)) => size.div_ceil(8),
                _ => 1,
            };
            Some((parameter, position))
        })
    }

    /// For a kernel that takes no image.
    pub fn buffers(&self) -> impl Iterator<Item = PlannedBuffer<'a>> + use<'a> {
        let memory = self.memory;
        let buffers = self.parameters().filter(|(parameter, _)| parameter.kind == Kind::Buffer);
        buffers.enumerate().map(move |(at, (parameter, position))| {
            let (block, address) = memory(at);
            PlannedBuffer { parameter, position, block, address }
        })
    }

    /// Nothing, if the launch breaks a condition that all tuned forms share.
    pub fn site(&self) -> Option<Site> {
        let is_aliased = |written: &PlannedBuffer| {
            self.buffers()
                .any(|other| other.position != written.position && other.overlaps(written))
        };
        let mut unaligned = false;
        for buffer in self.buffers() {
            if buffer.block.shape.bytes() > Tuning::LARGEST_BUFFER
                || (buffer.parameter.writes && is_aliased(&buffer))
            {
                return None;
            }
            unaligned |= !(buffer.address.value() as u64).is_multiple_of(Tuning::ALIGNMENT);
        }
        let ints = self.parameters().filter(|(parameter, _)| parameter.is_int);
        let ints = ints.map(|(_, at)| self.arguments[at].as_word().map(u32::cast_signed));
        let Grid { groups, group, local_bytes } = self.grid;
        // For no local memory, Halide's own runtime asks for one byte. Both fronts share their verdicts.
        let local_bytes = local_bytes.max(1);
        let launch = Launch { groups, group, local_bytes, ints: ints.collect::<Option<_>>()? };
        // The original's vectors may need more alignment than a tuned form asks for.
        Some(Site { launch, unaligned: unaligned || self.form.unaligned })
    }

    /// Whether a trial would show all that the launch does. A form that is for more than a buffer's
    /// alignment has effects, or takes arguments, that a trial does not know.
    pub fn suits_a_trial(&self) -> bool {
        *self.form == Form { unaligned: self.form.unaligned, ..Form::default() }
    }
}
