//! What the numbers suggest. Each piece of advice states the numbers that it rests on.

mod piece;
mod schedule;
mod transfers;

pub use piece::Advice;

use super::totals::Totals;

pub fn from(totals: &Totals) -> Vec<Advice> {
    let mut advice = Vec::new();
    for pipeline in totals.pipelines_by_time() {
        for kernel in &pipeline.kernels {
            advice.extend(schedule::of(totals, pipeline, kernel));
        }
    }
    advice.extend(transfers::of(totals));
    advice
}
