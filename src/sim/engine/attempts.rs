//! An attempt's way from its own work, through its calls, to its answer.

use super::{
    Answer, Engine,
    agenda::{Subject, Ticket},
    calls::{Awaited, Origin, Sender},
    clock::Ticks,
    rules::{Recourse, ServiceRules},
    store::NONE,
};
use crate::model::OnFailure;

#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub station: u32,
    pub call: u32,
    /// When the caller will leave, or left, if its timeout or deadline decides that.
    pub leaves: Ticks,
    pub arrived: Ticks,
    /// When a worker took it.
    pub began: Ticks,
    pub stage: Stage,
    /// The call site that it has got to, and how many more calls it makes from there.
    site: u32,
    calls_left: u32,
    pub is_retry: bool,
    pub has_permit: bool,
    is_degraded: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Stage {
    New,
    Travelling(Ticket),
    Queued {
        lane: u32,
        expires: Option<Ticket>,
    },
    Expelled(Ticket, Answer),
    Working(Ticket),
    Calling(Awaited),
    FallingBack(Ticket),
    /// Its call ended during a pause, and it is on the agenda for when that is over.
    Frozen(Ticket, Answer),
}

impl<const FULL: bool> Engine<'_, FULL> {
    #[inline(always)]
    pub(super) fn new_attempt(&mut self, rules: &ServiceRules, station: u32, call: u32, leaves: Ticks) -> u32 {
        let record = &mut self.calls[call];
        if FULL
            && let poison @ 1.. = &mut self.fleets[self.stations[station as usize].service as usize].poison
            && record.crashes.is_none()
        {
            (*poison, record.crashes) = (*poison - 1, Some(0));
        }
        let id = self.attempts.insert(Attempt {
            began: 0,
            station,
            call,
            leaves,
            arrived: self.now,
            stage: Stage::New,
            site: rules.sites.start,
            calls_left: 0,
            is_retry: record.made > 0,
            has_permit: false,
            is_degraded: false,
        });
        (record.awaited, record.holders) = (id, record.holders + 1);
        id
    }

    #[inline(always)]
    pub(super) fn work_done(&mut self, id: u32) {
        let Attempt { station: index, call, stage, .. } = self.attempts[id];
        if let Stage::Frozen(_, answer) = stage {
            return self.call_ended(id, answer);
        }
        let rules = self.rules_at(index);
        let station = &mut self.stations[index as usize];
        station.working -= 1;
        if FULL && let Stage::FallingBack(_) = stage {
            return self.next_call(rules, id);
        }
        if FULL && let Some(crashes) = &mut self.calls[call].crashes {
            *crashes = crashes.saturating_add(1);
            station.seen.busy -= 1;
            self.attempts[id].stage = Stage::New;
            return self.restart_station(index);
        }
        let executed = &mut self.calls[call].executed;
        *executed = executed.saturating_add(1);
        station.seen.repeated += u64::from(*executed == 2);
        let answer = match self.dice.happens(station.errors) {
            true => Answer::Error,
            false if FULL && self.dice.happens(rules.permanent_errors) => Answer::Final,
            false => Answer::Good,
        };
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
        let calls = match rules.together {
            _ if !FULL => self.dice.count(rules.count),
            Some(_) => 1,
            None if rules.is_standby || self.is_left_out(site, Origin::Attempt(id)) => 0,
            None => self.dice.count(rules.count),
        };
        (self.attempts[id].site, self.attempts[id].calls_left) = (site, calls);
    }

    /// Whether the endpoint that an attempt is for does without the calls from this site.
    pub(super) fn is_left_out(&self, site: u32, origin: Origin) -> bool {
        let Origin::Attempt(id) = origin else { return false };
        let skipped_for = &self.rules.calls[site as usize].skipped_for;
        !skipped_for.is_empty() && skipped_for.contains(&self.calls[self.attempts[id].call].site)
    }

    fn next_call(&mut self, rules: &ServiceRules, id: u32) {
        while let Attempt { site, calls_left: 0, is_degraded, .. } = self.attempts[id] {
            let next = if FULL { self.rules.calls[site as usize].together } else { None }.unwrap_or(site + 1);
            if next == rules.sites.end {
                return self.complete(
                    rules,
                    id,
                    if is_degraded { Answer::Degraded } else { Answer::Good },
                    rules.blocking,
                );
            }
            self.reach(id, next);
        }
        self.attempts[id].calls_left -= 1;
        let Attempt { station, call, leaves, site, .. } = self.attempts[id];
        let sender = Sender {
            client: self.calls[call].client,
            process: if FULL { self.instances[station as usize].number } else { 0 },
            station,
            leaves,
        };
        match self.rules.calls[site as usize].together {
            Some(end) if FULL => self.start_together(site..end, Origin::Attempt(id), sender),
            _ => self.start_call(site, Origin::Attempt(id), sender),
        }
    }

    pub(super) fn call_ended(&mut self, id: u32, answer: Answer) {
        let Attempt { station, call, leaves, site, .. } = self.attempts[id];
        let (rules, paused_until) = (self.rules_at(station), self.stations[station as usize].paused_until);
        if paused_until > self.now {
            self.attempts[id].stage = Stage::Frozen(self.completions.add(paused_until, Subject::Done(id)), answer);
            return;
        } else if answer.is_good() {
            self.attempts[id].is_degraded |= answer == Answer::Degraded;
            return self.next_call(rules, id);
        }
        // An inherited deadline ends both calls at one instant, and what the outer caller sees is its timeout.
        let is_too_late = leaves <= self.now && self.calls[call].awaited == id;
        let attempt = &mut self.attempts[id];
        let made = &self.rules.calls[site as usize];
        // A parallel group has already forgiven those of its calls that are optional.
        match if made.together.is_some() { Recourse::Fail } else { made.recourse } {
            Recourse::GoOn if is_too_late && !rules.cancels => {
                self.calls[call].awaited = NONE;
                attempt.calls_left = 0;
                self.next_call(rules, id);
            }
            // Through the agenda, or a million calls that fail at once would be a million frames on the stack.
            Recourse::GoOn if !is_too_late => {
                attempt.stage = Stage::Frozen(self.completions.add(self.now, Subject::Done(id)), Answer::Good)
            }
            Recourse::Work(work) => {
                (attempt.is_degraded, attempt.calls_left) = (true, 0);
                self.fall_back(rules, id, work);
            }
            Recourse::NextCall => {
                let calls = self.dice.count(self.rules.calls[site as usize + 1].count);
                (attempt.is_degraded, attempt.site, attempt.calls_left) = (true, site + 1, calls);
                self.next_call(rules, id);
            }
            Recourse::Fail | Recourse::GoOn => {
                let answer = match (rules.on_failure, answer) {
                    (OnFailure::DoNotRetry, _) | (_, Answer::Final) => Answer::Final,
                    (OnFailure::PassRejection, Answer::Rejected | Answer::Blocked) => Answer::Rejected,
                    _ => Answer::Error,
                };
                if is_too_late {
                    self.calls[call].awaited = NONE;
                }
                self.complete(rules, id, answer, rules.blocking);
            }
        }
    }

    #[inline(always)]
    fn complete(&mut self, rules: &ServiceRules, id: u32, answer: Answer, holds_worker: bool) {
        let Attempt { station, call, .. } = self.attempts[id];
        let is_awaited = self.remove(id);
        let is_lost = FULL && is_awaited && self.loses_answer(station);
        let seen = &mut self.stations[station as usize].seen;
        seen.completed += 1;
        seen.wasted += u64::from(!is_awaited);
        seen.errored += u64::from(is_awaited && !is_lost && !answer.is_good());
        seen.lost += u64::from(is_lost);
        if FULL && rules.error_cost > 0 && !(is_awaited && answer.is_good()) {
            self.charge(station, rules.error_cost);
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
        } else if FULL && rules.door.as_ref().is_some_and(|door| door.releases_early) {
            self.return_permit(id);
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
        let (station, stage) = (self.attempts[id].station, std::mem::replace(&mut self.attempts[id].stage, Stage::New));
        match stage {
            Stage::New | Stage::Queued { .. } => return,
            Stage::Travelling(ticket) => return self.arrivals.call_off(ticket),
            Stage::Expelled(ticket, _) => return self.completions.call_off(ticket),
            Stage::Calling(awaited) => self.abandon(awaited),
            Stage::Frozen(ticket, _) => self.completions.call_off(ticket),
            Stage::Working(ticket) | Stage::FallingBack(ticket) => {
                self.stations[station as usize].working -= 1;
                self.completions.call_off(ticket);
            }
        }
        if rules.blocking || matches!(stage, Stage::Working(_)) {
            self.release_worker(rules, station);
        }
    }

    fn return_permit(&mut self, id: u32) {
        let attempt = &mut self.attempts[id];
        if std::mem::take(&mut attempt.has_permit) {
            self.doors[attempt.station as usize].return_permit(self.calls[attempt.call].client);
        }
    }

    /// Forgets an attempt, and says whether its caller was still waiting for it.
    #[inline(always)]
    pub(super) fn remove(&mut self, id: u32) -> bool {
        let Attempt { call, has_permit, .. } = self.attempts[id];
        if FULL && has_permit {
            self.return_permit(id);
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
