//! A mean time with its interval, and the statistics that give one.

use fieldwork::Fieldwork;
use serde::Serialize;

use crate::{Seconds, base::json::as_number, engines::sim::reach, model::or_never};

/// A mean time, with its 95% confidence interval. Where the budget could not resolve it, there is only a lower
/// bound.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct MeanTime {
    /// The estimate, if there is one.
    #[field(copy)]
    #[serde(rename = "mean_s", serialize_with = "as_number")]
    mean: Option<Seconds>,
    /// It is at least this.
    #[field(copy)]
    #[serde(rename = "low_s", serialize_with = "as_number")]
    low: Seconds,
    /// It is at most this, if that is known.
    #[field(copy)]
    #[serde(rename = "high_s", serialize_with = "as_number")]
    high: Option<Seconds>,
}

impl MeanTime {
    pub(crate) fn exactly(mean: f64) -> Self {
        let mean = Seconds::computed(mean);
        Self { mean: Some(mean), low: mean, high: Some(mean) }
    }

    pub(crate) fn at_least(low: f64) -> Self {
        Self { mean: None, low: Seconds::computed(low), high: None }
    }

    /// Known to within these factors, below and above.
    pub(crate) fn roughly(mean: f64, [shorter, longer]: [f64; 2]) -> Self {
        let [low, mean, high] = [mean / shorter, mean, mean * longer].map(Seconds::computed);
        Self { mean: Some(mean), low, high: Some(high) }
    }

    /// In seconds: the estimate, or else the bound.
    pub(crate) fn likely(self) -> f64 {
        self.mean.unwrap_or(self.low).as_secs()
    }

    /// The time until either this or another, which is independent of it. Their rates add; a bound alone widens the
    /// interval.
    pub(crate) fn or(self, other: Self) -> Self {
        let either = |one: Seconds, other: Option<Seconds>| {
            Seconds::computed((one.as_secs().recip() + or_never(other).recip()).recip())
        };
        Self {
            mean: self.mean.map(|mean| either(mean, other.mean)),
            low: either(self.low, Some(other.low)),
            high: self.high.map(|high| either(high, other.high)).or(other.high),
        }
    }

    /// The time per event, from independent batches that each have a time and a number of events.
    pub(super) fn per_event(batches: &[(f64, f64)]) -> Self {
        let count = batches.len() as f64;
        let (time, events) =
            batches.iter().fold((0.0, 0.0), |(time, events), batch| (time + batch.0, events + batch.1));
        if time == 0.0 && events > 0.0 {
            // As when a schedule's first batch is enough.
            return Self::exactly(0.0);
        }
        let Some(reach) = reach(count).filter(|_| events > 0.0) else {
            // If none came in all that time, the mean is over a third of it, 19 times in 20.
            return Self::at_least(if events > 0.0 { 0.0 } else { time / 3.0 });
        };
        let spread: f64 = batches.iter().map(|batch| (batch.0 / time - batch.1 / events).powi(2)).sum();
        let margin = libm::exp(reach * (spread * count / (count - 1.0)).sqrt());
        // One batch with nearly all the events says that there are larger ones still unseen.
        if batches.iter().any(|batch| batch.1 > 0.8 * events) {
            Self::at_least(time / events / margin / 10.0)
        } else {
            Self::roughly(time / events, [margin; 2])
        }
    }

    /// The same from replicas of a climb. Each is a product of many shares, so they are skewed: a sample that has
    /// missed the rare large ones shows too few events, and too little spread. The short end is therefore also worked
    /// out for log-normal replicas, by Cox's method, and the shorter is taken.
    pub(super) fn per_rare_event(batches: &[(f64, f64)]) -> Self {
        let count = batches.len() as f64;
        let found = Self::per_event(batches);
        let usual = batches.iter().map(|batch| batch.1 / batch.0).sum::<f64>() / count;
        let Some(reach) = reach(count).filter(|_| usual > 0.0 && usual.is_finite()) else { return Self::at_least(0.0) };
        let logs = || batches.iter().map(|batch| libm::log((batch.1 / batch.0).max(1e-3 * usual)));
        let centre = logs().sum::<f64>() / count;
        let variance = logs().map(|log| (log - centre).powi(2)).sum::<f64>() / (count - 1.0);
        let margin = reach * (variance / count + variance * variance / (2.0 * (count - 1.0))).sqrt();
        Self { low: Seconds::computed(found.low.as_secs().min(libm::exp(-centre - variance / 2.0 - margin))), ..found }
    }
}
