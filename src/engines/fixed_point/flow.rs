//! From the clients down: what reaches each service, what that costs it, and what it sends on.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{
    batches::Batches,
    component::Component,
    mechanisms::{autoscale::instances_at_rest, parallel},
    network::Network,
    outcome::{CallState, Outcome, add_patience},
    serving::Step,
    state::{ClientState, ServiceState, State},
    times::{NEVER, TIE, Times},
};
use crate::model::{Call, Load, Service, or_never};

/// Added to rates whose ratio is taken, so that two that are zero count as equal.
const NO_RATE: f64 = 1e-30;

/// What one fresh arrival at a service comes to.
struct PerArrival {
    /// The share that a worker starts on.
    started: f64,
    /// The worker time that it takes.
    held: f64,
    /// By the position of each call: how many it makes, and how they go if its caller's leaving cuts them short.
    calls: SmallVec<[(f64, Option<Box<Outcome>>); 4]>,
}

impl Network<'_> {
    /// Works out what a client sees, and what it sends.
    pub(super) fn request(&self, state: &mut State, index: usize) {
        let client = &self.model.parts().clients[index];
        let call = &client.call;
        let made = &mut state.calls[index];
        let (calls, done, time) = if call.parallel {
            let all = parallel::copies(call, &made.outcome.ends);
            (call.count.get(), all.succeeded.clone(), all.mean_time())
        } else {
            let (starts, done) = made.outcome.ends.succeeded.repeated(call.count.get());
            (starts.share(), done, starts.share() * made.outcome.mean_time())
        };
        let requests = state.scale * client.load.rate(time);
        let limit = or_never(client.within).min(NEVER / 2.0) * (1.0 + TIE);
        let in_time =
            done.components().map(|time| time.split_above(0.0, limit).0).fold(Component::EMPTY, Component::merged);
        let success = in_time.share.min(1.0) * made.outcome.intact(call.count.get());
        state.clients[index] = ClientState { requests, success, latency: in_time.mean };
        made.send(call, requests, calls, Batches::default(), None);
        if matches!(client.load, Load::Paced(_)) {
            made.batches = made.batches.paced(calls * made.outcome.fresh);
        }
    }

    pub(super) fn flow(&self, state: &mut State, index: usize) {
        let graph = self.model.graph();
        let service = self.model.service(index);
        let incoming = || graph.incoming[index].iter().map(|&site| &state.calls[site]);
        let fresh: f64 = incoming().map(|call| call.fresh).sum();
        let repeats: f64 = incoming().map(|call| call.repeats).sum();
        let batches = Batches::mixed(incoming().map(|call| (call.fresh, call.batches)));
        let mut patience = SmallVec::new();
        if self.plans[index].heeds_patience && fresh > 0.0 {
            for call in incoming() {
                for time in &call.patience {
                    add_patience(&mut patience, time.times(call.rate / fresh));
                }
            }
        }
        let shift_in_mix = self.update_mix(state, index, fresh);
        let PerArrival { started, held, calls } = self.per_arrival(state, index, &patience);

        let this = &mut state.services[index];
        let busy = this.waiting.busy;
        let rejected = fresh * this.waiting.rejected;
        let instances = instances_at_rest(service, fresh, this.hold, this.plain_time());
        let growth = (instances / this.instances).ln().abs();
        // More instances send more to their callees, which slows them, so a whole step would overshoot.
        this.instances += (instances - this.instances) / 2.0;
        let rejections = rejected + repeats;
        let demand = (fresh * held + rejections * service.reject_cost.as_secs()) / this.all_workers(service);
        // Away from rest, callees get what the workers could pass on, not what this pressure happens to admit.
        // That changes no equilibrium, but keeps one queue's error out of the next one's search.
        let admitted = started.max(1e-100);
        let mut passed_on = fresh * (demand / admitted).recip().min(1.0) * (busy / admitted).max(1.0);
        if this.pinned && service.blocking && demand > 0.0 {
            // A pool that is held full keeps its callees as busy as its workers can, whatever arrives meanwhile.
            passed_on = passed_on.max(fresh * busy / demand);
        }
        // Workers that are always busy pass attempts on at their own pace, however those came.
        let passing = batches.thinned(started * (1.0 - busy * busy));
        let onward = state.calls[graph.outgoing[index].clone()].iter_mut().zip(&service.calls);
        for ((made, call), (calls, cut_short)) in onward.zip(calls) {
            made.send(call, passed_on * started, calls / admitted, passing, cut_short.as_deref());
        }

        let shift_in_rate = ((fresh + NO_RATE) / (this.fresh + NO_RATE)).ln().abs();
        this.residual = if self.plans[index].lags { shift_in_rate } else { 0.0 }.max(shift_in_mix).max(growth);
        // A demand that is no number counts as an overload, and so can never pass for rest.
        this.drift = ((demand + NO_RATE) / (busy + 10.0 * NO_RATE)).ln().min(700.0);
        this.batches = batches;
        this.fresh = fresh;
        this.attempts = fresh + repeats;
        this.started = fresh * started;
        this.patience = patience;
        if rejected > 1e-9 * fresh {
            this.rejection_burst = rejections / rejected;
        }
    }

    /// Notes each kind's share of the `fresh` arrivals, and gives the most that one has moved.
    fn update_mix(&self, state: &mut State, index: usize, fresh: f64) -> f64 {
        let mix = &mut state.services[index].mix;
        if mix.len() == 1 || fresh <= 0.0 {
            return 0.0;
        }
        let before = mix.clone();
        mix.fill(0.0);
        for &site in &self.model.graph().incoming[index] {
            mix[self.kind_asked[site]] += state.calls[site].fresh / fresh;
        }
        before.iter().zip(mix).map(|(before, now)| (before - *now).abs()).fold(0.0, f64::max)
    }

    fn per_arrival(&self, state: &mut State, index: usize, patience: &[Component]) -> PerArrival {
        let graph = self.model.graph();
        let service = self.model.service(index);
        let this = &state.services[index];
        let (started, left) = start(service, this, patience);
        let work = if service.cancels {
            this.kinds().map(|(share, kind)| share * interrupted_work(&left, &kind.work_times)).sum::<f64>()
                + started * this.kinds().map(|(share, kind)| share * kind.fallback_time).sum::<f64>()
        } else {
            started * this.own_time()
        };
        let mut held = work + started * self.error_time(state, index);

        let mut sent = SmallVec::new();
        let mut going = started;
        let mut after_inherited = false;
        for (position, (call, site)) in service.calls.iter().zip(graph.outgoing[index].clone()).enumerate() {
            let this = &state.services[index];
            let step = mixed_step(this, position);
            let starts = &step.starts;
            let ends_with_caller = service.cancels || call.inherit_deadline;
            let time_left = (ends_with_caller || after_inherited).then(|| still_waiting(&left, starts));
            if let Some(time_left) = &time_left {
                going = if starts.share() > 0.0 { time_left.share() / starts.share() } else { 0.0 };
            }
            let calls = going * starts.share();
            let kinds = this.mix.iter().zip(&self.plans[index].kinds);
            let skipping: f64 = kinds.filter(|(_, kind)| !kind.makes[position]).map(|(share, _)| share).sum();
            let making = (1.0 - skipping) * call.count.get().min(1.0);
            let is_sure_to_end_it = making >= 1.0 && !call.optional && call.fallback.is_none();
            if call.inherit_deadline {
                // Attempts that skip this call go on whatever the time, and so do fallbacks and the calls beside it.
                let is_joined = call.parallel && service.calls.get(position + 1).is_some_and(Call::joins_group);
                let all_go_on = is_joined || call.fallback.is_some();
                going = going.max(started * if all_go_on { 1.0 } else { 1.0 - making });
                after_inherited = is_sure_to_end_it && !is_joined;
            } else {
                after_inherited = false;
            }
            let time_left = time_left.filter(|_| ends_with_caller).map(|time_left| {
                // A cancelled call carries no deadline, so its callee cannot drop it until the caller has really left.
                let callee = self.model.service(graph.sites[site].to);
                let needed = callee.queue.min_time_left.filter(|_| !call.inherit_deadline).unwrap_or_default();
                time_left.blank().with(time_left.components().map(|time| time.later(needed.as_secs())))
            });
            let cut_short = time_left.as_ref().map(|time_left| Box::new(self.outcome(state, site, Some(time_left))));
            if service.blocking {
                held += calls * step.weight * cut_short.as_deref().unwrap_or(&state.calls[site].outcome).mean_time();
            }
            state.calls[site].time_left = time_left;
            sent.push((calls, cut_short));
        }
        PerArrival { started, held, calls: sent }
    }
}

impl CallState {
    /// `callers` a second, bunched as `above`, each make `calls` calls.
    fn send(&mut self, call: &Call, callers: f64, calls: f64, above: Batches, cut_short: Option<&Outcome>) {
        let outcome = cut_short.unwrap_or(&self.outcome);
        self.rate = callers * calls;
        self.fresh = self.rate * outcome.fresh;
        self.repeats = self.rate * outcome.repeats;
        let one_after_another = if call.parallel { 0.0 } else { calls };
        self.batches = above.through(calls, one_after_another, outcome.fresh, outcome.batches());
        self.patience.clone_from(&outcome.patience);
    }
}

/// Of the fresh arrivals: the share that a worker starts on, and the time left for those whose caller still waits.
fn start(service: &Service, this: &ServiceState, patience: &[Component]) -> (f64, Times) {
    let needs = service.queue.min_time_left.map(|time| time.as_secs()).or(service.cancels.then_some(0.0));
    let mut left = this.servings[0].work_times.blank();
    for wait in this.waiting.all_waits() {
        for patience in patience {
            left.add(patience.minus(wait).split(needs.unwrap_or(0.0) * (1.0 - 1e-9)).1);
        }
    }
    let started = if needs.is_some() { left.share() } else { this.waiting.all_waits().map(|wait| wait.share).sum() };
    (started, left)
}

/// Over all kinds of request.
fn mixed_step(this: &ServiceState, position: usize) -> Cow<'_, Step> {
    if let [only] = &this.servings[..] {
        return Cow::Borrowed(&only.steps[position]);
    }
    let mut starts = this.servings[0].work_times.blank();
    let mut weighed = 0.0;
    for (share, kind) in this.kinds() {
        let step = &kind.steps[position];
        for start in step.starts.components() {
            starts.add(start.times(share));
        }
        weighed += share * step.starts.share() * step.weight;
    }
    Cow::Owned(Step { weight: weighed / starts.share().max(1e-100), starts })
}

/// The time that callers have left after `spent`, for those that have any.
fn still_waiting(left: &Times, spent: &Times) -> Times {
    let pairs = left.components().flat_map(|left| spent.components().map(move |spent| left.minus(spent)));
    left.blank().with(pairs.map(|rest| rest.split(0.0).1))
}

/// The worker time that `work` takes if it stops when the time left runs out.
fn interrupted_work(left: &Times, work: &Times) -> f64 {
    let done = |left: Component, work: Component| {
        let (overrun, spare) = left.minus(work).split(0.0);
        // Of the two ways to write the mean of the minimum, take the one that subtracts less.
        let (whole, unused) = if left.mean < work.mean { (left, spare) } else { (work, overrun) };
        (left.share * work.share * whole.mean - unused.share * unused.mean.abs()).max(0.0)
    };
    left.components().flat_map(|left| work.components().map(move |work| done(left, work))).sum()
}
