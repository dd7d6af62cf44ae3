//! The values of one service.

use std::collections::HashSet;

use super::{At, MOST_INSTANCES, MOST_WORKERS_OR_USERS};
use crate::{
    error::{Error, quoted},
    model::{Admission, Call, Fallback, Order, Parts, Service, Work, path, unknown},
};

const WIDEST_WORK: f64 = 1e6;

pub(super) fn service(at: &At, service: &Service, parts: &Parts) -> Result<(), Error> {
    at.head_count(service.workers, "workers", "worker")?;
    work(at, service.work, "work")?;
    at.count(service.slowdown.cores, "slowdown.cores", MOST_WORKERS_OR_USERS)?;
    at.count(service.slowdown.doubles_at_backlog, "slowdown.doubles_at_backlog", u64::MAX)?;
    at.within(service.slowdown.contention.get() <= 10.0, "slowdown.contention", "1000%")?;
    at.within(service.slowdown.coherency.get() <= 10.0, "slowdown.coherency", "1000%")?;
    at.time(service.reject_cost, "reject_cost")?;
    at.time(service.error_cost, "error_cost")?;
    at.time(service.retry_after, "retry_after")?;
    at.time(service.queue.min_time_left, "queue.min_time_left")?;
    at.period(service.queue.max_wait, "queue.max_wait")?;
    if let Order::LifoAfter(wait) = service.queue.order {
        at.time(wait, "queue.order")?;
    }
    fleet(at, service)?;
    admission(&at.below("admission"), &service.admission, parts)?;
    for (name, endpoint) in service.endpoints.iter() {
        let at = At(path::join(&at.below("endpoints").0, name));
        endpoint.work.map_or(Ok(()), |own| work(&at, own, "work"))?;
        let labels = || service.calls.iter().map(Call::label);
        if let Some(name) = endpoint.calls.iter().flatten().find(|&name| labels().all(|label| label != name)) {
            return Err(at.place(unknown("call", name, labels()), "calls"));
        }
        let makes =
            |call: &Call| endpoint.calls.as_ref().is_none_or(|names| names.iter().any(|name| name == call.label()));
        let is_orphan =
            |pair: &[Call]| pair[0].fallback == Some(Fallback::NextCall) && makes(&pair[1]) && !makes(&pair[0]);
        let message = "this names a call that is only a fallback; name the call before it too";
        at.ensure(!service.calls.windows(2).any(is_orphan), "calls", message)?;
    }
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

pub(super) fn work(at: &At, work: Work, field: &str) -> Result<(), Error> {
    match work {
        Work::Fixed(time) | Work::Exponential(time) => at.time(time, field),
        Work::LogNormal { p50, p99 } => {
            let at = at.below(field);
            at.time(p50, "p50")?;
            at.time(p99, "p99")?;
            at.ensure(p99 >= p50, "p99", &format!("p99 ({p99}) is below p50 ({p50}); are they swapped?"))?;
            at.within(
                p99.as_secs() <= p50.as_secs() * WIDEST_WORK,
                "p50",
                "a million for p99 over p50; give a larger p50",
            )
        }
    }
}

fn fleet(at: &At, service: &Service) -> Result<(), Error> {
    at.count(service.instances, "instances", MOST_INSTANCES)?;
    at.within(service.all_workers() <= MOST_WORKERS_OR_USERS as f64, "instances", "10,000,000 workers in all")?;
    at.period(service.startup, "startup")?;
    at.period(service.warm_up.map(|warm_up| warm_up.lasts), "warm_up.lasts")?;
    at.within(service.warm_up.is_none_or(|warm_up| warm_up.by.get() <= 1e6), "warm_up.by", "a million")?;
    at.count(service.consumer.and_then(|consumer| consumer.dead_letter_after), "consumer.dead_letter_after", 1000)?;
    if let Some(ejection) = service.ejection {
        at.count(ejection.after, "ejection.after", u64::MAX)?;
        at.period(ejection.lasts, "ejection.lasts")?;
    }
    for (field, probe) in [("liveness", service.liveness), ("readiness", service.readiness)] {
        let Some((at, probe)) = probe.map(|probe| (at.below(field), probe)) else { continue };
        at.period(probe.every, "every")?;
        at.period(probe.timeout, "timeout")?;
        at.count(probe.failures, "failures", u64::MAX)?;
    }
    let Some((at, autoscale)) = service.autoscale.map(|autoscale| (at.below("autoscale"), autoscale)) else {
        return Ok(());
    };
    at.count(autoscale.max, "max", MOST_INSTANCES)?;
    at.ensure(autoscale.max >= service.instances, "max", "this is below `instances`, which is the fewest")?;
    at.ensure(autoscale.target.get() > 0.0, "target", "a target of zero can never be met; try \"60%\"")?;
    at.period(autoscale.every, "every")?;
    at.time(autoscale.delay, "delay")?;
    at.time(autoscale.cool_down, "cool_down")
}

fn admission(at: &At, admission: &Admission, parts: &Parts) -> Result<(), Error> {
    let message = "a rate of zero would reject everything; for no limit, leave the field out";
    at.ensure(admission.rate.is_none_or(|rate| rate.as_per_second() > 0.0), "rate", message)?;
    at.count(admission.burst, "burst", u64::MAX)?;
    at.count(admission.concurrency, "concurrency", u64::MAX)?;
    at.count(admission.per_client, "per_client", u64::MAX)?;
    if let Some(name) = admission.clients.names().find(|&name| !parts.clients.contains_key(name)) {
        return Err(at.place(unknown("client", name, parts.clients.names()), "clients"));
    }
    let has_permits =
        admission.concurrency.is_some() || admission.per_client.is_some() || !admission.clients.is_empty();
    let message = "there is no permit to release; add `concurrency`";
    at.ensure(has_permits || !admission.release_when_caller_leaves, "release_when_caller_leaves", message)?;
    let Some(controller) = admission.controller else { return Ok(()) };
    at.period(controller.every, "controller.every")?;
    at.ensure(controller.exit_at < controller.enter_at, "controller.exit_at", "this must be below `enter_at`")?;
    at.ensure(controller.step.get() > 0.0, "controller.step", "with no step it would never reopen; try \"10%\"")
}
