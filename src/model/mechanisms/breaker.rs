//! Circuit breakers. Each caller process has its own.

use super::{budget::count, prelude::*};

part! {
    /// Closed, it lets everything through. Open, nothing. After `open_for` it is half open, and a few probes decide.
    #[derive(Copy)]
    Breaker {
        /// What opens it.
        trip: Trip,
        /// How long it stays open.
        open_for: Seconds,
    } {
        /// The calls that it lets through when half open. One by default.
        probes(u64): Count = Count::new(1),
        /// Whether it judges whole calls, retries and all. By default it judges, and can refuse, each attempt.
        outside_retry(bool): bool = false,
    }
}

impl Breaker {
    /// Opens on `trip`, for this long.
    pub fn new(trip: Trip, open_for: Seconds) -> Self {
        Self::with_defaults(trip, open_for)
    }
}

choice! {
    /// What opens a breaker.
    #[derive(Copy)]
    Trip {
        /// This many failures in a row.
        #[non_exhaustive]
        Consecutive(failures: Count),
        /// At least `failures` of the calls in the last `window`, if there were `min_calls`.
        #[non_exhaustive]
        OverTime {
            failures: Probability,
            window: Seconds,
            #[serde(default = "count::<20>")]
            min_calls: Count,
        },
        /// At least `failures` of the last `calls`, once there have been `min_calls`, or that many.
        #[non_exhaustive]
        OverCalls {
            failures: Probability,
            calls: Count,
            #[serde(default = "count::<100>")]
            min_calls: Count,
        },
    }
}

impl Trip {
    /// This many failures in a row.
    pub fn consecutive(failures: u64) -> Self {
        Self::Consecutive(Count::new(failures))
    }

    /// This share of the calls in a window of time.
    pub fn over_time(failures: Probability, window: Seconds, min_calls: u64) -> Self {
        Self::OverTime { failures, window, min_calls: Count::new(min_calls) }
    }

    /// This share of the last `calls`.
    pub fn over_calls(failures: Probability, calls: u64, min_calls: u64) -> Self {
        Self::OverCalls { failures, calls: Count::new(calls), min_calls: Count::new(min_calls) }
    }
}

blanks!(Trip = Self::consecutive(0));

impl Call {
    /// Whether its breaker can stay half open for good. It then lets only some of the parallel calls through, the rest
    /// fail at once, and the probes are left before they can succeed.
    pub(crate) fn can_starve_probes(&self) -> bool {
        self.breaker.is_some() && self.parallel && self.count.get() > 1.0
    }
}

pub(super) const MECHANISM: Mechanism<Call> = Mechanism {
    validate: |at, call| call.breaker.map_or(Ok(()), |breaker| validate(&at.below("breaker"), breaker)),
    needs: |call| vec![(call.breaker.is_some(), "breaker", AtRest)],
    answers_at_once: |call| call.breaker.is_some(),
    escapes_bounds: Call::can_starve_probes,
    cycle_time: |call| {
        call.breaker.map_or(0.0, |breaker| {
            breaker.open_for.as_secs()
                + if let Trip::OverTime { window, .. } = breaker.trip { window.as_secs() / 2.0 } else { 0.0 }
        })
    },
    worst_states: |call| {
        let Some(breaker) = call.breaker else { return Vec::new() };
        let open_for = breaker.open_for.as_secs();
        let mut states = vec![WorstState::FailingFor(open_for), WorstState::Strained];
        if call.can_starve_probes() {
            // Only some rounds of probes end so that the last can never be made.
            states.push(WorstState::FailingInPart(24.0 * open_for));
        }
        states
    },
    thin: |call, share| {
        if let Some(Trip::OverTime { min_calls, .. }) = call.breaker.as_mut().map(|breaker| &mut breaker.trip) {
            *min_calls = share.of_reserve(*min_calls);
        }
    },
};

fn validate(at: &At, breaker: Breaker) -> Result<(), Error> {
    at.period(breaker.open_for, "open_for")?;
    at.count(breaker.probes, "probes", 1_000_000)?;
    let failures = match breaker.trip {
        Trip::Consecutive(failures) => return at.count(failures, "trip", 1_000_000),
        Trip::OverTime { failures, window, .. } => at.period(window, "trip.window").map(|()| failures),
        Trip::OverCalls { failures, calls, .. } => at.count(calls, "trip.calls", 100_000).map(|()| failures),
    }?;
    at.ensure(failures.get() > 0.0, "trip.failures", "at 0% it would always be open; try \"50%\"")
}
