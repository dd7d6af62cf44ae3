//! Controlled delay: shedding what has waited long, but only while the queue never empties.

use super::prelude::*;

part! {
    /// CoDel, as folly has it for servers. After an `interval` in which every attempt waited longer than `target`, one
    /// that has waited twice `target` is rejected when its turn comes.
    #[derive(Copy)]
    Codel {} {
        /// The wait that a queue may keep for good. 5 ms by default.
        target(Seconds): Seconds = Seconds::computed(0.005),
        /// How long it may stay above that. 100 ms by default.
        interval(Seconds): Seconds = Seconds::computed(0.1),
    }
}

impl Codel {
    /// With folly's defaults.
    pub fn new() -> Self {
        Self::with_defaults()
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        let Some(codel) = service.queue.codel else { return Ok(()) };
        at.period(codel.target, "queue.codel.target")?;
        at.period(codel.interval, "queue.codel.interval")?;
        at.ensure(codel.target < codel.interval, "queue.codel.target", "this must be below `interval`")
    },
    needs: |service| vec![(service.queue.codel.is_some(), "queue.codel", Simulation)],
    answers_at_once: |service| service.queue.codel.is_some(),
    // It sheds at waits that no caller would mind.
    escapes_bounds: |service| service.queue.codel.is_some(),
    cycle_time: |service| service.queue.codel.map_or(0.0, |codel| 2.0 * codel.interval.as_secs()),
    worst_states: |service| Vec::from_iter(service.queue.codel.map(|_| WorstState::Strained)),
    thin: |_, _| {},
};
