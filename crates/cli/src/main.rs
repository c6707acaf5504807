//! The `halide-ze` command. It reaches the runtime as any program does, through `libhalide_ze.so`.

mod binary;
mod devices;
mod doctor;
mod library;
mod profile;
mod run;

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use library::Library;
use serde_json::{Value, json};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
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
    /// Check the loader, driver, permissions and compiler; or say how a program reaches the library
    Doctor {
        /// An executable or a shared library
        binary: Option<PathBuf>,
    },
    /// Run a program with the library preloaded
    Run {
        /// Then print the time per kernel, the bytes moved and the pool's use, on standard error
        #[arg(long)]
        profile: bool,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        program: Vec<OsString>,
    },
    /// Fill the kernel cache from the pipelines in a program, for the device that would be chosen
    Precompile {
        /// An executable or a shared library
        binary: PathBuf,
    },
}

/// What a command found, in both forms.
struct Report {
    text: String,
    json: Value,
    success: bool,
}

impl Report {
    /// A reader that has gone, such as `head`, is no failure.
    fn print(&self, json: bool, mut to: impl Write) {
        let _ = if json { writeln!(to, "{:#}", self.json) } else { write!(to, "{}", self.text) };
    }
}

fn precompile(path: &Path) -> Result<Report> {
    let file = binary::Binary::read(path)?;
    let sources = file.sources();
    if sources.is_empty() {
        bail!("{} holds no Halide OpenCL pipeline", path.display());
    }
    let library = Library::open()?;
    let device = library.device(library::CURRENT_DEVICE)?.name();
    sources.iter().try_for_each(|source| library.precompile(source))?;
    library.print_warnings();
    Ok(Report {
        text: format!("cached {} pipelines for {device}\n", sources.len()),
        json: json!({"pipelines": sources.len(), "device": device}),
        success: true,
    })
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let report = match command {
        Command::Devices => devices::report(),
        Command::Doctor { binary: None } => doctor::report(),
        Command::Doctor { binary: Some(path) } => binary::report(&path),
        Command::Precompile { binary } => precompile(&binary),
        Command::Run { profile, program } => match run::run(&program, profile, json) {
            Ok(code) => return ExitCode::from(code),
            Err(error) => Err(error),
        },
    };
    match report {
        Ok(report) => {
            report.print(json, std::io::stdout());
            ExitCode::from(u8::from(!report.success))
        }
        Err(error) => {
            eprintln!("halide-ze: {error:#}");
            if json {
                let _ = writeln!(std::io::stdout(), "{:#}", json!({"error": format!("{error:#}")}));
            }
            ExitCode::FAILURE
        }
    }
}
