//! A period's counts under their keys and labels.

use serde_json::Value as Json;
use tipover::{
    Model, Ratio,
    sim::{Period, Requests, Served},
};

use crate::output::{Field, Value, object};

pub fn requests(seen: Requests) -> Vec<Field> {
    vec![
        ("requests", "requests", seen.requests().into()),
        ("attempts", "attempts", seen.attempts().into()),
        ("retries", "", seen.retries().into()),
        ("succeeded", "succeeded", seen.succeeded().into()),
        ("degraded", "", seen.degraded().into()),
        ("failed", "failed", seen.failed().into()),
    ]
}

/// People see the rarer columns only if `total` has anything in them.
pub fn served(seen: Served, total: Served) -> Vec<Field> {
    let if_any = |label, count: u64| if count > 0 { label } else { "" };
    vec![
        ("attempts", "attempts", seen.attempts().into()),
        ("retries", "", seen.retries().into()),
        ("completed", "completed", seen.completed().into()),
        ("useful", "", seen.useful().into()),
        ("wasted", "wasted", seen.wasted().into()),
        ("errored", if_any("errors", total.errored()), seen.errored().into()),
        ("rejected", "rejected", seen.rejected().into()),
        ("dropped", if_any("dropped", total.dropped()), seen.dropped().into()),
        ("cancelled", if_any("cancelled", total.cancelled()), seen.cancelled().into()),
        ("repeated", "done twice", seen.repeated().into()),
        ("blocked", if_any("not sent", total.blocked()), seen.blocked().into()),
        ("tripped", "", seen.tripped().into()),
        ("trips", if_any("trips", total.trips()), seen.trips().into()),
        ("lost", if_any("lost", total.lost()), seen.lost().into()),
        ("cached", if_any("cached", total.cached()), seen.cached().into()),
        ("restarts", if_any("restarts", total.restarts()), seen.restarts().into()),
        ("ejections", if_any("ejected", total.ejections()), seen.ejections().into()),
        ("probes_failed", "", seen.probes_failed().into()),
        ("serving", "", seen.serving().into()),
        ("lag_s", "", seen.lag().into()),
        ("queued", "", seen.queued().into()),
        ("busy", "", seen.busy().into()),
    ]
}

pub fn clients_view(period: &Period) -> Vec<Field> {
    let latency = period.latency();
    let percentiles = [
        ("p50_s", "p50", Value::or(latency.map(|latency| latency.p50()), "-")),
        ("p95_s", "", latency.map(|latency| latency.p95()).into()),
        ("p99_s", "p99", Value::or(latency.map(|latency| latency.p99()), "-")),
    ];
    requests(period.requests()).into_iter().chain(percentiles).collect()
}

pub fn by_service(model: &Model, period: &Period) -> Json {
    model.service_names().zip(period.services()).map(|(name, &seen)| (name, object(served(seen, seen)))).collect()
}

pub fn by_client(model: &Model, period: &Period) -> Json {
    model.client_names().zip(period.clients()).map(|(name, &seen)| (name, object(requests(seen)))).collect()
}

/// One row of the timeline, for scripts.
pub fn row(model: &Model, period: &Period) -> Vec<Field> {
    let nested = |key, json| (key, "", Value { json, text: String::new() });
    let when = [("t_s", "", period.start().into()), ("length_s", "", period.length().into())];
    let clients = (period.clients().len() > 1).then(|| nested("clients", by_client(model, period)));
    when.into_iter()
        .chain(clients_view(period))
        .chain([nested("services", by_service(model, period))])
        .chain(clients)
        .collect()
}

/// `None` if there is no whole to be a share of.
pub fn share(part: u64, whole: u64) -> Option<Ratio> {
    Ratio::new(part as f64 / whole as f64).ok()
}
