//! One process's circuit breaker for one call.

use std::collections::VecDeque;

use super::{
    clock::{Ticks, after, ticks},
    tally::Tally,
};
use crate::model::{Breaker, Trip};

#[derive(Clone, Debug)]
pub(super) struct Circuit {
    breaker: Breaker,
    state: State,
    /// Counts changes of state. An outcome only counts in the state that let its call through.
    era: Era,
    /// Successes and failures since it closed: over time, one by one, and the failures among those or in a row.
    recent: Tally,
    last: VecDeque<bool>,
    failures: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Era(u16);

#[derive(Clone, Copy, Debug)]
enum State {
    Closed,
    Open { until: Ticks },
    HalfOpen { sent: u64, ended: u64 },
}

impl Circuit {
    pub fn new(breaker: Breaker) -> Self {
        Self {
            breaker,
            state: State::Closed,
            era: Era(0),
            recent: Tally::default(),
            last: VecDeque::new(),
            failures: 0,
        }
    }

    /// Lets a call through, or not.
    pub fn permit(&mut self, now: Ticks) -> Option<Era> {
        match &mut self.state {
            State::Closed => {}
            State::Open { until } if now >= *until => self.enter(State::HalfOpen { sent: 1, ended: 0 }),
            State::HalfOpen { sent, .. } if *sent < self.breaker.probes.get() => *sent += 1,
            State::Open { .. } | State::HalfOpen { .. } => return None,
        }
        Some(self.era)
    }

    /// A call that was let through has no outcome, so another may probe in its place.
    pub fn forget(&mut self, era: Era) {
        if let (State::HalfOpen { sent, .. }, true) = (&mut self.state, era == self.era) {
            *sent -= 1;
        }
    }

    /// Returns whether this outcome opened it.
    pub fn record(&mut self, now: Ticks, era: Era, failed: bool) -> bool {
        let opens = match &mut self.state {
            _ if era != self.era => false,
            State::HalfOpen { ended, .. } => {
                (*ended, self.failures) = (*ended + 1, self.failures + u64::from(failed));
                let (is_over, probes) = (*ended == self.breaker.probes.get(), self.breaker.probes.as_f64());
                let opens = match self.breaker.trip {
                    Trip::Consecutive(_) => failed,
                    Trip::OverTime { failures, .. } | Trip::OverCalls { failures, .. } => {
                        reaches(self.failures as f64, probes, failures.get())
                    }
                };
                if is_over && !opens {
                    self.enter(State::Closed);
                }
                opens
            }
            State::Closed | State::Open { .. } => self.trips(now, failed),
        };
        if opens {
            self.enter(State::Open { until: after(now, ticks(self.breaker.open_for.as_secs())) });
        }
        opens
    }

    fn trips(&mut self, now: Ticks, failed: bool) -> bool {
        match self.breaker.trip {
            Trip::Consecutive(most) => {
                self.failures = if failed { self.failures + 1 } else { 0 };
                self.failures >= most.get()
            }
            Trip::OverTime { failures, window, min_calls } => {
                let [good, bad] = self.recent.at(now, ticks(window.as_secs()));
                self.recent.add(usize::from(failed));
                good + bad + 1.0 >= min_calls.as_f64()
                    && reaches(bad + f64::from(failed), good + bad + 1.0, failures.get())
            }
            Trip::OverCalls { failures, calls, min_calls } => {
                self.last.push_back(failed);
                self.failures += u64::from(failed);
                if self.last.len() as u64 > calls.get() {
                    self.failures -= u64::from(self.last.pop_front() == Some(true));
                }
                self.last.len() as u64 >= min_calls.min(calls).get()
                    && reaches(self.failures as f64, self.last.len() as f64, failures.get())
            }
        }
    }

    fn enter(&mut self, state: State) {
        *self = Self { state, era: Era(self.era.0.wrapping_add(1)), ..Self::new(self.breaker) };
    }
}

fn reaches(failures: f64, calls: f64, share: f64) -> bool {
    failures >= share * calls * (1.0 - 1e-12)
}
