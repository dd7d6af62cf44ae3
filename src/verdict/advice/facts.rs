//! The rates and times that the rules for findings look at.

use super::places::{CallAt, Flaw, ServiceAt};
use crate::{
    engines::{
        fixed_point::{attempt_rates, most_attempts, visits},
        survey::{ServiceFigures, Survey},
    },
    model::{Model, site_rates},
};

/// Lists are by service.
pub(super) struct Facts<'a> {
    pub model: &'a Model,
    pub idle: &'a [ServiceFigures],
    /// Attempts a second with no retries, and with all that are allowed.
    pub plain: Vec<f64>,
    pub worst: Vec<f64>,
    /// By call, how many there are a second with no retries, and the same with its cache cold.
    pub calls: Vec<f64>,
    pub lookups: Vec<f64>,
    /// The shortest time for which a caller waits, directly or through those above it.
    pub patience: Vec<f64>,
    /// The attempts a second that leave a full queue. A blocking pool, or a proxy, is no faster than what it waits for.
    pub capacity: Vec<f64>,
}

/// Looks for one kind of finding.
pub(super) enum Rule {
    AtService(fn(&Facts<'_>, ServiceAt<'_>) -> Flaw),
    AtCall(fn(&Facts<'_>, CallAt<'_>) -> Flaw),
    InWhole(fn(&Facts<'_>) -> Vec<Flaw>),
}

impl<'a> Facts<'a> {
    pub fn new(model: &'a Model, survey: &'a Survey) -> Self {
        let graph = model.graph();
        let rates = survey.client_rates(model);
        let mut facts = Self {
            model,
            idle: &survey.idle.services,
            lookups: model.lookups(),
            calls: site_rates(model, &rates, |_, _| 1.0),
            plain: visits(model, &rates),
            worst: attempt_rates(model, &rates, most_attempts),
            patience: vec![f64::INFINITY; graph.order.len()],
            capacity: survey.idle.services.iter().map(|service| service.capacity).collect(),
        };
        for &service in graph
            .order
            .iter()
            .rev()
            .filter(|&&service| model.service(service).blocking || model.service(service).is_layer())
        {
            let passed_on =
                |site: usize| facts.capacity[graph.sites[site].to] * facts.plain[service] / facts.calls[site];
            facts.capacity[service] =
                graph.outgoing[service].clone().map(passed_on).fold(facts.capacity[service], f64::min);
        }
        for &service in &graph.order {
            let waits = ServiceAt::new(model, service)
                .incoming()
                .map(|call| call.spec.patience().min(facts.patience_above(call)));
            facts.patience[service] = waits.fold(f64::INFINITY, f64::min);
        }
        facts
    }

    /// Whether a service has enough load for its settings to matter: a request a second, or the makings of overload.
    pub fn is_busy(&self, service: usize) -> bool {
        self.plain[service] >= 1.0 || self.worst[service] > 0.5 * self.idle[service].capacity
    }

    pub fn patience_above(&self, call: CallAt<'_>) -> f64 {
        call.by.service().map_or(f64::INFINITY, |caller| self.patience[caller])
    }
}

/// For a rule to stop with `?`.
pub(super) fn only_if(holds: bool) -> Option<()> {
    holds.then_some(())
}
