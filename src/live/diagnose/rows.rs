//! One service's rates side by side, a row for each time.

use super::metrics::{Measure, Measures, USUAL_STEP, near, usual_step};
use crate::read::prometheus::Points;

/// Far above any real rate, and low enough that sums stay finite.
const HIGHEST_RATE: f64 = 1e15;

/// Each is a second. One that the data lacks is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Rates {
    pub requests: Option<f64>,
    pub attempts: Option<f64>,
    pub succeeded: Option<f64>,
    pub completed: Option<f64>,
    pub erred: Option<f64>,
    pub unclear: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Row {
    /// In milliseconds.
    pub time: i64,
    pub rates: Rates,
}

impl Rates {
    /// What the successes are a share of.
    pub fn asked(self) -> f64 {
        self.requests.or(self.attempts).unwrap_or(0.0)
    }

    /// All that it is known to be sent.
    pub fn sent(self) -> f64 {
        self.attempts.or(self.requests).unwrap_or(0.0)
    }

    pub fn successes(self) -> f64 {
        self.succeeded.unwrap_or(0.0)
    }

    /// `None` if nothing is asked, or the successes are not known.
    pub fn success(self) -> Option<f64> {
        Some(self.succeeded? / self.asked()).filter(|share| share.is_finite())
    }

    pub fn amplification(self) -> Option<f64> {
        Some(self.attempts? / self.requests?).filter(|factor| factor.is_finite())
    }

    /// The four that decide the state.
    pub fn each(self) -> [Option<f64>; 4] {
        [self.requests, self.attempts, self.succeeded, self.completed]
    }

    /// Of each rate where it is known.
    pub fn mean(all: impl Iterator<Item = Self> + Clone) -> Self {
        let mean = |rate: fn(Self) -> Option<f64>| {
            let known = all.clone().filter_map(rate);
            let count = known.clone().count();
            (count > 0).then(|| known.sum::<f64>() / count as f64)
        };
        Self {
            requests: mean(|rates| rates.requests),
            attempts: mean(|rates| rates.attempts),
            succeeded: mean(|rates| rates.succeeded),
            completed: mean(|rates| rates.completed),
            erred: mean(|rates| rates.erred),
            unclear: mean(|rates| rates.unclear),
        }
    }

    /// Without those that `other` lacks.
    pub fn as_far_as_known_in(self, other: Self) -> Self {
        Self {
            requests: other.requests.and(self.requests),
            attempts: other.attempts.and(self.attempts),
            completed: other.completed.and(self.completed),
            ..self
        }
    }

    /// With what follows from the others.
    fn derived(rate: impl Fn(Measure) -> Option<f64>) -> Self {
        let less = |whole: Option<f64>, part: Option<f64>| Some((whole? - part?).max(0.0));
        let plus = |one: Option<f64>, other: Option<f64>| Some(one? + other?);
        let mut requests = rate(Measure::Requests).or(less(rate(Measure::Attempts), rate(Measure::Retries)));
        if requests.is_none() && rate(Measure::Attempts).is_none() {
            requests = plus(rate(Measure::Succeeded), rate(Measure::Failed));
        }
        let attempts = rate(Measure::Attempts).or(plus(requests, rate(Measure::Retries)));
        let succeeded = match rate(Measure::Succeeded) {
            // Failures may be counted for each attempt.
            Some(counted) => {
                Some(less(attempts.or(requests), rate(Measure::Failed)).map_or(counted, |rest| rest.min(counted)))
            }
            None => less(requests.or(attempts), rate(Measure::Failed)),
        };
        Self {
            requests,
            // A request that a proxy refuses reaches no counter of attempts, and is one all the same.
            attempts: attempts.map(|attempts| attempts.max(requests.unwrap_or(0.0))),
            succeeded,
            completed: rate(Measure::Completed),
            erred: rate(Measure::Erred),
            unclear: rate(Measure::Unclear),
        }
    }
}

pub(super) fn mean(rows: &[Row]) -> Rates {
    Rates::mean(rows.iter().map(|row| row.rates))
}

/// The milliseconds between rows.
pub(super) fn step(rows: &[Row]) -> i64 {
    usual_step(rows.iter().map(|row| row.time)).unwrap_or(USUAL_STEP)
}

/// A row for each time. If the share that succeeds is known at any, it is known in every row.
pub(super) fn rows(measures: &Measures) -> Vec<Row> {
    let known = || measures.iter().filter(|(_, series)| !series.points.is_empty());
    let Some((_, first)) = known().next() else { return Vec::new() };
    let step = usual_step(first.points.keys().copied()).unwrap_or(USUAL_STEP);
    let mut times: Vec<i64> = Vec::new();
    for (_, series) in known() {
        let after = times.last().map_or(i64::MIN, |last| last.saturating_add(step / 2 + 1));
        times.extend(series.points.range(after..).map(|(&time, _)| time));
    }
    let row = |time: i64| {
        let rate = |measure: Measure| {
            let points = &measures.get(&measure)?.points;
            let is_none =
                matches!(measure, Measure::Failed | Measure::Retries) && is_a_gap_for_zero(points, time, step);
            near(points, time, step).or(is_none.then_some(0.0)).map(|rate| rate.clamp(0.0, HIGHEST_RATE))
        };
        Row { time, rates: Rates::derived(rate) }
    };
    let mut rows: Vec<Row> = times.into_iter().map(row).collect();
    let has_an_outcome =
        |row: &Row| row.rates.succeeded.is_some() && row.rates.requests.or(row.rates.attempts).is_some();
    if rows.iter().any(has_an_outcome) {
        rows.retain(has_an_outcome);
    }
    rows
}

/// A count of something bad often does not exist until that first happens, or has a value only when it does.
fn is_a_gap_for_zero(points: &Points, time: i64, step: i64) -> bool {
    let (Some(&first), Some(&last)) = (points.keys().next(), points.keys().next_back()) else { return false };
    let is_sparse = last.abs_diff(first) / step.max(1) as u64 > 2 * points.len() as u64;
    time < first || is_sparse
}
