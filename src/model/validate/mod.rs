//! The checks that types alone cannot make. Each error carries the path of the value at fault.

pub(super) mod at;
mod links;

use std::collections::HashSet;

use at::{At, MOST_INSTANCES, MOST_WORKERS_OR_USERS};
pub(super) use links::links;

use super::{graph::service_index, *};
use crate::base::{
    error::{Error, quoted, unknown},
    units::Seconds,
};

const MOST_SERVICES: usize = 2000;
const MOST_AT_ONCE: u64 = 1_000_000;
const HIGHEST_RATE: f64 = 1e12;

pub(super) fn values(parts: &Parts) -> Result<(), Error> {
    let root = At(String::new());
    root.ensure(!parts.services.is_empty(), "services", "there is no service; add one with `workers` and `work`")?;
    root.ensure(!parts.clients.is_empty(), "clients", "there is no client; add one with a `load` and a `call`")?;
    root.within(parts.services.len() <= MOST_SERVICES, "services", "2,000 services")?;
    for (name, spec) in parts.services.iter() {
        service(&At(path::join("services", name)), spec)?;
    }
    validate_machines(parts)?;
    parts.cells.iter().try_for_each(|cells| cells.validate(parts))?;
    for (index, accepted) in parts.accept.iter().enumerate() {
        let at = At(format!("accept.{index}"));
        at.ensure(
            accepted.finding.is_some() != accepted.unread.is_some(),
            "finding",
            "give one of `finding` and `unread`",
        )?;
        at.ensure(
            !accepted.reason.trim().is_empty(),
            "reason",
            "say why this is all right, for whoever reads it next",
        )?;
        accepted.at.iter().try_for_each(|place| path::split(place).map(drop)).map_err(|error| at.place(error, "at"))?;
    }
    let instances = parts.services.values().map(Service::most_instances);
    root.within(instances.sum::<f64>() <= 1e6, "services", "1,000,000 instances in all")?;
    for (name, spec) in parts.clients.iter() {
        client(&At(path::join("clients", name)), spec)?;
    }
    for caller in Caller::all(parts) {
        let at = At(caller.path(parts));
        let call = caller.call(parts);
        at.within(call.count.get() <= 1e6, "count", "1,000,000 calls per attempt")?;
        Call::MECHANISMS.iter().try_for_each(|mechanism| (mechanism.validate)(&at, call))?;
    }
    for (name, spec) in parts.scenarios.iter() {
        scenario(&path::join("scenarios", name), spec, parts)?;
    }
    for (index, spec) in parts.require.iter().enumerate() {
        requirement(spec, parts).map_err(|error| error.at_path(format!("require.{index}")))?;
    }
    Ok(())
}

fn service(at: &At, service: &Service) -> Result<(), Error> {
    at.head_count(service.workers, "workers", "worker")?;
    at.work(service.work, "work")?;
    at.period(service.startup, "startup")?;
    Service::MECHANISMS.iter().try_for_each(|mechanism| (mechanism.validate)(at, service))?;
    let mut labels = HashSet::new();
    for (position, call) in service.calls.iter().enumerate() {
        let message = format!("two calls are named {}; give one a `name`", quoted(call.label()));
        at.ensure(labels.insert(call.label()), &format!("calls.{position}.to"), &message)?;
        let has_standby = call.fallback != Some(Fallback::NextCall)
            || service.calls.get(position + 1).is_some_and(|next| !next.parallel);
        let message = "`NextCall` needs a call after this one, which is not parallel";
        at.ensure(has_standby, &format!("calls.{position}.fallback"), message)?;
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
    let message = "a client has no probe; put this on a call that a service makes";
    at.ensure(!client.call.in_liveness, "call.in_liveness", message)?;
    at.ensure(!client.call.in_readiness, "call.in_readiness", message)?;
    at.time_limit(client.within, "within")
}

pub(super) fn scenario(path: &str, scenario: &Scenario, parts: &Parts) -> Result<(), Error> {
    let at = At(path.to_owned());
    at.ensure(scenario.run > Seconds::ZERO, "run", "a run needs some time; try \"60s\"")?;
    at.time(scenario.run, "run")?;
    let never_thinks = |client: &Client| matches!(client.load, Load::Users { think: Seconds::ZERO, .. });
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
            Event::Restart { .. } | Event::Lose { .. } | Event::LoseZone { .. }
                if parts.clients.values().any(never_thinks) =>
            {
                let message =
                    "users with no think time would loop while it is down; give `think` a value such as \"1ms\"";
                at.ensure(false, "service", message)?;
            }
            Event::LoseZone { .. } => has_zones(parts).map_err(|error| at.place(error, "at"))?,
            Event::Restart { batch, .. } => at.count(*batch, "batch", MOST_INSTANCES)?,
            Event::Flush { service, .. } => {
                let mut calls = Caller::all(parts).map(|caller| caller.call(parts));
                let message = "no call to this service has a `cache`; name the service behind the cache";
                at.ensure(calls.any(|call| call.to == *service && call.cache.is_some()), "service", message)?;
            }
            _ => {}
        }
        let message = format!("the event starts after the run of {} has ended; lengthen `run`", scenario.run);
        at.ensure(event.window().0 < scenario.run.as_secs(), "at", &message)?;
    }
    Ok(())
}

fn has_zones(parts: &Parts) -> Result<(), Error> {
    let message = "no service is in zones; give those that are `zones: 3`, or however many there are";
    parts.services.values().find_map(|service| service.zones).map(drop).ok_or_else(|| Error::model(message))
}

fn requirement(requirement: &Requirement, parts: &Parts) -> Result<(), Error> {
    match (requirement, requirement.scenario()) {
        (_, Some(name)) if !parts.scenarios.contains_key(name) => {
            Err(unknown("scenario", name, parts.scenarios.names()))
        }
        (Requirement::SuccessAtLeast { client, .. }, _) if !parts.clients.contains_key(client) => {
            Err(unknown("client", client, parts.clients.names()))
        }
        (Requirement::SurvivesLosingZone, _) => has_zones(parts),
        (Requirement::BlastRadiusAtMost(_), _) if parts.cells.is_none() => {
            Err(Error::model("this needs the model's `cells`"))
        }
        (Requirement::SurvivesLosing { service, .. }, _) => service_index(parts, service).map(drop),
        _ => Ok(()),
    }
}
