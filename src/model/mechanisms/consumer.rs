//! A service whose queue is a broker's.

use super::prelude::*;

part! {
    /// A service whose queue is a broker's: it outlives a restart, and what was being worked on goes back to its head.
    #[derive(Copy)]
    Consumer {} {
        /// A message that has crashed its consumer, or outlasted its visibility, this many times is set aside, and fails.
        dead_letter_after(u64): Option<Count> = None,
        /// A message that is not done this long after it was taken is delivered again. Whichever copy ends first counts.
        visibility_timeout(Seconds): Option<Seconds> = None,
        /// Makes each worker take a batch, and commit it at its end.
        poll(Poll): Option<Poll> = None,
    }
}

impl Consumer {
    /// With no dead-letter queue.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Service {
    /// How much of a broker's time limit its work can take up once nothing is wrong, given how many messages that is for.
    pub(super) fn part_of_limit(&self, limit: Seconds, messages: f64) -> f64 {
        let works = self.endpoints.values().filter_map(|endpoint| endpoint.work).chain([self.work]).map(Work::mean);
        let slowest = works.fold(0.0, f64::max) * self.slowdown.factor(self.workers.as_f64(), 0.0);
        let is_own_pace = self.calls.is_empty() && self.slowdown.doubles_at_backlog.is_none() && self.machine.is_none();
        if is_own_pace { limit.as_secs().min(4.0 * messages * slowest) } else { limit.as_secs() }
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        at.count(service.consumer.and_then(|consumer| consumer.dead_letter_after), "consumer.dead_letter_after", 1000)
    },
    needs: |service| vec![(service.consumer.is_some(), "consumer", Simulation)],
    answers_at_once: |_| false,
    escapes_bounds: |service| service.consumer.is_some(),
    cycle_time: |service| service.consumer.map_or(0.0, |_| service.restart_time() / 2.0),
    worst_states: |service| if service.consumer.is_some() { vec![WorstState::Poisoned] } else { Vec::new() },
    thin: |_, _| {},
};
