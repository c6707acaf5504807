//! Builds one module of a program for one device, and logs and dumps what was done to its text.

use super::cache;
use super::compile::{self, Compiled, Job};
use super::dump;
use super::program::{Author, Program};
use super::support::Support;
use crate::error::{KernelFault, Result, failure};
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use crate::settings::SETTINGS;
use crate::ze::{Context, Gpu, Module};
use halide_ze_compiler::{Extra, Form, Mapping, Repair};
use std::collections::HashSet;
use std::ffi::CString;
use std::sync::{Arc, Mutex, Once, OnceLock};

/// The kernels that one file of a dump holds.
#[derive(Clone, Copy)]
pub(super) enum Contents {
    /// All kernels that the device runs without emulation.
    Shared,
    /// The kernel at this position.
    Alone(usize),
}

/// How a pipeline's kernels are put into modules.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    /// Cached kernels are reused from whatever modules hold them, and the rest compile in parallel.
    Quickest,
    /// All go into one module, which any later release can find in the cache from the text alone.
    Whole,
}

/// A kernel in a loaded module.
pub(super) struct LoadedKernel {
    pub module: Arc<Module>,
    /// Its name in that module, which may be the name of an identical kernel from another pipeline.
    pub symbol: String,
    /// Where that kernel takes each of Halide's arguments. It is empty if they are in Halide's order.
    pub positions: Vec<usize>,
    /// The parameters that follow Halide's.
    pub extras: Vec<Extra>,
    /// The stem of its file in a dump.
    pub name: String,
}

pub(super) struct Compiler {
    pub context: Arc<Context>,
    pub options: String,
    pub packing: Packing,
    /// The repairs that have been logged and counted. Every form of a kernel repeats them.
    reported: Mutex<HashSet<String>>,
    /// Dumps the source as it was received.
    received: Once,
    /// Why some module is not in the cache.
    pub uncached: OnceLock<String>,
}

impl Compiler {
    pub fn new(context: Arc<Context>, options: &str, packing: Packing) -> Compiler {
        let options = options.trim().into();
        Compiler {
            context,
            options,
            packing,
            reported: Mutex::default(),
            received: Once::new(),
            uncached: OnceLock::new(),
        }
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.context.gpu
    }

    /// The positions of the kernels that the device can run as they are.
    pub fn native_kernels(&self, program: &Program) -> Vec<usize> {
        let is_native = |&at: &usize| Support::of(program, at, self.gpu()) == Support::Native;
        (0..program.kernels.len()).filter(is_native).collect()
    }

    /// One kernel in a module of its own.
    pub fn alone(&self, program: &Program, kernel: usize, form: &Form) -> Result<LoadedKernel> {
        self.announce(program, Contents::Alone(kernel), form)?;
        let (Compiled { module, .. }, extras) = self.compile(program, &[kernel], form)?;
        let name = Contents::Alone(kernel).dump_name(program, form);
        let symbol = program.symbol(&[kernel], kernel, form);
        Ok(LoadedKernel { module, symbol, positions: Vec::new(), extras, name })
    }

    /// Logs the repairs and writes the dump. This is separate from compiling, so that it also
    /// happens on a cache hit.
    pub fn announce(&self, program: &Program, contents: Contents, form: &Form) -> Result {
        self.context.check_alive()?;
        let kernels = match contents {
            Contents::Shared => self.native_kernels(program),
            Contents::Alone(only) => vec![only],
        };
        let dumps = program.author == Author::Application && SETTINGS.dump.is_some();
        if dumps {
            let name = || format!("{}.received", program.label.id());
            self.received.call_once(|| dump::write(name, program.text.as_bytes()));
        }
        let abilities = self.support(program, &kernels)?.abilities(self.gpu());
        self.report(program, &program.source.repairs(&kernels, abilities));
        if dumps {
            let text = self.job(program, &kernels, form)?.0.source;
            dump::write(|| contents.dump_name(program, form), text.as_bytes());
        }
        Ok(())
    }

    /// Whether the cache has a module of just these kernels.
    pub fn is_cached(&self, program: &Program, kernels: &[usize], form: &Form) -> Result<bool> {
        Ok(cache::is_on() && cache::has(&self.job(program, kernels, form)?.0.entry(self.gpu()).key))
    }

    /// One module of these kernels, and what they take after Halide's arguments.
    pub fn compile(
        &self,
        program: &Program,
        kernels: &[usize],
        form: &Form,
    ) -> Result<(Compiled, Vec<Extra>)> {
        let (job, extras) = self.job(program, kernels, form)?;
        let compiled = compile::module(&self.context, &job)?;
        if let Err(why) = &compiled.cached {
            self.uncached.get_or_init(|| why.to_string());
        }
        Ok((compiled, extras))
    }

    /// Checks only the first kernel, since kernels share a module only if all are native.
    fn support(&self, program: &Program, kernels: &[usize]) -> Result<Support> {
        let support =
            kernels.first().map_or(Support::Native, |&at| Support::of(program, at, self.gpu()));
        support.lack(self.gpu()).map_or(Ok(support), |lack| Err(KernelFault::NotBuilt.error(lack)))
    }

    fn job(&self, program: &Program, kernels: &[usize], form: &Form) -> Result<(Job, Vec<Extra>)> {
        let support = self.support(program, kernels)?;
        let made = program.source.module(kernels, form, support.abilities(self.gpu()));
        let made = made.map_err(|why| {
            KernelFault::NotBuilt
                .error(format!("it has no form that is {}: {why}", form.words().join(" and ")))
        })?;
        // Bytes that are not UTF-8 can only be in a comment or a string, and reach the compiler as they came.
        let source = match made.text == program.text.to_string_lossy() {
            true => program.text.clone(),
            false => CString::new(made.text).unwrap_or_default(),
        };
        let options = [&[self.options.as_str()], &made.options[..]].concat().join(" ");
        let job = Job {
            source,
            options: CString::new(options).map_err(|_| failure!("the build options hold a NUL"))?,
            large_buffers: form.large,
            emulates_doubles: support == Support::Emulated,
            author: program.author,
            is_trial: matches!(form.mapping, Mapping::Tuned(_)),
        };
        Ok((job, made.extras))
    }

    fn report(&self, program: &Program, repairs: &[Repair]) {
        for Repair { kind, kernel, count } in repairs {
            let place = match kernel {
                Some(name) => format!("kernel {name}"),
                None => format!("pipeline {}", program.label.id()),
            };
            let what = format!("{place}: repaired: {kind}");
            if lock(&self.reported).insert(what.clone()) {
                STATS.repairs.add(1);
                log::info!("{what} ({count}x)");
            }
        }
    }
}

impl Contents {
    /// As in `0123abcd.compiled`, or `0123abcd.KERNEL.fold4.unaligned.compiled`.
    pub fn dump_name(self, program: &Program, form: &Form) -> String {
        let mut parts = vec![program.label.id()];
        if let Contents::Alone(kernel) = self {
            // A file's name has at most 255 bytes. The position tells apart names that are cut.
            let name = program.kernels[kernel].name.to_string_lossy();
            parts.push(format!("{kernel}.{name:.160}"));
        }
        parts.extend(form.words());
        parts.join(".") + ".compiled"
    }
}
