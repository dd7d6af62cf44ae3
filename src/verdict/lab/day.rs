//! Whether a system is healthy with no trigger at all.

use super::{Drain, Ending, Testbed, trial::Question};
use crate::engines::sim::{Engine, Script};

/// The attempts in a normal day. A queue that grows by a hundredth of them is then beyond chance.
const DAY: f64 = 100_000.0;
/// The busiest service may be a small one, and it takes this many of its attempts to see a tenth too many.
const AT_THE_BUSIEST: f64 = 1500.0;
/// A breaker that opens by chance may refuse too much in the long run. Seeing that takes this many times as long.
const FOR_RARE_TRIPS: f64 = 10.0;
/// A day is never more cycles than this, however few its attempts.
const MOST_CYCLES: f64 = 200.0;

impl<'a> Testbed<'a> {
    /// Watches an undisturbed system, and gives it as it is in the end.
    pub fn day(&mut self, seed: u64) -> (Ending, Engine<'a>) {
        let mut engine = self.at_rest(seed);
        (self.watch_day(&mut engine), engine)
    }

    pub fn watch_day(&mut self, engine: &mut Engine<'a>) -> Ending {
        let length = self.day_length();
        match self.watch_undisturbed(engine, Question::StaysHealthy(length)) {
            Ending::Recovered(_) if self.may_trip(engine) && (self.scale == 1.0 || self.pace.cost() < DAY) => {
                self.watch_undisturbed(engine, Question::StaysHealthy(FOR_RARE_TRIPS * length))
            }
            ending => ending,
        }
    }

    /// Watches a system that starts with too few instances, until its autoscalers have made up for that.
    pub fn settle(&mut self, engine: &mut Engine<'a>) -> Ending {
        let autoscalers = self.model.parts().services.values().filter_map(|spec| spec.autoscale);
        let two_rounds = 2.0 * autoscalers.map(|autoscale| autoscale.round()).fold(0.0, f64::max);
        self.watch_undisturbed(engine, Question::ComesBack(two_rounds, Drain::Followed))
    }

    fn watch_undisturbed(&mut self, engine: &mut Engine<'a>, question: Question) -> Ending {
        self.watch(engine, &mut Script::endless(self.model, &[]), question).ending
    }

    /// In seconds.
    pub(super) fn day_length(&self) -> f64 {
        let services = || (0..self.idle.services.len()).filter(|&service| self.rate(service) > 0.0);
        let busiest = services().max_by(|&a, &b| self.used(a).total_cmp(&self.used(b)));
        let for_the_busiest = busiest.map_or(0.0, |service| AT_THE_BUSIEST / self.rate(service));
        let for_enough_attempts = (DAY / self.pace.attempts).max(for_the_busiest).min(MOST_CYCLES * self.pace.cycle);
        // An autoscaler that has added instances can swing, between sending them away and asking for them again. That
        // takes long to see, and is looked for where it decides the verdict.
        let is_the_load = self.scale == 1.0;
        let swings =
            services().filter(|&service| is_the_load && self.added_instances(service) > 0).filter_map(|service| {
                let autoscale = self.model.service(service).autoscale?;
                Some(2.0 * (autoscale.cool_down.as_secs() + autoscale.round()))
            });
        let least = if is_the_load { self.pace.cycle } else { self.pace.settling };
        swings.fold(for_enough_attempts.max(least), f64::max)
    }

    /// Whether a breaker or a load shedder has acted, or has seen failures that it might act on.
    fn may_trip(&self, engine: &Engine<'_>) -> bool {
        engine.served().enumerate().any(|(service, seen)| {
            let is_guarded = self.model.calls_to(service).any(|call| call.breaker.is_some());
            let failed = seen.errored() + seen.wasted() + seen.rejected() + seen.dropped() + seen.cancelled();
            // No usual breaker opens by chance on fewer than one failure in a hundred.
            seen.trips() > 0 || (is_guarded && 100 * failed > seen.attempts())
        })
    }
}
