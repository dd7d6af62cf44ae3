//! What a model adds to a diagnosis: who calls whom, where to limit the load, and whether a restart works.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::{advice::Restart, combine::inbound, metrics::Metrics, patient::Patient, words::rate};
use crate::{
    Model, Rate,
    base::{error::quoted, json::as_number},
    engines::fixed_point::nominal,
    studies::recover::Recover,
};

/// The present load of an entry service is the mean of so many of its last points.
const RECENT_POINTS: usize = 5;

/// A limit to put on the load from one of a model's clients.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Limit {
    /// The client.
    client: String,
    /// The service by which its requests enter, in front of which the limit goes.
    service: String,
    /// The requests to let in.
    #[field(copy)]
    #[serde(rename = "admit_per_s", serialize_with = "as_number")]
    admit: Rate,
    /// The requests that it makes now.
    #[field(copy)]
    #[serde(rename = "load_per_s", serialize_with = "as_number")]
    load: Rate,
}

/// Each caller with a service that it calls.
pub(super) fn calls(model: &Model) -> impl Iterator<Item = (String, String)> {
    model.graph().sites.iter().filter_map(|site| {
        let caller = model.service_name(site.caller.service()?);
        Some((caller.to_owned(), model.service_name(site.to).to_owned()))
    })
}

/// Limits on every client that reaches the service, each by the same share, that bring its first attempts down to
/// what it should admit. `service` is its place in the model.
pub(super) fn limits(model: &Model, service: usize, patient: &Patient, metrics: &Metrics) -> Vec<Limit> {
    let Some(admit) = patient.reading.admit().filter(|&admit| admit > 0.0) else { return Vec::new() };
    let share = admit / patient.reading.now.asked();
    let usual = nominal(model);
    let upstream = model.graph().upstream_of(service);
    // The model's loads, in the proportion that today's is to the model's at this service.
    let growth = patient.reading.now.asked() / usual.services[service].attempts;
    let mut limits = Vec::new();
    for ((name, client), figures) in model.clients().into_iter().zip(&usual.clients) {
        let entry = client.get_call().get_to();
        let Some(index) = model.service_index(entry).ok().filter(|&index| upstream[index]) else { continue };
        let has_the_entry_to_itself = model.graph().incoming[index].len() == 1 && index != service;
        let measured = present_load(metrics, entry).filter(|_| has_the_entry_to_itself);
        let load = measured.unwrap_or(figures.requests * growth);
        if load.is_finite() {
            limits.push(Limit {
                client: name.to_owned(),
                service: entry.to_owned(),
                admit: rate(share * load),
                load: rate(load),
            });
        }
    }
    limits
}

fn present_load(metrics: &Metrics, service: &str) -> Option<f64> {
    let points = inbound(metrics.services.get(service)?)?.points;
    let recent: Vec<f64> = points.into_values().rev().take(RECENT_POINTS).collect();
    (!recent.is_empty()).then(|| recent.iter().sum::<f64>() / recent.len() as f64)
}

impl Limit {
    pub(super) fn advice(&self) -> String {
        format!(
            "To do that, put a limit of {} in front of {}, for the client {} (about {} now). Refuse the rest at once.",
            self.admit,
            self.service,
            quoted(&self.client),
            self.load
        )
    }
}

/// As `recover` finds it. `None` if the model has no collapse to recover from.
pub(super) fn restart(model: &Model) -> Option<Restart> {
    let (index, plan) = Recover::new(model).restart_alone()?;
    let service = model.service_name(index).to_owned();
    Some(match plan.confirmed() {
        Some(true) => Restart::Works { service, down_for: model.service(index).startup },
        Some(false) => Restart::Fails { service },
        None => Restart::NotTried,
    })
}
