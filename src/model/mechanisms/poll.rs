//! A consumer that takes batches and must come back for more in time, as Kafka's does.

use super::prelude::*;

part! {
    /// A worker takes what is waiting, up to `records`, works through it, and commits it all. If that takes longer than
    /// `limit`, the batch is delivered again and the group rebalances, while the worker finishes it for nothing.
    #[derive(Copy)]
    Poll {} {
        /// 500 by default.
        records(u64): Count = Count::new(500),
        /// Five minutes by default.
        limit(Seconds): Seconds = Seconds::computed(300.0),
        /// How long a rebalance keeps every worker from starting a batch. Three seconds by default.
        rebalance(Seconds): Seconds = Seconds::computed(3.0),
    }
}

impl Poll {
    /// With Kafka's defaults.
    pub fn new() -> Self {
        Self::with_defaults()
    }
}

impl Service {
    pub(crate) fn poll(&self) -> Option<Poll> {
        self.consumer?.poll
    }
}

/// It is a consumer's, which already needs the simulator and escapes the bounds.
pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        let Some((at, poll)) = service.poll().map(|poll| (at.below("consumer"), poll)) else { return Ok(()) };
        let message = "a broker has a poll limit or a visibility timeout, not both; keep one";
        at.ensure(service.visibility_timeout().is_none(), "poll", message)?;
        let message = "a batch holds its worker to the end; leave out `blocking: false` and `cancels`";
        at.ensure(service.blocking && !service.cancels, "poll", message)?;
        at.count(poll.records, "poll.records", 100_000)?;
        at.period(poll.limit, "poll.limit")?;
        at.time(poll.rebalance, "poll.rebalance")
    },
    needs: |_| Vec::new(),
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |service| service.poll().map_or(0.0, |poll| service.part_of_limit(poll.limit, poll.records.as_f64())),
    worst_states: |service| Vec::from_iter(service.poll().map(|poll| WorstState::HoldsOneKind(poll.records.as_f64()))),
    thin: |_, _| {},
};
