//! What errors cost.

use crate::engines::fixed_point::{network::Network, state::State};

impl Network<'_> {
    /// The mean worker time that errors add to an attempt that is served.
    pub fn error_time(&self, state: &State, index: usize) -> f64 {
        let cost = self.model.service(index).error_cost.as_secs();
        // A queue that is in time only while errors cost nothing is not safe, so a search starts with all failing.
        if cost == 0.0 || state.services[index].pinned {
            return cost;
        }
        let incoming = || self.model.graph().incoming[index].iter().map(|&site| &state.calls[site]);
        let unhappy: f64 = incoming().map(|made| made.fresh * made.outcome.served_in_vain).sum();
        cost * unhappy / incoming().map(|made| made.fresh).sum::<f64>().max(1e-300)
    }
}
