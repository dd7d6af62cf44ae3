//! Several runs: each figure's mean, and how far to trust it.

use serde_json::json;
use tipover::{
    Rounded,
    sim::{Estimate, Run, Runs},
};

use super::{figures, single::View};
use crate::output::{Block, Field, Output, Table, Value};

type Figure = fn(&Run) -> Option<f64>;

/// The key, the label, the factor from the key's unit to the label's, and the figure.
const FIGURES: [(&str, &str, f64, Figure); 7] = [
    ("recovery_s", "recovery, if any (s)", 1.0, |run| run.recovery().map(|time| time.as_secs())),
    ("success", "success (%)", 100.0, |run| {
        let seen = run.totals().requests();
        figures::share(seen.succeeded(), seen.succeeded() + seen.failed()).map(|share| share.get())
    }),
    ("requests", "requests", 1.0, |run| Some(run.totals().requests().requests() as f64)),
    ("attempts", "attempts", 1.0, |run| Some(run.totals().requests().attempts() as f64)),
    ("wasted", "wasted at all services", 1.0, |run| {
        Some(run.totals().services().iter().map(|seen| seen.wasted() as f64).sum())
    }),
    ("rejected", "rejected at all services", 1.0, |run| {
        Some(run.totals().services().iter().map(|seen| seen.rejected() as f64).sum())
    }),
    ("p99_s", "p99 latency (ms)", 1e3, |run| run.totals().latency().map(|latency| latency.p99().as_secs())),
];

pub fn output(view: &View<'_>, runs: Runs) -> Output {
    let count = |outcome| runs.each().iter().filter(|run| run.recovered() == outcome).count();
    let (total, stopped) = (runs.each().len(), count(None));
    let unjudged = if stopped > 0 { format!("; {stopped} stopped early") } else { String::new() };
    let mut output = Output::new(format!("Recovered in {} of {total} runs{unjudged}.", count(Some(true))));
    output.show(Block::Paragraph(format!("{}, seeds from {}.", view.story(), runs.each()[0].seed())));

    let figures = FIGURES.map(|(key, label, factor, figure)| (key, label, factor, runs.estimate(figure)));
    let estimates: Vec<_> =
        [("recovered", "runs that recover (%)", 100.0, runs.recovered())].into_iter().chain(figures).collect();
    let known = estimates.iter().filter_map(|&(_, label, factor, estimate)| Some(row(label, factor, estimate?)));
    output.show(Block::Table(Table::new(known)));
    let exact = |estimate: Estimate| {
        let (low, high) = estimate.interval().unzip();
        json!({ "mean": estimate.mean(), "low": low, "high": high })
    };
    output.key(
        "estimates",
        estimates.iter().map(|&(key, .., estimate)| (key, estimate.map(exact))).collect::<serde_json::Value>(),
    );

    let each = runs.each().iter().map(|run| {
        let outcome = [
            ("seed", "", run.seed().into()),
            ("recovered", "", run.recovered().into()),
            ("recovery_s", "", run.recovery().into()),
        ];
        outcome.into_iter().chain(figures::clients_view(run.totals())).collect()
    });
    output.data("runs", Table::new(each));
    view.first_run(&mut output, runs);
    output
}

fn row(label: &str, factor: f64, estimate: Estimate) -> Vec<Field> {
    let shown = |value: f64| Rounded::new((value * factor).max(0.0)).to_string();
    let interval = estimate
        .interval()
        .map_or("one run only".to_owned(), |(low, high)| format!("{} to {}", shown(low), shown(high)));
    let mean = Value { json: estimate.mean().into(), text: shown(estimate.mean()) };
    vec![("", "figure", label.into()), ("", "mean", mean), ("", "95% interval", interval.into())]
}
