//! One queue in a steady state, as a function of one number: its pressure.
//!
//! For a plain queue the pressure is the logarithm of the offered utilisation. Callers that are few, or impatient,
//! bend that meaning, but waiting always grows with pressure. That is all the solver needs, because it balances the
//! work that arrivals bring against [`Waiting::busy`] and never reads a load off the pressure.

mod fifo;
mod impatient;
mod lifo;

use std::f64::consts::PI;

pub use impatient::Impatience;
use smallvec::SmallVec;

use crate::engines::{
    fixed_point::{batches::Batches, component::Component, persistence::Persistence},
    formula::erlang::{Occupancy, queue_position},
};

/// The pressure at which a finite set of callers is all but wholly inside this service.
const ALL_CALLERS_INSIDE: f64 = 4.0;
/// How fast, past that, abandoned attempts lengthen the queue with pressure.
const ABANDONED_GROWTH: f64 = 2.0;
/// A queue that exactly fits its callers gets this much of a place more. The search overshoots their number by a
/// fraction, which would otherwise count as rejections.
const LEAST_SPARE: f64 = 0.5;

/// Everything about a queue but its pressure.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    pub workers: f64,
    /// Waiting places. An unbounded queue has so many that nobody would wait for the last.
    pub places: f64,
    pub bounded: bool,
    pub lifo: bool,
    /// How many can wait before the callers themselves run out.
    pub population: f64,
    /// The variance that closed-loop users allow the queue's length.
    pub population_variance: f64,
    /// The mean time for which an attempt holds a worker, and its squared coefficient of variation.
    pub hold: f64,
    pub hold_variation: f64,
    /// The squared coefficient of variation of the time between arrivals.
    pub arrival_variation: f64,
    pub batches: Batches,
    /// What they add to that variation at the pressure in hand.
    pub batch_variation: f64,
    /// Worker time lost for each arrival that finds the queue full, its instant retries included.
    pub reject_cost: f64,
    /// The longest that any caller waits.
    pub longest_patience: f64,
    pub impatience: Option<Impatience<'a>>,
}

/// What an arrival finds. `rejected`, `stranded`, `expired`, `immediate` and the shares of `waits` sum to 1.
#[derive(Clone, Debug, Default)]
pub struct Waiting {
    pub rejected: f64,
    /// Accepted, but never reached by a worker.
    pub stranded: f64,
    /// Dropped for having waited as long as is allowed.
    pub expired: f64,
    pub immediate: f64,
    /// The time until a worker takes the attempt, if it is still there.
    pub waits: SmallVec<[Component; 2]>,
    /// The share of the workers' time that is used.
    pub busy: f64,
    pub growing: bool,
    /// The mean time between departures while all workers are busy.
    gap: f64,
    /// The offered utilisation, as far as the chance of a full queue goes.
    load: f64,
    places: f64,
    /// The rate, per departure, at which the length of the queue is forgotten. `None` if waits do not follow it.
    relaxation_rate: Option<f64>,
}

/// A pressure spelled out for the queue disciplines.
#[derive(Clone, Copy, Debug)]
struct Pressure {
    log_load: f64,
    /// The longest that the queue can be.
    reach: f64,
    /// Whether the callers run out first. An arrival that would pass `reach` is then held back, not rejected.
    held: bool,
    /// With callers held, how far past filling the queue the pressure is.
    overflow: f64,
}

impl Setting<'_> {
    fn has_room_for_all_callers(&self) -> bool {
        self.population <= self.places
    }

    /// The length at which the queue begins to reject.
    fn full_length(&self) -> f64 {
        if self.has_room_for_all_callers() { self.places.max(self.population + LEAST_SPARE) } else { self.places }
    }

    /// The pressure at which the queue is just full.
    pub fn full_pressure(&self) -> f64 {
        if self.has_room_for_all_callers() {
            ALL_CALLERS_INSIDE + ((self.full_length() + 1.0) / (self.population + 1.0)).ln() / ABANDONED_GROWTH
        } else {
            0.0
        }
    }

    pub fn waiting(mut self, log_load: f64) -> Waiting {
        let held = self.has_room_for_all_callers();
        let spilled =
            (self.population + 1.0) * (ABANDONED_GROWTH * (log_load - ALL_CALLERS_INSIDE).max(0.0)).exp() - 1.0;
        let overflow = if held { (log_load - self.full_pressure()).max(0.0) } else { 0.0 };
        let pressure = Pressure { log_load, reach: spilled.min(self.full_length()), held, overflow };
        let gap = self.hold / self.workers;
        self.batch_variation = self.batches.effective(gap / self.relaxation_rate(pressure));
        let mut waiting = self.discipline(pressure, gap);
        if self.reject_cost > 0.0 && self.bounded {
            // Rejections are paid for first, and the queue drains on what is left.
            let left = (1.0 + self.reject_cost / self.hold * waiting.rejected * waiting.load).recip();
            waiting = self.discipline(pressure, gap / left);
            waiting.busy = waiting.busy * left + (1.0 - left);
        }
        if !self.lifo {
            waiting.relaxation_rate = Some(self.relaxation_rate(pressure));
        }
        let max_wait = self.impatience.map_or(f64::INFINITY, |impatience| impatience.max_wait);
        if max_wait.is_finite() {
            for wait in &mut waiting.waits {
                let (in_time, late) = wait.split(max_wait);
                *wait = in_time;
                waiting.expired += late.share;
            }
        }
        if !self.bounded {
            // Turning attempts away at the stand-in limit is how a queue that grows for ever shows.
            let reaped =
                self.impatience.is_some_and(|impatience| impatience.cancels) && self.longest_patience.is_finite();
            waiting.growing = waiting.rejected * self.places > 0.1 && !reaped && max_wait.is_infinite();
            waiting.stranded += std::mem::take(&mut waiting.rejected);
        }
        waiting
    }

    /// The rate, per departure, at which the queue forgets its length: by its drift, or by wandering from end to end.
    fn relaxation_rate(&self, pressure: Pressure) -> f64 {
        let pull = (pressure.load() - 1.0).powi(2) / (2.0 * (1.0 + pressure.load())) * self.smoothness();
        pull + (PI / (pressure.reach + 1.0)).powi(2) / self.smoothness()
    }

    fn discipline(&self, pressure: Pressure, gap: f64) -> Waiting {
        match self.impatience {
            _ if self.lifo => lifo::waiting(self, pressure, gap),
            Some(impatience) => impatient::waiting(self, impatience, pressure, gap),
            None => fifo::waiting(self, pressure, gap),
        }
    }

    /// How much less the queue fluctuates than under Poisson arrivals and exponential work (Allen and Cunneen).
    fn smoothness(&self) -> f64 {
        2.0 / (self.arrival_variation + self.batch_variation + self.hold_variation).max(2e-3)
    }

    /// Hayward's approximation: smooth arrivals find a free worker as often as random ones do in a larger pool.
    fn equivalent_workers(&self) -> f64 {
        let peakedness = 1.0 + (self.arrival_variation - 1.0) / (1.0 + self.hold_variation);
        (self.workers / peakedness.max(1e-3)).round()
    }

    /// The chances that do not depend on the order of service. The waiting share is returned beside them.
    fn occupancy(&self, pressure: Pressure, gap: f64) -> (Waiting, f64) {
        let found = Occupancy::new(self.equivalent_workers(), pressure.reach * self.smoothness(), pressure.log_load);
        let admitted = found.free + found.waits;
        let busy = (pressure.log_load.exp() * admitted).min(1.0);
        let (rejected, weight) = if pressure.held {
            (-(-pressure.overflow).exp_m1(), (-pressure.overflow).exp() / admitted)
        } else {
            (found.full, 1.0)
        };
        let load = pressure.load();
        let places = self.places;
        let waiting =
            Waiting { rejected, immediate: found.free * weight, busy, gap, load, places, ..Waiting::default() };
        (waiting, found.waits * weight)
    }

    /// Cumulants of the number ahead of an attempt that waits.
    fn ahead(&self, pressure: Pressure) -> [f64; 3] {
        // This ratio between neighbouring lengths gives the Pollaczek-Khinchine mean for one worker.
        let slope = (self.smoothness() * pressure.log_load.abs().exp_m1()).ln_1p().copysign(pressure.log_load);
        let [mean, variance, third] = queue_position(slope, pressure.reach);
        let narrowing = (1.0 + variance / self.population_variance).recip();
        [mean, variance * narrowing, third * narrowing.powi(3)]
    }
}

impl Pressure {
    fn load(&self) -> f64 {
        if self.held { (self.log_load.min(0.0) + self.overflow).exp() } else { self.log_load.exp() }
    }
}

impl Waiting {
    /// A queue in which nobody ever waits.
    pub fn none() -> Self {
        Self { immediate: 1.0, ..Self::default() }
    }

    /// Every wait, that of zero included.
    pub fn all_waits(&self) -> impl Iterator<Item = Component> {
        std::iter::once(Component::at(self.immediate, 0.0)).chain(self.waits.iter().copied()).filter(Component::matters)
    }

    pub fn mean_wait(&self) -> f64 {
        self.all_waits().fold(Component::EMPTY, Component::merged).mean
    }

    /// How long a full queue stays so: until a worker comes free, roughly.
    pub fn persistence_when_full(&self) -> Persistence {
        Persistence { share: 1.0, half_life: self.gap }
    }

    /// How much of a long wait carries over to an attempt sent `lag` later: the chance that a random walk with this
    /// queue's drift is still on the same side of a level.
    pub fn still_long(&self, lag: f64) -> f64 {
        self.relaxation_rate.map_or(0.0, |rate| libm::erfc((rate * lag.max(0.0) / self.gap).sqrt()))
    }

    /// How much of a rejection carries over to a retry after `pause`: 1 with no pause, falling to 0.
    pub fn still_full(&self, pause: f64) -> f64 {
        if pause <= 0.0 || self.gap <= 0.0 {
            return if pause <= 0.0 { 1.0 } else { 0.0 };
        }
        // A random walk returns to its start as 1/√steps, until drift or the far end takes it away.
        let departures = pause / self.gap;
        let root = self.load.sqrt();
        let relaxation_rate = (root - 1.0).powi(2) + root * (PI / (self.places + 2.0)).powi(2);
        (-relaxation_rate * departures).exp() / (1.0 + (2.0 + self.load) * departures).sqrt()
    }
}
