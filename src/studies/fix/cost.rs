//! What a change costs on an ordinary day.

use fieldwork::Fieldwork;
use serde::Serialize;

use crate::{
    Model,
    engines::{fixed_point::resting, survey::Snapshot},
    model::Service,
    verdict::check::{Method, simulated_day},
};

/// The share of attempts that fail at each service on an ordinary day, on top of the model's own errors.
const TRANSIENT_ERRORS: f64 = 0.01;

/// What a change costs while 1% of attempts fail at every service for no reason. A gain is negative.
#[derive(Clone, Copy, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Cost {
    /// The further share of requests that fail.
    success_lost: f64,
    /// The rise in mean latency, as a share of it.
    latency_added: f64,
    /// The rise in the longest that a caller waits for one attempt, as a share of it.
    timeout_added: f64,
    /// The rise in workers and in cores, as a share of each service's, summed over the services.
    workers_added: f64,
}

impl Cost {
    pub(super) fn of(before: &Model, after: &Model) -> Self {
        let [was, is] = [before, after].map(|model| {
            let model = model.with_more_errors(TRANSIENT_ERRORS);
            // Both by one engine, or the difference between the engines would pass for a cost.
            if [before, after].map(Method::of) == [Method::Solver; 2] { resting(&model) } else { simulated_day(&model) }
        });
        // A system that is down has no latency worth comparing with.
        let latency = |state: &Snapshot| state.latency().filter(|_| was.healthy);
        let services = before.parts().services.values().zip(after.parts().services.values());
        let longer = before.graph().sites.iter().map(|site| after.call(site).patience() / before.call(site).patience());
        Self {
            // Against a system that is down, any loss would look like a gain.
            success_lost: if was.healthy { was.success() } else { 1.0 } - is.success(),
            timeout_added: longer.filter(|ratio| ratio.is_finite()).fold(1.0, f64::max) - 1.0,
            latency_added: latency(&was)
                .zip(latency(&is))
                .map_or(0.0, |(was, is)| if was > 0.0 { is / was - 1.0 } else { 0.0 }),
            workers_added: services
                .map(|(was, is)| is.all_workers() / was.all_workers() - 1.0 + cores_added(was, is))
                .sum(),
        }
    }

    /// One figure to rank by: a point for each 0.1% of requests lost, 10% of latency, 10% of a service's workers,
    /// and doubling of a timeout.
    pub fn points(&self) -> f64 {
        1000.0 * self.success_lost.max(0.0)
            + 10.0 * self.latency_added.max(0.0)
            + 10.0 * self.workers_added
            + (1.0 + self.timeout_added).log2()
    }
}

fn cores_added(was: &Service, is: &Service) -> f64 {
    was.slowdown.cores.zip(is.slowdown.cores).map_or(0.0, |(was, is)| (is.get() / was.get() - 1.0).max(0.0))
}
