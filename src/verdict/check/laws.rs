//! What arithmetic alone settles, and every result is held to: a service that gets more than it can serve is not healthy,
//! whatever the shape of its load and whether or not anyone times out, and no rate is above a capacity.

use crate::{
    Rate,
    engines::{fixed_point::nominal, survey::Snapshot},
    model::{Call, Client, Load, Model},
};

/// The service that is nearest to its capacity, or furthest beyond it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fullest {
    pub service: usize,
    /// With warm caches, no retries and the most instances. It errs low.
    pub utilisation: f64,
}

impl Fullest {
    /// If each client made so many requests a second.
    fn at(model: &Model, rates: &[f64]) -> Self {
        let mut parts = model.parts().clone();
        for (client, &rate) in parts.clients.values_mut().zip(rates) {
            client.load = Load::Poisson(Rate::computed(rate));
        }
        // Where a call need not be waited for to its end, only a service's own work is sure to hold a worker.
        let mut may_leave_calls = vec![false; parts.services.len()];
        for &service in model.graph().order.iter().rev() {
            let may_leave =
                |call: &Call| call.parallel || call.optional || call.fallback.is_some() || call.hedge.is_some();
            may_leave_calls[service] = model.service(service).calls.iter().any(may_leave)
                || model.graph().callees(service).any(|callee| may_leave_calls[callee]);
            parts.services[service].blocking &= !may_leave_calls[service];
        }
        let idle = nominal(&model.derived(parts));
        let each = (0..idle.services.len())
            .map(|service| Self { service, utilisation: used_at_most_instances(model, &idle, service) });
        each.fold(Self { service: 0, utilisation: 0.0 }, |a, b| if b.utilisation > a.utilisation { b } else { a })
    }

    /// At `scale` times the load.
    pub fn of(model: &Model, scale: f64) -> Self {
        let rates: Vec<f64> = model.parts().clients.values().map(|client| scale * demand(client)).collect();
        Self::at(model, &rates)
    }

    pub fn is_over_capacity(self) -> bool {
        self.utilisation > 1.0 + 1e-9
    }
}

/// A service's utilisation in `idle`, had it all the instances that its autoscaler may add. Its callers keep their fewest,
/// with which their local caches miss least.
pub(super) fn used_at_most_instances(model: &Model, idle: &Snapshot, service: usize) -> f64 {
    let spec = model.service(service);
    idle.services[service].offered() * spec.instances.as_f64() / spec.most_instances()
}

/// The requests a second that have to be served. Users wait for their answers, and so never ask for too much. A client
/// that is content with less than the usual share of successes asks only for its own.
fn demand(client: &Client) -> f64 {
    let share = client.healthy.get();
    let needed = if share < Client::USUALLY_HEALTHY { share } else { 1.0 };
    needed * client.load.get_rate().map_or(0.0, Rate::as_per_second)
}

/// The factor on the load at which the first service is full, if there is one.
pub(super) fn capacity(model: &Model) -> Option<f64> {
    /// Behind a cache, more load means more hits, so the factor is found in steps. With none, the first is exact.
    const MOST_STEPS: usize = 40;
    let mut scale = 1.0;
    for _ in 0..MOST_STEPS {
        let utilisation = Some(Fullest::of(model, scale).utilisation).filter(|&share| share > 1e-9)?;
        scale /= utilisation;
        if (utilisation - 1.0).abs() < 1e-6 {
            return Some(scale);
        }
    }
    None
}

/// The requests a second of a healthy system at `scale` times the load. Users make no more than it can serve.
pub(super) fn load_at(model: &Model, scale: f64) -> f64 {
    let has_users = model.parts().clients.values().any(|client| client.load.get_rate().is_none());
    let idle = nominal(model);
    let rates: Vec<f64> = idle.clients.iter().map(|client| scale * client.requests).collect();
    let excess = if has_users { Fullest::at(model, &rates).utilisation.max(1.0) } else { 1.0 };
    scale * idle.requests / excess
}

/// Takes out of what users were seen to get whatever only chance can have put above the capacity.
pub(super) fn limit_users(model: &Model, state: &mut Snapshot) {
    if model.parts().clients.values().any(|client| client.load.get_rate().is_some()) {
        return;
    }
    let served: Vec<f64> = state.clients.iter().map(|client| client.requests * client.success).collect();
    let excess = Fullest::at(model, &served).utilisation.max(1.0);
    for client in &mut state.clients {
        client.requests /= excess;
    }
    state.requests /= excess;
    state.goodput /= excess;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    /// Twenty workers of 25 ms serve 800/s.
    fn pool(load: &str, settings: &[&str]) -> Result<Model, Error> {
        let text = format!(
            r#"(services: {{"pool": (workers: 20, work: Fixed("25ms"))}}, clients: {{"web": (load: {load}, call: (to: "pool"))}})"#
        );
        Model::from_ron(&text)?.with(settings)
    }

    #[test]
    fn capacity_follows_the_mean_load_whatever_its_shape() -> Result<(), Error> {
        for load in
            [r#"Paced("1000/s")"#, r#"Bursty(rate: "1000/s", size: 50)"#, r#"Periodic(count: 60000, every: "1min")"#]
        {
            assert!(capacity(&pool(load, &[])?).is_some_and(|scale| (scale - 0.8).abs() < 1e-9), "{load}");
        }
        Ok(())
    }

    #[test]
    fn an_autoscaler_counts_at_its_most_and_a_cpu_limit_at_its_cores() -> Result<(), Error> {
        let load = r#"Poisson("1000/s")"#;
        let scaled = capacity(&pool(load, &["services.pool.autoscale.max=5"])?);
        let limited = capacity(&pool(load, &["services.pool.slowdown.cores=5"])?);
        assert!(scaled.is_some_and(|scale| (scale - 4.0).abs() < 1e-9), "{scaled:?}");
        assert!(limited.is_some_and(|scale| (scale - 0.2).abs() < 1e-9), "{limited:?}");
        Ok(())
    }

    #[test]
    fn users_never_ask_for_too_much_and_never_get_it() -> Result<(), Error> {
        let model = pool(r#"Users(count: 5000, think: "1s")"#, &[])?;
        assert_eq!(capacity(&model), None);
        assert!((load_at(&model, 1.0) - 800.0).abs() < 1e-6);
        Ok(())
    }
}
