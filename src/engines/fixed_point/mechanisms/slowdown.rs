//! What makes a service slower than its `work` says: its load, and costly retries.

use crate::{
    engines::fixed_point::{
        network::Network,
        state::{ServiceState, State},
    },
    model::{Model, Service, Slowdown},
};

impl Network<'_> {
    /// The factor on a service's work, from how it last answered and what last came to it.
    pub fn slowdown(&self, state: &State, index: usize) -> f64 {
        let graph = self.model.graph();
        let spec = self.model.service(index);
        let this = &state.services[index];
        let workers = spec.workers.as_f64();
        let waiting = &this.waiting;
        let at_own_work =
            if spec.blocking && !spec.calls.is_empty() { (this.own_time() / this.hold).min(1.0) } else { 1.0 };
        let others = (waiting.busy * workers).min(workers - 1.0) * at_own_work;
        // A worker that takes an attempt sees those that came during its wait, which are as many as it had ahead.
        let behind = (waiting.mean_wait() * workers / this.hold).min(self.places[index] / self.plans[index].group);
        let extra = |&site: &usize| {
            let made = &state.calls[site];
            let call = self.model.call(&graph.sites[site]);
            let cost = call.retries().map_or(1.0, |retry| retry.cost.get());
            let attempts = call.attempts() as f64;
            let retries = if this.pinned {
                made.fresh * (1.0 - 1.0 / attempts)
            } else {
                made.fresh - made.rate * made.outcome.sent
            };
            retries.max(0.0) * (cost - 1.0)
        };
        let fresh: f64 = graph.incoming[index].iter().map(|&site| state.calls[site].fresh).sum();
        let met = others * self.share_met(this, index, others);
        let sharing = (met + counts_itself(spec, this, met)).max(waiting.busy * workers * at_own_work);
        let without_cores = Slowdown { cores: None, ..spec.slowdown };
        let by_sharing = spec.slowdown.cores.map_or(1.0, |cores| (sharing / cores.get()).max(1.0));
        without_cores.factor(1.0 + others, behind)
            * by_sharing
            * (1.0 + graph.incoming[index].iter().map(extra).sum::<f64>() / fresh.max(1e-300))
    }

    /// Of the `others` that are at work at an instance on average, the share that an attempt has to share its cores with.
    /// A balancer that takes turns, or looks at the instances, sends it where there are fewer.
    fn share_met(&self, this: &ServiceState, index: usize, others: f64) -> f64 {
        let plan = &self.plans[index];
        let work_variation: f64 = this.kinds().map(|(share, kind)| share * kind.work.variation()).sum();
        let by_taking_turns = (plan.arrival_variation.min(1.0) + work_variation) / (1.0 + work_variation);
        let by_looking = (others / (1.0 + others)).powf(plan.group.sqrt() - 1.0);
        // While all its workers are taken, it is they that set how many are at work.
        1.0 - (1.0 - by_taking_turns * by_looking) * this.waiting.immediate
    }
}

/// How far an attempt counts among those that share the cores. A quota lets work that is short beside it run at full speed.
fn counts_itself(spec: &Service, this: &ServiceState, others: f64) -> f64 {
    let Some((cores, period)) = spec.slowdown.quota() else { return 1.0 };
    let quotas = (1.0 + others) * this.plain_time() / (cores.get() * period.as_secs());
    // One that has had to wait finds the quota used.
    1.0 - this.waiting.immediate / (1.0 + quotas)
}

/// The most that a service's work can be stretched.
pub fn worst_slowdown(model: &Model, index: usize) -> f64 {
    let spec = model.service(index);
    let retries = model.calls_to(index).filter_map(crate::model::Call::retries);
    let under_load = spec.slowdown.factor(spec.workers.as_f64(), spec.queue.limit.map_or(1e12, |limit| limit.as_f64()));
    under_load * retries.map(|retry| retry.cost.get()).fold(1.0, f64::max)
}
