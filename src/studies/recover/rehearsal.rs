//! Rehearses an action on a collapsed system in the simulator.

use std::sync::Arc;

use super::{
    Plan, Step,
    steps::{FOR_EVER, ramp, readable},
};
use crate::{
    Factor, Probability, Seconds,
    engines::sim::{Engine, Limit, MOST_HELD, Simulation, clock::seconds},
    model::{Event, Scenario},
    verdict::{
        check::{Played, Replay},
        lab::{Drain, Ending, Testbed},
    },
};

/// With at most one failure in this many runs, a plan works 95 times in 100, with 95% confidence.
pub(super) const MOST_RUNS: u64 = 100;

/// What to do, apart from for how long.
pub(super) enum Measure {
    Shed(f64),
    RetriesOff,
    Purge,
    Restart(usize),
    PurgeAndShed(f64),
    /// A service, the workers or in a fleet the instances to add, and the seconds until they come.
    AddCapacity(usize, u64, f64),
}

/// A system that is down. Events are for the whole model, and are resized for the one that is simulated.
#[derive(Clone)]
pub(super) struct Rehearsal<'a> {
    testbed: Testbed<'a>,
    replay: &'a Replay<'a>,
    cause: Vec<Event>,
    collapsed: Arc<Engine<'a>>,
    /// The share of the load that can be carried in the end: all of it, unless the system is overloaded.
    ceiling: f64,
    /// The factor on the load in the spike that follows a plan.
    pub spike: f64,
}

fn time(seconds: f64) -> Seconds {
    Seconds::computed((seconds * 1e9).round() / 1e9)
}

impl<'a> Rehearsal<'a> {
    /// Tips the system as the witness does, and leaves it down for `down_for` seconds. `None` if no trigger can.
    pub fn new(replay: &'a Replay<'a>, down_for: f64, ceiling: f64, spike: f64) -> Result<Option<Self>, Limit> {
        let found = match replay.collapse() {
            Played::Down(found) => *found,
            Played::Recovered => return Ok(None),
            Played::Undecided(limit) => return Err(limit),
        };
        let mut collapsed = found.before;
        let at = seconds(collapsed.now());
        let events = found.trigger.as_ref().map_or(Vec::new(), |trigger| trigger.events(at));
        let lasts = found.trigger.as_ref().map_or(0.0, |trigger| trigger.lasts);
        replay.testbed(1.0).advance(&mut collapsed, &events, lasts + down_for)?;
        let cause = events.into_iter().map(|event| event.resized(replay.factor)).collect();
        let testbed = replay.testbed(1.0);
        let mut rehearsal = Self { testbed, replay, cause, collapsed: Arc::new(collapsed), ceiling, spike };
        rehearsal.soften_spike();
        Ok(Some(rehearsal))
    }

    /// The spike is there to tip a system that has not really recovered, so a healthy one has to come through it.
    fn soften_spike(&mut self) {
        for _ in 0..4 {
            let at = self.testbed.pace.warm_up();
            let admitted = (self.ceiling < 1.0)
                .then(|| Event::admit(Probability::computed(self.ceiling), time(0.0), time(FOR_EVER)));
            if self
                .runs(&self.with_spike(admitted.into_iter().collect(), at), 1_000_000, 4)
                .is_none_or(|(worked, runs)| worked == runs)
            {
                return;
            }
            self.spike = (50.0 * (1.0 + self.spike)).floor() / 100.0;
        }
    }

    fn with_spike(&self, mut events: Vec<Event>, done: f64) -> Scenario {
        let cycle = self.testbed.pace.cycle;
        events.push(Event::load(Factor::computed(self.spike), time(done + cycle), time(cycle)));
        Scenario { run: time(done + 2.0 * cycle + (6.0 * self.testbed.pace.settling).max(2.0 * cycle)), events }
    }

    fn resized(&self, events: &[Event]) -> Vec<Event> {
        events.iter().map(|event| event.clone().resized(self.replay.factor.recip())).collect()
    }

    /// In how many of how many runs a scenario ends well, of as many as `attempts` allow. `None` if that is under `fewest`.
    pub fn runs(&self, scenario: &Scenario, attempts: u64, fewest: u64) -> Option<(u64, u64)> {
        let each = 1.5 * self.testbed.pace.attempts * scenario.run.as_secs();
        let runs = Some(((self.testbed.model.allowance(attempts) as f64 / each) as u64).min(MOST_RUNS))
            .filter(|&runs| runs >= fewest)?;
        let played = Scenario { run: scenario.run, events: self.resized(&scenario.events) };
        let all = Simulation::new(self.testbed.model).play(played).and_then(|simulation| simulation.runs(runs)).ok()?;
        Some((all.each().iter().filter(|run| run.recovered() == Some(true)).count() as u64, runs))
    }

    /// How many rehearsals fit in memory at once. In one that fails, the backlog grows to about three times this one.
    pub fn most_at_once(&self) -> usize {
        (MOST_HELD / (3 * self.collapsed.backlog() as usize).max(1)).max(1)
    }

    /// Finds how long the measure takes to work, and then tries the whole plan.
    pub fn rehearse(&self, measure: &Measure, mut plan: Plan) -> Plan {
        let mut testbed = self.testbed.clone();
        let start = seconds(self.collapsed.now());
        let delay = match *measure {
            Measure::AddCapacity(.., delay) => delay,
            Measure::Restart(service) => testbed.model.service(service).startup.as_secs(),
            _ => 0.0,
        };
        let (events, _) = self.events(measure, start, FOR_EVER);
        let healthy_after = match testbed
            .trial_during(&mut (*self.collapsed).clone(), &self.resized(&events), delay, Drain::Skipped)
            .ending
        {
            Ending::Recovered(time) => time,
            Ending::Down(_) => {
                return Plan { confirmed: Some(false), steps: Vec::new(), healthy_after: None, total: None, ..plan };
            }
            Ending::Undecided(_) => return plan,
        };
        plan.healthy_after = Some(time(delay + healthy_after));
        // The first successes come while the queue is still long, and easing off then would tip it again.
        for caution in [1.25, 2.0, 4.0] {
            let (events, steps) = self.events(measure, start, caution * (healthy_after + testbed.pace.cycle));
            let ends = events.iter().map(|event| event.over_in(testbed.model)).filter(|&end| end < FOR_EVER);
            let done = ends.fold(start + delay + healthy_after, f64::max);
            plan.steps = steps;
            plan.total = Some(time(done - start));
            let Scenario { run, events } = self.with_spike(events, done);
            let spike_ends = events.last().map_or(done, |spike| spike.window().1);
            let mut engine = (*self.collapsed).clone();
            let trial = self.testbed.clone().trial_during(
                &mut engine,
                &self.resized(&events),
                spike_ends - start,
                Drain::Followed,
            );
            if matches!(trial.ending, Ending::Undecided(_)) {
                break;
            }
            let scenario = Scenario { run, events: self.cause.iter().cloned().chain(events).collect() };
            let holds = matches!(trial.ending, Ending::Recovered(time) if spike_ends + time < run.as_secs() - testbed.pace.cycle);
            plan.runs = holds.then(|| self.runs(&scenario, 600_000, 4)).flatten();
            plan.confirmed = Some(holds && plan.is_reliable());
            plan.scenario = Some(scenario);
            if plan.confirmed == Some(true) {
                break;
            }
        }
        plan
    }

    fn events(&self, measure: &Measure, start: f64, hold: f64) -> (Vec<Event>, Vec<Step>) {
        let model = self.testbed.model;
        let at = time(start);
        let lasts = time(readable(hold));
        let purges = || model.graph().order.iter().map(|&service| Event::purge(model.service_name(service), at));
        let events = match *measure {
            Measure::Shed(share) => return self.shedding(share, start, hold),
            Measure::RetriesOff => vec![Event::retries_off(at, lasts)],
            Measure::Purge => purges().collect(),
            Measure::PurgeAndShed(share) => {
                let (events, steps) = self.shedding(share, start, hold);
                return (purges().chain(events).collect(), steps);
            }
            Measure::Restart(service) => vec![Event::restart(model.service_name(service), at)],
            Measure::AddCapacity(service, instances, delay)
                if self.replay.whole.service(service).instances.get() > 1 =>
            {
                vec![Event::add_instances(model.service_name(service), instances, time(start + delay))]
            }
            Measure::AddCapacity(service, workers, delay) => {
                // An overloaded system cannot give the capacity back.
                let lasts = if self.ceiling < 1.0 { time(FOR_EVER) } else { lasts };
                vec![Event::add_workers(model.service_name(service), workers, time(start + delay), lasts)]
            }
        };
        (events, Vec::new())
    }

    fn shedding(&self, share: f64, start: f64, hold: f64) -> (Vec<Event>, Vec<Step>) {
        let steps = ramp(self.testbed.model, share, self.ceiling, hold, self.testbed.pace.cycle);
        let mut at = start;
        let mut event = |step: &Step| {
            let lasts = if step.hold() > Seconds::ZERO { step.hold() } else { time(FOR_EVER) };
            at += step.hold().as_secs();
            Event::admit(Probability::computed(step.admit().get()), time(at - step.hold().as_secs()), lasts)
        };
        let events = steps.iter().filter(|step| step.admit().get() < 1.0).map(&mut event).collect();
        (events, steps)
    }
}
