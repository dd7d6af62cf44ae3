//! The result, as programs read it.

use std::collections::BTreeMap;

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{Limit, Signal, State, metrics::Measure, rows::Row};
use crate::{Factor, Rate, base::json::as_number};

/// The result of a [`Diagnose`](super::Diagnose).
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Diagnosis {
    /// The answer in a sentence or two.
    #[serde(rename = "summary")]
    pub(super) headline: String,
    /// That of the service at the bottom of the trouble.
    #[field(copy)]
    pub(super) state: State,
    /// Its name, if the data has one.
    pub(super) service: Option<String>,
    /// When the trouble began or, if it is healthy, when the last ended.
    pub(super) since: Option<String>,
    /// Its first attempts.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    pub(super) load: Option<Rate>,
    /// Its attempts for each of those.
    #[field(copy)]
    pub(super) amplification: Option<Factor>,
    /// What it completes while it is sent more.
    #[field(copy)]
    #[serde(rename = "capacity_per_s", serialize_with = "as_number")]
    pub(super) capacity: Option<Rate>,
    /// That over the amplification: the load below which it recovers.
    #[field(copy)]
    #[serde(rename = "exit_load_per_s", serialize_with = "as_number")]
    pub(super) exit_load: Option<Rate>,
    /// The load to shed to, for a recovery that does not take long.
    #[field(copy)]
    #[serde(rename = "admit_per_s", serialize_with = "as_number")]
    pub(super) admit: Option<Rate>,
    /// With a model, the limits on its clients that do that.
    pub(super) limits: Vec<Limit>,
    /// The rate that the data lacks, if that is why the state is unknown.
    #[field(copy)]
    pub(super) missing: Option<Signal>,
    /// Each rate, now and before.
    pub(super) evidence: Vec<String>,
    /// What to do.
    pub(super) advice: Vec<String>,
    /// What will not help.
    #[serde(rename = "will_not_help")]
    pub(super) useless: Vec<String>,
    /// Every service that is not healthy, the one at the bottom first.
    pub(super) services: Vec<Affected>,
    /// The families of metrics that were used.
    pub(super) families: Vec<String>,
    /// What was asked of Prometheus.
    #[serde(rename = "queries")]
    pub(super) asked: Vec<String>,
    /// Why the data may mislead.
    pub(super) warnings: Vec<String>,
    /// The first and the last time of the data.
    #[serde(skip)]
    pub(super) span: Vec<String>,
    #[field(skip)]
    #[serde(skip)]
    pub(super) rows: Vec<Row>,
    #[field(skip)]
    #[serde(skip)]
    pub(super) queries: BTreeMap<Measure, Option<String>>,
    #[field(skip)]
    #[serde(skip)]
    pub(super) scrape_interval: Option<i64>,
}

/// One service that is not healthy.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Affected {
    /// Its name.
    pub(super) service: String,
    /// As its own rates have it.
    #[field(copy)]
    pub(super) state: State,
    /// When its trouble began.
    pub(super) since: Option<String>,
    /// Whether it only suffers from another's trouble.
    pub(super) only_suffers: bool,
    /// Whether it was already failing at the start of its data.
    pub(super) always_failed: bool,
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
