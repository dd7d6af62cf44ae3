//! What one run gives.

use std::sync::Arc;

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{Requests, Served, judge::Health, limit::Limit};
use crate::base::{json::as_number, units::Seconds};

/// One run of a scenario. Clients and services are in the order of the model.
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Run {
    /// The seed that gives this run again.
    pub(super) seed: u64,
    #[field(skip)]
    pub(super) whole: Period,
    #[field(skip)]
    pub(super) instances: Vec<Vec<InstanceTotals>>,
    /// A row for each interval. After arrivals have stopped, intervals in which nothing happens are left out.
    pub(super) timeline: Vec<Period>,
    #[field(skip)]
    pub(super) scenario: Option<String>,
    /// `None` if it did not get as far as the end of arrivals.
    #[field(skip)]
    pub(super) ending: Option<Health>,
    /// The limit that ended the run early, if one did.
    #[field(copy)]
    pub(super) stopped: Option<Limit>,
}

/// What happened over some time: one row of a timeline, or a whole run.
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Period {
    /// When it starts.
    #[field(copy)]
    pub(super) start: Seconds,
    /// How long it is.
    #[field(copy)]
    pub(super) length: Seconds,
    /// What each client saw.
    pub(super) clients: Box<[Requests]>,
    /// What each service did.
    pub(super) services: Box<[Served]>,
    /// Over the requests that ended, if any did.
    #[field(copy)]
    pub(super) latency: Option<Percentiles>,
    /// By call site.
    #[field(skip)]
    pub(crate) sent: Box<[Sent]>,
    #[field(skip)]
    pub(super) names: Arc<Names>,
}

/// The calls from one place that began to send, and all attempts from there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sent {
    pub calls: u64,
    pub attempts: u64,
}

/// The names of a model's parts, which all rows share.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Names {
    pub clients: Vec<String>,
    pub services: Vec<String>,
}

/// How long requests took from start to end, retries and failures included. Accurate to 1%.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Percentiles {
    /// The median.
    #[field(copy)]
    #[serde(rename = "p50_s", serialize_with = "as_number")]
    p50: Seconds,
    /// The 95th percentile.
    #[field(copy)]
    #[serde(rename = "p95_s", serialize_with = "as_number")]
    p95: Seconds,
    /// The 99th percentile.
    #[field(copy)]
    #[serde(rename = "p99_s", serialize_with = "as_number")]
    p99: Seconds,
}

/// One instance over a whole run.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct InstanceTotals {
    /// Attempts that ran to their end.
    completed: u64,
    /// How many callers were waiting for it, on average.
    callers_waiting: f64,
}

impl InstanceTotals {
    pub(super) fn new(completed: u64, callers_waiting: f64) -> Self {
        Self { completed, callers_waiting }
    }
}

impl Percentiles {
    pub(super) fn new([p50, p95, p99]: [Seconds; 3]) -> Self {
        Self { p50, p95, p99 }
    }
}

impl Run {
    /// The whole run, with the work that finished after arrivals had stopped.
    pub fn totals(&self) -> &Period {
        &self.whole
    }

    /// Each instance of the service with this index, in the order in which they were made. Empty if it has only one.
    pub fn instances(&self, service: usize) -> &[InstanceTotals] {
        self.instances.get(service).map_or(&[], Vec::as_slice)
    }

    /// Whether every client was healthy from some row until arrivals stopped, with no queue still growing. Failures
    /// that chance alone explains in a healthy system do not count against it. `None` if a limit came first.
    pub fn recovered(&self) -> Option<bool> {
        self.ending.map(|_| self.recovery().is_some())
    }

    /// The time from the end of the last event until it had recovered, if it did.
    pub fn recovery(&self) -> Option<Seconds> {
        if let Health::HealthyAfter(time) = self.ending? { Some(Seconds::computed(time)) } else { None }
    }

    /// If requests succeed and it has still not recovered, the service whose queue is growing.
    pub fn growing_queue(&self) -> Option<usize> {
        if let Health::Growing(service) = self.ending? { Some(service) } else { None }
    }
}

impl Period {
    /// What all clients together saw.
    pub fn requests(&self) -> Requests {
        self.clients.iter().copied().sum()
    }
}
