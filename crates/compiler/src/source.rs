//! A pipeline's text, read once, and the text of each module that is made from it.

use crate::form::Form;
use crate::ir::{Binary, Extra, Kernel, Op, Statement, remove_dead_code, verified, walk};
use crate::lower::{Dialect, lower};
use crate::optimise::{self, Knowledge, Launch, Processor, Tuning};
use crate::outline::{Part, halide_target, outline};
use crate::print::print;
use crate::repair;
use crate::repair_kind::{RepairKind, Repairs};
use crate::reshape::{self, GroupRewrite};
use crate::signature::{Signature, signatures};
use crate::syntax::{self, Function, Span};
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};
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
    /// What a kernel that has the module to itself takes after Halide's arguments.
    pub extras: Vec<Extra>,
}

struct Lowered {
    kernel: Kernel,
    repairs: Repairs,
    /// Worked out when a group is first too large.
    group_rewrite: OnceLock<Result<GroupRewrite>>,
}

pub struct Source {
    text: String,
    /// Absent where nothing may be changed.
    dialect: Option<Dialect>,
    parts: Vec<(Span, Part)>,
    signatures: Vec<Signature>,
    kernels: Vec<Result<Lowered>>,
}

fn lower_and_repair(function: &Function, dialect: Dialect) -> Result<Lowered> {
    let (mut kernel, mut repairs) = lower(function, dialect)?;
    for (kind, pass) in repair::PASSES.into_iter().filter(|_| dialect == Dialect::Halide) {
        kernel = verified(kernel);
        repairs.add(kind, pass(&mut kernel));
    }
    remove_dead_code(&mut kernel);
    Ok(Lowered { kernel: verified(kernel), repairs, group_rewrite: OnceLock::new() })
}

impl Source {
    /// Any text gives a source. Its time and memory are linear in the text.
    pub fn new(text: &str, liberty: Liberty) -> Source {
        let module = syntax::parse(text);
        let dialect = if halide_target(text).is_some() { Dialect::Halide } else { Dialect::Plain };
        let dialect = (liberty == Liberty::Repair).then_some(dialect);
        let mut namesakes = FxHashMap::<&str, usize>::default();
        module.kernels().for_each(|kernel| *namesakes.entry(kernel.name).or_default() += 1);
        let lowered = |function: &Function| match dialect.ok_or(Unsupported::NotUnderstood)? {
            // A launch names its kernel, so it would find only the first.
            Dialect::Halide if namesakes[function.name] > 1 => {
                Err(Unsupported::AmbiguousName(function.name.into()))
            }
            dialect => lower_and_repair(function, dialect),
        };
        Source {
            text: text.into(),
            dialect,
            parts: outline(&module),
            signatures: signatures(&module),
            kernels: module.kernels().map(lowered).collect(),
        }
    }

    /// One for each kernel, in order. The other functions name a kernel by its position here.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// The repaired kernel.
    pub fn kernel(&self, at: usize) -> Result<&Kernel> {
        self.kernels[at].as_ref().map(|lowered| &lowered.kernel).map_err(Clone::clone)
    }

    /// Why a kernel must not run even as it was written, if it must not.
    pub fn fault(&self, at: usize) -> Option<&Unsupported> {
        self.kernels[at].as_ref().err().filter(|why| matches!(why, Unsupported::AmbiguousName(_)))
    }

    /// A text that two kernels share if they differ only in their names.
    pub fn canonical_text(&self, at: usize) -> Result<String> {
        Ok(print(self.kernel(at)?, ONLY_KERNEL))
    }

    /// What a kernel needs when its group is too large.
    pub fn group_rewrite(&self, at: usize) -> Result<GroupRewrite> {
        let Lowered { kernel, group_rewrite, .. } =
            self.kernels[at].as_ref().map_err(Clone::clone)?;
        let work_out = || match kernel.items_cooperate() {
            // Only a trial shows whether every variable can be kept.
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

    fn halides_kernel(&self, at: usize) -> Option<&Kernel> {
        self.kernel(at).ok().filter(|_| self.dialect == Some(Dialect::Halide))
    }

    /// The module of the kernels at these positions, in rising order. A kernel that needs no change is in
    /// it as it was written. Unless the form [suits a whole pipeline](Form::suits_a_whole_pipeline),
    /// there must be one kernel, which is then named [`ONLY_KERNEL`].
    pub fn module(
        &self,
        kernels: &[usize],
        form: &Form,
        abilities: Abilities,
    ) -> Result<ModuleText> {
        let is_halides = self.dialect == Some(Dialect::Halide);
        let is_unusable = |ty| is_halides && abilities.lacks(ty);
        let helpers = |ty| {
            self.parts.iter().filter(|part| matches!(part.1, Part::Helper(of) if of == ty)).count()
        };
        let removed =
            [Scalar::Half, Scalar::Double].map(|ty| if is_unusable(ty) { helpers(ty) } else { 0 });
        let mut module = ModuleText::default();
        module.add_repair(RepairKind::UnusableHelpers, None, removed.iter().sum());
        if is_halides && abilities.correct_rounding && self.is_strict() {
            let lowered = kernels.iter().filter_map(|&at| self.kernel(at).ok());
            module.add_repair(
                RepairKind::StrictFloat,
                None,
                lowered.map(approximate_operations).sum(),
            );
        }
        let mut copied = 0;
        for &(span, part) in &self.parts {
            match part {
                Part::Helper(ty) if !is_unusable(ty) => continue,
                // By itself the pragma draws only a warning.
                Part::Pragma(ty) if removed[usize::from(ty == Scalar::Double)] == 0 => continue,
                _ => module.text += &self.text[copied..span.start],
            }
            copied = span.end;
            match part {
                Part::Kernel { at, .. } if kernels.binary_search(&at).is_ok() => {
                    self.add_kernel(&mut module, at, span, form)?
                }
                Part::Kernel { function, .. } if form.suits_a_whole_pipeline() => {
                    module.text += &self.text[span.start..function.start];
                    module.text += &self.text[function.end..span.end];
                }
                _ => {}
            }
        }
        module.text += &self.text[copied..];
        module.options = module.repairs.iter().filter_map(|repair| repair.kind.option()).collect();
        module.options.dedup();
        Ok(module)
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
    ) -> Result<()> {
        let signature = &self.signatures[at];
        let name = signature.name.to_string_lossy();
        let keeps_its_name = form.suits_a_whole_pipeline();
        let needs_unaligned = form.unaligned && signature.assumes_alignment();
        match &self.kernels[at] {
            Ok(Lowered { kernel, repairs, .. })
                if !repairs.is_empty() || needs_unaligned || !keeps_its_name =>
            {
                repairs
                    .iter()
                    .for_each(|(kind, count)| module.add_repair(kind, Some(&name), count));
                let kernel = form.apply(kernel.clone())?;
                module.text += "\n";
                module.text += &print(&kernel, if keeps_its_name { &name } else { ONLY_KERNEL });
                module.extras = kernel.extras;
            }
            Err(why) if !keeps_its_name => return Err(why.clone()),
            _ if needs_unaligned => {
                module.text += &with_unaligned_vectors(span.text(&self.text), at)
            }
            _ => module.text += span.text(&self.text),
        }
        Ok(())
    }
}

impl ModuleText {
    fn add_repair(&mut self, kind: RepairKind, kernel: Option<&str>, count: usize) {
        self.repairs.extend((count > 0).then(|| Repair {
            kind,
            kernel: kernel.map(Into::into),
            count,
        }));
    }
}

/// How many float divisions and square roots there are, which OpenCL may approximate unless asked.
fn approximate_operations(kernel: &Kernel) -> usize {
    let mut count = 0;
    walk(&kernel.body, &mut |statement| {
        let Statement::Let(value) = *statement else { return };
        let is_approximate = match &kernel[value].op {
            Op::Call(function, _) => **function == *"sqrt",
            op => matches!(op, Op::Binary(Binary::Div, _)),
        };
        count += usize::from(is_approximate && kernel[value].ty.scalar == Scalar::Float);
    });
    count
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
