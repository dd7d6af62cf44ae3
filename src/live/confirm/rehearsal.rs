//! The loads that were really sent, played on the model. Only a difference from this can be blamed on a number.

use super::{
    Experiment, Phase,
    trend::{Record, Stretch},
};
use crate::{
    Factor, Seconds,
    model::{Event, Scenario},
};

/// What the user's fault does is not known. This much slower, the bottleneck has as good as stopped.
const FAULT_SLOWDOWN: f64 = 10.0;
/// Two outages are alike if their lengths are within this factor.
const ALIKE: f64 = 1.25;
/// A trigger has hurt if this share of its requests fail.
pub(super) const HURT: f64 = 0.02;

pub(super) struct Rehearsal {
    /// In each second.
    pub successes: Vec<u64>,
    pub was_hurt: bool,
    pub is_back_at_normal_load: bool,
    /// Whether it is down for about as long as the service was.
    pub comes_back_alike: bool,
    /// The client's attempts for each request, at the normal load after the trigger.
    pub amplification: f64,
}

impl Rehearsal {
    /// `None` if the run did not get past the trigger, or the model is too large to simulate.
    pub fn new(experiment: &Experiment, record: &Record) -> Option<Self> {
        let first = |phase| record.stretches.iter().find(|stretch| stretch.phase == phase);
        let trigger = first(Phase::Trigger)?;
        let watch = first(Phase::Watch)?;
        // A service that came back soon was not watched for all of the time that it had.
        let end_of_watch = watch.seconds.start + 2 * experiment.hold as usize;
        let length = Seconds::computed(record.timeline.len().max(end_of_watch) as f64);
        let events = record.stretches.iter().filter_map(|stretch| event(experiment, stretch));
        let run = experiment.play(events.fold(Scenario::new(length), Scenario::event))?;
        let rows = run.timeline();
        let successes: Vec<u64> = rows.iter().map(|row| row.requests().succeeded()).collect();
        let made: Vec<u64> = rows.iter().map(|row| row.requests().requests()).collect();
        let share = |seconds: std::ops::Range<usize>| {
            let sum = |counts: &[u64]| counts.get(seconds.clone()).unwrap_or_default().iter().sum::<u64>() as f64;
            sum(&successes) / sum(&made).max(1.0)
        };
        let last_of_watch = end_of_watch - experiment.seconds_to_judge(experiment.load)..end_of_watch;
        let later = trigger.seconds.end..record.timeline.len();
        let model_down = later.clone().filter(|&second| share(second..second + 1) < 0.5).count() as f64;
        let service_down =
            record.timeline[later].iter().filter(|second| 2 * second.succeeded < second.requests).count() as f64;
        let watched = rows.get(watch.seconds.clone()).unwrap_or_default();
        let attempts: u64 = watched.iter().map(|row| row.requests().attempts()).sum();
        let requests: u64 = watched.iter().map(|row| row.requests().requests()).sum();
        Some(Self {
            was_hurt: share(trigger.seconds.start..end_of_watch) < 1.0 - HURT,
            is_back_at_normal_load: share(last_of_watch) >= experiment.played().healthy.get(),
            comes_back_alike: (service_down / ALIKE..=service_down * ALIKE).contains(&model_down),
            amplification: attempts as f64 / requests.max(1) as f64,
            successes,
        })
    }
}

fn event(experiment: &Experiment, stretch: &Stretch) -> Option<Event> {
    let at = Seconds::computed(stretch.seconds.start as f64);
    let lasts = Seconds::computed(stretch.seconds.len() as f64);
    if stretch.phase == Phase::Trigger && experiment.has_fault() {
        let service = experiment.model.service_name(experiment.bottleneck());
        return Some(Event::slow(service, Factor::computed(FAULT_SLOWDOWN), at, lasts));
    }
    let is_a_change = stretch.load != experiment.load && !stretch.seconds.is_empty();
    is_a_change.then(|| Event::load(Factor::computed(stretch.load / experiment.load), at, lasts))
}
