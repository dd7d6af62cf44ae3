//! How often each call is made, by plain arithmetic.

use super::{Call, CallSite, Caller, Fallback, Model};

/// The attempts a second from each call site, with warm caches, if every call made `attempts`. That is given the call,
/// and how many a second each process makes.
pub(crate) fn site_rates(model: &Model, client_rates: &[f64], attempts: impl Fn(&Call, f64) -> f64) -> Vec<f64> {
    flows(model, client_rates, attempts).into_iter().map(|(_, attempts)| attempts).collect()
}

impl Model {
    /// For each call site on a good day, the calls a second that reach its cache, or would if it had one.
    pub(crate) fn lookups(&self) -> Vec<f64> {
        let rates: Vec<f64> = self.parts.clients.values().map(|client| client.load.rate(0.0)).collect();
        flows(self, &rates, |_, _| 1.0).into_iter().map(|(lookups, _)| lookups).collect()
    }

    /// How many caches a call has.
    pub(crate) fn caches(&self, site: &CallSite) -> f64 {
        if self.call(site).cache.is_some_and(|cache| cache.local) { self.processes(site) } else { 1.0 }
    }
}

fn flows(model: &Model, client_rates: &[f64], attempts: impl Fn(&Call, f64) -> f64) -> Vec<(f64, f64)> {
    let graph = model.graph();
    let mut rates = vec![(0.0, 0.0); graph.sites.len()];
    for &index in &graph.site_order {
        let site = &graph.sites[index];
        let call = model.call(&graph.sites[index]);
        let calling = match site.caller {
            Caller::Client(client) => client_rates[client],
            Caller::Service(caller, position) => {
                let spec = model.service(caller);
                let asking = graph.incoming[caller].iter().filter(|&&above| is_made(model, above, position));
                asking.map(|&above| rates[above].1).sum::<f64>() * spec.spared()
            }
        };
        let lookups = calling * call.count.get();
        let calls = lookups * call.cache.map_or(1.0, |cache| cache.steady(lookups / model.caches(site), 1.0, 0.0).1);
        rates[index] = (lookups, (calls * attempts(call, calls / model.processes(site))).min(1e200));
    }
    rates
}

/// Whether an attempt from the site `above` makes its service's call at this position on a good day.
pub(crate) fn is_made(model: &Model, above: usize, position: usize) -> bool {
    let above = &model.graph().sites[above];
    let spec = model.service(above.to);
    let is_standby = position > 0 && spec.calls[position - 1].fallback == Some(Fallback::NextCall);
    !is_standby && spec.makes(model.call(above), &spec.calls[position])
}
