//! A limit on memory, past which an instance is killed.

use super::prelude::*;

part! {
    /// Each attempt inside an instance takes memory, whether it waits, is at work or makes calls. An instance that passes
    /// its limit is killed and restarted. That takes both `limit` and `per_request`.
    #[derive(Copy)]
    Memory {} {
        /// The most that an instance may use.
        limit(Bytes): Option<Bytes> = None,
        /// What each attempt takes.
        per_request(Bytes): Option<Bytes> = None,
        /// What an instance uses with no attempts. Nothing by default.
        idle(Bytes): Bytes = Bytes::new(0),
    }
}

impl Memory {
    /// No limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most attempts that an instance survives.
    pub(crate) fn holds(self) -> Option<u64> {
        self.limit?.get().saturating_sub(self.idle.get()).checked_div(self.per_request?.get())
    }

    fn kills(self) -> bool {
        self.holds().is_some()
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, Service { memory, consumer, .. }| {
        let message = "not even one attempt fits under the limit; raise that, or lower this or `idle`";
        at.ensure(memory.holds() != Some(0), "memory.per_request", message)?;
        let message = "the messages of a consumer wait at its broker, and take none of its memory; remove this";
        at.ensure(consumer.is_none() || !memory.kills(), "memory.per_request", message)
    },
    needs: |service| vec![(service.memory.kills(), "memory", AtRest)],
    answers_at_once: |_| false,
    escapes_bounds: |service| service.memory.kills(),
    // Half, since a trial watches for several memories.
    cycle_time: |service| if service.memory.kills() { service.restart_time() / 2.0 } else { 0.0 },
    worst_states: |service| {
        let Some(holds) = service.memory.holds() else { return Vec::new() };
        let two_rounds = 2.0 * service.restart_time();
        // A restart empties the queue, so the longest backlog is one that just fits.
        let depths = [0.25, 0.4, 1.0].map(|share| WorstState::Waiting(Depth::Attempts(share * holds as f64)));
        let restarts = [WorstState::OverloadedFor, WorstState::OutOfStep, WorstState::Depleted];
        [depths, restarts.map(|state| state(two_rounds))].concat()
    },
    thin: |Service { memory, .. }, share| {
        let Some(holds) = memory.holds() else { return };
        let left = Bytes::new(Count::new(holds).part(share.each).get());
        *memory = Memory::new().limit(left).per_request(Bytes::new(1));
    },
};
