//! A leader that has to be heard from, or its followers elect another.

use super::prelude::*;

part! {
    /// Each instance leads a group. If a heartbeat waits for a worker for `timeout`, there is an election, during which
    /// no work is done. The next leader starts cold, with the same backlog.
    #[derive(Copy)]
    Leader {} {
        /// The time between heartbeats. 100 ms by default.
        every(Seconds): Seconds = Seconds::computed(0.1),
        /// How long the followers wait for one. A second by default.
        timeout(Seconds): Seconds = Seconds::computed(1.0),
        /// How long an election takes. A second by default.
        election(Seconds): Seconds = Seconds::computed(1.0),
        /// Whether heartbeats have a worker of their own, and so do not wait in the queue.
        own_worker(bool): bool = false,
    }
}

impl Leader {
    /// With etcd's heartbeat and timeout.
    pub fn new() -> Self {
        Self::with_defaults()
    }

    pub(crate) fn heartbeats(self) -> Probe {
        Probe { every: self.every, timeout: self.timeout, failures: Count::new(1), own_worker: self.own_worker }
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        let Some(Leader { every, timeout, election, .. }) = service.leader else { return Ok(()) };
        at.period(every, "leader.every")?;
        at.period(timeout, "leader.timeout")?;
        at.period(election, "leader.election")
    },
    needs: |service| vec![(service.leader.is_some(), "leader", AtRest)],
    answers_at_once: |_| false,
    escapes_bounds: |service| service.leader.is_some_and(|leader| !leader.own_worker),
    cycle_time: |service| service.leader.map_or(0.0, |leader| leader.timeout.as_secs() + leader.election.as_secs()),
    worst_states: |service| {
        let Some(leader) = service.leader else { return Vec::new() };
        vec![WorstState::OverloadedFor(2.0 * (leader.timeout.as_secs() + leader.election.as_secs()))]
    },
    thin: |_, _| {},
};
