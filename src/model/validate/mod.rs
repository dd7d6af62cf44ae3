//! The checks that types alone cannot make. Each error carries the path of the value at fault.

mod calls;
mod links;
mod services;

pub(super) use links::links;

use super::{
    Caller, Client, Event, Load, Parts, Requirement, Scenario,
    graph::{service_index, unknown},
    path,
};
use crate::{
    error::{Error, ErrorKind},
    units::{Count, Seconds},
};

const MOST_SERVICES: usize = 2000;
const MOST_WORKERS_OR_USERS: u64 = 10_000_000;
const MOST_AT_ONCE: u64 = 1_000_000;
const MOST_INSTANCES: u64 = 100_000;
const HIGHEST_RATE: f64 = 1e12;

/// Checks the values under one path.
struct At(String);

impl At {
    fn ensure(&self, holds: bool, field: &str, message: &str) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.place(Error::new(ErrorKind::Model, message), field)) }
    }

    fn within(&self, holds: bool, field: &str, limit: &str) -> Result<(), Error> {
        let refusal = || Error::new(ErrorKind::Limit, format!("this is beyond the limit of {limit}"));
        if holds { Ok(()) } else { Err(self.place(refusal(), field)) }
    }

    fn place(&self, error: Error, field: &str) -> Error {
        error.at_path(if self.0.is_empty() { field.to_owned() } else { format!("{}.{field}", self.0) })
    }

    fn time(&self, time: impl Into<Option<Seconds>>, field: &str) -> Result<(), Error> {
        let in_range = |time: Seconds| time == Seconds::ZERO || (1e-9..=1e9).contains(&time.as_secs());
        self.within(time.into().is_none_or(in_range), field, "1 ns to 31 years for a duration")
    }

    fn time_limit(&self, time: Option<Seconds>, field: &str) -> Result<(), Error> {
        let message = "a limit of zero would fail every request; for no limit, leave the field out";
        self.ensure(time != Some(Seconds::ZERO), field, message)?;
        self.time(time, field)
    }

    fn period(&self, time: impl Into<Option<Seconds>> + Copy, field: &str) -> Result<(), Error> {
        self.ensure(time.into() != Some(Seconds::ZERO), field, "this needs some time; try \"1s\"")?;
        self.time(time, field)
    }

    /// From one to `most`.
    fn count(&self, count: impl Into<Option<Count>>, field: &str, most: u64) -> Result<(), Error> {
        let Some(count) = count.into() else { return Ok(()) };
        self.ensure(count.get() > 0, field, "zero makes no sense here; write 1 or more")?;
        self.within(count.get() <= most, field, &most.to_string())
    }

    fn below(&self, field: &str) -> Self {
        Self(format!("{}.{field}", self.0))
    }

    fn head_count(&self, count: Count, field: &str, what: &str) -> Result<(), Error> {
        self.ensure(count.get() > 0, field, &format!("there must be at least one {what}; write 1 or more"))?;
        self.within(count.get() <= MOST_WORKERS_OR_USERS, field, &format!("10,000,000 {what}s"))
    }
}

pub(super) fn values(parts: &Parts) -> Result<(), Error> {
    let root = At(String::new());
    root.ensure(!parts.services.is_empty(), "services", "there is no service; add one with `workers` and `work`")?;
    root.ensure(!parts.clients.is_empty(), "clients", "there is no client; add one with a `load` and a `call`")?;
    root.within(parts.services.len() <= MOST_SERVICES, "services", "2,000 services")?;
    for (name, spec) in parts.services.iter() {
        services::service(&At(path::join("services", name)), spec, parts)?;
    }
    let instances = parts.services.values().map(|spec| spec.autoscale.map_or(spec.instances, |own| own.max).as_f64());
    root.within(instances.sum::<f64>() <= 1e6, "services", "1,000,000 instances in all")?;
    for (name, spec) in parts.clients.iter() {
        client(&At(path::join("clients", name)), spec)?;
    }
    for caller in Caller::all(parts) {
        calls::call(&At(caller.path(parts)), caller.call(parts))?;
    }
    for (name, spec) in parts.scenarios.iter() {
        scenario(&path::join("scenarios", name), spec, parts)?;
    }
    for (index, spec) in parts.require.iter().enumerate() {
        requirement(spec, parts).map_err(|error| error.at_path(format!("require.{index}")))?;
    }
    Ok(())
}

fn client(at: &At, client: &Client) -> Result<(), Error> {
    match client.load {
        Load::Poisson(rate) | Load::Paced(rate) => at.within(rate.as_per_second() <= HIGHEST_RATE, "load", "1e12/s")?,
        Load::Bursty { rate, size } => {
            at.within(rate.as_per_second() <= HIGHEST_RATE, "load.rate", "1e12/s")?;
            at.ensure(size.get() >= 1.0, "load.size", "a burst has at least one request; write 1 or more")?;
            at.within(size.get() <= 1e5, "load.size", "100,000 requests in a burst")?;
        }
        Load::Periodic { count, every, spread } => {
            at.count(count, "load.count", MOST_AT_ONCE)?;
            at.period(every, "load.every")?;
            at.ensure(spread <= every, "load.spread", "the spread is longer than the period; write at most `every`")?;
        }
        Load::Users { count, think } => {
            at.head_count(count, "load.count", "user")?;
            at.time(think, "load.think")?;
        }
    }
    let message = "a client has no caller to inherit a deadline from; give it a `deadline` instead";
    at.ensure(!client.call.inherit_deadline, "call.inherit_deadline", message)?;
    at.count(client.processes, "processes", 100_000)?;
    let message = "a client's request fails with its call; put this on a call that a service makes";
    at.ensure(!client.call.optional, "call.optional", message)?;
    at.ensure(client.call.fallback.is_none(), "call.fallback", message)?;
    at.time_limit(client.within, "within")
}

pub(super) fn scenario(path: &str, scenario: &Scenario, parts: &Parts) -> Result<(), Error> {
    let at = At(path.to_owned());
    at.ensure(scenario.run > Seconds::ZERO, "run", "a run needs some time; try \"60s\"")?;
    at.time(scenario.run, "run")?;
    for (index, event) in scenario.events.iter().enumerate() {
        let at = At(format!("{path}.events.{index}"));
        if let Some(name) = event.service() {
            service_index(parts, name).map_err(|error| at.place(error, "service"))?;
        }
        if let Some(name) = event.client().filter(|&name| !parts.clients.contains_key(name)) {
            return Err(at.place(unknown("client", name, parts.clients.names()), "client"));
        }
        if let Event::AddWorkers { count, .. } = event {
            at.within(count.get() <= MOST_WORKERS_OR_USERS, "count", "10,000,000 workers")?;
        }
        at.count(event.limited_to(), "instances", MOST_INSTANCES)?;
        match event {
            Event::Burst { count, .. } => at.count(*count, "count", MOST_AT_ONCE)?,
            Event::AddInstances { count, .. } => at.count(*count, "count", 1000)?,
            Event::Restart { .. } | Event::Lose { .. }
                if parts
                    .clients
                    .values()
                    .any(|client| matches!(client.load, Load::Users { think: Seconds::ZERO, .. })) =>
            {
                at.ensure(
                    false,
                    "service",
                    "users with no think time would loop while it is down; give `think` a value such as \"1ms\"",
                )?;
            }
            Event::Restart { batch, .. } => at.count(*batch, "batch", MOST_INSTANCES)?,
            Event::Flush { service, .. } => {
                let is_cached = Caller::all(parts)
                    .map(|caller| caller.call(parts))
                    .any(|call| call.to == *service && call.cache.is_some());
                at.ensure(
                    is_cached,
                    "service",
                    "no call to this service has a `cache`; name the service behind the cache",
                )?;
            }
            _ => {}
        }
        let message = format!("the event starts after the run of {} has ended; lengthen `run`", scenario.run);
        at.ensure(event.window().0 < scenario.run.as_secs(), "at", &message)?;
    }
    Ok(())
}

fn requirement(requirement: &Requirement, parts: &Parts) -> Result<(), Error> {
    match (requirement, requirement.scenario()) {
        (_, Some(name)) if !parts.scenarios.contains_key(name) => {
            Err(unknown("scenario", name, parts.scenarios.names()))
        }
        (Requirement::SuccessAtLeast { client, .. }, _) if !parts.clients.contains_key(client) => {
            Err(unknown("client", client, parts.clients.names()))
        }
        (Requirement::SurvivesLosing { service, .. }, _) => service_index(parts, service).map(drop),
        _ => Ok(()),
    }
}
