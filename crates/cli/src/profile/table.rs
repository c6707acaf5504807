//! The profile for people.

use super::advice::Advice;
use super::totals::{Kernel, Sum, Totals, slowest_first};
use crate::columns::{aligned, sides};
use crate::units;

const UNKNOWN: &str = "-";
const TIME_COLUMNS: [&str; 3] = ["calls", "total ms", "mean us"];

struct Table {
    rows: Vec<Vec<String>>,
    /// How many leading columns hold text, which is aligned to the left.
    word_columns: usize,
}

impl Table {
    fn new(words: &[&str], figures: &[&str]) -> Table {
        let titles = [words, &TIME_COLUMNS, figures].concat();
        Table {
            rows: vec![titles.into_iter().map(String::from).collect()],
            word_columns: words.len(),
        }
    }

    fn add(&mut self, words: &[&str], sum: &Sum, figures: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = words.iter().map(|&word| word.to_owned()).collect();
        row.push(sum.calls.to_string());
        row.push(format!("{:.2}", sum.microseconds / 1e3));
        row.push(format!("{:.1}", sum.microseconds / sum.calls as f64));
        row.extend(figures);
        self.rows.push(row);
    }

    fn add_heading(&mut self, heading: String) {
        self.rows.push(vec![heading]);
    }

    /// The table as text, which is empty if it has no rows.
    fn text(&self) -> String {
        if self.rows.len() == 1 {
            return String::new();
        }
        aligned(&self.rows, self.word_columns) + "\n"
    }
}

pub fn of(totals: &Totals, advice: &[Advice]) -> String {
    let mut text = stages(totals).text() + &copies(totals).text() + &host(totals).text();
    text += &notes(totals).concat();
    if !advice.is_empty() {
        text += "\nadvice\n";
        text.extend(advice.iter().map(|advice| format!("- {}\n", advice.text)));
    }
    text
}

fn stages(totals: &Totals) -> Table {
    let figures = ["share", "grid", "group", "local", "SIMD", "spill", "form"];
    let mut table = Table::new(&["stage"], &figures);
    let all = totals.kernel_sum().microseconds;
    for pipeline in totals.pipelines_by_time() {
        table.add_heading(pipeline.name());
        for kernel in slowest_first(&pipeline.kernels, |kernel| kernel.sum) {
            table.add(&[&format!("  {}", kernel.stage)], &kernel.sum, stage_figures(kernel, all));
        }
    }
    table
}

fn stage_figures(kernel: &Kernel, all_microseconds: f64) -> [String; 7] {
    let launch = &kernel.launch;
    let share = 100.0 * kernel.sum.microseconds / all_microseconds;
    [
        if share.is_finite() { format!("{share:.0}%") } else { UNKNOWN.into() },
        sides(launch.grid) + if kernel.launches_differ { "*" } else { "" },
        sides(launch.group),
        units::size(launch.local_memory_bytes),
        launch.simd_width.map_or(UNKNOWN.into(), |width| width.to_string()),
        launch.spill_bytes.map_or(UNKNOWN.into(), units::size),
        launch.form.clone().unwrap_or("original".into()),
    ]
}

fn copies(totals: &Totals) -> Table {
    let mut table = Table::new(&["copy", "route"], &["mean size", "total size", "bandwidth"]);
    for (kind, sum) in slowest_first(&totals.copies, |(_, sum)| **sum) {
        let title = match kind.name.as_str() {
            name if name == kind.direction => name.into(),
            "device copy" => kind.direction.clone(),
            name => format!("{}, {name}", kind.direction),
        };
        let figures = [
            units::size(sum.bytes / sum.calls),
            units::size(sum.bytes),
            sum.bytes_per_second().map_or(UNKNOWN.into(), units::bandwidth),
        ];
        table.add(&[&title, &kind.route], sum, figures);
    }
    table
}

fn host(totals: &Totals) -> Table {
    let mut table = Table::new(&["host"], &[]);
    for (name, sum) in slowest_first(&totals.host, |(_, sum)| **sum) {
        table.add(&[name], sum, []);
    }
    table
}

fn notes(totals: &Totals) -> Vec<String> {
    let mut notes = Vec::new();
    let mut kernels = totals.pipelines.values().flat_map(|pipeline| &pipeline.kernels);
    if kernels.any(|kernel| kernel.launches_differ) {
        notes.push("* its launches differ, and this is the last of the largest\n".into());
    }
    if totals.untimed > 0 {
        notes.push(format!("the driver gave no times for {} commands\n", totals.untimed));
    }
    let pool = ["pool_hits", "driver_allocations", "peak_allocated_bytes"];
    if let [Some(reused), Some(fresh), Some(&peak)] = pool.map(|name| totals.counters.get(name)) {
        let peak = units::size(peak);
        notes.push(format!(
            "pool: {reused} allocations reused, {fresh} from the driver, peak {peak}\n"
        ));
    }
    if totals.is_cut_short {
        notes.push(
            "the program did not exit normally, so the last events and the pool's figures are missing\n".into(),
        );
    }
    notes
}
