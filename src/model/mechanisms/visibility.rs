//! A broker that delivers a message again if it is not done in time, as SQS does.

use super::prelude::*;

impl Service {
    pub(crate) fn visibility_timeout(&self) -> Option<Seconds> {
        self.consumer?.visibility_timeout
    }
}

/// It is a consumer's, which already needs the simulator and escapes the bounds.
pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| at.period(service.visibility_timeout(), "consumer.visibility_timeout"),
    needs: |_| Vec::new(),
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |service| service.visibility_timeout().map_or(0.0, |limit| service.part_of_limit(limit, 1.0)),
    worst_states: |service| Vec::from_iter(service.visibility_timeout().map(|_| WorstState::HoldsOneKind(1.0))),
    thin: |_, _| {},
};
