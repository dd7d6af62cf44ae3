//! The resting states at the model's load alone, for searches that ask about thousands of models.
//!
//! It starts from the same places as a survey, but follows no branch to its end, and stops at the first bad state.

use super::{
    mechanisms::admission::with_limits_as_pools,
    network::{Network, SMALL},
    search::{HARD, MILD, survey},
    state::State,
};
use crate::{
    engines::survey::{EquilibriumKind, Snapshot, Survey},
    model::Model,
};

/// A survey with no thresholds, no tipping points, and at most one bad state.
pub(crate) fn resting_states(model: &Model) -> Survey {
    if model.graph().order.len() > SMALL {
        return survey(model);
    }
    let model = &*with_limits_as_pools(model);
    let network = Network::new(model);
    let idle = network.idle();
    let mut present = idle.clone();
    if !network.move_to(&mut present, 1.0) {
        return survey(model);
    }
    let equilibria = if present.is_healthy(model) {
        let bad = network.bad_state(&present, network.capacity_scale(&idle));
        let bad = bad.map(|bad| (EquilibriumKind::Metastable, network.snapshot(&bad)));
        [(EquilibriumKind::Stable, network.snapshot(&present))].into_iter().chain(bad).collect()
    } else {
        // One long stride from idle can overshoot a healthy state that short ones reach.
        let crept = [0.8, 0.95, 1.0].into_iter().fold(idle.clone(), |state, scale| network.moved(&state, scale));
        if crept.is_healthy(model) {
            return survey(model);
        }
        vec![(EquilibriumKind::Collapsed, network.snapshot(&present))]
    };
    Survey::of_states(network.snapshot(&idle), equilibria)
}

/// The state that the system comes to from idle.
pub(crate) fn resting(model: &Model) -> Snapshot {
    let model = &*with_limits_as_pools(model);
    let network = Network::new(model);
    network.snapshot(&network.moved(&network.idle(), 1.0))
}

/// What is left of one service's overload when its cause is gone.
pub(crate) enum Aftermath {
    Nothing,
    /// The service stays saturated, but too few requests need it for any client to be unhealthy.
    Harmless,
    /// The unhealthy state, and the scale below which it ends.
    Down(Snapshot, f64),
}

/// A service counts as still saturated if it has less than this share left of the idle time that it had.
const IDLE_TIME_LEFT: f64 = 0.25;

/// Saturates one service at `scale` times the model's load, and lets the system come to rest.
pub(crate) fn after_overload(model: &Model, service: usize, scale: f64) -> Aftermath {
    let model = &*with_limits_as_pools(model);
    let network = Network { is_coarse: true, ..Network::new(model) };
    let calm = network.moved(&network.idle(), scale);
    // Where rejections cost work, a hard overload can last though a mild one does not.
    let costs = model.service(service).reject_cost.as_secs() > 0.0;
    let mut aftermath = Aftermath::Nothing;
    for overload in [MILD].into_iter().chain(costs.then_some(HARD)) {
        let state = network.after_saturating(&calm, scale, &[service], &model.graph().order, overload);
        let [busy_before, busy_after] = [&calm, &state].map(|state| state.services[service].waiting.busy);
        if !state.is_healthy(model) {
            let snapshot = network.snapshot(&state);
            return Aftermath::Down(snapshot, network.exit(state).map_or(0.0, |edge| edge.outside.scale));
        } else if 1.0 - busy_after < (1.0 - busy_before) * IDLE_TIME_LEFT {
            aftermath = Aftermath::Harmless;
        }
    }
    aftermath
}

impl Network<'_> {
    /// The first unhealthy state that lasts at the model's load: after all services are saturated, after each alone is, or on
    /// the way down from twice the load that fills the system, which is `capacity_scale` times the model's.
    fn bad_state(&self, calm: &State, capacity_scale: f64) -> Option<State> {
        let model = self.model;
        let scope = &self.model.graph().order;
        let used: Vec<usize> = scope.iter().copied().filter(|&service| calm.services[service].attempts > 0.0).collect();
        let alone = used.iter().flat_map(|service| {
            let costs = model.service(*service).reject_cost.as_secs() > 0.0;
            [MILD].into_iter().chain(costs.then_some(HARD)).map(|overload| (std::slice::from_ref(service), overload))
        });
        let mut starts = (used.len() > 1).then_some((&used[..], MILD)).into_iter().chain(alone);
        let is_bad = |state: &State| !state.is_healthy(model);
        let saturated = starts.find_map(|(services, overload)| {
            Some(self.after_saturating(calm, 1.0, services, scope, overload)).filter(is_bad)
        });
        saturated.or_else(|| {
            let mut state = self.moved(calm, 2.0 * capacity_scale.clamp(1.0, 1e6));
            while state.scale > 1.0 && is_bad(&state) {
                state = self.moved(&state, (state.scale / 2.0).max(1.0));
            }
            Some(state).filter(is_bad)
        })
    }
}
