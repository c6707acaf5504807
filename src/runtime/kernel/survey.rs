//! What would be done to a pipeline's kernels on a device, told without compiling anything.

use super::fit::USUAL_LARGEST_GROUP;
use super::program::{Author, Program};
use super::support::Support;
use crate::settings::SETTINGS;
use crate::ze::Gpu;
use halide_ze_compiler::{Form, GroupRewrite, Repair};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FindingKind {
    Repair,
    Emulated,
    CannotRun,
    Split,
    Fold,
    CannotFit,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        match self {
            FindingKind::Repair => "repair",
            FindingKind::Emulated => "emulated",
            FindingKind::CannotRun => "cannot_run",
            FindingKind::Split => "split",
            FindingKind::Fold => "fold",
            FindingKind::CannotFit => "cannot_fit",
        }
    }
}

pub struct Finding {
    pub kind: FindingKind,
    /// Absent for the module as a whole.
    pub kernel: Option<String>,
    /// A sentence for the user, which does not name the kernel.
    pub text: String,
}

pub fn survey(gpu: &Gpu, source: &[u8]) -> Vec<Finding> {
    let program = Program::new(source, Author::Application);
    let mut findings = repairs(gpu, &program);
    for (at, kernel) in program.working_kernels() {
        let name = kernel.name.to_string_lossy();
        let mut add =
            |(kind, text)| findings.push(Finding { kind, kernel: Some((*name).into()), text });
        let support = Support::of(&program, at, gpu);
        if let Some(lack) = support.lack(gpu) {
            add((FindingKind::CannotRun, format!("would fail: {lack}")));
            continue;
        }
        if support == Support::Emulated {
            add((FindingKind::Emulated, "its doubles would be emulated, which is slow".into()));
        }
        if gpu.max_group < USUAL_LARGEST_GROUP {
            add(large_group(gpu, &program, at));
        }
    }
    findings
}

fn repairs(gpu: &Gpu, program: &Program) -> Vec<Finding> {
    let all = Vec::from_iter(0..program.kernels.len());
    let module = program.source.module(&all, &Form::default(), Support::Native.abilities(gpu));
    let finding = |Repair { kind, kernel, count }| Finding {
        kind: FindingKind::Repair,
        kernel,
        text: format!("would be repaired: {kind} ({count}x)"),
    };
    module.unwrap_or_default().repairs.into_iter().map(finding).collect()
}

/// The source does not give the size of a group, so this reports what would happen to a large one.
fn large_group(gpu: &Gpu, program: &Program, kernel: usize) -> (FindingKind, String) {
    let (kind, fate) = match program.source.group_rewrite(kernel) {
        _ if !SETTINGS.repair => (FindingKind::CannotFit, "fail, since repairs are off".into()),
        Ok(GroupRewrite::Split) => (FindingKind::Split, "be split".into()),
        Ok(GroupRewrite::Fold) => (FindingKind::Fold, "be folded".into()),
        Err(why) => (FindingKind::CannotFit, format!("fail: {why}")),
    };
    (kind, format!("a work-group of more than {} items would {fate}", gpu.max_group))
}
