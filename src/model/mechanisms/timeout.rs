//! How long a caller waits, and how much of that the network takes.

use super::prelude::*;

/// An optional time limit in seconds, infinite if there is none.
pub(crate) fn or_never(limit: Option<Seconds>) -> f64 {
    limit.map_or(f64::INFINITY, Seconds::as_secs)
}

impl Call {
    /// The longest that a whole call can take, in seconds; infinite if nothing ends it.
    pub(crate) fn longest(&self) -> f64 {
        let retries = if self.has_unlimited_attempts() { f64::INFINITY } else { (self.attempts() - 1) as f64 };
        let each = or_never(self.timeout) + self.retries().map_or(0.0, |retry| retry.pause(self.attempts() - 1).1);
        ((1.0 + retries) * each).min(or_never(self.deadline))
    }

    /// The longest that the caller waits for one attempt, in seconds; infinite if it never leaves.
    pub(crate) fn patience(&self) -> f64 {
        or_never(self.timeout).min(or_never(self.deadline))
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| {
        at.time_limit(call.timeout, "timeout")?;
        at.time_limit(call.deadline, "deadline")?;
        at.time(call.round_trip, "round_trip")
    },
    needs: |call| vec![(call.round_trip > Seconds::ZERO, "round_trip", Solver)],
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |_| Vec::new(),
    thin: |_, _| {},
};
