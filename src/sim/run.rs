//! What one run gives.

use std::fmt;

use super::{
    Requests, Served,
    engine::{MOST_HELD, clock::seconds},
    recovery::Ending,
};
use crate::units::Seconds;

/// One run of a scenario. Clients and services are in the order of the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub(super) seed: u64,
    pub(super) whole: Period,
    pub(super) instances: Vec<Vec<InstanceTotals>>,
    pub(super) timeline: Vec<Period>,
    /// With its time from the end of the last event. `None` if it did not get as far as the end of arrivals.
    pub(super) ending: Option<Ending>,
    pub(super) stopped: Option<Limit>,
}

/// What happened over some time: one row of a timeline, or a whole run.
#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    pub(super) start: Seconds,
    pub(super) length: Seconds,
    pub(super) clients: Box<[Requests]>,
    pub(super) services: Box<[Served]>,
    pub(super) latency: Option<Percentiles>,
}

answer! {
    /// How long requests took from start to end, retries and failures included. Accurate to 1%.
    #[derive(Copy)]
    Percentiles {
        /// The median.
        p50: Seconds,
        /// The 95th percentile.
        p95: Seconds,
        /// The 99th percentile.
        p99: Seconds,
    }
}

answer! {
    /// One instance over a whole run.
    InstanceTotals {
        /// Attempts that ran to their end.
        completed: u64,
        /// How many callers were waiting for it, on average.
        callers_waiting: f64,
    }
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

/// What ended a run early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// It made as many attempts as it was allowed.
    Attempts,
    /// Too many attempts and calls were in flight at once, as behind a queue that grows without end.
    Memory,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attempts => f.write_str("the limit on attempts"),
            Self::Memory => write!(f, "the limit of {} million attempts and calls in memory", MOST_HELD / 1_000_000),
        }
    }
}

impl Run {
    /// The seed that gives this run again.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The whole run, with the work that finished after arrivals had stopped.
    pub fn totals(&self) -> &Period {
        &self.whole
    }

    /// Each instance of the service with this index, in the order in which they were made. Empty if it has only one.
    pub fn instances(&self, service: usize) -> &[InstanceTotals] {
        self.instances.get(service).map_or(&[], Vec::as_slice)
    }

    /// A row for each interval. After arrivals have stopped, intervals in which nothing happens are left out.
    pub fn timeline(&self) -> &[Period] {
        &self.timeline
    }

    /// Whether every client was healthy from some row until arrivals stopped, with no queue still growing. Failures
    /// that chance alone explains in a healthy system do not count against it. `None` if a limit came first.
    pub fn recovered(&self) -> Option<bool> {
        self.ending.map(|_| self.recovery().is_some())
    }

    /// The time from the end of the last event until it had recovered, if it did.
    pub fn recovery(&self) -> Option<Seconds> {
        if let Ending::HealthyFrom(time) = self.ending? { Some(Seconds::computed(seconds(time))) } else { None }
    }

    /// If requests succeed and it has still not recovered, the service whose queue is growing.
    pub fn growing_queue(&self) -> Option<usize> {
        if let Ending::Growing(service) = self.ending? { Some(service) } else { None }
    }

    /// The limit that ended the run early, if one did.
    pub fn stopped(&self) -> Option<Limit> {
        self.stopped
    }
}

impl Period {
    /// When it starts.
    pub fn start(&self) -> Seconds {
        self.start
    }

    /// How long it is.
    pub fn length(&self) -> Seconds {
        self.length
    }

    /// What all clients together saw.
    pub fn requests(&self) -> Requests {
        self.clients.iter().copied().sum()
    }

    /// What each client saw.
    pub fn clients(&self) -> &[Requests] {
        &self.clients
    }

    /// What each service did.
    pub fn services(&self) -> &[Served] {
        &self.services
    }

    /// Over the requests that ended, if any did.
    pub fn latency(&self) -> Option<Percentiles> {
        self.latency
    }
}
