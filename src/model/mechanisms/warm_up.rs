//! An instance that has just started is slow.

use super::prelude::*;

part! {
    /// An instance that has just started is slow, and speeds up evenly.
    #[derive(Copy)]
    WarmUp {
        /// The factor on its work at first.
        by: Factor,
        /// The time until its work is as usual.
        lasts: Seconds,
    } {}
}

impl WarmUp {
    /// Work takes `by` times as long at first, and its usual time after `lasts`.
    pub fn new(by: Factor, lasts: Seconds) -> Self {
        Self::with_defaults(by, lasts)
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        at.period(service.warm_up.map(|warm_up| warm_up.lasts), "warm_up.lasts")?;
        at.within(service.warm_up.is_none_or(|warm_up| warm_up.by.get() <= 1e6), "warm_up.by", "a million")
    },
    needs: |service| vec![(service.warm_up.is_some(), "warm_up", Solver)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |service| service.warm_up.map_or(0.0, |_| service.restart_time() / 2.0),
    worst_states: |service| if service.warm_up.is_some() { vec![WorstState::Restarted] } else { Vec::new() },
    thin: |_, _| {},
};
