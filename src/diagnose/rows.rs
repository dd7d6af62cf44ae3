//! One service's rates side by side, a row for each time.

use super::metrics::{Measure, Measures, USUAL_STEP, near, usual_step};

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

    pub fn mean(all: impl ExactSizeIterator<Item = Self> + Clone) -> Self {
        let mean = |rate: fn(Self) -> Option<f64>| {
            let sum: f64 = all.clone().map(rate).sum::<Option<f64>>()?;
            (all.len() > 0).then(|| sum / all.len() as f64)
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

    /// With what follows from the others.
    fn derived(rate: impl Fn(Measure) -> Option<f64>) -> Self {
        let less = |whole: Option<f64>, part: Option<f64>| Some((whole? - part?).max(0.0));
        let plus = |one: Option<f64>, other: Option<f64>| Some(one? + other?);
        let mut requests = rate(Measure::Requests).or(less(rate(Measure::Attempts), rate(Measure::Retries)));
        if requests.is_none() && rate(Measure::Attempts).is_none() {
            requests = plus(rate(Measure::Succeeded), rate(Measure::Failed));
        }
        let attempts = rate(Measure::Attempts).or(plus(requests, rate(Measure::Retries)));
        Self {
            requests,
            // A request that a proxy refuses reaches no counter of attempts, and is one all the same.
            attempts: attempts.map(|attempts| attempts.max(requests.unwrap_or(0.0))),
            succeeded: rate(Measure::Succeeded).or(less(requests.or(attempts), rate(Measure::Failed))),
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

/// A row for each time at which all of the rates are known.
pub(super) fn rows(measures: &Measures) -> Vec<Row> {
    let known = || measures.iter().filter(|(_, series)| !series.points.is_empty());
    let Some((_, first)) = known().next() else { return Vec::new() };
    let step = usual_step(first.points.keys().copied()).unwrap_or(USUAL_STEP);
    let row = |&time: &i64| {
        let mut rates = Vec::new();
        for (&measure, series) in known() {
            // A counter of something bad often does not exist until that first happens.
            let is_yet_to_happen = matches!(measure, Measure::Failed | Measure::Retries)
                && series.points.keys().next().is_some_and(|&start| time < start);
            let rate = near(&series.points, time, step).or(is_yet_to_happen.then_some(0.0))?;
            rates.push((measure, rate.clamp(0.0, HIGHEST_RATE)));
        }
        let rate = |wanted| rates.iter().find(|(measure, _)| *measure == wanted).map(|&(_, rate)| rate);
        Some(Row { time, rates: Rates::derived(rate) })
    };
    first.points.keys().filter_map(row).collect()
}
