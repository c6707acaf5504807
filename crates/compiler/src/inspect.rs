//! What a source can tell about one launch of a kernel.

use crate::bad_access::{BadAccess, Report};
use crate::check::check;
use crate::form::Form;
use crate::ir::{Extra, Parameter, walk};
use crate::precision::{computes_with_halves_of, rounded_double};
use crate::rehearsal::{self, Habits, Script, Stages, Verdict};
use crate::repair_kind::RepairKind;
use crate::signature::Concerns;
use crate::source::Source;
use crate::types::Scalar;

impl Source {
    pub(crate) fn concerns(&self, at: usize) -> Concerns {
        let halides = self.halides_kernel(at);
        Concerns {
            is_lowered: self.kernel(at).is_ok(),
            needs_rehearsal: halides.is_some_and(rehearsal::may_have_hazards),
            rounded_double: halides
                .filter(|_| self.signatures()[at].uses_double)
                .and_then(|kernel| rounded_double(kernel, self.text_of(at)))
                .map(f32::to_bits),
        }
    }

    /// Rehearses a launch of a kernel whose signature [asks for it](Concerns). The work is bounded,
    /// and if the bound is reached the verdict covers what was found so far.
    pub fn verdict(&self, at: usize, script: &Script) -> Verdict {
        let Ok(kernel) = self.kernel(at) else { return Verdict::default() };
        // That repair has turned atomic updates into plain ones, which is correct only in private
        // memory.
        let may_share = !self.has_repair(at, RepairKind::PrivateAtomics);
        rehearsal::verdict(kernel, &Stages::of(self.text_of(at)), script, may_share)
    }

    pub fn habits(&self, at: usize, script: &Script) -> Option<Habits> {
        rehearsal::habits(self.kernel(at).ok()?, &Stages::of(self.text_of(at)), script)
    }

    /// Whether the kernel gives wrong values if the buffers at `positions` hold `bfloat16`.
    pub fn misreads_bfloat16(&self, at: usize, positions: &[usize]) -> bool {
        self.kernel(at).is_ok_and(|kernel| computes_with_halves_of(kernel, positions))
    }

    /// How many bytes the kernel can reach of the parameter at `position`, if that holds stages on the
    /// heap and has 32-bit indices. Halide gives each group a slice of it, and never checks their total.
    pub fn reach_of_heap(&self, at: usize, position: usize) -> Option<u64> {
        let kernel = self.kernel(at).ok()?;
        let Parameter::Memory(heap) = kernel.parameters[position] else { return None };
        let mut narrowest = None;
        walk(&kernel.body, &mut |statement| {
            if let Some((place, ty)) = kernel.access(statement)
                && place.memory == heap
                && kernel.read_by(statement).is_some()
                && kernel[place.index].ty == Scalar::Int.into()
            {
                narrowest = narrowest.into_iter().chain([ty.scalar.size() as u64]).min();
            }
        });
        let is_heap = kernel[heap].is_fused_heap() || kernel[heap].may_be_heap();
        narrowest.filter(|_| is_heap).map(|size| size << 31)
    }

    /// What a launch of a checked form has reported. `argument` gives the extras that it was passed.
    pub fn bad_access(
        &self,
        at: usize,
        form: &Form,
        report: Report,
        argument: &dyn Fn(Extra) -> i64,
    ) -> Option<BadAccess> {
        let original = self.kernel(at).ok()?;
        let checked = check(form.mapped(original.clone()).ok()?);
        report.explain(original, &form.mapping, &checked, argument)
    }
}
