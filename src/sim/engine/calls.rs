//! The caller's side of a call: sending attempts, giving up on them, backing off and retrying.

use super::{
    Answer, Engine,
    agenda::{Subject, Ticket},
    attempts::Stage,
    clock::{NEVER, Ticks, after},
    guards::Pass,
    rules::CallRules,
    store::{Line, NONE},
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub site: u32,
    origin: Origin,
    /// The client that it is on behalf of, and the station that makes it, if one does.
    pub client: u32,
    caller: u32,
    pub process: u32,
    /// The station that the balancer has it connected to, and since when.
    target: u32,
    sent: Ticks,
    /// If it is poison, how often it has crashed its service.
    pub crashes: Option<u16>,
    pub pass: Pass,
    began: Ticks,
    deadline: Ticks,
    /// When the caller gives up on the latest attempt.
    leaves: Ticks,
    /// The attempt that the caller is waiting for, if any.
    pub awaited: u32,
    timer: Timer,
    pub made: u32,
    last_backoff: f64,
    /// The caller until it is done, and each attempt still at the service. The record lasts as long as any does.
    pub holders: u32,
    /// Attempts whose work the service has done.
    pub executed: u8,
}

/// Who is waiting for a call.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Client {
        client: u32,
        began: Ticks,
        calls_left: u32,
        is_degraded: bool,
    },
    Attempt(u32),
    /// A join, and the call's place in it.
    Join(u32, u32),
    /// As for a call that refreshes a cache.
    Nobody,
}

/// What an origin is waiting for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Awaited {
    Call(u32),
    Join(u32),
}

/// Who makes a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sender {
    pub client: u32,
    /// Which of the caller's processes, and its station if it is a service.
    pub process: u32,
    pub station: u32,
    /// When its own caller leaves.
    pub leaves: Ticks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timer {
    Off,
    /// In its site's line.
    Usual,
    /// On the agenda by itself, because a deadline cuts the attempt short.
    Deadline(Ticket),
    Backoff(Ticket),
}

/// What all calls from one place share.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub attempts: u64,
    /// Those that sent any.
    pub calls: u64,
    pub ended: Ended,
    /// Attempts with the usual timeout expire in the order sent, so only the oldest needs to be on the agenda.
    waiting: Line,
    is_on_agenda: bool,
}

/// The calls from one place that have ended, and the sums of their times and of the squares of those, in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ended {
    pub calls: f64,
    pub failed: f64,
    pub time: f64,
    pub squares: f64,
}

impl Site {
    pub const NEW: Self = Self {
        attempts: 0,
        calls: 0,
        ended: Ended { calls: 0.0, failed: 0.0, time: 0.0, squares: 0.0 },
        waiting: Line::EMPTY,
        is_on_agenda: false,
    };
}

impl<const FULL: bool> Engine<'_, FULL> {
    /// While retries are off, those that were already backing off are not sent either.
    pub fn set_retries_off(&mut self, are_off: bool) {
        self.retries_are_off = are_off;
    }

    #[inline(always)]
    pub(super) fn start_call(&mut self, site: u32, origin: Origin, sender: Sender) {
        match &self.rules.calls[site as usize].cache {
            Some(cache) if FULL => self.look_up(site, cache, origin, sender),
            _ => self.call_past_cache(site, origin, sender),
        }
    }

    #[inline(always)]
    pub(super) fn call_past_cache(&mut self, site: u32, origin: Origin, sender: Sender) {
        let rules = &self.rules.calls[site as usize];
        let deadline = self.now.saturating_add(rules.deadline).min(if rules.inherits { sender.leaves } else { NEVER });
        match rules.hedge {
            Some(hedge) if FULL && !self.retries_are_off => self.start_hedged(site, origin, sender, deadline, hedge),
            _ => self.start_copy(site, origin, sender, deadline, 0),
        }
    }

    /// Starts a call, or the copy of a hedged one that comes after `made` others.
    #[inline(always)]
    pub(super) fn start_copy(&mut self, site: u32, origin: Origin, sender: Sender, deadline: Ticks, made: u32) {
        let rules = &self.rules.calls[site as usize];
        let id = self.calls.insert(Call {
            site,
            origin,
            client: sender.client,
            caller: sender.station,
            process: sender.process,
            target: NONE,
            sent: 0,
            crashes: None,
            pass: Pass::default(),
            began: self.now,
            deadline,
            leaves: NEVER,
            awaited: NONE,
            timer: Timer::Off,
            made,
            last_backoff: 0.0,
            holders: 1,
            executed: 0,
        });
        self.wait_for(origin, Awaited::Call(id));
        if deadline <= self.now {
            self.end_call(id, Answer::Timeout);
        } else if FULL && rules.guard.as_ref().is_some_and(|guard| !self.may_call(id, guard)) {
            self.effort += 1;
            self.end_call(id, Answer::Blocked);
        } else {
            self.send(id);
        }
    }

    #[inline(always)]
    pub(super) fn wait_for(&mut self, origin: Origin, awaited: Awaited) {
        match origin {
            Origin::Client { .. } | Origin::Nobody => {}
            Origin::Attempt(attempt) => self.attempts[attempt].stage = Stage::Calling(awaited),
            Origin::Join(join, _) => self.joins[join].parts.push(Some(awaited)),
        }
    }

    /// Sends attempts until one is accepted, or the call has to wait or end.
    #[inline(always)]
    fn send(&mut self, id: u32) {
        loop {
            let Call { site: index, made, deadline, .. } = self.calls[id];
            let rules = &self.rules.calls[index as usize];
            if FULL && rules.guard.as_ref().is_some_and(|guard| !self.may_send(id, guard)) {
                (self.calls[id].made, self.effort) = (made + 1, self.effort + 1);
                if self.retries_at_once(id, Answer::Blocked) {
                    continue;
                }
                return;
            }
            let leaves = self.now.saturating_add(rules.timeout).min(deadline);
            // Nothing changes within an instant, so if one attempt is refused, so are all that follow at once.
            let hammers = rules.hammers && !self.retries_are_off;
            let if_refused = if hammers { rules.attempts - made } else { 1 };
            let target = if FULL { self.connect(rules.to) } else { rules.to };
            if FULL {
                (self.calls[id].target, self.calls[id].sent) = (target, self.now);
            }
            let accepted = if FULL && target == NONE {
                self.stations[rules.to as usize].seen.rejected += u64::from(if_refused);
                false
            } else if FULL && rules.round_trip > 0 {
                self.dispatch(target, id, leaves, rules.round_trip);
                true
            } else {
                self.offer(target, id, leaves, if_refused.into())
            };
            let sent = if accepted { 1 } else { if_refused };
            let (call, site) = (&mut self.calls[id], &mut self.sites[index as usize]);
            (call.made, call.leaves) = (made + sent, leaves);
            site.attempts += u64::from(sent);
            site.calls += u64::from(made == 0);
            self.effort += u64::from(sent);
            if accepted {
                return self.start_timer(id, index, leaves);
            } else if hammers {
                self.hang_up(id, Some(Answer::Rejected));
                return self.end_call(id, Answer::Rejected);
            } else if !self.retries_at_once(id, Answer::Rejected) {
                return;
            }
        }
    }

    #[inline(always)]
    fn start_timer(&mut self, id: u32, index: u32, leaves: Ticks) {
        let (rules, site) = (&self.rules.calls[index as usize], &mut self.sites[index as usize]);
        if leaves == NEVER {
            return;
        }
        self.calls[id].timer = if leaves - self.now == rules.timeout.min(rules.deadline) {
            self.calls.join(&mut site.waiting, id);
            if !std::mem::replace(&mut site.is_on_agenda, true) {
                self.timeouts.add(leaves, Subject::Oldest(index));
            }
            Timer::Usual
        } else {
            Timer::Deadline(self.timeouts.add(leaves, Subject::Deadline(id)))
        };
    }

    #[inline(always)]
    fn stop_timer(&mut self, id: u32) {
        let call = &mut self.calls[id];
        match (std::mem::replace(&mut call.timer, Timer::Off), call.site) {
            (Timer::Usual, site) => self.calls.leave(&mut self.sites[site as usize].waiting, id),
            (Timer::Deadline(ticket), _) => self.timeouts.call_off(ticket),
            (Timer::Backoff(ticket), _) => self.arrivals.call_off(ticket),
            (Timer::Off, _) => {}
        }
    }

    pub(super) fn oldest_due(&mut self, index: u32) {
        let oldest = self.sites[index as usize].waiting.first;
        if oldest != NONE && self.calls[oldest].leaves <= self.now {
            self.time_out(oldest);
        }
        let site = &mut self.sites[index as usize];
        site.is_on_agenda = site.waiting.first != NONE;
        if site.is_on_agenda {
            self.timeouts.add(self.calls[site.waiting.first].leaves, Subject::Oldest(index));
        }
    }

    pub(super) fn deadline_due(&mut self, id: u32) {
        self.calls[id].timer = Timer::Off;
        self.time_out(id);
    }

    pub(super) fn backoff_over(&mut self, id: u32) {
        self.calls[id].timer = Timer::Off;
        if self.now >= self.calls[id].deadline || self.retries_are_off {
            self.end_call(id, Answer::Timeout);
        } else if self.resumes(id) > self.now {
            self.back_off(id, self.resumes(id));
        } else {
            self.send(id);
        }
    }

    #[inline(always)]
    fn time_out(&mut self, id: u32) {
        self.stop_waiting(id);
        if self.retries_at_once(id, Answer::Timeout) {
            self.send(id);
        }
    }

    #[inline(always)]
    fn stop_waiting(&mut self, id: u32) {
        self.stop_timer(id);
        let attempt = std::mem::replace(&mut self.calls[id].awaited, NONE);
        if attempt != NONE {
            self.caller_left(attempt);
        }
    }

    /// Whoever was waiting for this has been cancelled, or has all that it needs.
    pub(super) fn abandon(&mut self, awaited: Awaited) {
        let id = match awaited {
            Awaited::Join(id) => return self.abandon_join(id),
            Awaited::Call(id) => id,
        };
        self.stop_waiting(id);
        self.hang_up(id, None);
        if FULL && let Some(guard) = &self.rules.calls[self.calls[id].site as usize].guard {
            self.call_over(id, guard, None);
        }
        self.let_go(id);
    }

    /// The attempt that the caller was waiting for has ended, and is gone.
    #[inline(always)]
    pub(super) fn answer(&mut self, id: u32, answer: Answer) {
        self.stop_timer(id);
        if self.retries_at_once(id, answer) {
            self.send(id);
        }
    }

    /// Decides what follows an attempt. Unless that is another right now, it has been seen to.
    #[inline(always)]
    fn retries_at_once(&mut self, id: u32, answer: Answer) -> bool {
        let rules = &self.rules.calls[self.calls[id].site as usize];
        self.hang_up(id, Some(answer));
        if FULL && let Some(guard) = &rules.guard {
            self.attempt_over(id, guard, Some(answer));
        }
        if rules.retried[answer as usize]
            && self.calls[id].made < rules.attempts
            && !self.retries_are_off
            && let Some(resend) = self.next_try(id, rules, answer)
        {
            if resend > self.now {
                self.back_off(id, resend);
            }
            return resend == self.now;
        }
        self.end_call(id, answer);
        false
    }

    #[inline(always)]
    fn hang_up(&mut self, id: u32, answer: Option<Answer>) {
        if FULL
            && let target = std::mem::replace(&mut self.calls[id].target, NONE)
            && target != NONE
        {
            self.disconnect(target, self.calls[id].sent, answer);
        }
    }

    /// When to retry, if the time and the budget allow.
    #[inline(always)]
    fn next_try(&mut self, id: u32, rules: &CallRules, failure: Answer) -> Option<Ticks> {
        let call = &mut self.calls[id];
        let backoff =
            rules.backoff.as_ref().map_or(0, |backoff| self.dice.backoff(backoff, call.made, &mut call.last_backoff));
        let resend =
            after(self.now, backoff.max(if FULL && failure == Answer::Rejected { rules.stays_away } else { 0 }));
        let is_in_time = resend < call.deadline && (!FULL || resend - call.began < rules.window);
        (is_in_time && (!FULL || rules.guard.is_none() || self.may_retry(id, failure)))
            .then(|| resend.max(self.resumes(id)))
    }

    /// When the caller's latest pause ends.
    #[inline(always)]
    fn resumes(&self, id: u32) -> Ticks {
        self.stations.get(self.calls[id].caller as usize).map_or(0, |station| station.paused_until)
    }

    fn back_off(&mut self, id: u32, until: Ticks) {
        self.calls[id].timer = Timer::Backoff(self.arrivals.add(until, Subject::Backoff(id)));
    }

    #[inline(always)]
    fn end_call(&mut self, id: u32, answer: Answer) {
        let Call { site, origin, began, .. } = self.calls[id];
        if FULL {
            let (ended, time) = (&mut self.sites[site as usize].ended, (self.now - began) as i64 as f64 * 1e-9);
            (ended.calls, ended.failed) = (ended.calls + 1.0, ended.failed + f64::from(!answer.is_good()));
            (ended.time, ended.squares) = (ended.time + time, ended.squares + time * time);
        }
        if FULL && let Some(guard) = &self.rules.calls[site as usize].guard {
            self.call_over(id, guard, Some(answer));
        }
        self.let_go(id);
        self.deliver(origin, answer);
    }

    #[inline(always)]
    pub(super) fn deliver(&mut self, origin: Origin, answer: Answer) {
        match origin {
            Origin::Client { client, began, calls_left, is_degraded } => {
                let answer = if FULL && is_degraded && answer.is_good() { Answer::Degraded } else { answer };
                if answer.is_good() && calls_left > 0 {
                    self.continue_request(client, began, calls_left, answer == Answer::Degraded);
                } else {
                    self.end_request(client, began, answer);
                }
            }
            Origin::Nobody => {}
            Origin::Attempt(attempt) => self.call_ended(attempt, answer),
            Origin::Join(join, slot) => self.part_ended(join, slot, answer),
        }
    }

    #[inline(always)]
    pub(super) fn let_go(&mut self, id: u32) {
        self.calls[id].holders -= 1;
        if self.calls[id].holders == 0 {
            self.calls.remove(id);
        }
    }
}
