//! The form of a run in JSON.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::{Estimate, InstanceTotals, Period, Requests, Run, Runs, Served};
use crate::base::json::AsNumber;

#[derive(Serialize)]
struct RunsJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    estimates: Option<IndexMap<&'a str, Option<Estimate>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<Vec<Brief>>,
    #[serde(flatten)]
    first: &'a Run,
}

#[derive(Serialize)]
struct RunJson<'a> {
    scenario: Option<&'a str>,
    seed: u64,
    recovered: Option<bool>,
    recovery_s: Option<f64>,
    totals: AllClients,
    clients: IndexMap<&'a str, &'a Requests>,
    services: IndexMap<&'a str, &'a Served>,
    instances: IndexMap<&'a str, &'a Vec<InstanceTotals>>,
    timeline: &'a [Period],
}

/// A run as one row.
#[derive(Serialize)]
struct Brief {
    seed: u64,
    recovered: Option<bool>,
    recovery_s: Option<f64>,
    #[serde(flatten)]
    totals: AllClients,
}

#[derive(Serialize)]
struct PeriodJson<'a> {
    t_s: f64,
    length_s: f64,
    #[serde(flatten)]
    totals: AllClients,
    services: IndexMap<&'a str, &'a Served>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clients: Option<IndexMap<&'a str, &'a Requests>>,
}

/// What all clients together saw.
#[derive(Serialize)]
struct AllClients {
    #[serde(flatten)]
    requests: Requests,
    p50_s: Option<f64>,
    p95_s: Option<f64>,
    p99_s: Option<f64>,
}

impl AllClients {
    fn of(period: &Period) -> Self {
        Self {
            requests: period.requests(),
            p50_s: period.latency.map(|latency| latency.p50().as_secs()),
            p95_s: period.latency.map(|latency| latency.p95().as_secs()),
            p99_s: period.latency.map(|latency| latency.p99().as_secs()),
        }
    }
}

impl Brief {
    fn of(run: &Run) -> Self {
        Self {
            seed: run.seed,
            recovered: run.recovered(),
            recovery_s: run.recovery().as_number(),
            totals: AllClients::of(&run.whole),
        }
    }
}

impl Run {
    /// The seed, the ending and what the clients saw, to serialise as one row.
    pub fn in_brief(&self) -> impl Serialize {
        Brief::of(self)
    }
}

fn by_name<'a, T>(names: &'a [String], parts: &'a [T]) -> IndexMap<&'a str, &'a T> {
    names.iter().map(String::as_str).zip(parts).collect()
}

impl Serialize for Runs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_several = self.0.len() > 1;
        let json = RunsJson {
            estimates: has_several.then(|| self.estimates().into_iter().collect()),
            runs: has_several.then(|| self.0.iter().map(Brief::of).collect()),
            first: &self.0[0],
        };
        json.serialize(serializer)
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let names = &self.whole.names;
        let mut instances = by_name(&names.services, &self.instances);
        instances.retain(|_, fleet| !fleet.is_empty());
        let json = RunJson {
            scenario: self.scenario.as_deref(),
            seed: self.seed,
            recovered: self.recovered(),
            recovery_s: self.recovery().as_number(),
            totals: AllClients::of(&self.whole),
            clients: by_name(&names.clients, &self.whole.clients),
            services: by_name(&names.services, &self.whole.services),
            instances,
            timeline: &self.timeline,
        };
        json.serialize(serializer)
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = PeriodJson {
            t_s: self.start.as_secs(),
            length_s: self.length.as_secs(),
            totals: AllClients::of(self),
            services: by_name(&self.names.services, &self.services),
            clients: (self.clients.len() > 1).then(|| by_name(&self.names.clients, &self.clients)),
        };
        json.serialize(serializer)
    }
}
