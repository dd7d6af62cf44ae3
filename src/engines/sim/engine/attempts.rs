//! An attempt's way from its own work, through its calls, to its answer.

use super::*;

#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub station: u32,
    pub call: u32,
    /// When the caller will leave, or left, if its timeout or deadline decides that.
    pub leaves: Ticks,
    pub arrived: Ticks,
    /// When a worker took it.
    pub began: Ticks,
    pub stage: Stage,
    /// The call site that it has got to, and how many more calls it makes from there.
    pub site: u32,
    pub calls_left: u32,
    pub kind: Kind,
    pub delivery: Delivery,
    pub has_permit: bool,
    pub has_memory: bool,
    pub is_degraded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    First,
    Retry,
    /// A retry that only asks for the status.
    Poll,
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    New,
    Travelling(Ticket),
    Queued {
        lane: u32,
        expires: Option<Ticket>,
    },
    Expelled(Ticket, Answer),
    /// In a worker's batch, before its turn or after it.
    Fetched,
    Working(Finish),
    Calling(Awaited),
    FallingBack(Finish),
    /// Its call ended during a pause, and it is on the agenda for when that is over.
    Frozen(Ticket, Answer),
}

/// When an attempt's work ends.
#[derive(Clone, Copy, Debug)]
pub enum Finish {
    OnTheAgenda(Ticket),
    /// On the clock of its station's CPU quota.
    Throttled(Ticks),
}

impl Engine<'_> {
    #[inline(always)]
    pub(super) fn new_attempt(&mut self, rules: &ServiceRules, station: u32, call: u32, leaves: Ticks) -> u32 {
        self.take_poison(station, call);
        let kind = self.next_kind(call);
        let record = &mut self.calls[call];
        let id = self.attempts.insert(Attempt {
            began: 0,
            station,
            call,
            leaves,
            arrived: self.now,
            stage: Stage::New,
            site: rules.sites.start,
            calls_left: 0,
            kind,
            delivery: Delivery::Untimed,
            has_permit: false,
            has_memory: false,
            is_degraded: false,
        });
        record.awaited = id;
        record.holders += 1;
        id
    }

    #[inline(always)]
    pub(super) fn work_done(&mut self, id: u32) {
        let Attempt { station: index, call, stage, kind, .. } = self.attempts[id];
        if let Stage::Frozen(_, answer) = stage {
            return self.call_ended(id, answer);
        }
        let rules = self.rules_at(index);
        let station = &mut self.stations[index as usize];
        station.working -= 1;
        if let Stage::FallingBack(_) = stage {
            return self.next_call(rules, id);
        }
        if self.calls[call].poison.crashes() {
            station.seen.busy -= 1;
            self.attempts[id].stage = Stage::New;
            return self.crash_station(index);
        } else if kind == Kind::Poll {
            return self.complete(rules, id, self.calls[call].written.status(), true);
        }
        let executed = &mut self.calls[call].executed;
        *executed = executed.saturating_add(1);
        station.seen.repeated += u64::from(*executed == 2);
        let answer = rules.errors.after_work(station.errors, &mut self.random);
        if answer != Answer::Good || rules.sites.is_empty() {
            return self.complete(rules, id, answer, true);
        }
        if !rules.blocking {
            self.release_worker(rules, index);
        }
        self.reach(id, rules.sites.start);
        self.next_call(rules, id);
    }

    /// Moves an attempt on to a site, and decides how many calls it makes there. A parallel group counts as one.
    #[inline(always)]
    fn reach(&mut self, id: u32, site: u32) {
        let rules = &self.rules.calls[site as usize];
        let calls = match rules.parallel {
            Some(_) => 1,
            None if rules.fallback.is_standby || self.is_left_out(site, Origin::Attempt(id)) => 0,
            None => self.random.count(rules.count),
        };
        self.attempts[id].site = site;
        self.attempts[id].calls_left = calls;
    }

    pub(super) fn next_call(&mut self, rules: &ServiceRules, id: u32) {
        while let Attempt { site, calls_left: 0, is_degraded, .. } = self.attempts[id] {
            let next = self.rules.calls[site as usize].parallel.map_or(site + 1, |group| group.end);
            if next == rules.sites.end {
                let answer = if is_degraded { Answer::Degraded } else { Answer::Good };
                return self.complete(rules, id, answer, rules.blocking);
            }
            self.reach(id, next);
        }
        self.attempts[id].calls_left -= 1;
        let Attempt { station, call, leaves, site, .. } = self.attempts[id];
        let sender =
            Sender { client: self.calls[call].client, process: self.instance(station).number, station, leaves };
        match self.rules.calls[site as usize].parallel {
            Some(group) => self.start_together(site, group.end, Origin::Attempt(id), sender),
            _ => self.start_call(site, Origin::Attempt(id), sender),
        }
    }

    pub(super) fn call_ended(&mut self, id: u32, answer: Answer) {
        let Attempt { station, call, leaves, .. } = self.attempts[id];
        let rules = self.rules_at(station);
        let paused_until = self.stations[station as usize].paused_until;
        if paused_until > self.now {
            self.attempts[id].stage = Stage::Frozen(self.agendas.completions.add(paused_until, Due::Done(id)), answer);
            return;
        } else if answer.is_good() {
            self.attempts[id].is_degraded |= answer == Answer::Degraded;
            return self.next_call(rules, id);
        }
        // An inherited deadline ends both calls at one instant, and what the outer caller sees is its timeout.
        let is_too_late = leaves <= self.now && self.calls[call].awaited == id;
        if !(self.falls_back(rules, id, is_too_late)) {
            if is_too_late {
                self.calls[call].awaited = NONE;
            }
            self.complete(rules, id, rules.errors.passed_on(answer), rules.blocking);
        }
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, rules: &ServiceRules, id: u32, answer: Answer, holds_worker: bool) {
        let Attempt { station, call, delivery, .. } = self.attempts[id];
        if delivery != Delivery::Untimed && !self.acknowledge(rules, id, answer) {
            return;
        }
        self.calls[call].written.note(answer);
        if let Some(adaptive) = rules.admission.as_ref().and_then(|admission| admission.adaptive.as_ref())
            && self.attempts[id].has_permit
        {
            self.note_latency(id, adaptive);
        }
        let is_awaited = self.remove(id);
        let is_lost = is_awaited && self.loses_answer(station);
        let seen = &mut self.stations[station as usize].seen;
        seen.completed += 1;
        seen.wasted += u64::from(!is_awaited);
        seen.errored += u64::from(is_awaited && !is_lost && !answer.is_good());
        seen.lost += u64::from(is_lost);
        if rules.errors.error_cost > 0 && !(is_awaited && answer.is_good()) {
            self.charge(station, rules.errors.error_cost);
        }
        // The worker moves on first, so that a retry cannot jump the queue.
        if holds_worker {
            self.release_worker(rules, station);
        }
        if is_awaited && !is_lost {
            self.answer(call, answer);
        }
    }

    #[inline(always)]
    pub(super) fn caller_left(&mut self, id: u32) {
        let rules = self.rules_at(self.attempts[id].station);
        if rules.cancels {
            self.cancel(rules, id);
        } else if rules.admission.as_ref().is_some_and(|admission| admission.releases_early) {
            self.hold_permit(id, false);
        }
    }

    fn cancel(&mut self, rules: &ServiceRules, id: u32) {
        self.stations[self.attempts[id].station as usize].seen.cancelled += 1;
        self.interrupt(rules, id);
        self.remove(id);
    }

    /// Stops whatever an attempt is doing, and frees its worker.
    pub(super) fn interrupt(&mut self, rules: &ServiceRules, id: u32) {
        self.leave_queue(id);
        let station = self.attempts[id].station;
        let stage = std::mem::replace(&mut self.attempts[id].stage, Stage::New);
        match stage {
            Stage::New | Stage::Queued { .. } | Stage::Fetched => return,
            Stage::Travelling(ticket) => return self.agendas.landings.call_off(ticket),
            Stage::Expelled(ticket, _) => return self.agendas.completions.call_off(ticket),
            Stage::Calling(awaited) => self.abandon(awaited),
            Stage::Frozen(ticket, _) => self.agendas.completions.call_off(ticket),
            Stage::Working(finish) | Stage::FallingBack(finish) => {
                self.stations[station as usize].working -= 1;
                match finish {
                    Finish::OnTheAgenda(ticket) => self.agendas.completions.call_off(ticket),
                    Finish::Throttled(end) => self.leave_quota(station, id, end),
                }
            }
        }
        if rules.blocking || matches!(stage, Stage::Working(_)) {
            self.release_worker(rules, station);
        }
    }

    /// Forgets an attempt, and says whether its caller was still waiting for it.
    #[inline(always)]
    pub(super) fn remove(&mut self, id: u32) -> bool {
        let Attempt { call, has_permit, has_memory, delivery, .. } = self.attempts[id];
        if delivery == Delivery::Latest {
            self.forget_message(call);
        }
        if has_permit {
            self.hold_permit(id, false);
        }
        if has_memory {
            self.free_memory(id);
        }
        // So that a search by station does not find it.
        self.attempts[id].station = NONE;
        self.attempts.remove(id);
        let is_awaited = self.calls[call].awaited == id;
        if is_awaited {
            self.calls[call].awaited = NONE;
        }
        self.let_go(call);
        is_awaited
    }
}
