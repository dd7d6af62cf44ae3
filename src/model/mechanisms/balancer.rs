//! Several instances of one service, and how load is shared among them.

use super::prelude::*;

choice! {
    /// Which instance gets an attempt. One balancer sees all of a service's callers.
    #[derive(Copy)]
    Balancer {
        /// Each in turn.
        RoundRobin,
        /// Any.
        Random,
        /// The one with the fewest callers waiting for it.
        LeastConnections,
        /// The one with fewer of two that are picked at random.
        TwoChoices,
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        at.count(service.instances, "instances", MOST_INSTANCES)?;
        at.count(service.zones, "zones", 1000)?;
        at.within(service.all_workers() <= MOST_WORKERS_OR_USERS as f64, "instances", "10,000,000 workers in all")
    },
    needs: |service| vec![(service.instances.get() > 1, "instances", Solver)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    thin: |_, _| {},
};
