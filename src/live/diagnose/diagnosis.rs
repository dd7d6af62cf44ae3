//! The result, as programs read it.

use std::collections::BTreeMap;

use super::{Limit, Signal, State, metrics::Measure, rows::Row};
use crate::{Factor, Rate};

answer! {
    /// The result of a [`Diagnose`](super::Diagnose).
    Diagnosis {
        /// The answer in a sentence or two.
        pub(super) headline: String => &str,
        /// That of the service at the bottom of the trouble.
        pub(super) state: State,
        /// Its name, if the data has one.
        pub(super) service: Option<String> => Option<&str>,
        /// When the trouble began or, if it is healthy, when the last ended.
        pub(super) since: Option<String> => Option<&str>,
        /// Its first attempts.
        pub(super) load: Option<Rate>,
        /// Its attempts for each of those.
        pub(super) amplification: Option<Factor>,
        /// What it completes while it is sent more.
        pub(super) capacity: Option<Rate>,
        /// That over the amplification: the load below which it recovers.
        pub(super) exit_load: Option<Rate>,
        /// The load to shed to, for a recovery that does not take long.
        pub(super) admit: Option<Rate>,
        /// With a model, the limits on its clients that do that.
        pub(super) limits: Vec<Limit> => &[Limit],
        /// The rate that the data lacks, if that is why the state is unknown.
        pub(super) missing: Option<Signal>,
        /// Each rate, now and before.
        pub(super) evidence: Vec<String> => &[String],
        /// What to do.
        pub(super) advice: Vec<String> => &[String],
        /// What will not help.
        pub(super) useless: Vec<String> => &[String],
        /// Every service that is not healthy, the one at the bottom first.
        pub(super) services: Vec<Affected> => &[Affected],
        /// The families of metrics that were used.
        pub(super) families: Vec<String> => &[String],
        /// What was asked of Prometheus.
        pub(super) asked: Vec<String> => &[String],
        /// Why the data may mislead.
        pub(super) warnings: Vec<String> => &[String],
        /// The first and the last time of the data.
        pub(super) span: Vec<String> => &[String],
        pub(super) rows: Vec<Row>,
        pub(super) queries: BTreeMap<Measure, Option<String>>,
        pub(super) scrape_interval: Option<i64>,
    } keys by hand
}

keys!(Diagnosis, |found| {
    summary: found.headline(),
    state: found.state(),
    service: found.service(),
    since: found.since(),
    load: found.load(),
    amplification: found.amplification(),
    capacity: found.capacity(),
    exit_load: found.exit_load(),
    admit: found.admit(),
    limits: found.limits(),
    missing: found.missing(),
    evidence: found.evidence(),
    advice: found.advice(),
    will_not_help: found.useless(),
    services: found.services(),
    families: found.families(),
    queries: found.asked(),
    warnings: found.warnings(),
});

answer! {
    /// One service that is not healthy.
    Affected {
        /// Its name.
        pub(super) service: String => &str,
        /// As its own rates have it.
        pub(super) state: State,
        /// When its trouble began.
        pub(super) since: Option<String> => Option<&str>,
        /// Whether it only suffers from another's trouble.
        pub(super) only_suffers: bool,
        /// Whether it was already failing at the start of its data.
        pub(super) always_failed: bool,
    }
}

impl Diagnosis {
    /// One of the service's four rates over all of the data, in so many equal steps or fewer. A gap is `None`.
    pub fn curve(&self, signal: Signal, most: usize) -> Vec<Option<Rate>> {
        let rate = match signal {
            Signal::Requests => |row: &Row| row.rates.requests,
            Signal::Attempts => |row: &Row| row.rates.attempts,
            Signal::Succeeded => |row: &Row| row.rates.succeeded,
            Signal::Completed => |row: &Row| row.rates.completed,
            Signal::Retries | Signal::Failed => return Vec::new(),
        };
        let Some((first, last)) = self.rows.first().zip(self.rows.last()) else { return Vec::new() };
        let mut buckets = vec![Vec::new(); most.min(self.rows.len())];
        let width = (last.time as f64 - first.time as f64).max(1.0);
        for row in &self.rows {
            let place = (row.time as f64 - first.time as f64) / width * (buckets.len() as f64 - 1.0);
            if let Some(bucket) = buckets.get_mut(place.round() as usize) {
                bucket.extend(rate(row));
            }
        }
        let mean = |rates: &Vec<f64>| Rate::computed(rates.iter().sum::<f64>() / rates.len() as f64);
        buckets.iter().map(|rates| (!rates.is_empty()).then(|| mean(rates))).collect()
    }
}
