//! Kinds of request with their own work and calls.

use crate::engines::sim::engine::*;

#[derive(Debug)]
pub struct EndpointRules {
    /// The callee's work for this call.
    pub work: ServiceTime,
    /// The sites whose attempts, at the calling service, do without this call.
    skipped_for: Vec<u32>,
}

impl EndpointRules {
    pub fn new(model: &model::Model, site: &model::CallSite) -> Self {
        let graph = model.graph();
        let call = model.call(site);
        let skipping = site.caller.service().into_iter().flat_map(|caller| {
            let skips = move |above: &&usize| !model.service(caller).makes(model.call(&graph.sites[**above]), call);
            graph.incoming[caller].iter().filter(skips).map(|&above| above as u32)
        });
        Self { work: ServiceTime::new(model.service(site.to).work_for(call)), skipped_for: skipping.collect() }
    }
}

impl Engine<'_> {
    /// Whether the endpoint that an attempt is for does without the calls from this site.
    pub(in crate::engines::sim) fn is_left_out(&self, site: u32, origin: Origin) -> bool {
        let Origin::Attempt(id) = origin else { return false };
        let skipped_for = &self.rules.calls[site as usize].endpoint.skipped_for;
        !skipped_for.is_empty() && skipped_for.contains(&self.calls[self.attempts[id].call].site)
    }
}
