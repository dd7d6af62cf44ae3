//! The callee's side: queues, workers, and an attempt's way through its work and its own calls.

use super::{
    Engine,
    agenda::{Subject, Ticket},
    calls::Origin,
    clock::{Ticks, after, rounded},
    rules::ServiceRules,
    store::{Line, NONE},
};
use crate::{model::Failure, sim::Served};

#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    service: u32,
    call: u32,
    /// When the caller will leave, or left, if its timeout or deadline decides that.
    leaves: Ticks,
    stage: Stage,
    /// The call site that it has got to, and how many more calls it makes from there.
    site: u32,
    calls_left: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Queued,
    Working(Ticket),
    /// Waiting for this call.
    Calling(u32),
    /// Its call ended during a pause, and it is on the agenda for when that is over.
    Frozen {
        ticket: Ticket,
        succeeded: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Station {
    pub seen: Served,
    workers: u64,
    queue: Line,
    /// Rejections that no worker has started to pay for. The next free worker takes them all.
    pub owed: u64,
    slowdown: f64,
    errors: f64,
    paused_until: Ticks,
}

impl Station {
    pub fn new(rules: &ServiceRules) -> Self {
        Self {
            seen: Served::default(),
            workers: rules.workers,
            queue: Line::EMPTY,
            owed: 0,

            slowdown: 1.0,
            errors: rules.errors,
            paused_until: 0,
        }
    }
}

impl Attempt {
    /// Notes the call that it waits for, and returns when its own caller leaves.
    pub fn wait_for(&mut self, call: u32) -> Ticks {
        self.stage = Stage::Calling(call);
        self.leaves
    }
}

impl Engine<'_> {
    /// Work that starts from now on takes `factor` times as long.
    pub fn set_slowdown(&mut self, service: usize, factor: f64) {
        self.stations[service].slowdown = factor;
    }

    /// Of the attempts that would succeed, only this share does from now on.
    pub fn set_spared(&mut self, service: usize, share: f64) {
        self.stations[service].errors = 1.0 - share * (1.0 - self.rules.services[service].errors);
    }

    /// Gives a service this many workers more than the model does. One that is taken away finishes its attempt first.
    pub fn set_added_workers(&mut self, service: usize, added: u64) {
        self.stations[service].workers = self.rules.services[service].workers.saturating_add(added);
        while let station = &mut self.stations[service]
            && station.seen.busy < station.workers
            && station.seen.queued + station.owed > 0
        {
            station.seen.busy += 1;
            self.release_worker(service as u32);
        }
    }

    /// Drops every attempt that is waiting at a service.
    pub fn purge(&mut self, service: usize) {
        let station = &mut self.stations[service];
        station.seen.dropped += std::mem::take(&mut station.seen.queued);
        // All are gone before any caller hears of it, or its retry would be purged too.
        let (mut queue, mut waiting) = (std::mem::replace(&mut station.queue, Line::EMPTY), Vec::new());
        while queue.first != NONE {
            let (id, call) = (queue.first, self.attempts[queue.first].call);
            self.attempts.leave(&mut queue, id);
            waiting.extend(self.remove(id).then_some(call));
        }
        waiting.into_iter().for_each(|call| self.answer(call, Err(Failure::Rejected)));
    }

    /// Stops a service until `end`.
    pub fn pause(&mut self, service: usize, end: Ticks) {
        let station = &mut self.stations[service];
        let longer = end.saturating_sub(station.paused_until.max(self.now));
        station.paused_until = station.paused_until.max(end);
        self.completions.delay(longer, |subject| match subject {
            Subject::One(id) => self.attempts[id].service as usize == service,
            Subject::Shared(paying) => paying as usize == service,
        });
    }

    pub(super) fn paused_until(&self, attempt: u32) -> Ticks {
        self.stations[self.attempts[attempt].service as usize].paused_until
    }

    /// An attempt arrives. Returns false if it is refused at once, which counts for `if_refused` attempts.
    #[inline(always)]
    pub(super) fn offer(&mut self, service: u32, call: u32, leaves: Ticks, if_refused: u64) -> bool {
        let (rules, station) = (&self.rules.services[service as usize], &mut self.stations[service as usize]);
        let starts = station.seen.busy < station.workers;
        if !starts && station.seen.queued >= rules.places {
            station.seen.rejected += if_refused;
            station.owed += if rules.reject_cost > 0 { if_refused } else { 0 };
            return false;
        } else if starts && rules.min_time_left.is_some_and(|needed| leaves - self.now < needed) {
            station.seen.dropped += if_refused;
            return false;
        }
        let id = self.attempts.insert(Attempt {
            service,
            call,
            leaves,
            stage: Stage::Queued,
            site: rules.sites.start,
            calls_left: 0,
        });
        let call = &mut self.calls[call];
        (call.awaited, call.holders) = (id, call.holders + 1);
        if starts {
            station.seen.busy += 1;
            self.start_work(service, id);
        } else {
            station.seen.queued += 1;
            self.attempts.join(&mut station.queue, id);
        }
        true
    }

    #[inline(always)]
    fn start_work(&mut self, service: u32, id: u32) {
        let station = &self.stations[service as usize];
        let work = rounded(self.dice.work(self.rules.services[service as usize].work) * station.slowdown);
        let done = after(self.now.max(station.paused_until), work);
        self.attempts[id].stage = Stage::Working(self.completions.add(done, Subject::One(id)));
    }

    /// A worker has finished something, and takes the next thing.
    #[inline(always)]
    pub(super) fn release_worker(&mut self, service: u32) {
        let rules = &self.rules.services[service as usize];
        loop {
            let station = &mut self.stations[service as usize];
            if station.seen.busy > station.workers {
                station.seen.busy -= 1;
                return;
            } else if station.owed > 0 {
                let cost = std::mem::take(&mut station.owed).saturating_mul(rules.reject_cost);
                self.completions.add(after(self.now.max(station.paused_until), cost), Subject::Shared(service));
                return;
            }
            let id = if rules.newest_first { station.queue.last } else { station.queue.first };
            if id == NONE {
                station.seen.busy -= 1;
                return;
            }
            station.seen.queued -= 1;
            self.attempts.leave(&mut station.queue, id);
            let Attempt { call, leaves, .. } = self.attempts[id];
            match rules.min_time_left {
                Some(needed) if self.calls[call].awaited != id || leaves - self.now < needed => {
                    station.seen.dropped += 1;
                    if self.remove(id) {
                        self.answer(call, Err(Failure::Rejected));
                    }
                }
                _ => return self.start_work(service, id),
            }
        }
    }

    #[inline(always)]
    pub(super) fn work_done(&mut self, id: u32) {
        let Attempt { service, call, stage, .. } = self.attempts[id];
        if let Stage::Frozen { succeeded, .. } = stage {
            return self.call_ended(id, succeeded);
        }
        let (rules, station) = (&self.rules.services[service as usize], &mut self.stations[service as usize]);
        self.calls[call].executed += 1;
        station.seen.repeated += u64::from(self.calls[call].executed == 2);
        let failed = self.dice.happens(station.errors);
        if failed || rules.sites.is_empty() {
            return self.complete(id, !failed, true);
        }
        if !rules.blocking {
            self.release_worker(service);
        }
        self.attempts[id].calls_left = self.dice.count(self.rules.calls[rules.sites.start as usize].count);
        self.next_call(id);
    }

    fn next_call(&mut self, id: u32) {
        let attempt = &mut self.attempts[id];
        let rules = &self.rules.services[attempt.service as usize];
        while attempt.calls_left == 0 {
            attempt.site += 1;
            if attempt.site == rules.sites.end {
                return self.complete(id, true, rules.blocking);
            }
            attempt.calls_left = self.dice.count(self.rules.calls[attempt.site as usize].count);
        }
        attempt.calls_left -= 1;
        let site = attempt.site;
        self.start_call(site, Origin::Attempt(id));
    }

    pub(super) fn call_ended(&mut self, id: u32, succeeded: bool) {
        let Attempt { service, call, leaves, .. } = self.attempts[id];
        if self.paused_until(id) > self.now {
            let ticket = self.completions.add(self.paused_until(id), Subject::One(id));
            self.attempts[id].stage = Stage::Frozen { ticket, succeeded };
        } else if succeeded {
            self.next_call(id);
        } else {
            // An inherited deadline ends both calls at one instant, and what the outer caller sees is its timeout.
            if leaves <= self.now && self.calls[call].awaited == id {
                self.calls[call].awaited = NONE;
            }
            self.complete(id, false, self.rules.services[service as usize].blocking);
        }
    }

    #[inline(always)]
    fn complete(&mut self, id: u32, succeeded: bool, holds_worker: bool) {
        let Attempt { service, call, .. } = self.attempts[id];
        let is_awaited = self.remove(id);
        let seen = &mut self.stations[service as usize].seen;
        seen.completed += 1;
        seen.wasted += u64::from(!is_awaited);
        seen.errored += u64::from(is_awaited && !succeeded);
        // The worker moves on first, so that a retry cannot jump the queue.
        if holds_worker {
            self.release_worker(service);
        }
        if is_awaited {
            self.answer(call, if succeeded { Ok(()) } else { Err(Failure::Error) });
        }
    }

    #[inline(always)]
    pub(super) fn caller_left(&mut self, id: u32) {
        if self.rules.services[self.attempts[id].service as usize].cancels {
            self.cancel(id);
        }
    }

    fn cancel(&mut self, id: u32) {
        let Attempt { service, stage, .. } = self.attempts[id];
        let station = &mut self.stations[service as usize];
        station.seen.cancelled += 1;
        if stage == Stage::Queued {
            station.seen.queued -= 1;
            self.attempts.leave(&mut station.queue, id);
        }
        self.remove(id);
        match stage {
            Stage::Queued => return,
            Stage::Calling(call) => self.abandon_call(call),
            Stage::Working(ticket) | Stage::Frozen { ticket, .. } => self.completions.call_off(ticket),
        }
        if self.rules.services[service as usize].blocking || matches!(stage, Stage::Working(_)) {
            self.release_worker(service);
        }
    }

    /// Forgets an attempt, and says whether its caller was still waiting for it.
    #[inline(always)]
    fn remove(&mut self, id: u32) -> bool {
        let call = self.attempts[id].call;
        self.attempts.remove(id);
        let is_awaited = self.calls[call].awaited == id;
        if is_awaited {
            self.calls[call].awaited = NONE;
        }
        self.let_go(call);
        is_awaited
    }
}
