//! One evaluation of the whole system: pressures give response times, from the callees up; those give retries and so
//! rates, from the clients down; and rates say which way each pressure drifts.

use std::cell::Cell;

use super::{
    attempt::Response,
    call,
    component::Component,
    mechanisms::queue::{Impatience, Setting},
    outcome::Outcome,
    plan::{self, ServicePlan},
    serving::Serving,
    state::State,
    times::Times,
};
use crate::model::{Analysis, Caller, Model, Order, or_never};

/// Standard deviations of a Poisson count. The chance of more is under 10⁻⁹ for any mean from 1 up.
const NEVER_REACHED: f64 = 12.0;

pub(super) struct Network<'a> {
    pub model: &'a Model,
    pub plans: Vec<ServicePlan>,
    /// By call site, the kind of request that it makes of its callee.
    pub kind_asked: Vec<usize>,
    /// Waiting places, with a stand-in for an unbounded queue.
    pub places: Vec<f64>,
    /// Services and calls evaluated so far. Searches are budgeted in this, not in time, so results never vary.
    pub effort: Cell<u64>,
    /// Whether thresholds are wanted to only a percent or two.
    pub is_coarse: bool,
    /// Whether every service is started from, at many loads and to many digits. That takes a small model, and is of use
    /// only where the equations are good enough for the simulator to leave their thresholds as they are.
    pub is_thorough: bool,
}

impl<'a> Network<'a> {
    pub fn new(model: &'a Model) -> Self {
        let plans = plan::plans(model);
        let mut kind_asked = vec![0; model.graph().sites.len()];
        for (plan, sites) in plans.iter().zip(&model.graph().incoming) {
            for (&site, &kind) in sites.iter().zip(&plan.kind_asked) {
                kind_asked[site] = kind;
            }
        }
        let mut network = Self {
            model,
            places: vec![1.0; plans.len()],
            plans,
            kind_asked,
            effort: Cell::new(0),
            is_coarse: false,
            is_thorough: model.graph().order.len() <= SMALL && model.analysis() <= Analysis::Solver,
        };
        let idle = network.idle();
        for (index, plan) in network.plans.iter().enumerate() {
            let service = model.service(index);
            let patience = if plan.longest_patience.is_finite() { plan.longest_patience } else { plan.horizon };
            let outlasted = patience * plan.workers / idle.services[index].hold;
            // Far beyond every caller's patience, and every number of users that the search for the tip tries.
            let stand_in = if outlasted.is_finite() { 1e3 * outlasted } else { 0.0 };
            let population =
                1e2 * plan.pooled + if plan.users > 0.0 && !outlasted.is_finite() { 1e12 } else { 1e3 * plan.users };
            let endless = stand_in.max(population).clamp(1e5, 1e13);
            network.places[index] = service.queue.limit.map_or(endless, |limit| limit.as_f64() * plan.group);
        }
        network
    }

    /// The system with next to no load.
    pub fn idle(&self) -> State {
        let mut state = State::idle(self.model, &self.plans);
        state.scale = 1e-30;
        // The second evaluation sees the patience that the first has passed down.
        for _ in 0..2 {
            self.evaluate(&mut state, &self.model.graph().order);
        }
        state
    }

    /// Updates the services in `scope` (callers first) and the clients that call them. The rest stay as they are.
    pub fn evaluate(&self, state: &mut State, scope: &[usize]) {
        for &service in scope.iter().rev() {
            self.respond(state, service);
        }
        for &service in scope {
            for &site in
                self.model.graph().incoming[service].iter().take_while(|&&site| site < self.model.parts().clients.len())
            {
                self.request(state, site);
            }
            self.flow(state, service);
        }
    }

    fn spend(&self, effort: usize) {
        self.effort.set(self.effort.get() + effort as u64);
    }

    pub(super) fn outcome(&self, state: &State, index: usize, time_left: Option<&Times>) -> Outcome {
        let made = &state.calls[index];
        let site = &self.model.graph().sites[index];
        let (horizon, processes) = match site.caller {
            Caller::Client(client) => (or_never(self.model.parts().clients[client].within), self.model.processes(site)),
            Caller::Service(service, _) => (self.plans[service].horizon, state.services[service].instances),
        };
        let callee = &state.services[site.to];
        let serving = &callee.servings[self.kind_asked[index]];
        let response = Response { service: self.model.service(site.to), waiting: &callee.waiting, serving };
        let call = self.model.call(site);
        let outcome = call::outcome(call, response, time_left, horizon, made.rate * made.outcome.sent / processes);
        match call.cache {
            Some(cache) => outcome.behind(&cache, made.rate / if cache.local { processes } else { 1.0 }),
            None => outcome,
        }
    }

    /// Works out how a service answers, and so how each call to it goes.
    fn respond(&self, state: &mut State, index: usize) {
        let graph = self.model.graph();
        let service = self.model.service(index);
        self.answer(state, index);
        // How busy it is follows mostly from the pressure, so a second pass is as good as many.
        for _ in 0..2 * usize::from(self.plans[index].slows) {
            let slowdown = self.slowdown(state, index);
            if slowdown == std::mem::replace(&mut state.services[index].slowdown, slowdown) {
                break;
            }
            self.answer(state, index);
        }
        for &site in &graph.incoming[index] {
            // Until its own caller leaves, a call goes the same way whether or not it would stop then. The exception
            // is a callee that looks at the time left.
            let time_left = state.calls[site].time_left.as_ref().filter(|_| service.queue.min_time_left.is_some());
            state.calls[site].outcome = self.outcome(state, site, time_left);
        }
        self.spend(1 + service.calls.len() + graph.incoming[index].len());
    }

    fn answer(&self, state: &mut State, index: usize) {
        let service = self.model.service(index);
        let plan = &self.plans[index];
        let made = &state.calls[self.model.graph().outgoing[index].clone()];
        let this = &mut state.services[index];
        for (serving, kind) in this.servings.iter_mut().zip(&plan.kinds) {
            *serving = Serving::new(service, kind, made, this.slowdown);
        }
        let longest = if service.cancels { plan.longest_patience } else { f64::INFINITY };
        let holds =
            this.kinds().flat_map(|(share, kind)| kind.holds(service).into_iter().map(move |hold| hold.times(share)));
        let hold = holds.map(|hold| hold.at_most(longest)).fold(Component::EMPTY, Component::merged);
        let hold = hold.later(self.error_time(state, index));
        let setting = self.setting(state, index, hold);
        let full_pressure = setting.full_pressure();
        let waiting = setting.waiting(state.services[index].pressure);
        let this = &mut state.services[index];
        this.waiting = waiting.admitted_by(service, this.fresh / this.instances);
        this.hold = hold.mean.max(1e-15);
        this.full_pressure = full_pressure;
    }

    fn setting<'s>(&self, state: &'s State, index: usize, hold: Component) -> Setting<'s> {
        let service = self.model.service(index);
        let plan = &self.plans[index];
        let this = &state.services[index];
        let workers = plan.workers;
        let mean = hold.mean.max(1e-15);
        let share = workers / this.all_workers(service);
        let hold_variation = hold.variance / (mean * mean);
        // Open arrivals queue behind the finite callers too, and add their own fluctuation.
        let open = plan.open_rate * state.scale * mean / this.all_workers(service);
        let finite = (plan.pooled + plan.users * state.scale) * share;
        let population = (finite + NEVER_REACHED * ((open * workers).sqrt() + open.sqrt())) / (1.0 - open) - workers;
        let interruptible = match (service.cancels, service.blocking && plan.heeds_patience) {
            (true, _) => 1.0,
            // Only the calls are cut short. What an error costs is spent on a caller who has left too.
            (false, true) if service.calls.iter().any(|call| call.inherit_deadline) => {
                (1.0 - (this.own_time() + self.error_time(state, index)) / mean).max(0.0)
            }
            _ => 0.0,
        };
        let needs = match service.queue.min_time_left {
            Some(time) => time.as_secs(),
            None if service.cancels => 0.0,
            None => f64::NEG_INFINITY,
        };
        let is_impatient =
            !this.patience.is_empty() && (needs.is_finite() || interruptible > 0.0 || service.queue.max_wait.is_some());
        Setting {
            workers,
            places: self.places[index],
            bounded: service.queue.limit.is_some(),
            lifo: service.queue.order == Order::Lifo,
            population: if finite > 0.0 && open < 1.0 { population.max(0.0) } else { f64::INFINITY },
            population_variance: (plan.think * workers / mean * (1.0 + hold_variation) / 2.0).max(1.0),
            hold: mean,
            hold_variation,
            arrival_variation: plan.arrival_variation,
            batches: this.batches.thinned(share),
            batch_variation: 0.0,
            reject_cost: service.reject_cost.as_secs() * this.rejection_burst,
            longest_patience: plan.longest_patience,
            impatience: is_impatient.then_some(Impatience {
                patience: &this.patience,
                needs,
                interruptible,
                cancels: service.cancels,
                max_wait: or_never(service.queue.max_wait),
            }),
        }
    }
}

/// Up to this many services, every search covers the whole model.
pub(super) const SMALL: usize = 16;
