//! A distribution of work from what is known of the latencies.

use statrs::distribution::{ContinuousCDF, Normal};

use super::{Calibration, short_time};
use crate::{
    Error, Model, Ratio, Seconds, Setting,
    base::{notation::ron::to_ron, units::Exact},
    engines::fixed_point::{nominal, share_slower_than},
    model::Work,
};

#[derive(Debug, Default)]
pub(crate) struct Latencies {
    /// Times in seconds, each with the share that took no longer.
    pub points: Vec<(f64, f64)>,
    pub mean: Option<f64>,
    pub count: Option<f64>,
    /// The correlation of each sample with the next.
    pub memory: f64,
}

impl Latencies {
    pub fn from_samples(mut samples: Vec<f64>) -> Self {
        let count = samples.len() as f64;
        let mean = samples.iter().sum::<f64>() / count;
        let spread: f64 = samples.iter().map(|time| (time - mean).powi(2)).sum();
        let together: f64 = samples.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum();
        let is_ordered = samples.is_sorted() || samples.iter().rev().is_sorted();
        samples.sort_unstable_by(f64::total_cmp);
        let shares = (1..20).map(|step| f64::from(step) / 20.0).chain([0.98, 0.99, 0.995]);
        let points = shares.filter_map(|share| Some((*samples.get((share * count) as usize)?, share))).collect();
        Self { points, mean: Some(mean), count: Some(count), memory: if is_ordered { 0.0 } else { together / spread } }
    }

    /// The distribution that fits best, and the most that it is off at any point, as a share of the requests.
    pub fn work(&self) -> Option<(Work, f64)> {
        let usable = self.points.iter().filter(|&&(time, share)| time > 0.0 && share > 0.0 && share < 1.0);
        let line: Vec<(f64, f64)> =
            usable.map(|&(time, share)| (Normal::standard().inverse_cdf(share), time.ln())).collect();
        let average =
            |part: &dyn Fn(f64, f64) -> f64| line.iter().map(|&(z, log)| part(z, log)).sum::<f64>() / line.len() as f64;
        let z_mean = average(&|z, _| z);
        let log_mean = average(&|_, log| log);
        let slope = average(&|z, log| (z - z_mean) * (log - log_mean)) / average(&|z, _| (z - z_mean).powi(2));
        let slope = Some(slope).filter(|slope| (0.0..5.0).contains(&(slope + 1e-9)))?.max(0.0);
        let time = short_time;
        let median = (log_mean - slope * z_mean).exp();
        // Capacity follows from the mean, so where that is known it is kept.
        let mean = self.mean.unwrap_or(median * (slope * slope / 2.0).exp());
        if slope < 0.02 {
            return Some((Work::fixed(time(mean)), 0.0));
        }
        let median = mean / (slope * slope / 2.0).exp();
        let shapes =
            [Work::log_normal(time(median), time(median * (2.326_348 * slope).exp())), Work::exponential(time(mean))];
        let gap = |work: Work| {
            let off = |&(time, share): &(f64, f64)| (1.0 - share_slower_than(work, time) - share).abs();
            self.points.iter().map(off).fold(0.0, f64::max)
        };
        shapes.into_iter().map(|work| (work, gap(work))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn fit(&self, at: &str) -> Result<Calibration, Error> {
        let (work, gap) = self.work().ok_or_else(|| {
            Error::syntax("there is too little to fit; give samples, or two percentiles or more that rise")
        })?;
        // Two standard errors of a mean whose samples vary about as much as they are large, and the misfit on top.
        let doubt = (self.count.map_or(0.05, |count| 2.0 / count.sqrt()) + 2.0 * gap).clamp(0.01, 0.5);
        let range = |field: &str, time: Seconds, doubt: f64| {
            let [low, high] =
                [1.0 / (1.0 + doubt), 1.0 + doubt].map(|factor| short_time(time.as_secs() * factor).exact());
            [format!("{at}.{field}"), low, high]
        };
        let (shape, ranges) = match work {
            Work::Fixed(time) => (format!("always {time}"), vec![range("work", time, doubt)]),
            Work::Exponential(mean) => (format!("exponential with a mean of {mean}"), vec![range("work", mean, doubt)]),
            Work::LogNormal { p50, p99 } => {
                // The two ranges must not overlap.
                let doubt = doubt.min((p99.as_secs() / p50.as_secs()).powf(0.3) - 1.0);
                (
                    format!("log-normal with p50 {p50} and p99 {p99}"),
                    vec![range("work.p50", p50, doubt), range("work.p99", p99, doubt)],
                )
            }
        };
        let basis = self.count.map_or(format!("{} percentiles", self.points.len()), |count| format!("{count} samples"));
        let word = if self.points.len() <= 2 {
            "cannot be tested"
        } else if gap < 0.05 {
            "is good"
        } else if gap < 0.12 {
            "is fair"
        } else {
            "is poor"
        };
        let off = Ratio::computed((gap * 1e3).round() / 1e3);
        Ok(Calibration {
            headline: format!("The work is {shape}."),
            quality: format!("The fit to {basis} {word}: at any time, the share that is done is off by at most {off}."),
            settings: vec![Setting::new(format!("{at}.work"), to_ron(&work))],
            ranges,
            warnings: (gap >= 0.12)
                .then(|| {
                    "one shape does not fit; if there are two kinds of request, model them as `endpoints`".to_owned()
                })
                .into_iter()
                .collect(),
            ..Calibration::default()
        })
    }

    /// The signs that these latencies are more than the service's own work.
    pub fn queueing(&self, model: &Model, service: usize) -> Vec<String> {
        let spec = model.service(service);
        let name = model.service_name(service);
        let used = nominal(model).services[service].attempts * self.work().map_or(0.0, |(work, _)| work.mean())
            / spec.all_workers();
        let advice = "so they probably include queueing, and overstate the work; measure at a light load";
        let signs = [
            (self.memory > 0.3 && self.count > Some(50.0), format!("slow samples come in runs, {advice}")),
            (
                used > 0.8,
                format!(
                    "at the model's load these latencies would keep {name} {} busy, {advice}",
                    Ratio::computed(used)
                ),
            ),
            (
                !spec.calls.is_empty(),
                format!("{name} makes calls, and `work` must leave out the time that it waits for them"),
            ),
        ];
        signs.into_iter().filter(|(is_seen, _)| *is_seen).map(|(_, sign)| sign).collect()
    }
}
