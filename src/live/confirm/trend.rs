//! Where each load was taking the service, and what that says about its exit load.
//!
//! A service that is still down at the end of a step may be working off a backlog. So a step counts against the exit
//! load only if it is seen to be getting nowhere.

use std::ops::Range;

use super::{Phase, Second};

/// A slope needs so many answers, and at least half of those that were asked for.
const FEWEST_WAITS: usize = 3;
/// A queue is full if it turns this share of the attempts away while others time out in it.
const FULL_QUEUE: f64 = 0.05;
/// The service is coming back if its share of successes rises by this much within a step.
const RISING_SUCCESS: f64 = 0.2;
/// A backlog is small if it takes under this share of a step to serve. Any load under the exit load would clear it.
const SMALL_BACKLOG: f64 = 0.15;
/// Failures are counted some seconds after their requests, which this allows for.
const MARGIN: f64 = 1.05;

/// A time for which one load was held.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    pub phase: Phase,
    pub load: f64,
    /// Its place in the timeline.
    pub seconds: Range<usize>,
    pub ends_healthy: bool,
}

/// A request that waited as long as it took, to measure the backlog.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    /// The second of the timeline in which it was sent.
    pub sent: usize,
    /// In seconds, if it has had a good answer.
    pub wait: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trend {
    CameBack,
    Draining,
    /// Its backlog grows, or stays as it is.
    Stuck,
    /// Nothing shows which, as when a gateway gives up before the service behind it answers.
    Hidden,
}

/// All that was seen of the service.
#[derive(Default)]
pub(super) struct Record {
    pub timeline: Vec<Second>,
    pub stretches: Vec<Stretch>,
    pub probes: Vec<Probe>,
}

/// The exit load is between these, a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bracket {
    pub low: f64,
    pub high: f64,
}

pub(super) fn total(seconds: &[Second], count: fn(&Second) -> u64) -> f64 {
    seconds.iter().map(count).sum::<u64>() as f64
}

pub(super) fn success(seconds: &[Second]) -> f64 {
    let succeeded = total(seconds, Second::succeeded);
    // Requests that hang are neither, and a backlog's answers are for earlier ones.
    let ended = (succeeded + total(seconds, Second::failed)).max(0.9 * total(seconds, Second::requests));
    (succeeded / ended.max(1.0)).min(1.0)
}

impl Record {
    pub fn trend(&self, stretch: &Stretch) -> Trend {
        let seconds = &self.timeline[stretch.seconds.clone()];
        let third = seconds.len() / 3;
        let last_third = &seconds[seconds.len() - third..];
        let is_queue_full = total(last_third, Second::rejected) > FULL_QUEUE * total(last_third, Second::attempts)
            && total(last_third, Second::timed_out) > 0.0;
        if stretch.ends_healthy {
            Trend::CameBack
        } else if success(last_third) > success(&seconds[..third]) + RISING_SUCCESS {
            Trend::Hidden
        } else if is_queue_full {
            Trend::Stuck
        } else {
            self.trend_of_waits(stretch).unwrap_or(Trend::Hidden)
        }
    }

    /// By the least squares line through the probes' waits.
    fn trend_of_waits(&self, stretch: &Stretch) -> Option<Trend> {
        // The retries of the last load's requests go on into this one.
        let settled = stretch.seconds.start + stretch.seconds.len() / 8..stretch.seconds.end;
        let sent: Vec<&Probe> = self.probes.iter().filter(|probe| settled.contains(&probe.sent)).collect();
        let points: Vec<(f64, f64)> = sent.iter().filter_map(|probe| Some((probe.sent as f64, probe.wait?))).collect();
        if points.len() < FEWEST_WAITS.max(sent.len() / 2) {
            return None;
        }
        let count = points.len() as f64;
        let mean_time = points.iter().map(|(time, _)| time).sum::<f64>() / count;
        let mean_wait = points.iter().map(|(_, wait)| wait).sum::<f64>() / count;
        let centred = || points.iter().map(|(time, wait)| (time - mean_time, wait - mean_wait));
        let spread: f64 = centred().map(|(time, _)| time * time).sum();
        let slope = centred().map(|(time, wait)| time * wait).sum::<f64>() / spread;
        let scatter = centred().map(|(time, wait)| (wait - slope * time).powi(2)).sum::<f64>() / (count - 2.0);
        // Arrivals and work are random, so a backlog wanders even at exactly the exit load.
        let wander = 2.0 / total(&self.timeline[settled], Second::requests);
        let noise = (scatter / spread + wander).sqrt();
        if slope < -noise {
            Some(Trend::Draining)
        } else {
            (slope > noise || mean_wait < SMALL_BACKLOG * stretch.seconds.len() as f64).then_some(Trend::Stuck)
        }
    }

    /// Of a service that stayed down at the load `normal`.
    pub fn bracket(&self, normal: f64) -> Bracket {
        let loads = |trends: &[Trend]| -> Vec<f64> {
            let steps = self.stretches.iter().filter(|stretch| stretch.phase == Phase::StepDown);
            steps.filter(|step| trends.contains(&self.trend(step))).map(|step| step.load).collect()
        };
        let low = loads(&[Trend::CameBack, Trend::Draining]).into_iter().fold(0.0, f64::max);
        let triggers = self.stretches.iter().filter(|stretch| stretch.phase == Phase::Trigger);
        let by_work = triggers.filter_map(|trigger| self.most_it_can_serve(trigger));
        let high = loads(&[Trend::Stuck]).into_iter().chain(by_work).filter(|&load| load > low).fold(normal, f64::min);
        Bracket { low, high }
    }

    /// A service that is down is busy all the time, and cannot have served more than it was sent. So its exit load is
    /// at most the mean load since the trigger, and is just that if its queue has no limit.
    fn most_it_can_serve(&self, trigger: &Stretch) -> Option<f64> {
        let later = self.stretches.iter().filter(|stretch| stretch.seconds.start >= trigger.seconds.end);
        let end = later.take_while(|stretch| stretch.phase != Phase::Trigger).last()?.seconds.end;
        let is_down = |&second: &usize| self.timeline[second].failed > self.timeline[second].succeeded;
        let last_down = (trigger.seconds.end..end).rev().find(is_down)?;
        let requests = total(&self.timeline[trigger.seconds.start..=last_down], Second::requests);
        // A fault may have stopped all work, and a spike has not.
        let is_a_spike = self.stretches.first().is_some_and(|normal| trigger.load > normal.load);
        let working_from = if is_a_spike { trigger.seconds.start } else { trigger.seconds.end };
        Some(MARGIN * requests / (last_down + 1 - working_from) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rate;

    /// A queue with no limit that serves 42 attempts a second. While it is down, each request makes three.
    fn record(are_probes_answered: bool) -> Record {
        let steps = (0..14).map(|step| (Phase::StepDown, 17.0 * 0.85_f64.powi(step), 60));
        let mut record = Record::default();
        let mut backlog = 0.0_f64;
        for (phase, load, length) in
            [(Phase::Normal, 25.0, 20), (Phase::Trigger, 100.0, 4), (Phase::Watch, 25.0, 40)].into_iter().chain(steps)
        {
            let start = record.timeline.len();
            for sent in start..start + length {
                let is_down = backlog > 42.0;
                let attempts = if is_down { 3.0 * load } else { load };
                backlog = (backlog + attempts - 42.0).max(0.0);
                let requests = ((sent + 1) as f64 * load) as u64 - (sent as f64 * load) as u64;
                let failed = if is_down { requests } else { 0 };
                record.timeline.push(Second {
                    phase,
                    load: Rate::computed(load),
                    requests,
                    attempts: attempts as u64,
                    succeeded: requests - failed,
                    failed,
                    rejected: 0,
                    timed_out: 3 * failed,
                });
                record.probes.push(Probe { sent, wait: are_probes_answered.then_some(backlog / 42.0) });
            }
            let ends_healthy = backlog == 0.0;
            record.stretches.push(Stretch { phase, load, seconds: start..start + length, ends_healthy });
            if ends_healthy && phase == Phase::StepDown {
                break;
            }
        }
        record
    }

    #[test]
    fn a_step_that_drains_the_backlog_is_under_the_exit_load() {
        // The exit load is 42 / 3, and the first step under that is the third.
        let bracket = record(true).bracket(25.0);
        assert_eq!(bracket.low, 17.0 * 0.85_f64.powi(2));
        assert!((14.0..15.0).contains(&bracket.high), "{bracket:?}");
    }

    #[test]
    fn where_the_backlog_is_hidden_the_bracket_still_has_the_exit_load() {
        let bracket = record(false).bracket(25.0);
        assert!(bracket.low < 10.0 && (14.0..15.0).contains(&bracket.high), "{bracket:?}");
    }
}
