//! Kinds of request that share a service's workers.

use super::prelude::*;

part! {
    /// A kind of request with its own work and calls, which shares a service's workers with the others.
    Endpoint {} {
        /// In place of the service's.
        work(Work): Option<Work> = None,
        /// The names of the service's calls that it makes, if not all.
        calls: Option<Vec<String>> => Option<&[String]> = None,
    }
}

impl Endpoint {
    /// With the service's work, and all of its calls.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes only the service's calls with these names.
    pub fn calls(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { calls: Some(names.into_iter().map(Into::into).collect()), ..self }
    }
}

impl Service {
    /// The work for an attempt of this call.
    pub(crate) fn work_for(&self, call: &Call) -> Work {
        self.endpoint_for(call).and_then(|endpoint| endpoint.work).unwrap_or(self.work)
    }

    /// Whether an attempt of `incoming` makes the call `outgoing`.
    pub(crate) fn makes(&self, incoming: &Call, outgoing: &Call) -> bool {
        let names = self.endpoint_for(incoming).and_then(|endpoint| endpoint.calls.as_ref());
        names.is_none_or(|names| names.iter().any(|name| name == outgoing.label()))
    }

    fn endpoint_for(&self, call: &Call) -> Option<&Endpoint> {
        self.endpoints.get(call.endpoint.as_ref()?)
    }
}

impl Model {
    /// A site whose attempts hold a worker of the service while they wait for another of them.
    pub(crate) fn nested_pool(&self, service: usize) -> Option<usize> {
        let sites =
            self.graph().incoming[service].iter().filter(|_| self.graph().has_loops && self.service(service).blocking);
        sites.copied().find(|&site| !self.calls_back(site).is_empty())
    }

    /// The sites by which an attempt from `site` can come back to the service that it is for.
    pub(crate) fn calls_back(&self, site: usize) -> Vec<usize> {
        let graph = self.graph();
        let mut is_made = vec![false; graph.sites.len()];
        is_made[site] = graph.has_loops;
        for &above in &graph.site_order {
            let to = graph.sites[above].to;
            let call = self.call(&graph.sites[above]);
            for below in if is_made[above] { graph.outgoing[to].clone() } else { 0..0 } {
                is_made[below] |= self.service(to).makes(call, self.call(&graph.sites[below]));
            }
        }
        graph.incoming[graph.sites[site].to].iter().copied().filter(|&other| other != site && is_made[other]).collect()
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        for (name, endpoint) in service.endpoints.iter() {
            let at = at.below(&path::join("endpoints", name));
            endpoint.work.map_or(Ok(()), |work| at.work(work, "work"))?;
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
        Ok(())
    },
    needs: |service| vec![(!service.endpoints.is_empty(), "endpoints", Estimate)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |service| {
        // Only through an endpoint can a request come back for a second worker of a pool that it holds one of.
        let can_be_called_back = service.blocking && !service.endpoints.is_empty() && !service.calls.is_empty();
        if can_be_called_back { vec![WorstState::HoldsOneKind(1.0)] } else { Vec::new() }
    },
    thin: |_, _| {},
};
