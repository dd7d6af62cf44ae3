//! The whole search: every equilibrium at the model's load, and the loads at which they appear and vanish.
//!
//! Retries do not always rise with pressure, since a full queue burns them on instant rejections. So no single worst
//! case finds every bad state. The search starts from idle, from above the tip, from everything saturated and from
//! each service saturated, both mildly and hard, and follows what it finds as the load falls.

use super::{
    equilibria::Equilibria,
    mechanisms::admission::with_limits_as_pools,
    network::{Network, SMALL},
    settle::Settling,
    state::State,
    suspects::Suspect,
    thresholds::Edge,
};
use crate::{
    Rounded,
    engines::survey::{Caveat, CaveatKind, EquilibriumKind, Interval, Survey, Threshold},
    model::Model,
};

/// Overloads to start from, as pressure beyond a full queue: about 20%, and a hundredfold.
pub(super) const MILD: f64 = 0.2;
pub(super) const HARD: f64 = 4.6;

/// The ratio between the loads at which a small model is tried.
const LOAD_STEP: f64 = 1.35;

/// The effort for trying services one by one, per service and call, once the verdict no longer depends on it.
const REFINING_EFFORT: u64 = 400;
/// The effort in all, some tens of seconds, after which a verdict that still depends on it is given up.
const DECIDING_EFFORT: u64 = 60_000_000;

struct Search<'a> {
    network: &'a Network<'a>,
    found: Equilibria<'a>,
    /// The lowest load at which an unhealthy state is known.
    exit: Option<Edge>,
    /// A healthy state at the highest load that needs searching.
    top: State,
    /// Below this load no service could be kept busy, so nothing is tried there.
    lowest_load: f64,
}

pub(crate) fn survey(model: &Model) -> Survey {
    let model = &*with_limits_as_pools(model);
    let network = Network::new(model);
    let idle = network.idle();
    let mut found = Equilibria::new(&network);
    let present = found.add(&idle);
    let mut survey = Survey::of_states(network.snapshot(&idle), Vec::new());
    let mut doubts = Vec::new();
    if survey.idle.healthy {
        let calm = if present.is_healthy(model) { present } else { idle.clone() };
        let tip = network.tip(calm.clone(), network.capacity_scale(&idle));
        let top = tip.as_ref().map_or_else(State::clone, |edge| edge.inside.clone());
        if calm.scale < 1.0 && top.scale > 0.99 {
            found.add(&top);
        }
        let lowest_load =
            if network.is_thorough && idle.services.len() > 1 { network.safe_below(&idle) } else { f64::INFINITY };
        let mut search = Search { network: &network, found, exit: None, top, lowest_load };
        if let Ok(tip) = &tip {
            survey.tip = Some(threshold(&network, &tip.inside, &tip.outside));
            search.ease_down(&tip.outside);
        }
        let untried = search.saturate(&calm, &mut doubts);
        survey.may_exit_lower = untried.is_some();
        survey.remarks.extend(untried.map(|(services, safe_below)| {
            let floor = Rounded::new(safe_below);
            let untried = crate::base::error::counted(services, "service");
            let text = format!(
                "{untried} could not be tried one by one, so the exit load may be as low as {floor} times this load"
            );
            Caveat::new(CaveatKind::Note, text)
        }));
        survey.exit = search.exit.as_ref().map(|edge| threshold(&network, &edge.outside, &edge.inside));
        found = search.found;
    }
    survey.equilibria = found.labelled(&mut doubts);
    survey.doubts = doubts.into_iter().map(|doubt| Caveat::new(CaveatKind::Engines, doubt)).collect();
    survey.reconcile();
    survey
}

fn threshold(network: &Network<'_>, healthy: &State, failing: &State) -> Threshold {
    Threshold { scale: Interval::solved(healthy.scale), load: healthy.requests(), failing: network.snapshot(failing) }
}

impl Survey {
    /// Thresholds are bracketed coarsely and the present load exactly. Within a bracket the exact answer wins.
    fn reconcile(&mut self) {
        let stable = self.has(EquilibriumKind::Stable);
        let metastable = self.has(EquilibriumKind::Metastable);
        if let (Some(tip), Some(exit)) = (&self.tip, &mut self.exit)
            && exit.scale.estimate > tip.scale.estimate
        {
            exit.scale = tip.scale;
            exit.load = tip.load;
        }
        let sides = [(&mut self.tip, stable, "tip"), (&mut self.exit, stable && !metastable, "exit")];
        for (threshold, is_above, name) in sides {
            let Some(threshold) = threshold.as_mut().filter(|threshold| (threshold.scale.estimate >= 1.0) != is_above)
            else {
                continue;
            };
            let scale = threshold.scale.estimate;
            if (scale - 1.0).abs() < 0.01 {
                let exact = if is_above { 1.0 } else { 0.9999 };
                threshold.load *= exact / scale;
                threshold.scale = Interval::solved(exact);
            } else {
                let text = format!("the {name} load, {scale:.3} times this one, contradicts the equilibria here");
                self.doubts.push(Caveat::new(CaveatKind::Engines, text));
            }
        }
    }
}

impl Search<'_> {
    /// Follows an unhealthy state down to where it ends, and through the present load if that is on the way.
    fn follow(&mut self, unhealthy: State) {
        let started_above = unhealthy.scale >= 1.0;
        if let Some(edge) = self.network.exit(unhealthy) {
            if started_above && edge.inside.scale <= 1.01 {
                self.found.add(&edge.inside);
            }
            if self.exit.as_ref().is_none_or(|known| edge.inside.scale < known.inside.scale) {
                self.exit = Some(edge);
            }
        }
    }

    /// The load just below the lowest at which a bad state is known. Only a state that lasts there is news.
    fn frontier(&self) -> f64 {
        let exit = self.exit.as_ref().map_or(f64::INFINITY, |edge| edge.outside.scale);
        exit.min(self.top.scale) * (1.0 - self.network.resolution())
    }

    fn ease_down(&mut self, above_tip: &State) {
        self.follow(above_tip.clone());
        // Well above the tip more queues fill, and together they may hold on longer than the first alone.
        let mut state = self.network.moved(above_tip, above_tip.scale * 2.0);
        while state.scale > self.frontier() && !state.is_healthy(self.network.model) {
            state = self.network.moved(&state, (state.scale / 1.5).max(self.frontier()));
        }
        if !state.is_healthy(self.network.model) {
            self.follow(state);
        }
    }

    /// Tries every service together and then each alone. Returns how many were left out for want of time, and the
    /// scale below which none of those can stay saturated.
    fn saturate(&mut self, calm: &State, doubts: &mut Vec<String>) -> Option<(usize, f64)> {
        let network = self.network;
        let graph = self.network.model.graph();
        let suspects = network.suspects(calm);
        let everything: Vec<usize> =
            graph.order.iter().copied().filter(|&index| calm.services[index].attempts > 0.0).collect();
        if everything.len() > 1 {
            self.try_at_both_loads(calm, &everything, &graph.order, MILD);
        }
        let start = network.effort.get();
        let size = (graph.order.len() + graph.sites.len()) as u64;
        for (tried, &Suspect { service, safe_below }) in suspects.iter().enumerate() {
            if safe_below > self.frontier().max(1.0_f64.min(self.top.scale) * f64::from(self.found.all_healthy())) {
                break;
            }
            let decides = safe_below <= 1.0 && self.found.all_healthy();
            let allowed = network.model.allowance(if decides { DECIDING_EFFORT } else { REFINING_EFFORT * size });
            if graph.order.len() > SMALL && network.effort.get() - start > allowed {
                let left = suspects[tried..].iter().filter(|suspect| suspect.safe_below <= self.frontier()).count();
                if decides {
                    doubts.push(format!("{left} services could not be tried within the effort allowed"));
                }
                return Some((left, safe_below));
            }
            let scope = network.surroundings(service);
            self.try_at_both_loads(calm, &[service], &scope, MILD);
            if network.is_thorough || network.model.service(service).reject_cost.as_secs() > 0.0 {
                self.try_at_both_loads(calm, &[service], &scope, HARD);
            }
        }
        None
    }

    fn try_at_both_loads(&mut self, calm: &State, services: &[usize], scope: &[usize], overload: f64) {
        let model = self.network.model;
        // A large model lists one bad state, not one for each of its services.
        if self.network.is_thorough || self.found.all_healthy() {
            let state = self.network.after_saturating(calm, 1.0, services, scope, overload);
            if !state.is_healthy(model) || scope.len() == model.graph().order.len() {
                let state = self.found.add(&state);
                if !state.is_healthy(model) && self.frontier() > 1.0 {
                    self.follow(state);
                }
            }
        }
        // A bad state can exist at a lower load and not at a higher one, where some queue above it gives way first.
        let mut scale = self.frontier();
        loop {
            let below = self.exit.as_ref().map_or(&self.top, |edge| &edge.outside);
            let state = self.network.after_saturating(below, scale, services, scope, overload);
            if !state.is_healthy(model) {
                self.follow(state);
            }
            scale = scale.min(self.frontier()) / LOAD_STEP;
            if scale < self.lowest_load.max(self.frontier() / 8.0) || overload == HARD {
                return;
            }
        }
    }
}

impl Network<'_> {
    /// Holds `services` overloaded until the rest of `scope` has adjusted, as a long trigger would, and lets go.
    pub(super) fn after_saturating(
        &self,
        from: &State,
        scale: f64,
        services: &[usize],
        scope: &[usize],
        overload: f64,
    ) -> State {
        let mut state = from.clone();
        state.scale = scale;
        self.evaluate(&mut state, scope);
        for &service in services {
            state.services[service].pressure = state.services[service].full_pressure + overload;
        }
        let tolerance = 3.0 * self.resolution();
        self.settle(&mut state, Settling { scope, pinned: services, tolerance: 0.05, most_rounds: 40 });
        self.settle(&mut state, Settling { scope, pinned: &[], tolerance, most_rounds: 120 });
        let is_partial = scope.len() < state.services.len();
        if is_partial && !state.is_healthy(self.model) { self.moved(&state, scale) } else { state }
    }
}
