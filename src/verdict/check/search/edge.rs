//! The load at which something stops being so, in as few trials as can be, and the interval that they leave.

use crate::{
    engines::survey::Interval,
    model::{Model, Requirement},
};

/// The ratio between a load that passed and one that did not at which the search stops.
pub(super) const CLOSE: f64 = 1.05;
/// One trial near a threshold can go either way, so an interval reaches this factor beyond the loads that were tried.
pub(super) const BY_CHANCE: f64 = 1.075;
/// Strides grow until the edge is passed, but to no more than this factor.
const LONGEST_STRIDE: f64 = 3.0;
/// Two loads that are a stride apart may seem this factor further apart than that.
const ROUNDING: f64 = 1.001;

/// Above this many times the load, it is enough to know that the exit load is there somewhere.
const FAR: f64 = 2.0;

/// The highest scale at which worst states are tried: enough for an interval that starts far off, or at what is required.
pub(super) fn far(model: &Model) -> f64 {
    let required = model.requirements().iter().filter_map(|requirement| match requirement {
        Requirement::ExitLoadAtLeast(share) => Some(share.get()),
        _ => None,
    });
    BY_CHANCE * required.fold(FAR, f64::max)
}

/// What a trial at one load shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shown {
    Holds,
    Fails,
    Undecided,
}

/// What trials have shown so far, as factors on the load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::verdict::check) struct Edge {
    /// The highest that passed, or zero.
    pub passed: f64,
    /// The lowest that did not pass, and the lowest that failed. Either may be infinite.
    pub unproven: f64,
    pub failed: f64,
}

impl Edge {
    pub fn between(passed: f64, failed: f64) -> Self {
        Self { passed, unproven: failed, failed }
    }

    pub fn note(&mut self, scale: f64, shown: Shown) {
        match shown {
            Shown::Holds => {
                self.passed = scale;
                self.unproven = self.unproven.max(scale);
            }
            Shown::Undecided => self.unproven = scale,
            Shown::Fails => *self = Self::between(self.passed, scale),
        }
    }

    /// The scale that had held does not after all, so that only `floor` is known to.
    pub fn reopen(&mut self, floor: f64, shown: Shown) {
        let scale = std::mem::replace(&mut self.passed, floor);
        self.note(scale, shown);
    }

    /// Starts at `guess`, and takes ever longer strides until the edge is passed. It gives up outside `[least, most]`.
    pub fn narrow(&mut self, guess: f64, [least, most]: [f64; 2], mut trial: impl FnMut(f64) -> Shown) {
        let mut scale = guess.max(self.passed * CLOSE).min(self.unproven / CLOSE);
        let mut stride = CLOSE;
        while self.unproven > ROUNDING * self.resolution() * self.passed && self.passed < most && self.unproven > least
        {
            let is_inside = scale > CLOSE.sqrt() * self.passed && scale < self.unproven / CLOSE.sqrt();
            scale = if is_inside { scale.clamp(least, most) } else { (self.passed * self.unproven).sqrt() };
            let shown = trial(scale);
            self.note(scale, shown);
            scale = if shown == Shown::Holds { scale * stride } else { scale / stride };
            stride = (stride * stride).min(LONGEST_STRIDE);
        }
    }

    /// A trial that runs out of effort is costly, so what lies just under one is not looked into closely.
    fn resolution(self) -> f64 {
        if self.unproven < self.failed { CLOSE * CLOSE * CLOSE } else { CLOSE }
    }

    pub fn interval(self) -> Interval {
        // The load right at a threshold is often undecided, since nothing drifts there.
        let is_cut_short = self.unproven < self.failed && self.failed > CLOSE * CLOSE * CLOSE * self.passed;
        let high = Some(self.failed * BY_CHANCE).filter(|high| high.is_finite());
        let low = self.passed / BY_CHANCE;
        let estimate = if is_cut_short || high.is_none() { self.passed } else { (self.passed * self.unproven).sqrt() };
        Interval { low, estimate, high, is_cut_short }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(guess: f64, shown: impl Fn(f64) -> Shown) -> (Interval, usize) {
        let mut edge = Edge::between(0.0, 1.0);
        let mut trials = 0;
        edge.narrow(guess, [0.001, 1.0], |scale| {
            trials += 1;
            shown(scale)
        });
        (edge.interval(), trials)
    }

    #[test]
    fn a_good_guess_takes_two_trials_and_a_bad_one_still_ends_at_the_edge() {
        for (guess, most_trials) in [(0.41, 2), (0.02, 13), (0.99, 10)] {
            let (interval, trials) = found(guess, |scale| if scale < 0.4 { Shown::Holds } else { Shown::Fails });
            assert!(
                interval.contains(0.4) && !interval.is_lower_bound() && trials <= most_trials,
                "{interval:?} in {trials}"
            );
            assert!(interval.high.is_some_and(|high| high / interval.low <= 1.1 / 0.9), "{interval:?}");
        }
    }

    #[test]
    fn an_undecided_trial_never_raises_the_estimate() {
        let shown = |scale| match scale {
            ..0.2 => Shown::Holds,
            ..0.6 => Shown::Undecided,
            _ => Shown::Fails,
        };
        let (interval, _) = found(0.5, shown);
        assert!(interval.estimate < 0.2 && interval.contains(0.59) && interval.is_cut_short, "{interval:?}");
    }

    #[test]
    fn what_fails_at_every_load_has_a_threshold_of_zero() {
        let (interval, _) = found(0.5, |_| Shown::Fails);
        assert_eq!((interval.low, interval.estimate, interval.is_lower_bound()), (0.0, 0.0, false));
    }
}
