//! Whether a system is healthy with no trigger at all.

use super::{
    Drain, Ending, Testbed,
    trial::{Question, Trial},
};
use crate::engines::sim::{Engine, Script};

/// The attempts in a normal day. A queue that grows by a hundredth of them is then beyond chance.
const DAY: f64 = 100_000.0;
/// The busiest service may be a small one, and it takes this many of its attempts to see a tenth too many.
const AT_THE_BUSIEST: f64 = 1500.0;
/// A breaker that opens by chance may refuse too much in the long run. Seeing that takes this many times as long.
const FOR_RARE_TRIPS: f64 = 10.0;
/// The swings that are watched of an autoscaler that had to end an outage on a normal day. Each may or may not bring another.
const RESCUES: f64 = 20.0;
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
        let day = self.watch_undisturbed(engine, Question::StaysHealthy(length));
        let Ending::Recovered(_) = day.ending else { return day.ending };
        let may_trip = self.may_trip(engine) && (self.scale == 1.0 || self.pace.cost() < DAY);
        let for_trips = if may_trip { FOR_RARE_TRIPS * length } else { 0.0 };
        // A fleet that has grown its way out of trouble will shrink back into it. Only many such swings show how much fails.
        let was_rescued = |service: usize| day.had_trouble && self.scale == 1.0 && self.has_resized(engine, service);
        let rescued = (0..self.idle.services.len()).filter(|&service| was_rescued(service));
        let longer = rescued.map(|service| RESCUES * self.swing(service)).fold(for_trips, f64::max);
        if longer > 0.0 { self.watch_undisturbed(engine, Question::StaysHealthy(longer)).ending } else { day.ending }
    }

    /// Watches a system that starts with too few instances, until its autoscalers have made up for that.
    pub fn settle(&mut self, engine: &mut Engine<'a>) -> Ending {
        let autoscalers = self.model.parts().services.values().filter_map(|spec| spec.autoscale);
        let two_rounds = 2.0 * autoscalers.map(|autoscale| autoscale.round()).fold(0.0, f64::max);
        self.watch_undisturbed(engine, Question::ComesBack(two_rounds, Drain::Followed)).ending
    }

    fn watch_undisturbed(&mut self, engine: &mut Engine<'a>, question: Question) -> Trial {
        self.watch(engine, &mut Script::endless(self.model, &[]), question)
    }

    /// The seconds in which a service's autoscaler sends instances away and has them back. Zero if it has none.
    fn swing(&self, service: usize) -> f64 {
        self.model.service(service).autoscale.map_or(0.0, |autoscale| autoscale.cool_down.as_secs() + autoscale.round())
    }

    /// Whether a service has more instances than the load alone asks for, or has had.
    fn has_resized(&self, engine: &Engine<'_>, service: usize) -> bool {
        let has_grown =
            engine.served().nth(service).is_some_and(|seen| seen.serving() > self.instances_at_rest(service));
        has_grown || engine.is_shrinking(service)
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
        let grown = services().filter(|&service| is_the_load && self.added_instances(service) > 0);
        let swings = grown.map(|service| 2.0 * self.swing(service));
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
