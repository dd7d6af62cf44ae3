//! The solver's state as a [`Snapshot`].

use super::{network::Network, state::State, visits};
use crate::engines::survey::{CallFigures, ClientFigures, Outages, ServiceFigures, Snapshot};

impl Network<'_> {
    pub(super) fn snapshot(&self, state: &State) -> Snapshot {
        let requests: Vec<f64> = state.clients.iter().map(|client| client.requests).collect();
        let unretried = visits(self.model, &requests);
        let service = |index: usize| {
            let this = &state.services[index];
            let waiting = &this.waiting;
            let repeats: f64 = self.model.graph().incoming[index].iter().map(|&site| state.calls[site].repeats).sum();
            let spec = self.model.service(index);
            let work = this.plain_time();
            let rejections = (this.attempts - repeats) * waiting.rejected + repeats;
            ServiceFigures {
                attempts: this.attempts,
                amplification: if unretried[index] > 0.0 { this.attempts / unretried[index] } else { 1.0 },
                hold: this.hold,
                cores: this.attempts * work,
                slowdown: this.slowdown,
                tripped: 0.0,
                outages: Outages::default(),
                redelivered: 0.0,
                response: this.kinds().map(|(share, kind)| share * kind.ends.mean_time()).sum(),
                capacity: this.instances * spec.capacity(this.hold, work),
                busy: if this.attempts > 0.0 { waiting.busy } else { 0.0 },
                wait: if this.runs_away() { f64::INFINITY } else { waiting.mean_wait() },
                rejected: if this.attempts > 0.0 { rejections / this.attempts } else { 0.0 },
            }
        };
        let calls = state.calls.iter().map(|call| CallFigures {
            rate: call.rate * call.outcome.sent,
            missed: call.outcome.sent,
            attempts_per_call: if call.rate > 0.0 {
                (call.fresh + call.repeats) / (call.rate * call.outcome.sent).max(1e-300)
            } else {
                1.0
            },

            mean_time: call.outcome.mean_time() / call.outcome.sent.max(1e-300),
            variation: {
                let times = call.outcome.ends.succeeded.components().chain(call.outcome.ends.failed.components());
                let squares: f64 = times.map(|time| time.share * (time.variance + time.mean * time.mean)).sum();
                (squares * call.outcome.sent / call.outcome.mean_time().powi(2).max(1e-300) - 1.0).max(0.0)
            },
            failing: (call.outcome.ends.failed.share() / call.outcome.sent.max(1e-300)).min(1.0),
        });
        let clients = state.clients.iter().map(|client| ClientFigures {
            requests: client.requests,
            success: client.success,
            latency: client.latency,
        });
        Snapshot {
            healthy: state.is_healthy(self.model),
            requests: state.requests(),
            goodput: state.goodput(),
            clients: clients.collect(),
            services: (0..state.services.len()).map(service).collect(),
            calls: calls.collect(),
        }
    }
}
