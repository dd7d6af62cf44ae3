//! Whether an equilibrium attracts, from the eigenvalues of the Jacobian of the queues' growth.

use nalgebra::{DMatrix, Schur};

use super::{network::Network, settle::Axis, state::State};

/// The Jacobian covers the queues with the longest waits. The others follow their load at once and feed nothing back.
const MOST_QUEUES: usize = 8;
const NUDGE: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stability {
    Attracting,
    /// A disturbance grows straight away from it.
    Repelling,
    /// A disturbance grows as it circles.
    Spiralling,
}

impl Network<'_> {
    pub(super) fn stability(&self, state: &State) -> Stability {
        let wait = |service: usize| state.services[service].waiting.mean_wait();
        let mut queues: Vec<usize> = (0..state.services.len()).collect();
        queues.retain(|&service| {
            wait(service) > 1e-3 * state.services[service].hold && !state.services[service].runs_away()
        });
        queues.sort_by(|&a, &b| wait(b).total_cmp(&wait(a)));
        queues.truncate(MOST_QUEUES);
        if queues.is_empty() {
            return Stability::Attracting;
        }

        // Entry (i, j): how much faster queue i grows for each attempt added to queue j.
        let mut jacobian = DMatrix::zeros(queues.len(), queues.len());
        for (column, &nudged) in queues.iter().enumerate() {
            let [below, above] = [-NUDGE, NUDGE].map(|nudge| self.nudged(state, nudged, nudge));
            let added = (self.population(&above, nudged) - self.population(&below, nudged)).max(1e-9);
            for (row, &service) in queues.iter().enumerate() {
                let this = &state.services[service];
                let workers = state.services[service].all_workers(self.model.service(service));
                let served = this.waiting.busy * workers / this.hold;
                jacobian[(row, column)] =
                    served * (above.services[service].drift - below.services[service].drift) / added;
            }
        }
        let Some(schur) = Schur::try_new(jacobian, 1e-14, 10_000) else { return Stability::Spiralling };
        // Growth that takes thousands of response times is rounding error in the differences.
        let slowest = queues.iter().map(|&service| wait(service) + state.services[service].hold).fold(0.0, f64::max);
        match schur.complex_eigenvalues().iter().max_by(|a, b| a.re.total_cmp(&b.re)) {
            Some(fastest) if fastest.re * slowest > 1e-6 && fastest.im == 0.0 => Stability::Repelling,
            Some(fastest) if fastest.re * slowest > 1e-6 => Stability::Spiralling,
            _ => Stability::Attracting,
        }
    }

    fn nudged(&self, state: &State, service: usize, nudge: f64) -> State {
        let axis = Axis::new(self, state, service);
        let mut state = state.clone();
        state.services[service].pressure = axis.pressure(axis.position(state.services[service].pressure) + nudge);
        // Patience, and the rejections per arrival, take one more evaluation to follow.
        for _ in 0..2 {
            self.evaluate(&mut state, &self.model.graph().order);
        }
        state
    }

    /// The attempts in service or waiting, by Little's law, with the work owed for rejections counted as waiting.
    fn population(&self, state: &State, service: usize) -> f64 {
        let this = &state.services[service];
        let workers = state.services[service].all_workers(self.model.service(service));
        this.waiting.busy * workers * (1.0 + this.waiting.mean_wait() / this.hold)
    }
}
