//! The equilibria at the model's own load: those that searches come to rest in, and the edges between them.

use super::{
    network::Network,
    settle::{Axis, Settling},
    stability::Stability,
    state::State,
};
use crate::{
    base::{bisection::Bracket, error::quoted},
    engines::survey::{EquilibriumKind, Snapshot},
};

/// More than this many resting states are no longer a list that anyone reads.
const MOST_LISTED: usize = 6;

/// The approximations have small steps in them, around which a search can circle. That is within their own error.
const CLOSE_ENOUGH: f64 = 0.02;

pub(super) struct Equilibria<'a> {
    network: &'a Network<'a>,
    resting: Vec<State>,
    /// The largest drift left by a search that did not come to rest, and the service that had it.
    unsettled: Option<(f64, usize)>,
}

impl<'a> Equilibria<'a> {
    pub fn new(network: &'a Network<'a>) -> Self {
        Self { network, resting: Vec::new(), unsettled: None }
    }

    pub fn all_healthy(&self) -> bool {
        self.resting.iter().all(|state| state.is_healthy(self.network.model))
    }

    /// Lets `start` come to rest at the model's load, records where, and returns that.
    pub fn add(&mut self, start: &State) -> State {
        let network = self.network;
        let model = self.network.model;
        let mut state = start.clone();
        state.scale = 1.0;
        let scope = &model.graph().order;
        let (tolerance, most_rounds) = if network.is_thorough { (1e-7, 400) } else { (1e-4, 150) };
        let settled = network.settle(&mut state, Settling { scope, pinned: &[], tolerance, most_rounds })
            || network.settle(&mut state, Settling { scope, pinned: &[], tolerance: 1e-2, most_rounds });
        if !settled {
            let drifts = state.services.iter().map(|service| service.drift.abs()).zip(0..);
            let moving = drifts.filter(|&(_, service)| state.services[service].attempts > 0.0);
            self.unsettled =
                moving.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|&(drift, _)| drift > CLOSE_ENOUGH).or(self.unsettled);
        }
        let is_new_kind = self.resting.iter().all(|other| other.is_healthy(model) != state.is_healthy(model));
        if is_new_kind
            || (self.resting.len() < MOST_LISTED && !self.resting.iter().any(|other| self.same(other, &state)))
        {
            self.resting.push(state.clone());
        }
        state
    }

    fn same(&self, a: &State, b: &State) -> bool {
        let close = |a: f64, b: f64| (a - b).abs() <= 0.01 * a.max(b);
        a.is_healthy(self.network.model) == b.is_healthy(self.network.model)
            && a.clients.iter().zip(&b.clients).all(|(a, b)| (a.success - b.success).abs() < 0.005)
            && a.services.iter().zip(&b.services).all(|(a, b)| close(a.attempts, b.attempts))
    }

    /// Every equilibrium, by falling success.
    pub fn labelled(mut self, doubts: &mut Vec<String>) -> Vec<(EquilibriumKind, Snapshot)> {
        let network = self.network;
        let model = self.network.model;
        if let Some((drift, service)) = self.unsettled {
            let name = quoted(model.service_name(service));
            let residual = drift.exp_m1() * 100.0;
            doubts.push(format!(
                "the solver did not converge: demand and service at {name} still differ by {residual:.2}%"
            ));
        }
        self.resting.sort_by(|a, b| b.goodput().total_cmp(&a.goodput()));
        let mut edges: Vec<State> = Vec::new();
        let pairs = if network.is_thorough { self.resting.len() } else { self.resting.len().min(2) };
        for worse in 1..pairs {
            for (state, attracting) in self.between(&self.resting[0], &self.resting[worse]) {
                let is_known = |known: &[State]| known.iter().any(|other| self.same(other, &state));
                match attracting {
                    true if !is_known(&self.resting) => self.resting.push(state),
                    false if !is_known(&edges) => edges.push(state),
                    _ => {}
                }
            }
        }

        let mut judged = Vec::new();
        for state in &self.resting {
            let stability = network.stability(state);
            // An unhealthy state that only circles is still a trap, but a healthy one that is left is no rest.
            if stability != Stability::Attracting && state.is_healthy(model) {
                doubts.push("the healthy equilibrium does not attract: its queues drive one another in a cycle".into());
            }
            judged.push((true, network.snapshot(state)));
        }
        let repelling = edges.iter().filter(|state| network.stability(state) != Stability::Attracting);
        judged.extend(repelling.map(|state| (false, network.snapshot(state))));
        let stable_exists = judged.iter().any(|(attracting, snapshot)| *attracting && snapshot.healthy);
        // Between states that all succeed, the one with fewer attempts is the better.
        let attempts = |snapshot: &Snapshot| snapshot.services.iter().map(|service| service.attempts).sum::<f64>();
        let rank = |snapshot: &Snapshot| (snapshot.success() * 1e9).round();
        judged.sort_by(|(_, a), (_, b)| rank(b).total_cmp(&rank(a)).then(attempts(a).total_cmp(&attempts(b))));
        let label = |(attracting, snapshot): (bool, Snapshot)| {
            (EquilibriumKind::of(attracting, snapshot.healthy, stable_exists), snapshot)
        };
        judged.into_iter().map(label).collect()
    }

    /// The equilibria met while one queue is forced from one resting state to another, and whether each draws that
    /// queue back. Of the queues that differ most, the first that gives any is used.
    fn between(&self, better: &State, worse: &State) -> Vec<(State, bool)> {
        let wait = |state: &State, service: usize| state.services[service].waiting.mean_wait();
        let mut keys: Vec<usize> = (0..better.services.len()).collect();
        keys.retain(|&service| worse.services[service].pressure > better.services[service].pressure);
        keys.sort_by(|&a, &b| (wait(worse, b) - wait(better, b)).total_cmp(&(wait(worse, a) - wait(better, a))));
        let tries = if self.network.is_thorough { 4 } else { 1 };
        let mut walks = keys.into_iter().take(tries).map(|key| self.walk(better, worse.services[key].pressure, key));
        walks.find(|found| found.iter().any(|(_, attracting)| !attracting)).unwrap_or_default()
    }

    fn walk(&self, from: &State, to_pressure: f64, key: usize) -> Vec<(State, bool)> {
        let network = self.network;
        let axis = Axis::new(network, from, key);
        let scope = &network.model.graph().order;
        let (tolerance, stride, halvings) = if network.is_thorough { (1e-6, 0.4, 26) } else { (1e-2, 1.5, 10) };
        let held_at = |near: &State, position: f64| {
            let mut state = near.clone();
            state.services[key].pressure = axis.pressure(position);
            network.settle(&mut state, Settling { scope, pinned: &[key], tolerance, most_rounds: 80 });
            (position, state)
        };
        let rises = |(_, state): &(f64, State)| state.services[key].drift > 0.0;
        let start = axis.position(from.services[key].pressure) + 0.01;
        let end = axis.position(to_pressure) - 0.01;
        let mut found = Vec::new();
        let mut last = held_at(from, start);
        while last.0 < end {
            let next = held_at(&last.1, (last.0 + stride).min(end));
            if rises(&next) != rises(&last) {
                let mut low = last;
                // Each try sets out from the last one on this side, so as to stay on its branch.
                Bracket { good: low.0, bad: next.0 }.halved(halvings, |pressure| {
                    let middle = held_at(&low.1, pressure);
                    (rises(&middle) == rises(&low)).then(|| low = middle).is_some()
                });
                // The sign also changes where another queue collapses, but the drift jumps there.
                if low.1.services[key].drift.abs() < tolerance.sqrt() {
                    found.push((low.1, !rises(&next)));
                }
            }
            last = next;
        }
        found
    }
}
