//! Whether a threshold has fallen by more than the tolerance.
//!
//! Two searches in the simulator differ by chance, and by more if only one of them met a rare collapse. So whichever
//! model looks better is put through the ordeal that set the other's threshold, with the same seeds and many runs. If it
//! fails that, both thresholds are measured again with that one ordeal.

use super::side::{FAR, Limit, Pair, Side};
use crate::{
    engines::survey::Interval,
    verdict::check::{Ordeal, Shown},
};

/// Thresholds under this share of the load are all alike: next to all of it has to be shed.
const LEAST: f64 = 0.05;
/// One rare collapse can put a threshold at this share of where another search puts it.
const BY_BAD_LUCK: f64 = 0.6;
/// So the earlier model is then tried at these factors on the load too, each of which takes its runs another way.
const REPEATS: [f64; 3] = [0.99, 1.01, 1.02];
/// A recovery is far slower if it takes this many times as long, and more seconds than two of Kubernetes' longest back-offs.
const FAR_SLOWER: f64 = 3.0;
const LONG_RECOVERY: f64 = 600.0;

#[allow(clippy::large_enum_variant, reason = "it is only returned, and never kept")]
pub(super) enum Fall {
    Fell { was: Limit, is: Limit },
    Held,
    Undecided(Why),
}

#[derive(Clone, Copy)]
pub(super) enum Why {
    OutOfEffort,
    /// It has fallen, but the earlier model too fails now and then within the tolerance of it.
    MayBeChance,
    /// It has fallen to about where a fall begins to count.
    NearlyFar,
    /// It is a tip load, and has come down to about the load itself.
    NearTheLoad,
}

/// One threshold in both models.
pub(super) struct Contest<'a> {
    pair: &'a Pair,
    was: Limit,
    is: Limit,
    /// The share of it that has to be left.
    kept: f64,
    growth: f64,
}

impl<'a> Contest<'a> {
    pub fn new(pair: &'a Pair, was: Limit, is: Limit, tolerance: f64) -> Self {
        Self { pair, kept: (1.0 - tolerance).max(0.0), growth: pair.growth(&is.service), was, is }
    }

    /// The scale up to which the earlier model must have held, for a threshold at `scale` to be a fall.
    fn bar(&self, scale: f64) -> f64 {
        scale.max(LEAST) * self.growth / self.kept
    }

    fn is_far(&self) -> bool {
        let scale = self.is.scale;
        scale.low >= FAR || scale.high.is_none() && !scale.is_cut_short || self.bar(scale.estimate).is_infinite()
    }

    fn fell(&self) -> Fall {
        if self.is.scale.contains(FAR) {
            return Fall::Undecided(Why::NearlyFar);
        }
        Fall::Fell { was: self.was.clone(), is: self.is.clone() }
    }

    /// With no more trials: a fall only where the intervals leave no doubt. The solver errs alike for both models.
    pub fn at_a_glance(&self) -> Fall {
        let has_fallen = !self.is_far() && self.was.scale.estimate > self.bar(self.is.scale.estimate);
        let are_apart = self.is.scale.high.is_some_and(|high| high * self.growth < self.was.scale.low);
        if has_fallen && (are_apart || self.pair.is_solved()) { self.fell() } else { Fall::Held }
    }

    pub fn decide(&self) -> Fall {
        match self.by_the_tolerance() {
            Fall::Held if self.may_have_crossed_the_load() => Fall::Undecided(Why::NearTheLoad),
            other => other,
        }
    }

    /// The verdict rests on a few normal days, of which a rare one could go the other way.
    fn may_have_crossed_the_load(&self) -> bool {
        let is_a_tip = self.is.ordeal == Ordeal::NormalDay && !self.pair.is_solved();
        let estimate = self.is.scale.estimate;
        is_a_tip && self.is.scale.low < 1.0 && estimate >= 1.0 && estimate < self.was.scale.estimate
    }

    fn by_the_tolerance(&self) -> Fall {
        let bar = self.bar(self.is.scale.estimate);
        let may_have_fallen = self.was.scale.estimate > bar || self.was.scale.is_lower_bound();
        if self.is_far() {
            Fall::Held
        } else if self.is.scale.is_cut_short && may_have_fallen {
            self.or_undecided()
        } else if self.pair.is_solved() {
            self.at_a_glance()
        } else if may_have_fallen {
            self.challenge_the_old(bar)
        } else {
            self.challenge_the_new()
        }
    }

    fn or_undecided(&self) -> Fall {
        match self.at_a_glance() {
            Fall::Held => Fall::Undecided(Why::OutOfEffort),
            other => other,
        }
    }

    fn challenge_the_old(&self, bar: f64) -> Fall {
        let ordeal = self.is.ordeal.scaled(self.growth);
        match self.try_the_old(&ordeal, bar) {
            Shown::Holds if self.was.scale.estimate < bar => {
                Self { was: self.was.at(Interval::at_least(bar)), is: self.is.clone(), ..*self }.fell()
            }
            Shown::Holds => self.fell(),
            Shown::Undecided => self.or_undecided(),
            Shown::Fails => {
                let failed = self.is.scale.high.unwrap_or(self.is.scale.estimate);
                let (was, is) = rayon::join(
                    || ordeal.threshold(&self.pair.old.model, bar, LEAST),
                    || self.is.ordeal.threshold(&self.pair.new.model, failed, LEAST),
                );
                match self.measured_again(was, is, &ordeal) {
                    Fall::Held if self.was.scale.estimate > bar && self.recovers_far_slower() => self.fell(),
                    other => other,
                }
            }
        }
    }

    /// Where a backlog takes hours to drain, one ordeal leaves both models down for as long as anyone watches. The time
    /// that a bad minute takes then tells them apart.
    fn recovers_far_slower(&self) -> bool {
        let time = |side: &Side| side.found.trials.bad_minute.as_ref().map(|&(_, time)| time);
        let times = time(&self.pair.old).zip(time(&self.pair.new));
        self.is.ordeal != Ordeal::NormalDay
            && times.is_some_and(|(was, is)| is > FAR_SLOWER * was && is > LONG_RECOVERY)
    }

    /// Whether the earlier model comes through an ordeal at the load `bar`.
    fn try_the_old(&self, ordeal: &Ordeal, bar: f64) -> Shown {
        let may_be_bad_luck = self.is.scale.estimate * self.growth > BY_BAD_LUCK * self.was.scale.estimate;
        let factors = [1.0].iter().chain(REPEATS.iter().filter(|_| may_be_bad_luck));
        let mut outcomes = factors.map(|&factor| ordeal.scaled(factor).outcome(&self.pair.old.model, factor * bar));
        outcomes.find(|&outcome| outcome != Shown::Holds).unwrap_or(Shown::Holds)
    }

    fn challenge_the_new(&self) -> Fall {
        let needed = self.kept * self.was.scale.estimate / self.growth;
        let ordeal = self.was.ordeal.scaled(self.growth.recip());
        // Its own search has passed it at that load, so only a failure is news.
        if needed <= LEAST || ordeal.outcome(&self.pair.new.model, needed) != Shown::Fails {
            return Fall::Held;
        }
        let failed = self.was.scale.high.unwrap_or(self.was.scale.estimate);
        let (was, is) = rayon::join(
            || self.was.ordeal.threshold(&self.pair.old.model, failed, LEAST),
            || ordeal.threshold(&self.pair.new.model, needed, LEAST),
        );
        self.measured_again(was, is, &self.was.ordeal)
    }

    /// `ordeal` is what both were measured with, at the earlier model's load.
    fn measured_again(&self, was: Interval, is: Interval, ordeal: &Ordeal) -> Fall {
        let again = Self { was: self.was.at(was), is: self.is.at(is), ..*self };
        let has_fallen = was.estimate > self.bar(is.estimate);
        if was.is_cut_short || is.is_cut_short && has_fallen {
            again.or_undecided()
        } else if has_fallen && again.try_the_old(ordeal, self.bar(is.estimate)) == Shown::Fails {
            Fall::Undecided(Why::MayBeChance)
        } else if has_fallen {
            again.fell()
        } else {
            Fall::Held
        }
    }
}
