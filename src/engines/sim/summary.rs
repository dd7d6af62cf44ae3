//! Several runs of one scenario, and what they say together.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};
use serde_json::json;
use statrs::distribution::{Beta, ContinuousCDF, StudentsT};

use super::{Run, Served};

/// Runs that differ only in their seed. Only the first keeps its timeline.
#[derive(Clone, Debug, PartialEq)]
pub struct Runs(pub(super) Vec<Run>);

/// A mean over runs with its 95% confidence interval, in the unit of the figure that it is about.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Estimate {
    /// The mean.
    mean: f64,
    /// The lower and upper end of the interval. `None` if only one run had the figure.
    #[field(copy)]
    interval: Option<(f64, f64)>,
}

impl Serialize for Estimate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = json!({
            "mean": self.mean(),
            "low": self.interval.map(|(low, _)| low),
            "high": self.interval.map(|(_, high)| high),
        });
        object.serialize(serializer)
    }
}

impl Runs {
    /// Every run, by rising seed.
    pub fn each(&self) -> &[Run] {
        &self.0
    }

    /// The usual figures, by name: `recovered`, `recovery_s`, `success`, `requests`, `attempts`, `wasted`, `rejected` and
    /// `p99_s`. More may follow.
    pub fn estimates(&self) -> Vec<(&str, Option<Estimate>)> {
        let seen = |run: &Run| run.totals().requests();
        let served = |run: &Run| run.totals().services().iter().copied().sum::<Served>();
        let success =
            |run: &Run| Some(seen(run).succeeded as f64 / seen(run).ended() as f64).filter(|share| !share.is_nan());
        vec![
            ("recovered", self.recovered()),
            ("recovery_s", self.estimate(|run| Some(run.recovery()?.as_secs()))),
            ("success", self.estimate(success)),
            ("requests", self.estimate(|run| Some(seen(run).requests as f64))),
            ("attempts", self.estimate(|run| Some(seen(run).attempts as f64))),
            ("wasted", self.estimate(|run| Some(served(run).wasted as f64))),
            ("rejected", self.estimate(|run| Some(served(run).rejected as f64))),
            ("p99_s", self.estimate(|run| Some(run.totals().latency()?.p99().as_secs()))),
        ]
    }

    /// The mean of a figure over the runs that have it, with Student's interval.
    pub fn estimate(&self, figure: impl Fn(&Run) -> Option<f64>) -> Option<Estimate> {
        let values: Vec<f64> = self.0.iter().filter_map(figure).collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / (count - 1.0);
        let margin = reach(count).map(|reach| reach * (variance / count).sqrt());
        (count > 0.0).then(|| Estimate { mean, interval: margin.map(|margin| (mean - margin, mean + margin)) })
    }

    /// The share that recovered of the runs in which that is known, with the exact (Clopper-Pearson) interval.
    pub fn recovered(&self) -> Option<Estimate> {
        let [yes, no] =
            [true, false].map(|outcome| self.0.iter().filter(|run| run.recovered() == Some(outcome)).count() as f64);
        let low = Beta::new(yes, no + 1.0).map_or(0.0, |law| tidy(law.inverse_cdf(0.025)));
        let high = Beta::new(yes + 1.0, no).map_or(1.0, |law| tidy(law.inverse_cdf(0.975)));
        (yes + no > 0.0).then(|| Estimate { mean: yes / (yes + no), interval: Some((low, high)) })
    }
}

/// How many standard errors a 95% interval reaches, for a mean of so many values.
pub(crate) fn reach(count: f64) -> Option<f64> {
    StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|law| tidy(law.inverse_cdf(0.975)))
}

/// Drops the digits that may differ between the mathematics libraries of two platforms.
fn tidy(quantile: f64) -> f64 {
    (quantile * 1e6).round() / 1e6
}
