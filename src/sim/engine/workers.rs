//! A service's workers: what each takes next, and how long that takes.

use super::{
    Answer, Engine,
    agenda::Subject,
    attempts::{Attempt, Stage},
    clock::{Ticks, after, rounded},
    dice::Effort,
    rules::ServiceRules,
    store::NONE,
};
use crate::sim::Served;

#[derive(Clone, Copy, Debug)]
pub(super) struct Station {
    pub seen: Served,
    pub service: u32,
    pub workers: u64,
    /// Its queue is a line for each priority, from this one on.
    pub first_lane: u32,
    /// The cost of rejections and errors that no worker has started on. The next free worker takes it all.
    pub owed: Ticks,
    /// Attempts at their own work, as opposed to waiting for a call.
    pub working: u64,
    pub slowdown: f64,
    pub errors: f64,
    pub paused_until: Ticks,
}

impl Station {
    pub fn new(service: u32, rules: &ServiceRules, first_lane: u32) -> Self {
        Self {
            seen: Served::default(),
            service,
            workers: rules.workers,
            first_lane,
            owed: 0,
            working: 0,
            slowdown: 1.0,
            errors: rules.errors,
            paused_until: 0,
        }
    }
}

impl<'a, const FULL: bool> Engine<'a, FULL> {
    #[inline(always)]
    pub(super) fn rules_at(&self, station: u32) -> &'a ServiceRules {
        &self.rules.services[if FULL { self.stations[station as usize].service } else { station } as usize]
    }

    /// Stops the first `instances` of a service until `end`.
    pub fn pause(&mut self, service: usize, instances: u64, end: Ticks) {
        let mut longer = vec![0; self.stations.len()];
        for &index in self.fleets[service].members.iter().take(instances.try_into().unwrap_or(usize::MAX)) {
            let station = &mut self.stations[index as usize];
            longer[index as usize] = end.saturating_sub(station.paused_until.max(self.now));
            station.paused_until = station.paused_until.max(end);
        }
        self.completions.retime(|due, subject| match subject {
            Subject::Done(id) => after(due, longer[self.attempts[id].station as usize]),
            Subject::Paid(station) => after(due, longer[station as usize]),
            _ => due,
        });
    }

    /// Sets free workers to whatever there is to do.
    pub(super) fn rouse(&mut self, index: u32) {
        while let station = &mut self.stations[index as usize]
            && station.seen.busy < station.workers
            && (station.seen.queued > 0 || station.owed > 0)
        {
            station.seen.busy += 1;
            self.release_worker(self.rules_at(index), index);
        }
    }

    /// Adds to the time that the next free worker has to spend before anything else.
    pub(super) fn charge(&mut self, index: u32, cost: Ticks) {
        let station = &mut self.stations[index as usize];
        station.owed = station.owed.saturating_add(cost);
        self.rouse(index);
    }

    #[inline(always)]
    pub(super) fn start_work(&mut self, rules: &ServiceRules, index: u32, id: u32) {
        self.stations[index as usize].working += 1;
        let work = if FULL { self.varied_work(rules, id) } else { self.dice.work(rules.work) };
        let station = &self.stations[index as usize];
        let done = after(self.now.max(station.paused_until), rounded(work * station.slowdown));
        let attempt = &mut self.attempts[id];
        (attempt.began, attempt.stage) = (self.now, Stage::Working(self.completions.add(done, Subject::Done(id))));
    }

    fn varied_work(&mut self, rules: &ServiceRules, id: u32) -> f64 {
        let Attempt { station, call, is_retry, .. } = self.attempts[id];
        if let Some(time) = self.instances[station as usize].conditions.fails_in {
            return time as f64;
        } else if !rules.work_varies {
            return self.dice.work(rules.work);
        }
        let asked = &self.rules.calls[self.calls[call].site as usize];
        self.work_under_load(rules, station, asked.work) * if is_retry { asked.retry_cost } else { 1.0 }
    }

    fn work_under_load(&mut self, rules: &ServiceRules, index: u32, work: Effort) -> f64 {
        let station = &self.stations[index as usize];
        self.dice.work(work)
            * self.coldness(index)
            * rules.slowdown.factor(station.working as f64, station.seen.queued as f64)
    }

    /// An attempt does other work in place of a call. If it holds no worker, the next free one pays.
    pub(super) fn fall_back(&mut self, rules: &ServiceRules, id: u32, work: Effort) {
        let index = self.attempts[id].station;
        self.stations[index as usize].working += 1;
        let work = rounded(self.work_under_load(rules, index, work) * self.stations[index as usize].slowdown);
        self.attempts[id].stage = Stage::FallingBack(self.completions.add(after(self.now, work), Subject::Done(id)));
        if !rules.blocking {
            self.charge(index, work);
        }
    }

    /// A worker has finished something, and takes the next thing.
    #[inline(always)]
    pub(super) fn release_worker(&mut self, rules: &ServiceRules, index: u32) {
        if FULL {
            self.instances[index as usize].last_release = self.now;
        }
        loop {
            let station = &mut self.stations[index as usize];
            if station.seen.busy <= station.workers && station.owed > 0 {
                let paid = after(self.now.max(station.paused_until), std::mem::take(&mut station.owed));
                self.completions.add(paid, Subject::Paid(index));
                return;
            } else if station.seen.busy > station.workers || station.seen.queued == 0 {
                station.seen.busy -= 1;
                return;
            }
            let id = self.next_in_line(rules, index);
            debug_assert_ne!(id, NONE);
            self.leave_queue(id);
            let Attempt { call, leaves, .. } = self.attempts[id];
            match rules.min_time_left {
                Some(needed) if self.calls[call].awaited != id || leaves - self.now < needed => {
                    self.drop_attempt(id, Answer::Rejected)
                }
                _ => return self.start_work(rules, index, id),
            }
        }
    }
}
