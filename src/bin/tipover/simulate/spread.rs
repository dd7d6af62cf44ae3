//! Several runs: each figure's mean, and how far to trust it.

use tipover::{
    Rounded,
    sim::{Estimate, Runs},
};

use super::single::View;
use crate::output::{Cell, Output, Value};

/// For each of the library's estimates in turn, the label, and the factor from its unit to the label's.
const LABELS: [(&str, f64); 8] = [
    ("runs that recover (%)", 100.0),
    ("recovery, if any (s)", 1.0),
    ("success (%)", 100.0),
    ("requests", 1.0),
    ("attempts", 1.0),
    ("wasted at all services", 1.0),
    ("rejected at all services", 1.0),
    ("p99 latency (ms)", 1e3),
];

pub fn output(view: &View<'_>, runs: &Runs) -> Output {
    let count = |outcome| runs.each().iter().filter(|run| run.recovered() == outcome).count();
    let total = runs.each().len();
    let stopped = count(None);
    let unjudged = if stopped > 0 { format!("; {stopped} stopped early") } else { String::new() };
    let mut output = Output::new(format!("Recovered in {} of {total} runs{unjudged}.", count(Some(true))));
    output.paragraph(format!("{}, seeds from {}.", view.story(), runs.each()[0].seed()));

    let estimates = LABELS.into_iter().zip(runs.estimates());
    output.tabled(estimates.filter_map(|((label, factor), (_, estimate))| Some(row(label, factor, estimate?))));
    output
}

fn row(label: &str, factor: f64, estimate: Estimate) -> Vec<Cell> {
    let shown = |value: f64| Rounded::new((value * factor).max(0.0)).to_string();
    let interval = estimate
        .interval()
        .map_or("one run only".to_owned(), |(low, high)| format!("{} to {}", shown(low), shown(high)));
    let mean = Value { json: estimate.mean().into(), text: shown(estimate.mean()) };
    vec![("figure", label.into()), ("mean", mean), ("95% interval", interval.into())]
}
