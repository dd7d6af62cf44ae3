//! Rehearses an action on a collapsed system in the simulator.

use std::sync::Arc;

use super::{Plan, Step};
use crate::{
    Factor, Probability, Seconds,
    lab::{Outcome, Proof, Rig, Trigger, tidy},
    model::{CallSite, Event, Model, Scenario},
    sim::{Engine, Limit, MOST_HELD, clock::seconds},
};

/// Longer than any trial.
const FOR_EVER: f64 = 1e9;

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

/// A system that is down, under each of two seeds.
#[derive(Clone)]
pub(super) struct Drill<'a> {
    pub rig: Rig<'a>,
    cause: Vec<Event>,
    collapsed: Arc<[Engine<'a>]>,
    /// The share of the load that can be carried in the end: all of it, unless the system is overloaded.
    ceiling: f64,
    spike: f64,
}

/// Each share to admit from `lowest` up to `ceiling`, at most doubling. `hold` is for the first, `each` for the
/// others. On top of those comes the time for caches to warm.
pub(super) fn ramp(model: &Model, lowest: f64, ceiling: f64, hold: f64, each: f64) -> Vec<Step> {
    let count = (ceiling / lowest).log2().ceil().max(1.0);
    let between = (1..count as i32)
        .map(|step| Step::new(round_share(lowest * (ceiling / lowest).powf(f64::from(step) / count)), each));
    // Twice the load needs half the misses, and each lookup of a missing key fills it.
    let filling = |(site, lookups): (&CallSite, f64)| {
        Some(model.call(site).cache?.keys.as_f64() * model.shelves(site) / lookups).filter(|time| time.is_finite())
    };
    let warming = model.graph().sites.iter().zip(model.lookups()).filter_map(filling).fold(0.0, f64::max);
    let warmed = |step: Step| match step.hold().as_secs() {
        hold if warming > 0.0 && hold < FOR_EVER => {
            Step::new(step.admit().get(), tidy(hold + warming / step.admit().get()))
        }
        _ => step,
    };
    [Step::new(lowest, hold)].into_iter().chain(between).map(warmed).chain([Step::new(ceiling, 0.0)]).collect()
}

/// Rounded down to whole percent, or to two digits below that.
pub(super) fn round_share(share: f64) -> f64 {
    let scale = if share >= 0.05 { 100.0 } else { 10f64.powf(1.0 - share.log10().floor()) };
    (share * scale + 1e-9).floor() / scale
}

fn time(seconds: f64) -> Seconds {
    Seconds::computed((seconds * 1e9).round() / 1e9)
}

impl<'a> Drill<'a> {
    /// Tips the system with the first trigger that can, and leaves it down for `down_for` seconds. `None` if none can.
    pub fn new(
        mut rig: Rig<'a>,
        triggers: &[Trigger],
        down_for: f64,
        ceiling: f64,
        spike: f64,
    ) -> Result<Option<Self>, Limit> {
        let warm = [rig.warmed(0, 1.0)?, rig.warmed(1, 1.0)?];
        for trigger in triggers {
            let cause = trigger.events(rig.model, rig.warm_up());
            if matches!(rig.trial(&mut warm[0].clone(), &cause, Proof::Hint)?, Outcome::Down(_)) {
                let mut collapsed = warm.to_vec();
                collapsed.iter_mut().try_for_each(|engine| rig.advance(engine, &cause, trigger.lasts + down_for))?;
                return Ok(Some(Self { rig, cause, collapsed: collapsed.into(), ceiling, spike }));
            }
        }
        Ok(None)
    }

    /// How many rehearsals fit in memory at once. In one that fails, the backlog grows to about three times this one.
    pub fn most_at_once(&self) -> usize {
        (MOST_HELD / (3 * self.collapsed[0].backlog() as usize).max(1)).max(1)
    }

    /// Finds how long the measure takes to work, and then tries the whole plan.
    pub fn rehearse(&mut self, measure: &Measure, mut plan: Plan) -> Plan {
        let start = seconds(self.collapsed[0].now());
        let delay = match *measure {
            Measure::AddCapacity(.., delay) => delay,
            Measure::Restart(service) => self.rig.model.service(service).startup.as_secs(),
            _ => 0.0,
        };
        let (events, _) = self.events(measure, start, FOR_EVER);
        let worked = self.rig.trial_during(&mut self.collapsed[0].clone(), &events, delay, Proof::Usual);
        let healthy_after = match worked {
            Ok(Outcome::Recovered(time)) => time,
            Ok(Outcome::Down(_)) => {
                return Plan { confirmed: Some(false), steps: Vec::new(), healthy_after: None, total: None, ..plan };
            }
            Err(_) => return plan,
        };
        plan.healthy_after = Some(time(delay + healthy_after));
        // The first successes come while the queue is still long, and easing off then would tip it again.
        for caution in [1.25, 2.0, 4.0] {
            let (mut events, steps) = self.events(measure, start, tidy(caution * healthy_after + self.rig.memory));
            let done = events
                .iter()
                .map(|event| event.over_in(self.rig.model))
                .filter(|&end| end < FOR_EVER)
                .fold(start, f64::max);
            let done = done.max(start + delay + healthy_after);
            events.push(Event::load(Factor::computed(self.spike), time(done + self.rig.memory), time(self.rig.memory)));
            (plan.steps, plan.total) = (steps, Some(time(done - start)));
            let Ok(holds) = self.holds(&events, done + 2.0 * self.rig.memory - start) else { break };
            let run = time(done + 8.0 * self.rig.memory);
            plan.scenario = Some(Scenario { run, events: self.cause.iter().cloned().chain(events).collect() });
            plan.confirmed = Some(holds);
            if holds {
                break;
            }
        }
        plan
    }

    /// Whether it is healthy as soon as the spike is over, `after` seconds from now, under both seeds.
    fn holds(&mut self, events: &[Event], after: f64) -> Result<bool, Limit> {
        for engine in self.collapsed.iter() {
            let outcome = self.rig.trial_during(&mut engine.clone(), events, after, Proof::Hint)?;
            if !matches!(outcome, Outcome::Recovered(time) if time <= 2.0 * self.rig.memory) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn events(&self, measure: &Measure, start: f64, hold: f64) -> (Vec<Event>, Vec<Step>) {
        let (model, at, lasts) = (self.rig.model, time(start), time(hold));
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
            Measure::AddCapacity(service, instances, delay) if model.service(service).instances.get() > 1 => {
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
        let steps = ramp(self.rig.model, share, self.ceiling, hold, self.rig.memory);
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
