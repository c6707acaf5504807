//! A pipeline's text, read once, and the text of each module that is made from it.

mod canonical;

use crate::form::Form;
use crate::ir::{Extra, Kernel, remove_dead_code, verified};
use crate::lower::{Dialect, lower};
use crate::optimise::{self, Knowledge, Launch, Processor, Tuning};
use crate::outline::{Part, halide_target, outline};
use crate::print::print;
use crate::repair;
use crate::repair_kind::{RepairKind, Repairs};
use crate::reshape::{self, GroupRewrite};
use crate::signature::{Signature, signatures};
use crate::summary::{KernelSummary, Summary};
use crate::syntax::{self, Function, Span};
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};
use canonical::{by_first_use, canonical};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::OnceLock;

/// The name of a kernel that has a module to itself, whatever Halide calls it. The same kernel under
/// another name then has the same text.
pub const ONLY_KERNEL: &str = "halide_ze_kernel";

/// Whether the compiler may change what a text says.
#[derive(Clone, Copy, PartialEq)]
pub enum Liberty {
    Repair,
    /// Nothing is lowered. Only the unaligned form can still be made, since a kernel could crash without it.
    LeaveAlone,
}

/// What a device and its compiler can do.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub fp16: bool,
    pub fp64: bool,
    /// Whether it can round a float's quotient and square root correctly.
    pub correct_rounding: bool,
}

impl Abilities {
    fn lacks(self, ty: Scalar) -> bool {
        ty == Scalar::Half && !self.fp16 || ty == Scalar::Double && !self.fp64
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub kind: RepairKind,
    /// Absent for a repair of the module as a whole.
    pub kernel: Option<String>,
    /// How many places it changed.
    pub count: usize,
}

#[derive(Debug, Default)]
pub struct ModuleText {
    pub text: String,
    /// What to add to the compiler's options.
    pub options: Vec<&'static str>,
    pub repairs: Vec<Repair>,
    /// What its last kernel takes after Halide's arguments.
    pub extras: Vec<Extra>,
}

struct Lowered {
    kernel: Kernel,
    /// Worked out when a group is first too large.
    group_rewrite: OnceLock<Result<GroupRewrite>>,
}

impl From<Kernel> for Lowered {
    fn from(kernel: Kernel) -> Lowered {
        Lowered { kernel, group_rewrite: OnceLock::new() }
    }
}

pub struct Source {
    text: String,
    summary: Summary,
    lowered: Vec<OnceLock<Result<Lowered>>>,
}

fn lower_and_repair(function: &Function, dialect: Dialect) -> Result<(Kernel, Repairs)> {
    let (mut kernel, mut repairs) = lower(function, dialect)?;
    for (kind, pass) in repair::PASSES.into_iter().filter(|_| dialect == Dialect::Halide) {
        kernel = verified(kernel);
        repairs.add(kind, pass(&mut kernel));
    }
    remove_dead_code(&mut kernel);
    Ok((verified(kernel), repairs))
}

/// The name of a kernel in a module of these kernels, in a form that does not [suit a whole
/// pipeline](Form::suits_a_whole_pipeline). In any other form it keeps its own.
pub fn rewritten_name(kernels: &[usize], at: usize) -> String {
    if kernels.len() == 1 { ONLY_KERNEL.into() } else { format!("{ONLY_KERNEL}_{at}") }
}

impl Source {
    /// Parses and lowers a text. It never fails, and its time and memory are linear in the text.
    pub fn new(text: &str, liberty: Liberty) -> Source {
        let module = syntax::parse(text);
        let dialect = if halide_target(text).is_some() { Dialect::Halide } else { Dialect::Plain };
        let dialect = (liberty == Liberty::Repair).then_some(dialect);
        let mut namesakes = FxHashMap::<&str, usize>::default();
        module.kernels().for_each(|kernel| *namesakes.entry(kernel.name).or_default() += 1);
        let read = |function: &Function| match dialect.ok_or(Unsupported::NotUnderstood)? {
            // Kernels are launched by name, so only the first of that name could ever run.
            Dialect::Halide if namesakes[function.name] > 1 => {
                Err(Unsupported::AmbiguousName(function.name.into()))
            }
            dialect => lower_and_repair(function, dialect),
        };
        let summarise = |function: &Function| match read(function) {
            Ok((kernel, repairs)) => (
                Ok(KernelSummary::new(function.span, &kernel, repairs)),
                OnceLock::from(Ok(kernel.into())),
            ),
            Err(why) => (Err(why), OnceLock::new()),
        };
        let (kernels, lowered) = module.kernels().map(summarise).unzip();
        let summary =
            Summary { dialect, parts: outline(&module), signatures: signatures(&module), kernels };
        let mut source = Source { text: text.into(), summary, lowered };
        for at in 0..source.lowered.len() {
            source.summary.signatures[at].concerns = source.concerns(at);
        }
        source
    }

    /// Makes a source without parsing. The summary must be the one that [this
    /// version](crate::VERSION) made of this text.
    pub fn with_summary(text: &str, summary: Summary) -> Source {
        let lowered = summary.kernels.iter().map(|_| OnceLock::new()).collect();
        Source { text: text.into(), summary, lowered }
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The signature of each kernel, in order. The other methods identify a kernel by its index
    /// here.
    pub fn signatures(&self) -> &[Signature] {
        &self.summary.signatures
    }

    fn kernel_summary(&self, at: usize) -> Result<&KernelSummary> {
        self.summary.kernels[at].as_ref().map_err(Clone::clone)
    }

    fn lowered(&self, at: usize) -> Result<&Lowered> {
        let lower_again = || {
            let module = syntax::parse(self.kernel_summary(at)?.function.text(&self.text));
            let (function, dialect) = module
                .kernels()
                .next()
                .zip(self.summary.dialect)
                .ok_or(Unsupported::NotUnderstood)?;
            Ok(lower_and_repair(function, dialect)?.0.into())
        };
        self.lowered[at].get_or_init(lower_again).as_ref().map_err(Clone::clone)
    }

    /// The repaired kernel.
    pub fn kernel(&self, at: usize) -> Result<&Kernel> {
        Ok(&self.lowered(at)?.kernel)
    }

    /// Whether Halide wrote the text, and it may be changed.
    pub fn is_halides(&self) -> bool {
        self.summary.dialect == Some(Dialect::Halide)
    }

    /// Why a kernel cannot be lowered, if it cannot.
    pub fn why_unsupported(&self, at: usize) -> Option<&Unsupported> {
        self.summary.kernels[at].as_ref().err()
    }

    /// The kernel's text as it was received.
    pub(crate) fn text_of(&self, at: usize) -> &str {
        self.kernel_summary(at).map_or("", |it| it.function.text(&self.text))
    }

    pub(crate) fn has_repair(&self, at: usize, kind: RepairKind) -> bool {
        self.kernel_summary(at).is_ok_and(|it| it.repairs.iter().any(|(each, _)| each == kind))
    }

    /// Why a kernel must not run even as it was written, if it must not.
    pub fn fault(&self, at: usize) -> Option<&Unsupported> {
        self.why_unsupported(at).filter(|why| matches!(why, Unsupported::AmbiguousName(_)))
    }

    /// A text that two kernels share if they differ only in their names, and in what follows from those.
    pub fn canonical_text(&self, at: usize) -> Result<String> {
        Ok(print(&canonical(self.kernel(at)?.clone()), ONLY_KERNEL))
    }

    /// For each parameter in the [canonical text](Self::canonical_text), its position in the kernel.
    pub fn canonical_order(&self, at: usize) -> Result<Vec<usize>> {
        self.kernel(at).map(by_first_use)
    }

    /// The text without its kernels: the target, the pragmas and the helpers.
    pub fn surroundings(&self) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        for (span, _) in self.summary.parts.iter().filter(|it| matches!(it.1, Part::Kernel { .. }))
        {
            text += &self.text[copied..span.start];
            copied = span.end;
        }
        text + &self.text[copied..]
    }

    /// What a kernel needs when its group is too large.
    pub fn group_rewrite(&self, at: usize) -> Result<GroupRewrite> {
        let Lowered { kernel, group_rewrite } = self.lowered(at)?;
        let work_out = || match kernel.items_cooperate() {
            // The only way to know whether the kernel can be folded is to try.
            true => reshape::fold(kernel.clone(), 2).map(|_| GroupRewrite::Fold),
            false => Ok(GroupRewrite::Split),
        };
        group_rewrite.get_or_init(work_out).clone()
    }

    /// The optimised forms of a kernel that are worth a trial with launches like `sample`, the most
    /// promising first. Only Halide's kernels have any.
    pub fn tunings(
        &self,
        at: usize,
        sample: &Launch,
        processor: Processor,
        knowledge: Knowledge,
    ) -> Vec<Tuning> {
        let best = |kernel| optimise::best_tunings(kernel, sample, processor, knowledge);
        self.halides_kernel(at).map(best).unwrap_or_default()
    }

    /// For tests: `variety` picks among every kind of optimised form, whatever it costs.
    pub fn forced_tuning(
        &self,
        at: usize,
        sample: &Launch,
        processor: Processor,
        variety: u64,
    ) -> Option<Tuning> {
        optimise::any_tuning(self.halides_kernel(at)?, sample, processor, variety)
    }

    pub(crate) fn halides_kernel(&self, at: usize) -> Option<&Kernel> {
        self.kernel(at).ok().filter(|_| self.is_halides())
    }

    /// What a module of the kernels at these positions has repaired, in any form. It lowers nothing.
    pub fn repairs(&self, kernels: &[usize], abilities: Abilities) -> Vec<Repair> {
        let lowered = || kernels.iter().filter_map(|&at| Some((at, self.kernel_summary(at).ok()?)));
        let has = |wanted: Part| self.summary.parts.iter().filter(|it| it.1 == wanted).count();
        let unusable = [Scalar::Half, Scalar::Double].into_iter().filter(|&ty| abilities.lacks(ty));
        let in_strict = |applies: bool, count: fn(&KernelSummary) -> usize| {
            if applies && self.is_strict() { lowered().map(|it| count(it.1)).sum() } else { 0 }
        };
        let of_module = [
            (RepairKind::UnusableHelpers, unusable.map(|ty| has(Part::Helper(ty))).sum()),
            (
                RepairKind::StrictFloat,
                in_strict(abilities.correct_rounding, |it| it.approximations),
            ),
            (RepairKind::FusedProducts, in_strict(has(Part::Contraction) > 0, |it| it.products)),
        ];
        let of_module = of_module.into_iter().filter(|&(_, count)| count > 0 && self.is_halides());
        let of_kernels = lowered().flat_map(|(at, summary)| {
            let name = self.signatures()[at].name.to_string_lossy();
            let repairs = summary.repairs.iter();
            repairs.map(move |(kind, count)| Repair { kind, kernel: Some((*name).into()), count })
        });
        of_module
            .map(|(kind, count)| Repair { kind, kernel: None, count })
            .chain(of_kernels)
            .collect()
    }

    /// The module of the kernels at these positions, in rising order. A kernel that needs no change is in
    /// it as it was written. Unless the form [suits a whole pipeline](Form::suits_a_whole_pipeline), each
    /// gets a [new name](rewritten_name).
    pub fn module(
        &self,
        kernels: &[usize],
        form: &Form,
        abilities: Abilities,
    ) -> Result<ModuleText> {
        let repairs = self.repairs(kernels, abilities);
        let mut options = Vec::from_iter(repairs.iter().filter_map(|repair| repair.kind.option()));
        options.dedup();
        let must_not_fuse = repairs.iter().any(|repair| repair.kind == RepairKind::FusedProducts);
        let mut module = ModuleText { options, repairs, ..ModuleText::default() };
        // By itself a type's pragma draws only a warning.
        let is_removed = |ty| {
            self.is_halides()
                && abilities.lacks(ty)
                && self.summary.parts.iter().any(|it| it.1 == Part::Helper(ty))
        };
        let mut copied = 0;
        for &(span, part) in &self.summary.parts {
            match part {
                Part::Helper(ty) | Part::Pragma(ty) if !is_removed(ty) => continue,
                Part::Contraction if !must_not_fuse => continue,
                _ => module.text += &self.text[copied..span.start],
            }
            copied = span.end;
            match part {
                Part::Kernel { at, .. } if kernels.binary_search(&at).is_ok() => {
                    let new_name =
                        (!form.suits_a_whole_pipeline()).then(|| rewritten_name(kernels, at));
                    self.add_kernel(&mut module, at, span, form, new_name)?
                }
                Part::Kernel { function, .. } if form.suits_a_whole_pipeline() => {
                    module.text += &self.text[span.start..function.start];
                    module.text += &self.text[function.end..span.end];
                }
                Part::Contraction => module.text += "#pragma OPENCL FP_CONTRACT OFF",
                _ => {}
            }
        }
        module.text += &self.text[copied..];
        Ok(module)
    }

    /// How many bytes a kernel's text has, which is a measure of the time that it takes to compile.
    pub fn length_of(&self, at: usize) -> usize {
        self.kernel_summary(at).map_or(0, |it| it.function.end - it.function.start)
    }

    fn is_strict(&self) -> bool {
        halide_target(&self.text)
            .is_some_and(|target| target.split('-').any(|feature| feature == "strict_float"))
    }

    fn add_kernel(
        &self,
        module: &mut ModuleText,
        at: usize,
        span: Span,
        form: &Form,
        new_name: Option<String>,
    ) -> Result<()> {
        let signature = &self.signatures()[at];
        let needs_unaligned = form.unaligned && signature.assumes_alignment();
        let is_changed = |it: &KernelSummary| needs_unaligned || !it.repairs.is_empty();
        if new_name.is_some() || self.kernel_summary(at).is_ok_and(is_changed) {
            let kernel = form.apply(self.kernel(at)?.clone())?;
            let name = new_name.unwrap_or_else(|| signature.name.to_string_lossy().into());
            module.text += "\n";
            module.text += &print(&kernel, &name);
            module.extras = kernel.extras;
        } else if needs_unaligned {
            module.text += &with_unaligned_vectors(span.text(&self.text), at);
        } else {
            module.text += span.text(&self.text);
        }
        Ok(())
    }
}

/// For a kernel that is not lowered: within it, each vector's name stands for a type that has only its
/// elements' alignment. `number` keeps one kernel's types apart from another's.
fn with_unaligned_vectors(kernel: &str, number: usize) -> String {
    let words = kernel.split(|c| !syntax::is_word_char(c));
    let vectors: BTreeSet<_> =
        words.filter_map(Numeric::named).filter(|ty| ty.is_vector()).collect();
    let (mut before, mut after) = (String::new(), String::new());
    for ty in vectors {
        let (alias, alignment) = (format!("halide_ze_{ty}_{number}"), ty.scalar.size());
        let _ = write!(
            before,
            "\ntypedef {ty} __attribute__((aligned({alignment}))) {alias};\n#define {ty} {alias}"
        );
        let _ = write!(after, "\n#undef {ty}");
    }
    format!("{before}\n{kernel}{after}\n")
}
