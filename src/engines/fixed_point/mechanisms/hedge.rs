//! Copies of a call that are sent while the first is still out.

use crate::{
    engines::fixed_point::{component::Component, ends::Ends, outcome::Outcome, times::Times},
    model::Hedge,
};

/// A hedged call, from how one copy alone goes.
pub struct Hedged<'a> {
    pub hedge: Hedge,
    pub alone: &'a Outcome,
    pub deadline: f64,
    /// The chance that a copy meets the same long wait as the slow one before it, and so is no help.
    pub waits_again: f64,
}

impl Hedged<'_> {
    /// `allowed` is the chance that the budget allows a further copy.
    pub fn outcome(&self, allowed: f64) -> Outcome {
        let alone = self.alone;
        let delay = self.hedge.after.as_secs();
        let (quick_successes, slow_successes) = split(&alone.ends.succeeded, delay);
        let (quick_failures, slow_failures) = split(&alone.ends.failed, delay);
        let slow = Ends { succeeded: slow_successes, failed: slow_failures };
        let slow_share = slow.succeeded.share() + slow.failed.share();
        let follows_failure = self.share_followed() * quick_failures.share();

        let mut ends = alone.ends.clone();
        let mut outcome = alone.clone();
        outcome.wanted.clear();
        let mut sent = 1.0;
        let mut copies = 1.0;
        // Each round puts one more copy in front of those that it has so far.
        for further in 1..self.hedge.attempts.get() {
            let is_in_time = further as f64 * delay < self.deadline;
            let helps = allowed * (1.0 - self.waits_again) * f64::from(is_in_time);
            let starts_late = alone.ends.failed.blank().with([Component::at(1.0, delay)]);
            let raced = slow.either(&ends.after(&starts_late)).times(helps).plus(&slow.times(1.0 - helps));
            let replaces = allowed * self.share_followed() * (1.0 - alone.persistence.share);
            let quick = Ends { succeeded: quick_successes.clone(), failed: quick_failures.times(1.0 - replaces) };
            ends = quick.plus(&ends.after(&quick_failures.times(replaces))).plus(&raced);

            let slow_again = if further == 1 { slow_share } else { slow_share + self.waits_again * (1.0 - slow_share) };
            sent *= (follows_failure + slow_again * f64::from(is_in_time)).min(1.0);
            outcome.wanted.push(sent);
            sent *= allowed;
            copies += sent;
            outcome.earlier += sent * further as f64;
        }
        outcome.ends = ends.within(self.deadline);
        outcome.fresh *= copies;
        outcome.blocked *= copies;
        for patience in &mut outcome.patience {
            patience.share *= copies;
        }
        let still_failing = outcome.ends.failed.share() / alone.ends.failed.share().max(f64::MIN_POSITIVE);
        outcome.refusals *= still_failing.min(1.0);
        outcome
    }

    /// The share of the failures after which the next copy is sent.
    fn share_followed(&self) -> f64 {
        let failing = self.alone.ends.failed.share().max(f64::MIN_POSITIVE);
        let rejections = self.alone.refusals / failing;
        let errors = (1.0 - rejections - self.alone.finals / failing).max(0.0);
        rejections * f64::from(self.hedge.after_rejection) + errors * f64::from(self.hedge.after_error)
    }
}

/// Those that take at most `limit`, and the rest.
fn split(times: &Times, limit: f64) -> (Times, Times) {
    let mut quick = times.blank();
    let mut slow = times.blank();
    for time in times.components() {
        let (under, over) = time.split_above(0.0, limit);
        quick.add(under);
        slow.add(over);
    }
    (quick, slow)
}
