//! One process's circuit breaker for one call.

use std::collections::VecDeque;

use crate::{
    engines::sim::engine::*,
    model::{Breaker, Trip},
};

#[derive(Clone, Debug)]
pub struct CircuitBreaker {
    breaker: Breaker,
    state: State,
    /// Counts changes of state. An outcome only counts in the state that let its call through.
    generation: u16,
    /// Successes and failures since it closed: over time, one by one, and the failures among those or in a row.
    recent: SlidingWindow,
    last: VecDeque<bool>,
    failures: u64,
}

/// The generation that let a call through, until that has been heard of.
#[derive(Clone, Copy, Debug, Default)]
pub struct BreakerPermit(Option<u16>);

#[derive(Clone, Copy, Debug)]
enum State {
    Closed,
    Open { until: Ticks },
    HalfOpen { sent: u64, ended: u64 },
}

impl CircuitBreaker {
    pub fn new(breaker: Breaker) -> Self {
        Self {
            breaker,
            state: State::Closed,
            generation: 0,
            recent: SlidingWindow::default(),
            last: VecDeque::new(),
            failures: 0,
        }
    }

    /// Whether it is outside the retries.
    pub fn judges_calls(&self) -> bool {
        self.breaker.outside_retry
    }

    /// Lets a call through, or not.
    pub fn permits(&mut self, now: Ticks, permit: &mut BreakerPermit, seen: &mut Served) -> bool {
        match &mut self.state {
            State::Closed => {}
            State::Open { until } if now >= *until => self.enter(State::HalfOpen { sent: 1, ended: 0 }),
            State::HalfOpen { sent, .. } if *sent < self.breaker.probes.get() => *sent += 1,
            State::Open { .. } | State::HalfOpen { .. } => {
                permit.0 = None;
                seen.blocked += 1;
                seen.tripped += 1;
                return false;
            }
        }
        permit.0 = Some(self.generation);
        true
    }

    /// Hears how a call ended. If it has no answer, another may probe in its place.
    pub fn hear(&mut self, now: Ticks, answer: Option<Answer>, permit: &mut BreakerPermit, seen: &mut Served) {
        match (permit.0.take() == Some(self.generation), answer, &mut self.state) {
            (true, Some(answer), _) => seen.trips += u64::from(self.record(now, !answer.is_good())),
            (true, None, State::HalfOpen { sent, .. }) => *sent -= 1,
            _ => {}
        }
    }

    /// Returns whether this outcome opened it.
    fn record(&mut self, now: Ticks, failed: bool) -> bool {
        let opens = match &mut self.state {
            State::HalfOpen { ended, .. } => {
                *ended += 1;
                self.failures += u64::from(failed);
                let is_over = *ended == self.breaker.probes.get();
                let probes = self.breaker.probes.as_f64();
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
            self.enter(State::Open { until: after(now, span(self.breaker.open_for)) });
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
                let [good, bad] = self.recent.at(now, span(window));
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
        *self = Self { state, generation: self.generation.wrapping_add(1), ..Self::new(self.breaker) };
    }
}

fn reaches(failures: f64, calls: f64, share: f64) -> bool {
    failures >= share * calls * (1.0 - 1e-12)
}
