//! Adds up the events of traces. `docs/profile.md` describes them.

use super::trace_file;
use crate::binary;
use anyhow::Result;
use halide_ze_abi::stage_of;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub calls: u64,
    pub microseconds: f64,
    pub bytes: u64,
}

impl Sum {
    pub fn add(&mut self, other: &Sum) {
        self.calls += other.calls;
        self.microseconds += other.microseconds;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }

    pub fn of<'a>(parts: impl IntoIterator<Item = &'a Sum>) -> Sum {
        let mut all = Sum::default();
        parts.into_iter().for_each(|part| all.add(part));
        all
    }

    pub fn bytes_per_second(&self) -> Option<f64> {
        (self.microseconds > 0.0).then(|| self.bytes as f64 * 1e6 / self.microseconds)
    }
}

/// What a launch looked like, and what the driver made of its kernel.
#[derive(Clone, Default, PartialEq)]
pub struct Launch {
    /// In groups.
    pub grid: [u32; 3],
    pub group: [u32; 3],
    pub local_memory_bytes: u64,
    pub simd_width: Option<u64>,
    pub spill_bytes: Option<u64>,
    /// Absent unless it is a tuned one.
    pub form: Option<String>,
}

impl Launch {
    fn read(args: &Value) -> Launch {
        let sides = |key: &str| [0, 1, 2].map(|at| args[key][at].as_u64().unwrap_or(0) as u32);
        Launch {
            grid: sides("grid"),
            group: sides("group"),
            local_memory_bytes: args["local_memory_bytes"].as_u64().unwrap_or(0),
            simd_width: args["simd_width"].as_u64().filter(|&width| width > 0),
            spill_bytes: args["spill_bytes"].as_u64(),
            form: args["form"].as_str().map(Into::into),
        }
    }

    pub fn groups(&self) -> u64 {
        product(self.grid)
    }

    pub fn items_in_group(&self) -> u64 {
        product(self.group)
    }

    pub fn items(&self) -> u64 {
        self.groups().saturating_mul(self.items_in_group())
    }
}

fn product(sides: [u32; 3]) -> u64 {
    sides.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// What the library has found by rehearsing a launch. Without that, it is all zeros.
#[derive(Clone, Default)]
pub struct Habits {
    /// The work-items of the launch that was rehearsed.
    items: u64,
    pub accesses_in_turn: u64,
    pub serial_accesses: u64,
    pub serial_stage: Option<String>,
    pub column_share: f64,
}

impl Habits {
    fn read(args: &Value) -> Habits {
        Habits {
            items: Launch::read(args).items(),
            accesses_in_turn: args["accesses_in_turn"].as_u64().unwrap_or(0),
            serial_accesses: args["serial_accesses"].as_u64().unwrap_or(0),
            serial_stage: args["serial_stage"].as_str().map(Into::into),
            column_share: args["column_share"].as_f64().unwrap_or(0.0),
        }
    }
}

pub struct Kernel {
    pub name: String,
    pub stage: String,
    pub sum: Sum,
    /// The last of the launches with the most groups.
    pub launch: Launch,
    pub launches_differ: bool,
    /// A digest of each list of scalars that it was given.
    pub arguments: BTreeSet<u64>,
    /// The habits of the launch with the most items.
    pub habits: Habits,
}

#[derive(Default)]
pub struct Pipeline {
    /// The name of the pipeline's function, if the program's symbols give it.
    function: Option<String>,
    /// In the order of their first launches.
    pub kernels: Vec<Kernel>,
    positions: BTreeMap<String, usize>,
    /// Habits by kernel name. They appear in the trace before the kernel's first launch.
    habits: BTreeMap<String, Habits>,
}

impl Pipeline {
    /// Halide never tells the runtime a pipeline's name, so without symbols it is named after its
    /// last stage.
    pub fn name(&self) -> String {
        let last = self.kernels.last().map_or("", |kernel| &kernel.stage);
        let func = last.split(' ').next().unwrap_or(last);
        self.function.clone().unwrap_or_else(|| format!("the pipeline of {func}"))
    }

    pub fn sum(&self) -> Sum {
        Sum::of(self.kernels.iter().map(|kernel| &kernel.sum))
    }

    fn add_launch(&mut self, name: &str, args: &Value, sum: &Sum) {
        let launch = Launch::read(args);
        let position = *self.positions.entry(name.into()).or_insert(self.kernels.len());
        if position == self.kernels.len() {
            self.kernels.push(Kernel {
                name: name.into(),
                stage: stage_of(name),
                sum: Sum::default(),
                launch: launch.clone(),
                launches_differ: false,
                arguments: BTreeSet::new(),
                habits: Habits::default(),
            });
        }
        let kernel = &mut self.kernels[position];
        kernel.sum.add(sum);
        kernel.arguments.extend(args["arguments"].as_u64());
        if let Some(habits) = self.habits.remove(name).filter(|it| it.items >= kernel.habits.items)
        {
            kernel.habits = habits;
        }
        kernel.launches_differ |= launch != kernel.launch;
        if launch.groups() >= kernel.launch.groups() {
            kernel.launch = launch;
        }
    }
}

/// Copy commands that belong in one row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CopyKind {
    pub name: String,
    pub direction: String,
    pub route: String,
    /// Sizes within a factor of four go together.
    size_class: u32,
}

/// Identifies the data of a transfer.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Contents {
    Digest(u64),
    /// The host address, used where the trace has no digest.
    Address(String),
}

/// A buffer that a call has filled on the host, read on the device and freed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct HostStage {
    pub name: String,
    /// The last stage that reads it.
    pub reader: String,
    pub bytes: u64,
}

/// Host memory of one process, as the application has uploaded or downloaded it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TransferredMemory {
    pub is_upload: bool,
    pub is_pinned: bool,
    pub process: u64,
    pub contents: Contents,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Totals {
    /// By the fingerprint of their source.
    pub pipelines: BTreeMap<String, Pipeline>,
    pub copies: BTreeMap<CopyKind, Sum>,
    /// How many times each transfer took place.
    pub transfers: BTreeMap<TransferredMemory, u64>,
    /// With the number of calls that made each.
    pub host_stages: BTreeMap<HostStage, u64>,
    pub host: BTreeMap<String, Sum>,
    pub counters: BTreeMap<String, u64>,
    pub on_integrated_device: bool,
    pub is_python: bool,
    /// Commands for which the driver gave no timestamps.
    pub untimed: u64,
    pub is_cut_short: bool,
}

impl Totals {
    pub fn add_trace(&mut self, path: &Path) -> Result<()> {
        let counters = trace_file::read(File::open(path)?, |event| self.add_event(event))?;
        self.is_cut_short |= counters.is_none();
        for (name, count) in counters.into_iter().flatten() {
            let total = self.counters.entry(name).or_default();
            *total = total.saturating_add(count);
        }
        Ok(())
    }

    fn add_event(&mut self, event: &Value) {
        let args = &event["args"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let name = event["name"].as_str().unwrap_or_default();
        let bytes = args["bytes"].as_u64().unwrap_or(0);
        let sum = Sum { calls: 1, microseconds: event["dur"].as_f64().unwrap_or(0.0), bytes };
        self.untimed += u64::from(args["untimed"] == true);
        match (event["cat"].as_str(), name) {
            (Some("kernel"), _) => {
                let pipeline = self.pipelines.entry(text(&args["pipeline"])).or_default();
                pipeline.add_launch(name, args, &sum);
            }
            (Some("copy"), _) => {
                let kind = CopyKind {
                    name: name.into(),
                    direction: args["direction"].as_str().unwrap_or(name).into(),
                    route: text(&args["route"]),
                    size_class: bytes.max(1).ilog(4),
                };
                self.copies.entry(kind).or_default().add(&sum);
            }
            (Some("transfer"), _) => {
                let transfer = TransferredMemory {
                    is_upload: name == "upload",
                    is_pinned: args["pinned"] == true,
                    process: event["pid"].as_u64().unwrap_or(0),
                    contents: (args["digest"].as_u64())
                        .map_or_else(|| Contents::Address(text(&args["host"])), Contents::Digest),
                    bytes,
                };
                *self.transfers.entry(transfer).or_default() += 1;
            }
            (Some(_), _) => self.host.entry(name.into()).or_default().add(&sum),
            (None, "device") => self.on_integrated_device |= args["integrated"] == true,
            (None, "process_name") => {
                self.is_python |= text(&args["program"]).starts_with("python")
            }
            (None, "habits") => {
                let pipeline = self.pipelines.entry(text(&args["pipeline"])).or_default();
                let (found, known) =
                    (Habits::read(args), pipeline.habits.entry(text(&args["kernel"])).or_default());
                if found.items >= known.items {
                    *known = found;
                }
            }
            (None, "host stage") => {
                let reader = stage_of(&text(&args["kernel"]));
                let stage = HostStage { name: text(&args["buffer"]), reader, bytes };
                *self.host_stages.entry(stage).or_default() += 1;
            }
            (None, "pipeline") => {
                let pipeline = self.pipelines.entry(text(&args["pipeline"])).or_default();
                if let (None, Some(file), Some(offset)) =
                    (&pipeline.function, args["file"].as_str(), args["offset"].as_u64())
                {
                    pipeline.function = binary::pipeline_name(file.as_ref(), offset);
                }
            }
            (None, _) => {}
        }
    }

    /// The pipelines that ran, slowest first.
    pub fn pipelines_by_time(&self) -> Vec<&Pipeline> {
        let ran = self.pipelines.values().filter(|pipeline| !pipeline.kernels.is_empty());
        slowest_first(ran, |pipeline| pipeline.sum())
    }

    pub fn kernel_sum(&self) -> Sum {
        Sum::of(self.pipelines.values().flat_map(|p| &p.kernels).map(|kernel| &kernel.sum))
    }
}

pub fn slowest_first<T>(rows: impl IntoIterator<Item = T>, sum: impl Fn(&T) -> Sum) -> Vec<T> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by(|a, b| sum(b).microseconds.total_cmp(&sum(a).microseconds));
    rows
}
