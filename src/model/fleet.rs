//! Several instances of one service: how load is shared among them, and how they come and go.

use serde::{Deserialize, Serialize};

use crate::units::{Count, Factor, Probability, Ratio, Seconds};

/// Which instance gets an attempt. One balancer sees all of a service's callers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Balancer {
    /// Each in turn.
    RoundRobin,
    /// Any.
    Random,
    /// The one with the fewest callers waiting for it.
    LeastConnections,
    /// The one with fewer of two that are picked at random.
    TwoChoices,
}

part! {
    /// Takes an instance that keeps failing out of the balancer for a while.
    #[derive(Copy)]
    Ejection {} {
        /// The failures in a row, timeouts included. Five by default.
        after(u64): Count = Count::new(5),
        /// How long it stays out, times the number of its ejections in a row. Half a minute by default.
        lasts(Seconds): Seconds = Seconds::computed(30.0),
        /// The share that may be out at once, though one always may. A tenth by default.
        most(Probability): Probability = Probability::computed(0.1),
    }
}

impl Ejection {
    /// With Envoy's defaults.
    pub fn new() -> Self {
        Self::with_defaults()
    }
}

impl Default for Ejection {
    fn default() -> Self {
        Self::new()
    }
}

part! {
    /// A health check. It does no work and makes no calls, but it needs a worker in time.
    #[derive(Copy)]
    Probe {} {
        /// The time between probes. Ten seconds by default.
        every(Seconds): Seconds = Seconds::computed(10.0),
        /// How long each may take. A second by default.
        timeout(Seconds): Seconds = Seconds::computed(1.0),
        /// The failures in a row that count. Three by default.
        failures(u64): Count = Count::new(3),
        /// Whether it has a worker of its own, and so does not wait in the queue.
        own_worker(bool): bool = false,
    }
}

impl Probe {
    /// With the defaults of Kubernetes.
    pub fn new() -> Self {
        Self::with_defaults()
    }
}

impl Default for Probe {
    fn default() -> Self {
        Self::new()
    }
}

part! {
    /// An instance that has just started is slow, and speeds up evenly.
    #[derive(Copy)]
    WarmUp { by: Factor, lasts: Seconds } {}
}

impl WarmUp {
    /// Work takes `by` times as long at first, and its usual time after `lasts`.
    pub fn new(by: Factor, lasts: Seconds) -> Self {
        Self::with_defaults(by, lasts)
    }
}

part! {
    /// Keeps the share of busy workers near a target, with from `instances` to `max` instances.
    #[derive(Copy)]
    Autoscale { max: Count } {
        /// The share of the workers that should be busy. 60% by default.
        target(Ratio): Ratio = Ratio::computed(0.6),
        /// The time between decisions. 15 s by default.
        every(Seconds): Seconds = Seconds::computed(15.0),
        /// The time from a decision until the new instances serve. A minute by default.
        delay(Seconds): Seconds = Seconds::computed(60.0),
        /// How long there must have been too many before any go. Five minutes by default.
        cool_down(Seconds): Seconds = Seconds::computed(300.0),
    }
}

impl Autoscale {
    /// Up to this many instances.
    pub fn up_to(max: u64) -> Self {
        Self::with_defaults(Count::new(max))
    }
}

part! {
    /// A service whose queue is a broker's: it outlives a restart, and what was being worked on goes back to its head.
    #[derive(Copy, Default)]
    Consumer {} {
        /// A message that has crashed its consumer this many times is set aside, and fails.
        dead_letter_after(u64): Option<Count> = None,
    }
}

impl Consumer {
    /// With no dead-letter queue.
    pub fn new() -> Self {
        Self::default()
    }
}
