//! Makes any one module of a program for one device: its text, its options, and what the user is
//! told about them.

use super::compile::{self, Job};
use super::dump;
use super::program::{Author, Program};
use super::support::Support;
use crate::error::{KernelFault, Result, failure};
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use crate::ze::{Context, Gpu, Module};
use halide_ze_compiler::{Extra, Form, Mapping, Repair};
use std::collections::HashSet;
use std::ffi::CString;
use std::sync::{Arc, Mutex, Once, OnceLock};

/// The kernels that one module holds.
#[derive(Clone, Copy)]
pub(super) enum Contents {
    /// All that the device can run as they are.
    Shared,
    /// The kernel at this position.
    Alone(usize),
}

/// A module that the driver has taken.
pub(super) struct Loaded {
    pub module: Arc<Module>,
    /// What its kernels take after Halide's arguments.
    pub extras: Vec<Extra>,
    /// The stem of its file in a dump.
    pub name: String,
}

pub(super) struct Compiler {
    pub context: Arc<Context>,
    pub options: String,
    /// The repairs that have been logged and counted. Every form of a kernel repeats them.
    reported: Mutex<HashSet<String>>,
    /// Dumps the source as it was received.
    received: Once,
    /// Why some module is not in the cache.
    pub uncached: OnceLock<String>,
}

impl Compiler {
    pub fn new(context: Arc<Context>, options: &str) -> Compiler {
        let options = options.trim().into();
        Compiler {
            context,
            options,
            reported: Mutex::default(),
            received: Once::new(),
            uncached: OnceLock::new(),
        }
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.context.gpu
    }

    pub fn module(&self, program: &Program, contents: Contents, form: &Form) -> Result<Loaded> {
        self.context.check_alive()?;
        if program.author == Author::Application {
            let name = || format!("{}.received", program.label.id());
            self.received.call_once(|| dump::write(name, program.text.as_bytes()));
        }
        let gpu = self.gpu();
        let (kernels, support) = match contents {
            Contents::Shared => {
                let is_native = |&at: &usize| Support::of(program, at, gpu) == Support::Native;
                ((0..program.kernels.len()).filter(is_native).collect(), Support::Native)
            }
            Contents::Alone(only) => (vec![only], Support::of(program, only, gpu)),
        };
        if let Some(lack) = support.lack(gpu) {
            return Err(KernelFault::NotBuilt.error(lack));
        }

        let made = program.source.module(&kernels, form, support.abilities(gpu));
        let made = made.map_err(|why| {
            KernelFault::NotBuilt
                .error(format!("it has no form that is {}: {why}", form.words().join(" and ")))
        })?;
        self.report(program, &made.repairs);
        // Bytes that are not UTF-8 can only be in a comment or a string, and reach the compiler as they came.
        let text = match made.text == program.text.to_string_lossy() {
            true => program.text.clone(),
            false => CString::new(made.text).unwrap_or_default(),
        };
        let name = dump_name(program, contents, form);
        if program.author == Author::Application {
            dump::write(|| name.clone(), text.as_bytes());
        }

        let options = [&[self.options.as_str()], &made.options[..]].concat().join(" ");
        let options =
            CString::new(options).map_err(|_| failure!("the build options hold a NUL"))?;
        let job = Job {
            source: &text,
            options: &options,
            large_buffers: form.large,
            emulates_doubles: support == Support::Emulated,
            author: program.author,
            is_trial: matches!(form.mapping, Mapping::Tuned(_)),
        };
        let compiled = compile::module(&self.context, &job)?;
        if let Err(why) = compiled.cached {
            self.uncached.get_or_init(|| why.to_string());
        }
        Ok(Loaded { module: compiled.module, extras: made.extras, name })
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

/// As in `0123abcd.compiled`, or `0123abcd.KERNEL.fold4.unaligned.compiled`.
fn dump_name(program: &Program, contents: Contents, form: &Form) -> String {
    let mut parts = vec![program.label.id()];
    if let Contents::Alone(kernel) = contents {
        // A file's name has at most 255 bytes. The position tells apart names that are cut.
        let name = program.kernels[kernel].name.to_string_lossy();
        parts.push(format!("{kernel}.{name:.160}"));
    }
    parts.extend(form.words());
    parts.join(".") + ".compiled"
}
