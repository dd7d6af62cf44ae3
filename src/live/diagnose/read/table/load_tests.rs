//! The results of k6 and of Locust.

use super::{
    numbers::{DecimalMark, figure},
    times::time,
};
use crate::{
    Error,
    base::units::about,
    live::diagnose::{Signal, metrics::Metrics},
    read::{
        prometheus::Points,
        sheet::{Row, Sheet},
    },
};

/// The requests of Locust's users have stalled if each user makes less than this share of the usual.
const STALLED: f64 = 0.5;
/// Locust's rates are means over about so many rows.
const LOCUST_WINDOW: usize = 10;

/// As in the script that `confirm` writes.
const MOST_DROPPED: f64 = 10.0;

/// A table in the shape that one of them writes.
pub(super) enum LoadTest {
    K6 { time: usize, name: usize, value: usize },
    Locust(LocustColumns),
}

pub(super) struct LocustColumns {
    time: usize,
    users: usize,
    requests: usize,
    failures: usize,
    /// Of the endpoint, if there is a row for each.
    name: Option<usize>,
    /// Of the requests so far.
    total: Option<usize>,
}

impl LoadTest {
    pub fn of(sheet: &Sheet<'_>) -> Option<Self> {
        let time = sheet.column("timestamp")?;
        if let (Some(name), Some(value)) = (sheet.column("metric_name"), sheet.column("metric_value")) {
            return Some(Self::K6 { time, name, value });
        }
        Some(Self::Locust(LocustColumns {
            time,
            users: sheet.column("User Count")?,
            requests: sheet.column("Requests/s")?,
            failures: sheet.column("Failures/s")?,
            name: sheet.column("Name"),
            total: sheet.column("Total Request Count"),
        }))
    }

    pub fn read(self, rows: impl Iterator<Item = Row>, metrics: &mut Metrics) -> Result<(), Error> {
        match self {
            Self::K6 { time, name, value } => read_k6(rows, time, name, value, metrics),
            Self::Locust(columns) => read_locust(rows, &columns, metrics),
        }
    }
}

fn number(cell: &str) -> Option<f64> {
    figure(cell, DecimalMark::shown_by(cell).unwrap_or(DecimalMark::Point)).map(|(number, _)| number)
}

/// A row for each thing that the script counted, added up by second.
fn read_k6(
    rows: impl Iterator<Item = Row>,
    at: usize,
    name: usize,
    value: usize,
    metrics: &mut Metrics,
) -> Result<(), Error> {
    let mut counts = [Signal::Requests, Signal::Attempts, Signal::Succeeded].map(|signal| (signal, Points::new()));
    let mut dropped = 0.0;
    for row in rows {
        if row.cell(name) == "dropped_iterations" {
            dropped += number(row.cell(value)).unwrap_or(0.0);
        }
        let Some(named) = row.cell(name).strip_prefix("tipover_").and_then(Signal::named_in) else { continue };
        let points = counts.iter_mut().find(|(signal, _)| *signal == named.signal);
        if let (Some((_, points)), Some(when), Some(count)) = (points, time(row.cell(at)), number(row.cell(value))) {
            *points.entry(when.div_euclid(1000) * 1000).or_default() += count;
        }
    }
    let [(_, requests), ..] = &counts;
    let seconds: Vec<i64> = requests.keys().copied().collect();
    // The first second and the last are not whole.
    let [_, whole @ .., _] = &seconds[..] else {
        return Err(Error::syntax("this result of k6's has no requests from a script that tipover wrote"));
    };
    for (signal, points) in &counts {
        metrics.add("", *signal, &whole.iter().map(|time| (*time, points.get(time).copied().unwrap_or(0.0))).collect());
    }
    if dropped >= MOST_DROPPED {
        metrics.doubts.insert(format!("k6 could not keep up, and left out {dropped} requests"));
    }
    metrics.is_experiment = true;
    Ok(())
}

fn read_locust(rows: impl Iterator<Item = Row>, columns: &LocustColumns, metrics: &mut Metrics) -> Result<(), Error> {
    let mut requests = Points::new();
    let mut failures = Points::new();
    let mut for_each_user = Vec::new();
    let mut totals = Vec::new();
    for row in rows.filter(|row| columns.name.is_none_or(|name| row.cell(name) == "Aggregated")) {
        let [users, made, failed] =
            [columns.users, columns.requests, columns.failures].map(|column| number(row.cell(column)));
        let (Some(when), Some(users), Some(made), Some(failed)) = (time(row.cell(columns.time)), users, made, failed)
        else {
            return Err(Error::syntax("this row of Locust's lacks its time or a figure").on_line(row.line()));
        };
        // With no users, the test has not started or is over.
        if users > 0.0 {
            requests.insert(when, made);
            failures.insert(when, failed);
            for_each_user.push(made / users);
            totals.extend(columns.total.and_then(|column| number(row.cell(column))));
        }
    }
    metrics.add("", Signal::Requests, &requests);
    metrics.add("", Signal::Failed, &failures);
    // Its rates are those up to its last answer, so they stand still while no answer comes.
    if totals.windows(LOCUST_WINDOW).next_back().is_some_and(|last| last.first() == last.last()) {
        metrics.doubts.insert("no request has ended in the last rows, so its users are waiting".to_owned());
    }
    // A user who waits for an answer makes no request, and none fails.
    let levels: Vec<f64> =
        for_each_user.windows(LOCUST_WINDOW).map(|rates| rates.iter().sum::<f64>() / LOCUST_WINDOW as f64).collect();
    let share = levels.last().map(|last| last / levels.iter().copied().fold(0.0, f64::max));
    if let Some(share) = share.filter(|&share| share < STALLED) {
        metrics
            .doubts
            .insert(format!("each user now makes {} of the requests that it did, so they are waiting", about(share)));
    }
    Ok(())
}
