//! A candidate steady state of the whole system, and what follows from it.

use smallvec::SmallVec;

use super::{
    batches::Batches,
    component::Component,
    mechanisms::queue::Waiting,
    outcome::{CallState, Outcome},
    plan::ServicePlan,
    serving::Serving,
};
use crate::model::{Model, Service};

/// So low that the chance of waiting is nothing beside any other.
pub(super) const IDLE: f64 = -25.0;

#[derive(Clone, Debug)]
pub(super) struct State {
    /// The factor on every client's load.
    pub scale: f64,
    pub services: Vec<ServiceState>,
    /// By call site.
    pub calls: Vec<CallState>,
    pub clients: Vec<ClientState>,
}

#[derive(Clone, Debug)]
pub(super) struct ServiceState {
    /// The one unknown; see [`super::queue`].
    pub pressure: f64,
    /// Whether a search is holding the pressure where it is.
    pub pinned: bool,
    pub waiting: Waiting,
    /// By kind of request: what a worker does for it, and its share of the arrivals in the last evaluation.
    pub servings: Vec<Serving>,
    pub mix: SmallVec<[f64; 2]>,
    /// Those that its autoscaler rests at, which need not be a whole number.
    pub instances: f64,
    /// The mean time for which an attempt holds a worker if nobody interrupts it.
    pub hold: f64,
    /// The pressure at which the queue is just full.
    pub full_pressure: f64,
    /// The logarithm of the work that arrivals bring over the work that this pressure gets done. Zero at rest.
    pub drift: f64,
    /// Attempts a second, and those of them that a worker starts on.
    pub attempts: f64,
    pub started: f64,
    /// How long callers wait, and the rejections per arrival at a full queue. Both come from the last evaluation.
    pub patience: SmallVec<[Component; 2]>,
    pub rejection_burst: f64,
    pub batches: Batches,
    /// The factor on its work.
    pub slowdown: f64,
    /// The arrivals a second that are no repeats, and how far they moved in the last evaluation if that matters.
    pub fresh: f64,
    pub residual: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ClientState {
    pub requests: f64,
    pub success: f64,
    /// The mean time that a successful request takes.
    pub latency: f64,
}

impl State {
    /// Every queue empty, and nothing evaluated yet.
    pub fn idle(model: &Model, plans: &[ServicePlan]) -> Self {
        let service = |(plan, spec): (&ServicePlan, &Service)| ServiceState {
            pressure: IDLE,
            pinned: false,
            waiting: Waiting::none(),
            servings: plan.kinds.iter().map(|kind| Serving::new(spec, kind, &[], 1.0)).collect(),
            mix: SmallVec::from_elem((plan.kinds.len() as f64).recip(), plan.kinds.len()),
            instances: spec.instances.as_f64(),
            hold: 0.0,
            full_pressure: 0.0,
            drift: 0.0,
            attempts: 0.0,
            started: 0.0,
            patience: SmallVec::new(),
            rejection_burst: 1.0,
            slowdown: 1.0,
            fresh: 0.0,
            residual: 0.0,
            batches: Batches::default(),
        };
        let call = CallState {
            outcome: Outcome::empty(f64::INFINITY),
            time_left: None,
            rate: 0.0,
            fresh: 0.0,
            repeats: 0.0,
            batches: Batches::default(),
            patience: SmallVec::new(),
        };
        Self {
            scale: 0.0,
            services: plans.iter().zip(model.parts().services.values()).map(service).collect(),
            calls: vec![call; model.graph().sites.len()],
            clients: vec![ClientState::default(); model.parts().clients.len()],
        }
    }

    /// Whether every client sees the success that it needs, and no queue grows without end.
    pub fn is_healthy(&self, model: &Model) -> bool {
        /// Shares that were dropped as negligible must not fail a client that asks for 100%.
        const ROUNDING: f64 = 1e-8;
        let clients = self.clients.iter().zip(model.parts().clients.values());
        clients
            .into_iter()
            .all(|(seen, client)| seen.requests == 0.0 || seen.success >= client.healthy.get() - ROUNDING)
            && !self.services.iter().any(ServiceState::runs_away)
    }

    pub fn requests(&self) -> f64 {
        self.clients.iter().map(|client| client.requests).sum()
    }

    pub fn goodput(&self) -> f64 {
        self.clients.iter().map(|client| client.requests * client.success).sum()
    }
}

impl ServiceState {
    /// Each with its share of the arrivals.
    pub fn kinds(&self) -> impl Iterator<Item = (f64, &Serving)> {
        self.mix.iter().copied().zip(&self.servings)
    }

    /// The mean time for which an attempt needs a core, with its slowdown.
    pub fn own_time(&self) -> f64 {
        self.kinds().map(|(share, kind)| share * kind.own_time()).sum()
    }

    /// The same with none.
    pub fn plain_time(&self) -> f64 {
        self.own_time() / self.slowdown
    }

    pub fn all_workers(&self, spec: &Service) -> f64 {
        self.instances * spec.workers.as_f64()
    }

    /// A ten-thousandfold overload, beyond which nothing changes any more.
    pub fn highest_pressure(&self) -> f64 {
        self.full_pressure + 9.0
    }

    pub fn runs_away(&self) -> bool {
        self.waiting.growing || (self.pressure >= self.highest_pressure() * (1.0 - 1e-9) && self.drift > 0.0)
    }

    /// The utilisation if every attempt that arrives were served in full, by the most instances.
    pub fn offered(&self, spec: &Service) -> f64 {
        self.attempts / (spec.most_instances() * spec.capacity(self.hold, self.plain_time()))
    }
}
