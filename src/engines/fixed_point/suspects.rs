//! Which services to start from saturated. In a small model that is all of them. In a large one it would cost the
//! square of its size, so those that cannot matter are ruled out, and the rest are put in order of likelihood.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{
    attempt_rates,
    mechanisms::slowdown::worst_slowdown,
    most_attempts,
    network::{Network, SMALL},
    state::State,
};
use crate::model::{Call, Caller, Model, Service};

#[derive(Clone, Copy, Debug)]
pub(super) struct Suspect {
    pub service: usize,
    /// Below this scale the service could not stay busy even if every retry were made.
    pub safe_below: f64,
}

impl Network<'_> {
    /// Attempts a second at each service if every call made `attempts`, and nobody ever had to wait.
    fn cold_rates(&self, attempts: impl Fn(&Call, f64) -> f64) -> Vec<f64> {
        let rates: Vec<f64> = self.model.parts().clients.values().map(|client| client.load.rate(0.0)).collect();
        attempt_rates(&self.model.without_caches(), &rates, attempts)
    }

    /// The scale below which a service could not stay busy on `worst` attempts a second.
    fn spare_below(&self, calm: &State, service: usize, worst: f64) -> f64 {
        let spec = self.model.service(service);
        let hold = calm.services[service].hold;
        let hold = hold * worst_slowdown(self.model, service) + spec.error_cost.as_secs();
        // With a short timeout, waits do harm well before the workers are all busy.
        let slack = (8.0 * hold / self.plans[service].workers / self.plans[service].horizon).min(0.9);
        (1.0 - slack) * spec.all_workers() / (worst * hold.max(spec.reject_cost.as_secs()))
    }

    /// The scale below which no service could stay busy even if every retry were made.
    pub(super) fn safe_below(&self, calm: &State) -> f64 {
        let worst = self.cold_rates(|call, _| most_attempts(call, 0.0)).into_iter().enumerate();
        worst.map(|(service, worst)| self.spare_below(calm, service, worst)).fold(f64::INFINITY, f64::min)
    }

    /// The services that could keep themselves saturated, likeliest first. `calm` is a healthy state.
    pub(super) fn suspects(&self, calm: &State) -> Vec<Suspect> {
        let model = self.model;
        let worst = self.cold_rates(|call, _| most_attempts(call, 0.0));
        let plain = self.cold_rates(|_, _| 1.0);
        // What a fallback adds is in no nominal rate.
        let has_fallbacks = model.calls().any(|call| call.fallback.is_some());
        let tries_all = self.is_thorough || has_fallbacks;
        let suspect = |service: usize| Suspect {
            service,
            safe_below: if tries_all { 0.0 } else { self.spare_below(calm, service, worst[service]) },
        };
        let feeds_itself = |&service: &usize| {
            (worst[service] > 0.0 || has_fallbacks)
                && (tries_all
                    || worst[service] > plain[service]
                    || self.plans[service].lags
                    || model.service(service).reject_cost.as_secs() > 0.0)
        };
        let mut suspects: Vec<Suspect> = (0..worst.len()).filter(feeds_itself).map(suspect).collect();
        if !tries_all {
            keep_two_of_a_kind(&mut suspects, &likeness(model));
        }
        suspects.sort_by(|a, b| a.safe_below.total_cmp(&b.safe_below));
        suspects
    }

    /// The services that a service's saturation reaches directly, callers first.
    pub(super) fn surroundings(&self, service: usize) -> Vec<usize> {
        let graph = self.model.graph();
        let above = graph.upstream_of(service);
        let below = graph.downstream_of(service);
        let is_small = graph.order.len() <= SMALL;
        graph.order.iter().copied().filter(|&other| is_small || above[other] || below[other]).collect()
    }
}

/// Services that differ only in their names and their turn among a caller's calls: the first and last speak for all.
fn keep_two_of_a_kind(suspects: &mut Vec<Suspect>, likeness: &[u64]) {
    let mut ends = HashMap::new();
    for suspect in suspects.iter() {
        ends.entry(likeness[suspect.service]).or_insert([suspect.service; 2])[1] = suspect.service;
    }
    suspects.retain(|suspect| ends[&likeness[suspect.service]].contains(&suspect.service));
}

/// For each service, a digest of its own settings and of everything above and below it, without the names.
fn likeness(model: &Model) -> Vec<u64> {
    fn digest(value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        hasher.finish()
    }
    let graph = model.graph();
    let policy = |call: &Call| digest(format!("{:?}", Call { to: String::new(), name: None, ..call.clone() }));
    let policies: Vec<u64> = graph.sites.iter().map(|site| policy(model.call(site))).collect();
    let mut digests = vec![0; graph.order.len()];
    for &index in graph.order.iter().rev() {
        let without_calls = format!("{:?}", Service { calls: Vec::new(), ..model.service(index).clone() });
        let below: Vec<_> =
            graph.outgoing[index].clone().map(|site| (policies[site], digests[graph.sites[site].to])).collect();
        digests[index] = digest((without_calls, below));
    }
    for &index in &graph.order {
        let caller = |&site: &usize| match graph.sites[site].caller {
            Caller::Service(caller, _) => digest((policies[site], digests[caller])),
            Caller::Client(client) => {
                let client = &model.parts().clients[client];
                digest((
                    policies[site],
                    format!("{:?}", (client.load, client.healthy, client.within, client.processes)),
                ))
            }
        };
        let mut above: Vec<u64> = graph.incoming[index].iter().map(caller).collect();
        above.sort_unstable();
        digests[index] = digest((digests[index], above));
    }
    digests
}
