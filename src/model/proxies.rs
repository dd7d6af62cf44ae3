//! A proxy's layer of policy is a service of its own, which the user never wrote. These give the names that they know.

use indexmap::IndexSet;

use super::{Call, CallSite, Caller, Model, OnFailure, Service, Work};
use crate::{Count, Seconds};

/// The workers of a layer over all its instances: so many that it never has a queue.
pub(crate) const LAYER_WORKERS: u64 = 10_000_000;

impl Service {
    /// A proxy for each of a caller's `processes`, which makes this call and drops it when its caller does.
    pub(crate) fn layer(processes: Count, call: Call) -> Self {
        let proxy =
            Self::new(LAYER_WORKERS / processes.get().max(1), Work::fixed(Seconds::ZERO)).instances(processes.get());
        proxy.blocking(false).cancels(true).on_failure(OnFailure::PassRejection).call(call)
    }

    /// Whether it stands for a proxy's layer of policy.
    pub(crate) fn is_layer(&self) -> bool {
        self.only_passes_on() && self.calls.len() == 1 && self.all_workers() > LAYER_WORKERS as f64 / 2.0
    }
}

/// Those that call a service, by their places in the model.
#[derive(Default)]
pub(crate) struct Callers {
    pub clients: Vec<usize>,
    pub services: IndexSet<usize>,
}

impl Model {
    /// Those that call a service, directly or through layers.
    pub(crate) fn real_callers(&self, service: usize) -> Callers {
        let mut callers = Callers::default();
        let mut sites = self.graph().incoming[service].clone();
        while let Some(site) = sites.pop() {
            match self.graph().sites[site].caller {
                Caller::Service(layer, _) if self.service(layer).is_layer() => {
                    sites.extend(&self.graph().incoming[layer]);
                }
                Caller::Service(caller, _) => _ = callers.services.insert(caller),
                Caller::Client(client) => callers.clients.push(client),
            }
        }
        callers
    }

    /// The service itself or, for a layer, the real one that it leads to.
    pub(crate) fn behind_layers(&self, service: usize) -> usize {
        match self.graph().callees(service).next().filter(|_| self.service(service).is_layer()) {
            Some(callee) => self.behind_layers(callee),
            None => service,
        }
    }

    /// The name of the client or service that makes a call or, for a layer's, of the one whose proxy it is.
    pub(crate) fn real_caller_name(&self, site: &CallSite) -> &str {
        let layer = site.caller.service().filter(|&caller| self.service(caller).is_layer());
        match layer.and_then(|layer| self.graph().incoming[layer].first()) {
            Some(&above) => self.real_caller_name(&self.graph().sites[above]),
            None => self.caller_name(site),
        }
    }
}
