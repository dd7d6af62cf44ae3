//! Following a branch of equilibria as the load changes, to where it ends.

use super::{network::Network, settle::Settling, state::State};
use crate::model::Load;

/// The last state on a branch, and what it turns into just beyond.
pub(super) struct Edge {
    pub inside: State,
    pub outside: State,
}

impl Network<'_> {
    /// How finely thresholds are bracketed, as a share of the load.
    pub(super) fn resolution(&self) -> f64 {
        if self.is_coarse {
            2e-2
        } else if self.is_thorough {
            3e-4
        } else {
            4e-3
        }
    }

    /// Where `from` goes when the load changes to `scale`.
    pub(super) fn moved(&self, from: &State, scale: f64) -> State {
        let mut state = from.clone();
        self.move_to(&mut state, scale);
        state
    }

    /// The same in place. Returns false if it has not come to rest.
    pub(super) fn move_to(&self, state: &mut State, scale: f64) -> bool {
        state.scale = scale;
        let tolerance = 3.0 * self.resolution();
        self.settle(state, Settling { scope: &self.model.graph().order, pinned: &[], tolerance, most_rounds: 120 })
    }

    /// The scale at which the busiest service would be fully used with no retries.
    pub(super) fn capacity_scale(&self, idle: &State) -> f64 {
        let services = idle.services.iter().zip(self.model.parts().services.values());
        let busiest = services.map(|(this, spec)| this.offered(spec)).fold(0.0, f64::max);
        idle.scale / busiest
    }

    /// The scale beyond which the search for a tip gives up: a billion users, or 1e14 requests a second.
    fn highest_scale(&self) -> f64 {
        let room = |load: Load| match load {
            Load::Users { count, .. } => 1e9 / count.as_f64(),
            _ => 1e14 / load.rate(0.0),
        };
        let highest = self.model.parts().clients.values().map(|client| room(client.load)).fold(f64::INFINITY, f64::min);
        if highest.is_finite() { highest.max(1.0) } else { 1.0 }
    }

    /// Raises the load on a healthy state until health is lost. If it never is, gives the last state tried.
    pub(super) fn tip(&self, healthy: State, capacity_scale: f64) -> Result<Edge, State> {
        let highest = self.highest_scale();
        let mut inside = healthy;
        let mut false_ends = 0;
        loop {
            // Most tips lie just under capacity, so the first tries close in on that.
            let guesses = [0.6, 0.95, 1.02, 1.15].map(|share| share * capacity_scale);
            let next = guesses.into_iter().find(|&guess| guess > inside.scale * 1.001);
            let scale = next.unwrap_or(inside.scale * (inside.scale / capacity_scale).clamp(1.5, 10.0)).min(highest);
            if scale <= inside.scale {
                return Err(inside);
            }
            let state = self.moved(&inside, scale);
            if state.is_healthy(self.model) {
                inside = state;
                continue;
            }
            let edge = self.narrowed(inside, state);
            match self.confirmed(edge, &mut false_ends) {
                Ok(edge) => return Ok(edge),
                Err(further) => inside = further,
            }
        }
    }

    /// Eases the load off an unhealthy state until it recovers. `None` if it never does.
    pub(super) fn exit(&self, unhealthy: State) -> Option<Edge> {
        let lowest = unhealthy.scale * 1e-15;
        let mut inside = unhealthy;
        let mut step = 1.0 + self.resolution();
        let mut false_ends = 0;
        while inside.scale > lowest {
            let state = self.moved(&inside, inside.scale / step);
            step = (step * step).clamp(1.5, 10.0);
            if !state.is_healthy(self.model) {
                inside = state;
                continue;
            }
            match self.confirmed(self.narrowed(inside, state), &mut false_ends) {
                Ok(edge) => return Some(edge),
                Err(further) => {
                    inside = further;
                    step = 1.02;
                }
            }
        }
        None
    }

    /// Bisects the load, always setting out from the branch that is being followed.
    fn narrowed(&self, mut inside: State, mut outside: State) -> Edge {
        let health = inside.is_healthy(self.model);
        while (inside.scale / outside.scale).ln().abs() > self.resolution() {
            let state = self.moved(&inside, inside.scale.sqrt() * outside.scale.sqrt());
            if state.is_healthy(self.model) == health { inside = state } else { outside = state }
        }
        Edge { inside, outside }
    }

    /// A long stride can fall off a branch that goes on. If a short one does not, gives the state that it reaches.
    /// The stride grows with each false end, or a branch that is hard to stay on would be crept along for ever.
    fn confirmed(&self, edge: Edge, false_ends: &mut i32) -> Result<Edge, State> {
        *false_ends += 1;
        let stride = (1.0 + self.resolution() * 2f64.powi((*false_ends).min(8)))
            .powf((edge.outside.scale - edge.inside.scale).signum());
        let beyond = self.moved(&edge.inside, edge.inside.scale * stride);
        if beyond.is_healthy(self.model) == edge.inside.is_healthy(self.model) { Err(beyond) } else { Ok(edge) }
    }
}
