//! The `halide-ze` command. It reaches the runtime as any program does, through `libhalide_ze.so`.

mod binary;
mod columns;
mod devices;
mod doctor;
mod itself;
mod library;
mod precompile;
mod profile;
mod report;
mod run;
mod scratch;
mod selftest;
mod settings;
mod signals;
mod tune;
mod units;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use report::{Format, say};
use run::Summary;
use serde_json::json;
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Runs Halide's OpenCL pipelines on oneAPI Level Zero.
#[derive(Parser)]
#[command(name = "halide-ze", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices, their drivers and limits, and the one that would be chosen
    Devices,
    /// Print the value in force of each setting; an empty one is left to the library
    Settings,
    /// Check the loader, driver, permissions and compiler; or say how a program reaches the library
    Doctor {
        /// An executable, a library, an object file or an archive
        binary: Option<PathBuf>,
    },
    /// Check copies, kernels, textures and threads on the chosen device, and measure them
    Selftest(selftest::Options),
    #[command(name = selftest::worker::NAME, hide = true)]
    SelftestWorker,
    /// Run a program with the library preloaded
    Run {
        /// Then print the time of each stage and copy, with advice, on standard error
        #[arg(long)]
        profile: bool,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        program: Vec<OsString>,
    },
    /// Run a program, tune its kernels for later runs, and print what each gained on standard error
    Tune {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        program: Vec<OsString>,
    },
    /// Print the time of each stage and copy, with advice, from saved traces
    Profile {
        /// A file that HL_ZE_TRACE or halide_ze_trace_start has named
        #[arg(required = true, value_name = "TRACE")]
        traces: Vec<PathBuf>,
    },
    /// Fill the kernel cache from the pipelines in a program, for the device that would be chosen
    Precompile {
        /// An executable, a library, an object file or an archive
        binary: PathBuf,
    },
}

fn execute(command: Command, format: Format) -> Result<ExitCode> {
    let report = match command {
        Command::Devices => devices::report(),
        Command::Settings => settings::report(),
        Command::Doctor { binary: None } => doctor::machine::report(),
        Command::Doctor { binary: Some(path) } => doctor::file::report(&path),
        Command::Selftest(options) => selftest::report(&options, format),
        Command::SelftestWorker => return selftest::worker::serve().map(|()| ExitCode::SUCCESS),
        Command::Profile { traces } => profile::report(&traces),
        Command::Precompile { binary } => precompile::report(&binary),
        Command::Run { profile, program } => {
            let summary = profile.then_some(Summary::Profile);
            return run::run(&program[0], &program[1..], summary, format).map(ExitCode::from);
        }
        Command::Tune { program } => {
            let summary = Some(Summary::Tuning);
            return run::run(&program[0], &program[1..], summary, format).map(ExitCode::from);
        }
    }?;
    match report.print(format, std::io::stdout()) {
        // A reader that has gone, such as `head`, is no failure.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        printed => printed.context("the report cannot be written")?,
    }
    Ok(if report.success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn main() -> ExitCode {
    if std::env::args_os().eq([run::witness::NAME]) {
        let _ = run::witness::serve();
        return ExitCode::SUCCESS;
    }
    let arguments = Arguments::parse();
    let format = if arguments.json { Format::Json } else { Format::Text };
    execute(arguments.command, format).unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        if format == Format::Json {
            let _ = writeln!(std::io::stdout(), "{:#}", json!({"error": format!("{error:#}")}));
        }
        ExitCode::FAILURE
    })
}
