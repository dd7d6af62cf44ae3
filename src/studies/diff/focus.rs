//! The part of a system that is being judged, so that neither unrelated traffic nor an old problem has a say in it.

use std::collections::BTreeSet;

use crate::{
    Model, Probability,
    model::{LAYER_WORKERS, Service, site_rates},
};

pub(super) type Names = BTreeSet<String>;

/// What is set aside, alike in both models. By default nothing is.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Focus {
    /// These services are taken out, with their clients.
    left_out: Names,
    /// These are given all the room that they can use.
    relieved: Names,
    /// These clients send their load, but may fail.
    excused: Names,
}

impl Focus {
    /// One for each set of services that no call or machine joins to the others in either model. Those that only one
    /// model has are kept together, since they may be the same under other names.
    pub fn on_each_part(old: &Model, new: &Model) -> Vec<Self> {
        let mut parts: Vec<Names> = Vec::new();
        for link in links(old).chain(links(new)) {
            let (touched, apart): (Vec<Names>, Vec<Names>) =
                parts.into_iter().partition(|part| !part.is_disjoint(&link));
            parts = apart;
            parts.push(touched.into_iter().flatten().chain(link).collect());
        }
        let has = |model: &Model, part: &Names| model.service_names().any(|name| part.contains(name));
        let (mut parts, unmatched): (Vec<Names>, Vec<Names>) =
            parts.into_iter().partition(|part| has(old, part) && has(new, part));
        if !unmatched.is_empty() {
            parts.push(unmatched.into_iter().flatten().collect());
        }
        let all: Names = parts.iter().flatten().cloned().collect();
        parts.iter().map(|part| Self { left_out: &all - part, ..Self::default() }).collect()
    }

    pub fn relieving(&self, services: Names) -> Self {
        Self { relieved: &self.relieved | &services, ..self.clone() }
    }

    pub fn excusing(&self, clients: Names) -> Self {
        Self { excused: &self.excused | &clients, ..self.clone() }
    }

    pub fn of(&self, model: &Model) -> Model {
        let mut parts = model.parts().clone();
        parts.services.retain(|name, _| !self.left_out.contains(name));
        parts.clients.retain(|_, client| !self.left_out.contains(&client.call.to));
        for (_, service) in parts.services.iter_mut().filter(|(name, _)| self.relieved.contains(*name)) {
            *service = with_ample_room(service);
        }
        for (_, client) in parts.clients.iter_mut().filter(|(name, _)| self.excused.contains(*name)) {
            client.healthy = Probability::default();
        }
        for scenario in parts.scenarios.values_mut() {
            scenario.events.retain(|event| {
                event.service().is_none_or(|name| parts.services.contains_key(name))
                    && event.client().is_none_or(|name| parts.clients.contains_key(name))
            });
        }
        model.derived(parts)
    }
}

/// Each service with those that it calls or shares a machine with.
fn links(model: &Model) -> impl Iterator<Item = Names> {
    (0..model.graph().order.len()).map(|service| {
        let linked = model.graph().callees(service).chain(model.on_machine_with(service)).chain([service]);
        linked.map(|other| model.service_name(other).to_owned()).collect()
    })
}

/// It does the same work and makes the same calls, and never has a queue.
fn with_ample_room(service: &Service) -> Service {
    let Service { work, instances, calls, endpoints, on_failure, cancels, consumer, .. } = service.clone();
    let ample = Service::new(LAYER_WORKERS / instances.get().max(1), work);
    Service { instances, calls, endpoints, on_failure, cancels, consumer, ..ample }
}

/// The services that a client's requests reach.
pub(super) fn reached_by(model: &Model, client: usize) -> Names {
    let mut rates = vec![0.0; model.parts().clients.len()];
    rates[client] = 1.0;
    let calls = model.graph().sites.iter().zip(site_rates(model, &rates, |_, _| 1.0));
    calls.filter(|(_, rate)| *rate > 0.0).map(|(site, _)| model.service_name(site.to).to_owned()).collect()
}

/// The clients whose requests reach a service.
pub(super) fn reaching(model: &Model, service: &str) -> Names {
    let clients = model.client_names().enumerate().filter(|&(client, _)| reached_by(model, client).contains(service));
    clients.map(|(_, name)| name.to_owned()).collect()
}
