//! What one run gives.

use std::{fmt, sync::Arc};

use super::{Requests, Served, engine::MOST_HELD, judge::Health};
use crate::base::{
    results::{Each, Figure, Keys, Object},
    units::Seconds,
};

answer! {
    /// One run of a scenario. Clients and services are in the order of the model.
    Run {
        /// The seed that gives this run again.
        pub(super) seed: u64,
        pub(super) whole: Period,
        pub(super) instances: Vec<Vec<InstanceTotals>>,
        /// A row for each interval. After arrivals have stopped, intervals in which nothing happens are left out.
        pub(super) timeline: Vec<Period> => &[Period],
        pub(super) scenario: Option<String>,
        // `None` if it did not get as far as the end of arrivals.
        pub(super) ending: Option<Health>,
        /// The limit that ended the run early, if one did.
        pub(super) stopped: Option<Limit>,
    } keys by hand
}

keys!(Run, |run| {
    scenario: &run.scenario,
    seed: run.seed(),
    recovered: run.recovered(),
    recovery: run.recovery(),
    totals: Object(run.whole.clients_view()),
    clients: run.whole.by_client(),
    services: run.whole.by_service(),
    instances: Object(Each(named(&run.whole.names.services, &run.instances).filter(|(_, each)| !each.is_empty()))),
    timeline: run.timeline(),
});

answer! {
    /// What happened over some time: one row of a timeline, or a whole run.
    Period {
        /// When it starts.
        pub(super) start: Seconds,
        /// How long it is.
        pub(super) length: Seconds,
        /// What each client saw.
        pub(super) clients: Box<[Requests]> => &[Requests],
        /// What each service did.
        pub(super) services: Box<[Served]> => &[Served],
        /// Over the requests that ended, if any did.
        pub(super) latency: Option<Percentiles>,
        pub(super) names: Arc<Names>,
    } keys by hand
}

keys!(Period, |row| {
    t: row.start,
    length: row.length(),
    flatten: row.clients_view(),
    services: row.by_service(),
    flatten: Each((row.clients.len() > 1).then(|| ("clients", row.by_client()))),
});

/// The names of a model's parts, which all rows share.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Names {
    pub clients: Vec<String>,
    pub services: Vec<String>,
}

fn named<'a, T>(names: &'a [String], parts: &'a [T]) -> impl Iterator<Item = (&'a str, &'a T)> + Clone {
    names.iter().map(String::as_str).zip(parts)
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
    /// The seed, the ending and what the clients saw, to serialise as one row.
    pub fn in_brief(&self) -> impl serde::Serialize {
        self.brief()
    }

    pub(super) fn brief(&self) -> Object<impl Keys + Clone> {
        let ending = (("recovered", self.recovered()), ("recovery", self.recovery()));
        Object(((("seed", self.seed), ending), self.whole.clients_view()))
    }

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
    pub(super) fn clients_view(&self) -> impl Keys + Clone + use<> {
        let times = self.latency.map_or([None; 3], |own| [own.p50, own.p95, own.p99].map(Some));
        (self.requests(), Each(["p50", "p95", "p99"].into_iter().zip(times)))
    }

    fn by_client(&self) -> impl Figure + Clone {
        Object(Each(named(&self.names.clients, &self.clients)))
    }

    fn by_service(&self) -> impl Figure {
        Object(Each(named(&self.names.services, &self.services)))
    }

    /// What all clients together saw.
    pub fn requests(&self) -> Requests {
        self.clients.iter().copied().sum()
    }
}
