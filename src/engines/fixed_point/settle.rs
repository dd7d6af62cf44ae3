//! Lets the queues fill and drain until they rest.
//!
//! Each pressure moves the way that its queue would, so only attracting states are reached. Steps are limited where
//! waits are long, so that a narrow basin is not jumped, and are sized by the secant rule, so that rest comes quickly.

use super::{
    network::Network,
    state::{IDLE, State},
};

/// The longest step on the axis once waits matter: the queue's length changes by a factor of two.
const LONGEST_STEP: f64 = 0.7;

/// A coordinate for pressure in which equal steps multiply the queue's length, or the overload, equally.
/// In pressure itself a long queue goes from empty to full within a hair of zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    places: f64,
    /// Below this, waits are so short against every limit that nothing can hinge on them.
    calm: f64,
}

impl Axis {
    pub fn new(network: &Network<'_>, state: &State, service: usize) -> Self {
        let places = network.places[service] + 1.0;
        let gap = state.services[service].hold / network.plans[service].workers;
        let plan = &network.plans[service];
        let room = places.min(plan.horizon / gap).min(if plan.users > 0.0 { plan.think / gap } else { f64::INFINITY });
        let mut axis = Self { places, calm: 0.0 };
        axis.calm = axis.position(-(20.0 / room).min(2.0));
        axis
    }

    pub fn position(&self, pressure: f64) -> f64 {
        (pressure.abs() * self.places).ln_1p().copysign(pressure)
    }

    pub fn pressure(&self, position: f64) -> f64 {
        (position.abs().exp_m1() / self.places).copysign(position)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Settling<'a> {
    /// The services that may move, callers first.
    pub scope: &'a [usize],
    /// Services that are held where they are.
    pub pinned: &'a [usize],
    pub tolerance: f64,
    pub most_rounds: usize,
}

struct Stepper {
    service: usize,
    axis: Axis,
    last_step: f64,
    last_drift: f64,
    /// The longest next step. It shrinks when the drift changes sign, and grows back while it does not.
    trust: f64,
    /// Steps in a row in one direction.
    streak: u32,
}

impl Stepper {
    /// Moves the pressure, and returns an estimate of how far from rest it was.
    fn advance(&mut self, state: &mut State, caution: f64) -> f64 {
        let this = &mut state.services[self.service];
        let drift = this.drift;
        let highest = this.highest_pressure();
        let here = self.axis.position(this.pressure);
        // Exact for a plain queue whose arrivals do not react.
        let plain = (self.axis.position((this.pressure + drift).clamp(IDLE, highest)) - here).abs();
        let change = drift - self.last_drift;
        let secant =
            if change * self.last_step < 0.0 { (drift * self.last_step / change).abs() } else { f64::INFINITY };
        let wanted = if drift * self.last_drift < 0.0 {
            self.trust = self.trust.min(self.last_step.abs()) * 0.6;
            self.streak = 0;
            secant.min(plain.max(self.last_step.abs() / 4.0))
        } else {
            self.streak += 1;
            // A rest that another queue has since moved away must not keep this one creeping.
            let least = if self.streak > 3 { (0.1 * drift.abs()).clamp(1e-12, 0.1) } else { 1e-12 };
            self.trust = (self.trust * (1.0 + caution)).clamp(least, 1e3);
            secant.min(plain.max(2.0 * self.last_step.abs()))
        };
        let lowest = self.axis.position(IDLE);
        let top = self.axis.position(highest);
        let longest = LONGEST_STEP * (2.0 * caution).min(1.0);
        let there = if drift > 0.0 {
            (here + wanted.min(self.trust)).min(here.max(self.axis.calm) + longest)
        } else {
            // On the way down, only rejections can make the demand rise as the pressure falls.
            here - wanted.min(self.trust).min(if here > -3.0 { longest } else { plain.max(longest) })
        };
        let there = there.clamp(lowest, top);
        this.pressure = self.axis.pressure(there);
        self.last_step = there - here;
        self.last_drift = drift;
        let at_an_end = there == here && (there == lowest || there == top);
        if at_an_end { 0.0 } else { plain.min(wanted.max(drift.abs())) }
    }
}

impl Network<'_> {
    /// Moves `state` to the rest that it drifts to. Returns false if it has not come to rest.
    pub(super) fn settle(&self, state: &mut State, settling: Settling<'_>) -> bool {
        let Settling { scope, pinned, tolerance, most_rounds } = settling;
        for &service in pinned {
            state.services[service].pinned = true;
        }
        self.evaluate(state, scope);
        let stepper = |&service: &usize| Stepper {
            service,
            axis: Axis::new(self, state, service),
            last_step: 0.0,
            last_drift: 0.0,
            trust: 1e3,
            streak: 0,
        };
        let mut steppers: Vec<Stepper> =
            scope.iter().filter(|&&service| !state.services[service].pinned).map(stepper).collect();
        let mut quiet_rounds = 0;
        for round in 0..most_rounds {
            // Queues that chase one another come to rest only with smaller steps.
            let caution = if round < 80 { 0.6 } else { 0.15 };
            let residual = steppers.iter_mut().map(|stepper| stepper.advance(state, caution)).fold(0.0, f64::max);
            self.evaluate(state, scope);
            let residual = scope.iter().map(|&service| state.services[service].residual).fold(residual, f64::max);
            quiet_rounds = if residual < tolerance { quiet_rounds + 1 } else { 0 };
            if quiet_rounds == 2 {
                break;
            }
        }
        for &service in pinned {
            state.services[service].pinned = false;
        }
        quiet_rounds == 2
    }
}
