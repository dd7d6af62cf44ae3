//! The checks that types alone cannot make. Each error carries the path of the value at fault.

use std::collections::HashSet;

use super::{
    Budget, Call, Caller, Client, Event, Graph, Load, Parts, Requirement, Scenario, Service, Work,
    graph::{service_index, unknown},
    path,
};
use crate::{
    error::{Error, ErrorKind, quoted},
    units::{Count, Seconds},
};

const MOST_SERVICES: usize = 2000;
const MOST_WORKERS_OR_USERS: u64 = 10_000_000;
const MOST_ATTEMPTS: u64 = 1000;
const MOST_CALLS_PER_ATTEMPT: f64 = 1e6;
const HIGHEST_RATE: f64 = 1e12;
const WIDEST_WORK: f64 = 1e6;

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
        service(&At(path::join("services", name)), spec)?;
    }
    for (name, spec) in parts.clients.iter() {
        client(&At(path::join("clients", name)), spec)?;
    }
    for caller in Caller::all(parts) {
        call(&At(caller.path(parts)), caller.call(parts))?;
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
    match service.work {
        Work::Fixed(time) | Work::Exponential(time) => at.time(time, "work")?,
        Work::LogNormal { p50, p99 } => {
            at.time(p50, "work.p50")?;
            at.time(p99, "work.p99")?;
            at.ensure(p99 >= p50, "work.p99", &format!("p99 ({p99}) is below p50 ({p50}); are they swapped?"))?;
            let spread = p99.as_secs() <= p50.as_secs() * WIDEST_WORK;
            at.within(spread, "work.p50", "a million for p99 over p50; give a larger p50")?;
        }
    }
    at.time(service.reject_cost, "reject_cost")?;
    at.time(service.queue.min_time_left, "queue.min_time_left")?;
    let mut labels = HashSet::new();
    match service.calls.iter().position(|call| !labels.insert(call.label())) {
        Some(position) => {
            let label = quoted(service.calls[position].label());
            at.ensure(
                false,
                &format!("calls.{position}.to"),
                &format!("two calls are named {label}; give one a `name`"),
            )
        }
        None => Ok(()),
    }
}

fn client(at: &At, client: &Client) -> Result<(), Error> {
    match client.load {
        Load::Poisson(rate) | Load::Paced(rate) => at.within(rate.as_per_second() <= HIGHEST_RATE, "load", "1e12/s")?,
        Load::Users { count, think } => {
            at.head_count(count, "load.count", "user")?;
            at.time(think, "load.think")?;
        }
    }
    let message = "a client has no caller to inherit a deadline from; give it a `deadline` instead";
    at.ensure(!client.call.inherit_deadline, "call.inherit_deadline", message)?;
    at.time_limit(client.within, "within")
}

fn call(at: &At, call: &Call) -> Result<(), Error> {
    at.time_limit(call.timeout, "timeout")?;
    at.time_limit(call.deadline, "deadline")?;
    at.within(call.count.get() <= MOST_CALLS_PER_ATTEMPT, "count", "1,000,000 calls per attempt")?;
    let Some(retry) = &call.retry else { return Ok(()) };
    let message = "attempts include the first one; write 1 for no retries";
    at.ensure(retry.attempts.get() > 0, "retry.attempts", message)?;
    at.within(retry.attempts.get() <= MOST_ATTEMPTS, "retry.attempts", "1,000 attempts")?;
    if let Some(backoff) = retry.backoff {
        at.time(backoff.base, "retry.backoff.base")?;
        at.time(backoff.cap, "retry.backoff.cap")?;
        let message = "a factor below 1 would shorten each wait; write 1 for a constant wait";
        at.ensure(backoff.factor.get() >= 1.0, "retry.backoff.factor", message)?;
    }
    match retry.budget {
        Some(Budget::Ratio { burst, .. }) => {
            let message = "a bucket of no tokens never allows a retry; write 1 or more, or set `attempts: 1`";
            at.ensure(burst.get() > 0, "retry.budget.burst", message)
        }
        None => Ok(()),
    }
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
        _ => Ok(()),
    }
}

/// Refuses users who never think if a request of theirs can end the moment it starts.
pub(super) fn time_passes(parts: &Parts, graph: &Graph) -> Result<(), Error> {
    let mut instant = vec![false; parts.services.len()];
    for &index in graph.order.iter().rev() {
        let service = &parts.services[index];
        let refuses = service.queue.limit.is_some() || service.queue.min_time_left.is_some();
        let sure_call = service.calls.iter().zip(graph.callees(index)).find(|(call, _)| call.count.get() >= 1.0);
        let calls_take_time = sure_call.is_some_and(|(_, callee)| !instant[callee])
            && graph.callees(index).all(|callee| !instant[callee])
            && service.errors.get() == 0.0;
        instant[index] = refuses || (service.work.mean() == 0.0 && !calls_take_time);
    }
    for (index, (name, client)) in parts.clients.iter().enumerate() {
        if let Load::Users { count, think: Seconds::ZERO } = client.load {
            let to = graph.sites[index].to;
            let service = &parts.services[to];
            // Users who never leave, and have the service to themselves, cannot fill more places than their number.
            let places = service.workers.get().saturating_add(service.queue.limit.map_or(0, Count::get));
            let never_refused = graph.incoming[to].len() == 1
                && client.call.patience().is_infinite()
                && count.get() <= places
                && service.work.mean() > 0.0;
            let message = "a request can end at once (rejected, or no work), so with no think time a user would loop \
                           while no time passes; give `think` a value such as \"1ms\"";
            let takes_time = client.call.count.get() >= 1.0 && (never_refused || !instant[to]);
            At(path::join("clients", name)).ensure(takes_time, "load.think", message)?;
        }
    }
    Ok(())
}
