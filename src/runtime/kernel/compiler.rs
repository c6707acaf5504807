//! Makes any one module of a program for one device: its text, its options, and what the user is
//! told about them.

use super::compile::{self, Job};
use super::dump;
use super::form::{Contents, Form};
use super::program::{Author, Program};
use super::support::Support;
use crate::error::{KernelFault, Result, failure};
use crate::lock;
use crate::plan::source::fold::Method;
use crate::plan::source::recipe::Recipe;
use crate::plan::source::repair::Repair;
use crate::runtime::diagnostics::stats::STATS;
use crate::ze::{Context, Gpu, Module};
use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::CString;
use std::sync::{Arc, Mutex, Once, OnceLock};

pub(super) struct Compiler {
    context: Arc<Context>,
    options: String,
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

    pub fn module(&self, program: &Program, contents: Contents, form: Form) -> Result<Arc<Module>> {
        self.context.check_alive()?;
        if program.author == Author::Application {
            let name = || format!("{}.received", program.label.id());
            self.received.call_once(|| dump::write(name, program.source.as_bytes()));
        }
        let gpu = self.gpu();
        let support_of = |kernel| Support::of(kernel, gpu);
        let (kernels, support, method): (Vec<bool>, _, _) = match contents {
            Contents::Shared => {
                let is_native = |kernel| support_of(kernel) == Support::Native;
                (program.kernels.iter().map(is_native).collect(), Support::Native, None)
            }
            Contents::Alone(only, method) => {
                let kernels = (0..program.kernels.len()).map(|at| at == only).collect();
                (kernels, support_of(&program.kernels[only]), method)
            }
        };
        if let Some(lack) = support.lack(gpu) {
            return Err(KernelFault::NotBuilt.error(lack));
        }

        let repair = support.abilities(gpu);
        let recipe = Recipe { kernels: &kernels, repair, unaligned: form.unaligned, method };
        let source = program.source.to_string_lossy();
        let made = recipe.apply(&source).map_err(|obstacle| {
            KernelFault::NotBuilt.error(format!("it cannot be split or folded: {obstacle}"))
        })?;
        self.report(program, &made.repairs);
        let text = match made.text {
            Cow::Borrowed(_) => program.source.clone(),
            Cow::Owned(text) => CString::new(text).unwrap_or_default(),
        };
        if program.author == Author::Application {
            dump::write(|| dump_name(program, contents, form), text.as_bytes());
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
        };
        let compiled = compile::module(&self.context, &job)?;
        if let Err(why) = compiled.cached {
            self.uncached.get_or_init(|| why.to_string());
        }
        Ok(compiled.module)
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
fn dump_name(program: &Program, contents: Contents, form: Form) -> String {
    let mut parts = vec![program.label.id()];
    if let Contents::Alone(kernel, method) = contents {
        // A file's name has at most 255 bytes. The position tells apart names that are cut.
        let name = program.kernels[kernel].name.to_string_lossy();
        parts.push(format!("{kernel}.{name:.160}"));
        parts.extend(method.map(|method| match method {
            Method::Split => "split".into(),
            Method::Fold { roles } => format!("fold{roles}"),
        }));
    }
    parts.extend(form.unaligned.then(|| "unaligned".into()));
    parts.join(".") + ".compiled"
}
